version: support-1
classes: [ticket, account]

servers:
  desk:
    command: [go, run, ./desk]

tools:
  read_ticket:  {server: desk, effect: lookup, class: ticket, pins: {tenant_id: tenant}}
  read_account: {server: desk, effect: lookup, class: account, trusted: true, pins: {account: account}}
  issue_credit:
    server: desk
    trusted: true
    pins: {account: account}
    free: [reason]
    spends: {credit: amount}
    accepts: [ticket, account]

agents:
  triage:
    model: scripted/script.yaml
    description: Reads tickets, and finds who can help.
    instructions: Read the ticket. If it is about money, sum it up and transfer to billing.
    allow:
      read_ticket: {id: any}
    pass_on:
      read_account:
      issue_credit:
    handoffs: [billing]
    budget: {calls: 20, turns: 20, credit: 50}

  billing:
    description: Looks at the customer's account, and gives credits of up to 25.
    instructions: Check the account, give a credit if one is due, and tell the user what you did.
    allow:
      read_account:
      issue_credit: {amount: {min: 0.01, max: 25}}
    handoffs: [triage]
