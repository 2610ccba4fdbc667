"""Updates the `threads` table.

A short thread is summed up afresh. A long one has a checkpoint, which is the summary of all but
its latest messages, so only a change that comes before the checkpoint makes us read it all.
"""

from msgspec import msgpack
from msgspec.structs import asdict
from sqlalchemy import Connection, bindparam, delete, select

from unbraid.core.message import StoredMessage
from unbraid.questions.summary import Summary
from unbraid.storage import bulk, events
from unbraid.storage.derived.channel import Change, ChannelView
from unbraid.storage.rows import in_channel, in_pages
from unbraid.storage.tables import threads

#: A checkpoint leaves out this many messages, and moves on when twice as many follow it.
_TAIL = 32
_t = threads.c
_THESE = in_channel(None, threads), _t.thread.in_(bindparam("threads"))
_STORED = select(_t.thread, _t.last_number, _t.checkpoint).where(*_THESE)
_DELETE = delete(threads).where(*_THESE)
_decode = msgpack.Decoder(Summary).decode


def update_threads(channel: ChannelView, changes: list[Change]) -> list[events.Cause]:
    """Return an event for each thread that has gone on, to fall due when it is silent again."""
    first_changed: dict[str, int] = {}
    for change in changes:
        for stored in change.versions:
            first_changed.setdefault(stored.link.thread, stored.number)
    old = {
        row.thread: row
        for some in in_pages(first_changed)
        for row in channel.run(_STORED, threads=some)
    }
    checkpoints, tails = {}, {name: list[StoredMessage]() for name in first_changed}
    for name, row in old.items():
        if row.checkpoint and (last := _decode(row.checkpoint).last_number) < first_changed[name]:
            checkpoints[name], tails[name] = row.checkpoint, channel.rest_of_thread(name, last)
    for stored in channel.in_threads(tails.keys() - checkpoints.keys()):
        tails[stored.link.thread].append(stored)

    rows, causes = {}, []
    for name, tail in tails.items():
        if not (tail or name in checkpoints):
            continue
        summary, checkpoint = _sum_up(checkpoints.get(name), tail)
        if summary.size or summary.last_number > summary.number:  # A lone join is no thread.
            rows[name] = _columns(summary) | {"thread": name, "checkpoint": checkpoint}
        if summary.spoken and (name not in old or summary.last_number > old[name].last_number):
            causes.append((events.Kind.FINISHED, summary.number))
    for some in in_pages(old.keys() - rows.keys()):
        channel.write(Connection.execute, _DELETE, channel.key._asdict() | {"threads": some})
    channel.write(bulk.replace, threads, rows.values())
    return causes


def _sum_up(checkpoint: bytes | None, tail: list[StoredMessage]) -> tuple[Summary, bytes | None]:
    summary = _decode(checkpoint) if checkpoint else Summary.starting_at(tail[0])
    next_checkpoint = tail[-_TAIL] if len(tail) > 2 * _TAIL else None
    for stored in tail:
        if stored is next_checkpoint:
            checkpoint = msgpack.encode(summary)
        summary.add(stored)
    return summary, checkpoint


def _columns(summary: Summary) -> dict[str, object]:
    return (
        asdict(summary)
        | summary.first.key._asdict()
        | {
            "title": summary.title,
            "participants": list(summary.participants),
            "is_exchange": len(summary.participants) > 1 and not summary.only_greetings,
        }
    )
