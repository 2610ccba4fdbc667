from tests.released.commands import describe_commands
from tests.released.releases import for_each_release, read_json

#: Defaults that are now declared in another way, and still mean what they meant.
EQUIVALENT_DEFAULTS = {
    # With no folder, it takes the corpus's name, and the default corpus is ubuntu-irc.
    "unbraid corpus download argument 1": ("ubuntu-irc", None),
}


@for_each_release
def test_every_released_command_line_is_still_accepted(release):
    today, breaks = describe_commands(), []
    for command, released in read_json(release / "commands.json").items():
        if command in today:
            old, new = _parameters(command, released), _parameters(command, today[command])
            breaks += _breaks(old, new)
        else:
            breaks.append(f"{command} is gone")
    assert breaks == []


def _parameters(command, description):
    """A positional argument is known by its place, since a caller never writes its name."""
    arguments = {f"argument {n}": each for n, each in enumerate(description["arguments"], 1)}
    return {f"{command} {key}": each for key, each in (arguments | description["options"]).items()}


def _breaks(released, today):
    yield from (f"{name} is gone" for name in released if name not in today)
    for name, new in today.items():
        old = released.get(name)
        if new["required"] and not (old and old["required"]):
            yield f"{name} is now required"
        for field, is_compatible in _compare(name, old, new).items() if old else ():
            if not is_compatible:
                yield f"{name}: {field} was {old[field]!r}, and is {new[field]!r}"


def _compare(name, old, new):
    """For each field, whether all that the release accepted is still accepted."""
    defaults = old["default"], new["default"]
    return {
        "values": new["values"] == old["values"],
        "negates": new.get("negates") == old.get("negates"),
        "repeatable": new["repeatable"] or not old["repeatable"],
        "type": new["type"] in (old["type"], "str", "float" if old["type"] == "int" else None),
        "choices": new["choices"] is None
        or (old["choices"] is not None and set(old["choices"]) <= set(new["choices"])),
        "min": new["min"] is None or (old["min"] is not None and new["min"] <= old["min"]),
        "max": new["max"] is None or (old["max"] is not None and new["max"] >= old["max"]),
        "default": old["required"]
        or _as_list(old["default"]) == _as_list(new["default"])
        or EQUIVALENT_DEFAULTS.get(name) == defaults,
    }


def _as_list(default):
    """A flag that becomes repeatable has a list for its default."""
    if default is None:
        return []
    return default if isinstance(default, list) else [default]
