"""Writes the pages of one conversation, with the structured data that search engines read."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple
from zlib import crc32

from markupsafe import Markup

from unbraid.core.message import Message
from unbraid.outputs.archive import addresses
from unbraid.outputs.archive.catalog import Entry
from unbraid.outputs.archive.search import page_terms
from unbraid.outputs.archive.site import Site, is_undated, readable, with_links
from unbraid.questions.phrases import as_title, shorten
from unbraid.questions.speech import is_shown
from unbraid.threads.thread import Thread
from unbraid.threads.whole import WholeThread

MESSAGES_PER_PAGE = 200
#: A question that comes after this many messages is not what the thread's title is about.
_OPENING = 6
_SUMMARY_LENGTH = 160
_COLOURS = 8


class Post(NamedTuple):
    """A message, as a page shows it."""

    anchor: str
    speaker: str
    colour: int
    time: str
    is_action: bool
    text: str
    html: Markup


class Conversation(NamedTuple):
    thread: Thread
    messages: list[Message]
    question: Message | None
    #: It can belong to another thread of the channel, if it was linked wrongly.
    answer: Message | None


def has_page(thread: Thread) -> bool:
    """As in a forum, a question has a page even if nobody replied. A lone remark has none."""
    return thread.is_conversation or thread.outcome is not None


def read_conversation(whole: WholeThread) -> Conversation:
    thread, shown = whole.thread, [each for each in whole.messages if is_shown(each.message)]
    messages, outcome = [each.message for each in shown], thread.outcome
    places = {message.id: place for place, message in enumerate(messages)}
    if outcome is None or (asked_at := places.get(outcome.id)) is None:
        return Conversation(thread._replace(outcome=None), messages, None, None)
    if asked_at >= _OPENING:
        thread = thread.about(shown[asked_at], outcome)
    found = whole.answer
    answer = found.message if found and is_shown(found.message) else None
    return Conversation(thread, messages, messages[asked_at], answer)


def write_conversation(site: Site, conversation: Conversation) -> Iterator[tuple[Entry, str]]:
    """Write each page, and yield its entry and its search terms."""
    thread, messages, asked, answered = conversation
    title = readable(thread.title)
    question, answer = (_post(each) if each else None for each in (asked, answered))
    first_page = addresses.thread_page(thread.key.channel, thread.id)
    starts = range(0, len(messages), MESSAGES_PER_PAGE)
    for page, start in enumerate(starts, 1):
        posts = list(map(_post, messages[start : start + MESSAGES_PER_PAGE]))
        on_top = answer if page == 1 else None
        entry = Entry(
            address=addresses.nth_page(first_page, page),
            channel=thread.key.channel,
            page=page,
            title=title,
            summary=_summary(title, posts, on_top),
            status=thread.outcome.status if thread.outcome else None,
            author=(asked or messages[0]).speaker,
            size=len(messages),
            started=_iso(thread.first_time) if page == 1 else posts[0].time,
            updated=_iso(thread.last_time) if page == 1 else posts[-1].time,
        )
        url, first_url = (site.link(each, "../../") for each in (entry.address, first_page))
        if question and page == 1:
            data = _question_data(entry, url, question, answer, _is_accepted(thread))
        else:
            data = _discussion_data(entry, url, first_url, _post(messages[0]), posts)
        site.write(
            entry.address,
            "conversation.html",
            entry=entry,
            first_page=first_page,
            pages=len(starts),
            month=_iso(thread.first_time)[:7],
            people=len(thread.participants),
            posts=posts,
            question=question,
            title_is_question=question and as_title(question.text, 1000) == entry.title,
            answer=on_top,
            is_accepted=_is_accepted(thread),
            data={"@context": "https://schema.org"} | data,
        )
        texts = [each.text for each in (*posts, on_top) if each]
        yield entry, page_terms(entry.title if page == 1 else "", texts)


def _summary(title: str, posts: list[Post], answer: Post | None) -> str:
    """Quote the answer, or else what follows the title. That can be nothing."""
    if answer:
        return shorten(answer.text, _SUMMARY_LENGTH)
    opening = " ".join(word for post in posts[:_OPENING] for word in post.text.split())
    _, found, rest = opening.partition(title.removesuffix("…") or "…")
    goes_on = "…" if rest and title.endswith("…") else ""
    return shorten(goes_on + rest.lstrip(" .,;:") if found else opening, _SUMMARY_LENGTH)


def _is_accepted(thread: Thread) -> bool:
    """Search engines allow an accepted answer only where a person has accepted it."""
    return bool(thread.outcome and (thread.outcome.status == "solved" or thread.outcome.marked))


def _question_data(
    entry: Entry, url: str, question: Post, answer: Post | None, is_accepted: bool
) -> dict[str, object]:
    fields = _data("Question", question, url)
    fields |= {"name": entry.title, "answerCount": int(answer is not None)}
    if answer:
        kind = "acceptedAnswer" if is_accepted else "suggestedAnswer"
        fields[kind] = _data("Answer", answer, f"{url}#answer")
    return {"@type": "QAPage", "mainEntity": fields}


def _discussion_data(
    entry: Entry, url: str, first_url: str, opening: Post, posts: list[Post]
) -> dict[str, object]:
    """Every page describes the opening message, with the messages of that page as its comments."""
    comments = [_data("Comment", p, f"{url}#{p.anchor}") for p in posts if p != opening]
    fields = {"headline": entry.title, "commentCount": entry.size - 1, "comment": comments}
    return _data("DiscussionForumPosting", opening, first_url) | fields


def _data(kind: str, post: Post, url: str) -> dict[str, object]:
    author = {"@type": "Person", "name": post.speaker}
    fields = {"text": post.text, "author": author, "url": url}
    return {"@type": kind, **fields} | (
        {} if is_undated(post.time) else {"datePublished": post.time}
    )


def _post(message: Message) -> Post:
    speaker, text = readable(message.speaker), readable(message.text)
    colour, time = crc32(speaker.encode()) % _COLOURS, _iso(message.time)
    is_action = message.kind == "action"
    anchor = addresses.anchor(message.id)
    return Post(anchor, speaker, colour, time, is_action, text, with_links(text))


def _iso(time: datetime) -> str:
    """Leave out fractions of a second, so that all times have one length and sort as text."""
    return time.astimezone(UTC).isoformat()[:19] + "Z"
