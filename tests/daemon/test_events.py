"""Events about threads and questions: on the stream, at a real HTTP receiver, and on Kafka."""

import json
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from tests.chat import payload, said
from tests.cli.command import unbraid
from tests.databases import on_both
from tests.released.observe import http_answer, post, serving
from tests.servers.process import eventually

SECRET = "whsec_" + "c2l4dGVlbiBieXRlcyBvciBtb3Jl"
SOON = {"finish_minutes": 0.05, "unanswered_minutes": 0.03}
QUESTION = {"id": "q", "speaker": "ana", "text": "does anyone know why my glaze has pinholes?"}
ANSWER = {"id": "a", "speaker": "bo", "text": "ana: try a hotter bisque firing", "reply_to": "q"}


def now(*messages):
    return [each | {"time": datetime.now(UTC).isoformat()} for each in messages]


@pytest.fixture
def receiver():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body, status = self.rfile.read(int(self.headers["Content-Length"])), server.status
            server.requests.append((status, body, dict(self.headers)))
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.requests = 204, []
        server.table = {"url": f"http://127.0.0.1:{server.server_port}/hook?key=opensesame"}
        server.accepted = lambda: [
            Webhook(SECRET).verify(body, headers)
            for status, body, headers in server.requests
            if status == 204
        ]
        Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@on_both
def test_a_questions_life_reaches_the_webhook_and_the_stream(run, receiver):
    def wait_for(*kinds):
        eventually(lambda: [each["event"] for each in receiver.accepted()] == list(kinds), kinds)
        return kinds

    with serving(run, webhook=receiver.table, threads=SOON, env={"WEBHOOK_SECRET": SECRET}) as api:
        post(api, "shed", now(QUESTION))
        so_far = wait_for("question.opened", "question.unanswered", "thread.finished")
        post(api, "shed", now(ANSWER))
        so_far = wait_for(*so_far, "thread.finished")
        api.put("/api/v1/threads/1/status", json={"answer": 2}).raise_for_status()
        wait_for(*so_far, "question.solved")
        streams = {
            of: http_answer(api, f"/api/v1/events?cursor=0&follow=false{of}")
            for of in ("", "&of=threads", "&of=all", "&of=threads&channel=yard")
        }

    opened, *_, solved = events = receiver.accepted()
    assert (opened["question"]["text"], opened["answer"]) == (QUESTION["text"], None)
    assert (solved["thread"]["status"], solved["answer"]["text"]) == ("solved", ANSWER["text"])
    assert [each["id"] for each in streams["&of=threads"]] == [each["id"] for each in events]
    assert list(map(len, streams.values())) == [2, 5, 7, 0]
    _, body, headers = receiver.requests[0]
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRET).verify(body.replace(b"ana", b"eve"), headers)


def test_a_failed_event_is_sent_again_after_a_crash_without_what_was_erased(
    run, receiver, database
):
    settings = {"webhook": receiver.table, "env": {"WEBHOOK_SECRET": SECRET}}
    receiver.status = 307
    with serving(run, **settings) as api:
        post(api, "shed", now(QUESTION))
        eventually(lambda: len(receiver.requests) >= 2, "a retry")
    daemon = run(http={"port": 0}, **settings)
    daemon.logged("the webhook failed")
    daemon.kill()
    assert "opensesame" not in daemon.log.read_text()

    unbraid("forget", "ana", "--db", database)
    receiver.status = 204
    with serving(run, **settings):
        (event,) = eventually(receiver.accepted)
    assert "pinholes" not in json.dumps(event)
    assert {headers["webhook-id"] for *_, headers in receiver.requests} == {f"event-{event['id']}"}


def test_a_webhook_with_no_secret_is_refused(run, receiver):
    assert "WEBHOOK_SECRET is not set" in run(http={"port": 0}, webhook=receiver.table).last_error()


def test_events_go_to_their_own_topic(kafka, run):
    kafka.send([payload(said(0, "ana", QUESTION["text"]))])
    run(kafka=kafka.table(events_topic=kafka.out), threads=SOON)
    eventually(lambda: len(kafka.assignments()) == 3)
    kinds = ["question.opened", "question.unanswered", "thread.finished"]
    assert [each["event"] for each in kafka.assignments()] == kinds
