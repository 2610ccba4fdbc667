"""The prompt that asks for the parents of a whole stretch of messages in one call."""

from datetime import UTC
from typing import Any

from pydantic import TypeAdapter, ValidationError

from unbraid.core.message import Message
from unbraid.scoring.llm.excerpt import Excerpt, LlmChoice
from unbraid.scoring.llm.prompt import (
    RULES,
    InvalidAnswerError,
    Prompt,
    json_object,
    quote,
    shortened,
)

_INSTRUCTIONS = f"""\
Several conversations can go on at once in a chat channel. Each line below is one message, as \
[id, time, speaker, text]. For each id under "To decide", give its parent: the earlier message \
that it most directly answers or continues, or null if it starts a new conversation.
A conversation is one question with its answers, or one topic of talk. A new question or topic \
starts one, even seconds later and between the same people. A person's next line on the same \
matter continues their own previous line, unless it answers someone else. An answer or thanks \
links to what it answers, however late it comes.
{RULES}
Answer with one JSON object and nothing else. Its keys are the ids to decide, and each value is \
the parent's id or null, as in {{"7": 5, "8": null}}."""
_PARENTS = TypeAdapter(dict[int, int | None])
_TOKENS_A_LINK = 10


class StretchPrompt(Prompt[list[int]]):
    instructions = _INSTRUCTIONS

    def __init__(self, excerpt: Excerpt) -> None:
        #: The messages that are shown are numbered from 1, and those numbers are their ids.
        self._asked = [len(excerpt.earlier) + 1 + ahead for ahead in excerpt.asked]
        self.answer_tokens = _TOKENS_A_LINK * len(self._asked)
        lines, day = ["# Messages"], None
        for number, message in enumerate(excerpt.messages, 1):
            time = message.time.astimezone(UTC)
            shown = time.strftime("%H:%M" if time.date() == day else "%Y-%m-%d %H:%M")
            lines.append(_line(number, shown, message))
            day = time.date()
        self.chat = "\n".join([*lines, "", "# To decide", quote(self._asked)])

    def schema(self, tight: bool) -> dict[str, Any]:
        """A `tight` schema allows only earlier ids. Some hosted services reject such bounds."""
        null, properties = {"type": "null"}, {}
        for number in self._asked:
            earlier = {"type": "integer"} | ({"minimum": 1, "maximum": number - 1} if tight else {})
            properties[str(number)] = {"anyOf": [earlier, null]} if number > 1 else null
        return {
            "type": "object",
            "properties": properties,
            "required": [*properties],
            "additionalProperties": False,
        }

    def parse(self, text: str) -> list[int]:
        """Return how far back the parent of each message to decide is, with 0 for none."""
        try:
            parents = _PARENTS.validate_json(json_object(text))
        except ValidationError:
            raise InvalidAnswerError("it was not a JSON object from ids to ids or null") from None
        distances = []
        for number in self._asked:
            if number not in parents:
                raise InvalidAnswerError(f"it left out {number}")
            parent = number if (given := parents[number]) is None else given
            if not 1 <= parent <= number:
                raise InvalidAnswerError(f"the parent of {number} was not an earlier message")
            distances.append(number - parent)
        return distances

    def to_choices(self, answer: list[int]) -> list[LlmChoice]:
        return [LlmChoice(distance) for distance in answer]


def _line(number: int, time: str, message: Message) -> str:
    kind = [] if message.kind == "message" else [{"kind": message.kind}]
    return quote([number, time, message.speaker, shortened(message.text), *kind])
