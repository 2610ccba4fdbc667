"""Bad payloads, and the documented result of each."""

import json
from datetime import UTC, datetime, timedelta

from tests.chat import START, payload, said


def _json(number, **changes):
    return json.dumps(payload(said(number)) | changes).encode()


PAYLOADS = [
    b"\xff not JSON",
    b"",
    b"[" * 50_000,
    _json(0, text="a\0b", speaker="c\0"),
    _json(1, text="cut \ud83d"),
    _json(2, text="x" * 100_001),
    _json(3, id="a\0"),
    _json(4, id="\ud83d"),
    _json(5, time=START.timestamp() * 1000),
    _json(6, time="9999-01-01T00:00:00Z"),
    _json(7, time="yesterday"),
    _json(8, origin="somebody else's"),
]


def check_results(rows, origin):
    stored = {row.id: row for row in rows()}
    assert list(stored) == ["0", "1", "5", "6", "8"]
    assert (stored["0"].text, stored["0"].speaker) == ("a\ufffdb", "c\ufffd")
    assert stored["1"].text == "cut \ufffd"
    assert stored["5"].time == START
    # It gets a neighbour's time, or the time of receipt if no neighbour came in its batch.
    time, now = stored["6"].time, datetime.now(UTC)
    assert time in (START, stored["1"].time) or now - timedelta(minutes=10) < time <= now
    assert stored["8"].origin == origin
    rejects = rows("rejects")
    assert [row.payload for row in rejects] == [PAYLOADS[n] for n in (0, 1, 2, 5, 6, 7, 10)]
    reasons = ["not a JSON"] * 3 + ["at most 100000", '"id"', '"id"', "neither ISO 8601"]
    assert all(reason in row.reason for reason, row in zip(reasons, rejects, strict=True))
