import re
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

from tests.archive.reading import (
    HOSTILE,
    URL,
    Page,
    archive,
    check_links,
    contents,
    everything,
    locations,
    page_of,
)
from tests.threads.shed import KEY, linked
from unbraid.outputs.archive import addresses, conversation, lists
from unbraid.outputs.archive.site import readable, with_links
from unbraid.storage.marks import Mark, set_mark
from unbraid.storage.queries import numbers_of


def test_conversations_and_lone_questions_have_pages_but_greetings_and_system_lines_do_not(
    shed, out
):
    assert archive(shed, out).conversations == 3
    assert "fire the bisque hotter" in page_of(out, "0").text
    assert "unanswered" in page_of(out, "5").text
    assert not re.search("has joined|has quit|hey ed|lovely", everything(out))


def test_nothing_of_another_channel_is_published(shed, out):
    archive(shed, out)
    assert not re.search("staff|zed|combination", everything(out))


@pytest.mark.parametrize("url", [URL, ""])
def test_every_link_works_with_and_without_the_sites_url(shed, out, url):
    archive(shed, out, "#help", "#staff", url=url)
    check_links(out)
    assert all(each.startswith(url) for each in locations(contents(out)["sitemap.xml"]))


def test_addresses_never_change():
    assert addresses.thread_page("#help", "0") == "help-dcc67fae/5f/eceb66ffc86f38d9.html"
    assert addresses.anchor("0") == "m5feceb66ff"


@given(st.text(max_size=200) | st.sampled_from(["..", "CON", "a/../b", "x" * 39 + " y"]), st.text())
def test_an_address_is_a_safe_file_name_even_where_case_is_ignored(channel, thread):
    address = addresses.thread_page(channel, thread)
    assert re.fullmatch(r"([a-z0-9]+-)+[0-9a-f]{8}/[0-9a-f]{2}/[0-9a-f]{16}\.html", address)
    assert len(address) < 80
    assert addresses.thread_page(channel + "a", thread) != addresses.thread_page(
        channel + "A", thread
    )
    assert addresses.thread_page(channel, thread + "a") != addresses.thread_page(
        channel, thread + "A"
    )


def test_the_answer_is_on_top_and_in_the_structured_data(shed, out):
    archive(shed, out)
    page, url = page_of(out, "0"), URL + addresses.thread_page("#help", "0")
    assert page.text.index("fire the bisque hotter") < page.text.index("hi all")
    assert page.data == {
        "@context": "https://schema.org",
        "@type": "QAPage",
        "mainEntity": {
            "@type": "Question",
            "name": "why do my mugs have pinholes?",
            "text": "hello, why do my mugs have pinholes?",
            "author": {"@type": "Person", "name": "ana"},
            "datePublished": "2026-03-01T10:00:01Z",
            "url": url,
            "answerCount": 1,
            "suggestedAnswer": {
                "@type": "Answer",
                "text": "ana: fire the bisque hotter",
                "author": {"@type": "Person", "name": "cy"},
                "datePublished": "2026-03-01T10:00:03Z",
                "url": f"{url}#answer",
            },
        },
    }
    assert page_of(out, "5").data["mainEntity"]["answerCount"] == 0


def test_an_answer_that_a_person_chose_is_accepted_even_from_another_thread(shed, out):
    numbers = numbers_of(shed.database, KEY, ["5", "11"])
    set_mark(shed.database, numbers["5"], Mark("solved", numbers["11"]))
    archive(shed, out)
    assert "lovely day" in page_of(out, "5").data["mainEntity"]["acceptedAnswer"]["text"]
    check_links(out)


def test_a_conversation_with_no_question_is_a_discussion(store, out):
    store.add(linked([("ana", "my teapot survived the firing", None), ("bo", "nice spout", 0)]))
    archive(store, out)
    data = page_of(out, "0").data
    assert data["@type"] == "DiscussionForumPosting"
    assert (data["author"]["name"], data["text"]) == ("ana", "my teapot survived the firing")
    assert [(each["author"]["name"], each["text"]) for each in data["comment"]] == [
        ("bo", "nice spout")
    ]


