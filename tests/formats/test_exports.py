import json
import zipfile
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.formats.reading import read
from tests.runtime.test_replay import replay
from unbraid import InputError
from unbraid.formats import finding
from unbraid.formats.finding import read_file

pytestmark = pytest.mark.filterwarnings("ignore:skipped .* record")


def summary(messages):
    return [(each.speaker, each.text, each.reply_to) for each in messages]


def slack_zip(path, question="<@U2> glaze &amp; fire?"):
    files = {
        "users.json": [{"id": "U1", "team_id": "T1", "name": "ana"}, {"id": "U2", "name": "bo"}],
        "channels.json": [{"id": "C1", "name": "shed"}],
        "shed/2025-03-04.json": [
            {"ts": "1741100001.000100", "bot_id": "B1", "text": "900"},
            {"ts": "1741100000.000100", "user": "U1", "text": question},
        ],
        "shed/2025-06-01.json": [
            {
                "ts": "1748736000.000100",
                "user": "U9",
                "text": "yes",
                "thread_ts": "1741100000.000100",
            },
            {
                "ts": "1748736001.000100",
                "user": "U1",
                "text": "a",
                "thread_ts": "1000000000.000000",
            },
            {
                "ts": "1748736002.000100",
                "user": "U2",
                "text": "b",
                "thread_ts": "1000000000.000000",
            },
        ],
    }
    with zipfile.ZipFile(path, "w") as zip_file:
        for name, content in files.items():
            zip_file.writestr(f"Export/{name}", json.dumps(content))
        zip_file.writestr("__MACOSX/Export/._users.json", b"\0\5")
    return path


def test_a_slack_export_zipped_or_not_has_its_names_and_its_threads(tmp_path, model, store):
    messages = read_file(zip_file := slack_zip(tmp_path / "a.zip"))
    assert summary(messages[:3]) == [
        ("ana", "@bo glaze & fire?", None),
        ("B1", "900", None),
        ("U9", "yes", "1741100000.000100"),
    ]
    with zipfile.ZipFile(zip_file) as zipped:
        zipped.extractall(tmp_path / "out")
    assert read_file(tmp_path / "out") == messages
    threads = [each.thread for each in replay(model, messages, store)]
    assert threads[2:] == [messages[0].id, *["1000000000.000000"] * 2]
    replay(model, read_file(slack_zip(tmp_path / "b.zip", "edited since")), store)
    assert len(list(store.export())) == 5


def test_a_zip_that_unpacks_past_the_limit_is_refused_unopened(tmp_path, monkeypatch):
    monkeypatch.setattr("unbraid.formats.files.walking.MAX_UNZIPPED_BYTES", 100)
    with pytest.raises(InputError, match="a zip may unpack to"):
        finding.find_logs([slack_zip(tmp_path / "a.zip")])


def discord(number, kind, content, **fields):
    author = {"id": "1", "name": "ozmira", "nickname": "Oz"}
    about = {"id": str(number), "type": kind, "timestamp": "2025-03-04T23:52:20+01:00"}
    return about | {"content": content, "author": author} | fields


DISCORD = {
    "guild": {"id": "1"},
    "channel": {"id": "7", "name": "shed"},
    "messages": [
        discord(
            1, "Reply", "<@5> hi", reference={"messageId": "0"}, mentions=[{"id": 5, "name": "bo"}]
        ),
        discord(2, "Default", "", reference={"type": "Forward", "messageId": "1"}),
        discord(3, "21", None, reference={"messageId": "1"}, attachments=[{"fileName": "a.png"}]),
    ],
}


def event(name, body, **relation):
    content = {"msgtype": "m.text", "body": body, "m.relates_to": relation}
    about = {"type": "m.room.message", "event_id": name, "origin_server_ts": 1741132340161}
    return about | {
        "sender": "@ana:example.org",
        "content": content | {"m.new_content": {"body": body}},
    }


ELEMENT = {
    "room_name": "shed",
    "messages": [
        event("$a", "typo"),
        event("$b", "> <@ana:example.org> typo\n\nyes", **{"m.in_reply_to": {"event_id": "$a"}}),
        event("$c", "mended", rel_type="m.replace", event_id="$a"),
        event(
            "$d",
            "more",
            rel_type="m.thread",
            event_id="$a",
            is_falling_back=True,
            **{"m.in_reply_to": {"event_id": "$b"}},
        ),
    ],
}


def telegram(number, text, **fields):
    return {"id": number, "type": "message", "date": "2025-03-04T23:52:20", "text": text} | fields


_CHAT = [
    telegram(1, "", type="service", actor="ana", action="topic_created"),
    telegram(
        2, [{"type": "mention_name", "text": "Bo"}, " hi"], reply_to_message_id=1, from_id="user1"
    ),
    {"id": 3, "type": "unsupported"},
    telegram(4, "a", reply_to_message_id=2, **{"from": "bo"}),
    telegram(5, "b", reply_to_message_id=2, reply_to_peer_id="channel9", **{"from": "bo"}),
]
TELEGRAM = {"about": "", "chats": {"list": [{"name": "shed", "id": 9, "messages": _CHAT}]}}


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize(
    ("export", "expected"),
    [
        (DISCORD, [("Oz", "@bo hi", "0"), ("Oz", "", None), ("Oz", "a.png", None)]),
        (ELEMENT, [("ana", "mended", None), ("ana", "yes", "$a"), ("ana", "more", "$a")]),
        (
            TELEGRAM,
            [
                ("ana", "topic created", None),
                ("user1", "@Bo hi", None),
                ("bo", "a", "2"),
                ("bo", "b", None),
            ],
        ),
    ],
    ids=["discord", "element", "telegram"],
)
def test_only_a_reply_that_somebody_chose_is_stated(export, expected, indent):
    assert summary(read(json.dumps(export, indent=indent), "renamed.txt")) == expected


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ('{"messages": ' + "[" * 100_000, "too deeply nested"),
        ('{\n"kind": "default"\n}', "not a known kind of export"),
        (json.dumps(DISCORD, indent=1)[:-9], "line .*: not JSON"),
        (json.dumps(DISCORD).replace('"timestamp"', '"t"'), 'message 1: "timestamp" is missing'),
    ],
    ids=["deep", "other", "cut", "missing"],
)
def test_a_broken_export_is_refused_with_the_place(content, complaint):
    with pytest.raises(InputError, match=complaint):
        read(content, "export.json")


@given(st.sampled_from([DISCORD, ELEMENT, TELEGRAM]), st.data())
def test_an_export_with_any_value_changed_is_read_or_refused_cleanly(export, data):
    holder = export = json.loads(json.dumps(export))
    while True:
        key = data.draw(
            st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder)))
        )
        if not (
            isinstance(holder[key], dict | list) and holder[key] and data.draw(st.integers(0, 9))
        ):
            break
        holder = holder[key]
    holder[key] = data.draw(st.sampled_from([None, 1e99, "", "\0\ud800", [], {}, [[]], True]))
    with suppress(InputError):
        for message in read(json.dumps(export), "export.json"):
            assert "\0" not in "".join([*message.key, message.id, message.text, message.speaker])


def test_an_element_time_far_in_the_future_is_refused(tmp_path):
    late = event("$a", "hello") | {"origin_server_ts": 253402300000000}
    (path := tmp_path / "shed.json").write_text(json.dumps(ELEMENT | {"messages": [late]}))
    with pytest.raises(InputError, match="from 1970 to 2999"):
        read_file(path)
