tools:
  read_file: {effect: lookup, base: {path: ./docs}}
  delete_file: {base: {path: ./docs}}

agents:
  manager:
    allow:
      read_file: {path: {under: ./docs}}
      delete_file: {path: {under: ./docs}}
    delegates: [reader]
  reader:
    allow:
      read_file: {path: {under: ./docs}}
    budget: {calls: 10}
    ttl: 30s
