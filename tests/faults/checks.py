"""What must hold after the fault run. Each check returns what it found, or fails an assertion."""

import json
from collections import Counter, defaultdict
from itertools import chain

from sqlalchemy import text

from tests.faults.amendments import MARKER, is_amended, people_in, tables_with
from tests.faults.clients import link_digest
from tests.faults.progress import backlog
from tests.storage.test_derived import every_column, refill
from unbraid.core.message import PERSON
from unbraid.runtime.replay import Replay
from unbraid.scoring.models import load_model
from unbraid.storage.tables import metadata

#: Times are whole minutes, so with this wait the wall clock needs 59 s of silence to make a link
#: final. Finalising by the wall clock is correct, but would differ from the replay.
MAX_WAIT = 179
#: The id of each channel's last message, which only serves to make the others final.
CLOSER = "end"
#: For this many seconds after an erasure, a daemon may still send what it had read before it.
IN_FLIGHT = 10
_LINK_FIELDS = "parent", "thread", "confidence", "decided_by", "final"


def _require_none(found, what):
    found = list(found)
    assert not found, f"{len(found):,} {what}, such as {found[0]}"


def _record_digest(record):
    """An erasure changes a message after it is sent, so only its link is compared there."""
    names = _LINK_FIELDS if is_amended(record["channel"]) else sorted(record)
    return hash(tuple(record[name] for name in names))


