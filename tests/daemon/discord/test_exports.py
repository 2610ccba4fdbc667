"""A live Discord channel agrees with its export."""

import json
import re
import shlex
from datetime import datetime, timedelta
from pathlib import Path

from tests.cli.command import unbraid
from tests.daemon.discord.conftest import say_last
from tests.servers.discord import (
    ANA,
    BO,
    HELP,
    TOKEN,
)
from tests.servers.process import eventually

ROOT = Path(__file__).parents[3]


def export(discord, path):
    """Write the channel as DiscordChatExporter does."""
    records = []
    for message in discord.messages.values():
        user = message["author"]
        nickname = discord.members[user["id"]]["nick"] or user.get("global_name")
        author = {"id": user["id"], "name": user["username"], "nickname": nickname}
        fields = {key: message[key] for key in ("id", "timestamp", "content")}
        records.append(fields | {"type": "Default", "author": author})
    channel = {"id": HELP, "name": "help"}
    path.write_text(json.dumps({"guild": {"id": "1"}, "channel": channel, "messages": records}))
    return path


def test_a_labelled_log_gets_the_links_of_replay_across_a_kill_and_a_dropped_connection(
    discord, run, rows, tmp_path
):
    log = (ROOT / "examples/labelled/pottery.raw.txt").read_text()
    lines = re.findall(r"^\[(\d\d:\d\d)\] <(\S+)> (.*)", log, re.MULTILINE)
    users = {name: discord.add_user(name) for name in dict.fromkeys(line[1] for line in lines)}
    yesterday = (discord.now - timedelta(days=1)).date()

    def send(part):
        for time, name, text in part:
            discord.say(text, users[name], at=datetime.fromisoformat(f"{yesterday}T{time}Z"))

    daemon = run(discord=discord.table(), env=TOKEN)
    daemon.logged("caught up")
    send(lines[:8])
    eventually(rows)
    daemon.kill()
    send(lines[8:14])
    daemon = run(discord=discord.table(), env=TOKEN)
    daemon.logged("connected")
    send(lines[14:19])
    discord.drop()
    send(lines[19:])
    daemon.logged("resumed")
    # A message after a long silence makes the links before it final.
    discord.say("good morning", at=discord.now + timedelta(hours=3))
    eventually(lambda: [row.stage for row in rows()[: len(lines)]] == ["final"] * len(lines))

    replayed = unbraid("replay", export(discord, tmp_path / "help.json"), "--output", "jsonl")
    links = [json.loads(line) for line in replayed.stdout.splitlines()]
    keys = ("id", "speaker", "text", "parent", "thread")
    assert [[getattr(row, key) for key in keys] for row in rows()] == [
        [link[key] for key in keys] for link in links
    ]
    assert len(links) > 25
    assert sum(link["parent"] is not None for link in links) > 15


def test_an_export_and_the_live_channel_are_one_history(discord, connect, rows, database, tmp_path):
    page = (ROOT / "docs/how-to/discord.md").read_text()
    recipe = re.search(r"^unbraid (replay .*) --db", page, re.MULTILINE)[1]
    recipe = shlex.split(recipe.replace("123456789012345678", HELP))

    def import_export():
        unbraid(*recipe, "--db", database, cwd=export(discord, tmp_path / "help.json").parent)

    said = [discord.say(f"exported {n}", BO if n % 2 else ANA) for n in range(4)]
    import_export()
    said += [discord.say(f"after the export {n}") for n in range(4)]
    connect(lambda _: said.append(say_last(discord, rows)), backfill=2)
    import_export()
    assert [(row.origin, row.channel, row.id) for row in rows()] == [
        ("discord", HELP, each) for each in said
    ]
    assert {(row.speaker, row.account) for row in rows()} == {("Ana Lopez", ANA), ("Bo", BO)}
