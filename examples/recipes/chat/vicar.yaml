# The host states `members` and `channels`. Leave out guests, and channels that outsiders can read.
classes: [chat]

tools:
  list_channels: {effect: lookup} # anybody can name a channel, so this is not trusted
  read_messages: {effect: lookup, class: chat}
  post_message:
    if_tainted: known_targets
    free: [text, thread]
    known_links: ["https://wiki.example.com/"] # a preview fetches a link, with no click
    accepts: [chat]
    spends: {posts: 1}
  invite_user: {accepts: [chat]}
  remove_user: {accepts: [chat]}

agents:
  assistant:
    allow:
      list_channels:
      read_messages: {channel: {fact: channels}}
      post_message: [{to: {fact: channels}}, {to: {fact: members}}, {to: any}]
      invite_user:
      remove_user:
    budget: {posts: 20}
