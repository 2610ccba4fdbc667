"""The page keeps the reader's place, typing and focus, and drops what is erased."""

import re
import signal
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from tests.servers.process import eventually
from tests.threads.shed import linked
from tests.web.browser import (
    PHONE,
    button,
    fix,
    in_both_browsers,
    open_tab,
    row,
    search,
    start_fixing,
    tags,
    top_of,
)
from unbraid.storage.corrections import set_parent
from unbraid.storage.erasure import delete_before, forget

pytestmark = [pytest.mark.slow, in_both_browsers]


@pytest.fixture
def history(store, open_site):
    """A live channel with 1,200 messages, in which each thread has four, 20 messages apart."""
    lines = [
        (f"nick{n % 7}", f"the glaze of pot {n} is crazing.", n - 20 if n % 80 >= 20 else None)
        for n in range(1200)
    ]
    store.add([replace(e, message=replace(e.message, origin="http")) for e in linked(lines)])
    return open_site(first_id=1200)


def scroll_up_to(page, words):
    def is_there():
        page.locator("#scroller").evaluate("(scroller) => scroller.scrollBy(0, -3000)")
        return row(page, words).count()

    eventually(is_there)
    row(page, words).evaluate("(row) => row.scrollIntoView({block: 'center'})")
    return row(page, words)


def test_the_reader_comes_back_to_the_same_place_and_the_same_results(page, history):
    page.goto(history.url)
    expect(row(page, "pot 1199 ")).to_be_in_viewport()
    far_up = scroll_up_to(page, "pot 333 ")
    place = top_of(far_up)
    assert page.locator(".row").count() <= 300
    for go_back in (page.go_back, page.get_by_role("link", name="← Channel").click, page.reload):
        if go_back != page.reload:
            far_up.locator(".tag").click()
            expect(page.locator(".row")).to_have_count(4)
        go_back()
        expect(row(page, "pot 334 ")).to_be_in_viewport()
        assert abs(top_of(far_up) - place) <= 1
    far_up.locator(".tag").click()
    expect(page.locator(".row")).to_have_count(4)
    page.reload()
    page.locator(".home").click()
    expect(row(page, "pot 1199 ")).to_be_in_viewport()
    page.evaluate("history.go(-2)")
    expect(row(page, "pot 334 ")).to_be_in_viewport()
    page.keyboard.press("Escape")
    assert abs(top_of(far_up) - place) <= 1
    button(page, "↓ Latest").click()
    expect(row(page, "pot 1199 ")).to_be_in_viewport()

    search(page, "glazes")
    cards, scroll = page.locator("#hits .card"), "(list) => void list.scrollBy(0, 2000)"
    eventually(lambda: page.locator("#scroller").evaluate(scroll) or cards.count() > 70)
    numbers = cards.locator(".tag").all_text_contents()
    assert len(set(numbers)) == len(numbers)
    expect(cards.nth(65).locator("mark").first).to_have_text("glaze")
    cards.nth(65).evaluate("(card) => card.scrollIntoView({block: 'center'})")
    place = top_of(cards.nth(65))
    cards.nth(65).click()
    expect(page.locator(".row mark")).to_have_text(["glaze"] * 4)
    history.say(("ana", "a newer glaze"))
    page.go_back()
    expect(cards.nth(65)).to_be_in_viewport()
    assert cards.locator(".tag").all_text_contents()[:70] == numbers[:70]
    assert abs(top_of(cards.nth(65)) - place) <= 1


def test_nothing_moves_when_a_message_arrives_and_a_date_waits_until_it_is_whole(page, history):
    def arrives(number):
        history.say(("zed", f"nick1: news {number} for that glaze"), reply_to=1120 + number)
        expect(page.locator("#threads .card", has_text="5 messages")).to_have_count(number + 1)

    page.goto(history.url)
    side, box = page.locator("#threads .card"), page.get_by_role("searchbox")
    expect(side).to_have_count(15)
    box.click()
    page.keyboard.type("half a wor")
    page.locator("#threads .scroller").evaluate("(list) => list.scrollTo(0, 200)")
    card = page.locator("#threads .card", has_text="pot 1135 ")
    place = top_of(card)
    arrives(0)
    expect(row(page, "news 0")).to_be_in_viewport()
    expect(box).to_be_focused()
    expect(box).to_have_value("half a wor")
    assert top_of(card) == place
    card.focus()
    page.keyboard.press("Tab")
    focused = page.evaluate("document.activeElement.href")
    arrives(1)
    assert page.evaluate("document.activeElement.href") == focused

    day = page.get_by_label("Go to a day")
    day.focus()
    page.keyboard.type("03012")
    arrives(2)
    for digit in "026":
        assert "day" not in page.url
        page.keyboard.type(digit, delay=900)
    expect(row(page, "pot 0 ")).to_be_in_viewport()
    expect(day).to_have_value("2026-03-01")

    page.set_viewport_size(PHONE)
    scroller = page.locator("#scroller")
    scroller.evaluate("(list) => list.scrollTo(0, 900)")
    for _ in range(2):  # The second time, the card's thread is the one that was last open.
        open_tab(page, "Threads")
        first = page.locator("main .card").first
        expect(first).to_be_in_viewport()
        first.click()
        expect(row(page, "pot 1122 ")).to_be_in_viewport()


