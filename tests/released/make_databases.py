"""The part of make.py that fills a database of each kind, and records what is read from it."""

import asyncio
import json
import re
import shutil
import subprocess
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta

from tests.cli.command import unbraid
from tests.released.observe import command_output, connect, http_answer, post, serving
from tests.released.releases import REPOSITORY, write_json
from tests.released.sql import query, read_tables, unfinished
from tests.servers.daemon import starter
from tests.servers.irc import InspIRCd, Person
from tests.servers.kafka import Noida, Topics
from tests.servers.llm import ScriptedLlm
from tests.servers.postgres import Postgres
from tests.servers.process import eventually, free_port, program
from tests.servers.slack import TOKENS, Slack

_HORIZON = datetime(2026, 1, 1, tzinfo=UTC)
_LOG = "pottery/2026-02-01.log"
_COMMANDS = [
    "threads --json",
    "threads 2 --json",
    "open --json",
    "search glazes --json",
    "search porcelain --json",
]
_PATHS = [
    "/api/v1/channels",
    "/api/v1/messages?channel=shed",
    "/api/v1/threads?channel=pottery&limit=2",
    "/api/v1/threads/2",
    "/api/v1/questions?channel=pottery",
    "/api/v1/search?channel=pottery&q=belt",
    "/api/v1/events?channel=shed&cursor=0&follow=false",
]
_CHAT = [
    ("ana", "is the big kiln free on saturday?"),
    ("bo", "does anybody have a recipe for a celadon glaze?"),
    ("cy", "ana: until noon"),
    ("zoë", "bo: feldspar, whiting and a little iron 🏺"),
    ("ana", "thanks cy"),
    ("bo", "how much iron?"),
    ("dov", "who left the tap running?"),
    ("zoë", "about one percent"),
    ("cy", "not me"),
]


def make_databases(release, work):
    folder = release / "databases"
    (folder / _LOG).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(REPOSITORY / "examples" / "pottery.log", folder / _LOG)

    database = f"sqlite:///{work / 'chat.db'}"
    write_json(folder / "sqlite.json", _fill(database, folder / _LOG, work / "sqlite"))
    query(database, "PRAGMA wal_checkpoint(TRUNCATE)")
    shutil.copy(work / "chat.db", folder / "chat.sqlite3")

    with Postgres() as server:
        database = server.new_database()
        write_json(folder / "postgresql.json", _fill(database, folder / _LOG, work / "pg"))
        pg_dump = program("pg_dump", "postgresql")
        dump = subprocess.check_output([pg_dump, "--no-owner", database], encoding="utf-8")
    # A psql from before August 2025 does not know the commands \restrict and \unrestrict.
    (folder / "chat.sql").write_text(re.sub(r"(?m)^\\(un)?restrict .*\n", "", dump), "utf-8")


def _fill(database, log, work):
    """Returns what the release reads from the database afterwards."""
    work.mkdir()
    with ExitStack() as stack:
        run, llm = starter(stack, work, database), stack.enter_context(ScriptedLlm())
        _replay_logs(database, log, llm)
        _listen_to_connectors(database, run, work)
        _erase(database)
        _post_and_correct(database, run, llm)
        for table, rows in read_tables(database).items():
            assert rows, f"{table} is empty"
            for column in rows[0]:
                assert any(row[column] not in (None, "") for row in rows), f"{table}.{column}"
        with serving(run, command="serve") as client:
            answers = {path: http_answer(client, path) for path in _PATHS}
    printed = {command: command_output(command, database) for command in _COMMANDS}
    assert all(printed.values())
    return {"export": command_output("export", database), "commands": printed, "http": answers}


def _chat(channel, count, start=datetime(2026, 3, 1, 10, tzinfo=UTC)):
    return [
        {"channel": channel, "id": str(number), "speaker": speaker, "text": text}
        | {"time": (start + timedelta(seconds=10.25 * number)).isoformat()}
        for number, (speaker, text) in enumerate(_CHAT[:count])
    ]


