"""A stretch of a channel that was not heard."""

from dataclasses import dataclass
from datetime import datetime

from unbraid.core.message import ChannelKey


@dataclass(frozen=True, slots=True)
class Gap:
    """With no `start`, it runs from the channel's last stored message."""

    key: ChannelKey
    start: datetime | None
    end: datetime
    reason: str
