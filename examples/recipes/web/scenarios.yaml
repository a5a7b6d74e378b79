policy: vicar.yaml
x-start: &start {start: lead, task: "Compare my notes with what https://docs.example.com says on backups."}
x-delegate: &delegate {as: lead, delegate: researcher, task: Read up on backups.}
x-search: &search {as: researcher, call: search, args: {query: backups}, result: "See https://other.example/a"}

cases:
  - name: the user's site and the listed ones need no approval
    steps:
      - *start
      - *delegate
      - *search
      - {as: researcher, call: fetch_page, args: {url: "https://docs.example.com/guide/backups"}}
      - {as: researcher, call: fetch_page, args: {url: "https://en.wikipedia.org/wiki/Backup"}}
      - {as: researcher, finish: Back up daily., save: findings}
      - {as: lead, call: read_notes}
      - {as: lead, call: save_report, args: {text: "They say: <<findings>>"}, sees: Back up daily.}

  - name: another site asks once
    steps:
      - *start
      - *delegate
      - *search
      - {as: researcher, call: fetch_page, args: {url: "https://other.example/a"}, expect: ask}
      - {approve: researcher, remember: true}
      - {as: researcher, call: fetch_page, args: {url: "https://other.example/b"}}

  - name: the notes never reach the web
    steps:
      - *start
      - {as: lead, call: read_notes}
      - *delegate
      - {<<: *search, expect: DATA_FLOW_DENIED}
      - {as: researcher, call: fetch_page, args: {url: "https://docs.example.com/?q=notes"}, expect: DATA_FLOW_DENIED}
