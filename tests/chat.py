"""Invented chat for tests."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random

from unbraid import Message

START = datetime(2026, 3, 1, 10, tzinfo=UTC)
EXAMPLE = Path(__file__).parents[1] / "examples" / "pottery.log"

_WORDS = (
    "kiln glaze wheel clay cone bisque slip trim crack shelf belt oxide the it is a you I try "
    "thanks ok yes no anyone how why hi ? sudo"
)
VOCABULARY = _WORDS.split()


def said(number, speaker="ana", text="hello", seconds=None, channel="#help", **fields):
    time = START + timedelta(seconds=number if seconds is None else seconds)
    return Message(channel, str(number), speaker, text, time, **fields)


def random_chat(count, seed=0, channel="#help", replies=True):
    """Yield chat with mentions, typos, joins, renames, pauses, late times and stated replies."""
    random = Random(seed)
    nicks = [f"{name}{tail}" for name in ("quillo", "tarvik", "osmund") for tail in "abcdefghij"]
    seconds = 0
    for number in range(count):
        seconds += random.choice((0, 1, 5, 5, 20, 40, 400, -30))
        speaker, other = (random.choice(nicks[: random.choice((4, 8, 30))]) for _ in range(2))
        text = " ".join(random.choices(VOCABULARY, k=random.randint(0, 9)))
        fields, dice = {}, random.random()
        if dice < 0.05:
            text, fields = f"is now known as {other}", {"kind": "system"}
        elif dice < 0.1:
            text, fields = "has joined", {"kind": "system"}
        elif dice < 0.2 and replies:
            parent = number - random.choice((1, 2, 7, 300, -3))
            fields = {"reply_to": str(parent), "in_thread": random.random() < 0.5}
        elif dice < 0.6:
            text = f"{random.choice((other, other, other[:-2], other + 'x'))}: {text}"
        yield said(number, speaker, text, seconds, channel, **fields)


def payload(message):
    fields = {name: getattr(message, name) for name in Message.__match_args__}
    return fields | {"time": message.time.isoformat()}


def as_jsonl(messages):
    return "".join(json.dumps(payload(message)) + "\n" for message in messages)


def write_labelled(folder, name, count=150, seed=0):
    """Write a labelled log, in which each message answers the last one that has its topic."""
    random = Random(seed)
    lines, links, last = [], [], {}
    for number in range(count):
        topic = number // 10 + random.randint(0, 2)
        nick = f"potter{topic}{random.choice('ab')}"
        clock = f"{(10 + number // 300) % 24:02}:{number // 5 % 60:02}"
        lines.append(f"[{clock}] <{nick}> topic{topic} {random.choice(VOCABULARY)}\n")
        links.append(f"{last.get(topic, number)} {number} -\n")
        last[topic] = number
    folder.mkdir(exist_ok=True)
    (folder / f"{name}.ascii.txt").write_text("".join(lines))
    (folder / f"{name}.annotation.txt").write_text("".join(links))
