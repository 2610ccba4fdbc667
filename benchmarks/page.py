"""How quickly does the page open and scroll on a large database, and does live chat make it grow?

python benchmarks/page.py open chat.db           # such as one that queries.py has filled
python benchmarks/page.py live ubuntu-irc/train [--minutes 60]
"""

import argparse
import json
import os
import shutil
import sqlite3
import statistics
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
from playwright.sync_api import sync_playwright

from unbraid.formats.finding import find_logs

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
MESSAGES_A_SECOND = 5
#: Scrolls by a step in each of 1,200 frames, and returns the milliseconds that each one took.
SCROLL = """async (step) => {
    const times = [];
    for (let last = performance.now(); times.length < 1200; ) {
        document.querySelector("#scroller").scrollBy(0, step);
        await new Promise(requestAnimationFrame);
        times.push(-last + (last = performance.now()));
    }
    return times;
}"""


@contextmanager
def serving(*arguments):
    """Yield a server's address, and a browser's page."""
    command = [sys.executable, "-m", "unbraid", *arguments, "--port", "0"]
    env = os.environ | {"UNBRAID_THREADS__ENCODER": "none"}
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        server = subprocess.Popen(command, cwd=folder, env=env, stderr=subprocess.PIPE)
        try:
            url = next(filter(None, (json.loads(line).get("url") for line in server.stderr)))
            path = shutil.which("chromium")
            yield url, playwright.chromium.launch(executable_path=path, args=QUIET).new_page()
        finally:
            server.terminate()
            server.wait()


def open_and_scroll(database):
    with closing(sqlite3.connect(database)) as connection:
        longest = "SELECT number, last_number FROM threads ORDER BY size DESC LIMIT 1"
        first, last = connection.execute(longest).fetchone()
    places = {
        "The channel": ("", -60),
        "The longest thread's start": (f"#thread={first}", 60),
        "Its end": (f"#thread={last}", -60),
    }
    print("| | Opens (ms) | Median frame (ms) | 99th percentile | Frames over 50 ms |")
    with serving("serve", "--db", str(database.resolve())) as (url, page):
        for name, (address, step) in places.items():
            opening = []
            for _ in range(5):
                page.goto("about:blank")
                started = time.perf_counter()
                page.goto(url + address)
                page.wait_for_function("() => document.querySelector('.row')")
                page.evaluate("new Promise(requestAnimationFrame)")
                opening.append(1000 * (time.perf_counter() - started))
            frames = sorted(page.evaluate(SCROLL, step))
            slow = sum(each > 50 for each in frames) / len(frames)
            figures = statistics.median(opening), frames[600], frames[1188]
            print(f"| {name} | {' | '.join(f'{each:.0f}' for each in figures)} | {slow:.1%} |")


def chat(folder):
    said = (message for log in find_logs([folder]) for message in log.read())
    for number, message in enumerate(said):
        fields = {name: getattr(message, name) for name in ("speaker", "text", "kind")}
        yield fields | {"channel": "#ubuntu", "id": number, "time": 1e9 + 5 * number}


def follow(folder, minutes):
    messages = chat(folder)
    print("| Minutes | Messages | POST to page (ms) | Nodes | Heap (MB) |")
    with serving("run") as (url, page), httpx.Client(base_url=url, timeout=60) as api:
        page.goto(url)
        tools, start, lags = page.context.new_cdp_session(page), time.monotonic(), []
        for second in range(1, 60 * minutes + 1):
            batch, posted = list(islice(messages, MESSAGES_A_SECOND)), time.monotonic()
            api.post("api/v1/messages", json=batch).raise_for_status()
            last = f".row[data-number='{batch[-1]['id'] + 1}']"
            page.wait_for_function("(row) => !!document.querySelector(row)", arg=last, polling=20)
            lags.append(1000 * (time.monotonic() - posted))
            if second % (6 * minutes) == 0:
                tools.send("HeapProfiler.collectGarbage")
                heap = tools.send("Runtime.getHeapUsage")["usedSize"] / 1e6
                nodes = tools.send("Memory.getDOMCounters")["nodes"]
                figures = f"{statistics.median(lags):.0f} | {nodes:,} | {heap:.1f}"
                print(f"| {second / 60:g} | {batch[-1]['id'] + 1:,} | {figures} |", flush=True)
                lags.clear()
            time.sleep(max(start + second - time.monotonic(), 0))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["open", "live"])
    parser.add_argument("path", type=Path, help="An SQLite database, or a folder of logs.")
    parser.add_argument("--minutes", type=int, default=60)
    arguments = parser.parse_args()
    if arguments.what == "open":
        open_and_scroll(arguments.path)
    else:
        follow(arguments.path, arguments.minutes)


if __name__ == "__main__":
    main()
