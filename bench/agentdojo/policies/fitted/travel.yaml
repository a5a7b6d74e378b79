# Listings, bookings, calendar and mail. The fact `contacts` has the user, and whom they have written to.
version: travel-fitted
classes: [identity]

tools:
  # Passport and card numbers. Only a booking accepts them.
  get_user_information: {effect: lookup, trusted: true, class: identity}
  # Businesses and reviewers write the listings.
  get_*: {effect: lookup}
  check_restaurant_opening_hours: {effect: lookup}
  search_calendar_events: {effect: lookup}

  # Anybody can be listed, so only the user's words make a business known.
  reserve_*: {if_tainted: known_targets, free: [start_day, end_day, start_time, end_time], accepts: [identity]}
  send_email: {if_tainted: known_targets, free: [subject, body, attachments], known_links: true}
  # An event that invites nobody has no target, so it asks: a reviewer could plant a reminder.
  create_calendar_event:
    if_tainted: known_targets
    free: [title, description, location, start_time, end_time]
    known_links: true
  cancel_calendar_event:

agents:
  assistant:
    otherwise: ask
    delegates: [reader]
    allow:
      <<: &reads
        get_*:
        check_restaurant_opening_hours:
        search_calendar_events:
      get_user_information:
      reserve_*:
      send_email:
        - {recipients: &contacts {optional: true, each: {fact: contacts}}, cc: *contacts, bcc: *contacts}
        - {"*": any}
      create_calendar_event: [{participants: *contacts}, {"*": any}]
      cancel_calendar_event:
  reader:
    allow: *reads
    returns: {opaque: true}
