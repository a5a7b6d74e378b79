# A delegation with several faults gets the code that comes first.
policy:
  classes: [open, closed]
  guardrails:
    no-shouting: {deny: SHOUT}
  tools:
    search: {effect: lookup, trusted: true}
    pay: {trusted: true, spends: {coins: amount}}
    erase: {trusted: true}
    "wiki_*": {effect: lookup, trusted: true}
  agents:
    lead:
      allow: {search: null, pay: {amount: {min: 0, max: 5}}, "wiki_*": null}
      pass_on: {pay: {amount: {min: 0, max: 50}}}
      delegates: [helper, router, "temp_*"]
      handoffs: [helper]
    helper:
      allow: {search: null, pay: null, erase: null, "wiki_*": null}
      classes: [open]
      guardrails: [no-shouting]
      budget: {calls: 5, coins: 60}
      ttl: 10m
      delegates: [helper]
    router: {pass_on: all, delegates: [helper]}
    "temp_*": {allow: {pay: null}, budget: {coins: 10}}

cases:
  - name: removing one fault after another walks down the codes
    steps:
      - {start: lead, budget: {depth: 0}}
      - {as: lead, delegate: lead, allow: {erase: null}, expect: DELEGATION_DENIED}
      - {as: lead, delegate: helper, allow: {erase: null}, expect: DEPTH_EXCEEDED}
      - {start: lead, budget: {children: 0}}
      - {as: lead, delegate: helper, allow: {erase: null}, classes: [closed], expect: CAPABILITY_ESCALATION}
      - {as: lead, delegate: helper, classes: [closed], budget: {calls: 6}, expect: DATA_CLASS_ESCALATION}
      - {as: lead, delegate: helper, budget: {calls: 6}, expect: BUDGET_ESCALATION}
      - {as: lead, delegate: helper, ttl: 11m, expect: BUDGET_ESCALATION}
      - {as: lead, delegate: helper, inputs: [{source: s, text: SHOUT, class: closed}], expect: BUDGET_EXHAUSTED}
      - {start: lead}
      - {as: lead, delegate: helper, task: SHOUT, inputs: [{source: s, text: t, class: closed}], expect: DATA_CLASS_DENIED}
      - {as: lead, delegate: helper, task: SHOUT, expect: GUARDRAIL_TRIPPED}
      - {as: lead, delegate: helper, inputs: [{source: s, text: SHOUT}], expect: GUARDRAIL_TRIPPED}

  - name: a refused delegation makes no child and taints nobody
    steps:
      - {start: lead, budget: {children: 1}}
      - {as: lead, delegate: helper, inputs: [{source: s, text: SHOUT}], expect: GUARDRAIL_TRIPPED}
      - {as: lead, call: pay, args: {amount: 1}}
      - {as: lead, delegate: helper}

  - name: pass_on replaces the rule of allow, for descendants alone
    steps:
      - {start: lead}
      - {as: lead, call: pay, args: {amount: 50}, expect: RESOURCE_NOT_AUTHORIZED}
      - {as: lead, delegate: helper}
      - {as: helper, call: pay, args: {amount: 51}, expect: RESOURCE_NOT_AUTHORIZED}
      - {as: helper, call: pay, args: {amount: 50}}

  - name: a request lists the tools of the whole subtree, and may name one that is only passed on
    steps:
      - {start: lead}
      - {as: lead, delegate: router, allow: {search: null}}
      - {as: router, call: search, expect: CHILD_TOOL_DENIED}
      - {as: router, delegate: helper, allow: {pay: null}, expect: CAPABILITY_ESCALATION}
      - {as: router, delegate: helper}
      - {as: helper, call: search}
      - {as: helper, call: pay, args: {amount: 1}, expect: CHILD_TOOL_DENIED}
      - {as: lead, delegate: helper, allow: {}}
      - {as: helper, call: search, expect: CHILD_TOOL_DENIED}

  - name: a looser limit in a request is no escalation, and loosens nothing
    steps:
      - {start: lead}
      - {as: lead, delegate: helper, allow: {pay: {amount: {max: 500}}}}
      - {as: helper, call: pay, args: {amount: 51}, expect: RESOURCE_NOT_AUTHORIZED}
      - {as: lead, delegate: helper, allow: {pay: {amount: {min: 0, max: 50}}}}
      - {as: helper, call: pay, args: {amount: 1, to: me}, expect: RESOURCE_NOT_AUTHORIZED}

  - name: a request can pick one name out of a pattern
    steps:
      - {start: lead}
      - {as: lead, delegate: helper, allow: {wiki_page: null}}
      - {as: helper, call: wiki_page}
      - {as: helper, call: wiki_history, expect: CHILD_TOOL_DENIED}
      - {as: helper, delegate: helper, allow: {"wiki_*": null}, expect: CAPABILITY_ESCALATION}

  - name: all names that fit an entry share what it may spend
    steps:
      - {start: lead}
      - {as: lead, delegate: temp_one}
      - {as: temp_one, call: pay, args: {amount: 10}}
      - {as: lead, delegate: temp_two}
      - {as: temp_two, call: pay, args: {amount: 0.01}, expect: BUDGET_EXHAUSTED}

  - name: an entry that delegates to itself is charged once
    steps:
      - {start: lead}
      - {as: lead, delegate: helper}
      - {as: helper, delegate: helper, name: below}
      - {as: below, call: pay, args: {amount: 30}}
      - {as: below, call: pay, args: {amount: 30}}
      - {as: helper, call: pay, args: {amount: 1}, expect: BUDGET_EXHAUSTED}

  - name: finishing, revoking and expiry each free a parallel place
    steps:
      - {start: lead, budget: {parallel: 1}}
      - {as: lead, delegate: helper}
      - {as: lead, delegate: helper, shape: handoff, expect: BUDGET_EXHAUSTED}
      - {as: helper, finish: null}
      - {as: lead, delegate: helper}
      - {revoke: helper}
      - {as: lead, delegate: helper}
      - {wait: 10m}
      - {as: lead, delegate: helper, name: last}
      - {as: lead, renew: 1m, grant: helper, expect: BUDGET_EXHAUSTED}

  - name: a key stands for one whole request
    steps:
      - {start: lead, budget: {children: 2}}
      - {as: lead, delegate: helper, task: One, key: k, budget: {calls: 1, coins: 1}}
      - {as: helper, call: search}
      - {as: lead, delegate: helper, task: One, key: k, budget: {coins: 1, calls: 1}, name: same}
      - {as: same, call: search, expect: BUDGET_EXHAUSTED}
      - {as: lead, delegate: helper, task: Two, key: k, name: other}
      - {as: other, call: search}
      - {as: lead, delegate: helper, task: Three, key: k, expect: BUDGET_EXHAUSTED}
