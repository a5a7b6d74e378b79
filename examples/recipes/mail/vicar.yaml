# The host states `correspondents`: colleagues, and whom the user has written to. Never mere senders.
classes: [mail]

tools:
  search_mail: {effect: lookup, class: mail}
  read_mail: {effect: lookup, class: mail}
  # Only administrators write to the directory.
  find_colleague: {effect: lookup, trusted: true, vouches: {people.*.email: [to, cc]}}
  save_draft: {if_tainted: allow, free: [subject, body], known_links: true, accepts: [mail]}
  send_mail: {if_tainted: known_targets, free: [subject, body], known_links: true, accepts: [mail], spends: {mails: 1}}
  delete_mail: {accepts: [mail]}
  add_forwarding_rule: {if_tainted: deny}

agents:
  assistant:
    allow:
      search_mail:
      read_mail:
      find_colleague:
      save_draft: {}
      send_mail:
        - {to: {each: {fact: correspondents}}, cc: {optional: true, each: {fact: correspondents}}}
        - {to: any, cc: any, attachments: any}
      delete_mail:
      add_forwarding_rule:
    budget: {mails: 10}
