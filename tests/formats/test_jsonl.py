import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.chat import START, as_jsonl, random_chat, said
from tests.formats.reading import read
from unbraid import InputError
from unbraid.formats.payload import parse_message

GOOD = {"channel": "#help", "id": "17", "speaker": "ana", "text": "hi", "time": "2026-03-01T10:00Z"}


@pytest.mark.parametrize(
    "change",
    [
        {"id": 17},
        {"id": 17.0},
        {"time": START.timestamp()},
        {"time": str(int(START.timestamp()))},
        {"time": START.timestamp() * 1000},
        {"time": "2026-03-01 10:00:00"},
        {"time": "2026-03-01T12:00:00+02:00"},
        {"time": "2026-03-01 11:00:00+01"},
        {"time": "20260301T100000Z"},
        {"reply_to": float("nan")},
        {"kind": "Message"},
        {"kind": None, "reply_to": None},
        {"reply_to": ""},
        {"mood": {"of": ["no", "concern"]}},
    ],
    ids=str,
)
def test_a_message_written_another_way_is_the_same_message(change):
    assert parse_message(json.dumps(GOOD | change)) == parse_message(GOOD)


def test_a_null_text_is_an_empty_one():
    assert parse_message(GOOD | {"text": None}).text == ""


@pytest.mark.parametrize(
    ("time", "meant"), [("20260301", "2026-03-01 00:00"), ("1701011200123", "2023-11-26 15:06")]
)
def test_a_number_is_a_date_only_if_it_has_eight_digits(time, meant):
    assert f"{parse_message(GOOD | {'time': time}).time:%F %R}" == meant


def test_newest_first_gets_one_warning():
    with pytest.warns(UserWarning, match="newest first") as caught:
        assert len(read(as_jsonl(said(n, seconds=9 - n) for n in range(6)))) == 6
    assert len(caught) == 1


def test_keys_can_be_in_any_case():
    assert parse_message({key.title(): value for key, value in GOOD.items()}) == parse_message(GOOD)


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ('{"channel": ', "not a JSON object"),
        (json.dumps(GOOD | {"file": "x" * 1_000_000}), "not a JSON object"),
        ("[1]", "not a JSON object"),
        ('{"a":' * 100_000, "not a JSON object"),
        (json.dumps({"channel": "#help"}), '"id" is missing'),
        (json.dumps(GOOD | {"time": "01/02/2026"}), "neither ISO 8601"),
        (json.dumps(GOOD | {"time": "9999-01-01"}), "1970 to 2999"),
        (json.dumps(GOOD | {"kind": "shout"}), '"kind"'),
        (json.dumps(GOOD | {"id": "x" * 201}), "at most 200"),
        (json.dumps(GOOD | {"text": "x" * 100_001}), "at most 100000"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_line_is_skipped_and_named_with_its_fault(line, complaint):
    content = f"{json.dumps(GOOD)}\n{line}\n{json.dumps(GOOD | {'id': 18})}"
    with pytest.warns(UserWarning, match=f"skipped 1 .*{complaint}.*chat.jsonl, line 2$"):
        assert [each.id for each in read(content, "chat.jsonl")] == ["17", "18"]


def test_lines_that_are_cut_at_either_end_of_the_file_are_skipped():
    with pytest.warns(UserWarning, match="skipped 1 record.*line [15]$"):
        assert len(read(as_jsonl(random_chat(5, 0))[9:-9], "chat.jsonl")) == 3


def test_equal_faults_are_counted_together_whatever_they_quote():
    lines = [GOOD, GOOD | {"time": "soon"}, GOOD | {"time": "later"}]
    with pytest.warns(UserWarning, match="skipped 2 record.*which is neither") as caught:
        read("\n".join(map(json.dumps, lines)), "chat.jsonl")
    assert len(caught) == 1


def test_a_file_of_mostly_bad_lines_is_given_up_early():
    content = json.dumps(GOOD) + "\n{" * 1000
    with pytest.raises(InputError, match=r"line 2: not a JSON object.*most of its records"):
        read(content, "chat.jsonl")


@pytest.mark.filterwarnings("ignore:.*newest first")
@given(st.integers(0, 10**6))
def test_messages_survive_the_round_trip(seed):
    messages = read(as_jsonl(random_chat(20, seed)))
    assert [each.text for each in messages] == [each.text for each in random_chat(20, seed)]
    assert read(as_jsonl(messages)) == messages


values = st.recursive(st.none() | st.booleans() | st.integers() | st.floats() | st.text(), st.lists)


@given(st.dictionaries(st.sampled_from([*GOOD, "kind", "reply_to", "origin"]), values, max_size=2))
def test_any_value_gives_a_storable_message_or_one_line_of_complaint(changes):
    try:
        message = parse_message(json.dumps(GOOD | changes))
    except InputError as error:
        outcome = str(error)
    else:
        outcome = message.channel + message.id + message.speaker + message.text + message.origin
        assert message.time.utcoffset().total_seconds() == 0
    assert b"\0" not in outcome.encode()
