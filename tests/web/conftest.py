from datetime import UTC, datetime
from itertools import count

import httpx
import pytest

from tests.servers.process import eventually, free_port


class Site:
    """A daemon with only its HTTP API."""

    def __init__(self, run, token=None, first_id=0):
        self._run, self._ids, self.port = run, count(first_id), free_port()
        self._env = {"UNBRAID_HTTP_TOKEN": token} if token else {}
        self.url = f"http://127.0.0.1:{self.port}"
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.api = httpx.Client(
            base_url=f"{self.url}/api/v1", headers=headers, timeout=60, trust_env=False
        )
        self.start()

    def start(self):
        self.daemon = self._run(http={"port": self.port}, env=self._env)
        self.daemon.logged("serving")

    def say(self, *lines, channel="#help", **fields):
        """Send (speaker, text) pairs, and return once they are linked."""
        now = {"channel": channel, "time": datetime.now(UTC).isoformat()} | fields
        sent = [now | {"id": next(self._ids), "speaker": s, "text": t} for s, t in lines]
        assert self.api.post("/messages", json=sent).status_code == 202
        last = str(sent[-1]["id"])
        eventually(
            lambda: (
                last
                in (
                    m["id"]
                    for m in self.get("messages", channel=channel, origin="http")["messages"]
                )
            )
        )

    def get(self, path, **query):
        return self.api.get(path, params={"channel": "#help"} | query).raise_for_status().json()


@pytest.fixture
def open_site(run, cleanup):
    def start(token=None, first_id=0):
        site = Site(run, token, first_id)
        cleanup.callback(site.api.close)
        return site

    return start


@pytest.fixture
def site(open_site):
    started = open_site()
    started.say(
        ("tobiah", "my mugs came out covered in pinholes, anyone know what causes that?"),
        ("wrenna", "is the big kiln free on saturday?"),
        ("marit", "tobiah: how hot was the bisque firing?"),
        ("oskel", "wrenna: until noon, then the school has it"),
        ("tobiah", "marit: cone 08 I think"),
        ("pell", "does anybody have a recipe for a blue glaze without cobalt?"),
    )
    return started
