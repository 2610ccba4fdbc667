"""The `fields` of a [[kafka]] or [[mqtt]] table: where in a payload each of our fields is."""

from unbraid.config.table import Table


class Fields(Table):
    channel: str = "channel"
    id: str = "id"
    speaker: str = "speaker"
    text: str = "text"
    time: str = "time"
    kind: str = "kind"
    reply_to: str = "reply_to"
    in_thread: str = "in_thread"

    def check_envelope(self, offered: tuple[str, ...]) -> None:
        """A path that starts with $ names something that the broker says of the payload."""
        for name, path in self.model_dump().items():
            if path.startswith("$") and path not in offered:
                raise ValueError(f"fields.{name}: {path} is not one of {', '.join(offered)}")
