"""Makes the question model's training examples, from labelled logs and predicted links."""

import math
import re
from collections.abc import Iterator
from datetime import timedelta
from itertools import chain
from random import Random
from typing import Any, NamedTuple

from msgspec.structs import replace

from unbraid.core.message import Message, StoredMessage
from unbraid.core.scorer import Scorer
from unbraid.evaluation.metrics import threads_of
from unbraid.formats.labels.labelled import LabelledLog
from unbraid.questions.evidence import NEXT_IN_CHANNEL, NEXT_IN_THREAD, Case
from unbraid.questions.logs import as_stored, cases_of
from unbraid.questions.phrases import asks_for_help
from unbraid.questions.speech import is_spoken, same_person
from unbraid.runtime.engine import link_all
from unbraid.training.question_rules import FAILURE, NO_ANSWER, gold_threads, may_answer, may_settle

#: This maps each Latin letter to a Cyrillic one.
_CYRILLIC = {letter: letter + 0x3CF for letter in b"abcdefghijklmnopqrstuvwxyz"}
#: The threading model reads so many messages before the first labelled one.
_CONTEXT = 300
#: An excerpt holds no thread of more messages than this.
_MAX_EXCERPT = 16
_OPENING_MENTION = re.compile(r"^(?:@|(?=\S+: ))([\w-]+)[:,]? ")
_CLAUSE_END = re.compile(r"[.,;!]+ |(?<=\?) | - ")
_MENTION = re.compile(r"(?<!\S)@([\w-]+)")


class Version(NamedTuple):
    """A way to present a log in training."""

    #: How much this version counts in training.
    weight: float
    #: The threading model. A weak one stands in for the default one on unfamiliar chat.
    model: str = "default"
    #: The share of mentions that is kept. None leaves the messages as they are.
    mentions: float | None = None
    #: The threading model sees the texts in another alphabet, as if it did not know the language.
    is_enciphered: bool = False
    #: Each short thread, alone or with the next few, is all that a channel holds.
    in_excerpts: bool = False


#: These versions are for logs with labelled questions, and the next for logs with guessed ones.
VERSIONS = (
    Version(1),
    Version(0.6, mentions=0.8, is_enciphered=True),
    Version(0.25, "gap", mentions=0.9),
    Version(0.8, mentions=0.6, in_excerpts=True),
)
GUESSED_VERSIONS = (Version(0.3, mentions=0.7), VERSIONS[-1])


class LabelledCase(NamedTuple):
    case: Case
    #: The statuses that may be right. Labels do not always tell, if the evidence was cut short.
    statuses: set[str]
    #: The number of the best answer, and the numbers of the messages that may answer at all.
    answer: int | None
    may_answer: set[int]


def threaded(
    log: LabelledLog, version: Version, scorer: Scorer[Any], random: Random
) -> Iterator[list[StoredMessage]]:
    """Yield the spoken messages of the log, or of each of its excerpts, with predicted links."""
    lines = [line for _, line in log.links]
    whole = log.messages[max(min(lines) - _CONTEXT, 0) : max(lines) + 1]
    for messages in _excerpts(log, random) if version.in_excerpts else [whole]:
        if version.mentions is not None:
            messages = list(_restyled(messages, version.mentions, random))
        seen = list(map(_enciphered, messages)) if version.is_enciphered else messages
        links = as_stored(link_all(seen, scorer, scorer.deadline))
        yield [
            StoredMessage(number, replace(link, message=message))
            for (number, link), message in zip(links, messages, strict=True)
            if is_spoken(message)
        ]


def _enciphered(message: Message) -> Message:
    text, speaker = (each.lower().translate(_CYRILLIC) for each in (message.text, message.speaker))
    return replace(message, text=text, speaker=speaker)


