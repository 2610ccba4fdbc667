"""Statistics and the digest. The statuses are marked, so that no figure depends on the model."""

import json
from datetime import timedelta

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace

from tests.chat import START
from tests.cli.command import unbraid
from tests.databases import on_both
from tests.threads.shed import KEY, linked
from unbraid.config.threads import ThreadSettings
from unbraid.storage.marks import Mark, set_mark
from unbraid.threads.digest import digest
from unbraid.threads.markdown import as_markdown
from unbraid.threads.period import Period
from unbraid.threads.queries import Threads
from unbraid.threads.stats import stats_of

DAY = 24 * 60
#: Each line has its minutes after START (a Sunday at 10:00), a speaker, a text and a parent.
CHAT = [
    (0, "ana", "why do my mugs have pinholes?", None),
    (2, "cy", "ana: fire the bisque hotter", 0),
    (5, "bo", "how do I book the big kiln?", None),
    (15, "cy", "bo: write your name in the rota", 2),
    (16, "KilnBot", "the kiln is at 900 degrees", None),
    (DAY + 60, "di", "why does my wheel hum?", None),
    (31 * DAY, "ed", "which cone should I use for stoneware?", None),
    (31 * DAY + 60, "bo", "ed: use cone six", 6),
]


@pytest.fixture
def threads(store):
    for (minutes, *_), each in zip(CHAT, linked([line[1:] for line in CHAT]), strict=True):
        time = START + timedelta(minutes=minutes)
        store.add([replace(each, message=replace(each.message, time=time), clock=time.timestamp())])
    marks = {1: Mark("solved", 2), 3: Mark("answered", 4), 6: Mark("open"), 7: Mark("solved", 8)}
    for number, mark in marks.items():
        set_mark(store.database, number, mark)
    return Threads(store, ThreadSettings())


@on_both
def test_statistics_count_questions_answers_hours_and_helpers(threads):
    (whole,) = stats_of(threads, KEY, Period.ALL, None, None)
    assert whole.to_dict() == KEY._asdict() | {
        "start": "2026-03-01T10:00:00Z",
        "end": "2026-04-01T12:00:00Z",
        "messages": 7,
        "questions": 4,
        "open": 1,
        "answered": 1,
        "solved": 2,
        "answered_share": 0.75,
        "solved_share": 0.5,
        "median_seconds_to_answer": 600,
        "messages_by_hour": [0] * 10 + [5, 2] + [0] * 12,
        "busy_hours": [10, 11],
        "helpers": [{"name": "cy", "answers": 2}, {"name": "bo", "answers": 1}],
    }


@on_both
def test_an_ignored_nicks_questions_are_not_counted(threads, store):
    ignoring = Threads(store, ThreadSettings(ignore=["Di", "ed"]))
    (whole,) = stats_of(ignoring, KEY, Period.ALL, None, None)
    assert whole.statuses == {"solved": 1, "answered": 1}
    assert list(stats_of(ignoring, KEY._replace(channel="#none"), Period.ALL, None, None)) == []


@pytest.mark.parametrize(
    ("by", "since", "expected"),
    [
        (Period.YEAR, None, [("01-01", 4)]),
        (Period.MONTH, None, [("03-01", 3), ("04-01", 1)]),
        (Period.WEEK, None, [("02-23", 2), ("03-02", 1), ("03-30", 1)]),
        (Period.DAY, START + timedelta(minutes=1), [("03-01", 1), ("03-02", 1), ("04-01", 1)]),
    ],
)
def test_a_question_counts_in_the_period_in_which_it_was_asked(threads, by, since, expected):
    periods = stats_of(threads, KEY, by, since, None)
    assert [(f"{each.start:%m-%d}", each.questions) for each in periods] == expected


def test_a_digest_has_the_periods_open_questions_and_conversations_with_their_answers(threads):
    assert list(digest(threads, KEY, "#help", START, START + timedelta(days=2))) == [
        "# \\#help",
        "",
        "From 2026-03-01 10:00 to 2026-03-03 10:00 UTC: 2 conversations, 1 open question.",
        "",
        "## Open questions",
        "",
        "- \\[6\\] di, 2026-03-02 11:00: why does my wheel hum?",
        "",
        "## Conversations",
        "",
        "- \\[1\\] **why do my mugs have pinholes?** — 2026-03-01 10:00 · ana, cy · 2 messages · "
        "solved",
        "  - Answer by cy: ana: fire the bisque hotter",
        "- \\[3\\] **how do I book the big kiln?** — 2026-03-01 10:05 · bo, cy · 2 messages · "
        "answered",
        "  - Answer by cy: bo: write your name in the rota",
        "",
    ]
    assert "1 conversation, 0 open" in list(digest(threads, KEY, "#help", None, None))[2]


@pytest.mark.parametrize(
    "text",
    ["<b>a</b> &amp;", "![a](http://x.test) <http://x.test>", "**a** _b_ `c` ~~d~~ \\*", "a | b #"],
)
def test_chat_stays_text_in_markdown(text):
    (_, line, _) = MarkdownIt("js-default", {"html": True}).parse(f"x {as_markdown(text)}")
    assert [(each.type, each.content) for each in line.children] == [("text", f"x {text}")]
    assert "\n" not in as_markdown(f"{text}\n# heading")


@pytest.mark.slow
def test_the_terminal_gives_statistics_a_digest_and_older_open_questions(threads, database):
    def run(*arguments, **options):
        return unbraid(*arguments, "--db", database, **options)

    assert run("stats", "--until", "2026-03-02").stdout.splitlines() == [
        "#help",
        "2026-03-01 10:00 to 2026-03-01 11:00: 4 messages, 2 questions",
        "  100% answered, 50% solved, 0 still open",
        "  Median time to a first answer: 6 min",
        "  Busiest hours (UTC): 10:00",
        "  Most answers: cy (2)",
    ]
    months = run("stats", "--by", "month", "--json").stdout.splitlines()
    assert [json.loads(line)["questions"] for line in months] == [3, 1]
    assert run("digest", "--since", "2026-03-02T09:00+02:00").stdout.count("\n- ") == 2
    recent = run("open")
    assert (recent.stdout, "--all" in recent.stderr) == ("", True)
    assert "wheel" in run("open", "--all").stdout
    assert "before" in run("digest", "--since", "1d", "--until", "2d", fails=True).stderr
