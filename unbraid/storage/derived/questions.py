"""Updates the `questions` table, and the texts of the similarity index.

A change can make the messages around it questions, or stop them being questions. It can also be
evidence for an earlier question, in its thread or of someone whom it involves.
"""

from bisect import bisect
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from sqlalchemy import BigInteger, bindparam, delete, select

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
    causes = []
    while changes:
        passage = _read_passage(channel, changes)
        causes += _update(channel, passage)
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


def _update(channel: ChannelView, passage: _Passage) -> list[events.Cause]:
    chat, connection = passage.chat, channel.connection
    first, last = (passage.changes[at].versions[0].number for at in (0, -1))
    wanted = range(
        max(passage.index_after(first - 1) - model.AFTER, 0),
        min(passage.index_after(last) + model.BEFORE, len(chat)),
    )
    rescored = chat[wanted.start : wanted.stop]
    numbers = [first, last, *(each.number for each in rescored)]
    start, end = min(numbers), max(numbers)
    earlier = _earlier_questions(channel, passage, first, last)
    old = {row.number: row.status for row in channel.run(_BETWEEN, start=start, last=end)}
    old |= (earlier := {number: status for number, status in earlier.items() if number < start})
    marked = {row.number: row for row in channel.run(_MARKS, start=min([start, *old]), last=end)}

    probabilities = model.probabilities(chat, wanted) if wanted else []
    texts: dict[int, str | None] = {each.versions[0].number: None for each in passage.changes}
    for at, probability in zip(wanted, probabilities, strict=True):
        texts[chat[at].number] = search_text(chat, at, probability)
    similar.write_texts(connection, channel.key, texts)
    asking = list(by_numbers(connection, earlier).values())
    for stored, probability in zip(rescored, probabilities, strict=True):
        mark = marked.get(stored.number)
        if mark.status if mark else probability >= model.THRESHOLD:
            asking.append(stored)
    following = [passage.following(each) or _read_following(channel, each) for each in asking]
    cases = [gather(each, *later) for each, later in zip(asking, following, strict=True)]
    rows, causes = [], []
    for case, verdict, (_, in_thread) in zip(cases, model.judge(cases), following, strict=True):
        number = case.question.number
        if mark := marked.get(number):
            verdict = _as_marked(channel, case.question, verdict, mark)
        last_in_thread = in_thread[-1].number if len(in_thread) == evidence.NEXT_IN_THREAD else END
        reach = last_in_thread, case.last_with_asker or END
        rows.append((*_columns(case.question, verdict), mark is not None, *reach))
        if number not in old:
            causes += [(events.Kind.OPENED, number), (events.Kind.UNANSWERED, number)]
        if verdict.status == "solved" != old.get(number):
            causes.append((events.Kind.SOLVED, number))
    for some in in_pages(old.keys() - {each.number for each in asking}):
        connection.execute(delete(questions).where(_q.number.in_(some)))
    bulk.replace(connection, questions, rows)
    return causes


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


def _columns(question: StoredMessage, verdict: model.Verdict) -> bulk.Values:
    asked, answer, first = question.message, verdict.answer, verdict.first_answer
    helper = answer.message.speaker if answer and not same_person(answer.message, asked) else None
    wait = max((first.message.time - asked.time).total_seconds(), 0) if first else None
    return (
        *(question.number, *asked.key, asked.id, question.link.thread),
        *(asked.speaker, asked.account, asked.time.timestamp()),
        *(verdict.status, answer.message.id if answer else None, helper, wait),
    )
