"""Threads as lines of plain text. Each platform makes those safe in its own way."""

from collections.abc import Callable
from datetime import UTC, datetime

from unbraid.core.message import StoredMessage
from unbraid.storage.search import words_of
from unbraid.threads.phrases import as_title, shorten
from unbraid.threads.queries import Hit, Missed, Question
from unbraid.threads.thread import Thread

Clock = Callable[[datetime], str]

_NAMED, _QUOTED = 3, 160


def ago(time: datetime) -> str:
    """For the bot, which does not know the asker's time zone."""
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


def summary(thread: Thread, clock: Clock) -> str:
    size = count(len(thread.shown), "message")
    return (
        f"[{thread.number}] {thread.title} — {_people(thread)} · {size} · {clock(thread.last_time)}"
    )


def question(asked: Question, clock: Clock) -> str:
    message = asked.stored.message
    who = message.speaker + " (has left)" * asked.has_left
    return (
        f"[{asked.thread.number}] {who}, {clock(message.time)}: {as_title(message.text, _QUOTED)}"
    )


def hit(found: Hit, words: str, clock: Clock) -> str:
    """With the place where the words are, unless the title shows it."""
    text, line = " ".join(found.stored.message.text.split()), summary(found.thread, clock)
    wanted = [word.lower() for word in words_of(words)]
    if all(word in found.thread.title.lower() for word in wanted):
        return line
    at = min((place for word in wanted if (place := text.lower().find(word)) >= 0), default=0)
    start = text.rfind(" ", 0, max(at - 25, 0)) + 1
    return (
        f"{line} · <{found.stored.message.speaker}> {'…' * bool(start)}{shorten(text[start:], 80)}"
    )


def missed(each: Missed, clock: Clock) -> str:
    """Its number is that of the first message missed, so that reading starts there."""
    thread = each.thread
    size = f"{len(each.messages)} new" + f" of {len(thread.shown)}" * (
        each.messages != thread.shown
    )
    whose = "yours: " * each.is_theirs
    facts = f"{_people(thread)} · {size} · {clock(thread.last_time)}"
    return f"[{each.messages[0].number}] {whose}{thread.title} — {facts}"


def said(stored: StoredMessage) -> str:
    message = stored.message
    who = f"* {message.speaker}" if message.kind == "action" else f"<{message.speaker}>"
    return f"{who} {' '.join(message.text.split())}"


def _people(thread: Thread) -> str:
    names = thread.participants or [stored.message.speaker for stored in thread.shown[:1]]
    return ", ".join(names[:_NAMED]) + f" +{len(names) - _NAMED}" * (len(names) > _NAMED)
