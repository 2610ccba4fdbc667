"""Damages sample logs at random, and reports any that makes a reader crash or stall.

python -m tests.formats.fuzz MINUTES SAMPLE...
"""

import json
import sys
import time
import traceback
import warnings
from pathlib import Path
from random import Random

from tests.formats.reading import read
from unbraid.core.errors import InputError
from unbraid.core.message import MAX_NAME, MAX_TEXT

MAX_SECONDS = 2
PIECES = [
    *(bytes([byte]) for byte in b"\0\3\t\n\r \"'*,-./0:<>@[\\]{}\xff"),
    *(text.encode() for text in ("\u200e", "\u202f", "٣", "²", "\ufeff", "\\ud800", "1e999")),
    *(b"00", b"13", b"31", b"60", b"9999", b"9" * 30),
]
VALUES = [None, True, 0, -1, 1e300, "", "x", "\ud800", "9" * 300, [], [None], [[]], {}, {"": 0}]


def damage_bytes(content, random):
    at, other = (random.randrange(len(content) + 1) for _ in range(2))
    end, piece = at + random.choice((0, 1, 1, 2, 4, 40)), random.choice(PIECES)
    copied = content[other : other + random.randrange(200)]
    run = (content[at : at + random.randint(1, 4)] or piece) * 20_000
    [new] = random.choices((b"", piece, copied, run), (30, 50, 19, 1))
    return content[:at] + new + content[end:]


def damage_json(value, random):
    """Replace or remove one value, at any depth."""
    if not (value and isinstance(value, dict | list)) or random.random() < 0.1:
        return random.choice(VALUES)
    copy = value.copy()
    key = random.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if random.random() < 0.1:
        del copy[key]
    else:
        copy[key] = damage_json(value[key], random)
    return copy


def damage(content, random):
    some = random.choice([content, random.choice(content.splitlines() or [b""])])
    try:
        if random.random() < 0.8:
            return content.replace(some, json.dumps(damage_json(json.loads(some), random)).encode())
    except (ValueError, RecursionError):
        pass
    return damage_bytes(content, random)


def fault_in(content, name):
    """Return what went wrong, if anything. A refusal is no fault."""
    started = time.process_time()
    try:
        for message in read(content, name):
            names = message.channel, message.id, message.speaker, message.origin
            assert max(map(len, names)) <= MAX_NAME
            assert len(message.text) <= MAX_TEXT
            assert b"\0" not in "".join([*names, message.text]).encode()
    except InputError:
        pass
    except Exception:
        return traceback.format_exc(limit=-2)
    return "slow" if time.process_time() - started > MAX_SECONDS else None


def main(minutes, *paths):
    warnings.simplefilter("ignore")
    samples = [(Path(path).name, Path(path).read_bytes()) for path in paths]
    end, seed, faults = time.monotonic() + 60 * float(minutes), 0, set()
    while time.monotonic() < end:
        random = Random(seed := seed + 1)
        name, content = random.choice(samples)
        for _ in range(random.choice((1, 1, 2, 5, 20))):
            content = damage(content, random)
        if (fault := fault_in(content, name)) and fault not in faults:
            faults.add(fault)
            Path(f"fault-{seed}-{name}").write_bytes(content)
            print(f"fault-{seed}-{name}: {fault}", flush=True)
    print(f"{seed:,} inputs, {len(faults)} kind(s) of fault")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
