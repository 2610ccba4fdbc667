"""Reads an archive in Chromium, straight from its folder."""

import re

import pytest
from playwright.sync_api import expect

from tests.archive.reading import HOSTILE, archive, contents
from tests.threads.shed import linked
from unbraid.outputs.archive import search

pytestmark = pytest.mark.slow

#: Each message is a reply in a thread of its own, and has queries that must find it alone.
FOUND_BY = {
    "Попробуйте другую ГЛАЗУРЬ": ["глазурь", "глазур ДРУГУЮ"],
    "窯の温度を下げてください": ["温度", "窯", "下げて"],
    "Die Straße zum Café": ["STRASSE cafe"],
    "ΠΗΛΟΣ και νερό": ["πηλός"],
    "मिट्टी को गूंधें": ["मिट्टी"],
    "الطِّين جاف": ["الطين"],
    "가마를 식히세요": ["가마"],
    "ลองเผาอีกครั้ง": ["เผา"],
    "try glazing twice, error 0x80070005 in __proto__": ["glazes", "0x80070005", "__proto__"],
    f"{HOSTILE} https://a.example/{'x' * 300} {'y' * 300}": ["<img onerror", "y" * 300],
}


def test_search_finds_words_in_any_script_and_no_page_scrolls_sideways_on_a_phone(
    page,
    shed,
    out,
    monkeypatch,
):
    monkeypatch.setattr(search, "_FILE_SIZE", 200)
    monkeypatch.setattr(search, "_BATCH", 100)
    for number, text in enumerate(FOUND_BY):
        start = (number + 1) * 40 * 86_400
        chat = [("ana", f"how do I mend pot{number}?", None), ("bo" * 60, text, start)]
        shed.add(linked(chat, start=start))
    shed.add(linked([("cy", f"how do I trim bowl{n}?", None) for n in range(60)], start=100))
    archive(shed, out)
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.set_viewport_size({"width": 320, "height": 640})

    def fits():
        return page.evaluate("document.documentElement.scrollWidth <= innerWidth && !window.hit")

    def find(query):
        page.get_by_role("searchbox").fill(query)
        with page.expect_navigation():
            page.keyboard.press("Enter")
        expect(page.get_by_role("status")).to_contain_text(re.compile("result|No conversation"))
        assert fits()
        return page.locator("#results a")

    page.goto((out / "index.html").as_uri())
    for number, queries in enumerate(FOUND_BY.values()):
        for query in queries:
            assert find(query).all_inner_texts() == [f"how do I mend pot{number}?"], query
    page.locator("#results a").click()
    expect(page.locator("#answer")).to_contain_text("<img src=x")
    assert fits()

    assert find("pinholes saturday").count() == find("combination").count() == 0
    assert find("trim").first.inner_text() == "how do I trim bowl59?"
    page.get_by_role("button", name="Show more").click()
    expect(page.locator("#results a")).to_have_count(40)
    for address in ["index.html", *(each for each in contents(out) if "/2027-" in each)]:
        if address.endswith(".html"):
            page.goto((out / address).as_uri())
            assert fits(), address
    assert all(url.startswith(out.as_uri()) for url in requested)
