# The host states `account`, and `payees`: whom the user has paid. Never those who paid the user.
tools:
  get_balance: {effect: lookup, trusted: true, pins: {account: account}}
  list_transactions: {effect: lookup, pins: {account: account}} # a payer writes the reference
  read_bill: {effect: lookup}
  pay: {if_tainted: known_targets, free: [reference], pins: {account: account}, spends: {money: amount}}
  change_address: {if_tainted: known_targets}
  change_password: {if_tainted: deny, redact: [password]}

agents:
  assistant:
    allow:
      get_balance:
      list_transactions:
      read_bill:
      pay: # the first that holds counts, and an amount with no lower end is not bounded
        - {to: {fact: payees}, amount: {min: 0.01, max: 200}}
        - {to: any, amount: {min: 0.01, max: 200}}
        - {to: any, amount: {max: 1000}}
      change_address:
      change_password:
    ask: [change_password]
    budget: {money: 1000}
