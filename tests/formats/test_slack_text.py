import pytest
from hypothesis import given
from hypothesis import strategies as st

from unbraid.formats.slack_message import to_message, users_in


def read(**fields):
    return to_message({"ts": "1700000000.000100", "text": ""} | fields, "C1", "s", {"U1": "Ana"})


def rich(*elements):
    section = {"type": "rich_text_section", "elements": list(elements)}
    return [{"type": "rich_text", "elements": [section]}]


_REPORT = [
    {"type": "header", "text": {"type": "plain_text", "text": "Kiln <2>"}},
    {"type": "divider"},
    {"type": "section", "fields": [{"type": "mrkdwn", "text": "<@U1> &amp; co"}]},
    {"type": "actions", "elements": [{"type": "button", "text": {"text": "Stop"}}]},
]
_GREETING = rich(
    {"type": "user", "user_id": "U1"},
    {"type": "text", "text": " see "},
    {"type": "link", "url": "https://example.org/?a&b"},
    {"type": "emoji", "name": "fire"},
)


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        ({"blocks": _REPORT}, "Kiln <2>\n@Ana & co"),
        ({"blocks": _GREETING}, "@Ana see https://example.org/?a&b:fire:"),
        ({"blocks": _REPORT, "text": "summary"}, "summary"),
        ({"files": [{"name": "<a>.png"}, {"mode": "tombstone"}]}, "[file: <a>.png] [file]"),
        ({"attachments": [{"title": "Build", "text": "red"}, {"fallback": "x"}]}, "Build\nred\nx"),
        ({"attachments": [{"blocks": _REPORT[:1]}]}, "Kiln <2>"),
        ({"blocks": [{"type": "divider"}]}, "[no text]"),
        ({"subtype": "tombstone"}, ""),
    ],
)
def test_a_message_without_text_says_what_its_other_parts_say(fields, text):
    assert read(user="U1", **fields).text == text


def test_users_that_only_blocks_mention_are_looked_up():
    assert users_in({"blocks": _GREETING}) == ["U1"]


def test_an_app_speaks_under_its_name():
    assert read(bot_id="B1", bot_profile={"name": "Kiln Watch"}).speaker == "Kiln Watch"


@given(st.text("<>&@#!|;amplt U1", min_size=1).filter(str.strip))
def test_plain_text_in_a_block_is_never_taken_for_markup(text):
    assert read(user="U1", blocks=rich({"type": "text", "text": text})).text == text


def test_blocks_nested_without_end_are_not_followed():
    blocks = "deep"
    for _ in range(5000):
        blocks = [{"elements": blocks}]
    assert read(user="U1", blocks=blocks).text == "[no text]"
