"""Updates the `questions` table, and the texts of the similarity index.

A change can make the messages around it questions, or stop them being questions. It can also be
evidence for an earlier question, in its thread or of someone whom it involves.
"""

from bisect import bisect
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from sqlalchemy import BigInteger, Connection, bindparam, delete, select

from unbraid.core.message import StoredMessage
from unbraid.questions import evidence, model
from unbraid.questions.evidence import Case, gather
from unbraid.questions.search_text import search_text
from unbraid.questions.speech import is_shown, names, same_person
from unbraid.storage import bulk, events, similar
from unbraid.storage.database import AnyRow
from unbraid.storage.derived.channel import END, REACH_START, Change, ChannelView
from unbraid.storage.rows import by_numbers, in_channel, in_pages
from unbraid.storage.tables import marks, questions

#: A passage is cut after about this many messages, to bound memory.
_MAX_PASSAGE = 5000
_q = questions.c
_START, _LAST = (bindparam(name, type_=BigInteger) for name in ("start", "last"))
_HERE = select(_q.number).where(in_channel(None, questions))
_BETWEEN = _HERE.add_columns(_q.status).where(_q.number.between(_START, _LAST))
_OF_THREADS = _HERE.add_columns(_q.status).where(
    _q.thread.in_(bindparam("threads")), _q.last_in_thread >= _START, _q.number + 0 < _START
)
_IN_REACH = _HERE.add_columns(_q.status, _q.asker, _q.last_with_asker, _q.account).where(
    _q.number >= REACH_START, _q.number < _START
)
_MARKED_ANSWERS = (
    _HERE.add_columns(_q.status)
    .join(marks, marks.c.number == _q.number)
    .where(marks.c.answer.between(_START, _LAST))
)
_MARKS = select(marks).where(marks.c.number.between(_START, _LAST))
#: What `gather` needs of the messages after a question: those in its channel, and in its thread.
_Following = tuple[list[StoredMessage], list[StoredMessage]]


@dataclass
class _Passage:
    """Consecutive spoken messages around some changes, with enough context to score them."""

    chat: list[StoredMessage]
    changes: list[Change]
    #: Whether the channel has no spoken message after these.
    reaches_end: bool

    def index_after(self, number: int) -> int:
        return bisect(self.chat, number, key=lambda each: each.number)

    def following(self, question: StoredMessage) -> _Following | None:
        """Return None unless the passage has all that can be evidence for the question."""
        chat, number, asked = self.chat, question.number, question.message
        if not (chat and self.reaches_end and chat[0].number <= number):
            return None
        if chat[-1].number - number > evidence.REACH:
            return None
        start, name, thread = self.index_after(number), asked.speaker.lower(), question.link.thread
        end = start + evidence.NEXT_IN_CHANNEL
        may_involve = [
            each
            for each, words in zip(chat[end:], self._words[end:], strict=True)
            if name in words or (asked.account and each.message.account == asked.account)
        ]
        in_thread = [each for each in chat[start:] if each.link.thread == thread]
        return chat[start:end] + may_involve, in_thread[: evidence.NEXT_IN_THREAD]

    @cached_property
    def _words(self) -> list[str]:
        return list(map(_speaker_and_text, self.chat))


def update_questions(channel: ChannelView, changes: list[Change]) -> list[events.Cause]:
    """Return an event for each question that is new, or newly solved."""
    # A join cannot matter, unless its deletion brings a later message into a question's reach.
    changes = [c for c in changes if not c.after or any(is_shown(v.message) for v in c.versions)]
    causes, decided = [], set[int]()
    while changes:
        passage = _read_passage(channel, changes)
        causes += _update(channel, passage, decided)
        changes = changes[len(passage.changes) :]
    return causes


def read_case(channel: ChannelView, question: StoredMessage) -> Case:
    return gather(question, *_read_following(channel, question))


def _read_passage(channel: ChannelView, changes: list[Change]) -> _Passage:
    """Read from the first change on, until the changes are too far apart to share a passage."""
    numbers = [each.versions[0].number for each in changes]
    margin = model.BEFORE + model.AFTER
    chat = channel.spoken_before(numbers[0], margin)
    taken = unchanged = 0
    for stored in channel.spoken_after(numbers[0] - 1, min(len(numbers), 500) + margin):
        if len(chat) < _MAX_PASSAGE and (passed := bisect(numbers, stored.number)) > taken:
            taken, unchanged = passed, 0
        chat.append(stored)
        if (unchanged := unchanged + 1) > margin:
            return _Passage(chat, changes[:taken], reaches_end=False)
    return _Passage(chat, changes, reaches_end=True)


