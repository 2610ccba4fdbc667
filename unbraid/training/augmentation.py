"""Labelled logs reshaped to look like other kinds of channel.

#ubuntu is fast, crowded and full of nicks. A model that saw nothing else would be lost in a
Slack channel where one question is asked in an hour and nobody is addressed by name; or in a
meeting, a feed of tickets, or another language.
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
from unbraid.training.chat import Chat, Turn

_LEADING_NICK = re.compile(r"@?([^\s:,]+)\s*[:,]?\s+(?=\S)")
_ANY_NICK = re.compile(r"[\w\[\]\\`^{}|-]+")


def original(chat: Chat, random: Random) -> Chat:
    return chat


def thin(chat: Chat, random: Random) -> Chat:
    """A channel with fewer conversations at once."""
    share, drop_system = random.uniform(0.3, 0.9), random.random() < 0.5
    kept = {thread for thread in _by_thread(chat) if random.random() < share}
    return [
        _with_any_kind(turn, random)
        for turn in chat
        if turn.thread in kept and not (drop_system and turn.message.kind == "system")
    ]


def quiet(chat: Chat, random: Random) -> Chat:
    """A slow channel: whole threads laid out anew, with long waits between and within them."""
    mean_gap, stretch = _log_uniform(random, 5, 720), random.uniform(0.7, 3)
    longest_wait = max(180, 2 * mean_gap)
    timed: list[tuple[float, Turn]] = []
    start = 0.0
    for turns in _conversations(chat, random):
        start += random.expovariate(1 / mean_gap)
        timed += _slowly(turns, start, stretch, longest_wait, random)
    return _in_order(timed, chat[0].message.time)


def slack(chat: Chat, random: Random) -> Chat:
    """A slow channel where people seldom say whom they are talking to."""
    return _unaddressed(quiet(chat, random), chat, random)


def lengthy(chat: Chat, random: Random) -> Chat:
    """As `slack`, where most questions lead to a long exchange."""
    return slack(_mostly_long(chat, random) or chat, random)


def serial(chat: Chat, random: Random) -> Chat:
    """A channel so slow that one conversation is over before the next begins."""
    pause, stretch = _log_uniform(random, 3, 300), random.uniform(0.7, 4)
    timed: list[tuple[float, Turn]] = []
    minute = 0.0
    for turns in _conversations(_unaddressed(chat, chat, random), random):
        minute += random.expovariate(1 / pause)
        timed += _slowly(turns, minute, stretch, 180, random)
        minute = timed[-1][0]
    return _in_order(timed, chat[0].message.time)


def lounge(chat: Chat, random: Random) -> Chat:
    """As `lengthy`, among a dozen or two regulars, who turn up in one thread after another."""
    turns = lengthy(chat, random)
    nicks = sorted({turn.message.speaker for turn in turns})
    members = random.sample(nicks, min(random.randint(10, 30), len(nicks)))
    roles = {thread: _roles(each, members, random) for thread, each in _by_thread(turns).items()}
    return [_recast(turn, roles[turn.thread]) for turn in turns if turn.thread is not None]


def club(chat: Chat, random: Random) -> Chat:
    """A meeting, or a room of regulars: the same few people go from one topic to the next."""
    nicks = sorted({turn.message.speaker for turn in chat if turn.message.kind != "system"})
    members = random.sample(nicks, min(random.randint(5, 14), len(nicks)))
    pace, pause = random.uniform(0.3, 1.5), _log_uniform(random, 0.5, 60)
    timed: list[tuple[float, Turn]] = []
    start = 0.0
    for turns in _conversations(_unaddressed(chat, chat, random), random):
        roles = _roles(turns, members, random)
        minute, previous = start, turns[0].message
        for turn in turns:
            minute += min(_minutes(previous, turn.message), 3) * pace + random.random() / 3
            previous = turn.message
            timed.append((minute, _with_any_kind(_recast(turn, roles), random)))
        cut_in = random.random() < 0.35
        start = random.uniform(start, minute) if cut_in else minute + random.expovariate(1 / pause)
    return _in_order(timed, chat[0].message.time)


def feed(chat: Chat, random: Random) -> Chat:
    """A quieter channel in which a bot reports on tickets. Those on one ticket are a thread."""
    turns, zero = random.choice((thin, quiet))(chat, random), chat[0].message.time
    words = [word for turn in chat for word in turn.message.text.split() if word.isalpha()]
    if not turns or len(words) < 100:
        return turns
    timed = [((turn.message.time - zero).total_seconds() / 60, turn) for turn in turns]
    first, span = timed[0][0], timed[-1][0] - timed[0][0] + 1
    bot, site, *verbs = (_cipher(word) for word in random.sample(words, 5))
    count = int(len(turns) * random.uniform(0.1, 0.4))
    for ticket in range(1, count + 1):
        at, minute, parent = random.randrange(len(words)), first + random.uniform(0, span), None
        title = f"{' '.join(words[at : at + random.randint(4, 10)])} https://{site}.org/{ticket}"
        for event in range(random.choice((1, 1, 1, 2, 3, 4))):
            text = f"{random.choice(verbs)}: {title} ({' '.join(random.sample(words, 2))})"
            message = Message(chat[0].message.channel, f"{ticket}.{event}", bot, text, zero)
            timed.append((minute, Turn(message, frozenset([parent or message.id]), -ticket)))
            minute, parent = minute + _log_uniform(random, 0.1, 20) * span / count / 2, message.id
    return _in_order(timed, zero)


def foreign(chat: Chat, random: Random) -> Chat:
    """A channel in a language of which the model knows no word."""
    turns = random.choice((thin, slack))(chat, random)
    spoken = (turn for turn in turns if turn.message.kind != "system")
    return [
        _said(turn, speaker=_cipher(turn.message.speaker), text=_cipher(turn.message.text))
        for turn in spoken
    ]


def unaddressed(chat: Chat, random: Random) -> Chat:
    """A channel where people seldom say whom they are talking to."""
    return _unaddressed(chat, chat, random)


def in_minutes(chat: Chat, random: Random) -> Chat:
    """A log whose clock shows no seconds."""
    return [_said(turn, time=turn.message.time.replace(second=0, microsecond=0)) for turn in chat]


#: How often a chat takes each form: a crowded one, and one that is like most channels already.
_Mix = dict[Callable[[Chat, Random], Chat], int]
CROWDED: _Mix = {
    original: 12,
    thin: 2,
    slack: 1,
    lengthy: 1,
    serial: 1,
    lounge: 1,
    club: 1,
    feed: 1,
    foreign: 1,
}
ORDINARY: _Mix = {original: 5, in_minutes: 1, unaddressed: 2, thin: 1}


def reshaped(chat: Chat, random: Random) -> Chat:
    """It is crowded if two messages in five are in another thread than the one before."""
    threads = [turn.thread for turn in chat if turn.parents and turn.message.kind != "system"]
    changes = sum(one != other for one, other in pairwise(threads))
    mix = CROWDED if changes > 0.4 * len(threads) else ORDINARY
    [reshape] = random.choices(list(mix), list(mix.values()))
    return reshape(chat, random)


def _conversations(chat: Chat, random: Random) -> list[Chat]:
    """Its threads, less the system lines and some of the messages that stand alone."""
    drop_lone = random.uniform(0.3, 0.9)
    threads = _by_thread([turn for turn in chat if turn.message.kind != "system"]).values()
    return [turns for turns in threads if len(turns) > 1 or random.random() >= drop_lone]


def _mostly_long(chat: Chat, random: Random) -> Chat:
    long = random.randint(4, 12)
    threads = _by_thread(chat).items()
    kept = {thread for thread, turns in threads if random.random() < len(turns) / long}
    return [turn for turn in chat if turn.thread in kept]


def _slowly(
    turns: Chat, minute: float, stretch: float, longest_wait: float, random: Random
) -> Iterator[tuple[float, Turn]]:
    """One thread, from that minute on. Half of all first answers are long in coming."""
    previous, answered = turns[0].message, False
    for turn in turns:
        minute += _minutes(previous, turn.message) * stretch
        is_answer = turn.message.speaker != previous.speaker
        if random.random() < ((0.08 if answered else 0.5) if is_answer else 0.02):
            minute += _log_uniform(random, 2, longest_wait)
        answered |= is_answer
        previous = turn.message
        yield minute, _with_any_kind(turn, random)


def _unaddressed(turns: Chat, chat: Chat, random: Random) -> Chat:
    nicks, share = {turn.message.speaker.lower() for turn in chat}, random.uniform(0.5, 1)
    return [
        _said(turn, text=turn.message.text[nick.end() :])
        if (nick := _LEADING_NICK.match(turn.message.text))
        and nick[1].lower() in nicks
        and random.random() < share
        else turn
        for turn in turns
    ]


def _with_any_kind(turn: Turn, random: Random) -> Turn:
    """Old logs show an action like a join, and it was labelled so. Elsewhere it is just talk."""
    if turn.message.kind == "system":
        return turn
    return _said(turn, kind="action" if random.random() < 0.03 else "message")


def _roles(turns: Chat, members: list[str], random: Random) -> dict[str, str]:
    people = dict.fromkeys(turn.message.speaker.lower() for turn in turns)
    return dict(zip(people, cycle(random.sample(members, len(members))), strict=False))


def _recast(turn: Turn, roles: dict[str, str]) -> Turn:
    text = _ANY_NICK.sub(lambda nick: roles.get(nick[0].lower(), nick[0]), turn.message.text)
    return _said(turn, speaker=roles[turn.message.speaker.lower()], text=text)


def _cipher(text: str) -> str:
    return codecs.encode(text, "rot13")


def _said(turn: Turn, **changes: Any) -> Turn:
    return turn._replace(message=replace(turn.message, **changes))


def _minutes(earlier: Message, later: Message) -> float:
    return max((later.time - earlier.time).total_seconds() / 60, 0)


def _in_order(timed: list[tuple[float, Turn]], zero: datetime) -> Chat:
    in_order = sorted(timed, key=lambda pair: pair[0])
    return [_said(turn, time=zero + timedelta(minutes=minute)) for minute, turn in in_order]


def _by_thread(chat: Chat) -> dict[int, Chat]:
    threads = defaultdict(list)
    for turn in chat:
        if turn.thread is not None:
            threads[turn.thread].append(turn)
    return threads


def _log_uniform(random: Random, low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))
