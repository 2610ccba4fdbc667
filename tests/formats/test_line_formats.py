import gzip
import json
import os
from pathlib import Path

import pytest

from tests.formats.reading import read
from unbraid import InputError
from unbraid.formats.finding import find_logs, read_file

#: In each log, ana asks at 23:59 on 31 December 2024, cy joins, bo acts, and bo answers next day.
LOGS = {
    "irssi": """--- Log opened Tue Dec 31 23:50:04 2024
23:59 <@ana> is the \x02kiln\x02 free?
23:59 -!- cy [~c@host] has joined #shed
23:59  * bo looks
--- Day changed Wed Jan 01 2025
00:01 < bo> 12:00 <is> fine
--- Log closed Wed Jan 01 00:10:10 2025""",
    "weechat": """2024-12-31 23:59:00\t@ana\tis the kiln free?
2024-12-31 23:59:00\t-->\tcy (~c@host) has joined #shed
2024-12-31 23:59:00\t *\tbo looks
2025-01-01 00:01:00.000000Z\tbo\t12:00 <is> fine""",
    "znc": """[23:59:00] <ana> is the \x0304kiln\x03 free?
[23:59:00] *** Joins: cy (~c@host)
[23:59:00] * bo looks
[00:01:00] <bo> 12:00 <is> fine""",
    "hexchat": """**** BEGIN LOGGING AT Tue Dec 31 23:50:04 2024

Dec 31 23:59:00 <ana>\tis the kiln free?
Dec 31 23:59:00 *\tcy (~c@host) has joined
Dec 31 23:59:00 * bo looks
Jan 01 00:01:00 <bo> 12:00 <is> fine""",
    "limnoria": """2024-12-31T23:59:00  <ana> is the kiln free?
2024-12-31T23:59:00  *** cy <cy!~c@host> has joined #shed
2024-12-31T23:59:00  * bo looks
2025-01-01T00:01:00  <bo> 12:00 <is> fine""",
    "thelounge": """[2024-12-31T23:59:00.000Z] <@ana> is the kiln free?
[2024-12-31T23:59:00.000Z] *** cy (~c@host) joined
[2024-12-31T23:59:00.000Z] * +bo looks
[2025-01-01T01:01:00.000+01:00] <bo> 12:00 <is> fine""",
}


def summary(messages):
    return [(each.kind, each.speaker, each.text) for each in messages]


@pytest.mark.parametrize("name", LOGS)
def test_each_programs_log_is_known_by_its_content(name):
    question, join, action, answer = messages = read(LOGS[name], "2024-12-31.log")
    assert summary([question, action, answer]) == [
        ("message", "ana", "is the kiln free?"),
        ("action", "bo", "looks"),
        ("message", "bo", "12:00 <is> fine"),
    ]
    assert (join.kind, join.speaker, "has joined" in join.text) == ("system", "cy", True)
    assert [f"{each.time:%F %H:%M}" for each in (question, answer)] == [
        "2024-12-31 23:59",
        "2025-01-01 00:01",
    ]
    assert read(LOGS[name], "2024-12-31.log", format=name) == messages
    assert read(gzip.compress(LOGS[name].encode()), "2024-12-31.log.gz") == messages


@pytest.mark.parametrize("name", LOGS)
def test_with_no_date_in_its_path_or_at_its_top_it_still_reads(name):
    headless = "\n".join(line for line in LOGS[name].split("\n") if line[:3] not in ("---", "***"))
    first, *_, last = messages = read(headless, "moved.txt")
    assert summary(messages) == summary(read(LOGS[name]))
    assert (last.time - first.time).total_seconds() == 120


@pytest.mark.parametrize(
    "log",
    [
        "2025-03-04 10:00:00\tana\tone\ntwo\n2025-03-04 10:00:01\tbo\t| three",
        "[2025-03-04T10:00:00Z] <ana> one\n[2025-03-04T10:00:00Z] | two\n"
        "[2025-03-04T10:00:01Z] <bo> | three",
    ],
)
def test_a_message_can_go_on_over_several_lines(log):
    assert [(each.id, each.text) for each in read(log)] == [("0", "one\ntwo"), ("2", "| three")]


def test_only_a_named_relays_messages_are_credited_to_others():
    log = "[10:00] <Bridge> <tavvo> hi\n[10:00] <bridge> [slack] <@oz> yo\n[10:00] <ana> <tavvo> hi"
    assert [each.speaker for each in read(log)] == ["Bridge", "bridge", "ana"]
    assert summary(read(log, relays={"bridge"})) == [
        ("message", "tavvo", "hi"),
        ("message", "oz", "yo"),
        ("message", "ana", "<tavvo> hi"),
    ]


