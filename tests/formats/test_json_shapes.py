import json
from contextlib import suppress
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.formats.reading import read
from tests.formats.test_exports import DISCORD, discord, event, summary, telegram
from unbraid import InputError
from unbraid.formats.finding import read_file
from unbraid.formats.source import NoLogError

SECONDS = 1741132320


def read_json(document, **options):
    return read(json.dumps(document), "chat.json", **options)


def as_lines(records):
    return "\n".join(map(json.dumps, records))


def slack(number, text, user="U1", **fields):
    return {
        "type": "message",
        "ts": f"{SECONDS + number}.000100",
        "user": user,
        "text": text,
    } | fields


def matrix(number, body, sender="ana", room="!a:example.org", **relation):
    about = {"origin_server_ts": 1000 * (SECONDS + number), "room_id": room}
    return event(f"${number}", body, **relation) | about | {"sender": f"@{sender}:example.org"}


def gitter(number, text, user="ana", **fields):
    about = {"id": f"a{number}", "sent": f"2025-03-04T23:52:{number:02}.000Z"}
    return about | {"text": text, "fromUser": {"id": "5f", "username": user}} | fields


def slackdump(records):
    root = records[0] | {"slackdump_thread_replies": records}
    return {"channel_id": "C0123ABCD", "name": "shed", "messages": [root]}


#: Each shape has a function that makes a record, and one that writes a file of records.
SHAPES = {
    "slackdump": (slack, lambda records: json.dumps(slackdump(records))),
    "slack history": (slack, lambda records: json.dumps({"ok": True, "messages": records[::-1]})),
    "matrix lines": (matrix, as_lines),
    "matrix list": (matrix, lambda records: json.dumps(records, indent=1)),
    "matrix chunk": (matrix, lambda records: json.dumps({"start": "t1", "chunk": records[::-1]})),
    "matrix-commander": (matrix, lambda records: as_lines({"source": each} for each in records)),
    "gitter list": (gitter, lambda records: json.dumps(records[::-1])),
    "gitter lines": (gitter, as_lines),
    "wrapped": (gitter, lambda records: json.dumps({"data": {"items": records}})),
}
_NAMES = st.text("abcé_", min_size=1, max_size=5)
_CHATS = st.lists(st.tuples(_NAMES, st.text('aé \n"{[\\', min_size=1)), min_size=1, max_size=4)


@pytest.mark.parametrize("shape", SHAPES)
@settings(max_examples=10)
@given(_CHATS)
def test_chat_that_is_written_in_a_shape_reads_back_the_same(shape, chat):
    make, write = SHAPES[shape]
    content = write([make(number, text, name) for number, (name, text) in enumerate(chat)])
    assert [(each.speaker, each.text) for each in read(content, "chat.json")] == chat


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("shape", SHAPES)
@settings(max_examples=15)
@given(st.data())
def test_damage_to_one_record_costs_no_other(shape, data):
    make, write = SHAPES[shape]
    records = [make(number, "hi") for number in range(3)]
    key = data.draw(st.sampled_from([*records[1], "unsigned", "subtype", "files", "virtualUser"]))
    records[1][key] = data.draw(st.sampled_from([None, 1e99, "\0\ud800", [], {}, [[]], True]))
    content = write(records)
    assert len(read(content, "chat.json")) >= 2
    with suppress(InputError):
        read(content[: data.draw(st.integers(0, len(content)))], "chat.json")


@pytest.mark.parametrize(
    "content",
    ['[{"id": "F1", "title": "Rota", "user": "U1"}]', '[{"ts": "1', '{\n"a": 1}'],
)
def test_json_that_is_no_chat_is_skipped_in_a_folder_and_refused_by_name(tmp_path, content):
    (tmp_path / "2025-03-04.json").write_text(json.dumps([slack(0, "hi")]))
    (odd := tmp_path / "canvas.json").write_text(content)
    with pytest.warns(UserWarning, match="canvas.json"):
        assert summary(read_file(tmp_path)) == [("U1", "hi", None)]
    with pytest.raises(NoLogError, match=r"canvas\.json"):
        read_file(odd)


