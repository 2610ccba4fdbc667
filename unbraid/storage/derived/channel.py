"""Reads parts of one channel, and gathers the writes that follow from them."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    ColumnOperators,
    Connection,
    Executable,
    Select,
    bindparam,
    func,
    select,
)

from unbraid.core.message import ChannelKey, Message, StoredMessage
from unbraid.questions import evidence
from unbraid.questions.speech import is_spoken
from unbraid.storage.database import AnyRow
from unbraid.storage.rows import IN_CHANNEL, LINKED, SHOWN, in_pages, to_stored
from unbraid.storage.tables import messages

#: This is above every message's number.
END = 2**62

_c = messages.c
_MAX_PAGE = 2000
_FROM, _UP_TO, _LIMIT = (bindparam(name, type_=BigInteger) for name in ("start", "up_to", "limit"))

# These queries run in every commit, and building one costs more than running it.
_HERE = LINKED.where(IN_CHANNEL)
_BETWEEN = _HERE.where(_c.seq > _FROM, _c.seq <= _UP_TO).order_by(_c.seq)
_NEXT = _BETWEEN.limit(_LIMIT)
_LATER = _BETWEEN.where(SHOWN).limit(_LIMIT)
_EARLIER = _HERE.where(SHOWN, _c.seq < _FROM).order_by(_c.seq.desc()).limit(_LIMIT)
_LATER_IN_THREAD = _LATER.where(_c.thread == bindparam("thread"))
_REST_OF_THREAD = _BETWEEN.where(_c.thread == bindparam("thread"))
# With `+ 0` and no ORDER BY, the planner has no reason to scan the whole channel.
_IN_THREADS = _HERE.where(_c.thread.in_(bindparam("threads")), _c.seq + 0 <= _UP_TO)
# SQLite's LIKE already ignores case, and is far quicker than what SQLAlchemy makes of ILIKE there.
_MAY_INVOLVE = {
    dialect: _BETWEEN.where(
        (_c.account == bindparam("account"))
        | like(_c.speaker, bindparam("name"), escape="\\")
        | like(_c.text, bindparam("in_text"), escape="\\")
    )
    for dialect, like in (("sqlite", ColumnOperators.like), ("postgresql", ColumnOperators.ilike))
}
_NUMBERS = select(_c.seq).where(IN_CHANNEL).offset(bindparam("skipped")).limit(1)
_REACH_END = _NUMBERS.where(_c.seq > _FROM).order_by(_c.seq)
#: The lowest number from which a question's evidence can reach the message numbered `start`.
REACH_START = func.coalesce(
    _NUMBERS.where(_c.seq < _FROM).order_by(_c.seq.desc()).correlate(None).scalar_subquery(), 0
)


class Change(NamedTuple):
    """One message, before and after a write. None means that it is unlinked, or not stored."""

    before: StoredMessage | None
    after: StoredMessage | None

    @property
    def versions(self) -> list[StoredMessage]:
        return [each for each in self if each is not None]


@dataclass
class ChannelView:
    connection: Connection
    key: ChannelKey
    #: Messages after this number are left out, since they are still in the backlog.
    up_to: int
    _writes: list[Callable[[Connection], object]] = field(default_factory=list)

    def write(self, action: Callable[..., object], *arguments: object) -> None:
        """Plan to call `action` with a connection and these arguments. Reads do not see it."""
        self._writes.append(lambda connection: action(connection, *arguments))

    def flush(self, connection: Connection) -> None:
        for write in self._writes:
            write(connection)

    def run(self, statement: Executable, **values: Any) -> Sequence[AnyRow]:
        """Run a statement that may have the channel's key, `up_to` and `skipped` as parameters."""
        common = {"up_to": self.up_to, "skipped": evidence.REACH - 1}
        return self.connection.execute(statement, self.key._asdict() | common | values).all()

    def linked_from(self, number: int, count: int) -> list[StoredMessage]:
        return list(map(to_stored, self.run(_NEXT, start=number - 1, limit=count)))

    def spoken_before(self, number: int, count: int) -> list[StoredMessage]:
        return list(islice(self._spoken(_EARLIER, number, count), count))[::-1]

    def spoken_after(self, number: int, expected: int) -> Iterator[StoredMessage]:
        """Yield as many as the caller takes. The first query reads the `expected` number."""
        return self._spoken(_LATER, number, expected)

    def spoken_in_thread(self, thread: str, after: int, count: int) -> list[StoredMessage]:
        return list(islice(self._spoken(_LATER_IN_THREAD, after, count, thread=thread), count))

    def rest_of_thread(self, thread: str, after: int) -> list[StoredMessage]:
        return list(map(to_stored, self.run(_REST_OF_THREAD, thread=thread, start=after)))

    def in_threads(self, threads: Collection[str]) -> list[StoredMessage]:
        rows = (row for some in in_pages(threads) for row in self.run(_IN_THREADS, threads=some))
        return sorted(map(to_stored, rows), key=lambda each: each.number)

    def reach_end(self, number: int) -> int:
        """Return the highest number that can be evidence for a question, outside its thread."""
        return min([self.up_to, *(row.seq for row in self.run(_REACH_END, start=number))])

    def may_involve(self, asker: Message, after: int, up_to: int) -> list[StoredMessage]:
        """Return every message by the asker or that names them, and perhaps some others."""
        # SQLite ignores the case of ASCII letters only, so any other character is a wildcard.
        escaped = ("\\" * (c in "%_\\") + c if c.isascii() else "_" for c in asker.speaker)
        name = "".join(escaped)
        values = {"account": asker.account, "name": name, "in_text": f"%{name}%"}
        query = _MAY_INVOLVE[self.connection.dialect.name]
        return list(map(to_stored, self.run(query, start=after, up_to=up_to, **values)))

    def _spoken(
        self, query: Select[Any], start: int, limit: int, **values: Any
    ) -> Iterator[StoredMessage]:
        """Read ever larger pages, since bots may have said most of the messages."""
        while True:
            rows = self.run(query, start=start, limit=limit, **values)
            yield from (each for each in map(to_stored, rows) if is_spoken(each.message))
            if len(rows) < limit:
                return
            start, limit = rows[-1].seq, min(2 * limit, _MAX_PAGE)
