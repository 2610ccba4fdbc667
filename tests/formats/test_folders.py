import gzip
import json
import zipfile
from datetime import date
from pathlib import PurePath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.formats.reading import read
from unbraid import InputError
from unbraid.cli.replay import replay
from unbraid.formats import skipped, source
from unbraid.formats.files import unpacking
from unbraid.formats.files.series import series_of
from unbraid.formats.finding import find_logs, read_file

SAID = "[10:00] <ana> hi\n"
DAYS = [date(2024, 12, 31), date(2025, 1, 1), date(2025, 3, 13)]


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        text = json.dumps(content) if isinstance(content, list | dict) else content
        (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return folder


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as packed:
        for name, content in files.items():
            packed.writestr(name, content)
    return path


@pytest.mark.parametrize(
    "layout",
    [
        "%Y/%m/#shed_%Y%m%d.log.txt",
        "%Y/%Y-%m/#shed.%Y-%m-%d.log",
        "%Y/%B/#shed-%Y-%m-%d.log",
        "%Y/%m/%d/#shed.%Y-%m-%d.log",
        "%Y/#shed/%Y-%m-%d.log",
        "%Y/%m/%d/#shed.txt",
        "%Y/libera/#shed.%m-%d.log",
        "%Y/%m/#shed.%d.log",
        "logs-%Y/#shed_%Y%m%d.log",
        "#shed/%Y-%m/%d.log",
        "#shed/%Y%m/%d.log",
        "#shed/%Y/%B/%d.log",
        "#shed/%Y/%m-%b/%d.log",
        "#shed/%Y/%m-%d.txt",
        "#shed/%Y/%m/%m-%d.txt",
        "#shed/%Y/%m/%Y%m%d",
        "#shed/%d-%m-%Y.log",
        "#shed/%m-%d-%Y.log",
        "#shed.log.%d%b%Y",
        "#shed.log.%Y%m%d",
        "#shed.log.%Y-%m-%d.gz",
    ],
)
def test_daily_files_are_one_channel_however_they_are_laid_out(tmp_path, layout):
    messages = read_file(write(tmp_path, {day.strftime(layout): SAID for day in DAYS}))
    assert [each.time.date() for each in messages] == DAYS
    assert {each.key for each in messages} == {messages[0].key}
    assert messages[0].channel == "#shed"


@pytest.mark.parametrize(
    "layout", ["#shed.%Y-%m.log", "#shed/%Y/%B.log", "%Y/%m/#shed.log", "%Y/#shed.log", "#shed-%Y"]
)
def test_monthly_and_yearly_files_are_one_channel(tmp_path, layout):
    messages = read_file(write(tmp_path, {day.strftime(layout): SAID for day in DAYS[:2]}))
    assert [(each.channel, each.id) for each in messages] == [
        ("#shed", "0"),
        ("#shed", "2025-01-01/0"),
    ]


def test_names_that_merely_end_in_a_year_are_not_joined(tmp_path):
    messages = read_file(write(tmp_path, {"room-2023.log": SAID, "room-2024.log": SAID}))
    assert [(m.channel, m.id, m.time.year) for m in messages] == [
        ("room-2023", "0", 1970),
        ("room-2024", "0", 1970),
    ]


def test_other_channels_and_a_lone_year_stay_as_they_are(tmp_path):
    names = ["a/2025/01-01.log", "b/2025/01-01.log", "bug-2024.log"]
    messages = read_file(write(tmp_path, dict.fromkeys(names, SAID)))
    assert [(m.channel, m.time.year) for m in messages] == [
        ("bug-2024", 1970),
        ("a", 2025),
        ("b", 2025),
    ]


@given(st.lists(st.sampled_from([*"/-._#x\u017f", "2025", "03", "3", "31", "Mar", "ep", ".log"])))
def test_any_path_has_a_named_series_or_none(pieces):
    found = series_of(PurePath("".join(pieces)), is_day_first=True)
    assert not found or found[0].channel


def test_odd_files_cost_nothing_else_and_are_reported_once_at_the_end(tmp_path, capsys):
    cut = gzip.compress(b"[10:00] <bo> before\n" + b"\n" * 50_000)[:-9]
    files = {f"#{name}/2025-03-04.log": "No talk today." for name in "ab"}
    files |= {"#a/2025-03-05.log": SAID, "#c.log.gz": cut, "d.zip": "x", "e.json": {"a": 1}}
    files["f.csv"] = "time,nick,text\n3000,a,wrong\n2000,a,wrong\n1000,a,wrong"
    (write(tmp_path, files) / "gone.log").symlink_to("nowhere")
    with pytest.warns(UserWarning, match="skipped") as caught:
        replay([tmp_path], output="jsonl", model="previous")
    texts = [json.loads(line)["text"] for line in capsys.readouterr().out.splitlines()]
    assert texts == ["before", "hi"]
    counts = sorted(str(each.message).split("(")[0] for each in caught)
    assert counts == [*["skipped 1 file"] * 4, "skipped 1 file ending", "skipped 2 file"]


def test_many_files_with_one_flaw_get_one_warning(tmp_path):
    write(tmp_path, {f"{name}.log": b"[10:00] <ana> caf\xe9" for name in "abc"})
    with pytest.warns(UserWarning, match="a.log: .* not UTF-8.* 2 more file") as caught:
        assert len(read_file(tmp_path)) == 3
    assert len(caught) == 1


def test_a_folder_with_nothing_readable_is_an_error_beside_a_good_log(tmp_path):
    write(tmp_path, {"a.log": SAID, "junk/b.log": "dear diary"})
    with pytest.warns(UserWarning, match="skipped"), pytest.raises(InputError, match="junk: none"):
        replay([tmp_path / "a.log", tmp_path / "junk"], model="previous")


def test_a_damaged_member_costs_no_other(tmp_path):
    path = zipped(tmp_path / "a.zip", {"a.log": SAID, "b.log": SAID})
    path.write_bytes(path.read_bytes()[:35] + b"\xff\xff" + path.read_bytes()[37:])
    with pytest.warns(UserWarning, match=r"damaged.*a\.log"):
        assert [each.channel for each in read_file(path)] == ["b"]


def test_the_report_is_short_and_safe_for_a_terminal():
    notes = skipped.Skipped()
    for number in range(1, 50):
        notes.add("file", "\x1b[2J" * 999, "x" * number)
    with pytest.warns(UserWarning, match="skipped") as caught:
        notes.report()
    lines = [str(each.message) for each in caught]
    assert (len(lines), lines[-1]) == (11, "skipped 39 more, for other reasons")
    assert all(line.isprintable() and len(line) < 500 for line in lines)


@pytest.mark.filterwarnings("error::UserWarning")
def test_only_the_chat_of_a_slack_export_is_read(tmp_path):
    day = [{"type": "message", "user": "U1", "ts": "1741132310.000100", "text": "hi"}]
    files = {f"{name}/2025-03-04.json": day for name in ("2024", "D01", "t├╢pferei")}
    files |= {"users.json": [{"id": "U1", "name": "ana"}], "dms.json": [], "new_list.json": [1]}
    files |= {"2024/canvas_in_the_conversation.json": [{"id": "F1"}], "C1/F1-sent.log": SAID}
    files["C1.json"] = {"channel_id": "C1", "name": "shed", "messages": day}
    assert [(each.channel, each.speaker) for each in read_file(write(tmp_path, files))] == [
        (name, "ana") for name in ("#shed", "#2024", "#D01", "#töpferei")
    ]
    assert read_file(tmp_path / "C1.json")[0].speaker == "ana"


def test_a_zip_that_does_not_flag_its_names_as_utf8_is_read_as_utf8(tmp_path):
    path = zipped(tmp_path / "a.zip", {"tXXpferei.log": SAID})
    path.write_bytes(path.read_bytes().replace(b"XX", "ö".encode()))
    assert read_file(path)[0].channel == "töpferei"


def test_whatsapp_chats_and_zoom_meetings_get_their_own_names(tmp_path):
    zipped(tmp_path / "WhatsApp Chat - Shed.zip", {"_chat.txt": "", "00000003-rota.csv": ""})
    names = [f"2025-03-0{n} 10.00.00 Glaze 81234567890/meeting_saved_chat.txt" for n in (4, 5)]
    names += ["WhatsApp Chat with Class 2024.txt", "Chat de WhatsApp con Class 2025.txt"]
    logs = find_logs([write(tmp_path, dict.fromkeys([*names, "DOC-20250304-WA0001.txt"], ""))])
    assert [log.channel for log in logs] == [
        "Class 2025",
        "Shed",
        "Class 2024",
        "Glaze 2025-03-04 10.00",
        "Glaze 2025-03-05 10.00",
    ]
    assert next(iter(logs[-1].files)).date() == date(2025, 3, 5)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (gzip.compress(SAID.encode() + b" " * 900_000), "unpacks to over 200 times"),
        (SAID + "\n" * 200, "lines in a row are empty"),
        ("\n" * 2000 + SAID, "lines in a row are empty"),
        ("time,nick,text\n" + ",,\n" * 200, "lines in a row are empty"),
        ("time,nick,text\n" + "x,,\n" * 200, "records in a row cannot be read"),
        ("[" + "{}," * 200 + "{}]", "empty or tiny values"),
    ],
    ids=range(6),
)
def test_a_flood_of_nothing_is_refused(monkeypatch, content, complaint):
    monkeypatch.setattr(unpacking, "FREE_BYTES", 100)
    monkeypatch.setattr(source, "FREE_VALUES", 100)
    monkeypatch.setattr(source, "MAX_BLANK_LINES", 100)
    monkeypatch.setattr("unbraid.formats.rows.MAX_BLANK_LINES", 100)
    monkeypatch.setattr(skipped, "MAX_IN_A_ROW", 100)
    with pytest.raises(InputError, match=complaint):
        read(content, "a.txt")


def test_a_member_that_unpacks_too_far_is_skipped_unopened(tmp_path, monkeypatch):
    monkeypatch.setattr(unpacking, "FREE_BYTES", 100)
    path = zipped(tmp_path / "a.zip", {"a.log": "\n" * 100_000, "b.log": SAID})
    with pytest.warns(UserWarning, match=r"unpacks to over.*a\.log"):
        assert [each.channel for each in read_file(path)] == ["b"]
