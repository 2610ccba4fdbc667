import warnings
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.chat import write_labelled
from tests.formats.reading import read
from unbraid import InputError
from unbraid.formats.finding import find_logs, read_file
from unbraid.formats.labels.annotations import read_labelled

LOG = "[23:58] <ana> is the kiln free?\n=== cy has joined #shed\n[00:01] <bo> ana: déjà\n"


@pytest.mark.parametrize(
    ("line", "kind", "speaker", "text"),
    [
        ("[03:41] <ana> is it <b>on</b>?", "message", "ana", "is it <b>on</b>?"),
        ("[03:41] <ana>", "message", "ana", ""),
        ("[03:41] <bur[n] er> hm", "message", "bur[n] er", "hm"),
        ("[03:41] <ana> \x0304,12red\x03 \x0212\x0f", "message", "ana", "red 12"),
        ("[03:41] <ana> a\x0cb\x1cc\u2028d", "message", "ana", "a\x0cb\x1cc\u2028d"),
        ("\x1b[32m[03:41] <ana> hi\x1b[0m", "message", "ana", "hi"),
        ("[03:42]  * bo waves", "action", "bo", "waves"),
        ("[03:42]  * bo", "action", "bo", ""),
        ("=== bo waves", "action", "bo", "waves"),
        ("=== cy [~c@host]  has joined #shed", "system", "cy", "[~c@host]  has joined #shed"),
        ("=== cy is now known as di", "system", "cy", "is now known as di"),
        ("=== cy entered the room.", "system", "cy", "entered the room."),
        ("=== mode/#shed [+o cy]  by di", "system", "", "mode/#shed [+o cy]  by di"),
        ("shed 2018-05-29 [21:20:37] <ana>\t hi ", "message", "ana", "hi"),
        ("shed 2018-05-29 [21:20:37] -kiln- 900", "message", "kiln", "900"),
        ("shed 2018-05-29 === cy is now known as di", "system", "cy", "is now known as di"),
    ],
)
def test_each_form_of_line_is_read(line, kind, speaker, text):
    (message,) = read(line)
    assert (message.kind, message.speaker, message.text) == (kind, speaker, text)


@pytest.mark.parametrize(
    ("shown", "meant"),
    [
        (["23:59", "00:01"], ["19 23:59", "20 00:01"]),
        (["12:59", "01:00", "11:59", "12:00"], ["19 12:59", "19 13:00", "19 23:59", "20 00:00"]),
        (["10:01", "10:00"], ["19 10:01", "19 10:00"]),
        (["02:58", "02:01"], ["19 02:58", "19 02:01"]),
        (["10:00", "09:00"], ["19 10:00", "20 09:00"]),
        (["11:59 AM", "12:01 PM", "1:00 pm"], ["19 11:59", "19 12:01", "19 13:00"]),
    ],
)
def test_clocks_wrap_at_midnight_and_at_noon(shown, meant):
    messages = read("".join(f"[{time}] <ana> hi\n" for time in shown))
    assert [f"{message.time:%d %H:%M}" for message in messages] == meant


def test_a_system_line_takes_the_time_of_its_neighbour():
    messages = read(f"=== di has joined #shed\n{LOG}")
    assert [f"{message.time:%H:%M}" for message in messages] == ["23:58"] * 3 + ["00:01"]


@pytest.mark.parametrize(
    "saved",
    [
        LOG.replace("\n", "\r\n"),
        LOG.replace("\n", "\r"),
        "\ufeff" + LOG,
        LOG.strip(),
        LOG + "\n \n",
    ],
)
def test_a_log_saved_another_way_reads_the_same(saved):
    assert read(saved) == read(LOG)


def test_an_odd_path_does_no_harm():
    last = read(LOG, "9999-12-31/caf\udce9.log")[-1]
    assert (last.channel, last.time.year) == ("caf\ufffd", 1970)


def test_blank_lines_keep_their_numbers():
    assert [message.id for message in read(LOG.replace("\n", "\n\n"))] == ["0", "2", "4"]


def test_one_latin_1_line_harms_no_other():
    with pytest.warns(UserWarning, match="1 line.* not UTF-8; the first is line 1"):
        messages = read(b"[23:57] <di> caf\xe9\n" + LOG.encode())
    assert (messages[0].text, messages[-1].text) == ("caf\ufffd", "ana: déjà")


