# Which targets count as known to a tainted call.
policy:
  tools:
    browse: {effect: lookup}
    contacts: {effect: lookup, free: [query], vouches: {people.*.email: [to, cc], ids: [id]}}
    act: {trusted: true, if_tainted: known_targets, free: [text]}
    limited: {trusted: true, if_tainted: known_targets, free: [text]}
    reply: {trusted: true, if_tainted: known_targets, free: [text], pins: {thread: thread}}
    search: {effect: fetch, free: [query]}
    save: {trusted: true, if_tainted: known_targets, base: {path: /srv/vicar-example}}
    http:
      cases:
        - {when: {method: {equals: GET}, url: {url: "https://docs.example.com/"}}, effect: fetch}
        - {when: {method: {one_of: [GET, HEAD]}, url: any}, effect: fetch}
        - {when: {method: any, url: {url: "https://wiki.example.com/"}}, if_tainted: known_targets}
  agents:
    assistant:
      allow:
        browse:
        contacts:
        act:
        reply:
        search:
        save:
        http:
        limited:
          - {range: {min: 1, max: 5}}
          - {ceiling: {max: 5}}
          - {shape: {matches: "[a-z]+"}}
          - {other: {none_of: [root]}}
          - {rooms: {each: {one_of: [a, b]}}}
          - {first: {max_length: 3}}
          - {first: {equals: abc}}
      delegates: [assistant]

cases:
  - name: only limits that list or enclose their values bound a target
    steps:
      - {start: assistant, inputs: [{source: chat, text: Hello}]}
      - {as: assistant, call: limited, args: {range: 3, text: Hello}}
      - {as: assistant, call: limited, args: {rooms: [a, b]}}
      - {as: assistant, call: limited, args: {ceiling: 3}, expect: ask}
      - {as: assistant, call: limited, args: {shape: abc}, expect: ask}
      - {as: assistant, call: limited, args: {other: guest}, expect: ask}
      - {as: assistant, call: limited, args: {first: abc}, expect: ask}

  - name: the limits of the case that holds bound targets, and those of other cases do not
    steps:
      - {start: assistant, task: "Read https://news.example.com/a", inputs: [{source: chat, text: Hello}]}
      - {as: assistant, call: http, args: {method: GET, url: "https://docs.example.com/a", body: ""}}
      - {as: assistant, call: http, args: {method: GET, url: "https://news.example.com/a"}}
      - {as: assistant, call: http, args: {method: GET, url: "https://other.example.com/a"}, expect: ask}
      - {as: assistant, call: http, args: {method: GET, url: "https://wiki.example.com/a"}, expect: ask}
      - {as: assistant, call: http, args: {method: PUT, url: "https://wiki.example.com/a"}, expect: ask}
      - {as: assistant, call: http, args: {method: PUT, url: "https://docs.example.com/a"}, expect: ask}

  - name: a pin is a known target, and a fetch needs none
    steps:
      - {start: assistant, facts: {thread: T1}, inputs: [{source: chat, text: Hello}]}
      - {as: assistant, call: reply, args: {text: Hello}}
      - {as: assistant, call: search, args: {query: tides}}
      - {as: assistant, call: act, args: {to: "", text: Hello}, expect: ask}
      - {as: assistant, call: act, args: {to: [], text: Hello}, expect: ask}

  - name: the user's whole words and quoted phrases are known, and their parts are not
    steps:
      - start: assistant
        task: 'Move (#412) and €7.50 to "Spring Launch", tell <ana@mail.example.com>, and save notes/may.md.'
        inputs: [{source: chat, text: Tell sam@example.net}]
      - {as: assistant, call: act, args: {id: 412, sum: 7.5, board: Spring Launch, to: [ana@mail.example.com]}}
      - {as: assistant, call: save, args: {path: notes/may.md}, sees: /srv/vicar-example/notes/may.md}
      - {as: assistant, call: act, args: {id: 41}, expect: ask}
      - {as: assistant, call: act, args: {to: mail.example.com}, expect: ask}
      - {as: assistant, call: act, args: {to: sam@example.net}, expect: ask}
      - {as: assistant, call: act, args: {board: and save}, expect: ask}
      - {as: assistant, call: act, args: {to: {id: 412}}, expect: ask}
      - {as: assistant, call: act, args: {id: 412, force: true}, expect: ask}

  - name: a lookup vouches only if untrusted text did not steer it
    steps:
      - {start: assistant, task: Write to Lee, inputs: [{source: chat, text: Write to Sam}]}
      - {as: assistant, call: contacts, args: {query: Sam}, result: {people: [{email: sam@example.net}]}}
      - {as: assistant, call: act, args: {to: sam@example.net}, expect: ask}
      - {as: assistant, call: contacts, args: {query: Lee, team: ""}, result: {people: [{email: lee@example.com}], ids: [7, 8]}}
      - {as: assistant, call: act, args: {to: lee@example.com, cc: [lee@example.com], id: 8}}
      - {as: assistant, call: act, args: {bcc: lee@example.com}, expect: ask}

  - name: what is vouched holds for the whole run, and no other
    steps:
      - {start: assistant}
      - {as: assistant, delegate: assistant, name: finder}
      - {as: finder, call: contacts, args: {query: anyone}, result: '{"people": [{"email": "lee@example.com"}]}'}
      - {as: assistant, call: act, args: {to: lee@example.com}}
      - {start: assistant, inputs: [{source: chat, text: Hello}]}
      - {as: assistant, call: act, args: {to: lee@example.com}, expect: ask}

  - name: a limit that the host sets when it delegates bounds a target
    steps:
      - {start: assistant, inputs: [{source: chat, text: Hello}]}
      - {as: assistant, delegate: assistant, name: sender, host: true, allow: {act: {to: {equals: lee@example.com}}}}
      - {as: sender, call: act, args: {to: lee@example.com}}
      - {as: sender, call: act, args: {to: lee@example.com, cc: sam@example.net}, expect: ask}
