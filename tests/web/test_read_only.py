import json
from contextlib import closing
from itertools import product

import httpx
import pytest
from fastapi.testclient import TestClient
from sqlalchemy import select

from tests.cli.command import unbraid
from tests.databases import on_both
from tests.threads.hidden import HIDDEN_NUMBERS, SECRET, SHOWN, add_hidden, add_shown
from tests.threads.shed import linked
from unbraid.config.http import HttpSettings
from unbraid.config.threads import ThreadSettings
from unbraid.core.errors import InputError
from unbraid.core.message import MAX_TEXT, ChannelKey
from unbraid.storage import events, tables
from unbraid.threads.queries import Threads
from unbraid.threads.visible import Visible
from unbraid.web import events as streams
from unbraid.web.app import create_app
from unbraid.web.guard import Guard
from unbraid.web.reader import Reader

#: The values to try for a parameter, where None leaves it out.
VALUES = {
    "channel": [None, "#help", f"#{SECRET}"],
    "origin": [None, "irc", SECRET],
    "number": [2, HIDDEN_NUMBERS[0], HIDDEN_NUMBERS[-1]],
    "q": ["pinholes", f"mugs pinholes {SECRET}"],
    "cursor": ["0"],
    "follow": ["false"],
    "of": ["all"],
}


def client_of(store, *visible):
    reader = Reader(store, Threads(store, ThreadSettings(encoder="none")), Visible(store, *visible))
    app = create_app(reader, streams.Events(reader), None)
    return closing(TestClient(Guard(app, HttpSettings(), None, True), "http://localhost"))


def requests(client):
    """Yield requests for every route of the OpenAPI document, with every choice of VALUES."""
    for path, methods in client.get("/openapi.json").json()["paths"].items():
        for method, route in methods.items():
            parameters = route.get("parameters", [])
            names = [
                each["name"] for each in parameters if each["required"] or each["name"] in VALUES
            ]
            for values in product(*(VALUES[name] for name in names)):
                given = {name: value for name, value in zip(names, values, strict=True) if value}
                yield method, path, str(httpx.URL(path.format(**given), params=given))


def announce_events(store, numbers):
    with store.database.writing() as connection:
        events.queue(connection, [(events.Kind.OPENED, number) for number in numbers])
    ids = [row.seq for row in store.database.read(select(tables.events.c.seq))]
    events.announce(store.database, ids, [], {})


def answer(client, url):
    """Leave out the cursor, which counts the commits of every channel."""
    response = client.get(url)
    if response.headers["content-type"] != "application/json":
        return response.status_code, response.text
    return response.status_code, json.dumps(response.json() | {"cursor": None})


@on_both
def test_no_route_writes_or_answers_otherwise_when_hidden_channels_are_stored(store):
    add_shown(store)
    announce_events(store, [2])
    with client_of(store, [ChannelKey("irc", "#help")]) as client:
        every = list(requests(client))
        reads = {url: path for method, path, url in every if method == "get"}
        alone = {url: answer(client, url) for url in reads}
        add_hidden(store)
        announce_events(store, HIDDEN_NUMBERS)
        assert {url: answer(client, url) for url in reads} == alone
        assert not [url for url, (_, text) in alone.items() if SECRET in text]
        with_chat = {reads[url] for url, (_, text) in alone.items() if "#help" in text}
        assert with_chat == set(reads.values()) - {"/healthz"}
        writes = [client.request(method, url) for method, _, url in every if method != "get"]
        assert {each.status_code for each in writes} == {403}
        assert client.get("/metrics").status_code == 404


def test_host_masks_are_left_out_and_texts_participants_and_streams_are_bounded(store, monkeypatch):
    lines = [
        (f"ana{at}", "kiln " * (MAX_TEXT // 5 if at == 0 else 1), 0 if at else None)
        for at in range(60)
    ]
    lines += [
        ("bo!bo@10.1.2.3", "has joined #help (bo@10.1.2.3)", None),
        ("bo", "has quit (10.1.2.3 timed out)", None),
        ("bo", "is now known as cy", None),
        ("op", "has banned *!*@10.1.2.3", None),
    ]
    store.add(linked(lines))
    with client_of(store) as client:

        def get(path):
            response = client.get(f"/api/v1/{path}").raise_for_status()
            assert "10.1.2.3" not in response.text
            return response

        first, *rest = get("messages?channel=%23help").json()["messages"]
        assert [each["text"] for each in rest[-4:]] == [
            "has joined",
            "has quit",
            "is now known as cy",
            "",
        ]
        assert (len(first["text"]), first["text"][-1]) == (4000, "…")
        assert len(get("messages/1").json()["text"]) == MAX_TEXT
        assert len(get("threads/1").json()["participants"]) == 50
        assert get("threads/61").json()["title"] == get("messages/64").json()["text"] == ""
        assert get("events?cursor=0&follow=false").text.count("data: ") == 64

        monkeypatch.setattr(streams, "_BATCH", 10)
        monkeypatch.setattr(streams, "MAX_READ_ONLY_EVENTS", 20)
        assert get("events?cursor=0").text.count("data: ") == 20
        monkeypatch.setattr(streams, "MAX_READ_ONLY_SECONDS", 0.2)
        assert "data: " not in get("events").text


def test_a_public_server_still_needs_the_token_that_its_settings_name():
    assert HttpSettings(host="0.0.0.0").token(is_public=True) is None
    with pytest.raises(InputError, match="set a token in UNSET_TOKEN"):
        HttpSettings(token_env="UNSET_TOKEN").token(is_public=True)


def test_only_a_read_only_server_with_named_channels_needs_no_token(store, run):
    add_shown(store)
    add_hidden(store)
    http = {"port": 0, "names": ["chat.example"]}
    for flags in ([], ["--origin", "irc"]):
        refused = run("--read-only", *flags, command="serve", http=http)
        assert "UNBRAID_HTTP_TOKEN" in refused.last_error()
    assert "needs --read-only" in unbraid("serve", *SHOWN, fails=True).stderr

    def api(**env):
        daemon = run("--read-only", *SHOWN, command="serve", http=http, env=env)
        return httpx.Client(base_url=daemon.logged("serving")["url"] + "api/v1", trust_env=False)

    with api() as public, api(UNBRAID_HTTP_TOKEN="opensesame") as private:
        channel = {"origin": "irc", "channel": "#help", "title": "#help"}
        assert public.get("/channels").json() == {"channels": [channel], "read_only": True}
        assert public.put("/messages/4/parent", json={"parent": None}).status_code == 403
        assert private.get("/channels").status_code == 401
