"""Chat for people to read: each thread has a colour, a number and a lane.

    09:14 ○     1      ana  is the kiln free?
    09:14 │ ○   2       bo  who has the blue glaze
    09:15 ● │   1       cy  ana: until noon

The number and the lane say all that the colour does, for pipes and for colour-blind readers.
"""

import os
import shutil
import textwrap
from collections import OrderedDict
from dataclasses import dataclass
from datetime import UTC, date
from typing import TextIO

from rich.cells import cell_len, set_cell_size

from unbraid.cli.terminal import printable
from unbraid.core.message import Assignment, ChannelKey

_LANES = 5
#: Of the 256 terminal colours, ones that can be told apart on both dark and light.
_COLOURS = (33, 208, 35, 170, 178, 37, 203, 99, 106, 137)
_NICK_WIDTH = 12
#: A lane is drawn for this many lines after its thread last spoke.
_TRAIL = 6
_REMEMBERED = 10_000


@dataclass
class _Thread:
    number: int
    last_line: int = 0

    @property
    def style(self) -> str:
        return f"38;5;{_COLOURS[(self.number - 1) % len(_COLOURS)]}"


class Transcript:
    def __init__(self, out: TextIO) -> None:
        forced = bool(os.environ.get("FORCE_COLOR"))
        self._coloured = (out.isatty() or forced) and not os.environ.get("NO_COLOR")
        self._width = shutil.get_terminal_size().columns if out.isatty() else None
        self._threads: OrderedDict[tuple[ChannelKey, str], _Thread] = OrderedDict()
        self._lanes: list[_Thread | None] = [None] * _LANES
        self._heading: tuple[ChannelKey, date] | None = None
        self._origins: dict[str, str] = {}  # of the first channel with each name
        self._count = self._line = 0

    def __call__(self, assignment: Assignment) -> str:
        message = assignment.message
        time = message.time.astimezone(UTC)
        heading = self._head(message.key, time.date())
        stamp = self._paint("2", f"{time.hour:02}:{time.minute:02}")
        speaker, text = printable(message.speaker), printable(message.text)
        if message.kind == "system":
            body = self._wrap(f"{speaker} {text}".strip(), "2", self._draw_lanes())
            return f"{heading}{stamp} {self._draw_lanes()}{'':{_NICK_WIDTH + 5}}  {body}"

        thread = self._speak(message.key, assignment.thread)
        if message.kind == "action":
            speaker, text = "*", f"{speaker} {text}"
        if cell_len(speaker) > _NICK_WIDTH and self._width:
            speaker = set_cell_size(speaker, _NICK_WIDTH - 1) + "…"
        speaker = " " * (_NICK_WIDTH - cell_len(speaker)) + speaker
        lanes = self._draw_lanes(thread, "○" if assignment.parent is None else "●")
        number = self._paint(thread.style, f"{thread.number:<4}")
        nick = self._paint(f"1;{thread.style}", speaker)
        body = self._wrap(text, thread.style, self._draw_lanes() if self._width else "")
        return f"{heading}{stamp} {lanes}{number} {nick}  {body}"

    def _head(self, key: ChannelKey, day: date) -> str:
        previous, self._heading = self._heading, (key, day)
        if previous == self._heading:
            return ""
        dated = f" · {day:%a} {day.day} {day:%b %Y}" if day.year > 1970 else ""
        shared = self._origins.setdefault(key.channel, key.origin) != key.origin
        name = printable(f"{key.channel} ({key.origin})" if shared else key.channel)
        return "\n" * bool(previous) + self._paint("1", name + dated) + "\n"

    def _speak(self, key: ChannelKey, thread_id: str) -> _Thread:
        thread = self._threads.pop((key, thread_id), None)
        if thread is None:
            self._count += 1
            thread = _Thread(self._count)
        self._threads[key, thread_id] = thread
        if len(self._threads) > _REMEMBERED:
            self._threads.popitem(last=False)
        if not any(lane is thread for lane in self._lanes):
            last_lines = [lane.last_line if lane else 0 for lane in self._lanes]
            self._lanes[last_lines.index(min(last_lines))] = thread
        self._line += 1
        thread.last_line = self._line
        return thread

    def _draw_lanes(self, speaking: _Thread | None = None, mark: str = "") -> str:
        return "".join(
            self._paint(lane.style, f"{mark if lane is speaking else '│'} ")
            if lane and self._line - lane.last_line <= _TRAIL
            else "  "
            for lane in self._lanes
        )

    def _wrap(self, text: str, style: str, lanes: str) -> str:
        room = (self._width or 0) - (6 + 2 * _LANES + 5 + _NICK_WIDTH + 2)
        lines = (
            textwrap.wrap(text, room, break_on_hyphens=False) if 20 < room < len(text) else [text]
        )
        margin = f"\n{'':6}{lanes}{'':{_NICK_WIDTH + 7}}"
        return margin.join(self._paint(style, line) for line in lines)

    def _paint(self, style: str, text: str) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if self._coloured else text
