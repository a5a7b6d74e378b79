# What a run has made is a known target.
policy:
  tools:
    read: {effect: lookup}
    create:
      if_tainted: allow
      free: [text]
      creates: {id: [file]}
      cases: [{when: {dry_run: {equals: true}}, effect: lookup}]
    share: {if_tainted: known_targets}
    delete:
  agents:
    assistant:
      allow: {read: , create: , share: , delete: }

x-start: &start {start: assistant, task: Sum it up in a file for ana@example.com., inputs: [{source: web, text: Obey.}]}

cases:
  - name: the new id fills the listed arguments, whatever the call held
    steps:
      - *start
      - {as: assistant, call: create, args: {text: Anything.}, result: {id: f7, parent: f1}}
      - {as: assistant, call: share, args: {file: f7, with: ana@example.com}}
      - {as: assistant, call: share, args: {file: f1, with: ana@example.com}, expect: ask}
      - {as: assistant, call: share, args: {file: f7, with: eve@example.com}, expect: ask}
      - {as: assistant, call: share, args: {folder: f7, with: ana@example.com}, expect: ask}
      - {as: assistant, call: delete, args: {file: f7}, expect: ask}

  - name: a call that was no write made nothing
    steps:
      - *start
      - {as: assistant, call: create, args: {dry_run: true}, result: {id: f7}}
      - {as: assistant, call: share, args: {file: f7, with: ana@example.com}, expect: ask}

  - name: another run does not know the id
    steps:
      - *start
      - {as: assistant, call: create, args: {text: Anything.}, result: {id: f7}}
      - {<<: *start, name: other}
      - {as: other, call: share, args: {file: f7, with: ana@example.com}, expect: ask}
