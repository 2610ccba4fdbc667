"""Makes the question model's training examples, from labelled logs and predicted links."""

import math
import re
from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

from msgspec.structs import replace

from unbraid.core.message import Message, StoredMessage
from unbraid.evaluation.metrics import threads_of
from unbraid.formats.labels.labelled import LabelledLog
from unbraid.questions.evidence import NEXT_IN_CHANNEL, NEXT_IN_THREAD, Case
from unbraid.questions.logs import as_stored, cases_of
from unbraid.questions.speech import is_spoken, names, same_person
from unbraid.runtime.engine import link_all
from unbraid.scoring.models import load_model

#: Each version of the logs has its threading model, and the share of mentions that it keeps. None
#: leaves the logs as they are. Weak models stand in for the default one on unfamiliar chat.
VERSIONS = (("default", None), ("fast", 1.0), ("default", 0.5), ("gap", 0.9))
_OPENING_MENTION = re.compile(r"^@([\w-]+)[:,]? ")
_MENTION = re.compile(r"(?<!\S)@([\w-]+)")


class LabelledCase(NamedTuple):
    case: Case
    #: The statuses that may be right. Labels do not always tell, if the evidence was cut short.
    statuses: set[str]
    #: The number of the best answer, and the numbers of the messages that may answer at all.
    answer: int | None
    may_answer: set[int]


def threaded(
    logs: Sequence[LabelledLog], model: str, mentions: float | None, random: Random
) -> Iterator[list[StoredMessage]]:
    """Yield each log's messages, with predicted links."""
    scorer = load_model(model)
    for log in logs:
        messages = log.messages if mentions is None else _restyled(log.messages, mentions, random)
        yield as_stored(link_all(messages, scorer, scorer.deadline))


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
    log: LabelledLog, chat: list[StoredMessage], random: Random
) -> Iterator[LabelledCase]:
    """Yield each question's case, and some that are cut short or have a late reply."""
    spoken = {each.number: each for each in chat if is_spoken(each.message)}
    everything, threads = list(spoken.values()), threads_of(log.links)
    for case in cases_of(chat, sorted(log.outcomes.keys() & spoken.keys())):
        asked = case.question.number
        status, answer = log.outcomes[asked]
        on_topic = [
            each for each in case.evidence if threads.get(each.number) == threads.get(asked)
        ]
        own = {each.number for each in on_topic if same_person(each.message, case.question.message)}
        replies = set() if status == "open" else {each.number for each in on_topic} - own
        whole = LabelledCase(case, {status}, answer, replies)
        yield whole
        if random.random() < 0.4:
            yield _cut_short(whole, own, random)
        if answer in own:  # The asker would have solved it with no reply, too.
            alone = [each for each in case.evidence if each.number in own]
            yield whole._replace(case=case._replace(evidence=alone))
        if answer in replies and random.random() < 0.2:
            unrelated = [each for each in everything if threads.get(each.number) != threads[asked]]
            yield from _with_late_reply(case.question, spoken[answer], unrelated, random)


def _cut_short(whole: LabelledCase, own: set[int], random: Random) -> LabelledCase:
    """Return the case as it was earlier on. `own` holds the asker's messages on the matter."""
    case, statuses, answer, replies = whole
    evidence = case.evidence[: min(int(random.expovariate(0.2)) + 1, len(case.evidence))]
    seen = {each.number for each in evidence}
    if answer is not None and answer not in seen:
        statuses, answer = {"open", "answered"} if replies & seen else {"open"}, None
    elif answer in replies and not own <= seen:
        has_spoken_since = any(number > (answer or 0) for number in own & seen)
        statuses = statuses | {"answered"} if has_spoken_since else {"answered"}
    return LabelledCase(case._replace(evidence=evidence), statuses, answer, replies)


def _with_late_reply(
    question: StoredMessage, answer: StoredMessage, unrelated: list[StoredMessage], random: Random
) -> Iterator[LabelledCase]:
    """Yield two cases in which someone names the asker after other talk, in another thread.

    In the first they give the answer, and in the second they make an unrelated remark.
    """
    asker = question.message.speaker
    unrelated = [each for each in unrelated if each.message.speaker != asker]
    if len(unrelated) <= NEXT_IN_CHANNEL or len(answer.message.text.split()) < 6:
        return
    talk = list(_unrelated_talk(question, unrelated, random))
    clock = talk[-1].link.clock + math.exp(random.uniform(5, 11.5))
    parent, confidence = random.choice((None, "elsewhere")), random.uniform(0.3, 1)
    remark = min(random.sample(unrelated, 2), key=lambda each: len(each.message.text))
    for reply in (answer, remark):
        text = reply.message.text
        if not names(text, asker):
            text = random.choice(("@{} ", "{}: ", "{}, ")).format(asker) + _MENTION.sub("", text)
        message = replace(answer.message, text=text)
        link = replace(answer.link, parent=parent, thread="late", confidence=confidence)
        late = StoredMessage(answer.number, replace(link, message=message, clock=clock))
        case = Case(question, [*talk, late], None)
        if reply is answer:
            yield LabelledCase(case, {"answered"}, late.number, {late.number})
        else:
            yield LabelledCase(case, {"open"}, None, set())


def _unrelated_talk(
    question: StoredMessage, unrelated: list[StoredMessage], random: Random
) -> Iterator[StoredMessage]:
    """Yield other people's talk. Some of it is wrongly put into the question's thread."""
    is_joined = random.random() < 0.35
    start, last = random.randrange(len(unrelated) - NEXT_IN_CHANNEL), question.link
    clock = last.clock + math.exp(random.uniform(2, 9))
    length = random.randint(NEXT_IN_CHANNEL, NEXT_IN_THREAD) if is_joined else NEXT_IN_CHANNEL
    for number, link in unrelated[start : start + length]:
        if is_joined:
            last = replace(link, clock=clock, thread=last.thread, parent=last.message.id)
        else:
            last = replace(link, clock=clock, thread="talk")
        yield StoredMessage(number, last)
        clock += random.expovariate(1 / 60)