def test_a_question_that_is_buried_in_other_talk_gives_its_page_the_title(store, out):
    talk = [("ana", "my teapot survived the second firing", None)] + [("bo", "nice spout", 0)] * 6
    store.add(linked([*talk, ("cy", "how do I pull a handle?", 0)]))
    archive(store, out)
    assert page_of(out, "0").data["mainEntity"]["name"] == "how do I pull a handle?"


def test_long_threads_lists_and_sitemaps_are_split_and_lose_nothing(store, out, monkeypatch):
    monkeypatch.setattr(conversation, "MESSAGES_PER_PAGE", 4)
    monkeypatch.setattr(lists, "CONVERSATIONS_PER_PAGE", 2)
    monkeypatch.setattr(lists, "MAX_SITEMAP_URLS", 25)
    questions = [("ana", f"how do I fire pot {number}?", None) for number in range(25)]
    store.add(linked(questions + [("bo", f"step{number}.", 0) for number in range(10)]))
    archive(store, out)
    check_links(out)
    files, first = contents(out), addresses.thread_page("#help", "0")
    steps = [
        re.findall(r"step(\d)\.</p></li>", files[addresses.nth_page(first, n)]) for n in (1, 2, 3)
    ]
    assert list(map("".join, steps)) == ["012", "3456", "789"]
    listed = "".join(text for address, text in files.items() if "/2026-03" in address)
    assert all(listed.count(f">{text}</a>") == 1 for _, text, _ in questions)
    assert max(len(locations(files[name])) for name in files if name.startswith("sitemap-")) == 5


def test_chat_stays_text_in_every_file(store, out):
    chat = [(HOSTILE, f"how do I fix {HOSTILE}?", None), (HOSTILE + "2", HOSTILE, 0)]
    ids = {"0": "../" + HOSTILE, "1": HOSTILE}
    store.add(
        [
            structs.replace(
                each,
                message=structs.replace(each.message, id=ids[each.message.id]),
                parent=ids.get(each.parent),
                thread=ids[each.thread],
            )
            for each in linked(chat, HOSTILE)
        ]
    )
    archive(store, out, HOSTILE, title=HOSTILE)
    check_links(out)
    for page in (Page(text) for name, text in contents(out).items() if name.endswith(".html")):
        assert not {"img", "b"} & {tag for tag, _ in page.tags}
        assert page.values("onerror") == []
        assert readable(HOSTILE) in page.text
    answer = page_of(out, ids["0"], HOSTILE).data["mainEntity"]["suggestedAnswer"]
    assert answer["text"] == answer["author"]["name"][:-1] == readable(HOSTILE)
    feed = ElementTree.parse(out / "feed.xml")
    assert feed.findtext("{*}entry/{*}author/{*}name") == readable(HOSTILE)


@given(st.text(st.characters(exclude_categories=()) | st.sampled_from("\ufffe\uffff\x0b\t\n")))
def test_readable_text_is_valid_in_xml(text):
    parsed = ElementTree.fromstring(f"<a>{readable(with_links(text))}</a>".encode())
    assert "".join(parsed.itertext()) == readable(text)


@given(st.lists(st.sampled_from(["http://a", "javascript:", "://", "&lt;", *"<>\"'() .x"])))
def test_links_change_no_text_and_lead_only_to_the_web(parts):
    page = Page(f"<p>{with_links(text := ''.join(parts))}</p>")
    assert page.text == text
    for tag, attributes in page.tags[1:]:
        assert (tag, attributes.pop("rel"), attributes.pop("href")[:8], attributes) == (
            "a",
            "nofollow ugc",
            "http://a",
            {},
        )


@pytest.mark.parametrize(
    ("text", "links"),
    [
        ("see https://a.example/b?c=1&d=2.", ["https://a.example/b?c=1&d=2"]),
        ("(at http://a.example/Kiln_(oven))", ["http://a.example/Kiln_(oven)"]),
        ("<HTTP://a.example>, 見てhttp://b.example。次", ["HTTP://a.example", "http://b.example"]),
        ("ftp://a.example data://b javascript://c http://", []),
    ],
)
def test_a_link_ends_where_a_reader_would_expect(text, links):
    assert Page(with_links(text)).values("href") == links
