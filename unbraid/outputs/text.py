"""Formats chat for people to read. Each thread has a colour, a number and a column.

    09:14 ○     1      ana  is the kiln free?
    09:14 │ ○   2       bo  who has the blue glaze
    09:15 ● │   1       cy  ana: until noon

The number and the column repeat what the colour shows, for pipes and for colour-blind readers.
"""

import os
import shutil
import textwrap
from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date
from functools import lru_cache
from typing import TextIO

from rich.cells import cell_len, set_cell_size

from unbraid.core.message import Assignment, ChannelKey
from unbraid.outputs import OUTPUTS
from unbraid.outputs.escaping import printable

_COLUMNS = 5
#: These ten of the 256 terminal colours are distinct on both dark and light backgrounds.
_COLOURS = (33, 208, 35, 170, 178, 37, 203, 99, 106, 137)
_NICK_WIDTH = 12
#: A thread's column is drawn for this many lines after its last message.
_TRAIL = 6
_MAX_THREADS = 10_000


@dataclass(slots=True, eq=False)
class _Thread:
    style: str
    #: The number and the bar are stored with their colour codes, to save adding them on each line.
    number: str
    bar: str
    last_line: int = -_TRAIL - 1


@lru_cache(maxsize=1000)  # when channels are interleaved, nearly every line has a heading
def _date_suffix(day: date) -> str:
    return f" · {day:%a} {day.day} {day:%b %Y}" if day.year > 1970 else ""


@OUTPUTS.register("text")
def write_text(assignments: Iterable[Assignment], out: TextIO) -> None:
    out.writelines(line + "\n" for line in map(Transcript(out), assignments))


class Transcript:
    def __init__(self, out: TextIO) -> None:
        forced = bool(os.environ.get("FORCE_COLOR"))
        self._coloured = (out.isatty() or forced) and not os.environ.get("NO_COLOR")
        self._width = shutil.get_terminal_size().columns if out.isatty() else None
        self._threads: OrderedDict[tuple[tuple[str, str], str], _Thread] = OrderedDict()
        self._columns = [_Thread("", "", "") for _ in range(_COLUMNS)]
        self._heading: tuple[ChannelKey, date] | None = None
        self._origins: dict[str, str] = {}  # the origin of the first channel with each name
        self._count = self._line = 0
        self._stamps = [self._paint("2", f"{h:02}:{m:02}") for h in range(24) for m in range(60)]

    def __call__(self, assignment: Assignment) -> str:
        message = assignment.message
        key, time = (message.origin, message.channel), message.time
        if time.tzinfo is not UTC:
            time = time.astimezone(UTC)
        heading = (
            ""
            if (key, time.date()) == self._heading
            else self._new_heading(message.key, time.date())
        )
        stamp = self._stamps[60 * time.hour + time.minute]
        speaker, text = message.speaker, message.text
        if not (speaker.isprintable() and text.isprintable()):
            speaker, text = printable(speaker), printable(text)
        if message.kind == "system":
            body = self._wrap(f"{speaker} {text}".strip(), "2")
            return f"{heading}{stamp} {self._draw_columns()}{'':{_NICK_WIDTH + 5}}  {body}"

        thread = self._place_thread(key, assignment.thread)
        if message.kind == "action":
            speaker, text = "*", f"{speaker} {text}"
        room = _NICK_WIDTH - (len(speaker) if speaker.isascii() else cell_len(speaker))
        if room < 0 and self._width:
            speaker = set_cell_size(speaker, _NICK_WIDTH - 1) + "…"
        mark, nick = "○ " if assignment.parent is None else "● ", " " * room + speaker
        if self._coloured:
            mark, nick = self._paint(thread.style, mark), self._paint("1;" + thread.style, nick)
        if self._coloured or self._width:
            text = self._wrap(text, thread.style)
        return f"{heading}{stamp} {self._draw_columns(thread, mark)}{thread.number} {nick}  {text}"

    def _new_heading(self, key: ChannelKey, day: date) -> str:
        previous, self._heading = self._heading, (key, day)
        shared = self._origins.setdefault(key.channel, key.origin) != key.origin
        name = printable(f"{key.channel} ({key.origin})" if shared else key.channel)
        return "\n" * bool(previous) + self._paint("1", name + _date_suffix(day)) + "\n"

    def _place_thread(self, key: tuple[str, str], thread_id: str) -> _Thread:
        if thread := self._threads.get(name := (key, thread_id)):
            self._threads.move_to_end(name)
        else:
            self._count += 1
            style = f"38;5;{_COLOURS[(self._count - 1) % len(_COLOURS)]}"
            number, bar = self._paint(style, f"{self._count:<4}"), self._paint(style, "│ ")
            thread = self._threads[name] = _Thread(style, number, bar)
            if len(self._threads) > _MAX_THREADS:
                self._threads.popitem(last=False)
        if thread not in self._columns:
            last_lines = [column.last_line for column in self._columns]
            self._columns[last_lines.index(min(last_lines))] = thread
        self._line += 1
        thread.last_line = self._line
        return thread

    def _draw_columns(self, current: _Thread | None = None, mark: str = "") -> str:
        drawn, oldest = "", self._line - _TRAIL
        for column in self._columns:
            drawn += (
                mark if column is current else column.bar if column.last_line >= oldest else "  "
            )
        return drawn

    def _wrap(self, text: str, style: str) -> str:
        room = (self._width or 0) - (6 + 2 * _COLUMNS + 5 + _NICK_WIDTH + 2)
        if not 20 < room < len(text):
            return self._paint(style, text)
        lines = textwrap.wrap(text, room, break_on_hyphens=False)
        margin = f"\n{'':6}{self._draw_columns()}{'':{_NICK_WIDTH + 7}}"
        return margin.join(self._paint(style, line) for line in lines)

    def _paint(self, style: str, text: str) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if self._coloured else text
