import os
from contextlib import ExitStack, closing

import pytest

from tests.servers.daemon import starter
from tests.servers.irc import InspIRCd, Person
from tests.servers.kafka import Noida, Topics
from tests.servers.kafka_mock import MockCluster
from tests.servers.llm import ScriptedLlm
from tests.servers.mqtt import Mosquitto
from tests.servers.postgres import Postgres
from tests.servers.slack import Slack


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def ircd(tmp_path, cleanup):
    return cleanup.enter_context(InspIRCd(tmp_path))


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def kafka(request, tmp_path, cleanup):
    """Start a broker, unless UNBRAID_TEST_KAFKA gives the HOST:PORT of one to use."""
    if getattr(request, "param", None) == "librdkafka":
        mock = cleanup.enter_context(MockCluster())
        return Topics(mock.addresses[0], mock=mock)
    external = os.environ.get("UNBRAID_TEST_KAFKA")
    return Topics(external or cleanup.enter_context(Noida(tmp_path)).address)


@pytest.fixture
def mosquitto(tmp_path, cleanup):
    return cleanup.enter_context(Mosquitto(tmp_path))


@pytest.fixture
def slack(cleanup):
    return cleanup.enter_context(Slack())


@pytest.fixture
def llm(cleanup, monkeypatch, tmp_path):
    """A scripted LLM, which every client is pointed at."""
    server = cleanup.enter_context(ScriptedLlm())
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return server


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
    return starter(cleanup, tmp_path, database)
