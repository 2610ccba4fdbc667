"""The bot's answer to each command, except those on privacy, which daemon/bot.py handles."""

from itertools import islice

from unbraid.core.command import Request
from unbraid.core.errors import InputError
from unbraid.core.message import ChannelKey, StoredMessage
from unbraid.storage.marks import Mark, set_mark
from unbraid.threads import wording
from unbraid.threads.asked_before import asked_before
from unbraid.threads.catch_up import catch_up
from unbraid.threads.queries import Threads
from unbraid.threads.thread import Thread
from unbraid.threads.wording import ago, count

_MARKS = {
    "solved": Mark("solved"),
    "answered": Mark("answered"),
    "reopen": Mark("open"),
    "noquestion": Mark(None),
    "unmark": None,
}


def answer(threads: Threads, request: Request) -> list[str]:
    command, channels = request.command, request.channels
    if command.verb == "help":
        return _help(request.style.prefix)
    if not channels:  # A private channel and an unknown one get the same answer.
        return ["I can only show you channels that you and I are both in."]
    try:
        if command.verb == "thread":
            return _thread(threads, request)
        if command.verb in _MARKS:
            return _mark(threads, request)
        if command.verb == "similar":
            return _similar(threads, request)
        if len(channels) > 1:
            example = f"{request.style.prefix}{command.verb} {next(iter(channels.values()))}"
            return [f"Say which channel, as in: {example}"]
        ((channel, title),) = channels.items()
        lists = {"threads": _active, "open": _open, "catchup": _catch_up, "search": _search}
        return lists[command.verb](threads, request, ChannelKey(request.origin, channel), title)
    except InputError as error:
        return [f"{str(error)[0].upper()}{str(error)[1:]}."]


def _help(prefix: str) -> list[str]:
    return [
        "I log this chat, sort it into conversations, and answer you in private.",
        f"{prefix}threads: the latest conversations · {prefix}thread NUMBER: read one · "
        f"{prefix}open: questions with no answer yet · {prefix}catchup: what went on since you "
        f"last spoke · {prefix}search WORDS · {prefix}similar QUESTION: was it asked before?",
        f"To put me right: {prefix}solved NUMBER [ANSWER] · {prefix}answered NUMBER [ANSWER] · "
        f"{prefix}reopen NUMBER · {prefix}noquestion NUMBER · {prefix}unmark NUMBER",
        f"{prefix}forgetme: erase what you have said, for good, and stop logging you · "
        f"{prefix}optin: log you again",
    ]


def _active(threads: Threads, request: Request, key: ChannelKey, title: str) -> list[str]:
    style = request.style
    found = threads.active(key, style.rows + 1, request.command.number)
    if not (shown := found[: style.rows]):
        earlier = "earlier " if request.command.number else ""
        return [f"I have seen no {earlier}conversation in {title}."]
    heading = f"Conversations in {title}. To read one, {style.prefix}thread NUMBER"
    if found != shown:
        next_page = _command(request, "threads", title, shown[-1].last_number)
        heading += f"; for older ones, {next_page}"
    return [heading, *(wording.summary(thread, ago) for thread in shown)]


def _thread(threads: Threads, request: Request) -> list[str]:
    style, number = request.style, request.command.number
    if request.message_id:
        key = ChannelKey(request.origin, next(iter(request.channels)))
        if (number := threads.number_of(key, request.message_id)) is None:
            return ["I have no record of that message."]
    if number is None:
        return [f"Say which, as in: {style.prefix}thread 12. {style.prefix}threads lists them."]
    thread = _visible(threads, request, number)
    start = 0 if request.message_id else number - 1
    page = list(islice(threads.messages(thread, start), style.page + 1))
    page = page or list(islice(threads.messages(thread), style.page + 1))
    heading, shown = wording.summary(thread, ago), page[: style.page]
    if shown and shown[0] != next(threads.messages(thread), None):
        heading += " · continued"
    more = [f"More: {style.prefix}thread {each.number}" for each in page[style.page :]]
    best = threads.answer_of(thread)
    elsewhere = wording.answer(best) if best and best.link.thread != thread.id else []
    return [heading, *map(wording.said, shown), *elsewhere, *more]


