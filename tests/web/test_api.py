import json
import socket
import subprocess
import sys
from itertools import islice

import httpx

from tests.chat import payload, random_chat
from tests.cli.command import unbraid
from tests.databases import on_both, on_postgresql
from tests.servers.process import eventually, free_port
from tests.threads.shed import SHED, linked

MESSAGE = {"channel": "#help", "id": "note", "speaker": "ana", "text": "hi", "time": 1e9}


def numbers(things):
    return [each["number"] for each in things]


def events(lines):
    """Yield the id and the message of each server-sent event."""
    for line in lines:
        if line.startswith("id: "):
            yield line[4:], json.loads(next(lines).removeprefix("data: "))


@on_both
def test_what_is_posted_can_be_paged_searched_corrected_and_followed(site):
    assert site.get("channels") == {
        "channels": [{"origin": "http", "channel": "#help", "title": "#help"}],
        "read_only": False,
    }
    assert numbers(site.get("messages", limit=2)["messages"]) == [5, 6]
    assert numbers(site.get("messages", limit=2, before=5)["messages"]) == [3, 4]
    assert numbers(site.get("messages", limit=2, after=1)["messages"]) == [2, 3]
    assert numbers(site.get("messages", limit=1, since="2001-01-01")["messages"]) == [1]
    assert site.get("messages", since="2999-01-01T00:00:00Z")["messages"] == []
    first = site.get("threads", limit=1)
    rest = site.get("threads", before=first["next"])
    assert (numbers(first["threads"] + rest["threads"]), rest["next"]) == ([1, 2], None)
    assert numbers(site.get("threads/3")["messages"]) == [1, 3, 5]
    assert numbers(site.get("questions")["questions"]) == [1, 6]  # 1 had only a question back.
    assert [hit["match"]["number"] for hit in site.get("search", q="fire")["threads"]] == [3]

    with site.api.stream("GET", "/events", params={"channel": "#help"}) as stream:
        site.say(("zed", "elsewhere"), channel="#other")
        assert site.api.put("/messages/3/parent", json={"parent": 2}).json() == {"changed": 2}
        (cursor, moved), (_, follower) = islice(events(stream.iter_lines()), 2)
    assert (moved["parent_number"], moved["revision"], follower["thread_number"]) == (2, 1, 2)
    site.daemon.stop()
    site.start()
    resumed = site.api.get("/events?follow=false", headers={"Last-Event-ID": cursor})
    assert [message for _, message in events(resumed.iter_lines())] == [follower]
    assert site.get("threads/3")["title"] == "is the big kiln free on saturday?"


