"""Describes the command line as JSON. make.py runs this file as a script, under the release."""

import json
from enum import Enum
from pathlib import Path
from typing import get_args, get_type_hints

import typer

from unbraid.cli import app


def describe_commands():
    """For each command, its positional arguments in order, and its options by every spelling."""
    return dict(_describe("unbraid", typer.main.get_command(app)))


def _describe(name, command):
    hints = get_type_hints(command.callback) if command.callback else {}
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    options = {
        flag: _parameter(each, hints) | {"negates": flag in each.secondary_opts}
        for each in command.params
        if each not in arguments
        for flag in (*each.opts, *each.secondary_opts)
    }
    yield name, {"arguments": [_parameter(each, hints) for each in arguments], "options": options}
    for word, subcommand in getattr(command, "commands", {}).items():
        yield from _describe(f"{name} {word}", subcommand)


def _parameter(parameter, hints):
    """The type comes from the command's own annotation, since Typer often changes its records."""
    item = hints[parameter.name]
    while get_args(item):  # It is a list, or is optional.
        item = get_args(item)[0]
    default = parameter.default
    if isinstance(default, Path) and default.is_absolute():
        default = f"<a file in the package>/{default.name}"
    fields = {
        "type": item.__name__ if item in (bool, int, float) else "str",
        "values": 0 if getattr(parameter, "is_flag", False) else abs(parameter.nargs),
        "repeatable": parameter.multiple or parameter.nargs == -1,
        "required": parameter.required,
        "choices": [each.value for each in item] if issubclass(item, Enum) else None,
        "min": parameter.min,
        "max": parameter.max,
        "default": default,
    }
    return json.loads(json.dumps(fields, default=str))


if __name__ == "__main__":
    print(json.dumps(describe_commands()))
