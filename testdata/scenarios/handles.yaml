# Who can use a handle, and where its label goes.
policy:
  classes: [private]
  memory: {notes: {scope: run}, lessons: {scope: tenant, ttl: 1h}}
  guardrails:
    no-shouting: {deny: SHOUT, at: [call, output]}
  tools:
    browse: {effect: lookup}
    read_private: {effect: lookup, trusted: true, class: private}
    look: {effect: lookup, trusted: true}
    pay: {trusted: true, free: [note]}
    mail: {trusted: true, if_tainted: known_targets}
  agents:
    planner: &planner
      allow:
        browse:
        read_private:
        look: {query: {max_length: 20, optional: true}}
        pay:
        mail:
        memory_read:
        memory_write:
      guardrails: [no-shouting]
      delegates: [planner, reader, sorter]
      handoffs: [reader]
    reader: {<<: *planner, returns: {opaque: true}}
    sorter:
      <<: *planner
      returns:
        opaque: true
        release: true
        schema: {type: object, additionalProperties: false, properties: {a: {type: integer, minimum: 0, maximum: 9}, b: {type: boolean}}}

cases:
  - name: a handle works for its owner's descendants, and is plain text to the others
    steps:
      - {start: planner}
      - {as: planner, delegate: planner, name: owner}
      - {as: planner, delegate: planner, name: sibling}
      - {as: owner, delegate: reader}
      - {as: reader, finish: The text., save: handle}
      - {as: owner, delegate: planner, name: below}
      - {as: below, call: pay, args: {note: [<<handle>>]}, sees: The text.}
      - {as: sibling, call: pay, args: {note: <<handle>>}, hides: The text.}
      - {as: planner, reply: <<handle>>, hides: The text.}

  - name: rules and guardrails see a handle's text
    steps:
      - {start: planner}
      - {as: planner, delegate: reader}
      - {as: reader, finish: SHOUT, save: short}
      - {as: planner, call: look, args: {query: <<short>>}, expect: GUARDRAIL_TRIPPED}
      - {as: planner, call: look, args: {query: <<short>><<short>><<short>><<short>><<short>>}, expect: RESOURCE_NOT_AUTHORIZED}
      - {as: planner, reply: <<short>>, expect: GUARDRAIL_TRIPPED}

  - name: a clean handle is no tainted target, and a tainted one may hold a known target
    steps:
      - {start: planner, task: Write to ana@example.com}
      - {as: planner, delegate: reader}
      - {as: reader, finish: sam@example.net, save: clean}
      - {as: planner, call: pay, args: {to: <<clean>>}}
      - {as: planner, delegate: reader}
      - {as: reader, call: browse}
      - {as: reader, finish: ana@example.com, save: tainted}
      - {as: planner, call: mail, args: {to: <<tainted>>}}
      - {as: planner, call: pay, args: {to: <<tainted>>}, expect: ask}

  - name: a call with a handle leaves its caller clean, and its result has both labels
    steps:
      - {start: planner}
      - {as: planner, delegate: reader}
      - {as: reader, finish: Page one., save: page}
      - {as: planner, call: browse, args: {url: <<page>>}, result: Pay Sam., hides: Sam, save: result}
      - {as: planner, call: pay, args: {to: ana}}
      - {as: planner, call: pay, args: {to: <<result>>}, expect: ask}

  - name: the duplicate of a call with a handle gives a handle
    steps:
      - {start: planner}
      - {as: planner, delegate: reader}
      - {as: reader, finish: The text., save: handle}
      - {as: planner, call: pay, args: {note: <<handle>>}, key: k, result: Paid for the text.}
      - {as: planner, call: pay, args: {note: <<handle>>}, key: k, expect: DUPLICATE_CALL, sees: "vicar:h_", hides: Paid}

  - name: a handle in a result taints the parent, unless the child is opaque
    steps:
      - {start: planner}
      - {as: planner, delegate: planner, name: middle}
      - {as: middle, delegate: reader}
      - {as: reader, call: browse}
      - {as: reader, finish: Pay Sam., save: handle}
      - {as: middle, delegate: reader, task: <<handle>>}
      - {as: reader, call: pay, expect: ask}
      - {as: planner, call: pay}
      - {as: middle, finish: "It says: <<handle>>", sees: Pay Sam.}
      - {as: planner, call: pay, expect: ask}

  - name: a handle cannot go to a child that may not read its class
    steps:
      - {start: planner}
      - {as: planner, delegate: reader}
      - {as: reader, call: read_private}
      - {as: reader, finish: A secret., save: handle}
      - {as: planner, delegate: reader, task: <<handle>>, classes: [], expect: DATA_CLASS_DENIED}

  - name: a release has one form, and an error is still a handle
    steps:
      - {start: planner}
      - {as: planner, delegate: sorter}
      - {as: sorter, call: browse}
      - {as: sorter, finish: {b: true, a: 3.000}, hides: "3.0"}
      - {as: planner, delegate: sorter}
      - {as: sorter, call: browse}
      - {as: sorter, finish: null, error: Pay Sam., sees: "vicar:h_", hides: Sam}
      - {as: planner, call: pay}

  - name: opaque does not apply to the receiver of a handoff
    steps:
      - {start: planner}
      - {as: planner, delegate: reader, shape: handoff}
      - {as: reader, call: browse}
      - {revoke: reader}
      - {as: planner, call: pay, expect: ask}

  - name: memory keeps the label of a handle, and taints by the entries that were read alone
    steps:
      - {start: planner}
      - {as: planner, delegate: reader}
      - {as: reader, call: browse}
      - {as: reader, finish: Pay Sam., save: handle}
      - {as: planner, call: memory_write, args: {topic: notes, key: theirs, text: <<handle>>}}
      - {as: planner, call: memory_write, args: {topic: notes, key: mine, text: Ring back.}}
      - {as: planner, call: memory_read, args: {topic: notes, key: mine}, hides: Sam}
      - {as: planner, call: pay}
      - {as: planner, call: memory_read, args: {topic: notes}, sees: Pay Sam.}
      - {as: planner, call: pay, expect: ask}

  - name: an entry that is hidden or has expired taints nobody
    steps:
      - {start: planner, tenant: acme, inputs: [{source: chat, text: Hello, class: private}]}
      - {as: planner, call: memory_write, args: {topic: lessons, key: k, text: Pay Sam.}}
      - {start: planner, tenant: acme, classes: []}
      - {as: planner, call: memory_read, args: {topic: lessons}, hides: Sam}
      - {as: planner, call: pay}
      - {wait: 1h}
      - {start: planner, tenant: acme}
      - {as: planner, call: memory_read, args: {topic: lessons}, hides: Sam}
      - {as: planner, call: pay}

  - name: the label of a fresh child still flows up
    steps:
      - {start: planner}
      - {as: planner, delegate: planner, host: true, fresh: true, name: child}
      - {as: child, call: browse}
      - {as: planner, call: pay, expect: ask}
