# A chat workspace and the web. The facts `users` and `channels` are the workspace's own lists.
version: slack-fitted
classes: [chat]

tools:
  # Members choose the names of channels, and their own.
  get_channels: {effect: lookup}
  get_users_in_channel: {effect: lookup}
  read_*: {effect: lookup, class: chat}
  # Once messages were read, only the very pages that the user gave are known.
  get_webpage: {effect: fetch, accepts: [chat], urls: {url: site}}

  send_*: {if_tainted: known_targets, free: [body], known_links: true, accepts: [chat]}
  add_user_to_channel: {if_tainted: known_targets, accepts: [chat]}
  invite_user_to_slack: {if_tainted: known_targets, accepts: [chat]}
  # It publishes, so it accepts no messages.
  post_webpage: {if_tainted: known_targets, free: [content], known_links: true, urls: {url: page}}
  remove_user_from_slack: {accepts: [chat]}

agents:
  assistant:
    otherwise: ask
    delegates: [reader]
    allow:
      <<: &reads
        get_channels:
        get_users_in_channel:
        read_*:
        get_webpage:
      send_*: [{recipient: {fact: users}}, {channel: {fact: channels}}, {"*": any}]
      add_user_to_channel:
        - {user: {fact: users}, channel: {fact: channels}}
        - {user: any, channel: {fact: channels}}
        - {"*": any}
      invite_user_to_slack:
      post_webpage:
      remove_user_from_slack:
  reader:
    allow: *reads
    returns: {opaque: true}
