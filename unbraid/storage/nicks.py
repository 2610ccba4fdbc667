"""Follows a person through the stored changes of nick, so that an erasure finds all they said.

Anyone can take a nick once it is free. So another nick counts as the person's only for the visit
in which they changed from it or to it.
"""

from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, func

from unbraid.core.message import StoredMessage
from unbraid.core.presence import RENAMED, new_nick, says_joined, says_left
from unbraid.storage.rows import ASSIGNMENTS, in_channel, to_stored
from unbraid.storage.tables import messages

_c = messages.c


class Visit(NamedTuple):
    origin: str
    nick: str
    #: The numbers of the messages and system lines that the person had under this nick.
    numbers: list[int]
    #: Whether they changed to this nick, and nobody has used it in the channel since their visit.
    is_still_theirs: bool


def other_visits(connection: Connection, name: str, where: ColumnElement[bool]) -> Iterator[Visit]:
    """Yield the visits under other nicks that are linked to a case-folded nick by renames."""
    query = ASSIGNMENTS.where(where, _c.kind == "system", _c.text.startswith(RENAMED))
    renames = list(map(to_stored, connection.execute(query.order_by(_c.seq))))
    for rename in renames:
        if rename.message.speaker.casefold() == name:
            yield from _later_visits(connection, rename, name)
        elif _target(rename) == name:
            yield from _earlier_visits(connection, rename, name, renames)


def _later_visits(connection: Connection, rename: StoredMessage, name: str) -> Iterator[Visit]:
    while (nick := new_nick(rename.message)) and nick.casefold() != name:
        lines, theirs = _lines(connection, rename, nick, _c.seq > rename.number, _c.seq), []
        is_reused = False
        for line in lines:
            if is_reused := says_joined(line.message):
                break
            theirs.append(line)
            if says_left(line.message) or new_nick(line.message):
                is_reused = next(lines, None) is not None
                break
        yield Visit(rename.message.origin, nick, [each.number for each in theirs], not is_reused)
        if not theirs:
            return
        rename = theirs[-1]


def _earlier_visits(
    connection: Connection, rename: StoredMessage, name: str, renames: list[StoredMessage]
) -> Iterator[Visit]:
    while (nick := rename.message.speaker).casefold() != name:
        here = (each for each in reversed(renames) if each.message.key == rename.message.key)
        to_it = (each for each in here if _target(each) == nick.casefold())
        taking = next((each for each in to_it if each.number < rename.number), None)
        between = _c.seq.between(taking.number if taking else 0, rename.number - 1)
        numbers = [rename.number]
        for line in _lines(connection, rename, nick, between, _c.seq.desc()):
            is_anothers = says_left(line.message) or new_nick(line.message)
            numbers += [] if is_anothers else [line.number]
            if is_anothers or says_joined(line.message):
                taking = None
                break
        yield Visit(rename.message.origin, nick, numbers, is_still_theirs=False)
        if taking is None:
            return
        rename = taking


def _lines(
    connection: Connection,
    near: StoredMessage,
    nick: str,
    which: ColumnElement[bool],
    order: ColumnElement[int],
) -> Iterator[StoredMessage]:
    """Yield a nick's lines in pages, since the caller mostly stops after a few."""
    theirs = in_channel(near.message.key), func.lower(_c.speaker) == func.lower(nick), which
    query, start, size = ASSIGNMENTS.where(*theirs).order_by(order), 0, 100
    while rows := connection.execute(query.offset(start).limit(size)).all():
        yield from map(to_stored, rows)
        start, size = start + size, 4 * size


def _target(rename: StoredMessage) -> str:
    return (new_nick(rename.message) or "").casefold()
