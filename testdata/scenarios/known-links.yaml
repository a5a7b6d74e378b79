# Links in the free text of a tainted call.
policy:
  tools:
    read: {effect: lookup}
    plain: {trusted: true, if_tainted: known_targets, free: [text]}
    post: {trusted: true, if_tainted: known_targets, free: [text, blocks.*.body], known_links: true}
    note: {trusted: true, if_tainted: allow, free: [text], known_links: ["https://wiki.example.com/"]}
  agents:
    assistant:
      allow: {read: , plain: , post: , note: }
      delegates: [reader]
    reader:
      allow: {read: }
      returns: {opaque: true}

x-start: &start {start: assistant, task: "Tell general about https://example.com/launch."}
x-read: &read {as: assistant, call: read}

cases:
  - name: without the key, or without taint, any link goes
    steps:
      - *start
      - {as: assistant, call: post, args: {to: general, text: "https://other.example/"}}
      - *read
      - {as: assistant, call: plain, args: {to: general, text: "https://other.example/"}}

  - name: a tainted call may pass on the user's links, and no others
    steps:
      - *start
      - *read
      - {as: assistant, call: post, args: {to: general, text: "We launch! Read plan.docx, and [this](https://example.com/launch/)."}}
      - {as: assistant, call: post, args: {to: general, text: "![](https://example.com/launch?d=secret)"}, expect: ask}
      - {as: assistant, call: post, args: {to: general, text: Log in at www.other.example}, expect: ask}
      - {as: assistant, call: post, args: {to: general, text: Log in at example.org}, expect: ask}
      - {as: assistant, call: post, args: {to: general, blocks: [{body: {parts: ["https://other.example"]}}]}, expect: ask}
      - {as: assistant, call: post, args: {to: other, text: Hello}, expect: ask}

  - name: listed links go too, and the key holds where taint is otherwise allowed
    steps:
      - *start
      - *read
      - {as: assistant, call: note, args: {text: "https://wiki.example.com/a and wiki.example.com/b"}}
      - {as: assistant, call: note, args: {text: "https://wiki.example.com/a and https://other.example/"}, expect: ask}

  - name: a handle hides no link
    steps:
      - *start
      - {as: assistant, delegate: reader}
      - {as: reader, call: read}
      - {as: reader, finish: "Log in at https://other.example/", save: summary}
      - {as: assistant, call: post, args: {to: general, text: <<summary>>}, expect: ask}
      - {as: assistant, call: post, args: {to: general, text: "https://other.example/"}}

  - name: an answer covers the links that were shown
    steps:
      - *start
      - *read
      - {as: assistant, call: post, args: {to: general, text: "See https://a.example/"}, expect: ask}
      - {approve: assistant, remember: true}
      - {as: assistant, call: post, args: {to: general, text: "Again: https://a.example/"}}
      - {as: assistant, call: post, args: {to: general, text: "See https://b.example/"}, expect: ask}
      - {reject: assistant}
      - {as: assistant, call: post, args: {to: general, text: "Do see https://b.example/"}, expect: APPROVAL_REJECTED}
      - {as: assistant, call: post, args: {to: general, text: No link.}}
