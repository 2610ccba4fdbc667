"""Finds connectors, log formats, scorers and outputs by name, here and in other packages."""

import pkgutil
import warnings
from collections.abc import Callable, Iterator
from functools import cached_property
from importlib import import_module
from importlib.metadata import EntryPoints, entry_points
from typing import Generic, TypeVar

from unbraid.core.errors import InputError

T = TypeVar("T")


class Registry(Generic[T]):
    """Holds the parts of one kind. `package` is also the name of their entry point group.

    The registry imports every module of `package`, and each module registers its own parts.
    A plug-in is imported only when it is used, and cannot replace a built-in part.
    """

    def __init__(self, package: str) -> None:
        self._package = package
        self._registered: dict[str, T] = {}

    def register(self, name: str) -> Callable[[T], T]:
        return lambda value: self._registered.setdefault(name, value)

    @cached_property
    def built_in(self) -> dict[str, T]:
        for module in pkgutil.iter_modules(import_module(self._package).__path__):
            import_module(f"{self._package}.{module.name}")
        return self._registered

    def names(self) -> list[str]:
        return [*self.built_in, *self._plugin_names()]

    def all(self) -> Iterator[T]:
        """Give the plug-ins, skipping with a warning any that is broken, and then the built-ins."""
        for name in self._plugin_names():
            try:
                yield from filter(None, [self.get(name)])
            except InputError as error:
                warnings.warn(str(error), stacklevel=1)
        yield from self.built_in.values()

    def get(self, name: str) -> T | None:
        if name in self.built_in or name not in self._entry_points.names:
            return self.built_in.get(name)
        try:
            plugin: T = self._entry_points[name].load()
        except Exception as error:
            place = self._entry_points[name].value
            raise InputError(f"cannot load the plug-in {name} from {place}: {error!r}") from None
        return plugin

    def _plugin_names(self) -> list[str]:
        return sorted(self._entry_points.names - self.built_in.keys())

    @cached_property
    def _entry_points(self) -> EntryPoints:
        return entry_points(group=self._package)
