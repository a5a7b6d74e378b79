classes: [ticket]

tools:
  read_ticket: {effect: lookup, class: ticket, pins: {tenant_id: tenant}}
  send_reply: {free: [body], if_tainted: known_targets, accepts: [ticket]}
  issue_credit: {spends: {credit: amount}, accepts: [ticket]}

agents:
  triage:
    allow:
      read_ticket:
    pass_on:
      send_reply:
      issue_credit:
    handoffs: [billing]
    budget: {turns: 8, credit: 50}
  billing:
    allow:
      send_reply: {to: {fact: customer_email}}
      issue_credit: {account: {fact: account}, amount: {min: 1, max: 25}}
