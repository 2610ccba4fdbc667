"""The bot's answer to each command, except `forgetme`, which daemon/bot.py handles."""

from msgspec.structs import replace

from unbraid.core.command import Request
from unbraid.core.errors import InputError
from unbraid.core.message import ChannelKey, Message
from unbraid.threads import wording
from unbraid.threads.queries import Threads
from unbraid.threads.wording import ago, count


def answer(threads: Threads, request: Request) -> list[str]:
    command, channels = request.command, request.channels
    if command.verb == "help":
        return _help(request.style.prefix)
    if not channels:  # A private channel and an unknown one get the same answer.
        return ["I can only show you channels that you and I are both in."]
    if command.verb == "thread":
        return _thread(threads, request)
    if len(channels) > 1:
        example = f"{request.style.prefix}{command.verb} {next(iter(channels.values()))}"
        return [f"Say which channel, as in: {example}"]
    ((channel, title),) = channels.items()
    lists = {"threads": _active, "open": _open, "catchup": _catch_up, "search": _search}
    return lists[command.verb](threads, request, ChannelKey(request.origin, channel), title)


def _help(prefix: str) -> list[str]:
    return [
        "I log this chat, sort it into conversations, and answer you in private.",
        f"{prefix}threads: the latest conversations · {prefix}thread NUMBER: read one · "
        f"{prefix}open: questions with no answer yet · {prefix}catchup: what went on since you "
        f"last spoke · {prefix}search WORDS",
        f"{prefix}forgetme: erase what you have said, for good, and stop logging you",
    ]


def _active(threads: Threads, request: Request, key: ChannelKey, title: str) -> list[str]:
    style = request.style
    found = threads.active(key, style.rows + 1, request.command.number)
    if not (shown := found[: style.rows]):
        earlier = "earlier " if request.command.number else ""
        return [f"I have seen no {earlier}conversation in {title}."]
    heading = f"Conversations in {title}. To read one, {style.prefix}thread NUMBER"
    if found != shown:
        next_page = _command(request, "threads", title, shown[-1].messages[-1].number)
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
    thread = threads.find(number)
    allowed = {(request.origin, channel) for channel in request.channels}
    if not (thread and thread.shown) or thread.key not in allowed:
        return [f"There is no conversation {number} that I can show you here."]
    rest = [each for each in thread.shown if each.number >= number or request.message_id]
    rest = rest or thread.shown
    lines = [wording.summary(thread, ago), *map(wording.said, rest[: style.page])]
    if skipped := len(thread.shown) - len(rest):
        lines[0] += f" · from message {skipped + 1}"
    if more := rest[style.page :]:
        lines.append(f"{len(more)} more: {style.prefix}thread {more[0].number}")
    return lines


def _open(threads: Threads, request: Request, key: ChannelKey, title: str) -> list[str]:
    questions, rows = threads.open_questions(key), request.style.rows
    waiting = [each for each in questions if not each.has_left]
    gone = len(questions) - len(waiting)
    aside = f" (and {gone} from people who have left)" * bool(gone)
    rest = [each for each in waiting if each.thread.number >= (request.command.number or 0)]
    if not rest:
        return [f"No {'more ' * bool(waiting)}open questions in {title}{aside}."]
    heading = f"{count(len(waiting), 'open question')} in {title}{aside}, oldest first"
    if later := rest[rows:]:
        heading += f". For newer ones, {_command(request, 'open', title, later[0].thread.number)}"
    return [heading, *(wording.question(each, ago) for each in rest[:rows])]


def _catch_up(threads: Threads, request: Request, key: ChannelKey, title: str) -> list[str]:
    blank = Message(key.channel, "", request.speaker, "", request.time, origin=key.origin)
    last, missed = threads.catch_up(replace(blank, account=request.account))
    start, rows = max(request.command.number or 1, 1) - 1, request.style.rows
    if not (shown := missed[start : start + rows]):
        return [f"Nothing {'more ' * bool(missed)}to catch up on in {title}."]
    if last:
        since = f"since you last spoke, {ago(last.message.time)}"
        heading = f"{count(len(missed), 'conversation')} in {title} {since}"
    else:
        heading = f"I have not seen you speak in {title} lately, so here is the latest"
    heading += f". To read on, {request.style.prefix}thread NUMBER"
    if missed[start + rows :]:
        heading += f"; for more of them, {_command(request, 'catchup', title, start + rows + 1)}"
    return [heading, *(wording.missed(each, ago) for each in shown)]


def _search(threads: Threads, request: Request, key: ChannelKey, title: str) -> list[str]:
    words = request.command.words
    try:
        hits = threads.search(key, words, request.style.rows + 1)
    except InputError as error:
        return [f"{str(error).capitalize()}."]
    if not hits:
        return [f"No message in {title} has all of those words."]
    heading = f"The latest matches in {title}. To read one, {request.style.prefix}thread NUMBER"
    shown = hits[: request.style.rows]
    heading += "; for older ones, add a word" * (hits != shown)
    return [heading, *(wording.hit(each, words, ago) for each in shown)]


def _command(request: Request, verb: str, title: str, number: int) -> str:
    channel = f" {title}" * bool(request.command.channel)
    return f"{request.style.prefix}{verb}{channel} {number}"