def _mark(threads: Threads, request: Request) -> list[str]:
    command, prefix = request.command, request.style.prefix
    if command.number is None:
        return [f"Say which, as in: {prefix}{command.verb} 12. {prefix}open lists the questions."]
    for number in filter(None, (command.number, command.answer)):
        _visible(threads, request, number)
    mark = _MARKS[command.verb]
    mark = mark and mark._replace(answer=command.answer)
    question = set_mark(threads.database, command.number, mark)
    if mark is None:
        return [f"I will judge message {question} by myself again."]
    outcome: str = mark.status or "not a question"
    outcome += f", by message {mark.answer}" if mark.answer else ""
    return [f"Message {question} is now marked as {outcome}. To undo, {prefix}unmark {question}"]


def _visible(threads: Threads, request: Request, number: int) -> Thread:
    """A thread in a channel that the asker may not see gets the same answer as an unknown one."""
    thread = threads.find(number)
    allowed = {(request.origin, channel) for channel in request.channels}
    if not (thread and thread.size) or thread.key not in allowed:
        raise InputError(f"there is no conversation {number} that I can show you here")
    return thread


def _open(threads: Threads, request: Request, key: ChannelKey, title: str) -> list[str]:
    since, rows = threads.open_since(key), request.style.rows
    questions = list(threads.open_questions(key, since))
    waiting = [each for each in questions if not each.has_left]
    gone = len(questions) - len(waiting)
    where = title + f" since {ago(since)}" * threads.has_open_before(key, since)
    where += f" (and {gone} from people who have left)" * bool(gone)
    rest = [each for each in waiting if each.stored.number >= (request.command.number or 0)]
    if not rest:
        return [f"No {'more ' * bool(waiting)}open questions in {where}."]
    heading = f"{count(len(waiting), 'open question')} in {where}, oldest first"
    if later := rest[rows:]:
        heading += f". For newer ones, {_command(request, 'open', title, later[0].stored.number)}"
    return [heading, *(wording.question(each, ago) for each in rest[:rows])]


def _catch_up(threads: Threads, request: Request, key: ChannelKey, title: str) -> list[str]:
    start, rows = max(request.command.number or 1, 1) - 1, request.style.rows
    last, missed, total, gaps = catch_up(threads, request.asker(key.channel), start, rows + 1)
    warning = [wording.not_heard(gaps, title)] if gaps and not start else []
    if not missed:
        return [f"Nothing {'more ' * bool(total)}to catch up on in {title}.", *warning]
    if last:
        since = f"since you last spoke, {ago(last.message.time)}"
        heading = f"{count(total, 'conversation')} in {title} {since}"
    else:
        heading = f"I have not seen you speak in {title}, so here is the latest"
    heading += f". To read on, {request.style.prefix}thread NUMBER"
    if missed[rows:]:
        heading += f"; for more of them, {_command(request, 'catchup', title, start + rows + 1)}"
    return [heading, *warning, *(wording.missed(each, ago) for each in missed[:rows])]


def _search(threads: Threads, request: Request, key: ChannelKey, title: str) -> list[str]:
    words = request.command.words
    if not (hits := threads.search(key, words, request.style.rows + 1)):
        return [f"No message in {title} has all of those words."]
    heading = f"The latest matches in {title}. To read one, {request.style.prefix}thread NUMBER"
    shown = hits[: request.style.rows]
    heading += "; for older ones, add a word" * (hits != shown)
    return [heading, *(wording.hit(each, words, ago) for each in shown)]


def _similar(threads: Threads, request: Request) -> list[str]:
    keys, style = [ChannelKey(request.origin, each) for each in request.channels], request.style
    if not (found := asked_before(threads, request.command.words, keys, style.rows // 2 + 1)):
        return [f"I know of no question like that in {', '.join(request.channels.values())}."]
    heading = f"The most similar questions. To read one, {style.prefix}thread NUMBER"
    return [heading, *(line for each in found for line in wording.earlier(each, ago))]


def offer(threads: Threads, question: StoredMessage) -> list[str]:
    """Return an earlier answer to a new question, if its channel has one that is close."""
    asked = question.message
    for found in asked_before(threads, asked.text, [asked.key], 3, before=question.number):
        if found.is_close and found.answer and found.thread.id != question.link.thread:
            return ["This may have been answered here before:", *wording.earlier(found, ago)]
    return []


def _command(request: Request, verb: str, title: str, number: int) -> str:
    channel = f" {title}" * bool(request.command.channel)
    return f"{request.style.prefix}{verb}{channel} {number}"
