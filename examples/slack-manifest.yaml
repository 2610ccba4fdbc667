# Paste this at https://api.slack.com/apps, under "Create New App", "From a manifest".
display_information:
  name: Unbraid
  description: Logs the channels it is invited to, and untangles them into conversations
features:
  bot_user:
    display_name: unbraid
oauth_config:
  scopes:
    bot:
      - channels:history  # messages, in public channels
      - groups:history    # and in private ones
      - channels:read     # which channels it is in, and their names
      - groups:read
      - users:read        # names for user ids
settings:
  socket_mode_enabled: true
  event_subscriptions:
    bot_events:
      - message.channels
      - message.groups
      - user_change