def _replay_logs(database, log, llm):
    def replay(messages, *flags):
        lines = "".join(json.dumps(each) + "\n" for each in messages)
        unbraid("replay", "-", "--db", database, *flags, stdin=lines)

    unbraid("replay", log.parent, "--db", database)
    replay(_chat("expired", 2, _HORIZON - timedelta(days=100)))
    llm.script = lambda request: request.choose(request.offered[0], "it is about the kiln")
    settings = "--llm", f"base_url={llm.url}", "--llm", "cache="
    replay(_chat("reasons", 3), "--model", "llm:scripted", *settings)


def _listen_to_connectors(database, run, work):
    def count(rows):
        return query(database, f"SELECT count(*) AS n FROM {rows}")[0]["n"]

    with Slack() as slack, Noida(work) as broker, InspIRCd(work) as ircd:
        kafka = Topics(broker.address)
        irc = [{"name": "irc", "host": "127.0.0.1", "port": ircd.port, "tls": False}]
        irc[0]["channels"] = ["#help"]
        tables = {"slack": slack.table(), "kafka": kafka.table(output_topic=kafka.out)}
        question = slack.say("which clay is best for teapots?")
        daemon = run("--max-wait", 1, env=TOKENS, irc=irc, **tables)
        daemon.logged("joined")
        eventually(lambda: slack.socket and count("messages WHERE origin = 'slack'"))

        answer = slack.say("stoneware", "U2", thread_ts=question)
        slack.edit(answer, "stoneware, or porcelain if you are brave")
        slack.delete(slack.say("sorry, wrong channel"))
        first, second, third = _chat("orders", 3)
        kafka.send([first, second, b"\xff this is not JSON"], partition=0)
        eventually(lambda: count("rejects"))
        kafka.send([third], partition=1)  # a second partition for one channel fills stray_shard
        with closing(Person(ircd.port, "ferrin")) as ferrin:
            ferrin.expect(" 001 ")
            ferrin.do("JOIN #help", "PRIVMSG #help :why does my slip peel off?")
        eventually(lambda: count("messages WHERE origin = 'irc' AND text LIKE 'has quit%'"))
        eventually(lambda: count("messages WHERE edited IS NOT NULL") == 2)
        eventually(lambda: len(kafka.assignments()) >= 3 and not unfinished(database))
        daemon.stop()

        daemon = run(irc=irc)  # the time since the last one stopped is a gap
        eventually(lambda: count("gaps"))
        daemon.stop()


def _erase(database):
    days = (datetime.now(UTC) - _HORIZON) / timedelta(days=1)
    for arguments in (["pell"], ["ysolde"], ["ysolde", "--opt-in"], ["--older-than", days]):
        unbraid("forget", *arguments, "--db", database)


def _post_and_correct(database, run, llm):
    def correct(channel, child, parent):
        rows = query(database, f"SELECT id, seq FROM messages WHERE channel = '{channel}'")
        numbers = {row["id"]: row["seq"] for row in rows}
        body = {"parent": numbers.get(parent)}
        client.put(f"/api/v1/messages/{numbers[child]}/parent", json=body).raise_for_status()

    def stages():
        return {row["stage"] for row in unfinished(database)}

    with serving(run, "--max-wait", 3600) as client:
        chat = _chat("shed", len(_CHAT))
        chat[3]["reply_to"] = "1"
        post(client, "shed", chat)
        eventually(lambda: stages() == {"provisional", "settled"})
        correct("pottery", "20", None)
        correct("orders", "2", "1")  # Kafka is not connected, so this stays in the outbox

    # A daemon that is killed while it waits for an LLM leaves links that are only guessed.
    llm.script = lambda _: asyncio.sleep(3600)
    port = free_port()
    settings = {"http": {"port": port}, "llm": {"base_url": llm.url}, "decoding": {"timeout": 3600}}
    daemon = run("--model", "llm:scripted", "--max-wait", 3600, "--lookahead", 5, **settings)
    daemon.logged("serving")
    with connect(port) as client:
        post(client, "yard", _chat("yard", 8))
    eventually(lambda: "guessed" in stages() and "received" not in stages())
    daemon.kill()
