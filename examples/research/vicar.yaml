version: research-1

servers:
  files:
    command: [npx, -y, "@modelcontextprotocol/server-filesystem@2026.8.31", ./library]

tools:
  read_text_file: {server: files, base: {path: ./library/sources}, effect: lookup, free: [head, tail]}
  write_file:     {server: files, base: {path: ./library}, free: [content]}

agents:
  lead:
    model: scripted/script.yaml
    instructions: |
      The sources are flow.md, lithium.md and sodium.md. Ask one reader about each, all in one turn.
      Write their handles to report.md, one under each heading, and give them in your answer too.
    allow:
      write_file: {path: {under: ./library}}
    pass_on:
      read_text_file:
    delegates: [reader]
    budget: {parallel: 3, children: 10, calls: 20, turns: 30}

  reader:
    description: Reads one source, and gives its main finding.
    instructions: Read the file that your task names, and give its main finding in one sentence.
    allow:
      read_text_file: {path: {under: ./library/sources}}
    budget: {calls: 2, turns: 4}
    returns: {opaque: true}   # The lead gets a handle, so what a source says never reaches it.
