"""What may not be stored."""

from dataclasses import dataclass, field, replace
from datetime import datetime

from unbraid.core.message import Message

#: The origin of an opt-out that holds in all of them.
EVERYWHERE = "*"


@dataclass
class Rules:
    #: How many there have been. A daemon that sees it change may have erased text in memory.
    erasures: int
    #: What was said before it has been deleted.
    horizon: datetime | None
    #: By origin and case-folded name: until when, or None for good.
    opted_out: dict[tuple[str, str], datetime | None] = field(default_factory=dict)

    def is_too_old(self, message: Message) -> bool:
        return self.horizon is not None and message.time < self.horizon

    def screen(self, message: Message) -> Message:
        """Of someone who opted out only the place is kept, as a system line that models skip."""
        for name in names_of(message) if self.opted_out else ():
            for origin in (message.origin, EVERYWHERE):
                if (origin, name) in self.opted_out:
                    until = self.opted_out[origin, name]
                    if until is None or message.time <= until:
                        return replace(message, speaker="", text="", kind="system", account=None)
        return message


def names_of(message: Message) -> list[str]:
    return [name.casefold() for name in (message.speaker, message.account) if name]
