"""Refuses a flag that takes one value and is given two. Typer would silently keep the last."""

from typing import Any

from typer.core import TyperGroup, TyperOption


class Commands(TyperGroup):
    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, command, rest = super().resolve_command(ctx, args)
        if command is not None:
            context = command.context_class(command, ctx, name)
            given = command.make_parser(context).parse_args(list(rest))[2]
            for option in given:
                takes_one = isinstance(option, TyperOption) and not option.is_flag
                if takes_one and not option.multiple and given.count(option) > 1:
                    context.fail(f"{option.opts[0]} takes one value, but is given more than once.")
        return name, command, rest
