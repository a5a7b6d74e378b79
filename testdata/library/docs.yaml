# The policy of the package's examples.
tools:
  read_file: {effect: lookup}
  delete_file:
  refund: {spends: {credit: amount}, pins: {account: account}, trusted: true}
agents:
  manager:
    allow:
      read_file: {path: {under: /srv/docs}}
      delete_file: {path: {under: /srv/docs}}
      refund: {amount: {min: 0.01, max: 25}}
    delegates: [reader, sealed_reader]
    budget: {credit: 30}
  reader:
    allow: {read_file: null}
  sealed_reader:
    allow: {read_file: null}
    returns: {opaque: true}
