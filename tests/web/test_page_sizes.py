"""Long texts end a page early, and paging still gives every item whole."""

from tests.threads.conftest import plain_question_model  # noqa: F401
from tests.threads.shed import linked
from tests.web.test_changes import api  # noqa: F401
from unbraid.core.message import MAX_TEXT
from unbraid.web import reader

COUNT = 5


def long(start):
    return f"{start} ".ljust(MAX_TEXT, "é")


def test_every_list_of_long_texts_comes_in_bounded_pages(api, store, monkeypatch):  # noqa: F811
    monkeypatch.setattr(reader, "MAX_PAGE_BYTES", 500_000)
    asked = [(f"ana{n}", long(f"how do I fire pot {n}?"), None) for n in range(2 * COUNT)]
    answers = [("bo", long("slowly"), n) for n in range(COUNT)]
    store.add(linked(asked + answers + [("cy", long("or not"), 0)] * COUNT, "#long"))

    def get(path, **query):
        response = api.get(path, params={"channel": "#long"} | query).raise_for_status()
        # A thread has its question and its answer besides the list.
        assert len(response.content) < 501_000 + 400_000 * path.startswith("threads/")
        return response.json()

    for path, listed, cursor, query, total in [
        ("messages", "messages", "before", {}, 4 * COUNT),
        ("messages", "messages", "after", {"after": 0}, 4 * COUNT),
        ("threads/4", "messages", "after", {}, COUNT + 2),
        ("threads/4", "messages", "before", {"before": 99}, COUNT + 2),
        ("threads", "threads", "before", {}, COUNT),
        ("questions", "questions", "after", {}, COUNT),
        ("search", "threads", "before", {"q": "fire"}, 2 * COUNT),
    ]:
        pages = [get(path, **query)]
        while pages[-1]["next"]:
            pages.append(get(path, **query | {cursor: pages[-1]["next"]}))
        items = [each for page in pages for each in page[listed]]
        assert len(items) == len({each["number"] for each in items}) == total, path
        assert all(len(each["text"]) == MAX_TEXT for each in items if "text" in each)
    assert get("similar", q="how do I fire pot", limit=100)["threads"]
    assert get("changes", cursor=1)["reload"]
