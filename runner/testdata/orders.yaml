tools:
  find_order: {effect: lookup, pins: {tenant_id: tenant}}
agents:
  manager:
    model: scripted/orders-script.yaml
    pass_on: {find_order: }
    delegates: [clerk]
  clerk:
    allow: {find_order: }
