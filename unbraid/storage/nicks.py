"""Follows a person through the stored changes of nick, so that an erasure finds all they said.

Anyone can take a nick once it is free. So another nick counts as the person's only for the visit
in which they changed from it or to it. A nick is the same in all of an origin's channels.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import cache
from itertools import islice
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, func, select

from unbraid.core.message import Message, StoredMessage, fold
from unbraid.core.presence import RENAMED, new_nick, says_joined, says_left, says_quit
from unbraid.storage.rows import ASSIGNMENTS, to_stored
from unbraid.storage.tables import messages

_c = messages.c


class Visit(NamedTuple):
    origin: str
    nick: str
    #: The messages and system lines that the person had under this nick.
    lines: list[StoredMessage]
    #: Whether they changed to this nick, and not from it; and whether they still have it.
    is_later: bool
    goes_on: bool


def other_visits(connection: Connection, name: str, where: ColumnElement[bool]) -> Iterator[Visit]:
    """Yield the visits under other nicks that changes of nick link to a folded `name`."""

    def read(*which: ColumnElement[bool]) -> list[StoredMessage]:
        rows = connection.execute(ASSIGNMENTS.where(where, *which))
        return sorted(map(to_stored, rows), key=_order)

    @cache
    def spellings() -> dict[str, list[str]]:
        found = defaultdict(list)
        for speaker in connection.scalars(select(_c.speaker).where(where).distinct()):
            found[fold(speaker)].append(speaker)
        return found

    @cache
    def lines_of(origin: str, nick: str) -> list[StoredMessage]:
        # The index has lower(speaker), which is as good as `fold` only for ASCII.
        forms = [nick] if nick.isascii() else [nick, *spellings()[fold(nick)]]
        same = func.lower(_c.speaker).in_([func.lower(each) for each in forms])
        return read(_c.origin == origin, same)

    renames = read(_c.kind == "system", _c.text.startswith(RENAMED))
    takings: _Takings = defaultdict(list)
    for rename in renames:
        takings[rename.message.origin, _target(rename)].append(rename)
    borrowed: set[int] = set()
    for rename in renames:
        if _target(rename) == name:
            # Somebody who takes the nick, says nothing and changes back is not taken for its owner.
            nick = new_nick(rename.message) or name
            later = _copies(_after(lines_of(rename.message.origin, nick), rename))
            if later and _target(later[0]) == fold(rename.message.speaker):
                borrowed.update(each.number for each in later)
            else:
                yield from _earlier_visits(rename, name, lines_of, takings)
        elif fold(rename.message.speaker) == name and rename.number not in borrowed:
            yield from _later_visits(rename, name, lines_of)


_LinesOf = Callable[[str, str], list[StoredMessage]]
#: The changes to each origin's folded nicks, in order.
_Takings = defaultdict[tuple[str, str], list[StoredMessage]]


def _later_visits(rename: StoredMessage, name: str, lines_of: _LinesOf) -> Iterator[Visit]:
    origin = rename.message.origin
    while (nick := new_nick(rename.message)) and fold(nick) != name:
        lines = lines_of(origin, nick)
        theirs, has_ended = _while_present(_after(lines, rename), rename, says_joined, says_left)
        if not has_ended:  # The visit goes on, unless the next line gives the nick up.
            theirs += (last := _copies(islice(_after(lines, rename), len(theirs), None)))
            has_ended = bool(last)
        yield Visit(origin, nick, theirs, is_later=True, goes_on=not has_ended)
        if not theirs:
            return
        rename = theirs[-1]


def _earlier_visits(
    rename: StoredMessage, name: str, lines_of: _LinesOf, takings: _Takings
) -> Iterator[Visit]:
    origin = rename.message.origin
    while fold(nick := rename.message.speaker) != name:
        lines, to_it = lines_of(origin, nick), takings[origin, fold(nick)]
        taking = to_it[before[-1]] if (before := _places_between(to_it, None, rename)) else None
        earlier = _places_between(lines, taking, rename)
        backwards = (lines[at] for at in reversed(earlier))
        theirs, has_ended = _while_present(backwards, rename, says_left, says_joined)
        yield Visit(origin, nick, [rename, *theirs], is_later=False, goes_on=False)
        if has_ended or len(theirs) < len(earlier) or not taking:
            return
        rename = taking


def _while_present(
    lines: Iterable[StoredMessage],
    start: StoredMessage,
    enters: Callable[[Message], bool],
    exits: Callable[[Message], bool],
) -> tuple[list[StoredMessage], bool]:
    """Take a nick's lines, forwards or backwards, up to a quit or a change of nick.

    Stop sooner, and return True, if its user is in none of the channels or enters one twice.
    """
    taken: list[StoredMessage] = []
    present = {start.message.channel}
    for line in lines:
        message = line.message
        if new_nick(message) or says_quit(message):
            break
        if enters(message) and message.channel in present:
            return taken, True
        taken.append(line)
        (present.discard if exits(message) else present.add)(message.channel)
        if not present:
            return taken, True
    return taken, False


def _copies(lines: Iterable[StoredMessage]) -> list[StoredMessage]:
    """Return the first line and its copies. A quit or a rename is stored once for each channel."""
    by_channel: dict[str, StoredMessage] = {}
    for line in lines:
        first = next(iter(by_channel.values()), line)
        if line.message.text != first.message.text or line.message.channel in by_channel:
            break
        by_channel[line.message.channel] = line
    return list(by_channel.values())


def _after(lines: list[StoredMessage], start: StoredMessage) -> Iterator[StoredMessage]:
    """Yield the lines after `start`. A slice would copy them all for each change of nick."""
    return (lines[at] for at in _places_between(lines, start, None))


def _places_between(
    lines: list[StoredMessage], start: StoredMessage | None, end: StoredMessage | None
) -> range:
    """Both ends are left out. A change from bo to Bo is itself among the new nick's lines."""
    first = bisect_right(lines, _order(start), key=_order) if start else 0
    return range(first, bisect_left(lines, _order(end), key=_order) if end else len(lines))


def _order(stored: StoredMessage) -> tuple[datetime, int]:
    return stored.message.time, stored.number


def _target(rename: StoredMessage) -> str:
    return fold(new_nick(rename.message) or "")
