# Research on the web, by an agent that can also read private notes.
classes: [private]

tools:
  read_notes: {effect: lookup, trusted: true, class: private}
  # The query goes to the search provider alone. Anybody can get into the results, so they vouch for nothing.
  search: {effect: fetch, free: [query]}
  fetch_page: {effect: fetch, urls: {url: site}}
  save_report: {if_tainted: allow, free: [text], accepts: [private]}

agents:
  lead:
    allow: {read_notes: , save_report: {}}
    pass_on: {search: , fetch_page: }
    delegates: [researcher]
    budget: {calls: 200}
  researcher:
    allow:
      search:
      fetch_page: [{url: {url: ["https://en.wikipedia.org/wiki/"]}}, {url: any}]
    returns: {opaque: true}
