"""Streams chat into PostgreSQL through a seeded mix of faults, and checks what comes out.

python -m tests.faults.run kafka --messages 1000000 --faults 200
"""

import argparse
import shutil
import signal
import sys
import time
from contextlib import ExitStack
from datetime import timedelta
from functools import partial
from pathlib import Path
from random import Random
from tempfile import mkdtemp

from msgspec.structs import replace
from sqlalchemy import text

from tests.faults.amendments import Amendments, people_in, with_people
from tests.faults.chat import compile_model, make_chat
from tests.faults.checks import CLOSER, MAX_WAIT, Checks
from tests.faults.clients import Follower, Receiver
from tests.faults.feeds import FEEDS, KafkaFeed
from tests.faults.progress import backlog, is_linked, oldest_unsent
from tests.servers.daemon import Daemon
from tests.servers.postgres import Postgres
from tests.servers.slack import TOKENS
from unbraid.storage.store import Store

KILL, PAUSE, CRASH, RESTART = "SIGKILL", "SIGSTOP", "database crash", "broker restart"
REFUSAL, JOIN, LEAVE = "webhook failure", "second daemon joins", "second daemon leaves"
#: Each fault's share of a run. The rest are SIGKILLs. Noida can take 20 s over a join, and several
#: seconds over a restart, so those are few.
_SHARES = {PAUSE: 0.24, CRASH: 0.12, RESTART: 0.02, REFUSAL: 0.15, JOIN: 0.02, LEAVE: 0.02}
_FAULTS_PER_ERASURE, _CORRECTIONS_PER_FAULT = 25, 3
#: A wait fails when nothing has moved for this many seconds.
_PATIENCE = 120
_ENV = TOKENS | {"WEBHOOK_SECRET": "sixteen bytes or more"}
# The events that wait for the wall clock would come all at once, in a run that is long enough.
_THREADS = {"unanswered_minutes": 24 * 60, "finish_minutes": 24 * 60}
_UNFINISHED = text("SELECT count(*) FROM messages WHERE stage != 'final'")
_UNANNOUNCED = text("SELECT 1 FROM events WHERE announced IS NULL AND kind = 'question.opened'")


def plan(feed, count, random):
    """Return `count` faults, or more if it takes more to have each kind that the feed allows."""
    kinds = [PAUSE, CRASH, REFUSAL] + [RESTART] * bool(feed.broker)
    kinds += [JOIN, LEAVE] * isinstance(feed, KafkaFeed)
    drawn = [kind for kind in kinds for _ in range(max(round(_SHARES[kind] * count), 1))]
    drawn += [KILL] * max(count - len(drawn), 1)
    random.shuffle(drawn)
    faults, has_second, owes_restart = [], False, False
    for kind in drawn:
        fault = kind
        if kind == RESTART and has_second:  # Noida cannot carry two members through a restart.
            fault, has_second, owes_restart = LEAVE, False, True
        elif kind in (JOIN, LEAVE) and owes_restart:
            fault, owes_restart = RESTART, False
        elif kind in (JOIN, LEAVE):
            fault, has_second = LEAVE if has_second else JOIN, not has_second
        faults.append(fault)
    return faults


