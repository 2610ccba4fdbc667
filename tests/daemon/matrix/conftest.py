"""Runs the Matrix connector against a real Synapse."""

import asyncio
from contextlib import contextmanager

import pytest

from tests.servers.background import Background
from tests.servers.matrix import Relay, Synapse
from tests.servers.process import eventually
from unbraid.connectors.contract import Daemon
from unbraid.connectors.matrix import MatrixSettings
from unbraid.daemon.inbox import Inbox
from unbraid.daemon.services import OriginChat

ENCRYPTION = {"type": "m.room.encryption", "content": {"algorithm": "m.megolm.v1.aes-sha2"}}


class InProcess(Background):
    """Runs a connector with the real inbox and storage, but links nothing."""

    def __init__(self, store, **settings):
        self.connector, self._store = MatrixSettings(**settings).connector(), store
        self.requests = []

    async def open(self):
        inbox = Inbox(self._store)
        chat = OriginChat("matrix", self._store)
        self._daemon = daemon = Daemon(inbox, self._answer, chat, None, None)
        self.tasks = [asyncio.create_task(job) for job in (self.connector.run(daemon), inbox.run())]

    def reconnect(self):
        """Run the same connector again, as the daemon does once a connection has ended."""

        async def run_again():
            await asyncio.gather(self.tasks[0], return_exceptions=True)
            self.tasks[0] = asyncio.create_task(self.connector.run(self._daemon))

        self.do(run_again())

    async def close(self):
        for task in self.tasks:
            task.cancel()
        await asyncio.gather(*self.tasks, return_exceptions=True)

    async def _answer(self, request):
        self.requests.append(request)
        return [f"{request.command.verb} of {list(request.channels.values())}"]


class Scene:
    """A new room with two people in it, and a bot that has yet to join."""

    def __init__(self, synapse, relay, store, monkeypatch):
        self.synapse, self.relay, self.store, self.patch = synapse, relay, store, monkeypatch
        self.bot, self.ana, self.bo = map(synapse.register, ("unbraid", "ana", "bo"))
        self.alias = f"#{self.ana.name}:localhost"
        self.room = self.ana.create_room(room_alias_name=self.ana.name, name="Pottery")
        self.bo.join(self.room)
        self.table = {"homeserver": relay.url, "rooms": [self.alias]}
        monkeypatch.setenv("MATRIX_TOKEN", self.bot.token)

    @contextmanager
    def listening(self, **settings):
        with InProcess(self.store, **self.table | settings) as running:
            task = running.tasks[0]
            eventually(lambda: running.connector.is_listening(self.room) or task.done())
            assert not task.done(), task.exception()
            yield running

    def stored(self):
        return [each.message for each in self.store.export() if each.message.channel == self.room]

    def texts(self):
        return [each.text for each in self.stored() if each.kind != "system"]

    def settle(self):
        """Wait until all that was sent so far is stored."""
        last = self.ana.send(self.room, {}, "org.example.marker")
        eventually(lambda: last in [each.id for each in self.stored()])

    def notices(self, user, count, room=None):
        room = room or eventually(lambda: self.bot.direct_rooms().get(user.id))[0]

        def found():
            contents = [each["content"] for each in self.bot.events(room)]
            notices = [each for each in contents if each.get("msgtype") == "m.notice"]
            return len(notices) >= count and notices

        return eventually(found)


@pytest.fixture(scope="package")
def synapse(tmp_path_factory):
    with Synapse(tmp_path_factory.mktemp("synapse")) as server:
        yield server


@pytest.fixture
def scene(synapse, cleanup, store, monkeypatch):
    return Scene(synapse, cleanup.enter_context(Relay(synapse.port)), store, monkeypatch)
