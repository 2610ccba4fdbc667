import warnings

import pytest

from tests.formats.reading import read
from unbraid.formats.relay_finder import RelayFinder

SHAPES = ["<{}> ", "{}: ", "({}) ", "[{}] ", "<{}@net> ", "[d] <{}> ", "[slack] {}: ", "**{}**: "]
NAMES = ["Ana Lee", "bo", "cy"] * 5


def log(lines):
    return "\n".join(f"[10:00] <{speaker}> {text}" for speaker, text in lines)


def suggestions(*logs):
    finder = RelayFinder()
    with warnings.catch_warnings(record=True, action="always") as caught:
        for lines in logs:
            list(finder.watch(read(log(lines))))
        finder.report()
    return [str(each.message).partition("add ")[2] for each in caught]


@pytest.mark.parametrize("shape", SHAPES)
def test_a_bridge_is_suggested_once_and_then_read(shape):
    lines = [("d|bridge", shape.format(name) + "dee: hi") for name in NAMES]
    assert suggestions(lines[:7], lines[7:]) == ["--relay 'd|bridge'"]
    messages = read(log(lines), relays={"d|bridge"})
    assert [(each.speaker, each.text) for each in messages] == [(n, "dee: hi") for n in NAMES]


@pytest.mark.parametrize("text", ["https://a.org/b: c", "see https://a.org", "10:30 is fine", ":)"])
def test_a_link_or_a_time_is_no_name(text):
    (message,) = read(log([("bridge", text)]), relays={"bridge"})
    assert (message.speaker, message.text) == ("bridge", text)


def test_a_helper_and_bots_that_define_or_announce_are_no_bridges():
    helper = [line for name in NAMES for line in ((name, "help"), ("oz", f"{name}: try again"))]
    definer = [("facts", f"cone{number}: a temperature") for number in range(20)]
    announcer = [("git", f"[{name}-repo] pushed https://a.org") for name in NAMES]
    assert suggestions(helper + definer + announcer) == []
