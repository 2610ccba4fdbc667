import argparse
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import speed
from benchmarks.speed import latency, memory, rates, replay
from benchmarks.speed.servers import WARM_UP, Servers
from tests.faults.chat import compile_model, make_chat

#: The title, the database, the number of daemons, and whether there is an output topic.
RATES = {
    "sqlite": ("SQLite", "sqlite", 1, False),
    "postgresql": ("PostgreSQL", "postgresql", 1, False),
    "two": ("PostgreSQL, two daemons", "postgresql", 2, False),
    "output": ("PostgreSQL, output topic", "postgresql", 1, True),
}
LATENCIES = {"latency-sqlite": "SQLite", "latency-postgresql": "PostgreSQL"}
PARTS = ["replay", *RATES, *LATENCIES, "memory"]
GROUPS = {"rates": ["replay", *RATES], "latency": list(LATENCIES)}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.speed",
        description=speed.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("folder", type=Path, help="a folder of logs, which are repeated as needed")
    parser.add_argument(
        "--only",
        nargs="+",
        choices=[*PARTS, *GROUPS],
        default=PARTS,
        metavar="PART",
        help="run only these parts",
    )
    parser.add_argument("--model", default="default", help="a model's name or folder")
    for name, default, meaning in (
        ("replay-messages", 300_000, "messages to replay"),
        ("daemon-messages", 100_000, "messages for each of the daemon's rates"),
        ("channels", 50, "channels for the rates and the latency"),
        ("latency-seconds", 30, "seconds of steady chat on each database"),
        ("latency-rate", 200, "messages a second of that chat"),
        ("memory-messages", 5_000_000, "messages for the daemon's memory"),
        ("memory-channels", 10_000, "channels for the daemon's memory"),
    ):
        parser.add_argument(f"--{name}", type=int, default=default, help=f"{meaning} ({default:,})")
    options = parser.parse_args()
    if not options.folder.is_dir():
        parser.error(f"{options.folder} is not a folder; `unbraid corpus download` fetches logs")
    return options


def row(title: str, *cells: str) -> None:
    print(f"{title:<28}" + "".join(f"{cell:>13}" for cell in cells), flush=True)


def show_replay(options: argparse.Namespace, folder: Path) -> float:
    chat = make_chat(options.replay_messages, options.channels, options.folder)
    found = replay.measure(chat, folder, options.model)
    row(f"{len(chat):,} messages, one core", "a second", "of baseline", "CPU µs", "peak MB")
    row("Baseline", f"{found.baseline:,.0f}")
    ratio, cpu = found.rate / found.baseline, 1e6 * found.cpu_seconds / len(chat)
    row("Replay", f"{found.rate:,.0f}", f"{ratio:.2f}", f"{cpu:,.0f}", f"{found.megabytes:,.0f}")
    return found.rate


def show_rates(
    options: argparse.Namespace, servers: Servers, parts: list[str], replay_rate: float | None
) -> None:
    count = options.daemon_messages
    chat = make_chat(WARM_UP + count, options.channels, options.folder)
    print()
    row(f"{count:,} messages from Kafka", "links stored", "", "all current", "", "CPU µs", "CPU µs")
    row("", *["a second", "of replay"] * 2, "daemon", "PostgreSQL")
    for title, *case in map(RATES.get, parts):
        found, cells = rates.measure(servers, chat, *case), []
        for rate in (count / found.linked, count / found.current):
            cells += [f"{rate:,.0f}", f"{rate / replay_rate:.2f}" if replay_rate else "-"]
        for seconds in (found.daemon_cpu, found.database_cpu):
            cells.append(f"{1e6 * seconds / count:,.0f}" if seconds else "-")
        row(title, *cells)


def show_latency(options: argparse.Namespace, servers: Servers, parts: list[str]) -> None:
    rate = options.latency_rate
    chat = make_chat(WARM_UP + rate * options.latency_seconds, options.channels, options.folder)
    print()
    row(f"{rate:,} a second, to a link", "from sending", "", "", "from receipt", "CPU µs")
    row("", "median ms", "99th ms", "in 50 ms", "in 50 ms", "daemon")
    for part in parts:
        found = latency.measure(servers, chat, part.removeprefix("latency-"), rate)
        shares = f"{found.share_from_sending:.1%}", f"{found.share_from_receipt:.1%}"
        times = f"{1000 * found.median:.1f}", f"{1000 * found.percentile_99:.1f}"
        row(LATENCIES[part], *times, *shares, f"{1e6 * found.cpu_per_message:,.0f}")


def show_memory(options: argparse.Namespace, servers: Servers) -> None:
    print()
    channels, messages = options.memory_channels, options.memory_messages
    row(f"{channels:,} channels on SQLite", "MB", "own MB", "peak MB", "seconds", "CPU µs")
    for found in memory.measure(servers, options.folder, messages, channels):
        sizes = found.megabytes, found.own_megabytes, found.peak
        figures = *sizes, found.seconds, 1e6 * found.cpu_per_message
        title = f"{found.sent:,} messages" if found.sent > 1 else "At the start"
        row(title, *(f"{figure:,.0f}" for figure in figures))


def main() -> None:
    options = parse()
    wanted = {part for name in options.only for part in GROUPS.get(name, [name])}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        servers = Servers(stack, folder, options.model)
        print("Loading the model, which compiles it the first time.", file=sys.stderr)
        compile_model(options.model)
        replay_rate = show_replay(options, folder) if "replay" in wanted else None
        if parts := [part for part in RATES if part in wanted]:
            show_rates(options, servers, parts, replay_rate)
        if parts := [part for part in LATENCIES if part in wanted]:
            show_latency(options, servers, parts)
        if "memory" in wanted:
            show_memory(options, servers)


if __name__ == "__main__":
    main()
