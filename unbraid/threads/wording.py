"""Formats threads as lines of plain text. The caller escapes each line for its platform."""

from collections.abc import Callable
from datetime import UTC, datetime

from unbraid.core.delivery import Gap
from unbraid.core.message import StoredMessage
from unbraid.questions.phrases import as_title, shorten
from unbraid.storage.search import words_of
from unbraid.threads.asked_before import Earlier
from unbraid.threads.catch_up import Missed
from unbraid.threads.stats import Stats
from unbraid.threads.thread import Hit, OpenQuestion, Thread

TimeFormat = Callable[[datetime], str]

_MAX_NAMES, _MAX_QUOTE, _MAX_ANSWER = 3, 160, 300


def ago(time: datetime) -> str:
    """Format a time relative to now, since the bot does not know the asker's time zone."""
    minutes = int((datetime.now(UTC) - time).total_seconds() // 60)
    if minutes < 1:
        return "just now"
    if minutes < 120:
        return f"{minutes} min ago"
    return f"{minutes // 60} h ago" if minutes < 48 * 60 else f"{minutes // (24 * 60)} days ago"


def dated(time: datetime) -> str:
    time = time.astimezone(UTC)
    return time.strftime("%Y-%m-%d %H:%M" if time.year > 1970 else "%H:%M")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def summary(thread: Thread, when: TimeFormat) -> str:
    facts = f"{people(thread)} · {count(thread.size, 'message')} · {when(thread.last_time)}"
    status = f" · {thread.outcome.status}" if thread.outcome else ""
    return f"[{thread.number}] {thread.title} — {facts}{status}"


def question(asked: OpenQuestion, when: TimeFormat) -> str:
    message = asked.stored.message
    who = message.speaker + " (has left)" * asked.has_left
    text = as_title(message.text, _MAX_QUOTE)
    return f"[{asked.stored.number}] {who}, {when(message.time)}: {text}"


def hit(found: Hit, words: str, when: TimeFormat) -> str:
    """Summarise the thread, and quote the matching text unless the title has all the words."""
    text, line = " ".join(found.stored.message.text.split()), summary(found.thread, when)
    wanted = [word.lower() for word in words_of(words)]
    if all(word in found.thread.title.lower() for word in wanted):
        return line
    at = min((place for word in wanted if (place := text.lower().find(word)) >= 0), default=0)
    start = text.rfind(" ", 0, max(at - 25, 0)) + 1
    quote = "…" * bool(start) + shorten(text[start:], 80)
    return f"{line} · <{found.stored.message.speaker}> {quote}"


def earlier(found: Earlier, when: TimeFormat) -> list[str]:
    """Number the thread by its question, or else by its match, so that a reader starts there."""
    thread = found.thread._replace(number=(found.thread.outcome or found.match).number)
    return [summary(thread, when), *answer(found.answer)]


def answer(stored: StoredMessage | None) -> list[str]:
    return [f"  Answer [{stored.number}]: {shorten(said(stored), _MAX_ANSWER)}"] if stored else []


def missed(each: Missed, when: TimeFormat) -> str:
    """Summarise a thread under the number of the first missed message, to read on from there."""
    thread = each.thread
    if each.reason == "mention":
        quote = shorten(said(each.first), _MAX_QUOTE)
        return f"[{each.first.number}] mentions you, {when(each.first.message.time)}: {quote}"
    total = f" of {thread.size}" if each.new != thread.size else ""
    whose = "yours: " * (each.reason == "theirs")
    facts = f"{people(thread)} · {each.new} new{total} · {when(thread.last_time)}"
    return f"[{each.first.number}] {whose}{thread.title} — {facts}"


def not_heard(gaps: list[Gap], title: str) -> str:
    lengths = ((gap.end - (gap.start or gap.end)).total_seconds() for gap in gaps)
    missing = f"{duration(sum(lengths))} in {count(len(gaps), 'gap')}"
    latest = f"the latest ended {ago(gaps[-1].end)}: {gaps[-1].reason}"
    return f"I missed part of that time in {title}, {missing}; {latest}."


def statistics(stats: Stats) -> list[str]:
    totals = f"{count(sum(stats.hours), 'message')}, {count(stats.questions, 'question')}"
    lines = [f"{dated(stats.start)} to {dated(stats.end)}: {totals}"]
    if stats.questions:
        shares = f"{stats.answered_share:.0%} answered, {stats.solved_share:.0%} solved"
        lines.append(f"  {shares}, {stats.statuses['open']:,} still open")
    if stats.median_wait is not None:
        lines.append(f"  Median time to a first answer: {duration(stats.median_wait)}")
    lines.append(f"  Busiest hours (UTC): {', '.join(f'{h:02}:00' for h in stats.busy_hours)}")
    if stats.helpers:
        lines.append(f"  Most answers: {', '.join(f'{n} ({c:,})' for n, c in stats.helpers[:5])}")
    return lines


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.0f} h"


def said(stored: StoredMessage) -> str:
    message = stored.message
    who = f"* {message.speaker}" if message.kind == "action" else f"<{message.speaker}>"
    return f"{who} {' '.join(message.text.split())}"


def people(thread: Thread) -> str:
    names = thread.participants or ["a bot"]
    others = len(names) - _MAX_NAMES
    return ", ".join(names[:_MAX_NAMES]) + (f" +{others}" if others > 0 else "")
