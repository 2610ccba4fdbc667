"""`disentangle` and `Disentangler`, through which a Python program threads its own messages."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from msgspec.structs import asdict, replace

from unbraid.config.changes import with_changes
from unbraid.config.llm import LlmSettings
from unbraid.core.deadline import Deadline
from unbraid.core.errors import InputError
from unbraid.core.message import Assignment, ChannelKey, Message, Stage
from unbraid.core.scorer import Scorer
from unbraid.core.values import plain_value
from unbraid.formats.payload import parse_message
from unbraid.formats.records import Records
from unbraid.runtime.engine import Engine
from unbraid.runtime.replay import Replay
from unbraid.scoring.default.compiled import first_run
from unbraid.scoring.models import DEFAULT, is_llm, load_model

_SAVE_EVERY = 256


def disentangle(
    data: Any,
    model: str | Path | None = None,
    *,
    review: str | Path | None = None,
    review_below: float | None = None,
    llm: Mapping[str, object] | None = None,
    lookahead: int | None = None,
    max_wait: float | None = None,
) -> Any:
    """Return a copy of some chat, in the same order, with `parent`, `thread` and `confidence`.

    `data` is an iterable of dicts, which gives a list, or a pandas, Polars or Arrow table, which
    gives the same kind. It needs `speaker`, `text` and `time`. `parent` and `thread` are values of
    `id`, or positions of rows if there is no `id`. The options are those of `Disentangler`.
    """
    from unbraid.frames import table_of  # Only this function needs Narwhals to be loaded.

    table = table_of(data)
    scorer, deadline = _open_model(model, review, review_below, llm, lookahead, max_wait)
    records = Records(table.rows(), table.headings)
    links = {}
    with closing(Replay(scorer, deadline)) as replay:
        for batch in replay.play("the table", records.in_order()):
            for each in batch:
                row = records.first_row(each.message)
                parent, thread = (records.given_id(row, id_) for id_ in (each.parent, each.thread))
                links[row] = parent, thread, each.confidence
    return table.with_links([links[records.first_row(each)] for each in records.messages])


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
        scorer, deadline = _open_model(model, review, review_below, llm, lookahead, max_wait)
        self._changes: list[Assignment] = []
        self._engine = Engine(scorer, deadline, on_change=self._changes.extend)

    def add(self, message: Message | Mapping[str, object]) -> list[Assignment]:
        """Link the next message, whose assignment comes last. A repeated id returns nothing."""
        if isinstance(message, Message):
            message = replace(parse_message(asdict(message)), account=plain_value(message.account))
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


def _open_model(
    model: str | Path | None,
    review: str | Path | None,
    review_below: float | None,
    llm: Mapping[str, object] | None,
    lookahead: int | None,
    max_wait: float | None,
) -> tuple[Scorer[Any], Deadline]:
    if llm and not (is_llm(model) or is_llm(review)):
        raise InputError('llm needs model="llm:NAME" or review="llm:NAME"')
    settings = with_changes(LlmSettings, llm or {}, [], "llm")
    first_run.may_interpret = True
    scorer = load_model(model or DEFAULT, review, review_below, settings)
    return scorer, scorer.deadline.override(lookahead, max_wait)
