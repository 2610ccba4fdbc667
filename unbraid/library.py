"""`Disentangler`, through which a Python program threads its own messages."""

from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import asdict, replace

from unbraid.config.changes import with_changes
from unbraid.config.llm import LlmSettings
from unbraid.core.errors import InputError
from unbraid.core.message import Assignment, ChannelKey, Message, Stage
from unbraid.formats.payload import parse_message
from unbraid.runtime.engine import Engine
from unbraid.scoring.default.compiled import first_run
from unbraid.scoring.models import DEFAULT, is_llm, load_model

_SAVE_EVERY = 256


class Disentangler:
    """Threads messages one at a time, from any number of channels.

    Each call returns the assignments that it made or changed, oldest first. A message's first
    assignment is provisional, and only its last is `final`. An instance is not thread-safe.
    Messages that have left the window are kept in a temporary file, so memory use stays flat.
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
        first_run.may_interpret = True
        scorer = load_model(model or DEFAULT, review, review_below, settings)
        self._changes: list[Assignment] = []
        deadline = scorer.deadline.override(lookahead, max_wait)
        self._engine = Engine(scorer, deadline, on_change=self._changes.extend)

    def add(self, message: Message | Mapping[str, object]) -> list[Assignment]:
        """Link the next message, whose assignment comes last. A repeated id returns nothing."""
        if isinstance(message, Message):
            message = replace(parse_message(asdict(message)), account=message.account)
        else:
            message = parse_message(message)
        earlier = self._engine.find(message.key, message.id)
        if earlier is None or earlier.stage is Stage.RECEIVED:  # An earlier try may have raised.
            self._engine.add([message])
        return self._take_changes()

    def expire(self, channel: str, silence: float, *, origin: str = "") -> list[Assignment]:
        """Finalise the links that are due once a channel has been silent for `silence` seconds."""
        self._engine.expire(ChannelKey(origin, channel), silence)
        return self._take_changes()

    def finish(self) -> list[Assignment]:
        """Make every link final, because the input has ended."""
        self._engine.finish()
        return self._take_changes()

    def _take_changes(self) -> list[Assignment]:
        self._engine.drain()
        if self._engine.unsaved >= _SAVE_EVERY:
            self._engine.save()
        changes, self._changes[:] = self._changes[:], []
        return changes
