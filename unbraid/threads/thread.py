"""One thread, and what can be said of it."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import chain

from unbraid.core.message import ChannelKey, Message, Post, iso
from unbraid.threads import phrases

#: People often say hello, and get to the point a line or two later.
_OPENING = 3


@dataclass(frozen=True)
class Thread:
    #: In order of arrival.
    posts: list[Post]
    #: Nicks, case-folded.
    ignored: Collection[str] = ()

    @property
    def key(self) -> ChannelKey:
        return self.posts[0].message.key

    @property
    def number(self) -> int:
        return self.posts[0].number

    @cached_property
    def shown(self) -> list[Post]:
        """Without system lines, and what has been deleted or erased."""
        return [p for p in self.posts if p.message.text and p.message.kind != "system"]

    @cached_property
    def spoken(self) -> list[Post]:
        """Without bots too."""
        return [post for post in self.shown if not self._is_ignored(post.message.speaker)]

    @property
    def participants(self) -> list[str]:
        return list(dict.fromkeys(post.message.speaker for post in self.spoken))

    @property
    def last_time(self) -> datetime:
        return max(post.message.time for post in self.shown or self.posts)

    @property
    def is_conversation(self) -> bool:
        """More than an exchange of hellos, or one person's remarks."""
        texts = [post.message.text for post in self.spoken]
        if len(self.participants) > 1:
            return not all(map(phrases.is_greeting, texts))
        return len(texts) > 1 and any(map(phrases.asks_for_help, texts[:_OPENING]))

    @cached_property
    def point(self) -> Post:
        """The message that best says what it is about."""
        posts = (self.spoken or self.shown or self.posts)[: 2 * _OPENING]
        opening = [p for p in posts[:_OPENING] if same_person(p.message, posts[0].message)]
        telling = (post for post in opening if phrases.is_telling(post.message.text))
        substantial = (post for post in posts if not phrases.is_small_talk(post.message.text))
        return next(chain(telling, substantial, posts))

    @property
    def title(self) -> str:
        return phrases.as_title(phrases.unaddressed(self.point.message.text, self.participants))

    @cached_property
    def open_question(self) -> Post | None:
        """The request for help with which it starts, if nobody else has replied."""
        if not self.spoken or (first := self.spoken[0]) != self.posts[0] or first.link.parent:
            return None
        # An erased message has no speaker, but it was a reply all the same.
        others = [*self.spoken, *(post for post in self.posts if post.message.is_erased)]
        if not all(same_person(first.message, post.message) for post in others):
            return None
        if phrases.says_solved(self.spoken[-1].message.text):
            return None
        asks = any(phrases.asks_for_help(post.message.text) for post in self.spoken[:_OPENING])
        return self.point if asks else None

    def to_dict(self) -> dict[str, object]:
        return self.key._asdict() | {
            "number": self.number,
            "thread": self.posts[0].link.thread,
            "title": self.title,
            "participants": self.participants,
            "size": len(self.shown),
            "last_time": iso(self.last_time),
        }

    def _is_ignored(self, nick: str) -> bool:
        return nick.casefold() in self.ignored or phrases.looks_like_a_bot(nick)


def group(posts: Iterable[Post], ignored: Collection[str] = ()) -> dict[str, Thread]:
    """One channel's posts, by their thread's id."""
    grouped = defaultdict(list)
    for post in posts:
        grouped[post.link.thread].append(post)
    return {name: Thread(members, ignored) for name, members in grouped.items()}


def same_person(one: Message, other: Message) -> bool:
    if one.account and other.account:
        return one.account == other.account
    return one.speaker.casefold() == other.speaker.casefold()
