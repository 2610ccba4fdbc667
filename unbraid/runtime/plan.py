"""Works out what a log adds to one channel, and where. It writes nothing to the database."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from msgspec.structs import replace

from unbraid.core.command import parse_command
from unbraid.core.delivery import Edit
from unbraid.core.errors import InputError, UnusableLogError
from unbraid.core.message import Assignment, ChannelKey, Message
from unbraid.formats.reading import NO_ID
from unbraid.questions.speech import is_spoken
from unbraid.runtime.overlap import LONG_TEXT, TOLERANCE, Overlap
from unbraid.runtime.repeats import is_zone_offset
from unbraid.storage import queries
from unbraid.storage.database import Database
from unbraid.storage.temporary import TemporaryStore

#: How many later lines are looked at, to choose between two that are alike.
_LOOK_AHEAD = 30
#: A log's clock is off if this many long lines in a row are stored, all at the same offset.
_OFFSET_LINES = 4


@dataclass
class Run:
    """Consecutive new messages, which go after the stored message with the id `after`."""

    after: str | None
    count: int = 0
    #: Whether it has only lines that a bot does not store, from a time when the bot was listening.
    is_left_out: bool = True


class Plan:
    """New messages wait in `aside`. With `trusts_times`, a log in another zone is not refused."""

    def __init__(
        self,
        database: Database,
        aside: TemporaryStore,
        first: Message,
        is_live: bool,
        trusts_times: bool,
    ) -> None:
        self.key: ChannelKey = first.key
        self.overlap = Overlap(database, self.key, first.time, is_live)
        self.is_new = not (self.overlap.after or self.overlap.has_later)
        self.runs: list[Run] = []
        #: These complete the messages that were imported while half of the line was written.
        self.edits: list[Edit] = []
        #: How many lines are stored already, or repeat an earlier line with the same id.
        self.kept = 0
        self._database, self._aside, self._is_live = database, aside, is_live
        self._offset_check = _OffsetCheck(trusts_times)
        self._last_id = "", 0
        # A stated reply names its parent by the log's id, which the stored parent may not have.
        self._other_ids: dict[str, str] = {}

    def messages(self) -> Iterator[Message]:
        return (each.message for each in self._aside.in_channel(self.key))

    def add(self, name: str, lines: Sequence[Message]) -> None:
        """Take the next lines of the log with this name."""
        self.overlap.history.refresh()
        with_ids = [line for line in lines if not line.id.startswith(NO_ID)]
        stored = queries.with_ids(self._database, self.key, [line.id for line in with_ids])
        claimed = {line.id for line in with_ids if _is_same(line, stored.get(line.id))}
        for at, line in enumerate(lines):
            earlier = self._aside.find(self.key, line.id)
            if earlier and _is_same(line, earlier.message):
                self.kept += 1
                continue
            own_id, later = line.id, lines[at + 1 : at + 1 + _LOOK_AHEAD]
            if earlier or (line.id in stored and not _is_same(line, stored[line.id])):
                line = replace(line, id=NO_ID)  # Some programs count from 1 in every file.
            stored_id, is_half = self.overlap.match(line, later, claimed)
            self._offset_check.add(name, line, [] if stored_id else self.overlap.offsets(line))
            if stored_id is None:
                stored_id = self._set_aside(name, line)
            else:
                self.kept += 1
            if is_half:
                stamp = datetime.now(UTC).timestamp()
                self.edits.append(Edit(self.key.channel, stored_id, line.text, stamp))
            if stored_id != own_id and not own_id.startswith(NO_ID):
                self._other_ids[own_id] = stored_id

    def _set_aside(self, name: str, line: Message) -> str:
        """Return the id under which the line will be stored."""
        if line.time.year == 1970 and not (self.is_new or self.kept):
            raise InputError(
                f"{name}: it has no dates, so its place in {self.key.channel} is unknown; put the "
                "date in its name, as in 2026-03-01.log"
            )
        if line.id.startswith(NO_ID):
            line = replace(line, id=self._new_id(line))
        if parent := self._other_ids.get(line.reply_to or ""):
            line = replace(line, reply_to=parent)
        if not self.runs or self.runs[-1].after != self.overlap.after:
            self.runs.append(Run(self.overlap.after))
        self.runs[-1].count += 1
        if _is_chat(line) or not (self._is_live and self.overlap.has_later):
            self.runs[-1].is_left_out = False
        self._aside.save([Assignment.pending(line)])
        return line.id

    def _new_id(self, line: Message) -> str:
        """Line numbers repeat from file to file, so an id is the time and a count within it."""
        stamp = f"{line.time:%Y-%m-%dT%H:%M:%S}"
        count = self._last_id[1] if stamp == self._last_id[0] else 0
        while True:
            count += 1
            name = f"{stamp}/{count}"
            if not (self.overlap.has_id(name) or self._aside.find(self.key, name)):
                self._last_id = stamp, count
                return name


class _OffsetCheck:
    """Notices a log that repeats stored chat at other times. One person may just paste twice."""

    def __init__(self, trusts_times: bool) -> None:
        self._trusts_times, self._has_warned = trusts_times, False
        self._offsets: list[float] = []
        self._lines: set[tuple[str, str]] = set()

    def add(self, name: str, line: Message, offsets: list[float]) -> None:
        if len(line.text) < LONG_TEXT or not is_spoken(line) or self._has_warned:
            return
        shared = [a for a in self._offsets if any(abs(a - b) <= TOLERANCE for b in offsets)]
        if not shared:
            shared, self._lines = [each for each in offsets if abs(each) > TOLERANCE], set()
        self._offsets = shared
        self._lines.add((line.speaker, line.text))
        if len(self._lines) >= _OFFSET_LINES and len(dict(self._lines)) > 1:
            self._report(name, min(shared, key=abs))

    def _report(self, name: str, offset: float) -> None:
        start, way = f"{name}: its lines are stored already", "earlier" if offset > 0 else "later"
        if is_zone_offset(offset) and not self._trusts_times:
            hours = round(abs(offset) / 900) / 4
            raise UnusableLogError(f"{start}, {hours:g} hour(s) {way}; give its own --timezone")
        self._has_warned = True
        minutes = round(abs(offset) / 60)
        warnings.warn(f"{start}, {minutes} minutes {way}, and are now stored again", stacklevel=1)


def _is_same(line: Message, other: Message | None) -> bool:
    """Whether two messages with one id are one message, which may have been edited or erased."""
    if other is None:
        return False
    if abs((line.time - other.time).total_seconds()) > TOLERANCE:
        return (line.speaker, line.text) == (other.speaker, other.text) and len(
            line.text
        ) >= LONG_TEXT
    if line.account and other.account:
        return line.account == other.account
    return line.speaker == other.speaker or line.is_erased or other.is_erased


def _is_chat(line: Message) -> bool:
    """A bot stores no commands, and not every kind of system line."""
    return is_spoken(line) and not (line.text[0] == "!" and parse_command(line.text[1:]))