class Checks:
    """`sample` is how many amended channels, and how many others, get the slow checks."""

    def __init__(self, run, sample):
        self._run, self._store = run, run.store
        self._sent = defaultdict(list)
        for message in run.messages:
            self._sent[message.key].append(message)
        self._plain = [key for key in self._sent if not is_amended(key.channel)][:sample]
        self._amended = [key for key in self._sent if is_amended(key.channel)][:sample]
        # The revision and the digest of what the output topic should end with, for each message.
        self._records = {}
        self._changed, self._missed = [], []
        for key, sent in self._sent.items():
            self._read_channel(key, sent)

    def _read_channel(self, key, sent):
        """Read the stored rows once for several checks, without keeping them all in memory."""
        stored = {each.message.id: each for each in self._store.export([key])}
        for message in sent:
            link, name = stored.get(message.id), (key.channel, message.id)
            if link is None:
                self._changed.append(name)
                continue
            is_erased = (link.message.speaker, link.message.text) == ("", "")
            if not (is_erased if MARKER in message.speaker else link.message == message):
                self._changed.append(name)
            if message is not sent[-1]:
                self._records[name] = link.revision, _record_digest(link.to_dict())
                if not link.final or self._run.follower.seen.get(name) != link_digest(link):
                    self._missed.append(name)

    def all(self):
        """The last one deletes the channels that are outside the sample."""
        checks = [self.rows, self.replay, self.corrections, self.follower, self.erasures]
        checks += [self.output_topic] if self._run.is_kafka else []
        return [*checks, self.webhook, self.derived_tables]

    def rows(self):
        count = self._store.database.read(text("SELECT count(*) FROM messages"))[0][0]
        assert count == len(self._run.messages), f"{count:,} rows for {len(self._run.messages):,}"
        _require_none(self._changed, "messages are lost or changed")
        return f"{count - len(self._sent):,} messages are each stored once"

    def replay(self):
        model, count = load_model(self._run.model), 0
        for key in self._plain:
            player = Replay(model, model.deadline.override(None, MAX_WAIT))
            replayed = chain.from_iterable(player.play("chat", self._sent[key]))
            stored = {each.message.id: each for each in self._store.export([key])}
            last = self._sent[key][-1].id
            pairs = [(stored.get(e.message.id), e) for e in replayed if e.message.id != last]
            _require_none((pair for pair in pairs if pair[0] != pair[1]), "differ from a replay")
            count += len(pairs)
        return f"{count:,} messages have the links of an uninterrupted replay"

    def corrections(self):
        made, keys = self._run.amendments.corrections, {key.channel: key for key in self._sent}
        links = {name: self._store.find(keys[name[0]], name[1]) for name in made}
        undone = (n for n, e in links.items() if (e.parent, e.decided_by) != (made[n], PERSON))
        _require_none(undone, "corrections were undone")
        return f"{len(made):,} corrections stand"

    def follower(self):
        _require_none(self._missed, "final links were missed")
        return f"{len(self._records):,} final links reached the follower of the changes"

    def erasures(self):
        amendments = self._run.amendments
        _require_none(amendments.traces, "tables held a person just after the erasure")
        _require_none(tables_with(self._store, MARKER), "tables hold an erased person")
        count = sum(each.count for each in amendments.erasures)
        return f"{count:,} messages of {len(amendments.erasures)} erased people are in no table"

    def _leaks(self, payload, time):
        erasures = self._run.amendments.erasures
        return any(time > erasures[person].finished + IN_FLIGHT for person in people_in(payload))

    def output_topic(self):
        lost, wrong, leaks, count = set(self._records), [], [], 0
        late = self._run.sent_after_erasure()

        def on_record(record):
            nonlocal count
            count, fields = count + 1, json.loads(record.value)
            name = fields["channel"], fields["id"]
            is_late = name in late and people_in(record.value)
            if is_late or self._leaks(record.value, record.timestamp / 1000):
                leaks.append(name)
            if name[1] == CLOSER:
                return
            revision, digest = self._records.get(name, (-1, None))
            if (fields["revision"], _record_digest(fields)) == (revision, digest):
                lost.discard(name)
            elif fields["revision"] >= revision:  # A lower one was sent before a correction.
                wrong.append(fields)

        self._run.feed.topics.read_output(on_record)
        _require_none(leaks, "records were sent with erased text")
        _require_none(wrong, "records differ from the stored link")
        _require_none(lost, "final links are not in the output topic")
        return f"{count:,} records of the output topic have every final link, and nothing erased"

    def webhook(self):
        read, receiver = self._store.database.read, self._run.receiver
        rows = read(text("SELECT seq, kind, number FROM events WHERE announced IS NOT NULL"))
        announced = {row.seq: row.kind for row in rows}
        opened = Counter(row.number for row in rows if row.kind == "question.opened")
        _require_none((n for n, times in opened.items() if times > 1), "questions opened twice")
        # An erasure causes no events, though it can turn a message nearby into a question.
        questions = read(text("SELECT number, channel FROM questions"))
        asked = {row.number for row in questions if not is_amended(row.channel)}
        _require_none(asked - opened.keys(), "questions were never announced")
        delivered, first_forms = {row.event for row in read(text("SELECT event FROM outbox"))}, {}
        for request, event in receiver.events():
            number = event["id"]
            assert announced.get(number) == event["event"], f"event {number} was not announced"
            form = request.name, event["time"]
            assert first_forms.setdefault(number, form) == form, f"event {number} has changed"
            assert not self._leaks(request.body, request.time), f"event {number} has erased text"
            delivered.update([number] if request.is_accepted else [])
        assert len({name for name, _ in first_forms.values()}) == len(first_forms), "shared ids"
        _require_none(announced.keys() - delivered, "events were not delivered")
        refused = sum(not request.is_accepted for request in receiver.requests)
        requests = f"{len(receiver.requests):,} requests, of which it refused {refused:,}"
        return f"{len(announced):,} events reached the webhook in {requests}"

    def derived_tables(self):
        _require_none(backlog(self._store), "channels still lag")
        sample = [key.channel for key in self._plain + self._amended]
        with self._store.database.writing() as connection:
            for table in metadata.tables.values():
                if "channel" in table.c:
                    connection.execute(table.delete().where(table.c.channel.not_in(sample)))
        self._store.database.maintain("ANALYZE")
        kept = every_column(self._store)
        refill(self._store)
        for ours, rebuilt in zip(kept, every_column(self._store), strict=True):
            assert len(ours) == len(rebuilt), f"{len(ours):,} rows, and {len(rebuilt):,} rebuilt"
            pairs = zip(ours, rebuilt, strict=True)
            _require_none(
                (pair for pair in pairs if pair[0] != pair[1]), "differ from rebuilt rows"
            )
        return f"{len(kept[0]):,} threads and {len(kept[1]):,} questions equal rebuilt ones"
