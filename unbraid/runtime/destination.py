"""Works out which stored channel `--origin` and `--channel` send a log's messages to."""

import re
from collections.abc import Collection, Mapping

from unbraid.core.errors import InputError
from unbraid.core.message import ChannelKey, Spellings, called, loose_name, prefer_exact
from unbraid.formats.reading import LOG_ORIGIN

#: The origin of a new channel, if neither its log nor the user names one.
DEFAULT_ORIGIN = "logs"


class Destination:
    """`titles` has the stored channels, and `file_names` the channel names that come from paths."""

    def __init__(
        self,
        origin: str | None,
        channel: str | None,
        titles: Mapping[ChannelKey, str],
        file_names: Collection[str],
    ) -> None:
        origins = sorted({key.origin for key in titles}, key=lambda each: each != origin)
        self._origin = origin and next((o for o in origins if o.lower() == origin.lower()), origin)
        self._channel = channel
        self._titles_by_name: dict[str, dict[ChannelKey, str]] = {}
        for key, title in titles.items():
            for name in (key.channel, title):
                self._titles_by_name.setdefault(loose_name(name), {})[key] = title
        self._file_names = set(file_names)
        self._found: dict[ChannelKey, ChannelKey] = {}
        self._first_stated, self._spellings = "", Spellings()
        for name in file_names:
            if name.startswith("#"):  # One channel's files may differ in a month or a number.
                self._check_one_channel(re.sub(r"[\d._-]+$", "", name))

    def __call__(self, key: ChannelKey) -> ChannelKey:
        if key not in self._found:
            if key.channel not in self._file_names:
                self._check_one_channel(key.channel)
            self._found[key] = self._find(key)
        return self._found[key]

    def _find(self, key: ChannelKey) -> ChannelKey:
        origin = self._origin or (None if key.origin.startswith(LOG_ORIGIN) else key.origin)
        name = self._channel or key.channel
        alike = self._titles_by_name.get(loose_name(name), {})
        known = {k: title for k, title in alike.items() if origin in (None, k.origin)}
        keys = prefer_exact(name, called(name, known))
        if keys[1:]:
            places = " or ".join(f"{each.channel} of {each.origin}" for each in keys[:10])
            raise InputError(f"{name} could be {places}; give its exact name and its --origin")
        # The IRC connector stores a channel's name in lower case.
        new = ChannelKey(origin or DEFAULT_ORIGIN, name.lower() if name[0] == "#" else name)
        return keys[0] if keys else self._spellings(new)

    def _check_one_channel(self, name: str) -> None:
        self._first_stated = first = self._first_stated or name
        if self._channel and loose_name(name) != loose_name(first):
            raise InputError(
                f"--channel would join {first} and {name}; to keep them apart, give only --origin"
            )
