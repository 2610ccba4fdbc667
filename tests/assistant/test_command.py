"""The SDK's own client drives the real command."""

import json
import os
import re
from pathlib import Path

from mcp import Client, StdioServerParameters, stdio_client

from tests.cli.command import COMMAND, unbraid
from tests.threads.hidden import HIDDEN_NUMBERS, SECRET, add_hidden, add_shown

PAGE = (Path(__file__).parents[2] / "docs/how-to/assistant.md").read_text()


async def test_the_documented_server_answers_every_tool_and_outlives_bad_calls(
    store, database, rows, tmp_path
):
    add_shown(store)
    add_hidden(store)
    before = rows()
    args = json.loads(re.search(r"```json(.*?)```", PAGE, re.S)[1])["mcpServers"]["unbraid"]["args"]
    args[args.index("--db") + 1] = database
    assert "--origin" in unbraid(*args, fails=True).stderr  # Two origins have a #help.
    args = [*COMMAND[1:], *args, "--origin", "irc"]
    server = StdioServerParameters(command=COMMAND[0], args=args, env=dict(os.environ))
    calls = {
        "list_channels": ({}, "#help"),
        "search": ({"words": "bisque"}, "fire the bisque hotter"),
        "similar": ({"question": "mugs have pinholes"}, "why do my mugs have pinholes?"),
        "open_questions": ({"channel": "help"}, "my wheel hums"),
        "digest": ({"since": "2026-03-01"}, "is the big kiln free"),
        "read_thread": ({"number": 4}, "thanks, firing them again"),
        "read_message": ({"number": 4}, "fire the bisque hotter"),
    }
    bad = [
        ("search", {}, "words"),
        ("search", {"words": "?!"}, "give some words"),
        ("search", {"words": "kiln", "chanel": "#help"}, "takes only these arguments"),
        ("search", {"words": "kiln", "limit": 101}, "limit"),
        ("similar", {"question": " "}, "give the text"),
        ("digest", {"since": "last week"}, "`since` must be a date"),
        ("digest", {"until": "0001-01-01"}, "`until` must be a date"),
        ("digest", {"since": "2026-03-02", "until": "2026-03-01"}, "must be before"),
        ("read_thread", {"number": 10**30}, "number"),
        ("read_thread", {"number": HIDDEN_NUMBERS[0]}, "no message"),
        ("read_thread", {"number": 5}, "nobody speaks"),
        ("read_message", {"number": 5}, "system line"),
        ("forget", {}, "Unknown tool"),
    ]
    with (tmp_path / "stderr").open("w") as log:
        async with Client(stdio_client(server, log)) as client:
            assert "untrusted" in client.instructions
            tools = (await client.list_tools()).tools
            assert [tool.name for tool in tools] == re.findall(r"^\| `(\w+)`", PAGE, re.M)
            for name, arguments, reason in bad:
                result = await client.call_tool(name, arguments)
                assert (result.is_error, reason in result.content[0].text) == (True, True), result
            for tool in tools:
                assert tool.annotations.read_only_hint
                assert "channel" in tool.input_schema["properties"]
                assert "channel" not in tool.input_schema.get("required", [])
                arguments, expected = calls[tool.name]
                result = await client.call_tool(tool.name, arguments)
                assert json.loads(text := result.content[0].text) == result.structured_content
                assert (expected in text, SECRET in text) == (True, False), text
    assert (tmp_path / "stderr").read_text() == ""
    assert rows() == before


def test_with_no_channel_it_says_that_it_gives_all_and_prints_nothing_else(store, database):
    add_shown(store)
    result = unbraid("mcp", "--db", database)
    assert (result.stdout, "can read every channel" in result.stderr) == ("", True)
