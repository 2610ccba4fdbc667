"""Data augmentation: reshapes labelled logs to look like other kinds of channel.

#ubuntu is fast, crowded and full of nicks. A model that saw nothing else would do badly in a slow
Slack channel where nobody is addressed by name, a meeting, a ticket feed or another language.
"""

import codecs
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from itertools import cycle, pairwise
from random import Random
from typing import Any

from msgspec.structs import replace

from unbraid.core.message import Message
from unbraid.training.chat import Chat, LabelledMessage

_LEADING_NICK = re.compile(r"@?([^\s:,]+)\s*[:,]?\s+(?=\S)")
_ANY_NICK = re.compile(r"[\w\[\]\\`^{}|-]+")


def original(chat: Chat, random: Random) -> Chat:
    return chat


def thin(chat: Chat, random: Random) -> Chat:
    """A channel with fewer conversations at once."""
    share, drop_system = random.uniform(0.3, 0.9), random.random() < 0.5
    kept = {thread for thread in _by_thread(chat) if random.random() < share}
    return [
        _with_any_kind(item, random)
        for item in chat
        if item.thread in kept and not (drop_system and item.message.kind == "system")
    ]


def quiet(chat: Chat, random: Random) -> Chat:
    """A slow channel: whole threads get new times, with long waits between and within them."""
    mean_gap, slowdown = _log_uniform(random, 5, 720), random.uniform(0.7, 3)
    longest_wait = max(180, 2 * mean_gap)
    timed: list[tuple[float, LabelledMessage]] = []
    start = 0.0
    for items in _conversations(chat, random):
        start += random.expovariate(1 / mean_gap)
        timed += _slowly(items, start, slowdown, longest_wait, random)
    return _in_order(timed, chat[0].message.time)


def slack(chat: Chat, random: Random) -> Chat:
    """A slow channel where people seldom say whom they are talking to."""
    return _unaddressed(quiet(chat, random), chat, random)


def long_threads(chat: Chat, random: Random) -> Chat:
    """Like `slack`, but most threads are long."""
    long = random.randint(4, 12)
    threads = _by_thread(chat).items()
    kept = {thread for thread, items in threads if random.random() < len(items) / long}
    return slack([item for item in chat if item.thread in kept] or chat, random)


def serial(chat: Chat, random: Random) -> Chat:
    """A channel so slow that one conversation is over before the next begins."""
    pause, slowdown = _log_uniform(random, 3, 300), random.uniform(0.7, 4)
    timed: list[tuple[float, LabelledMessage]] = []
    minute = 0.0
    for items in _conversations(_unaddressed(chat, chat, random), random):
        minute += random.expovariate(1 / pause)
        timed += _slowly(items, minute, slowdown, 180, random)
        minute = timed[-1][0]
    return _in_order(timed, chat[0].message.time)


def regulars(chat: Chat, random: Random) -> Chat:
    """Like `long_threads`, but among 10 to 30 people, who appear in one thread after another."""
    items = long_threads(chat, random)
    nicks = sorted({item.message.speaker for item in items})
    members = random.sample(nicks, min(random.randint(10, 30), len(nicks)))
    threads = _by_thread(items)
    new_nicks = {thread: _new_nicks(each, members, random) for thread, each in threads.items()}
    return [_renamed(item, new_nicks[item.thread]) for item in items if item.thread is not None]


def small_group(chat: Chat, random: Random) -> Chat:
    """A meeting or a small room, where the same few people go from one topic to the next."""
    nicks = sorted({item.message.speaker for item in chat if item.message.kind != "system"})
    members = random.sample(nicks, min(random.randint(5, 14), len(nicks)))
    pace, pause = random.uniform(0.3, 1.5), _log_uniform(random, 0.5, 60)
    timed: list[tuple[float, LabelledMessage]] = []
    start = 0.0
    for items in _conversations(_unaddressed(chat, chat, random), random):
        new_nicks = _new_nicks(items, members, random)
        minute, previous = start, items[0].message
        for item in items:
            minute += min(_minutes(previous, item.message), 3) * pace + random.random() / 3
            previous = item.message
            timed.append((minute, _with_any_kind(_renamed(item, new_nicks), random)))
        cut_in = random.random() < 0.35
        start = random.uniform(start, minute) if cut_in else minute + random.expovariate(1 / pause)
    return _in_order(timed, chat[0].message.time)


def feed(chat: Chat, random: Random) -> Chat:
    """A quieter channel in which a bot reports on tickets. Each ticket's reports are one thread."""
    items, zero = random.choice((thin, quiet))(chat, random), chat[0].message.time
    words = [word for item in chat for word in item.message.text.split() if word.isalpha()]
    if not items or len(words) < 100:
        return items
    timed = [((item.message.time - zero).total_seconds() / 60, item) for item in items]
    first, span = timed[0][0], timed[-1][0] - timed[0][0] + 1
    bot, site, *verbs = (_rot13(word) for word in random.sample(words, 5))
    count = int(len(items) * random.uniform(0.1, 0.4))
    for ticket in range(1, count + 1):
        at, minute, parent = random.randrange(len(words)), first + random.uniform(0, span), None
        title = f"{' '.join(words[at : at + random.randint(4, 10)])} https://{site}.org/{ticket}"
        for event in range(random.choice((1, 1, 1, 2, 3, 4))):
            text = f"{random.choice(verbs)}: {title} ({' '.join(random.sample(words, 2))})"
            message = Message(chat[0].message.channel, f"{ticket}.{event}", bot, text, zero)
            report = LabelledMessage(message, frozenset([parent or message.id]), -ticket)
            timed.append((minute, report))
            minute, parent = minute + _log_uniform(random, 0.1, 20) * span / count / 2, message.id
    return _in_order(timed, zero)


