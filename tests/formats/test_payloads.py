"""Compares the fast parser for payloads with the full one."""

import json
from collections import Counter
from datetime import UTC, datetime, timedelta, timezone
from random import Random

from unbraid import InputError
from unbraid.core.message import MAX_NAME, MAX_TEXT
from unbraid.formats.payload import load_json, parse_exact, parse_message

NAMES = ["ana", "#help", "17", " bo ", "Ёжик", "窑", "\U0001f3fa", 'a"\\b\n', "é" * MAX_NAME]
ODD = [
    *("", "x" * (MAX_NAME + 1), "a\0b", "\\u0000", "\ud800", "Message", "ACTION "),
    *(0, -1, 17, 17.0, 1.5, 2**63, 10**30, 10**MAX_NAME, None, True, [], {}),
]
ODD_TIMES = [
    *(-1, -0.0, 1e10, 1e10 + 1, 1772359200000, 1e300, "1772359200", "2026-03-01"),
    *("2026-03-01T10:00:00", "2026-03-01 10:00:00Z", "2026-03-01t10:00:00z", "2026-03-01T10:00Z"),
    *("2026-03-01T10:00:00+0530", "2026-03-01T10:00:00-00:00", "2026-03-01T10:00:00+24:00"),
    *("2026-02-30T10:00:00Z", "2026-03-01T24:00:00Z", "2026-12-31T23:59:60Z"),
    *("1969-12-31T23:59:59Z", "1970-01-01T00:00:00+01:00", "2999-12-31T23:59:59-01:00"),
    *("3000-01-01T00:00:00Z", "0001-01-01T00:00:00+01:00", "9999-12-31T23:59:59-01:00"),
]


def random_time(random):
    seconds = random.uniform(0, random.choice((1, 2e9, 1e10)))
    zone = timezone(timedelta(minutes=random.choice((0, 60, -480, 345))))
    stamp = datetime.fromtimestamp(int(seconds), zone).isoformat()
    fraction = "." + "".join(random.choices("0123456789", k=random.randint(1, 9)))
    finer = stamp[:19] + fraction + random.choice((stamp[19:], "Z"))
    return random.choice(
        (seconds, int(seconds), round(seconds, 3), round(seconds, 6), stamp, finer)
    )


def random_line(random):
    fields = {name: random.choice(NAMES) for name in ("channel", "id", "speaker", "text")}
    fields["time"] = random.choice(ODD_TIMES) if random.random() < 0.2 else random_time(random)
    if random.random() < 0.5:
        fields["kind"] = random.choice(("message", "action", "system"))
    if random.random() < 0.5:
        fields["reply_to"] = random.choice([*NAMES, None])
    dice = random.random()
    if dice < 0.3:
        fields[random.choice([*fields, "origin", "in_thread", "Text", "x"])] = random.choice(ODD)
    elif dice < 0.33:
        del fields[random.choice(list(fields))]
    elif dice < 0.34:
        fields["text"] = "é" * (MAX_TEXT + random.randint(0, 1))
    line = json.dumps(fields, ensure_ascii=random.random() < 0.5)
    return random.choice([line] * 20 + [f" {line}\r\n", line[:-1], line[:-1] + ', "id": "again"}'])


def read_in_full(line):
    try:
        return parse_message(load_json(line), "log")
    except InputError:
        return None


def test_the_fast_parser_agrees_with_the_full_one_or_declines():
    random, outcomes = Random(0), Counter()
    for _ in range(20_000):
        line = random_line(random)
        fast, full = parse_exact(line, "log"), read_in_full(line)
        if fast:
            assert fast == full, line[:500]
            assert fast.time.tzinfo is UTC
        outcomes["fast" if fast else "full" if full else "refused"] += 1
    assert min(outcomes[each] for each in ("fast", "full", "refused")) > 1000