def _update(channel: ChannelView, passage: _Passage, decided: set[int]) -> list[events.Cause]:
    """`decided` has the questions of earlier passages, whose stored rows may be out of date."""
    first, last = (passage.changes[at].versions[0].number for at in (0, -1))
    wanted = range(
        max(passage.index_after(first - 1) - model.AFTER, 0),
        min(passage.index_after(last) + model.BEFORE, len(passage.chat)),
    )
    numbers = [first, last, *(passage.chat[at].number for at in wanted)]
    start, end = min(numbers), max(numbers)
    affected = _earlier_questions(channel, passage, first, last)
    earlier = {n: status for n, status in affected.items() if n < start and n not in decided}
    old = earlier | {row.number: row.status for row in channel.run(_BETWEEN, start=start, last=end)}
    marked = {row.number: row for row in channel.run(_MARKS, start=min([start, *old]), last=end)}

    asking = list(by_numbers(channel.connection, earlier).values())
    asking += _find_questions(channel, passage, wanted, marked)
    rows = _judge(channel, passage, asking, marked)
    for some in in_pages(old.keys() - rows.keys()):
        channel.write(Connection.execute, delete(questions).where(_q.number.in_(some)))
    channel.write(bulk.replace, questions, rows.values())
    decided.update(old, rows)

    kinds = events.Kind.OPENED, events.Kind.UNANSWERED
    causes = [(kind, number) for number in rows if number not in old for kind in kinds]
    solved = (number for number, row in rows.items() if row["status"] == "solved")
    return causes + [(events.Kind.SOLVED, n) for n in solved if old.get(n) != "solved"]


def _find_questions(
    channel: ChannelView, passage: _Passage, wanted: range, marked: Mapping[int, AnyRow]
) -> list[StoredMessage]:
    """Return the `wanted` messages that ask, and store the texts by which `similar` finds them."""
    chat, asking = passage.chat, []
    texts: dict[int, str | None] = {each.versions[0].number: None for each in passage.changes}
    for at, probability in zip(wanted, model.probabilities(chat, wanted), strict=True):
        if mark := marked.get(chat[at].number):
            probability = float(mark.status is not None)
        texts[chat[at].number] = search_text(chat, at, probability)
        if probability >= model.THRESHOLD:
            asking.append(chat[at])
    channel.write(similar.write_texts, channel.key, texts)
    return asking


def _judge(
    channel: ChannelView,
    passage: _Passage,
    asking: list[StoredMessage],
    marked: Mapping[int, AnyRow],
) -> dict[int, dict[str, object]]:
    """Return each question's row, by its number."""
    following = [passage.following(each) or _read_following(channel, each) for each in asking]
    cases = [gather(each, *later) for each, later in zip(asking, following, strict=True)]
    rows = {}
    for case, verdict, (_, in_thread) in zip(cases, model.judge(cases), following, strict=True):
        if mark := marked.get(case.question.number):
            verdict = _as_marked(channel, case.question, verdict, mark)
        is_full = len(in_thread) == evidence.NEXT_IN_THREAD
        rows[case.question.number] = _columns(case.question, verdict) | {
            "marked": mark is not None,
            "last_in_thread": in_thread[-1].number if is_full else END,
            "last_with_asker": case.last_with_asker or END,
        }
    return rows


def _earlier_questions(
    channel: ChannelView, passage: _Passage, first: int, last: int
) -> dict[int, str]:
    """Return the status of each question before `first` whose evidence may have changed."""
    versions = [stored for change in passage.changes for stored in change.versions]
    found = [
        row
        for some in in_pages({each.link.thread for each in versions})
        for row in channel.run(_OF_THREADS, threads=some, start=first)
    ]
    if any(change.before for change in passage.changes):
        found += channel.run(_MARKED_ANSWERS, start=first, last=last)
    is_deletion = not all(change.after for change in passage.changes)
    accounts = {each.message.account for each in versions} - {None}
    words = "\n".join(map(_speaker_and_text, versions))
    for row in channel.run(_IN_REACH, start=first):
        is_named = row.asker.lower() in words and names(words, row.asker)
        if is_deletion or (row.last_with_asker >= first and (is_named or row.account in accounts)):
            found.append(row)
    return {row.number: row.status for row in found}


def _read_following(channel: ChannelView, question: StoredMessage) -> _Following:
    number, count = question.number, evidence.NEXT_IN_CHANNEL
    end = channel.reach_end(number)
    later = [e for e in islice(channel.spoken_after(number, count), count) if e.number <= end]
    if later:
        later += channel.may_involve(question.message, later[-1].number, end)
    return later, channel.spoken_in_thread(question.link.thread, number, evidence.NEXT_IN_THREAD)


def _speaker_and_text(stored: StoredMessage) -> str:
    return f"{stored.message.speaker}\n{stored.message.text}".lower()


def _as_marked(
    channel: ChannelView, question: StoredMessage, verdict: model.Verdict, mark: AnyRow
) -> model.Verdict:
    """Apply what a person has said. If they named no answer, the model's stands."""
    if mark.status == "open":
        return model.Verdict("open", None, None)
    answer = by_numbers(channel.connection, [mark.answer or 0]).get(mark.answer)
    if answer is None or not is_shown(answer.message):
        return verdict._replace(status=mark.status)
    answers = [each for each in (verdict.first_answer, answer) if each]
    others = (each for each in answers if not same_person(each.message, question.message))
    return model.Verdict(mark.status, answer, min(others, key=lambda a: a.number, default=None))


def _columns(question: StoredMessage, verdict: model.Verdict) -> dict[str, object]:
    asked, first = question.message, verdict.first_answer
    answer = verdict.answer and verdict.answer.message
    return asked.key._asdict() | {
        "number": question.number,
        "id": asked.id,
        "thread": question.link.thread,
        "asker": asked.speaker,
        "account": asked.account,
        "asked": asked.time.timestamp(),
        "status": verdict.status,
        "answer": answer and answer.id,
        "helper": answer.speaker if answer and not same_person(answer, asked) else None,
        "wait": first and max((first.message.time - asked.time).total_seconds(), 0),
    }
