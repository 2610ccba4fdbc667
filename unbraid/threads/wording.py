"""Formats threads as lines of plain text. The caller escapes each line for its platform."""

from collections.abc import Callable
from datetime import UTC, datetime

from unbraid.core.message import StoredMessage
from unbraid.questions.phrases import as_title, shorten
from unbraid.storage.search import words_of
from unbraid.threads.queries import Hit, Missed, Question
from unbraid.threads.thread import Thread

TimeFormat = Callable[[datetime], str]

_MAX_NAMES, _MAX_QUOTE = 3, 160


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
    facts = f"{_people(thread)} · {count(len(thread.shown), 'message')} · {when(thread.last_time)}"
    return f"[{thread.number}] {thread.title} — {facts}"


def question(asked: Question, when: TimeFormat) -> str:
    message = asked.stored.message
    who = message.speaker + " (has left)" * asked.has_left
    text = as_title(message.text, _MAX_QUOTE)
    return f"[{asked.thread.number}] {who}, {when(message.time)}: {text}"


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


def missed(each: Missed, when: TimeFormat) -> str:
    """Summarise a thread under the number of the first missed message, to read on from there."""
    thread = each.thread
    total = f" of {len(thread.shown)}" if each.messages != thread.shown else ""
    whose = "yours: " * each.is_theirs
    facts = f"{_people(thread)} · {len(each.messages)} new{total} · {when(thread.last_time)}"
    return f"[{each.messages[0].number}] {whose}{thread.title} — {facts}"


def said(stored: StoredMessage) -> str:
    message = stored.message
    who = f"* {message.speaker}" if message.kind == "action" else f"<{message.speaker}>"
    return f"{who} {' '.join(message.text.split())}"


def _people(thread: Thread) -> str:
    names = thread.participants or [stored.message.speaker for stored in thread.shown[:1]]
    others = len(names) - _MAX_NAMES
    return ", ".join(names[:_MAX_NAMES]) + (f" +{others}" if others > 0 else "")
