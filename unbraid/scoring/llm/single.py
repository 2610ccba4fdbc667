"""The paper's prompts, which ask for one message's dialogue or for its parent."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, StrictBool, ValidationError

from unbraid.config.llm import By
from unbraid.core.message import Message
from unbraid.scoring.llm.excerpt import Earlier, Excerpt, LlmChoice
from unbraid.scoring.llm.prompt import (
    RULES,
    InvalidAnswerError,
    Prompt,
    json_object,
    quote,
    shortened,
)

MAX_REASON = 500

_OPENING = "Several conversations are going on at once in a chat channel. "
_TASKS = {
    "dialogue": "The earlier messages have been sorted into dialogues. Decide which one of these "
    "the target message continues, or whether it starts a new dialogue. A dialogue that was active "
    "just before it is likelier than one that has been quiet.",
    "utterance": "Decide which one of the earlier messages the target message responds to, or "
    "whether it starts a new dialogue. A message just before it is likelier than a distant one.",
}
_LATER = (
    "The later messages were sent after the target. They are evidence only: the target cannot "
    "respond to them."
)
_FORM = (
    'Answer with one JSON object and nothing else: {{"is_new_dialogue": true or false, "{0}": '
    'the id of your choice as a string, or null if it is new, "reason": one short sentence}}'
)


class Answer(NamedTuple):
    #: One of the prompt's `options`, or None for a new dialogue.
    choice: str | None
    reason: str


class _Reply(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    is_new_dialogue: StrictBool
    dialogue_id: str | None = None
    utterance_id: str | None = None
    reason: str


class SinglePrompt(Prompt[Answer]):
    def __init__(self, excerpt: Excerpt, by: By) -> None:
        self._target, self._field = excerpt.target, f"{by}_id"
        #: For each id on offer, its message, or its dialogue's latest message.
        self.options: dict[str, Earlier] = {}
        later = [_LATER] if excerpt.later else []
        parts = [_OPENING + _TASKS[by], *later, RULES, _FORM.format(self._field)]
        self.instructions = "\n".join(parts)
        lines = [*(self._dialogues if by == "dialogue" else self._utterances)(excerpt.earlier)]
        lines += ["", "# Target message", self._line(excerpt.target)]
        if excerpt.later:
            lines += ["", "# Later messages", *map(self._line, excerpt.later)]
            lines += ["", "# Target message, again", self._line(excerpt.target)]
        self.chat = "\n".join(lines)

    def schema(self, tight: bool) -> dict[str, Any]:
        """A `tight` schema keeps a small model brief and consistent, but hosted APIs reject it."""
        choice, null = {"type": "string", "enum": [*self.options]}, {"type": "null"}
        if not tight:
            return self._shape({"type": "boolean"}, {"anyOf": [choice, null]}, {"type": "string"})
        brief = {"type": "string", "maxLength": 120}
        new, old = {"const": True}, {"const": False}
        return {"anyOf": [self._shape(new, null, brief), self._shape(old, choice, brief)]}

    def parse(self, text: str) -> Answer:
        try:
            reply = _Reply.model_validate_json(json_object(text))
        except ValidationError:
            raise InvalidAnswerError("it was not a JSON object with those three fields") from None
        choice = getattr(reply, self._field)
        if reply.is_new_dialogue and choice is not None:
            raise InvalidAnswerError(f"is_new_dialogue was true, but {self._field} was not null")
        if not reply.is_new_dialogue and choice not in self.options:
            raise InvalidAnswerError(f'{self._field} was not one of "1" to "{len(self.options)}"')
        return Answer(choice, " ".join(reply.reason.replace("\0", " ").split())[:MAX_REASON])

    def to_choices(self, answer: Answer) -> list[LlmChoice]:
        choice, reason = answer
        if choice is None:
            return [LlmChoice(0, reason=reason)]
        chosen = self.options[choice]
        thread = chosen.thread if self._field == "dialogue_id" else None
        return [LlmChoice(chosen.distance, thread, reason)]

    def _shape(self, *types: object) -> dict[str, Any]:
        names = ["is_new_dialogue", self._field, "reason"]
        return {
            "type": "object",
            "properties": dict(zip(names, types, strict=True)),
            "required": names,
            "additionalProperties": False,
        }

    def _utterances(self, earlier: list[Earlier]) -> Iterable[str]:
        yield "# Earlier messages"
        for each in earlier:
            yield self._line(each.message, utterance_id=self._offer(each))

    def _dialogues(self, earlier: list[Earlier]) -> Iterable[str]:
        threads = defaultdict(list)
        for each in earlier:
            threads[each.thread].append(each)
        yield "# Dialogues, each followed by its messages"
        for thread in sorted(threads.values(), key=lambda thread: -thread[-1].distance):
            last = thread[-1].message
            heading = {
                "dialogue_id": self._offer(thread[-1]),
                "participants": list(dict.fromkeys(each.message.speaker for each in thread)),
                "last_time": self._time(last),
                "gap_seconds": max(round((self._target.time - last.time).total_seconds()), 0),
            }
            yield "\n" + quote(heading)
            yield from (self._line(each.message) for each in thread)

    def _offer(self, earlier: Earlier) -> str:
        self.options[number := str(len(self.options) + 1)] = earlier
        return number

    def _line(self, message: Message, **fields: str) -> str:
        fields |= {
            "time": self._time(message),
            "speaker": message.speaker,
            "text": shortened(message.text),
        }
        return quote(fields if message.kind == "message" else fields | {"kind": message.kind})

    def _time(self, message: Message) -> str:
        time = message.time.astimezone(UTC)
        same_day = time.date() == self._target.time.astimezone(UTC).date()
        return time.strftime("%H:%M" if same_day else "%Y-%m-%d %H:%M")
