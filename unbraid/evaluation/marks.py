"""Labels that people made without meaning to: the replies that they marked, and their corrections.

They are partial. An unmarked message may answer anything, and no marked reply starts a thread.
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
#: Of each channel, only the latest are read.
MAX_MESSAGES = 100_000
_SLACK_TS = re.compile(r"\d{10}\.\d{6}")


class Mark(NamedTuple):
    #: Positions, any of which is a right parent; its own, if it starts a thread.
    right: frozenset[int]
    #: Whether whoever made it could have said that it starts a thread.
    could_start: bool


@dataclass(frozen=True)
class MarkedLog:
    """Its messages state no replies, and their ids are their positions."""

    name: str
    messages: list[Message]
    marks: dict[int, Mark]


class _Said(NamedTuple):
    message: Message
    #: Whether a person has set its parent, and to which.
    is_corrected: bool = False
    parent: str | None = None


def read_marked(data: str) -> list[MarkedLog]:
    """From a database, an export, or logs that are labelled in full."""
    path = Path(data)
    if "://" in data or _is_sqlite(path):
        from unbraid.storage.store import Store

        with Store(data, create=False) as store:
            said = (_Said(a.message, a.decided_by == PERSON, a.parent) for a in store.export())
            logs = _from_chat(said)
    elif is_labelled(path):
        logs = list(map(from_labelled, read_labelled(path)))
    else:
        logs = _from_chat(_Said(m) for log in find_logs([path]) for m in log.read())
    if not (logs := [log for log in logs if log.marks]):
        name = "the database" if "://" in data else data
        raise InputError(
            f"{name}: no labels in it: no NAME.annotation.txt, marked reply, thread or correction"
        )
    return logs


def from_labelled(log: LabelledLog) -> MarkedLog:
    at = {int(message.id): position for position, message in enumerate(log.messages)}
    parents: defaultdict[int, set[int]] = defaultdict(set)
    for parent, child in sorted(log.links, key=lambda link: link[1]):
        parents[at[child]].add(at[parent])
        if log.threads_only and parent != child:  # so the rest of its thread will do as well
            parents[at[child]] |= {p for p in parents[at[parent]] if at[child] - p <= MAX_DISTANCE}
    marks = {child: Mark(frozenset(right), True) for child, right in parents.items()}
    return MarkedLog(log.name, _hidden(log.messages), marks)


def score_marks(
    logs: Sequence[MarkedLog], scorer: Scorer[Any], deadline: Deadline
) -> dict[str, float]:
    return figures_of(logs, links_of(decode(as_labelled(logs), scorer, deadline)))


def as_labelled(logs: Sequence[MarkedLog]) -> list[LabelledLog]:
    """For decoding. Their links are not to be scored."""
    return [
        LabelledLog(log.name, log.messages, {(min(m.right), at) for at, m in log.marks.items()})
        for log in logs
    ]


def figures_of(logs: Sequence[MarkedLog], links: Mapping[str, set[Link]]) -> dict[str, float]:
    """Of the marked messages, the percentages with a right parent, and in that parent's thread."""
    marked = right_parent = right_thread = 0
    for log in logs:
        parents, threads = {c: p for p, c in links[log.name]}, threads_of(links[log.name])
        for child, mark in log.marks.items():
            is_right = parents[child] in mark.right
            marked, right_parent = marked + 1, right_parent + is_right
            mates = (threads[each] for each in mark.right if each != child)
            right_thread += is_right or threads[child] in mates
    shares = {"right_parent": right_parent, "right_thread": right_thread}
    return {"marked": marked} | {key: round(100 * n / marked, 2) for key, n in shares.items()}


def _from_chat(said: Iterable[_Said]) -> list[MarkedLog]:
    channels: defaultdict[ChannelKey, dict[str, _Said]] = defaultdict(dict)
    for each in said:
        (channel := channels[each.message.key]).setdefault(each.message.id, each)
        if len(channel) > 2 * MAX_MESSAGES:
            channels[each.message.key] = dict(list(channel.items())[-MAX_MESSAGES:])
    return [
        _marked(" ".join(key), list(channel.values())[-MAX_MESSAGES:])
        for key, channel in channels.items()
    ]


def _marked(name: str, said: list[_Said]) -> MarkedLog:
    at, marks, members = dict[str | None, int](), {}, dict[str, list[int]]()
    roots: dict[str, str] = {}  # of the messages in native threads
    for position, (message, is_corrected, parent) in enumerate(said):
        stated = message.reply_to
        right = [at[stated]] if stated in at else []
        if stated and (message.in_thread or _SLACK_TS.fullmatch(stated)):
            root = roots[message.id] = roots.get(stated, stated)
            thread = members.setdefault(root, right[:])
            right = (
                thread[-MAX_DISTANCE:] if stated == root else right
            )  # it names a thread, no more
            thread.append(position)
        if is_corrected:
            right = [position] if parent is None else [at[parent]] if parent in at else []
        near = frozenset(each for each in right if position - each <= MAX_DISTANCE)
        if near and message.kind != "system" and message.text:
            marks[position] = Mark(near, is_corrected)
        at[message.id] = position
    return MarkedLog(name, _hidden([each.message for each in said]), marks)


def _hidden(messages: list[Message]) -> list[Message]:
    return [replace(m, id=str(n), reply_to=None, in_thread=False) for n, m in enumerate(messages)]


def _is_sqlite(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"
