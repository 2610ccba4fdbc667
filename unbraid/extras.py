"""Tells the user which extra to install when an optional dependency is missing."""

from importlib.util import find_spec

from unbraid.core.errors import InputError


def require(extra: str, purpose: str, *modules: str) -> None:
    for module in modules:
        if find_spec(module) is None:
            raise InputError(
                f"{purpose} needs {module}, from the '{extra}' extra: in Unbraid's folder, run "
                f"pip install '.[{extra}]'"
            )
