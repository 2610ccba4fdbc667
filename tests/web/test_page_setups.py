"""The page on PostgreSQL, with a Kafka output, and behind a TLS proxy under a path."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from tests.chat import payload, said
from tests.cli.command import unbraid
from tests.databases import on_postgresql
from tests.servers.process import eventually
from tests.servers.proxy import Nginx
from tests.web.browser import button, fix, row, search, tags

pytestmark = pytest.mark.slow


@on_postgresql
def test_corrections_search_and_erasure_work_on_postgresql(page, site, database):
    site.say(("ana", "who has fired the kilns today?"), channel="#shed")
    page.goto(site.url)
    fix(page, "how hot", "big kiln")
    expect(tags(page)).to_have_text(["1", "2", "2", "2", "2", "6"])
    button(page, "Undo").click()
    expect(tags(page)).to_have_text(["1", "2", "1", "2", "1", "6"])

    search(page, "kiln")
    expect(page.locator("#hits mark")).to_have_text(["kiln"])
    page.get_by_role("link", name="All channels").click()
    expect(page.locator("#hits .card")).to_contain_text(["#shed", "#help"])
    unbraid("forget", "ana", "--db", database)
    expect(page.locator("#hits .card")).to_have_count(1)
    unbraid("forget", "--older-than", "0.000001", "--db", database)
    expect(page.locator("#empty")).to_contain_text("No messages yet")


def test_a_correction_on_the_page_reaches_the_output_topic(kafka, page, run):
    def elsewhere(function, *arguments):
        """Playwright's event loop is running in this thread, and Kafka's client needs its own."""
        with ThreadPoolExecutor() as pool:
            return pool.submit(function, *arguments).result()

    chat = [said(0, "ana", "is the kiln free?"), said(1, "bo", "ana: until noon")]
    elsewhere(kafka.send, map(payload, chat))
    daemon = run("--max-wait", 1, kafka=kafka.table(output_topic=kafka.out), http={"port": 0})
    page.goto(daemon.logged("serving")["url"])
    eventually(lambda: len(elsewhere(kafka.assignments)) == 2)
    button(row(page, "until noon"), "Fix").click()
    button(page, "None: it starts a thread").click()
    (sent,) = eventually(lambda: elsewhere(kafka.assignments)[2:])
    assert (sent["id"], sent["parent"], sent["decided_by"], sent["revision"]) == (
        "1",
        None,
        "person",
        1,
    )


def test_the_page_works_behind_a_tls_proxy_under_a_path(page, open_site, cleanup, tmp_path):
    site = open_site("opensesame")
    proxy = cleanup.enter_context(Nginx(tmp_path, site.port))
    site.say(("ana", "is the kiln free?"))
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(f"https://127.0.0.1:{proxy.port}/chat")
    page.get_by_label("token").fill("opensesame")
    page.keyboard.press("Enter")
    site.say(("bo", "ana: until noon"))
    expect(tags(page)).to_have_text(["1", "1"])
    button(row(page, "until noon"), "Fix").click()
    button(page, "None: it starts a thread").click()
    expect(tags(page)).to_have_text(["1", "2"])
    search(page, "noon")
    page.locator("#hits .card").click()
    page.reload()
    expect(page.locator(".row")).to_have_count(1)
    assert all(url.startswith(f"https://127.0.0.1:{proxy.port}/chat") for url in asked)
