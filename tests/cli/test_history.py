"""`replay --origin --channel` and `unbraid channels`, as a maintainer runs them."""

import json
import re
import signal
import subprocess
from datetime import timedelta
from itertools import groupby
from pathlib import Path

import pytest

from tests.chat import EXAMPLE, START, random_chat
from tests.cli.command import COMMAND, unbraid
from tests.daemon.test_bot import ask
from tests.daemon.test_irc import table
from tests.databases import on_both
from tests.servers.process import eventually
from tests.storage.test_derived import every_column, refill
from unbraid.cli import app
from unbraid.storage.store import Store

NAMES = "--origin", "libera", "--channel", "#shed"
stores_copies = pytest.mark.filterwarnings("ignore:.*repeats chat")


def call(*arguments):
    """Run a command in this process, which is far quicker."""
    app([*map(str, arguments)], standalone_mode=False)


def write_day(folder, day, count):
    lines = []
    for number, message in enumerate(random_chat(count, day)):
        hour, minute = divmod(number * 1439 // (count - 1), 60)
        lines.append(f"[{hour:02}:{minute:02}] <{message.speaker}> {message.text}\n")
    folder.mkdir(parents=True, exist_ok=True)
    (path := folder / f"{START + timedelta(days=day):%Y-%m-%d}.log").write_text("".join(lines))
    return path


def stored(database):
    with Store(str(database)) as store:
        return list(store.export())


def listed(database):
    lines = unbraid("channels", "--json", "--db", database).stdout.splitlines()
    return [(e["origin"], e["channel"], e["messages"]) for e in map(json.loads, lines)]


@pytest.mark.slow
def test_thirty_nights_with_reruns_and_a_kill_give_what_one_import_gives(tmp_path):
    folder, nightly, single = tmp_path / "#shed", tmp_path / "nightly.db", tmp_path / "single.db"
    for day in range(30):
        path = write_day(folder, day, 3500 if day == 11 else 150)
        if day == 11:
            command = [*COMMAND, "replay", path, *NAMES, "--db", nightly]
            with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
                process.stdout.readline()  # It then stops, once the pipe is full.
                process.kill()
            assert process.returncode == -signal.SIGKILL
            assert 1650 < len(stored(nightly)) < 5150
        for _ in range(1 + (day % 7 == 0)):
            call("replay", folder if day % 10 == 5 else path, *NAMES, "--db", nightly)
    call("replay", folder, *NAMES, "--db", single)

    pairs = list(zip(stored(nightly), stored(single), strict=True))
    assert len(pairs) == 29 * 150 + 3500
    assert all(one.message == other.message and one.final for one, other in pairs)
    days = (list(day)[:-10] for _, day in groupby(pairs, lambda pair: pair[0].message.time.date()))
    differing = [one for day in days for one, other in day if one.parent != other.parent]
    assert len(differing) <= 2  # Another link at midnight can sway a close choice after it.
    assert not [each for each in differing if each.message.time.day == 12]  # The day of the kill.


def test_the_bot_finds_an_imported_thread_and_what_it_heard_is_stored_once(
    ircd, people, run, rows, database, tmp_path
):
    (ana,) = people(ircd, "anastasia", channel="#help")
    run(irc=table(ircd, name="home", line_interval=0.001)).logged("joined")
    ana.do("PRIVMSG #help :who has borrowed the blue glaze?")
    (heard,) = eventually(lambda: [row for row in rows() if row.stage != "received"])
    (tmp_path / "2020-05-01.log").write_bytes(EXAMPLE.read_bytes())
    today = tmp_path / f"{heard.time:%Y-%m-%d}.log"
    today.write_text(f"[{heard.time:%H:%M}] <@anastasia> {heard.text}\n")

    done = unbraid(
        "replay", tmp_path / "2020-05-01.log", today, "--channel", "#Help", "--db", database
    )
    assert "added 29 message(s) to #help of home; 1 were stored already" in done.stderr
    assert "my wheel hums" in ask(ana, "!search pedal")[1]
    assert "blue glaze" in ask(ana, f"!thread {heard.seq}")[1]
    ana.do("PRIVMSG #help :never mind, I found the blue glaze")
    eventually(lambda: rows()[-1].parent == heard.id)
    assert len(rows()) == 31


def test_the_recipes_in_the_docs_work(tmp_path):
    page = (Path(__file__).parents[2] / "docs/how-to/import.md").read_text()
    (folder := tmp_path / "logs/#pottery").mkdir(parents=True)
    (folder / "2026-03-01.log").write_bytes(EXAMPLE.read_bytes())
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    script = script.replace("unbraid ", " ".join([*COMMAND, ""]))
    done = subprocess.run(["sh", "-ec", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stderr == re.search(r"```text\n(.*?)```", page, re.DOTALL)[1]
    assert done.stdout.splitlines()[1].startswith("irc.libera.chat  #pottery        29  2026-03-01")
    assert done.stdout.endswith("Deleted 29 messages of 1 channel.\n")


def test_a_replay_without_the_flags_warns_of_chat_that_is_stored_already(tmp_path, recwarn):
    folder, database = tmp_path / "#shed", tmp_path / "chat.db"
    newest = [write_day(folder, day, 200) for day in range(2)][-1]
    for path in (folder, folder, write_day(tmp_path / "#other", 5, 200)):
        call("replay", path, "--db", database)
    assert not recwarn
    with pytest.warns(UserWarning, match="repeats chat that is stored as #shed of log-"):
        call("replay", newest, "--db", database)


def test_local_times_are_converted_through_the_end_of_summer_time(tmp_path):
    log, database = tmp_path / "2026-10-25.log", tmp_path / "chat.db"
    log.write_text(
        "".join(f"[{at}] <ana> hi\n" for at in ("01:30", "02:50", "02:10", "02:55", "03:05"))
    )
    call("replay", log, "--timezone", "Europe/Berlin", "--db", database)
    times = [f"{each.message.time:%H:%M}" for each in stored(database)]
    assert times == ["23:30", "00:50", "01:10", "01:55", "02:05"]


@on_both
@stores_copies
def test_a_channel_is_renamed_and_dropped_in_every_table_and_only_after_asking(database, store):
    for name in ("#a", "#b"):
        call("replay", EXAMPLE, "--origin", "old", "--channel", name, "--db", database)
    for answer in ("", "n\n"):
        asked = unbraid("channels", "drop", "#a", "--db", database, stdin=answer, fails=True)
        assert "Delete this for good? [y/N]" in asked.stderr
    clash = unbraid("channels", "rename", "#a", "#b", "-y", "--db", database, fails=True)
    assert "has a channel #b already" in clash.stderr

    call("channels", "rename", "#a", "#c", "-y", "--db", database)
    call("channels", "rename", "--origin", "old", "--new-origin", "new", "-y", "--db", database)
    unbraid("channels", "drop", "#b", "--db", database, stdin="y\n")
    assert listed(database) == [("new", "#c", 29)]
    assert "my wheel hums" in unbraid("search", "pedal", "--db", database).stdout
    kept = every_column(store)
    refill(store)
    assert every_column(store) == kept


@stores_copies
def test_a_flag_that_is_given_twice_works_or_is_refused(tmp_path, capsys):
    database = tmp_path / "chat.db"
    for name in "abc":
        call("replay", EXAMPLE, "--channel", name, "--db", database)
    capsys.readouterr()
    call("threads", "--channel", "a", "--channel", "c", "--json", "--db", database)
    assert {json.loads(line)["channel"] for line in capsys.readouterr().out.splitlines()} == {*"ac"}
    for command in (["replay", EXAMPLE], ["threads"], ["channels"], ["channels", "drop", "a"]):
        with pytest.raises(Exception, match="--db takes one value"):
            call(*command, "--db", database, f"--db={database}2")
