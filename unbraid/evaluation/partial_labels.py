"""Reads partial labels from people's own chat: their stated replies and their corrections.

A message without a label may answer anything, and a stated reply never starts a thread.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from unbraid.core.deadline import Deadline
from unbraid.core.errors import InputError
from unbraid.core.message import PERSON, ChannelKey, Message
from unbraid.core.scorer import Scorer
from unbraid.evaluation.decoding import decode, links_of
from unbraid.evaluation.metrics import threads_of
from unbraid.formats.finding import find_logs
from unbraid.formats.labels.annotations import is_labelled, read_labelled
from unbraid.formats.labels.labelled import LabelledLog, Link
from unbraid.scoring.default.scales import MAX_DISTANCE

TITLES = {"marked": "Marked", "right_parent": "Parent", "right_thread": "Thread"}
#: Only this many of each channel's latest messages are read.
MAX_MESSAGES = 100_000
_SLACK_TS = re.compile(r"\d{10}\.\d{6}")


class PartialLabel(NamedTuple):
    #: The positions of the acceptable parents, or the message's own if it starts a thread.
    right: frozenset[int]
    #: Whether the label could have said "starts a thread". A correction can; a stated reply cannot.
    could_start: bool


@dataclass(frozen=True)
class PartlyLabelledLog:
    """A log whose messages have their stated replies removed, and their positions as ids."""

    name: str
    messages: list[Message]
    labels: dict[int, PartialLabel]


class _Entry(NamedTuple):
    message: Message
    #: Whether a person has corrected the parent, in which case `parent` is the label.
    is_corrected: bool = False
    parent: str | None = None


def read_partial_labels(data: str) -> list[PartlyLabelledLog]:
    """Read labels from a database, an export, or logs that are labelled in full."""
    path = Path(data)
    if "://" in data or _is_sqlite(path):
        from unbraid.storage.store import Store

        with Store(data, create=False) as store:
            entries = (_Entry(a.message, a.decided_by == PERSON, a.parent) for a in store.export())
            logs = _from_chat(entries)
    elif is_labelled(path):
        logs = list(map(from_labelled, read_labelled(path)))
    else:
        logs = _from_chat(_Entry(m) for log in find_logs([path]) for m in log.read())
    if not (logs := [log for log in logs if log.labels]):
        name = "the database" if "://" in data else data
        sources = "no NAME.annotation.txt, marked reply, thread or correction"
        raise InputError(f"{name}: no labels in it: {sources}")
    return logs


def from_labelled(log: LabelledLog) -> PartlyLabelledLog:
    at = {int(message.id): position for position, message in enumerate(log.messages)}
    parents: defaultdict[int, set[int]] = defaultdict(set)
    for parent, child in sorted(log.links, key=lambda link: link[1]):
        parents[at[child]].add(at[parent])
        if log.threads_only and parent != child:  # Any earlier message of the thread is right.
            parents[at[child]] |= {p for p in parents[at[parent]] if at[child] - p <= MAX_DISTANCE}
    labels = {child: PartialLabel(frozenset(right), True) for child, right in parents.items()}
    return PartlyLabelledLog(log.name, _without_replies(log.messages), labels)


def score_partial_labels(
    logs: Sequence[PartlyLabelledLog], scorer: Scorer[Any], deadline: Deadline
) -> dict[str, float]:
    return figures_of(logs, links_of(decode(as_labelled(logs), scorer, deadline)))


def as_labelled(logs: Sequence[PartlyLabelledLog]) -> list[LabelledLog]:
    """Convert logs for `decode`. The links keep only one parent, so do not score against them."""
    return [
        LabelledLog(log.name, log.messages, {(min(m.right), at) for at, m in log.labels.items()})
        for log in logs
    ]


def figures_of(
    logs: Sequence[PartlyLabelledLog], links: Mapping[str, set[Link]]
) -> dict[str, float]:
    """Return the percentages of labelled messages with a right parent and in the right thread."""
    marked = right_parent = right_thread = 0
    for log in logs:
        parents, threads = {c: p for p, c in links[log.name]}, threads_of(links[log.name])
        for child, label in log.labels.items():
            is_right = parents[child] in label.right
            marked, right_parent = marked + 1, right_parent + is_right
            right_threads = (threads[each] for each in label.right if each != child)
            right_thread += is_right or threads[child] in right_threads
    shares = {"right_parent": right_parent, "right_thread": right_thread}
    return {"marked": marked} | {key: round(100 * n / marked, 2) for key, n in shares.items()}


def _from_chat(entries: Iterable[_Entry]) -> list[PartlyLabelledLog]:
    channels: defaultdict[ChannelKey, dict[str, _Entry]] = defaultdict(dict)
    for each in entries:
        (channel := channels[each.message.key]).setdefault(each.message.id, each)
        if len(channel) > 2 * MAX_MESSAGES:
            channels[each.message.key] = dict(list(channel.items())[-MAX_MESSAGES:])
    return [
        _from_channel(" ".join(key), list(channel.values())[-MAX_MESSAGES:])
        for key, channel in channels.items()
    ]


def _from_channel(name: str, entries: list[_Entry]) -> PartlyLabelledLog:
    at, labels, members = dict[str | None, int](), {}, dict[str, list[int]]()
    roots: dict[str, str] = {}  # the first message of each message's native thread
    for position, (message, is_corrected, parent) in enumerate(entries):
        stated = message.reply_to
        right = [at[stated]] if stated in at else []
        if stated and (message.in_thread or _SLACK_TS.fullmatch(stated)):
            root = roots[message.id] = roots.get(stated, stated)
            thread = members.setdefault(root, right[:])
            if stated == root:  # The message names only its thread, so any message there is right.
                right = thread[-MAX_DISTANCE:]
            thread.append(position)
        if is_corrected:
            right = [position] if parent is None else [at[parent]] if parent in at else []
        near = frozenset(each for each in right if position - each <= MAX_DISTANCE)
        if near and message.kind != "system" and message.text:
            labels[position] = PartialLabel(near, is_corrected)
        at[message.id] = position
    return PartlyLabelledLog(name, _without_replies([each.message for each in entries]), labels)


def _without_replies(messages: list[Message]) -> list[Message]:
    return [replace(m, id=str(n), reply_to=None, in_thread=False) for n, m in enumerate(messages)]


def _is_sqlite(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"