def test_a_users_own_pattern_reads_the_time_speaker_and_text():
    log, pattern = (
        "04/03/25, 23:52 - Ana L: hi: all",
        r"(?P<time>.+?) - (?P<speaker>.+?): (?P<text>.*)",
    )
    (message,) = read(log, pattern=pattern, time_format="%d/%m/%y, %H:%M")
    assert (f"{message.time:%F %R}", message.speaker, message.text) == (
        "2025-03-04 23:52",
        "Ana L",
        "hi: all",
    )
    for wrong, complaint in (
        (pattern, "line 1: .*--time-format"),
        ("(", "--pattern"),
        (".", "groups"),
    ):
        with pytest.raises(InputError, match=complaint):
            read(log, pattern=wrong)


@pytest.mark.parametrize("junk", [3, 100_000])
def test_a_log_that_starts_well_and_is_mostly_something_else_is_refused(junk):
    with pytest.raises(InputError, match=r"line 2: most lines .* 'dear diary'"):
        read("[10:00] <ana> hi\n" + "dear diary\n" * junk)


def test_a_gzip_that_is_cut_short_says_so():
    with pytest.raises(InputError, match="cut short"):
        read(gzip.compress(LOGS["znc"].encode())[:-9])


@pytest.mark.parametrize(
    "layout",
    [
        "#shed/2025-03-{}.log",
        "2025/03/{}/#shed.txt",
        "#shed_202503{}.log.gz",
        "#shed/2025/03/{}.log",
        "#shed/2025/2025-03-{}.log",
        "#shed.log-202503{}",
    ],
)
def test_a_folder_of_days_is_one_channel_whose_ids_hold_as_it_grows(tmp_path, layout):
    def write(day):
        (path := tmp_path / layout.format(day)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"[10:00] <ana> day {day}\n")

    write("09")
    first = read_file(tmp_path)
    for day in ("11", "10"):
        write(day)
    (log,), days = find_logs([tmp_path]), read_file(tmp_path)
    assert [(each.id, each.time.day) for each in days] == [
        ("0", 9),
        ("2025-03-10/0", 10),
        ("2025-03-11/0", 11),
    ]
    assert (log.channel, days[:1], {each.key for each in days}) == ("#shed", first, {first[0].key})


def test_a_folders_copies_attachments_and_other_files_are_left_out(tmp_path):
    for name, text in {
        "#a/2025-03-04.log": "[10:00] <ana> one",
        "#a/2025-03-04.log.gz": "[10:00] <ana> one",
        "#b.log.1": "[10:00] <ana> two",
        "chat/files/sent.log": "[10:00] <ana> attached",
        "chat/result.json": '{"name": "c", "messages": []}',
        "notes.txt": "dear diary",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    with pytest.warns(UserWarning, match="skipped") as caught:
        assert sorted((m.channel, m.text) for m in read_file(tmp_path)) == [
            ("#a", "one"),
            ("#b", "two"),
        ]
    assert len(caught) == 2


def test_every_sample_of_the_same_chat_reads_alike():
    folder = Path(os.environ.get("UNBRAID_CORPUS", "none")).parent / "formats" / "same-chat"
    if not folder.is_dir():
        pytest.skip("no formats/same-chat beside the corpus")
    expected = list(map(json.loads, (folder / "expected.jsonl").read_text("utf-8").splitlines()))
    for sample in filter(Path.is_dir, folder.iterdir()):
        said = [m for m in read_file(sample) if m.kind == "message"]
        assert [{"speaker": m.speaker, "text": m.text} for m in said] == expected, sample.name
        assert len({each.key for each in said}) == 1


def test_rotated_logs_are_read_oldest_first(tmp_path):
    names = ["#a.log.10.gz", "#a.log.2", "#a.log.1", "#a.log", "#b.log-20250304", "#b.log"]
    for name in names:
        (tmp_path / name).write_text(f"[10:00] <ana> {name}")
    assert [each.text for each in read_file(tmp_path)] == names


def test_a_linked_folder_is_read_once(tmp_path):
    for name in ("logs", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "elsewhere" / "#a.log").write_text("[10:00] <ana> one")
    (tmp_path / "elsewhere" / "back").symlink_to(tmp_path / "logs")
    (tmp_path / "logs" / "link").symlink_to(tmp_path / "elsewhere")
    assert [each.text for each in read_file(tmp_path / "logs")] == ["one"]