def test_a_title_is_kept_as_a_system_line_with_a_warning():
    with pytest.warns(UserWarning, match="1 line.*first is line 1"):
        title, *rest = read(f"Log of #shed\n{LOG}")
    assert (title.kind, title.text, len(rest)) == ("system", "Log of #shed", 3)


def test_a_log_keeps_its_identity_as_it_grows_and_shares_it_with_no_other():
    origin = read(LOG)[0].origin
    assert read(LOG + "[00:02] <ana> ok\n", "moved/2016-12-19.txt")[0].origin == origin
    assert read(LOG, "2016-12-20.txt")[0].origin != origin
    assert read(LOG.replace("kiln", "wheel"))[0].origin != origin


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("Dear diary\nit rained\n", "line 1: most lines .* 'Dear diary'"),
        (LOG.encode("utf-16"), "line 1: this is not UTF-8"),
        ("shed 2018-02-30 [10:00] <ana> hi\n", "line 1: 2018-02-30 is not a date"),
        ("shed 9999-12-31 [10:00] <ana> hi\n", "line 1: the year must be"),
    ],
    ids=["prose", "utf-16", "date", "year"],
)
def test_what_is_not_a_log_is_refused_with_the_place(content, complaint):
    with pytest.raises(InputError, match=complaint):
        read(content)


@given(st.lists(st.tuples(st.from_regex(r"\w{1,9}", fullmatch=True), st.text()), min_size=1))
def test_any_chat_keeps_its_speakers_and_line_numbers(chat):
    lines = (f"[10:00] <{nick}> {text}".replace("\n", "").replace("\r", "") for nick, text in chat)
    messages = read("\n".join(lines))
    assert [(int(each.id), each.speaker) for each in messages] == [
        (number, nick) for number, (nick, _) in enumerate(chat)
    ]


@given(
    st.lists(st.binary(max_size=9) | st.sampled_from([b"[10:00] ", b"<a> ", b"=== ", b"\n", b"{"]))
)
def test_any_bytes_are_read_in_order_or_refused_cleanly(pieces):
    with suppress(InputError), warnings.catch_warnings(action="ignore"):
        numbers = [int(message.id) for message in read(b"".join(pieces))]
        assert numbers == sorted(set(numbers))


def test_a_folder_stands_for_one_copy_of_each_log(tmp_path):
    for name in (
        "a.ascii.txt",
        "a.raw.txt",
        "a.annotation.txt",
        "a.questions.txt",
        "b.ascii.txt",
        "LICENSE.txt",
    ):
        (tmp_path / name).touch()
    assert [log.name for log in find_logs([tmp_path])] == [
        f"{tmp_path}/{n}" for n in ("a.raw.txt", "b.ascii.txt")
    ]


@pytest.mark.filterwarnings("error::UserWarning")
def test_every_line_of_the_corpus_is_understood(corpus):
    for path in corpus.glob("*/*.raw.txt"):
        numbers = [int(message.id) for message in read_file(path)]
        assert numbers == list(range(path.read_bytes().count(b"\n"))), path.name


def test_questions_are_read_from_beside_the_annotation(tmp_path):
    write_labelled(tmp_path, "day")
    (tmp_path / "day.questions.txt").write_bytes(b"# title\r\n0 Solved 3\r\n\r\n7 open -\r\n9\r\n")
    assert read_labelled(tmp_path)[0].questions == {0, 7, 9}
    (tmp_path / "day.questions.txt").write_text("0 3 -\n")
    with pytest.raises(InputError, match=r"questions\.txt, line 1: expected 'LINE STATUS ANSWER'"):
        read_labelled(tmp_path)


@pytest.mark.parametrize("error", ["#N/A", "#REF!", "#DIV/0!", "#NAME?"])
@pytest.mark.parametrize(("kind", "rest"), [("questions", "open\t-"), ("annotation", "0\t-")])
def test_a_spreadsheets_error_is_not_taken_for_a_comment(tmp_path, error, kind, rest):
    write_labelled(tmp_path, "day")
    (tmp_path / f"day.{kind}.txt").write_text(f"#TODO check\n{error}\t{rest}\n")
    with pytest.raises(InputError, match=rf"{kind}\.txt, line 2: expected"):
        read_labelled(tmp_path)