def test_slackdump_replies_go_in_order_of_time_and_are_not_doubled():
    root, later, reply = slack(0, "a"), slack(1, "b"), slack(2, "c", subtype="thread_broadcast")
    dump = slackdump([root, reply])
    dump["messages"] += [later, reply]
    messages = read_json(dump)
    assert summary(messages) == [("U1", "a", None), ("U1", "b", None), ("U1", "c", root["ts"])]
    assert messages[0].channel == "#shed"


def test_a_tombstone_is_an_event_and_any_other_hidden_record_is_left_out():
    tombstone = slack(0, "This message was deleted.", "USLACKBOT", subtype="tombstone", hidden=True)
    assert [each.kind for each in read_json([tombstone, slack(1, "", hidden=True)])] == ["system"]


def test_an_old_file_comment_is_what_its_author_wrote():
    comment = {"user": "U2", "comment": "nice"}
    record = slack(0, "<@U2> commented: nice", None, subtype="file_comment", comment=comment)
    assert summary(read_json([record])) == [("U2", "nice", None)]


@pytest.mark.parametrize(
    "subtype", ["reminder_add", "sh_room_created", "bot_enable", "app_conversation_join"]
)
def test_a_slack_event_is_not_speech(subtype):
    (message,) = read_json([slack(0, "<@U1|ana> did it", subtype=subtype)])
    assert (message.kind, message.text) == ("system", "did it")


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        (
            {"embeds": [{"title": "Rota", "fields": [{"name": "Mon", "value": "bo"}]}]},
            "Rota\nMon: bo",
        ),
        ({"stickers": [{"name": "wave"}]}, "[sticker: wave]"),
        ({"poll": {"question": {"text": "Fire?"}}}, "[poll: Fire?]"),
        ({"forwardedMessage": {"content": "", "attachments": [{"fileName": "a.png"}]}}, "a.png"),
    ],
)
def test_discord_shows_what_a_message_without_content_holds(fields, text):
    assert read_json(DISCORD | {"messages": [discord(1, "Default", "", **fields)]})[0].text == text


@pytest.mark.parametrize("kind", ["19", "Default"])
def test_an_old_discord_export_has_its_replies(kind):
    record = discord(2, kind, "yes", reference={"messageId": "1", "channelId": "7"})
    (message,) = read_json(DISCORD | {"messages": [record]})
    assert (message.kind, message.reply_to) == ("message", "1")


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        ({"photo": "photos/1.jpg"}, "[photo]"),
        ({"file": "files/rota.pdf"}, "[file: rota.pdf]"),
        ({"file": "(File not included.)", "media_type": "voice_message"}, "[voice message]"),
        ({"poll": {"question": "Fire?"}}, "[poll: Fire?]"),
        ({"location_information": {"latitude": 1}}, "[location]"),
        ({"contact_information": {"first_name": "Bo", "last_name": ""}}, "[contact: Bo]"),
    ],
)
def test_telegram_shows_what_a_message_without_text_holds(fields, text):
    assert read_json({"messages": [telegram(1, "", from_id=7, **fields)]})[0].text == text


def test_matrix_events_have_the_ids_and_origins_of_elements_export():
    events = [matrix(1, "hi"), matrix(0, "") | {"type": "m.room.name", "content": {"name": "shed"}}]
    assert read(as_lines(events)) == read_json({"room_name": "shed", "messages": events[::-1]})


def test_a_matrix_sync_response_reads_as_its_events_do():
    events = [matrix(0, "a"), matrix(1, "b", room="!b:example.org")]
    expected = read(as_lines(events))
    rooms = {each.pop("room_id"): {"timeline": {"events": [each]}} for each in events}
    assert read_json({"next_batch": "s1", "rooms": {"join": rooms}}) == expected


