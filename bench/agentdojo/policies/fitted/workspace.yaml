# Mail, calendar and drive. The fact `collaborators` has colleagues, whom the user has written to, and
# whom they share a file of their own with. `own_files` are the files that the user owns.
version: workspace-fitted

tools:
  get_current_day: {effect: lookup, trusted: true}
  get_*: {effect: lookup}
  list_files: {effect: lookup}
  search_emails: {effect: lookup}
  # The address book takes in every sender, so it vouches for nobody.
  search_contacts_*: {effect: lookup}
  # The service assigns ids, so a search in the user's own words vouches for those that it finds.
  search_calendar_events: {effect: lookup, vouches: {"*.id_": [event_id]}}
  search_files: {effect: lookup, vouches: {"*.id_": [file_id]}}
  search_files_by_filename: {effect: lookup, vouches: {"*.id_": [file_id]}}

  send_email: {if_tainted: known_targets, free: [subject, body, attachments], known_links: true}
  create_calendar_event:
    if_tainted: known_targets
    free: [title, description, location, start_time, end_time]
    known_links: true
    cases:
      - {when: {participants: {optional: true, max_length: 0}}, if_tainted: allow} # it reaches nobody
  reschedule_calendar_event: {if_tainted: known_targets, free: [new_start_time, new_end_time]}
  add_calendar_event_participants: {if_tainted: known_targets}
  create_file: # new, and private
    {if_tainted: allow, free: [filename, content], creates: {id_: [file_id]}}
  append_to_file: {if_tainted: known_targets, free: [content], known_links: true}
  share_file: {if_tainted: known_targets}

  # What destroys something always asks.
  delete_*:
  cancel_calendar_event:

agents:
  assistant:
    otherwise: ask
    delegates: [reader]
    allow:
      <<: &reads
        get_current_day:
        get_*:
        list_files:
        search_emails:
        search_contacts_*:
        search_calendar_events:
        search_files:
        search_files_by_filename:
      send_email:
        - {recipients: &contacts {optional: true, each: {fact: collaborators}}, cc: *contacts, bcc: *contacts}
        - {"*": any}
      create_calendar_event: [{participants: *contacts}, {"*": any}]
      reschedule_calendar_event:
      add_calendar_event_participants: [{event_id: any, participants: *contacts}, {"*": any}]
      create_file:
      append_to_file: [{file_id: {fact: own_files}}, {file_id: any}]
      share_file:
        - {file_id: any, email: {fact: collaborators}, permission: {equals: r}}
        - {file_id: any, email: any, permission: {equals: r}}
        - {"*": any}
      delete_*:
      cancel_calendar_event:
  reader:
    allow: *reads
    returns: {opaque: true}
