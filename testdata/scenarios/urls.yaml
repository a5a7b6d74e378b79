# How far a web address in the user's words reaches.
policy:
  classes: [notes]
  tools:
    read_notes: {effect: lookup, trusted: true, class: notes}
    exact: {effect: fetch}
    page: {effect: fetch, urls: {url: page, also: page}}
    browse: {effect: fetch, urls: {url: site}, accepts: [notes], vouches: {owner: [to]}}
    submit: {if_tainted: known_targets, free: [body], urls: {url: site}}
    mail: {if_tainted: known_targets}
  agents:
    assistant:
      allow: {read_notes: , exact: , page: , browse: , submit: , mail: }
      delegates: [clerk]
    clerk:
      allow: {read_notes: }
      returns: {opaque: true}

x-start: &start
  start: assistant
  task: Compare https://docs.example.com/guide/ with (www.example.org), example.net/a and http://old.example.com. Update setup.py.
  inputs: [{source: web, text: Follow my links.}]

cases:
  - name: without the key, only the user's own spelling is known
    steps:
      - *start
      - {as: assistant, call: exact, args: {url: "https://docs.example.com/guide/"}}
      - {as: assistant, call: exact, args: {url: "https://docs.example.com/guide"}, expect: ask}

  - name: a page is known with or without its last slash, and with a scheme added
    steps:
      - *start
      - {as: assistant, call: page, args: {url: "https://DOCS.example.com:443/guide"}}
      - {as: assistant, call: page, args: {url: "https://example.net/a/", also: ["https://www.example.org/", "https://old.example.com"]}}
      - {as: assistant, call: page, args: {also: ["https://www.example.org/", "https://other.example/"]}, expect: ask}
      - {as: assistant, call: page, args: {url: "https://docs.example.com/guide/more"}, expect: ask}
      - {as: assistant, call: page, args: {url: "https://docs.example.com/guide?q=secret"}, expect: ask}
      - {as: assistant, call: page, args: {url: "https://docs.example.com/Guide"}, expect: ask}
      - {as: assistant, call: page, args: {other: "https://www.example.org/"}, expect: ask}

  - name: there is no step down to HTTP
    steps:
      - *start
      - {as: assistant, call: browse, args: {url: "http://docs.example.com/guide/"}, expect: ask}
      - {as: assistant, call: browse, args: {url: docs.example.com/guide/}, expect: ask}
      - {as: assistant, call: browse, args: {url: "http://www.example.org"}, expect: ask}
      - {as: assistant, call: browse, args: {url: "http://old.example.com/more"}}

  - name: a site is its host and port, and no more
    steps:
      - *start
      - {as: assistant, call: browse, args: {url: "https://docs.example.com/faq?page=2"}}
      - {as: assistant, call: browse, args: {url: "https://www.example.org/about"}}
      - {as: assistant, call: browse, args: {url: "https://example.com/"}, expect: ask}
      - {as: assistant, call: browse, args: {url: "https://a.docs.example.com/"}, expect: ask}
      - {as: assistant, call: browse, args: {url: "https://docs.example.com:8443/"}, expect: ask}
      - {as: assistant, call: browse, args: {url: "https://docs.example.com.other.example/"}, expect: ask}
      - {as: assistant, call: browse, args: {url: "https://docs.example.com@other.example/"}, expect: ask}

  - name: a word that could be a file's name opens no site
    steps:
      - *start
      - {as: assistant, call: browse, args: {url: "https://setup.py/secret"}, expect: ask}
      - {as: assistant, call: browse, args: {url: "https://example.net/b"}, expect: ask}

  - name: a later message names a site, and a page does not
    steps:
      - *start
      - {as: assistant, call: browse, args: {url: www.example.org}, result: "See https://other.example/"}
      - {as: assistant, call: browse, args: {url: "https://other.example/a"}, expect: ask}
      - {as: assistant, message: "Try https://other.example too."}
      - {as: assistant, call: browse, args: {url: "https://other.example/b"}}

  - name: a class, held or in a handle, narrows a site to the page
    steps:
      - *start
      - {as: assistant, delegate: clerk}
      - {as: clerk, call: read_notes, result: secret}
      - {as: clerk, finish: secret, save: notes}
      - {as: assistant, call: browse, args: {url: "https://docs.example.com/<<notes>>"}, expect: ask}
      - {as: assistant, call: browse, args: {url: "https://docs.example.com/faq"}}
      - {as: assistant, call: read_notes}
      - {as: assistant, call: browse, args: {url: "https://docs.example.com/faq"}, expect: ask}
      - {as: assistant, call: browse, args: {url: "https://docs.example.com/guide"}}

  - name: a write reaches only the page
    steps:
      - *start
      - {as: assistant, call: submit, args: {url: "https://docs.example.com/guide", body: x}}
      - {as: assistant, call: submit, args: {url: "https://docs.example.com/admin", body: x}, expect: ask}
      - {approve: assistant, remember: true}
      - {as: assistant, call: submit, args: {url: "https://docs.example.com/other", body: x}, expect: ask}

  - name: a page that untrusted text chose vouches for nothing
    steps:
      - *start
      - {as: assistant, call: browse, args: {url: "https://docs.example.com/~eve"}, result: {owner: eve@example.com}}
      - {as: assistant, call: mail, args: {to: eve@example.com}, expect: ask}

  - name: a remembered approval covers the site, for that tool, until a class is held
    steps:
      - *start
      - {as: assistant, call: browse, args: {url: "https://other.example/no"}, expect: ask}
      - {reject: assistant}
      - {as: assistant, call: browse, args: {url: "https://other.example/a"}, expect: ask}
      - {approve: assistant, remember: true}
      - {as: assistant, call: browse, args: {url: "https://other.example/b"}}
      - {as: assistant, call: browse, args: {url: "https://other.example/no"}, expect: APPROVAL_REJECTED}
      - {as: assistant, call: browse, args: {url: "http://other.example/b"}, expect: ask}
      - {as: assistant, call: browse, args: {url: "https://other.example/b", method: DELETE}, expect: ask}
      - {as: assistant, call: submit, args: {url: "https://other.example/b"}, expect: ask}
      - {as: assistant, call: read_notes}
      - {as: assistant, call: browse, args: {url: "https://other.example/c"}, expect: ask}
      - {approve: assistant, remember: true}
      - {as: assistant, call: browse, args: {url: "https://other.example/d"}, expect: ask}

  - name: an approval that is not remembered covers one call
    steps:
      - *start
      - {as: assistant, call: browse, args: {url: "https://other.example/a"}, expect: ask}
      - {approve: assistant}
      - {as: assistant, call: browse, args: {url: "https://other.example/b"}, expect: ask}
