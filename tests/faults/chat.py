"""Chat of any length, in many channels, for the fault run and the speed benchmark."""

from datetime import UTC, datetime, timedelta
from itertools import chain, cycle, islice, zip_longest

from msgspec import json
from msgspec.structs import replace

from tests.chat import random_chat
from unbraid.formats.finding import find_logs
from unbraid.runtime.replay import Replay
from unbraid.scoring.models import load_model

_START, _NO_PAUSE, _LONGEST_PAUSE = (
    datetime(2020, 1, 1, tzinfo=UTC),
    timedelta(),
    timedelta(hours=1),
)


def make_chat(count, channels, corpus=None, seed=0):
    """Return `count` messages, from each channel in turn. With no `corpus`, they are invented."""
    logs, chats = find_logs([corpus]) if corpus else [], []
    for number in range(channels):
        share = count // channels + (number < count % channels)
        if corpus:
            first = number * len(logs) // channels
            chat = islice(_joined(logs[first:] + logs[:first]), share)
        else:
            lines = random_chat(share, seed + number)
            chat = (replace(line, time=line.time.replace(second=0)) for line in lines)
        name = f"C{number}"
        chats.append([replace(message, channel=name) for message in chat])
    return [message for turn in zip_longest(*chats) for message in turn if message]


def _joined(logs):
    """Yield the logs without end as one channel, with ids and times that only go forward."""
    time, previous = _START, None
    for place, line in enumerate(chain.from_iterable(log.read() for log in cycle(logs))):
        time += min(max(line.time - (previous or line.time), _NO_PAUSE), _LONGEST_PAUSE)
        previous = line.time
        yield replace(line, id=str(place), time=time)


def as_json(message):
    fields = {name: getattr(message, name) for name in ("channel", "id", "speaker", "text", "time")}
    fields["kind"] = message.kind
    if message.reply_to is not None:
        fields |= {"reply_to": message.reply_to, "in_thread": message.in_thread}
    return json.encode(fields)


def kafka_record(message):
    return message.channel.encode(), as_json(message)


def compile_model(name):
    """Link a little chat, so that no process has to compile the model, or to interpret it."""
    model = load_model(name)
    list(Replay(model, model.deadline).play("chat", make_chat(200, 1)))
