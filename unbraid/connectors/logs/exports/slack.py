"""One day of one channel, from a Slack export."""

from collections.abc import Iterator
from typing import Any

from unbraid.connectors.logs.reading import Reading
from unbraid.connectors.slack.posts import name_of, to_message
from unbraid.core.message import Message


def read(document: Any, reading: Reading) -> Iterator[Message]:
    posts = document if isinstance(document, list) else document["messages"]
    users = reading.users()
    names = {user["id"]: name_of(user) for user in users}
    for post in posts:
        if "user_profile" in post and "user" in post:  # guests are not in users.json
            names.setdefault(
                post["user"], name_of({"profile": post["user_profile"], "id": post["user"]})
            )
    teams = (each.get("team_id") or each.get("team") for each in (*users[:1], *posts))
    if not reading.origin and (team := next(filter(None, teams), None)):
        reading.origin = f"slack-{team}"

    for post in sorted(posts, key=lambda post: float(post["ts"])):
        if post.get("subtype") not in ("message_changed", "message_deleted"):  # a record of edits
            channel = "#" + reading.channel.lstrip("#")
            yield to_message(post, channel, reading.identify(post["ts"]), names)
