import json

from hypothesis import given
from hypothesis import strategies as st

from tests.chat import START, payload, said
from unbraid import Message
from unbraid.connectors.mapping import MAX_PAYLOAD, FieldMapping, Fields

FIELDS = Fields(channel="$topic", id="a.b", speaker="user.name", text="parts.1.body", time="at")
RECORD = {"a.b": 7, "User": {"name": "ana"}, "parts": [0, {"body": "hi"}], "at": START.isoformat()}


def read(record, fields=FIELDS):
    return FieldMapping("", fields).read(json.dumps(record).encode(), "here", {"$topic": "#help"})


def test_fields_are_found_in_objects_lists_and_the_envelope():
    assert read(RECORD) == said(7, text="hi", seconds=0)


def test_a_payload_with_the_standard_names_is_still_read_through_the_paths():
    standard = payload(said(0, text="hi"))
    assert read(standard, Fields()) == said(0, text="hi")
    assert read(standard, Fields(speaker="text")).speaker == "hi"
    assert read(standard | {"origin": "elsewhere"}, Fields()).origin == ""


def test_a_missing_field_is_named_as_the_user_calls_it():
    assert read(RECORD | {"User": "ana"}).reason == '"user.name" is missing'


def test_a_huge_payload_is_refused_unread():
    reject = read(payload(said(0)) | {"more": "x" * MAX_PAYLOAD}, Fields())
    assert len(reject.payload) == MAX_PAYLOAD
    assert "1,000,000 are kept" in reject.reason


leaves = (
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(codec=None))
)
keys = st.sampled_from([*RECORD, "name", "body"])
values = st.recursive(leaves, lambda inner: st.lists(inner) | st.dictionaries(keys, inner))


@given(st.dictionaries(keys, values, max_size=2))
def test_any_record_gives_a_storable_message_or_a_storable_reject(changes):
    result = read(RECORD | changes)
    texts = (result.id, result.speaker, result.text) if isinstance(result, Message) else result[:2]
    assert b"\0" not in "".join(texts).encode()
