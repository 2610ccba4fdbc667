"""The daemon's clients during the fault run: a webhook, and a follower of the changes."""

import json
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Lock, Thread
from typing import NamedTuple

from unbraid.core.errors import StorageError
from unbraid.storage import changes
from unbraid.storage.changes import Cursor

_PAGE = 2000


class Request(NamedTuple):
    time: float
    is_accepted: bool
    #: The `webhook-id` header.
    name: str
    body: bytes


class Receiver:
    """A webhook that records every request, and refuses the next `refusals` of them."""

    def __init__(self):
        self.requests, self.refusals, receiver = [], 0, self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def handle(self):
                with suppress(ConnectionError):  # The daemon was killed.
                    super().handle()

            def do_POST(self):
                length = int(self.headers.get("Content-Length", 1))
                if len(body := self.rfile.read(length)) == length:
                    self.send_response(receiver._record(self.headers["webhook-id"], body))
                    self.send_header("Content-Length", "0")
                    self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.table = {"url": f"http://127.0.0.1:{self._server.server_port}/"}

    def __enter__(self):
        Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def _record(self, name, body):
        is_accepted, self.refusals = not self.refusals, max(self.refusals - 1, 0)
        self.requests.append(Request(time.time(), is_accepted, name, body))
        return 200 if is_accepted else 503

    def events(self):
        return ((request, json.loads(request.body)) for request in self.requests)


def link_digest(link):
    return hash((link.parent, link.thread, link.confidence, link.decided_by, link.final))


class Follower:
    """Follows the changes in a thread, and remembers the last link that it saw for each message."""

    def __init__(self, database):
        #: A `link_digest` for each (channel, id).
        self.seen = {}
        self.cursor = Cursor(changes.latest(database))
        self._database, self._stopping, self._reading = database, Event(), Lock()
        self._thread = Thread(target=self._follow, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._thread.join()

    def _follow(self):
        while not self._stopping.wait(0.1):
            with suppress(StorageError):  # The database has crashed.
                self.catch_up()

    def catch_up(self):
        """Read up to `latest` and go on from there, as `/changes` and the event stream do."""
        with self._reading:
            latest, is_full = changes.latest(self._database), True
            while is_full and latest >= self.cursor.change:
                page = changes.since(self._database, self.cursor, None, None, _PAGE)
                page = [(place, stored.link) for place, stored in page if place.change <= latest]
                for _, link in page:
                    self.seen[link.message.channel, link.message.id] = link_digest(link)
                is_full = len(page) == _PAGE
                self.cursor = page[-1][0] if is_full else Cursor(latest)