def _excerpts(log: LabelledLog, random: Random) -> Iterator[list[Message]]:
    """Yield a few threads at a time, with no long pauses. Some have stated replies.

    Many questions and answers are cut down to one clause.
    """
    threads = [each for each in gold_threads(log) if len(each) <= _MAX_EXCERPT]
    parents = {str(child): str(parent) for parent, child in sorted(log.links) if parent != child}
    keeps_role = {each.answer: may_answer for each in log.outcomes.values()}
    keeps_role |= dict.fromkeys(log.questions, asks_for_help)
    while threads:
        count, stated = random.choice((1, 1, 2, 3)), random.choice((0, 0, 0, 0.8))
        messages = sorted(chain(*threads[:count]), key=lambda each: int(each.id))
        excerpt, time, threads = [], messages[0].time, threads[count:]
        for each in messages:
            time += timedelta(seconds=random.expovariate(1 / 50))
            reply_to = parents.get(each.id) if random.random() < stated else None
            text = each.text
            if int(each.id) in keeps_role and random.random() < 0.6:
                clauses = (part for part in _CLAUSE_END.split(text) if part.count(" ") >= 3)
                text = next(filter(keeps_role[int(each.id)], clauses), text)
            excerpt.append(replace(each, text=text, time=time, reply_to=reply_to))
        yield excerpt


def _restyled(messages: list[Message], mentions: float, random: Random) -> Iterator[Message]:
    """Drop the bots, and write mentions as on other platforms, or leave them out."""
    for each in messages:
        if not each.speaker.endswith("bot"):
            is_kept = random.random() < mentions
            opening = random.choice((r"\1: ", r"\1: ", r"\1, ", r"\1 ")) if is_kept else ""
            text = _MENTION.sub(r"\1" if is_kept else "", _OPENING_MENTION.sub(opening, each.text))
            yield replace(each, text=text.strip() or each.text)


def roles_of(log: LabelledLog) -> dict[int, list[bool]]:
    """Say of each labelled message whether it asks, and whether it has three other roles.

    These are to start a thread, to follow a question in its thread, and to be the best answer.
    The model learns them only because they help it to tell questions from other messages.
    """
    threads, answers = threads_of(log.links), {each.answer for each in log.outcomes.values()}
    asked = {threads.get(line): line for line in sorted(log.questions, reverse=True)}
    return {
        line: [
            line in log.questions,
            line == threads[line],
            line > asked.get(threads[line], line),
            line in answers,
        ]
        for _, line in log.links
    }


def labelled_cases(
    log: LabelledLog, chats: list[list[StoredMessage]], random: Random
) -> Iterator[LabelledCase]:
    """Yield each question's case, and some that are cut short or have a single reply."""
    spoken, threads = {each.number: each for each in chain(*chats)}, threads_of(log.links)
    # Talk is the labelled messages of the threads that hold no question.
    matters = {threads.get(line) for line in log.questions} | {None}
    talk = [each for each in spoken.values() if threads.get(each.number) not in matters]
    short = [each.message.text for each in spoken.values() if len(each.message.text) < 50]
    no_answers, failures = (list(filter(each.search, short)) for each in (NO_ANSWER, FAILURE))
    reactions = {"answered": failures, "solved": list(filter(may_settle, short))}
    openings = [each.message.text for each in talk if threads[each.number] == each.number]
    cases = (cases_of(chat, [line for line, _ in chat if line in log.outcomes]) for chat in chats)
    for case in chain(*cases):
        asked = case.question.number
        status, answer = log.outcomes[asked]
        on_topic = [
            each for each in case.evidence if threads.get(each.number) == threads.get(asked)
        ]
        own = {each.number for each in on_topic if same_person(each.message, case.question.message)}
        replies = set() if status == "open" else {each.number for each in on_topic} - own
        whole = LabelledCase(case, {status}, answer, replies)
        yield whole
        if random.random() < 0.6:
            yield _cut_short(whole, own, random)
        if answer in own:  # The asker would have solved it with no reply, too.
            alone = [each for each in case.evidence if each.number in own]
            yield whole._replace(case=case._replace(evidence=alone))
        if answer in replies and len(talk) > NEXT_IN_CHANNEL and random.random() < 0.4:
            remark = random.choice(random.choice((openings, no_answers)) or [talk[0].message.text])
            answered, ignored = _with_one_reply(case.question, spoken[answer], remark, talk, random)
            yield from (answered, ignored)
            if texts := reactions[status := random.choice(list(reactions))]:
                longer = _with_reaction(answered.case, random.choice(texts), random)
                yield answered._replace(case=longer, statuses={status})


