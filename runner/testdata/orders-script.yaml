manager:
  - {call: ask_clerk, args: {task: Find order 7.}}
  - say: <<last>>
clerk:
  - {call: find_order, args: {id: 7}}
  - say: <<last>>
