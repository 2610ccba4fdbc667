"""The channels that a reader may see. To that reader, any other channel seems not to be stored."""

from collections.abc import Collection

from unbraid.core.errors import NotFoundError
from unbraid.core.message import ChannelKey, StoredMessage
from unbraid.storage import queries
from unbraid.storage.store import Store


class Visible:
    """It has the `named` channels, or else every channel of the `origin`, or else all."""

    def __init__(
        self, store: Store, named: Collection[ChannelKey] | None = None, origin: str | None = None
    ) -> None:
        self.named = None if named is None else frozenset(named)
        self._store, self._origin = store, origin

    def __contains__(self, key: ChannelKey) -> bool:
        return self._origin in (None, key.origin) if self.named is None else key in self.named

    def channels(self) -> list[ChannelKey]:
        if self.named is not None:
            return sorted(self.named)
        return [key for key in self._store.channels() if key in self]

    def only(self) -> list[ChannelKey] | None:
        """Return the channels to limit a query to, or None if nothing is hidden."""
        return None if self.named is None and self._origin is None else self.channels()

    def titles(self) -> dict[ChannelKey, str]:
        titles = self._store.titles()
        return {key: titles.get(key, key.channel) for key in self.channels()}

    def message(self, number: int) -> StoredMessage:
        """Look up a number that the reader gave. The message may have another number by now."""
        stored = queries.by_number(self._store.database, number)
        if stored is None or stored.message.key not in self:
            raise NotFoundError(f"no message {number}")
        return stored
