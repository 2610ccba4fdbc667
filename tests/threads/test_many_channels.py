"""Commands that go through every channel do not query the database for each."""

import pytest
from sqlalchemy import Engine, event

from tests.cli.test_history import call
from tests.databases import on_both
from tests.threads.shed import SHED, linked
from tests.web.test_read_only import client_of
from unbraid.storage import batches as stored_batches
from unbraid.threads import batches

COMMANDS = [
    "threads --json --limit 2",
    "open --json",
    "open --since 2026-03-01T10:00:03",
    "search the --json --limit 2",
    "search firing",
    "stats --json",
    "stats --json --by day --since 2026-03-01T10:00:03",
    "digest",
    "digest --since 2026-03-01T10:00:08",
    "export --threads",
]


@pytest.fixture
def statements():
    seen = []

    def note(*arguments):
        seen.append(arguments[2])

    event.listen(Engine, "before_cursor_execute", note)
    yield seen
    event.remove(Engine, "before_cursor_execute", note)


@on_both
def test_more_channels_take_no_more_statements(database, store, statements, monkeypatch):
    monkeypatch.setattr(batches, "_FEWEST", 2)

    def counts(numbers):
        for n in numbers:
            store.add(linked([SHED[2]], f"#{n}", origin=f"origin{n % 7}"))
        found = {}
        for command in [*(each for each in COMMANDS if "--since" not in each), "channels"]:
            statements.clear()
            call(*command.split(), "--db", database)
            found[command] = len(statements)
        with client_of(store) as client:
            for path in ("channels", "stats", "similar?q=kiln&limit=1", "search?q=kiln&limit=1"):
                statements.clear()
                client.get(f"/api/v1/{path}").raise_for_status()
                found[path] = len(statements)
        return found

    assert counts(range(3)) == counts(range(3, 12))


@pytest.mark.parametrize(
    ("database", "ignore"),
    [("sqlite", '["oracle", "bo"]'), ("postgresql", "[]")],
    indirect=["database"],
)
def test_channels_read_together_give_what_each_gives_alone(
    database, store, capsys, monkeypatch, tmp_path, ignore
):
    (config := tmp_path / "unbraid.toml").write_text(f"[threads]\nignore = {ignore}")
    for origin, channel, size in [
        ("a", "#x", 13),
        ("b", "#x", 11),
        ("b", 'é"\\', 3),
        ("c", "y", 6),
    ]:
        store.add(linked(SHED[:size], channel, origin=origin))
    store.add(linked([("bo", "has quit", None)], "y", start=200_000, origin="c"))
    monkeypatch.setattr(stored_batches, "MAX_SMALL", 11)
    for command in COMMANDS:
        printed = []
        for fewest in (2, 100):
            monkeypatch.setattr(batches, "_FEWEST", fewest)
            call(*command.split(), "--db", database, "--config", config)
            printed.append(capsys.readouterr())
        assert printed[0] == printed[1], command
        assert printed[0].out, command
