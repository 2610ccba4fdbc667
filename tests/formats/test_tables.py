import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.formats.reading import read
from unbraid import InputError

CLEAN = 'time,speaker,text\n2025-03-14 23:52,ana,"one, two"\n2025-03-14 23:53,bo,déjà\n'


def summary(content, **options):
    return [(f"{m.time:%F %R}", m.speaker, m.text) for m in read(content, "chat.csv", **options)]


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeffsep=;\r\nTime;Speaker;Text\r\n"
        "14.03.2025 23:52;ana;one, two\r\n14.03.2025 23:53;bo;déjà",
        "Our chat,,\n,,\nAuthor,Content,Date\n"
        'ana,"one, two",3/14/25 11:52 PM\n,,\nbo,déjà,14 Mar 2025 23:53',
        "Date\tTime\tUser Name\tMessage\n"
        "2025-03-14\t23:52\tana\tone, two\n2025-03-14\t23:53\tbo\tdéjà",
        'ts, nick, body\n1741996320, ana, "one, two"\nts, nick, body\n1741996380000, bo, déjà,',
    ],
    ids=range(4),
)
def test_a_table_saved_another_way_reads_the_same(saved):
    assert summary(saved) == summary(CLEAN)
    assert summary(CLEAN)[0] == ("2025-03-14 23:52", "ana", "one, two")


@pytest.mark.parametrize(
    "when",
    [
        "2025-03-04,10:00:00.123456",
        "20250304,11:00 +0100",
        "2025-03-04,10 AM",
        "2025-03-04,1000",
        "2025-03-04,1741082400",
        "2025-03-04,2025-03-04T10:00",
    ],
)
def test_a_date_and_a_time_can_have_a_column_each(when):
    assert summary(f"date,time,nick,text\n{when},ana,hi")[0][0] == "2025-03-04 10:00"


@pytest.mark.parametrize("time", ["9.30", "13.10.07", "0.548611111"])
def test_a_time_of_day_with_dots_is_not_taken_for_a_date_or_for_seconds(time):
    with pytest.raises(InputError, match=r"line 2: cannot read the time .*--time-format"):
        summary(f"date,time,nick,text\n2025-03-04,{time},ana,hi")


def test_a_time_format_covers_both_columns():
    table = "date,time,nick,text\n4.3.2025,9.30,ana,hi"
    assert summary(table, time_format="%d.%m.%Y %H.%M")[0][0] == "2025-03-04 09:30"


def test_an_id_that_a_spreadsheet_has_rounded_is_refused():
    with pytest.raises(InputError, match=r"line 2: a spreadsheet has rounded the id 1\.2"):
        summary("id,time,nick,text\n1.20168E+18,10:00,ana,hi")


def test_a_stray_quotation_mark_between_tabs_swallows_no_rows():
    with pytest.warns(UserWarning, match="a quotation mark .* line 2"):
        rows = summary('time\tnick\ttext\n10:00\tana\t"open\n10:01\tbo\tit is 27"')
    assert rows == [("1970-01-01 10:01", "bo", 'it is 27"')]


@pytest.mark.parametrize(
    "odd", ['10:01,bo,"never closed', "soon,bo,x", "10:01,bo,one, two", "10:01,bo,caf\udce9"]
)
def test_one_odd_row_costs_no_other(odd):
    table = f'time,nick,text\n10:00,ana,"a\nb"\n{odd}\n10:02,cy,kept\n10:03,di,"so, too"'
    with pytest.warns(UserWarning, match="skipped 1 row.*chat.csv, line 4"):
        messages = read(table.encode(errors="surrogateescape"), "chat.csv")
    assert [(m.id, m.text) for m in messages] == [("1", "a\nb"), ("4", "kept"), ("5", "so, too")]


@pytest.mark.parametrize(("last", "first"), [("13/04/2025", "04-01"), ("04/13/2025", "01-04")])
def test_a_later_date_settles_the_order_of_day_and_month(last, first):
    rows = summary(f"time,nick,text\n01/04/2025 10:00,a,1\n04/04/2025,b,2\n{last} 10:00,c,3")
    assert [row[0][5:10] for row in rows] == [first, "04-04", "04-13"]


def test_columns_can_be_named_and_can_state_replies():
    table = "When,Who,Said,ID,Reply to,Room\n10:00,ana,hi,7.0,,shed\n10:01,bo,yo,8,7,shed"
    _, reply = read(table, columns={"time": "when", "speaker": "Who", "text": "Said"})
    assert (reply.channel, reply.id, reply.reply_to, reply.time.minute) == ("shed", "8", "7", 1)


def test_one_plain_date_settles_the_order_of_day_and_month():
    table = "time,speaker,text\n31/03/2025 10:00,ana,a\n01/04/2025 10:00,bo,b"
    assert summary(table)[1][0] == "2025-04-01 10:00"


@pytest.mark.parametrize(
    ("rows", "complaint"),
    [
        ("01/02/2025 10:00,ana,hi", "line 2: .* day or the month .*--time-format"),
        ("45720.99,ana,hi", "line 2: a spreadsheet"),
        ("1.74E+09,ana,hi", "line 2: a spreadsheet"),
        ("10:00 PQT,ana,hi", "line 2: cannot read the time"),
        (f"10:{10**40},ana,hi", "line 2: cannot read the time"),
        ("2025-03-04 10:00 +99:00,ana,hi", "line 2: cannot read the time"),
        ("02:20.2,ana,hi", "line 2: cannot read the time"),
        ("25-03-04 10:00,ana,hi", "line 2: cannot read the time"),
        ("2025-03-04 13.10,ana,hi", "line 2: cannot read the time"),
        ("20250304131007,ana,hi", "line 2: cannot read the time"),
        ("202503041310,ana,hi", "line 2: cannot read the time"),
        (",ana,hi", "line 2: it has no time"),
        ("10:00,ana,one, two", "line 2: it has more cells"),
        ('10:01,bo,"never closed', "line 2: a quotation mark"),
        ("3000,ana,c\n2000,ana,b\n1000,ana,a", "line 4: the rows are newest first"),
        ("10:00,ana,caf\udce9", "line 2: this is not UTF-8"),
    ],
)
def test_what_is_ambiguous_or_broken_is_refused_with_its_cause(rows, complaint):
    with pytest.raises(InputError, match=complaint):
        summary(f"time,speaker,text\n{rows}".encode(errors="surrogateescape"))


@given(
    st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0\r")), min_size=1),
    st.sampled_from(",;\t"),
)
def test_any_text_that_a_spreadsheet_writes_comes_back(texts, delimiter):
    rows = [("time", "speaker", "text"), *((1e9, "ana", text) for text in texts)]
    csv.writer(table := io.StringIO(), delimiter=delimiter).writerows(rows)
    assert [text for _, _, text in summary(table.getvalue())] == [text.strip() for text in texts]


@pytest.mark.parametrize("empty", ["", "NULL", "\\N", "NaN", "None"])
def test_a_databases_empty_cell_states_no_reply(empty):
    table = f"time,speaker,text,id,reply_to\n1,ana,a,7,{empty}\n2,bo,b,8,7"
    assert [each.reply_to for each in read(table, "chat.csv")] == [None, "7"]


def test_rows_need_be_in_order_only_within_a_channel():
    table = "time,speaker,text,channel\n3,ana,a,#a\n2,bo,b,#b\n1,cy,c,#c"
    assert [each.text for each in read(table, "chat.csv")] == ["a", "b", "c"]
