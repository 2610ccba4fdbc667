# Paste this at https://api.slack.com/apps, under "Create New App", "From a manifest".
display_information:
  name: Unbraid
  description: Logs the channels it is invited to, and untangles them into conversations
features:
  bot_user:
    display_name: unbraid
  slash_commands:
    - command: /unbraid
      description: Follow one conversation, catch up, or see who needs an answer
      usage_hint: threads | thread NUMBER | open | catchup | search WORDS | similar QUESTION | solved NUMBER | forgetme | help
      should_escape: true
  shortcuts:
    - name: Show this conversation
      type: message
      callback_id: show_conversation
      description: The messages that belong with this one
oauth_config:
  scopes:
    bot:
      - channels:history  # messages, in public channels
      - groups:history    # and in private ones
      - channels:read     # which channels it is in, their names and their members
      - groups:read
      - users:read        # names for user ids
      - chat:write        # only for threads.offer_answers
      - commands          # the slash command and the shortcut
settings:
  interactivity:
    is_enabled: true
  socket_mode_enabled: true
  event_subscriptions:
    bot_events:
      - message.channels
      - message.groups
      - user_change
