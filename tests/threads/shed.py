"""A channel with fixed links, so that tests of queries do not depend on a model."""

from tests.chat import said
from unbraid.core.message import Assignment, ChannelKey, Stage

KEY = ChannelKey("", "#help")
#: Each line has a speaker, a text and the index of its parent.
SHED = [
    ("ana", "hi all", None),
    ("ana", "hello, why do my mugs have pinholes?", 0),
    ("bo", "is the big kiln free on saturday?", None),
    ("cy", "ana: fire the bisque hotter", 1),
    ("di", "has joined #help", None),
    ("di", "my wheel hums but won't turn", None),
    ("ed", "morning", None),
    ("di", "hey ed", 6),
    ("KilnBot", "is anyone firing tonight? reply to book", None),
    ("oracle", "bo: see the rota", 2),
    ("ana", "thanks, firing them again", 3),
    ("fay", "what a lovely day for throwing pots", None),
    ("di", "has quit (bye)", None),
]


def linked(lines, channel="#help", start=0, origin=""):
    threads, made = {}, []
    for number, (speaker, text, parent) in enumerate(lines, start):
        kind = "system" if text.startswith(("has ", "is now ")) else "message"
        message = said(number, speaker, text, channel=channel, kind=kind, origin=origin)
        threads[number] = str(number) if parent is None else threads.get(parent, str(parent))
        parent_id, clock = None if parent is None else str(parent), message.time.timestamp()
        made.append(Assignment(message, parent_id, threads[number], 1, "test", Stage.FINAL, clock))
    return made
