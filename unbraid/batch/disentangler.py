"""Unbraid as a library."""

from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import asdict, replace

from unbraid.config.changes import with_changes
from unbraid.config.llm import LlmSettings
from unbraid.connectors.payload import parse_message
from unbraid.core.errors import InputError
from unbraid.core.message import Assignment, ChannelKey, Message
from unbraid.driving.driver import Driver
from unbraid.scoring.models import DEFAULT, is_llm, load_model
from unbraid.storage.scratch import Scratch

_SAVE_EVERY = 256


class Disentangler:
    """Threads messages one at a time, from any number of channels.

    Each call returns the assignments that it made or changed, oldest first. A message's first
    assignment is provisional, and exactly one, its last, is `final`. Use it from one thread at
    a time. What has left the window is kept in a temporary file, so memory stays flat.
    """

    def __init__(
        self,
        model: str | Path | None = None,
        *,
        review: str | Path | None = None,
        review_below: float | None = None,
        llm: Mapping[str, object] | None = None,
        lookahead: int | None = None,
        max_wait: float | None = None,
    ) -> None:
        if llm and not (is_llm(model) or is_llm(review)):
            raise InputError('llm needs model="llm:NAME" or review="llm:NAME"')
        settings = with_changes(LlmSettings, llm or {}, [], "llm")
        scorer = load_model(model or DEFAULT, review, review_below, settings)
        self._driver = Driver(scorer, scorer.deadline.override(lookahead, max_wait), Scratch())

    def add(self, message: Message | Mapping[str, object]) -> list[Assignment]:
        """Take the next message. Its own assignment comes last; a repeated id returns nothing."""
        if isinstance(message, Message):
            message = replace(parse_message(asdict(message)), account=message.account)
        else:
            message = parse_message(message)
        if self._driver.find(message.key, message.id):
            return []
        return self._saving(self._driver.receive(message))

    def expire(self, channel: str, silence: float, *, origin: str = "") -> list[Assignment]:
        """Say that a channel's last message was `silence` seconds ago, so that waits can end."""
        key = ChannelKey(origin, channel)
        if key not in self._driver.patience:
            return []
        return self._saving(self._driver.expire(key, silence))

    def finish(self) -> list[Assignment]:
        """Say that the input has ended, which makes every link final."""
        return list(self._driver.finish())

    def _saving(self, changes: list[Assignment]) -> list[Assignment]:
        if self._driver.unsaved >= _SAVE_EVERY:
            self._driver.save()
        return changes
