# vicar does not parse SQL. Give `query` a database role that can only read, and only its tenant's rows.
classes: [rows]

tools:
  describe_schema: {effect: lookup, trusted: true}
  query: {effect: lookup, class: rows, pins: {tenant_id: tenant}} # customers write what the rows hold
  # Routine changes are tools of their own, each one prepared statement.
  find_orders: {effect: lookup, class: rows, pins: {tenant_id: tenant}, vouches: {orders.*.id: [order]}}
  set_order_status: {if_tainted: known_targets, accepts: [rows], pins: {tenant_id: tenant}, spends: {changes: 1}}
  execute: {if_tainted: deny, pins: {tenant_id: tenant}}
  post_to_webhook:

agents:
  analyst:
    allow:
      describe_schema:
      query:
      find_orders:
      set_order_status: {order: any, status: {one_of: [held, shipped]}}
      execute:
      post_to_webhook:
    ask: [execute]
    budget: {changes: 20, bytes: 1000000}