def test_bad_requests_are_explained_and_store_nothing(site, rows):
    def refusal(response):
        return response.status_code, response.json()["detail"]

    post, as_json = site.api.post, {"Content-Type": "application/json"}
    lacking = [MESSAGE, {"channel": "#help"}]
    assert refusal(post("/messages", json=lacking)) == (422, 'message 2: "id" is missing')
    assert refusal(post("/messages", json=[MESSAGE] * 1001))[0] == 422
    assert refusal(post("/messages", content="[" * 100_000, headers=as_json))[0] == 422
    assert refusal(post("/messages", content=json.dumps(MESSAGE)))[0] == 415
    for body in (b" " * 4_000_001, iter([b" " * 1_000_001] * 4)):
        assert refusal(post("/messages", content=body, headers=as_json))[0] == 413
    assert refusal(site.api.get("/threads/99")) == (404, "no message 99")
    assert refusal(site.api.get("/events?cursor=99999"))[0] == 409
    assert refusal(site.api.get("/threads?channel=x")) == (404, "no such channel")
    assert refusal(site.api.put("/messages/1/parent", json={"parent": 2}))[0] == 422
    assert refusal(site.api.put("/messages/2/parent", json={}))[1] == "body.parent: Field required"

    for headers in (
        {"Host": "rebound.example"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ):
        assert site.api.get("/channels", headers=headers).status_code == 403
        assert post("/messages", json=MESSAGE, headers=headers).status_code == 403
    assert len(rows()) == 6
    assert [post("/messages", json=MESSAGE).status_code for _ in range(2)] == [202, 202]
    assert len(rows()) == 7


def test_a_stalled_event_client_delays_no_other_and_the_metrics_count(site):
    with socket.socket() as stalled:
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        stalled.connect(("127.0.0.1", site.port))
        stalled.sendall(b"GET /api/v1/events HTTP/1.1\r\nHost: localhost\r\n\r\n")
        for _ in range(4):
            site.say(*[("ana", "x" * 100_000)] * 30)
        with site.api.stream("GET", "/events") as stream:
            site.say(("bo", "still flowing"))
            assert any(m["text"] == "still flowing" for _, m in events(stream.iter_lines()))

        def metrics():
            return site.api.get(f"{site.url}/metrics").text.splitlines()

        eventually(lambda: 'unbraid_messages_total{origin="http"} 127.0' in metrics())
        assert {
            "unbraid_latency_seconds_count 127.0",
            'unbraid_connector_up{origin="http"} 1.0',
            'unbraid_queue_depth{queue="unstored"} 0.0',
            'unbraid_rejects_total{origin="http"} 0.0',
            "unbraid_fallbacks_total 0.0",
        } <= set(metrics())
        site.daemon.stop()


@on_postgresql
def test_health_follows_storage(site, postgres):
    def health():
        return site.api.get(f"{site.url}/healthz").status_code

    assert health() == 200
    postgres.kill()
    try:
        assert health() == site.api.get("/channels").status_code == 503
    finally:
        postgres.start()
    eventually(lambda: health() == 200)


def test_a_token_is_needed_beyond_loopback_and_then_for_all_chat(open_site, store, database):
    refused = unbraid("serve", "--db", database, "--host", "0.0.0.0", fails=True)
    assert "UNBRAID_HTTP_TOKEN" in refused.stderr
    site = open_site("opensesame")
    wrong = {"Authorization": "Bearer hunter22"}
    for path, status in (("api/v1/channels", 401), ("metrics", 401), ("healthz", 200), ("", 200)):
        assert site.api.get(f"{site.url}/{path}", headers=wrong).status_code == status
    assert site.get("channels") == {"channels": [], "read_only": False}
    assert (
        "cannot listen"
        in unbraid("serve", "--db", database, "--port", site.port, fails=True).stderr
    )


def test_messages_become_final_though_another_daemon_starts_and_stops(run, rows):
    first = run("--max-wait", 6, http={"port": 0})
    httpx.post(first.logged("serving")["url"] + "api/v1/messages", json=MESSAGE, trust_env=False)
    visitor = run(http={"port": 0})
    visitor.logged("serving")
    first.logged("deposed")
    visitor.stop()
    eventually(lambda: [row.stage for row in rows()] == ["final"])


def test_serve_shows_and_corrects_a_database_but_takes_no_messages(store, run):
    store.add(linked(SHED))
    daemon = run(command="serve", http={"port": free_port()})
    with httpx.Client(base_url=daemon.logged("serving")["url"] + "api/v1", trust_env=False) as api:
        assert api.put("/messages/4/parent", json={"parent": None}).json() == {"changed": 2}
        assert api.post("/messages", json=MESSAGE).status_code == 405
    daemon.stop()


@on_postgresql
def test_schemathesis_finds_no_server_error(site, tmp_path):
    site.api.post(
        "/messages", json=[payload(each) | {"id": f"b{each.id}"} for each in random_chat(99)]
    )
    (tmp_path / "schemathesis.toml").write_text(
        '[[operations]]\ninclude-path = "/api/v1/events"\nparameters = { follow = "false" }\n'
    )
    checks = "not_a_server_error,response_schema_conformance,status_code_conformance"
    options = ["--seed=1", "--max-examples=25", f"--checks={checks}", "--phases=fuzzing"]
    command = [
        sys.executable,
        "-m",
        "schemathesis.cli",
        "run",
        f"{site.url}/openapi.json",
        *options,
    ]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Tested: 17" in result.stdout
    assert not site.daemon.events("cannot answer a request")


def test_questions_can_be_marked_paged_counted_and_found_again(site):
    def mark(number, **body):
        return site.api.put(f"/threads/{number}/status", json=body)

    for number in (1, 2, 6):
        assert mark(number, status="open").json()["status"] == "open"
    first = site.get("questions", limit=2)
    rest = site.get("questions", after=first["next"])
    assert (numbers(first["questions"] + rest["questions"]), rest["next"]) == ([1, 2, 6], None)
    later = site.get("questions", since="2999-01-01")
    assert (later["questions"], later["has_older"]) == ([], True)

    solved = mark(4, answer=4).json()
    assert [solved[key] for key in ("question", "status", "answer")] == ["1", "solved", "3"]
    outcome = {"number": 2, "status": "solved", "answer_number": 4, "marked": True}
    assert site.get("threads/2")["questions"] == [outcome]
    (period,) = site.api.get("/stats").json()["periods"]
    assert (period["open"], period["helpers"]) == (2, [{"name": "oskel", "answers": 1}])
    found, *_ = site.api.get("/similar", params={"q": "kiln free saturday"}).json()["threads"]
    assert (found["number"], found["answer_message"]["speaker"]) == (2, "oskel")

    refused = mark(6, answer=4), mark(2, status="open", answer=4), mark(2, status="x"), mark(99)
    assert [each.status_code for each in refused] == [422, 422, 422, 404]
    assert mark(6, status=None).json()["question"] is None
    assert site.api.delete("/threads/6/status").json()["question"] == "5"
