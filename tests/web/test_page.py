"""What the page shows and lets a reader do, in Chromium."""

import re
import subprocess

import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import expect

from tests.chat import EXAMPLE, as_jsonl, said
from tests.cli.command import COMMAND, unbraid
from tests.threads.hidden import SHOWN, add_hidden, add_shown
from tests.threads.shed import linked
from tests.web.browser import PHONE, button, fix, open_tab, row, search, serious_violations, tags

pytestmark = pytest.mark.slow

MARKUP = '</script><img src=x onerror="window.hit=1"><b>bold</b> $& ${x} anyone know how?'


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

    row(page, "bisque").locator(".tag").click()
    expect(tags(page)).to_have_text(["1"] * 3)
    page.reload()
    thread_url = page.url
    expect(page.locator("h1")).to_contain_text("pinholes")
    site.say(("marit", "tobiah: that's low, bisque to 04"))
    expect(tags(page)).to_have_text(["1"] * 4)

    search(page, "schools")
    page.locator("#hits .card", has_text="until noon").click()
    expect(page.locator("h1")).to_have_text("is the big kiln free on saturday?")

    page.goto(thread_url)
    fix(page, "how hot", "big kiln")
    expect(tags(page)).to_have_text(["2"] * 5)  # The page is back at the thread of message 3.
    open_tab(page, "Chat")
    page.locator(".home").click()
    expect(tags(page)).to_have_text(["1", "2", "2", "2", "2", "6", "6", "2"])
    expect(row(page, "how hot")).to_contain_text("corrected")
    button(page, "Undo").click()
    expect(tags(page)).to_have_text(["1", "2", "1", "2", "1", "6", "6", "1"])

    site.daemon.stop()
    expect(page.locator("#status")).to_contain_text("Not connected")
    page.locator(".home").click()  # go to the latest messages while the daemon is down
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
    expect(page.locator(".said")).to_have_text([MARKUP, "<i>eve</i>: " + MARKUP])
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
    expect(page.locator("#hits .title mark")).to_have_text(["bold"] * 2)
    assert page.locator("body img, .said b, main u, select u, .who i").count() == 0
    assert page.evaluate("window.hit") is None


def test_a_long_thread_opens_at_any_message_and_the_page_holds_a_bounded_number(
    page, store, open_site
):
    store.add(linked([(f"nick{n % 7}", f"line {n}.", n - 1 if n else None) for n in range(1500)]))
    site = open_site()
    page.goto(f"{site.url}/#thread=900")
    expect(row(page, "line 899.")).to_be_in_viewport()
    expect(page.locator(".row")).to_have_count(200)
    while not row(page, "line 1499.").count():
        page.locator("#scroller").evaluate("(list) => list.scrollBy(0, 1500)")
    expect(page.locator(".row")).to_have_count(300)

    site.say(("ana", "the first"))
    page.goto(f"{site.url}/#origin=http&channel=%23help")
    for start in range(0, 450, 150):
        site.say(*((f"nick{n % 7}", f"live {n}.") for n in range(start, start + 150)))
        expect(row(page, f"live {start + 149}.")).to_be_in_viewport()
    assert page.locator(".row").count() <= 300


def test_a_question_shows_where_it_was_asked_before_and_its_thread_is_copied_as_text(page, site):
    site.api.put("threads/1/status", json={"answer": 3}).raise_for_status()
    site.say(("zed", "my mugs came out covered in pinholes, anyone know what causes that?"))
    site.api.put("messages/7/parent", json={"parent": None}).raise_for_status()
    hostile = "# big\n- [x](https://example.org) <b>*a*</b>\n1. one\n    ```"
    site.say(("_bo_", hostile), reply_to=6)
    page.goto(f"{site.url}/#thread=7")
    earlier = page.locator(".asked-before[open] a")
    expect(earlier).to_contain_text(["how hot was the bisque"])

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    button(page, "Copy as Markdown").click()
    expect(page.locator("#notice")).to_contain_text("copied")
    html = MarkdownIt("gfm-like", {"linkify": False}).render(
        page.evaluate("navigator.clipboard.readText()")
    )
    assert set(re.findall(r"<(\w+)", html)) == {"h1", "p", "ul", "li", "strong", "br"}
    assert html.count("<li>") == 2
    assert "- [x](https://example.org) &lt;b&gt;*a*&lt;/b&gt;" in html
    earlier.click()
    expect(page.locator("#answer")).to_contain_text("bisque")


