"""Notices a nick that relays other people's messages, and suggests `--relay`.

A bridge starts most of its messages with one of several names. So does a helper who answers many
people, but those people speak in the channel themselves. So does a bot that defines terms, but it
seldom repeats one, and a bot that announces commits, but it nearly always adds a link.
"""

import shlex
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from unbraid.core.message import Message
from unbraid.formats.irc_text import RELAY_MARKS, split_relayed

#: The counts are judged and then dropped after this many messages, which bounds their memory.
_WINDOW = 10_000
#: A bridge has at least this many relayed messages, from this many people who each wrote several.
_MIN_MESSAGES, _MIN_PEOPLE = 10, 3
_MIN_SHARE = 0.6
_MAX_SUGGESTIONS = 10


class RelayFinder:
    def __init__(self) -> None:
        self._seen = 0
        self._message_counts: defaultdict[str, int] = defaultdict(int)
        #: For each speaker, how many of their messages with no link start with each name.
        self._names: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._suggested: set[str] = set()

    def watch(self, messages: Iterable[Message]) -> Iterator[Message]:
        """Pass the messages on unchanged. Call `report` after the last log."""
        counts = self._message_counts
        for message in messages:
            is_speech, text = message.kind != "system", message.text
            counts[message.speaker] += is_speech
            # These quick tests rule out most lines: those with no name, or that of a speaker here.
            name, colon, _ = text.partition(":")
            may_be = is_speech and (text[:1] in RELAY_MARKS or (colon and name not in counts))
            if may_be and (said := split_relayed(text)) and "://" not in said[1]:
                self._names[message.speaker][said[0]] += 1
            self._seen += 1
            if self._seen == _WINDOW:
                self.report()
            yield message

    def report(self) -> None:
        present = {speaker.casefold() for speaker in self._message_counts}
        for nick, names in self._names.items():
            relayed = [n for name, n in names.items() if n > 1 and name.casefold() not in present]
            enough = max(_MIN_MESSAGES, _MIN_SHARE * self._message_counts[nick])
            if len(relayed) >= _MIN_PEOPLE and sum(relayed) >= enough:
                self._suggest(nick)
        self._seen = 0
        self._message_counts.clear()
        self._names.clear()

    def _suggest(self, nick: str) -> None:
        is_new = nick.casefold() not in self._suggested
        if is_new and nick.isprintable() and len(self._suggested) < _MAX_SUGGESTIONS:
            self._suggested.add(nick.casefold())
            warnings.warn(
                f"{nick} seems to relay other people's messages; to credit each to its writer, "
                f"add --relay {shlex.quote(nick)}",
                stacklevel=1,
            )
