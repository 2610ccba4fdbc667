"""Tests the page in Chromium."""

import re
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.chat import EXAMPLE, as_jsonl, said
from tests.cli.command import COMMAND, unbraid
from tests.servers.process import program
from tests.threads.hidden import SHOWN, add_hidden, add_shown

pytestmark = pytest.mark.slow

MARKUP = '</script><img src=x onerror="window.hit=1"><b>bold</b> $& ${x} anyone know how?'
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]

expect.set_options(timeout=60_000)


@pytest.fixture
def page():
    """Playwright keeps an event loop running while it is open, so it cannot outlast a test."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)
        opened, errors = browser.new_page(timezone_id="UTC"), []
        opened.on("pageerror", lambda error: errors.append(error))
        yield opened
        browser.close()
    assert errors == []


def row(page, words):
    return page.locator(".row", has_text=words)


def tags(page):
    return page.locator(".row .tag")


def test_the_page_follows_the_channel_shows_a_thread_searches_corrects_and_outlives_a_restart(
    page, site
):
    page.goto(site.url)
    expect(tags(page)).to_have_text(["1", "2", "1", "2", "1", "6"])
    for number in range(3):
        expect(page.locator(f".row.c{number} .dot.c{number}")).to_have_count(3 - number)
    waiting = page.locator("#open .card", has_text="blue glaze")
    expect(waiting).to_have_count(1)
    expect(row(page, "blue glaze")).to_have_class(re.compile("provisional"))
    site.say(("wrenna", "pell: try copper in a high sodium base, it goes turquoise"))
    expect(row(page, "copper").locator(".tag")).to_have_text("6")
    expect(waiting).to_have_count(0)

    row(page, "bisque").click()
    expect(tags(page)).to_have_text(["1"] * 3)
    page.reload()
    thread_url = page.url
    expect(page.locator("h1")).to_contain_text("pinholes")
    site.say(("marit", "tobiah: that's low, bisque to 04"))
    expect(tags(page)).to_have_text(["1"] * 4)

    page.get_by_label("Search this channel").fill("schools")
    page.keyboard.press("Enter")
    page.locator("#hits .card", has_text="until noon").click()
    expect(page.locator("h1")).to_have_text("is the big kiln free on saturday?")

    page.goto(thread_url)
    row(page, "how hot").get_by_role("button", name="Fix").click()
    row(page, "big kiln").click()
    expect(tags(page)).to_have_text(["1", "2", "2", "2", "2", "6", "6", "2"])
    expect(row(page, "how hot")).to_contain_text("corrected")
    page.get_by_role("button", name="Put it back").click()
    expect(tags(page)).to_have_text(["1", "2", "1", "2", "1", "6", "6", "1"])

    site.daemon.stop()
    expect(page.locator("#status")).to_contain_text("Reconnecting")
    page.keyboard.press("Escape")  # go to the latest messages while the daemon is down
    site.start()
    site.say(("ysolde", "is anybody still here after that restart?"))
    expect(page.locator(".row")).to_have_count(9)
    expect(page.locator("#status")).to_contain_text("Live")


def test_the_page_works_by_keyboard_with_a_token_and_markup_stays_text(page, open_site):
    site = open_site("opensesame")
    page.goto(site.url)
    page.get_by_label("token").fill("opensesame")
    page.keyboard.press("Enter")
    expect(page.locator("#empty")).to_contain_text("No messages yet")
    site.say(("<i>eve</i>", MARKUP), ("bo", "<i>eve</i>: " + MARKUP), channel="<u>#help")
    expect(page.locator(".row bdi")).to_have_text([MARKUP, "<i>eve</i>: " + MARKUP])
    expect(page.locator("#threads .card")).to_contain_text(["<img src=x"])

    for key in ("ArrowUp", "f"):
        page.keyboard.press(key)
    page.get_by_role("button", name="None").press("Enter")
    expect(tags(page)).to_have_text(["1", "2"])
    for key in ("k", "k", "Enter"):
        page.keyboard.press(key)
    expect(tags(page)).to_have_text(["1"])
    page.keyboard.press("/")
    page.keyboard.type("bold (\n")
    expect(page.locator("#hits mark")).to_have_text(["bold"] * 2)
    assert page.locator("body img, main b, main u, select u, .who i").count() == 0
    assert page.evaluate("window.hit") is None


def test_the_page_holds_a_bounded_number_of_messages_and_reaches_any_day(page, open_site):
    site = open_site()
    site.say(("ana", "the first day"), time="2026-03-01T10:00:00Z")
    site.say(("bo", "the second day"), time="2026-03-02T10:00:00Z")
    page.goto(site.url)
    expect(page.locator("#status")).to_contain_text("Live")
    site.say(*((f"nick{n % 7}", f"line {n}.") for n in range(900)))
    expect(row(page, "line 899.")).to_be_in_viewport()
    expect(page.locator(".row")).to_have_count(600)
    page.get_by_role("button", name="Earlier").click()
    expect(row(page, "line 100.")).to_be_attached()
    expect(row(page, "line 300.")).to_be_in_viewport()
    page.get_by_label("Go to a day").fill("2026-03-02")
    expect(row(page, "second day")).to_be_in_viewport()
    expect(row(page, "first day")).not_to_be_in_viewport()
    page.get_by_role("button", name="Latest").click()
    expect(row(page, "line 899.")).to_be_in_viewport()


def test_replay_writes_the_same_view_as_one_file_that_fits_a_phone(page, tmp_path):
    markup = as_jsonl([said(0, text=MARKUP, channel="zoo")])
    html = unbraid("replay", EXAMPLE, "-", "--output", "html", stdin=markup).stdout
    (file := tmp_path / "log.html").write_text(html)
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(file.as_uri())
    expect(page.locator(".row")).to_have_count(len(EXAMPLE.read_text().splitlines()))
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.get_by_role("button", name="Threads").click()
    page.locator("#threads .card", has_text="big kiln").click()
    expect(tags(page)).to_have_text(["2"] * 3)
    page.get_by_label("Search this channel").fill("COPPER")
    page.keyboard.press("Enter")
    expect(page.locator("#hits .card")).to_contain_text(["blue glaze"])
    page.get_by_label("Channel", exact=True).select_option(label="zoo")
    expect(page.locator(".row bdi")).to_have_text([MARKUP])


def test_the_demo_plays_the_example_into_the_page(page, cleanup):
    command = [*COMMAND, "demo", "--speed", "50", "--port", "0"]
    demo = cleanup.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
    cleanup.callback(demo.kill)
    page.goto(re.search(r"http://\S+/", demo.stderr.readline())[0])
    expect(page.locator("#open .card")).to_contain_text(["handles cracking"])
    expect(page.locator("#threads .card")).to_have_count(5)
    demo.terminate()
    assert demo.wait() == 0


def test_a_reader_sets_a_questions_status_and_its_answer(page, site):
    site.say(("marit", "what lovely weather"), reply_to=5)
    page.goto(f"{site.url}/#origin=http&channel=%23help&thread=6")
    status = row(page, "blue glaze").get_by_label("Status")
    status.select_option("Open")
    expect(page.locator("#open .card", has_text="blue glaze")).to_have_count(1)
    expect(status.locator("option")).to_have_count(5)
    row(page, "weather").get_by_label("Mark").select_option("It is the answer")
    expect(row(page, "weather")).to_contain_text("✓ the answer")
    expect(status).to_have_value("solved")
    expect(page.locator("#open .card", has_text="blue glaze")).to_have_count(0)
    assert site.get("threads/6")["answer"] == "6"
    status.select_option("Let Unbraid judge")
    expect(status.locator("option")).to_have_count(4)
    assert not site.get("threads/6")["marked"]
    row(page, "weather").get_by_label("Mark").select_option("It asks a question")
    expect(page.locator("#open .card", has_text="weather")).to_have_count(1)


def test_older_open_questions_are_one_click_away(page, open_site):
    site = open_site()
    site.say(("ana", "does anyone know how to mix a celadon glaze?"), time="2026-03-01T10:00:00Z")
    site.say(("bo", "good morning"), time="2026-03-02T20:00:00Z")
    page.goto(site.url)
    page.get_by_role("button", name="Older questions").click()
    expect(page.locator("#open .card")).to_contain_text(["celadon"])


def test_a_read_only_page_offers_no_way_to_change_anything(page, store, run):
    add_shown(store)
    add_hidden(store)
    page.goto(
        run("--read-only", *SHOWN, command="serve", http={"port": 0}).logged("serving")["url"]
    )
    expect(page.locator("#channel option")).to_have_text(["#help"])
    row(page, "bisque hotter").click()
    expect(page.locator("#heading")).to_contain_text("pinholes")
    row(page, "bisque hotter").hover()
    row(page, "bisque hotter").press("f")
    expect(page.locator(".if-live:visible, .marks, #notice:visible")).to_have_count(0)
