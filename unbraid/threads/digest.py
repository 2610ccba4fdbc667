"""Writes a period's conversations and open questions as Markdown."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from unbraid.core.message import ChannelKey
from unbraid.questions.phrases import shorten
from unbraid.threads.markdown import as_markdown
from unbraid.threads.period import EPOCH, check_order
from unbraid.threads.queries import Threads
from unbraid.threads.thread import Thread
from unbraid.threads.wording import count, dated, people

_MAX_QUOTE = 300


def digest(
    threads: Threads, key: ChannelKey, title: str, since: datetime | None, until: datetime | None
) -> Iterator[str]:
    """Yield the lines for one channel, or none if nothing happened there in the period."""
    check_order(since, until)
    since = since or (until - timedelta(days=1) if until else threads.open_since(key))
    since = max(since, EPOCH)
    conversations = [
        each
        for each in threads.active_since(key, since)
        if until is None or each.first_time < until
    ]
    waiting = [
        each
        for each in threads.open_questions(key, since)
        if until is None or each.stored.message.time < until
    ]
    if not (conversations or waiting):
        return
    period = f"From {dated(since)} to {dated(until)}" if until else f"Since {dated(since)}"
    totals = f"{count(len(conversations), 'conversation')}, {count(len(waiting), 'open question')}"
    yield from (f"# {as_markdown(title)}", "", f"{period} UTC: {totals}.", "")
    if waiting:
        yield from ("## Open questions", "")
        for each in waiting:
            asked = each.stored.message
            who = f"{as_markdown(asked.speaker)}{' (has left)' * each.has_left}"
            yield f"- \\[{each.stored.number}\\] {who}, {dated(asked.time)}: {_quote(asked.text)}"
        yield ""
    if conversations:
        yield from ("## Conversations", "")
        for thread in sorted(conversations, key=lambda each: each.number):
            yield from _conversation(threads, thread)
        yield ""


def _conversation(threads: Threads, thread: Thread) -> Iterator[str]:
    facts = [people(thread), count(thread.size, "message")]
    facts += [thread.outcome.status] if thread.outcome else []
    title, started = as_markdown(thread.title), dated(thread.first_time)
    yield f"- \\[{thread.number}\\] **{title}** — {started} · {as_markdown(' · '.join(facts))}"
    if answer := threads.answer_of(thread):
        yield f"  - Answer by {as_markdown(answer.message.speaker)}: {_quote(answer.message.text)}"


def _quote(text: str) -> str:
    return as_markdown(shorten(text, _MAX_QUOTE))