def foreign(chat: Chat, random: Random) -> Chat:
    """A channel in a language of which the model knows no word."""
    items = random.choice((thin, slack))(chat, random)
    spoken = (item for item in items if item.message.kind != "system")
    return [
        _changed(item, speaker=_rot13(item.message.speaker), text=_rot13(item.message.text))
        for item in spoken
    ]


def unaddressed(chat: Chat, random: Random) -> Chat:
    """A channel where people seldom say whom they are talking to."""
    return _unaddressed(chat, chat, random)


def in_minutes(chat: Chat, random: Random) -> Chat:
    """A log whose clock shows no seconds."""
    return [
        _changed(item, time=item.message.time.replace(second=0, microsecond=0)) for item in chat
    ]


#: The relative frequency of each augmentation, for crowded chats and for ordinary ones.
_Mix = dict[Callable[[Chat, Random], Chat], int]
CROWDED: _Mix = {
    original: 12,
    thin: 2,
    slack: 1,
    long_threads: 1,
    serial: 1,
    regulars: 1,
    small_group: 1,
    feed: 1,
    foreign: 1,
}
ORDINARY: _Mix = {original: 5, in_minutes: 1, unaddressed: 2, thin: 1}


def reshaped(chat: Chat, random: Random) -> Chat:
    """Apply a random augmentation. A chat is crowded if over 40% of its messages switch thread."""
    threads = [item.thread for item in chat if item.parents and item.message.kind != "system"]
    changes = sum(one != other for one, other in pairwise(threads))
    mix = CROWDED if changes > 0.4 * len(threads) else ORDINARY
    [reshape] = random.choices(list(mix), list(mix.values()))
    return reshape(chat, random)


def _conversations(chat: Chat, random: Random) -> list[Chat]:
    """Return the threads, without system lines and without some of the one-message threads."""
    drop_lone = random.uniform(0.3, 0.9)
    threads = _by_thread([item for item in chat if item.message.kind != "system"]).values()
    return [items for items in threads if len(items) > 1 or random.random() >= drop_lone]


def _slowly(
    items: Chat, minute: float, slowdown: float, longest_wait: float, random: Random
) -> Iterator[tuple[float, LabelledMessage]]:
    """Give one thread new times from `minute` on. Half of all first answers get a long delay."""
    previous, answered = items[0].message, False
    for item in items:
        minute += _minutes(previous, item.message) * slowdown
        is_answer = item.message.speaker != previous.speaker
        if random.random() < ((0.08 if answered else 0.5) if is_answer else 0.02):
            minute += _log_uniform(random, 2, longest_wait)
        answered |= is_answer
        previous = item.message
        yield minute, _with_any_kind(item, random)


def _unaddressed(items: Chat, chat: Chat, random: Random) -> Chat:
    nicks, share = {item.message.speaker.lower() for item in chat}, random.uniform(0.5, 1)
    return [
        _changed(item, text=item.message.text[nick.end() :])
        if (nick := _LEADING_NICK.match(item.message.text))
        and nick[1].lower() in nicks
        and random.random() < share
        else item
        for item in items
    ]


def _with_any_kind(item: LabelledMessage, random: Random) -> LabelledMessage:
    """Choose a kind at random. Old logs show actions like joins, which biased their labels."""
    if item.message.kind == "system":
        return item
    return _changed(item, kind="action" if random.random() < 0.03 else "message")


def _new_nicks(items: Chat, members: list[str], random: Random) -> dict[str, str]:
    people = dict.fromkeys(item.message.speaker.lower() for item in items)
    return dict(zip(people, cycle(random.sample(members, len(members))), strict=False))


def _renamed(item: LabelledMessage, new_nicks: dict[str, str]) -> LabelledMessage:
    text = _ANY_NICK.sub(lambda nick: new_nicks.get(nick[0].lower(), nick[0]), item.message.text)
    return _changed(item, speaker=new_nicks[item.message.speaker.lower()], text=text)


def _rot13(text: str) -> str:
    return codecs.encode(text, "rot13")


def _changed(item: LabelledMessage, **changes: Any) -> LabelledMessage:
    return item._replace(message=replace(item.message, **changes))


def _minutes(earlier: Message, later: Message) -> float:
    return max((later.time - earlier.time).total_seconds() / 60, 0)


def _in_order(timed: list[tuple[float, LabelledMessage]], zero: datetime) -> Chat:
    in_order = sorted(timed, key=lambda pair: pair[0])
    return [_changed(item, time=zero + timedelta(minutes=minute)) for minute, item in in_order]


def _by_thread(chat: Chat) -> dict[int, Chat]:
    threads = defaultdict(list)
    for item in chat:
        if item.thread is not None:
            threads[item.thread].append(item)
    return threads


def _log_uniform(random: Random, low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))
