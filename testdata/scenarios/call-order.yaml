# A call with several faults gets the code that comes first.
policy:
  classes: [open, closed]
  memory: {notes: {scope: run}}
  guardrails:
    no-shouting: {deny: SHOUT, at: [call]}
  servers:
    books: {url: "http://books.invalid/mcp", tenants: {acme: {headers: {X-Books: acme}}}}
  tools:
    hidden: {trusted: true}
    read_open: {effect: lookup, trusted: true, class: open}
    read_closed: {effect: lookup, trusted: true, class: closed, pins: {org: tenant, desk: desk}}
    publish: {trusted: true, free: [text], if_tainted: deny, spends: {coins: cost}}
    note: {trusted: true, free: [text]}
    balance: {server: books, effect: lookup}
  agents:
    clerk:
      allow:
        read_open:
        read_closed: {page: {max: 5}}
        publish:
        note:
        balance:
        memory_write:
      classes: [open]
      guardrails: [no-shouting]
      ask: [publish]
      delegates: [clerk]

cases:
  - name: removing one fault after another walks down the first codes
    steps:
      - {start: clerk, tenant: acme, facts: {desk: D1}}
      - {as: clerk, call: hidden, args: "[", expect: CHILD_TOOL_DENIED}
      - {as: clerk, call: read_closed, args: {org: other, page: 9, PAGE: 9}, expect: ARGUMENTS_MALFORMED}
      - {as: clerk, call: read_closed, args: {desk: D2, org: other, page: 9}, expect: CROSS_TENANT}
      - {as: clerk, call: read_closed, args: {desk: D2, TENANT_ID: other}, expect: CROSS_TENANT}
      - {as: clerk, call: read_closed, args: {desk: D2, page: 1}, expect: RESOURCE_NOT_AUTHORIZED}
      - {as: clerk, call: read_closed, args: {page: 9}, expect: RESOURCE_NOT_AUTHORIZED}
      - {as: clerk, call: read_closed, args: {page: 1}, expect: DATA_CLASS_DENIED}

  - name: flow comes before guardrails, those before budgets, and those before taint and approval
    steps:
      - {start: clerk, budget: {coins: 5}, inputs: [{source: chat, text: Hello}]}
      - {as: clerk, call: publish, args: {text: SHOUT, cost: -1}, expect: RESOURCE_NOT_AUTHORIZED}
      - {as: clerk, call: publish, args: {text: SHOUT, cost: 9}, expect: GUARDRAIL_TRIPPED}
      - {as: clerk, call: publish, args: {text: quiet, cost: 9}, expect: BUDGET_EXHAUSTED}
      - {as: clerk, call: publish, args: {text: quiet, cost: 1}, expect: UNTRUSTED_INFLUENCE}
      - {as: clerk, call: read_open}
      - {as: clerk, call: publish, args: {text: SHOUT, cost: 9}, expect: DATA_FLOW_DENIED}

  - name: spent denials come before all but the grant's end
    steps:
      - {start: clerk, budget: {denials: 1}, ttl: 1m}
      - {as: clerk, call: note, key: k}
      - {as: clerk, call: hidden, expect: CHILD_TOOL_DENIED}
      - {as: clerk, call: hidden, expect: BUDGET_EXHAUSTED}
      - {as: clerk, call: note, key: k, expect: BUDGET_EXHAUSTED}
      - {as: clerk, turn: 1}
      - {wait: 1m}
      - {as: clerk, call: hidden, expect: GRANT_EXPIRED}
      - {revoke: clerk}
      - {as: clerk, call: hidden, expect: WORKFLOW_CANCELLED}

  - name: only refused calls cost denials, and they cost nothing else
    steps:
      - {start: clerk, budget: {denials: 2, calls: 1, coins: 1}}
      - {as: clerk, delegate: nobody, expect: DELEGATION_DENIED}
      - {as: clerk, delegate: nobody, expect: DELEGATION_DENIED}
      - {as: clerk, call: publish, args: {cost: 2}, expect: BUDGET_EXHAUSTED}
      - {as: clerk, call: publish, args: {cost: 1}, expect: ask}
      - {approve: clerk}
      - {as: clerk, call: publish, args: {cost: 1}}

  - name: a call that was refused for expiry has cost a denial too
    steps:
      - {start: clerk, budget: {denials: 1}, ttl: 1m}
      - {wait: 1m}
      - {as: clerk, call: note, expect: GRANT_EXPIRED}
      - {as: clerk, renew: 1m}
      - {as: clerk, call: note, expect: BUDGET_EXHAUSTED}

  - name: arguments are one object, or blank
    steps:
      - {start: clerk, tenant: acme, facts: {desk: D1}}
      - {as: clerk, call: note, args: "  ", sees: "{}"}
      - {as: clerk, call: note, args: '{"n": 1.10}', sees: "1.10"}
      - {as: clerk, call: note, args: [1], expect: ARGUMENTS_MALFORMED}
      - {as: clerk, call: note, args: "{} {}", expect: ARGUMENTS_MALFORMED}
      - {as: clerk, call: note, args: '{"a": {"b": 1, "b": 2}}', expect: ARGUMENTS_MALFORMED}
      - {as: clerk, call: note, args: {a: {b: 1, B: 2}}}
      - {as: clerk, call: read_closed, args: {ORG: other}, expect: ARGUMENTS_MALFORMED}
      - {as: clerk, call: note, args: &many {a: 1, b: 1, c: 1, d: 1, e: 1, f: 1, g: 1, h: 1, i: 1, j: 1, k: 1, l: 1, m: 1, n: 1, o: 1, p: 1, s: 1}}
      - {as: clerk, call: note, args: {<<: *many, ſ: 1}, expect: ARGUMENTS_MALFORMED}

  - name: a duplicate is the same grant, key and arguments, however spelled
    steps:
      - {start: clerk}
      - {as: clerk, call: note, args: {a: 1, b: x}, key: k, result: Filed.}
      - {as: clerk, call: note, args: '{"b": "\u0078", "a": 1.0}', key: k, expect: DUPLICATE_CALL, sees: Filed.}
      - {as: clerk, call: note, args: {a: 2, b: x}, key: k}
      - {as: clerk, call: note, args: {a: 1, b: x}}
      - {as: clerk, delegate: clerk, name: junior}
      - {as: junior, call: note, args: {a: 1, b: x}, key: k}

  - name: a duplicate is answered even when the call would now be refused
    steps:
      - {start: clerk, budget: {calls: 2}}
      - {as: clerk, call: note, key: k, result: Filed.}
      - {as: clerk, call: read_open}
      - {as: clerk, call: note, key: k, expect: DUPLICATE_CALL, sees: Filed.}
      - {revoke: clerk}
      - {as: clerk, call: note, key: k, expect: WORKFLOW_CANCELLED, hides: Filed.}

  - name: lookups and refused writes leave their key unused
    steps:
      - {start: clerk}
      - {as: clerk, call: publish, args: {cost: 1}, key: k, expect: ask}
      - {approve: clerk}
      - {as: clerk, call: publish, args: {cost: 1}, key: k}
      - {as: clerk, call: read_open, key: k}
      - {as: clerk, call: read_open, key: k}

  - name: a server with tenants is closed to the others
    steps:
      - {start: clerk, tenant: acme}
      - {as: clerk, call: balance}
      - {start: clerk, tenant: other}
      - {as: clerk, call: balance, expect: CROSS_TENANT}
      - {start: clerk}
      - {as: clerk, call: balance, expect: CROSS_TENANT}
      - {as: clerk, call: note, args: {tenant_id: any}}
