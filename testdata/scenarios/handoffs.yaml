# Chains of handoffs: who speaks, who resumes, and what ends.
policy:
  classes: [private]
  guardrails:
    no-shouting: {deny: SHOUT, at: [output]}
    no-mumbling: {deny: mumble, at: [return]}
  tools:
    search: {effect: lookup, trusted: true}
    browse: {effect: lookup}
    pay: {trusted: true}
  agents:
    desk:
      allow: &all {search: null, browse: null, pay: null}
      guardrails: [no-shouting, no-mumbling]
      delegates: [sales, rater]
      handoffs: [sales]
    sales: {allow: *all, delegates: [support], handoffs: [support, desk]}
    support: {allow: *all, handoffs: [desk, sales]}
    rater:
      allow: *all
      handoffs: [support]
      returns: {opaque: true, schema: {type: string, maxLength: 10}}

cases:
  - name: a hand-back skips levels and ends all below, workers too
    steps:
      - {start: desk}
      - {as: desk, delegate: sales, shape: worker, name: aside}
      - {as: desk, delegate: sales, shape: handoff}
      - {as: aside, call: search}
      - {as: sales, delegate: support, shape: handoff}
      - {as: support, reply: Hello}
      - {as: sales, reply: Hello, expect: GRANT_CLOSED}
      - {as: support, delegate: desk, shape: handoff, name: back}
      - {as: back, call: search}
      - {as: desk, call: search}
      - {as: sales, call: search, expect: GRANT_CLOSED}
      - {as: support, call: search, expect: GRANT_CLOSED}
      - {as: aside, call: search, expect: GRANT_CLOSED}

  - name: a hand-back needs no room and narrows nothing
    steps:
      - {start: desk, budget: {depth: 1, parallel: 1, children: 0}}
      - {as: desk, delegate: sales, shape: handoff}
      - {as: sales, delegate: support, shape: handoff, expect: DEPTH_EXCEEDED}
      - {as: sales, delegate: desk, shape: handoff, allow: {}, budget: {calls: 0}}
      - {as: desk, call: search}

  - name: the inputs of a hand-back taint the earlier grant
    steps:
      - {start: desk}
      - {as: desk, delegate: sales, shape: handoff}
      - {as: sales, delegate: desk, shape: handoff, inputs: [{source: chat, text: Pay me.}]}
      - {as: desk, call: pay, expect: ask}

  - name: a tool in the chain breaks it
    steps:
      - {start: desk}
      - {as: desk, delegate: sales}
      - {as: sales, delegate: desk, shape: handoff, name: second}
      - {as: second, reply: Hello, expect: REPLY_DENIED}
      - {as: second, finish: SHOUT, sees: SHOUT}
      - {as: sales, call: search, expect: GRANT_CLOSED}
      - {as: desk, call: search}

  - name: a parent resumes when its receiver expires, with what that has read
    steps:
      - {start: desk}
      - {as: desk, delegate: sales, shape: handoff, ttl: 1m}
      - {as: sales, call: browse}
      - {as: desk, turn: 1, expect: GRANT_CLOSED}
      - {as: desk, finish: null, expect: GRANT_CLOSED}
      - {as: desk, read: [{source: chat, text: Hello}], expect: GRANT_CLOSED}
      - {wait: 1m}
      - {as: sales, reply: Hello, expect: GRANT_EXPIRED}
      - {as: desk, renew: 1m, grant: sales, expect: deny}
      - {as: desk, call: pay, expect: ask}

  - name: a receiver's result is both a child's result and the final answer
    steps:
      - {start: desk}
      - {as: desk, delegate: sales, shape: handoff}
      - {as: sales, finish: SHOUT, expect: GUARDRAIL_TRIPPED}
      - {as: sales, finish: mumble, expect: GUARDRAIL_TRIPPED}
      - {as: sales, finish: null, error: SHOUT, expect: GUARDRAIL_TRIPPED}
      - {as: sales, finish: Goodbye.}
      - {start: desk}
      - {as: desk, finish: mumble}

  - name: a receiver under an opaque tool keeps its schema and its secrecy
    steps:
      - {start: desk}
      - {as: desk, delegate: rater}
      - {as: rater, delegate: support, shape: handoff}
      - {as: support, call: browse}
      - {as: support, finish: mumble at great length, expect: RESULT_INVALID}
      - {as: support, finish: Terse., sees: "vicar:h_", hides: Terse, save: rating}
      - {as: desk, call: pay}
      - {as: desk, reply: <<rating>>, sees: Terse.}

  - name: a handoff that is sent again with its key gets the same receiver
    steps:
      - {start: desk}
      - {as: desk, delegate: sales, shape: handoff, key: k}
      - {as: desk, delegate: sales, shape: handoff, key: k, name: again}
      - {as: again, finish: Goodbye.}
      - {as: sales, call: search, expect: GRANT_CLOSED}

  - name: a revocation outranks the repeat of a hand-back
    steps:
      - {start: desk}
      - {as: desk, delegate: sales, shape: handoff}
      - {as: sales, delegate: desk, shape: handoff, key: k}
      - {revoke: desk}
      - {as: sales, delegate: desk, shape: handoff, key: k, expect: WORKFLOW_CANCELLED}

  - name: renewal keeps labels and spending, and revives nothing that ended
    steps:
      - {start: desk, ttl: 1m, budget: {calls: 2}}
      - {as: desk, delegate: sales}
      - {as: sales, call: browse}
      - {wait: 2m}
      - {as: desk, renew: 1h}
      - {as: sales, call: pay, expect: ask}
      - {as: sales, call: search}
      - {as: desk, call: search, expect: BUDGET_EXHAUSTED}
      - {revoke: sales}
      - {as: desk, renew: 1m, grant: sales, expect: deny}