class FaultRun:
    """The servers, the daemons and their clients. They all stop when `stack` closes."""

    def __init__(self, stack, folder, platform, chat, faults, seed, model="default"):
        self._stack, self._folder, self._random, self.model = stack, folder, Random(seed), model
        self._postgres = Postgres()
        # Frequent checkpoints keep the recovery short, and a killed process tears no page.
        self._postgres.command += ["-c", "max_wal_size=128MB", "-c", "full_page_writes=off"]
        self._url = stack.enter_context(self._postgres).new_database()
        self.feed = FEEDS[platform](folder, stack)
        self.is_kafka = isinstance(self.feed, KafkaFeed)
        self.store = stack.enter_context(Store(self._url))
        self.receiver = stack.enter_context(Receiver())
        self.follower = stack.enter_context(Follower(self.store.database))
        self._first, self._second = self._start(), None
        self.faults = plan(self.feed, faults, self._random)
        self._people = max(len(self.faults) // _FAULTS_PER_ERASURE, 2)
        chat = with_people(chat, self._people, self._random)
        self.messages = self.feed.adapt(chat + _closers(chat))
        self._closers = self.messages[len(chat) :]
        self.amendments = Amendments(self.store, [each.key for each in self._closers], Random(seed))
        # How many messages have been sent, and how many had been at each erasure.
        self._sent, self._sent_at_erasure = 0, []

    def stream(self, report):
        """Send the chat in parts. Each fault strikes while the daemon is at work on a part."""
        self._first.logged(self.feed.ready)
        started, steps = time.monotonic(), len(self.faults)
        for step, fault in enumerate(self.faults):
            begin, middle, end = (
                len(self.messages) * (2 * step + n) // (2 * steps) for n in range(3)
            )
            self._send(middle)
            target = self.messages[self._random.randrange(begin, middle)]
            self._wait(partial(is_linked, self.store, target), "a link")
            for _ in range(_CORRECTIONS_PER_FAULT):
                self.amendments.correct()
            while (len(self._sent_at_erasure) + 1) * steps <= (step + 1) * (self._people + 1) and (
                len(self._sent_at_erasure) < self._people
            ):
                self.amendments.erase()
                self._sent_at_erasure.append(self._sent)
            time.sleep(self._random.uniform(0, 0.1))
            seconds = time.monotonic() - started
            report(
                f"{fault}: fault {step + 1}, at {len(self.follower.seen):,} links, {seconds:.0f} s"
            )
            self._cause(fault, meanwhile=partial(self._send, end))
        for what, check in {
            "every link is final": self._is_final,
            "the threads are current": lambda: not backlog(self.store),
            "the events are announced": lambda: not self.store.database.read(_UNANNOUNCED),
            "the outbox is empty": lambda: oldest_unsent(self.store) is None,
        }.items():
            self._wait(check, what, interval=0.25)
            report(f"{what}, {time.monotonic() - started:.0f} s")
        self._first.stop()
        self.follower.catch_up()

    def sent_after_erasure(self):
        """Return the (channel, id) of each message that an erased person went on to send."""
        return {
            (message.channel, message.id)
            for place, message in enumerate(self.messages)
            for person in people_in(message.speaker.encode())
            if place >= self._sent_at_erasure[person]
        }

    def _cause(self, fault, meanwhile):
        if fault == KILL:
            self._first.kill()
            if self.is_kafka:
                self.feed.topics.evict_dead_members(expected=2 if self._second else 1)
            self._first = self._start()
        elif fault == PAUSE:
            process = self._random.choice([self._first, self._second or self._first]).process
            process.send_signal(signal.SIGSTOP)
            meanwhile()
            time.sleep(self._random.uniform(0.3, 1.5))
            process.send_signal(signal.SIGCONT)
        elif fault == CRASH:
            self._postgres.kill()
            meanwhile()
            self._postgres.start()
            self.store.database.close()  # This drops the pool's dead connections.
        elif fault == RESTART:
            self.feed.stop_broker(self._first)
            self.feed.broker.start()
        elif fault == REFUSAL:
            self.receiver.refusals = 2
        elif fault == JOIN:
            self._second = self._start(name="kafka")
            assert self._second.logged("assigned")["partitions"]
        else:
            meanwhile()
            self._second.stop()
            self._second = None
        meanwhile()

    def _start(self, **settings):
        tables = self.feed.tables(**settings) | {
            "webhook": self.receiver.table,
            "threads": _THREADS,
        }
        flags = ["--db", self._url, "--max-wait", MAX_WAIT, "--model", self.model]
        daemon = Daemon(self._folder, flags, _ENV, tables)
        self._stack.callback(daemon.kill)
        return daemon

    def _send(self, end):
        if end > self._sent:
            self.feed.send(self.messages[self._sent : end])
            self._sent = end

    def _is_final(self):
        if not all(is_linked(self.store, each) for each in self._closers):
            return False
        return self.store.database.read(_UNFINISHED)[0][0] <= len(self._closers)

    def _wait(self, check, what, interval=0.05):
        limit, state = 0, None
        while not check():
            for daemon in filter(None, (self._first, self._second)):
                assert daemon.process.poll() is None, daemon.log.read_text()[-3000:]
            if time.monotonic() > limit:
                latest = len(self.follower.seen), oldest_unsent(self.store), backlog(self.store)
                assert latest != state, f"gave up waiting for {what!r}; see {self._first.log}"
                limit, state = time.monotonic() + _PATIENCE, latest
            time.sleep(interval)


def _closers(chat):
    """A message an hour later ends every wait in its channel, so that no idle timer has to."""
    last = {}
    for message in chat:
        if message.channel not in last or message.time >= last[message.channel].time:
            last[message.channel] = message
    fields = {"id": CLOSER, "speaker": "ana", "text": "bye", "reply_to": None, "in_thread": False}
    return [replace(each, time=each.time + timedelta(hours=1), **fields) for each in last.values()]


def verify(run, sample, report):
    """Make every check, even after one has failed. Return the names of those that failed."""
    failed = []
    for check in Checks(run, sample).all():
        try:
            report(check())
        except AssertionError as error:
            report(f"FAILED {check.__name__}: {error}")
            failed.append(check.__name__)
    return failed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("platform", choices=FEEDS)
    parser.add_argument("--corpus", type=Path, help="a folder of logs; without it, invented chat")
    parser.add_argument("--model", default="default")
    for name, default in (("messages", 100_000), ("channels", 50), ("faults", 20), ("seed", 0)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument(
        "--sample",
        type=int,
        default=3,
        help="compare this many channels with a replay, and twice as many with rebuilt tables",
    )
    options = parser.parse_args()
    folder, report = Path(mkdtemp()), partial(print, flush=True)
    report(f"The daemons' logs are in {folder}, which is kept if the run fails.")
    compile_model(options.model)
    chat = make_chat(options.messages, options.channels, options.corpus, options.seed)
    with ExitStack() as stack:
        settings = options.faults, options.seed, options.model
        run = FaultRun(stack, folder, options.platform, chat, *settings)
        del chat
        run.stream(report)
        if verify(run, options.sample, report):
            sys.exit(1)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
