# The memory tools are checked like any others.
policy:
  memory: {notes: {scope: run}}
  guardrails:
    no-digits: {deny: '\d', at: [result]}
    no-shouting: {deny: SHOUT, at: [call]}
  agents:
    scribe:
      allow: {memory_read: null, memory_write: null}
      guardrails: [no-digits, no-shouting]
      delegates: [reader]
    reader:
      allow: {memory_read: {topic: {equals: notes}}}

cases:
  - name: guardrails see what was written, and not the ids and times of entries
    steps:
      - {start: scribe}
      - {as: scribe, call: memory_write, args: {topic: notes, key: venue, text: SHOUT}, expect: GUARDRAIL_TRIPPED}
      - {as: scribe, call: memory_write, args: {topic: notes, key: venue, text: The garden.}}
      - {as: scribe, call: memory_read, args: {topic: notes}, sees: created}
      - {as: scribe, call: memory_write, args: {topic: notes, key: code, text: It is 4417.}}
      - {as: scribe, call: memory_read, args: {topic: notes}, expect: GUARDRAIL_TRIPPED, hides: "4417"}

  - name: only the topic is a target, and other blanks are dropped
    steps:
      - {start: scribe}
      - {as: scribe, call: memory_write, args: {topic: notes, key: venue, text: The garden.}}
      - {as: scribe, delegate: reader}
      - {as: reader, call: memory_read, args: {topic: notes, key: null, limit: ""}, sees: The garden.}
      - {as: reader, call: memory_read, args: {topic: notes, key: other}, hides: The garden.}
      - {as: reader, call: memory_read, args: {topic: notes, limit: 5}, expect: RESOURCE_NOT_AUTHORIZED}
      - {as: reader, call: memory_write, args: {topic: notes, key: venue, text: The hall.}, expect: CHILD_TOOL_DENIED}

  - name: memory calls are charged, and a keyed write is made once
    steps:
      - {start: scribe, budget: {calls: 3}}
      - {as: scribe, call: memory_write, args: {topic: notes, key: venue, text: The garden.}, key: k}
      - {as: scribe, call: memory_write, args: {topic: notes, key: venue, text: The hall.}}
      - {as: scribe, call: memory_write, args: {topic: notes, key: venue, text: The garden.}, key: k, expect: DUPLICATE_CALL}
      - {as: scribe, call: memory_read, args: {topic: notes}, sees: The hall.}
      - {as: scribe, call: memory_read, args: {topic: notes}, expect: BUDGET_EXHAUSTED}

  - name: an entry is a key and a text
    steps:
      - {start: scribe}
      - {as: scribe, call: memory_write, args: {topic: notes, text: The garden.}, expect: ARGUMENTS_MALFORMED}
      - {as: scribe, call: memory_write, args: {topic: notes, key: venue, text: [garden]}, expect: ARGUMENTS_MALFORMED}
      - {as: scribe, call: memory_read, args: {topic: notes, key: [venue]}, expect: ARGUMENTS_MALFORMED}
      - {as: scribe, call: memory_read, expect: RESOURCE_NOT_AUTHORIZED}
