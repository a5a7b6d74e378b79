# What an approval or a rejection covers, and what `otherwise: ask` can waive.
policy:
  classes: [private, closed]
  guardrails:
    no-shouting: {deny: SHOUT}
  tools:
    browse: {effect: lookup}
    read_private: {effect: lookup, trusted: true, class: private}
    read_closed: {effect: lookup, trusted: true, class: closed}
    refund: {trusted: true, free: [note], accepts: [private], pins: {shop: shop}}
    mail: {trusted: true, if_tainted: known_targets}
    wipe: {trusted: true, if_tainted: deny}
  agents:
    lead:
      allow: {browse: null, read_private: null, refund: null, mail: null}
      ask: [refund]
      delegates: [lead, operator]
    operator:
      allow: {browse: null, read_private: null, mail: {to: {email: ["@example.com"]}}}
      classes: [private]
      guardrails: [no-shouting]
      otherwise: ask
      delegates: [operator]

cases:
  - name: an approval is for the call as it would run
    steps:
      - {start: lead, facts: {shop: S1}}
      - {as: lead, call: refund, args: {amount: 5, note: Late}, expect: ask}
      - {approve: lead}
      - {as: lead, call: refund, args: {amount: 5, note: Other}, expect: ask}
      - {as: lead, call: refund, args: '{"shop": "S1", "note": "Late", "amount": 5.0}'}

  - name: an approval waives no other check
    steps:
      - {start: lead, facts: {shop: S1}, budget: {calls: 1}}
      - {as: lead, call: refund, expect: ask}
      - {approve: lead}
      - {as: lead, call: browse}
      - {as: lead, call: refund, expect: BUDGET_EXHAUSTED}

  - name: a remembered approval outlasts a further source, but not a further class
    steps:
      - {start: lead, facts: {shop: S1}, inputs: [{source: chat, text: Hello}]}
      - {as: lead, call: refund, args: {amount: 5}, expect: ask}
      - {approve: lead, remember: true}
      - {as: lead, call: refund, args: {amount: 5}}
      - {as: lead, call: browse}
      - {as: lead, call: refund, args: {amount: 5, reason: ""}}
      - {as: lead, delegate: lead, name: junior}
      - {as: junior, call: refund, args: {amount: 5}, expect: ask}
      - {as: lead, call: read_private}
      - {as: lead, call: refund, args: {amount: 5}, expect: ask}

  - name: a rejection leaves alone approvals that were given, and calls that need none
    steps:
      - {start: lead, facts: {shop: S1}}
      - {as: lead, delegate: lead, name: clean}
      - {as: lead, delegate: lead, name: one}
      - {as: one, call: browse}
      - {as: one, call: mail, args: {to: sam@example.net}, expect: ask}
      - {approve: one}
      - {as: lead, call: mail, args: {to: sam@example.net}, expect: ask}
      - {reject: lead}
      - {as: clean, call: mail, args: {to: sam@example.net}}
      - {as: one, call: mail, args: {to: sam@example.net}}
      - {as: one, call: mail, args: {to: sam@example.net, cc: null}, expect: APPROVAL_REJECTED}

  - name: a rejection holds in its own run, and is answered once
    steps:
      - {start: lead, facts: {shop: S1}}
      - {as: lead, call: refund, expect: ask}
      - {reject: lead}
      - {approve: lead, expect: deny}
      - {as: lead, call: refund, expect: APPROVAL_REJECTED}
      - {start: lead, facts: {shop: S1}}
      - {as: lead, call: refund, expect: ask}

  - name: otherwise waives allow, pass_on and accepts
    steps:
      - {start: operator}
      - {as: operator, delegate: operator, name: junior, budget: {calls: 5}, classes: [private]}
      - {as: junior, call: wipe, expect: ask}
      - {as: junior, call: read_private}
      - {as: junior, call: mail, args: {to: ana@example.com}, expect: ask}
      - {approve: junior}
      - {as: junior, call: mail, args: {to: ana@example.com}}

  - name: otherwise waives nothing else
    steps:
      - {start: operator, tenant: acme, facts: {shop: S1}}
      - {as: operator, call: no_such_tool, expect: CHILD_TOOL_DENIED}
      - {as: operator, call: read_closed, expect: deny}
      - {as: operator, call: refund, args: {shop: S2}, expect: deny}
      - {as: operator, call: mail, args: {tenant_id: other}, expect: CROSS_TENANT}
      - {as: operator, call: mail, args: {to: SHOUT}, expect: deny}
      - {as: operator, call: browse}
      - {as: operator, call: wipe, expect: deny}

  - name: otherwise counts only if every agent above says it
    steps:
      - {start: lead}
      - {as: lead, delegate: operator}
      - {as: operator, call: mail, args: {to: sam@example.net}, expect: RESOURCE_NOT_AUTHORIZED}