def _cut_short(whole: LabelledCase, own: set[int], random: Random) -> LabelledCase:
    """Return the case as it was earlier on. `own` holds the asker's messages on the matter."""
    case, statuses, answer, replies = whole
    evidence = case.evidence[: min(int(random.expovariate(0.3)) + 1, len(case.evidence))]
    seen = {each.number for each in evidence}
    if answer is not None and answer not in seen:
        has_answer = any(n in replies and may_answer(link.message.text) for n, link in evidence)
        statuses, answer = {"answered" if has_answer else "open"}, None
    elif answer in replies and not own <= seen:
        since = (m.message.text for m in evidence if m.number in own and m.number > (answer or 0))
        statuses = {"answered", "solved"} if any(map(may_settle, since)) else {"answered"}
    return LabelledCase(case._replace(evidence=evidence), statuses, answer, replies)


def _with_one_reply(
    question: StoredMessage,
    answer: StoredMessage,
    remark: str,
    unrelated: list[StoredMessage],
    random: Random,
) -> Iterator[LabelledCase]:
    """Yield a case in which the only reply is the answer, and one in which it is the remark.

    The reply comes at once, or else it comes after other talk and names the asker.
    """
    asker, is_late = question.message.speaker, random.random() < 0.5
    talk = list(_unrelated_talk(question, unrelated, random)) if is_late else []
    pause = math.exp(random.uniform(5, 11.5) if is_late else random.uniform(2, 6))
    link = replace(answer.link, clock=[question, *talk][-1].link.clock + pause)
    link = replace(link, parent=question.message.id, thread=question.link.thread)
    if is_late and random.random() < 0.7:
        link = replace(link, parent=random.choice((None, "elsewhere")), thread="late")
    link = replace(link, confidence=random.uniform(0.3, 1) ** (1 if is_late else 0.3))
    forms = ("@{} ", "{}: ", "{}, ") if is_late else ("{}: ", "")
    opening = random.choice(forms).format(asker)
    for reply, is_answer in ((answer.message.text, True), (remark, False)):
        text = opening + _MENTION.sub("", _OPENING_MENTION.sub("", reply))
        message = replace(link.message, text=text, reply_to=None)
        only = StoredMessage(answer.number, replace(link, message=message))
        case = Case(question, [*talk, only], None)
        if is_answer:
            yield LabelledCase(case, {"answered"}, only.number, {only.number})
        else:
            yield LabelledCase(case, {"open"}, None, set())


def _with_reaction(case: Case, text: str, random: Random) -> Case:
    """Add the asker's reply to the last message of the case."""
    question, evidence, _ = case
    last = evidence[-1].link
    message = replace(question.message, id="reaction", text=text, reply_to=None)
    clock = last.clock + math.exp(random.uniform(2, 6))
    link = replace(last, message=message, parent=last.message.id, clock=clock)
    return Case(question, [*evidence, StoredMessage(-1, link)], None)


def _unrelated_talk(
    question: StoredMessage, unrelated: list[StoredMessage], random: Random
) -> Iterator[StoredMessage]:
    """Yield other people's talk. Some of it is wrongly put into the question's thread."""
    is_joined = random.random() < 0.35
    start, last = random.randrange(len(unrelated) - NEXT_IN_CHANNEL), question.link
    clock = last.clock + math.exp(random.uniform(2, 9))
    length = random.randint(NEXT_IN_CHANNEL, NEXT_IN_THREAD) if is_joined else NEXT_IN_CHANNEL
    for number, link in unrelated[start : start + length]:
        if same_person(link.message, question.message):
            continue
        if is_joined:
            last = replace(link, clock=clock, thread=last.thread, parent=last.message.id)
        else:
            last = replace(link, clock=clock, thread="talk")
        yield StoredMessage(number, last)
        clock += random.expovariate(1 / 60)
