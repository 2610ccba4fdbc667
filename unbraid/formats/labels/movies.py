"""Reads Movie Dialogue: a JSON list of dialogues, each a list of {speaker, utterance, label}."""

import re
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, model_validator

from unbraid.core.errors import InputError
from unbraid.core.message import MAX_NAME, MAX_TEXT, Message
from unbraid.formats.clock import EPOCH
from unbraid.formats.labels.labelled import LabelledLog, from_threads
from unbraid.formats.payload import storable
from unbraid.formats.source import Source


class _Line(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    speaker: Annotated[str, Field(max_length=MAX_NAME)]
    utterance: Annotated[str, Field(max_length=MAX_TEXT)]
    label: int

    @model_validator(mode="before")
    @classmethod
    def _keys_in_any_case(cls, fields: Any) -> Any:
        if isinstance(fields, dict):
            return {key.strip().lower(): value for key, value in fields.items()}
        return fields


_DIALOGUES = TypeAdapter(list[list[_Line]])
_START = re.compile(r"\[\s*\[\s*(?:\]\s*,\s*\[\s*)*\{")


def is_dialogues(source: Source) -> bool:
    if not re.match(r"\[\s*(?:\[|$)", next(source.peek(1))):
        return False
    start = "".join(line[:MAX_TEXT] for line in source.peek(20))
    return bool(_START.match(start)) and "utterance" in start.lower()


def read_dialogues(path: Path) -> list[LabelledLog]:
    with Source.open(path) as source:
        return parse(source, path.stem)


def parse(source: Source, name: str) -> list[LabelledLog]:
    path = source.path
    try:
        dialogues = _DIALOGUES.validate_json(source.document())
    except ValidationError as error:
        raise InputError(f"{path}{_explain(error)}") from None
    logs = [_as_log(f"{name}.{n}", lines) for n, lines in enumerate(dialogues) if lines]
    if not logs:
        raise InputError(f"{path}: it has no dialogues")
    return logs


def _as_log(name: str, lines: list[_Line]) -> LabelledLog:
    labelled = []
    for number, line in enumerate(lines):
        time = EPOCH + timedelta(seconds=number)  # film scripts have no times
        message = Message(name, "", storable(line.speaker), storable(line.utterance), time)
        labelled.append((message, line.label))
    return from_threads(name, labelled)


def _explain(error: ValidationError) -> str:
    first = error.errors()[0]
    steps = zip(("dialogue", "line"), first["loc"], strict=False)
    place = "".join(f", {noun} {int(number) + 1}" for noun, number in steps)
    if len(first["loc"]) > 2:
        return f'{place}: "{first["loc"][2]}": {first["msg"]}'
    return f"{place}: not a list of dialogues, each a list of lines ({first['msg']})"
