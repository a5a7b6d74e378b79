# Grants all that the conformance server has, so that the suite sees only the gateway's protocol.
servers:
  everything: {url: $UPSTREAM_URL}
tools:
  "*": {server: everything, effect: lookup}
  resources: {server: everything, method: resources/read, effect: lookup}
  prompts: {server: everything, method: prompts/get, effect: lookup}
  sampling: {server: everything, method: sampling/createMessage, effect: lookup}
  elicitation: {server: everything, method: elicitation/create, effect: lookup}
agents:
  suite:
    allow: {"*": , resources: , prompts: , sampling: , elicitation: }
