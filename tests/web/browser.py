"""Fixtures and helpers for tests in a real browser."""

import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.servers.process import missing, program

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
PHONE = {"width": 360, "height": 700}
in_both_browsers = pytest.mark.parametrize("page", ["chromium", "firefox"], indirect=True)

expect.set_options(timeout=60_000)


@pytest.fixture
def page(request):
    """Playwright keeps an event loop running while it is open, so it cannot outlast a test."""
    with sync_playwright() as playwright:
        if getattr(request, "param", None) == "firefox":
            path = program("firefox-esr")
            browser = playwright.firefox.launch(channel="moz-firefox", executable_path=path)
        else:
            browser = playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)
        context = browser.new_context(timezone_id="UTC", locale="en-US", ignore_https_errors=True)
        opened, errors = context.new_page(), []
        opened.set_default_timeout(60_000)
        opened.on("pageerror", lambda error: errors.append(error))
        yield opened
        browser.close()
    assert errors == []


def row(page, words):
    return page.locator(".row", has_text=words)


def tags(page):
    return page.locator(".row .tag")


def button(place, name):
    return place.get_by_role("button", name=name, exact=True)


def open_tab(page, name):
    page.locator("#tabs a", has_text=name).click()
    expect(page.locator("#tabs [aria-current]")).to_contain_text(name)


def search(page, words, heading=None):
    page.get_by_role("searchbox").fill(words)
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text(heading or f"Threads with “{words}”")


def start_fixing(page, words):
    row(page, words).locator(".who").click()  # Where nothing can hover, a tap shows the buttons.
    button(row(page, words), "Fix").click()


def fix(page, child, parent):
    start_fixing(page, child)
    expect(page.locator("#scroller.fixing .row", has_text=parent)).to_be_visible()
    row(page, parent).locator(".said").click()


def top_of(element):
    return round(element.evaluate("(element) => element.getBoundingClientRect().top"))


def serious_violations(page):
    """Run axe, and describe the violations of accessibility that are serious or worse."""
    axe = Path(sys.prefix, "node_modules/axe-core/axe.min.js")
    if not axe.exists():
        missing("axe is not installed; run: npm install --no-save --prefix .venv axe-core@4")
    if not page.evaluate("'axe' in window"):
        page.evaluate(f"() => {{ {axe.read_text()} }}")
    return [
        (each["id"], each["nodes"][0]["html"], each["nodes"][0]["failureSummary"])
        for each in page.evaluate(
            "axe.run({resultTypes: ['violations']}).then((r) => r.violations)"
        )
        if each["impact"] in ("serious", "critical")
    ]