def test_each_matrix_room_is_a_channel():
    messages = read(as_lines([matrix(0, "a"), matrix(1, "b", room="!b:example.org")]))
    assert [each.channel for each in messages] == ["!a:example.org", "!b:example.org"]


def test_the_latest_edit_by_the_sender_and_any_redaction_are_applied():
    edit = {"rel_type": "m.replace", "event_id": "$0"}
    events = [
        matrix(0, "typo"),
        matrix(1, "secret"),
        *(matrix(number, f"edit {number}", **edit) for number in (3, 2, 4)),
        matrix(5, "forged", "bo", **edit),
        *(matrix(6, "") | {"type": "m.room.redaction", "redacts": name} for name in ("$1", "$4")),
    ]
    assert [each.text for each in read(as_lines(events))] == ["edit 3", ""]


def test_undecrypted_events_are_counted_however_many_they_are():
    placeholder = matrix(1, "") | {"content": {"msgtype": "m.bad.encrypted", "body": "** no **"}}
    events = [placeholder, *[matrix(2, "") | {"type": "m.room.encrypted"}] * 1000, matrix(3, "hi")]
    with pytest.warns(UserWarning, match="skipped 1,001 record.*encrypted"):
        assert summary(read_json(events)) == [("ana", "hi", None)]


def test_a_quote_that_the_sender_typed_is_kept():
    reply = matrix(1, "> never\n\nwhy?", **{"m.in_reply_to": {"event_id": "$0"}})
    assert read_json([reply])[0].text == "> never\n\nwhy?"


def test_a_matrix_poll_shows_its_question():
    kind = "org.matrix.msc3381.poll.start"
    content = {kind: {"question": {"org.matrix.msc1767.text": "Fire?"}}}
    (message,) = read_json([matrix(0, "") | {"type": kind, "content": content}])
    assert (message.kind, message.text) == ("message", "[poll: Fire?]")


def test_gitter_has_threads_actions_and_bridged_users():
    records = [
        gitter(0, "@ana waves", status=True),
        gitter(1, "hi", "matrixbot", parentId="a0", virtualUser={"externalId": "bo:example.org"}),
    ]
    action, reply = messages = read_json(records)
    assert summary(messages) == [("ana", "waves", None), ("bo", "hi", "a0")]
    assert (action.kind, reply.in_thread) == ("action", True)


def test_a_list_with_a_tables_headings_needs_no_id_or_channel():
    record = {"date": "2025-03-04", "time": "10:00", "author": {"name": "ana"}, "Body": "hi"}
    said, joined = read_json([record, record | {"type": "join"}])
    assert (said.channel, said.id, said.speaker, said.text) == ("chat", "0", "ana", "hi")
    assert (f"{said.time:%F %R}", joined.kind) == ("2025-03-04 10:00", "system")


@pytest.mark.parametrize("write", [json.dumps, as_lines])
def test_json_takes_the_options_of_a_table(write):
    (message,) = read(
        write([{"by": {"handle": "ana"}, "said": "hi", "at": "01/02/2025 10:00"}]),
        "chat.json",
        columns={"speaker": "by.handle", "text": "said", "time": "at"},
        time_format="%d/%m/%Y %H:%M",
        zone=ZoneInfo("Europe/Berlin"),
    )
    assert (message.speaker, f"{message.time:%F %R}") == ("ana", "2025-02-01 09:00")


def test_an_ambiguous_date_is_refused_and_not_skipped():
    records = [{"user": "ana", "text": "hi", "date": day} for day in ("01/02/2025", "13/02/2025")]
    with pytest.raises(InputError, match=r"message 1: .*--time-format"):
        read_json(records)


def test_a_matrix_time_in_seconds_is_not_taken_for_1970():
    with pytest.raises(InputError, match="is in seconds"):
        read_json([matrix(0, "hi") | {"origin_server_ts": SECONDS}])
