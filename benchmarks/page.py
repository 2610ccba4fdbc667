"""Is the page as quick after 50,000 live messages as after 2,000?

python benchmarks/page.py ubuntu-irc/train
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import time
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
from playwright.sync_api import sync_playwright

from unbraid.formats.finding import find_logs

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
ROUND_TRIP = """async () => {
    const started = performance.now();
    draw();
    await new Promise(requestAnimationFrame);
    return performance.now() - started;
}"""


def chat(folder):
    said, numbers = (m for log in find_logs([folder]) for m in log.read()), count()
    for message in said:
        fields = {name: getattr(message, name) for name in ("speaker", "text", "kind")}
        yield fields | {"channel": "#ubuntu", "id": (n := next(numbers)), "time": 1e9 + 5 * n}


def show(api, page, messages):
    """POST the messages, and return the seconds until the last one is on the page."""
    started = time.perf_counter()
    api.post("api/v1/messages", json=messages).raise_for_status()
    last = f".row[data-number='{messages[-1]['id'] + 1}']"
    page.wait_for_function("(s) => document.querySelector(s)", arg=last, timeout=120_000)
    return time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    messages = chat(parser.parse_args().folder)
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        command = [sys.executable, "-m", "unbraid", "run", "--port", "0"]
        daemon = subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE)
        try:
            url = next(filter(None, (json.loads(line).get("url") for line in daemon.stderr)))
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=QUIET
            )
            api, page = httpx.Client(base_url=url, timeout=60), browser.new_page()
            page.goto(url)
            tools = page.context.new_cdp_session(page)
            print("| Messages | POST to page (ms) | Redraw (ms) | Elements | Heap (MB) |")
            for thousands in range(1, 51):
                show(api, page, list(islice(messages, 1000)))
                if thousands in (2, 50):
                    lag = statistics.median(show(api, page, [next(messages)]) for _ in range(21))
                    redraw = statistics.median(page.evaluate(ROUND_TRIP) for _ in range(21))
                    elements = page.evaluate("document.querySelectorAll('*').length")
                    tools.send("HeapProfiler.collectGarbage")
                    heap = tools.send("Runtime.getHeapUsage")["usedSize"] / 1e6
                    figures = f"{1000 * lag:.0f} | {redraw:.0f} | {elements:,} | {heap:.1f}"
                    print(f"| {thousands},000 | {figures} |", flush=True)
        finally:
            daemon.terminate()
            daemon.wait()


if __name__ == "__main__":
    main()
