"""Scores the question model on short exchanges whose subjects are unlike its training chat."""

import re
from pathlib import Path

from benchmarks.questions import by_model
from tests.chat import said
from unbraid.runtime.engine import link_all

LINE = re.compile(r"^(open|answered|solved|reply|later|) ?<(\w+)> (.+)", re.MULTILINE)
TALK = """<eve> lunch was good today
<flo> what did you have
<eve> noodles from the corner place
<flo> nice"""


def probes():
    """Yield each exchange's messages, and the status of each of its questions by line."""
    blocks = Path(__file__).with_name("probes.txt").read_text("utf-8").split("\n\n")[1:]
    for block in blocks:
        messages, statuses, seconds = [], {}, 0
        for line, (mark, speaker, text) in enumerate(LINE.findall(block.replace("...", TALK))):
            seconds += 7200 if mark == "later" else 40
            reply_to = str(line - 1) if mark == "reply" else None
            messages.append(said(line, speaker, text, seconds, reply_to=reply_to))
            if mark in ("open", "answered", "solved"):
                statuses[line] = mark
        yield messages, statuses


def test_most_short_exchanges_get_the_right_questions_and_statuses(model):
    wrong = []
    for messages, statuses in probes():
        found = by_model(link_all(messages, model, model.deadline))
        if {line: each.status for line, each in found.items()} != statuses:
            wrong.append(([each.text for each in messages], found))
    assert len(wrong) <= 10, wrong
