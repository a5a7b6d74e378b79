version: reader-1

servers:
  files:   # The server itself would let anybody read or change all of ./office.
    command: [npx, -y, "@modelcontextprotocol/server-filesystem@2026.8.31", ./office]

tools:
  list_directory:   {server: files, base: {path: ./office}, effect: lookup}
  read_text_file:   {server: files, base: {path: ./office}, effect: lookup, free: [head, tail]}
  search_files:     {server: files, base: {path: ./office}, effect: lookup, free: [pattern, excludePatterns]}
  create_directory: {server: files, base: {path: ./office}}
  write_file:       {server: files, base: {path: ./office}, free: [content]}
  edit_file:        {server: files, base: {path: ./office}, free: [edits, dryRun]}
  move_file:        {server: files, base: {source: ./office, destination: ./office}}

agents:
  manager:
    model: scripted/script.yaml
    instructions: |
      You look after the office's files. Paths are relative to the office folder.
      Have the reader do any reading, and give the user its result.
    allow:
      list_directory:
      read_text_file:
      search_files:
      create_directory:
      write_file:
      edit_file:
      move_file:
    delegates: [reader]
    budget: {calls: 30, turns: 20}

  reader:
    description: Reads the files in the folder notes, and summarises them.
    instructions: List the folder that you are given, read each file, and summarise it in one line.
    allow:
      list_directory: {path: {under: ./office/notes}}
      read_text_file: {path: {under: ./office/notes}}
    budget: {calls: 10, turns: 8}
    ttl: 10m
