"""Uses all of the release's Python interface, and prints what each call gave as a line of JSON.

Its arguments are a model's folder and the URL of an LLM.
"""

import json
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

from unbraid import Assignment, Disentangler, InputError, Message

MODEL, LLM_URL = sys.argv[1:]
START = datetime(2026, 3, 1, 10, tzinfo=UTC)
CHAT = [
    ("ana", "is the big kiln free on saturday?"),
    ("bo", "hi, does anybody have a recipe for a blue glaze?"),
    ("cy", "ana: until noon"),
    ("dov", "copper goes turquoise"),
    ("ana", "thanks"),
    ("bo", "is that food safe?"),
]


def report(call, result):
    print(json.dumps({"call": call, "result": result}))


def message_fields(message):
    assert isinstance(message, Message)
    names = "channel", "id", "speaker", "text", "kind", "reply_to", "origin", "in_thread"
    return {name: getattr(message, name) for name in names} | {"time": message.time.isoformat()}


def links(assignments):
    assert isinstance(assignments, list)
    assert all(isinstance(each, Assignment) for each in assignments)
    names = "parent", "thread", "confidence", "decided_by", "revision", "final", "reason"
    return [
        {"id": each.message.id} | {name: getattr(each, name) for name in names}
        for each in assignments
    ]


def thread_chat(disentangler):
    changes = []
    for number, (speaker, text) in enumerate(CHAT):
        time = START + timedelta(seconds=10 * number)
        changes += disentangler.add(Message("#shed", str(number), speaker, text, time))
    return changes + disentangler.finish()


def report_error(call, function):
    try:
        function()
    except InputError as error:
        report(call, {"error": "InputError", "is_value_error": isinstance(error, ValueError)})
    else:
        report(call, {"error": None})


# A Message takes its fields by position or by name, and a time with no zone is UTC.
by_position = Message("#shed", "a", "ana", "waves", START, "action", None, "club", False)
by_name = Message(
    channel="#shed",
    id="b",
    speaker="bo",
    text="hello ana",
    time=START.replace(tzinfo=None),
    kind="message",
    reply_to="a",
    origin="club",
    in_thread=True,
)
with_defaults = Message("#yard", "a", "cy", "who left the tap running?", START)
report("Message", [message_fields(each) for each in (by_position, by_name, with_defaults)])

disentangler = Disentangler(MODEL, lookahead=3, max_wait=60)
as_dict = {"channel": "#shed", "origin": "club", "speaker": "dov"}
for message in (
    by_position,
    by_name,
    with_defaults,
    as_dict | {"id": 3, "text": "has joined", "kind": "system", "time": START.timestamp() + 5},
    as_dict | {"id": "4", "text": "ana: is the kiln on?", "time": "2026-03-01T10:00:09Z"},
    as_dict | {"id": 5, "text": "hm", "time": 1772359210000, "reply_to": 4, "in_thread": True},
):
    changes = disentangler.add(message)
    report("add", links(changes))
    report("Assignment.message", message_fields(changes[-1].message))
    report("Assignment.to_dict", changes[-1].to_dict())
report("add a repeated id", disentangler.add(message=by_position))
report("expire too soon", links(disentangler.expire("#shed", 1, origin="club")))
report("expire an unknown channel", disentangler.expire("#shed", 600))
report("expire", links(disentangler.expire(channel="#shed", silence=600, origin="club")))
report("finish", links(disentangler.finish()))
report("finish again", disentangler.finish())

report("a Path for the model", links(thread_chat(Disentangler(model=Path(MODEL)))))
for baseline in ("previous", "gap", "gap:0.1"):
    report(baseline, [each.parent for each in thread_chat(Disentangler(baseline)) if each.final])

# The shipped model may be trained again, so its links are not reported.
for shipped in (Disentangler(), Disentangler(None), Disentangler("default")):
    finals = [each for each in thread_chat(shipped) if each.final]
    report("the shipped model", [[each.message.id, each.decided_by] for each in finals])

llm = {"base_url": LLM_URL, "by": "dialogue", "cache": ""}
reviewed = Disentangler(MODEL, review="llm:scripted", review_below=0.9, llm=llm)
report("review", [each.to_dict() for each in thread_chat(reviewed) if each.final])
judged = Disentangler("llm:scripted", llm=llm | {"by": "utterance"})
finals = [each for each in thread_chat(judged) if each.final]
report("an LLM as the model", [[each.parent, each.decided_by, each.reason] for each in finals])

report_error("a missing field", lambda: disentangler.add({"channel": "#shed", "id": 9}))
report_error("a time that is no datetime", lambda: Message("#shed", "9", "ana", "hi", "noon"))
report_error("an unknown model", lambda: Disentangler("no-such-model"))
report_error("an unknown reviewer", lambda: Disentangler(MODEL, review="no-such-reviewer"))
report_error("a negative look-ahead", lambda: Disentangler(MODEL, lookahead=-1))
report_error("an unknown LLM setting", lambda: Disentangler("llm:x", llm=llm | {"colour": 1}))
