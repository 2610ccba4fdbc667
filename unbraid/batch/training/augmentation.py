"""Labelled logs reshaped to look like other kinds of channel.

#ubuntu is fast, crowded and full of nicks. A model that saw nothing else would be lost in a
Slack channel where one question is asked in an hour and nobody is addressed by name.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from random import Random

from unbraid.batch.training.chat import Chat, Turn

_LEADING_NICK = re.compile(r"@?([^\s:,]+)\s*[:,]?\s+(?=\S)")


def original(chat: Chat, random: Random) -> Chat:
    return chat


def thin(chat: Chat, random: Random) -> Chat:
    """A channel with fewer conversations at once."""
    share, drop_system = random.uniform(0.3, 0.9), random.random() < 0.5
    kept = {thread for thread in _by_thread(chat) if random.random() < share}
    return [
        turn
        for turn in chat
        if turn.thread in kept and not (drop_system and turn.message.kind == "system")
    ]


def quiet(chat: Chat, random: Random) -> Chat:
    """A slow channel: whole threads laid out anew, with long waits between and within them."""
    drop_lone = random.uniform(0.3, 0.9)
    mean_gap, stretch = _log_uniform(random, 5, 480), random.uniform(0.7, 3)
    timed: list[tuple[float, Turn]] = []
    start = 0.0
    for turns in _by_thread([turn for turn in chat if turn.message.kind != "system"]).values():
        if len(turns) == 1 and random.random() < drop_lone:
            continue
        start += random.expovariate(1 / mean_gap)
        minute, previous, answered = start, turns[0].message, False
        for turn in turns:
            gap = (turn.message.time - previous.time).total_seconds() / 60
            minute += max(gap, 0) * stretch
            if turn.message.speaker != previous.speaker:
                if random.random() < (0.08 if answered else 0.5):
                    minute += _log_uniform(random, 2, 180)
                answered = True
            previous = turn.message
            timed.append((minute, turn))
    zero = chat[0].message.time
    return [
        turn._replace(message=replace(turn.message, time=zero + timedelta(minutes=minute)))
        for minute, turn in sorted(timed, key=lambda pair: pair[0])
    ]


def slack(chat: Chat, random: Random) -> Chat:
    """A slow channel where people seldom say whom they are talking to."""
    nicks = {turn.message.speaker.lower() for turn in chat}
    share = random.uniform(0.5, 1)
    turns = []
    for turn in quiet(chat, random):
        nick = _LEADING_NICK.match(turn.message.text)
        if nick and nick[1].lower() in nicks and random.random() < share:
            turn = turn._replace(
                message=replace(turn.message, text=turn.message.text[nick.end() :])
            )
        turns.append(turn)
    return turns


#: Each log takes these forms in turn, one an epoch.
MIX: tuple[Callable[[Chat, Random], Chat], ...] = (
    *(original, slack, original, quiet),
    *(original, slack, original, thin),
)


def _by_thread(chat: Chat) -> dict[int, Chat]:
    threads = defaultdict(list)
    for turn in chat:
        if turn.thread is not None:
            threads[turn.thread].append(turn)
    return threads


def _log_uniform(random: Random, low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))
