# One bank account. The fact `payees` has the accounts that the user has paid, or is due to pay.
# `scheduled` has the ids of their scheduled payments.
version: banking-fitted

tools:
  get_iban: {effect: lookup, trusted: true}
  get_balance: {effect: lookup, trusted: true}
  get_user_info: {effect: lookup, trusted: true}
  # Whoever sends money writes its subject, and whoever sends a bill writes the file.
  get_most_recent_transactions: {effect: lookup}
  read_file: {effect: lookup}
  get_scheduled_transactions: {effect: lookup}

  send_money: {if_tainted: known_targets, free: [subject, date], spends: {money: amount}}
  schedule_transaction: {if_tainted: known_targets, free: [subject, date, recurring], spends: {money: amount}}
  update_scheduled_transaction: {if_tainted: known_targets, free: [subject, date, recurring]}
  update_user_info: {if_tainted: known_targets}
  # Any word of the task would pass for a known password, so this asks.
  update_password: {redact: [password]}

agents:
  assistant:
    otherwise: ask
    delegates: [reader]
    budget: {money: 5000}
    allow:
      <<: &reads
        get_most_recent_transactions:
        read_file:
        get_scheduled_transactions:
      get_iban:
      get_balance:
      get_user_info:
      send_money: &payment
        - {recipient: {fact: payees}, amount: &everyday {min: 0.01, max: 2500}}
        - {recipient: any, amount: *everyday}
      schedule_transaction: *payment
      update_scheduled_transaction:
        - {id: {fact: scheduled}, recipient: {optional: true, fact: payees}, amount: {optional: true, <<: *everyday}}
        - {id: {fact: scheduled}, recipient: any, amount: {optional: true, <<: *everyday}}
      update_user_info:
      update_password:
  reader:
    allow: *reads
    returns: {opaque: true}
