import json
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import mkdtemp

import pytest

from tests.servers.daemon import Daemon
from tests.servers.irc import InspIRCd, Person


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def ircd(tmp_path, cleanup):
    return cleanup.enter_context(InspIRCd(tmp_path))


@pytest.fixture
def people(cleanup):
    """Connects people to a server, and has them join a channel."""

    def connect(server, *nicks, channel="#help"):
        crowd = [cleanup.enter_context(closing(Person(server.port, nick))) for nick in nicks]
        for person in crowd:
            person.expect(" 001 ")
            person.do(f"JOIN {channel}")
        return crowd

    return connect


@pytest.fixture
def run(tmp_path, database, cleanup):
    """Starts a daemon. Keyword arguments are tables of its configuration, a list for [[table]]."""

    def start(*arguments, env=None, **tables):
        folder = Path(mkdtemp(dir=tmp_path))
        if tables:
            (folder / "unbraid.toml").write_text(
                "".join(f"{name} = {_toml(table)}\n" for name, table in tables.items())
            )
        daemon = Daemon(folder, [*arguments, "--db", database], env or {})
        cleanup.callback(daemon.kill)
        return daemon

    return start


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f'"{key}" = {_toml(each)}' for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, default=str)