def test_every_view_fits_both_widths_and_has_no_serious_fault_of_accessibility(page, open_site):
    def check():
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            assert serious_violations(page) == []
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    site = open_site("opensesame")
    page.goto(site.url)
    page.get_by_label("token").fill("opensesame")
    check()
    page.keyboard.press("Enter")
    expect(page.locator("#empty")).to_be_visible()
    check()
    lines = re.findall(r"<(\w+)> (.*)", EXAMPLE.read_text())
    site.say(*lines, ("zed", f"{lines[0][1]} `ls` https://example.org/{'a' * 80}"))
    expect(row(page, "example.org")).to_be_visible()
    for size in (page.viewport_size, PHONE):
        page.set_viewport_size(size)
        for tab in ("Statistics", "Waiting", "Threads", "Chat"):
            open_tab(page, tab)
            check()
        row(page, "example.org").press("f")
        check()
        search(page, "pinholes")
        check()
        button(page, "Cancel").click()
        page.locator("#hits .card").last.click()
        expect(page.locator("#answer")).to_be_visible()
        check()


def test_replay_writes_the_same_view_as_one_file_that_fits_a_phone(page, tmp_path):
    markup = as_jsonl([said(0, text=MARKUP, channel="zoo")])
    html = unbraid("replay", EXAMPLE, "-", "--output", "html", stdin=markup).stdout
    (file := tmp_path / "log.html").write_text(html)
    page.set_viewport_size(PHONE)
    page.goto(file.as_uri())
    expect(page.locator(".row")).to_have_count(len(EXAMPLE.read_text().splitlines()))
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    open_tab(page, "Threads")
    page.locator("main .card", has_text="big kiln").click()
    expect(tags(page)).to_have_text(["2"] * 3)
    expect(row(page, "big kiln").locator(".chip")).to_be_visible()
    open_tab(page, "Statistics")
    expect(page.locator(".figures dd").first).not_to_have_text("0")
    open_tab(page, "Waiting")
    expect(page.locator("#queue .card")).to_contain_text(["handles cracking"])
    search(page, "COPPER")
    expect(page.locator("#hits .card")).to_contain_text(["blue glaze"])
    page.get_by_label("Channel", exact=True).select_option(label="zoo")
    expect(page.locator(".said")).to_have_text([MARKUP])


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
    button(row(page, "weather"), "Mark as the answer").click()
    expect(page.locator("#answer")).to_contain_text("what lovely weather")
    expect(row(page, "weather")).to_contain_text("✓ the answer")
    expect(status).to_have_value("solved")
    expect(page.locator("#open .card", has_text="blue glaze")).to_have_count(0)
    assert site.get("threads/6")["answer"] == "6"
    status.select_option("Let Unbraid judge")
    expect(status.locator("option")).to_have_count(4)
    assert not site.get("threads/6")["marked"]
    button(row(page, "weather"), "It asks a question").click()
    expect(page.locator("#open .card", has_text="weather")).to_have_count(1)


def test_older_open_questions_are_one_click_away(page, open_site):
    site = open_site()
    site.say(("ana", "does anyone know how to mix a celadon glaze?"), time="2026-03-01T10:00:00Z")
    site.say(("bo", "good morning"), time="2026-03-02T20:00:00Z")
    page.goto(site.url)
    page.get_by_role("link", name="Older questions").click()
    expect(page.locator("#queue .card")).to_contain_text([re.compile(r"celadon.*waiting \d+ ")])
    button(page, "Solved").click()
    expect(page.locator("#empty")).to_have_text("Nobody is waiting.")
    button(page, "Take that back").click()
    expect(page.locator("#queue .card")).to_have_count(1)


def test_the_page_outlasts_older_logs_a_new_channel_a_bad_search_and_odd_answers(
    page, site, database
):
    page.goto(site.url)
    search(page, ":)", "Give some words to search for")
    search(page, "kiln")
    site.say(("ana", "```sudo\napt update```"), channel="#aaa")
    page.route("**/changes*", lambda route: route.fulfill(status=429, json={}), times=1)
    expect(page.locator("#status")).to_contain_text("Not connected")
    older = as_jsonl([said(99, text="an older kiln")])
    unbraid("replay", "-", "--origin", "http", "--db", database, stdin=older)
    expect(page.locator("#hits .tag").first).to_have_text("10")  # It was 2.
    page.evaluate("history.go(-2)")
    expect(row(page, "an older kiln")).to_be_visible()

    page.route("**/stats*", lambda route: None)  # It is never answered.
    page.locator("#tabs a", has_text="Statistics").click()
    expect(page.locator("h1")).to_have_text("Loading…")
    page.get_by_label("Channel").focus()
    page.get_by_label("Channel").select_option(label="#aaa")
    expect(page.locator(".row code")).to_have_text("sudo\napt update")


def test_a_read_only_page_offers_no_way_to_change_anything(page, store, run):
    add_shown(store)
    add_hidden(store)
    page.goto(
        run("--read-only", *SHOWN, command="serve", http={"port": 0}).logged("serving")["url"]
    )
    expect(page.locator("#channel option")).to_have_text(["#help"])
    row(page, "bisque hotter").locator(".tag").click()
    expect(page.locator("#heading")).to_contain_text("pinholes")
    row(page, "bisque hotter").hover()
    row(page, "bisque hotter").press("f")
    expect(page.locator(".row button, .row select, #notice:visible")).to_have_count(0)