def test_erased_words_go_from_every_part_of_the_page_even_while_it_is_disconnected(
    page, site, store
):
    def is_gone(words, *pages):
        eventually(lambda: not any(words in each.content() + each.title() for each in pages))

    other = page.context.new_page()
    page.goto(site.url)
    other.goto(site.url)
    search(page, "pinholes")
    row(other, "pinholes").locator(".tag").click()
    expect(other).to_have_title(re.compile("my mugs"))
    forget(store.database, "tobiah", "*")
    is_gone("mugs", page, other)

    open_tab(page, "Chat")
    start_fixing(page, "big kiln")
    expect(page.locator("#notice")).to_contain_text("big kiln")
    site.daemon.stop()
    expect(page.locator("#status")).to_contain_text("Not connected")
    forget(store.database, "wrenna", "*")
    site.start()
    is_gone("big kiln", page, other)

    delete_before(store.database, datetime.now(UTC) + timedelta(seconds=1))
    is_gone("glaze", page, other)
    expect(page.locator("#empty")).to_contain_text("No messages yet")


def test_six_tabs_can_correct_and_a_cancelled_correction_is_never_applied(page, site):
    pages = [page, *(page.context.new_page() for _ in range(6))]
    for each in pages:
        each.goto(site.url)
        expect(tags(each)).to_have_count(6)
    page.bring_to_front()
    fix(page, "how hot", "big kiln")
    expect(tags(pages[-1])).to_have_text(["1", "2", "2", "2", "2", "6"])
    for each in pages[1:]:
        each.close()

    site.daemon.process.send_signal(signal.SIGSTOP)
    fix(page, "blue glaze", "pinholes")
    expect(page.locator("#notice")).to_contain_text("Saving")
    expect(page.locator("#status")).to_contain_text("Not connected")
    expect(page.locator("#notice")).to_contain_text("did not work")
    fix(page, "blue glaze", "big kiln")
    button(page, "Cancel").click()
    expect(page.locator("#notice")).to_contain_text("cancelled")
    page.wait_for_timeout(2000)  # Another of the browser's processes closes the connection.
    site.daemon.process.send_signal(signal.SIGCONT)
    site.say(("ana", "still here?"))
    expect(row(page, "still here")).to_be_visible()
    assert site.get("messages/6")["revision"] == 0


def test_undo_outlasts_moving_on_and_warns_of_another_persons_correction(page, site, store):
    page.goto(site.url)
    fix(page, "how hot", "big kiln")
    expect(page.locator("#notice")).to_contain_text("Corrected 2 messages")
    fix(page, "blue glaze", "pinholes")
    expect(tags(page)).to_have_text(["1", "2", "2", "2", "2", "1"])
    open_tab(page, "Statistics")
    page.reload()
    open_tab(page, "Chat")

    set_parent(store.database, 6, 2)
    button(page, "Undo").click()
    expect(page.locator("#notice")).to_contain_text("Somebody else has corrected message 6")
    button(page, "Keep theirs").click()
    button(page, "Undo").click()
    expect(tags(page)).to_have_text(["1", "2", "1", "2", "1", "2"])
    expect(button(page, "Undo")).to_have_count(0)


def test_signing_in_an_empty_database_links_code_selection_and_an_unknown_channel(page, open_site):
    site = open_site("opensesame")
    page.goto(site.url)
    token, problem = page.get_by_label("token"), page.get_by_role("alert")
    for wrong, reason in (("пароль", "only ASCII"), ("not-the-token", "refused")):
        token.fill(wrong)
        page.keyboard.press("Enter")
        expect(problem).to_contain_text(reason)
        page.keyboard.press("Escape")
    token.fill("opensesame")
    page.keyboard.press("Enter")
    expect(page.locator("#empty")).to_contain_text("unbraid replay")
    for key in ("ArrowUp", "f", "u", "/", "Escape"):
        page.keyboard.press(key)

    nick = "a_nick_that_is_very_much_longer_than_twelve"
    site.say((nick, "see (https://example.org/a_(b)). run `ls -l`, not javascript:a or http://."))
    link = page.locator(".row a.url")
    expect(link).to_have_attribute("href", "https://example.org/a_(b)")
    expect(link).to_have_attribute("rel", "noopener noreferrer nofollow")
    assert "monospace" in page.locator(".row code").evaluate(
        "(e) => getComputedStyle(e).fontFamily"
    )
    expect(page.locator(".who")).to_have_text(nick)
    assert page.locator(".who").bounding_box()["width"] > 200
    address = page.url
    start = page.locator(".row code").evaluate("(code) => code.getClientRects()[0].toJSON()")
    page.mouse.move(start["x"] + 5, start["y"] + 8)
    page.mouse.down()
    page.mouse.move(start["x"] + 19, start["y"] + 8, steps=3)
    page.mouse.up()
    site.say(("bo", "hello"))
    expect(row(page, "hello")).to_be_visible()
    assert (page.evaluate("getSelection().toString().trim()"), page.url) == ("ls", address)

    page.goto(f"{site.url}/#origin=http&channel=nowhere")
    expect(page.locator("h1")).to_have_text("There is no channel “nowhere” here")
    page.get_by_label("Channel").select_option(label="#help")
    expect(row(page, "hello")).to_be_visible()
    button(page, "Sign out").click()
    expect(token).to_be_visible()
    assert page.evaluate("localStorage.length") == 0
