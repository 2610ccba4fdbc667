"""A live Matrix room agrees with its export."""

import json
import re
import shlex
from pathlib import Path

import pytest

from tests.cli.command import unbraid
from tests.runtime.test_replay import replay
from tests.servers.process import eventually, program
from unbraid.formats.finding import read_file

ROOT = Path(__file__).parents[3]


RECIPES = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/how-to/matrix.md").read_text(), re.DOTALL)


@pytest.mark.slow
def test_a_labelled_log_gets_replays_links_across_a_kill_and_a_cut(
    scene, run, rows, model, tmp_path
):
    log = read_file(ROOT / "examples/labelled/pottery.raw.txt")
    log = [each for each in log if each.kind != "system"]
    people = {name: scene.synapse.register(name) for name in {each.speaker for each in log}}
    for person in people.values():
        person.join(scene.room)
    said = []

    def say(lines):
        for line in lines:
            text = re.sub(
                r"\w+", lambda m: people[m[0]].name if m[0] in people else m[0], line.text
            )
            msgtype = "m.emote" if line.kind == "action" else "m.text"
            said.append(people[line.speaker].say(scene.room, text, msgtype=msgtype))

    login = RECIPES[0].replace('"unbraid"', f'"{scene.bot.name}"')
    program("curl")
    env = {"MATRIX_TOKEN": json.loads(scene.synapse.shell(login))["access_token"]}
    daemon = run(matrix=[scene.table], env=env)
    daemon.logged("caught up")
    say(log[:8])
    daemon.kill()
    say(log[8:14])
    daemon = run(matrix=[scene.table], env=env)
    daemon.logged("caught up")
    say(log[14:18])
    scene.relay.cut()
    say(log[18:24])
    daemon.logged("disconnected")
    scene.relay.is_cut = False
    daemon.logged("caught up", 2)
    say(log[24:])
    scene.ana.say(scene.room, "!search pinholes")
    assert "pinholes" in scene.notices(scene.ana, 1)[0]["body"].split("\n", 1)[1]
    for _ in range(model.deadline.lookahead):  # These make the links of the whole log final.
        scene.ana.send(scene.room, {}, "org.example.marker")
    scene.settle()
    eventually(lambda: all(row.stage == "final" for row in rows() if row.id in said))

    assert [row.id for row in rows() if row.kind != "system"] == said
    assert not rows("gaps")
    export = tmp_path / "export.json"
    events = [e for e in scene.ana.events(scene.room) if e["content"].get("body", " ")[0] != "!"]
    export.write_text(json.dumps({"room_name": "Pottery", "messages": events}))

    def links(assignments):
        return [
            (m.id, m.speaker, m.account, m.text, m.time, each.parent, each.thread)
            for each in assignments
            if (m := each.message).id in said
        ]

    live = links(scene.store.export())
    assert live == links(replay(model, read_file(export)))
    assert 1 < len({each[-1] for each in live}) < len(said) / 2
    assert env["MATRIX_TOKEN"] not in daemon.log.read_text()

    leaver = people[log[0].speaker]
    leaver.say(scene.room, "!forgetme")
    assert "I have erased" in scene.notices(leaver, 1)[0]["body"]
    leaver.say(scene.room, "not to be kept")
    leaver.edit(scene.room, said[0], "not to be kept")
    scene.settle()
    assert scene.texts()[0] == ""
    assert "not to be kept" not in scene.texts()
    assert leaver.id not in [each.account for each in scene.stored()]


@pytest.mark.slow
def test_an_export_adds_only_what_the_live_room_lacks(scene, database, tmp_path):
    said = [scene.ana.say(scene.room, f"kiln {number}") for number in range(6)]
    scene.bot.join(scene.room)
    with scene.listening(backfill=3):
        said.append(scene.bo.say(scene.room, "live"))
        scene.bo.say(scene.room, "!threads")
        scene.settle()
    assert scene.texts() == ["kiln 4", "kiln 5", "live"]
    export = {"room_name": "Pottery", "messages": scene.ana.events(scene.room)}
    (tmp_path / "export.json").write_text(json.dumps(export))
    recipe = RECIPES[-1].replace("#help:example.org", scene.alias).replace("chat.db", database)
    unbraid(*shlex.split(recipe.partition(">")[0])[1:], cwd=tmp_path)
    assert len(scene.store.channels()) == 1
    assert [each.id for each in scene.stored() if each.kind == "message"] == said
