import json

import pytest
from mcp.server.mcpserver.exceptions import ToolError

from tests.databases import on_both
from tests.threads.hidden import HIDDEN_NUMBERS, SECRET, add_hidden, add_shown
from tests.threads.shed import linked
from unbraid.assistant import tools
from unbraid.assistant.server import Server
from unbraid.config.threads import ThreadSettings
from unbraid.core.errors import StorageError
from unbraid.core.message import MAX_NAME, MAX_TEXT, ChannelKey
from unbraid.storage.marks import Mark, set_mark
from unbraid.threads.queries import Threads
from unbraid.threads.visible import Visible


def caller(store, *visible):
    """Return a function that calls a tool, and gives its result or the text of its error."""
    threads = Threads(store, ThreadSettings(encoder="none"))
    server = Server(tools.Tools(threads, Visible(store, *visible)))

    async def call(name, **arguments):
        try:
            text = (await server.call_tool(name, arguments)).content[0].text
        except ToolError as error:
            return str(error)
        assert len(text) <= 25_000
        return json.loads(text)

    return call


async def every_page(call, name, listed, argument, **arguments):
    found, page = [], await call(name, **arguments)
    while page["next"] is not None:
        assert f"{argument}={page['next']}" in page["note"]
        found += page[listed]
        page = await call(name, **arguments, **{argument: page["next"]})
    return found + page[listed]


def ask_in(store, channels, count):
    """Each channel in turn gets a question that stays open, and a reply."""
    for at in range(count):
        lines = [(f"ana{at}", f"why does kiln {at} smoke?", None), ("bo", "same here", 2 * at)]
        store.add(linked(lines, channels[at % len(channels)], 2 * at))
        set_mark(store.database, 2 * at + 1, Mark("open"))


@on_both
async def test_no_answer_changes_when_hidden_channels_are_stored(store):
    add_shown(store)
    call = caller(store, [ChannelKey("irc", "#help")])
    calls = [
        (name, arguments | {"channel": channel})
        for channel in (None, "#help", f"#{SECRET}")
        for name, arguments in [
            *((name, {}) for name in ("list_channels", "open_questions", "digest")),
            *(("search", {"words": words}) for words in ("pinholes", SECRET)),
            *(("similar", {"question": f"mugs pinholes {SECRET * n}"}) for n in (0, 1)),
            *(("read_thread", {"number": number}) for number in (2, *HIDDEN_NUMBERS)),
            *(("read_message", {"number": number}) for number in (2, *HIDDEN_NUMBERS)),
        ]
    ]
    alone = [await call(name, **arguments) for name, arguments in calls]
    add_hidden(store)
    assert [await call(name, **arguments) for name, arguments in calls] == alone
    assert SECRET not in str(alone)
    assert (await caller(store)("search", words=SECRET))["threads"]
    of_origin = await caller(store, None, "irc")("list_channels")
    assert [each["channel"] for each in of_origin["channels"]] == ["#help", f"#{SECRET}"]


async def test_pages_of_several_channels_give_everything_once_and_in_order(store):
    ask_in(store, ["#a", "#b", "#c"], 9)
    call, firsts = caller(store), list(range(1, 18, 2))

    async def numbers(*paging, **arguments):
        found = await every_page(call, *paging, limit=2, **arguments)
        return [each.get("question", each)["number"] for each in found]

    assert await numbers("search", "threads", "before", words="smoke") == firsts[::-1]
    assert await numbers("search", "threads", "before", words="smoke", channel="B") == [15, 9, 3]
    assert await numbers("open_questions", "questions", "after") == firsts
    assert await numbers("digest", "threads", "before") == firsts[::-1]
    period = {"since": "2026-03-01T10:00:03", "until": "2026-03-01T11:00:11+01:00"}
    assert await numbers("digest", "threads", "before", **period) == [11, 9, 7, 5, 3]
    assert await numbers("open_questions", "questions", "after", **period) == [5, 7, 9, 11]
    assert len(await every_page(call, "list_channels", "channels", "start", limit=2)) == 3
    assert "`open_questions` with after=3" in (await call("digest", limit=2))["note"]
    assert "raise `limit`" in (await call("similar", question="kiln smoke", limit=2))["note"]
    assert "Older questions" in (await call("open_questions", until="2027-01-01"))["note"]


@on_both
async def test_of_too_many_channels_the_latest_are_read_and_the_others_by_name(store, monkeypatch):
    monkeypatch.setattr(tools, "MAX_CHANNELS", 2)
    ask_in(store, ["#c", "#a", "#b"], 3)
    found = await caller(store)("search", words="smoke")
    assert [each["channel"] for each in found["threads"]] == ["#b", "#a"]
    assert "2 most recently active of 3 channels" in found["note"]
    assert len((await caller(store)("search", words="smoke", channel="#c"))["threads"]) == 1


@pytest.mark.parametrize("filler", ['"', "\x01"])
async def test_the_longest_names_and_texts_fit_and_can_be_read_in_parts(store, filler):
    text = "why does the kiln smoke? ".ljust(MAX_TEXT, filler)
    names = [str(at).ljust(MAX_NAME, filler) for at in range(40)]
    lines = [(name, text, at - 1 if at % 15 else None) for at, name in enumerate(names)]
    store.add(linked(lines, names[0], origin=names[1]))
    for number, mark in ((1, Mark("solved", 2)), (16, Mark("open")), (31, Mark("open"))):
        set_mark(store.database, number, mark)
    call = caller(store)
    for name, arguments in (
        ("search", {"words": "kiln"}),
        ("similar", {"question": "kiln smoke"}),
        ("open_questions", {}),
        ("digest", {}),
        ("read_thread", {"number": 1}),
    ):
        assert "`read_message` gives the rest" in (await call(name, limit=100, **arguments))["note"]
    thread = (await call("read_thread", number=1))["thread"]
    assert (len(thread["participants"]), thread["participant_count"]) == (10, 15)
    messages = await every_page(call, "read_thread", "messages", "after", number=3)
    assert [each["number"] for each in messages] == list(range(1, 16))
    whole, start = "", 0
    while start is not None:
        part = await call("read_message", number=1, start=start)
        whole, start = whole + part["message"]["text"], part["next"]
    assert whole == text.replace("\x01", " ")


async def test_a_storage_error_does_not_say_where_the_database_is(store, monkeypatch):
    def fail(*_):
        raise StorageError("postgresql://db.internal: connection refused")

    monkeypatch.setattr(store.database, "read", fail)
    assert await caller(store)("digest") == "the database is unavailable; try again later"
