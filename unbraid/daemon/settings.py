"""The daemon's settings. A flag overrides the environment, which overrides the file."""

import os
import tomllib
from pathlib import Path
from types import GenericAlias
from typing import Any, Self

from pydantic import Field, ValidationError, create_model, model_validator
from pydantic_settings import (
    BaseSettings,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from unbraid.config.http import HttpSettings
from unbraid.config.llm import LlmSettings
from unbraid.config.table import Table, explain
from unbraid.config.threads import PrivacySettings, ThreadSettings
from unbraid.config.webhook import WebhookSettings
from unbraid.connectors import CONNECTORS
from unbraid.connectors.contract import ConnectorSettings
from unbraid.connectors.irc import IrcSettings
from unbraid.core.deadline import MAX_LOOKAHEAD
from unbraid.core.errors import InputError

_DEFAULT_FILE = Path("unbraid.toml")


class StorageSettings(Table):
    url: str = Field("sqlite:///unbraid.db", repr=False)


class DecodingSettings(Table):
    """A value that is left unset comes from the model."""

    model: str = "default"
    review: str | None = None
    review_below: float | None = Field(None, ge=0, le=1)
    #: How many seconds the daemon waits for a slow model or a reviewer.
    timeout: float | None = Field(None, gt=0, le=3600)
    lookahead: int | None = Field(None, ge=0, le=MAX_LOOKAHEAD)
    max_wait: float | None = Field(None, ge=0)


class Settings(BaseSettings):
    """A variable such as UNBRAID_STORAGE__URL overrides a key, here `url` in [storage]."""

    model_config = SettingsConfigDict(env_prefix="UNBRAID_", env_nested_delimiter="__")

    storage: StorageSettings = StorageSettings()
    decoding: DecodingSettings = DecodingSettings()
    llm: LlmSettings = LlmSettings()
    threads: ThreadSettings = ThreadSettings()
    privacy: PrivacySettings = PrivacySettings()
    http: HttpSettings = HttpSettings()
    webhook: WebhookSettings | None = None

    @property
    def connectors(self) -> list[ConnectorSettings]:
        """`load_settings` adds a field, which is a list of tables, for each kind of connector."""
        return [table for _, tables in self if isinstance(tables, list) for table in tables]

    def require_a_source(self) -> None:
        if not self.connectors and not (self.http.enabled and self.asks_for_http):
            tables = ", ".join(f"[[{name}]]" for name in CONNECTORS.names())
            raise InputError(
                "nothing to listen to: give a URL such as 'ircs://irc.example.org/#help', or a "
                f"--config file with a {tables} or [http] table"
            )

    @property
    def asks_for_http(self) -> bool:
        return "http" in self.model_fields_set

    @property
    def live_llm(self) -> LlmSettings:
        """The LLM's settings for the daemon. Live requests never repeat, so caching is opt-in."""
        return self.llm.model_copy(update={"cache": self.llm.cache or ""})

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings

    @model_validator(mode="after")
    def _origins_differ(self) -> Self:
        origins = [table.origin for table in self.connectors]
        if "http" in origins:
            raise ValueError("the name http is reserved for messages that are sent to the API")
        for origin in origins:
            if origins.count(origin) > 1:
                raise ValueError(
                    f"two connectors are called {origin}; list all the channels in one "
                    "(/#one,#two in a URL), or give each its own name"
                )
        return self


def load_settings(path: Path | None, urls: list[str]) -> Settings:
    """Each URL adds an [[irc]] table. With no `path`, URLs replace unbraid.toml's connectors."""
    unwanted = CONNECTORS.names() if urls and path is None else ()
    if path is None and _DEFAULT_FILE.exists():
        path = _DEFAULT_FILE
    from_urls = [IrcSettings.from_url(url) for url in urls]
    place = path or "settings"
    try:
        tables = tomllib.loads(path.read_text("utf-8-sig")) if path else {}
        tables = {key: table for key, table in tables.items() if key not in unwanted}
        if from_urls and isinstance(tables.setdefault("irc", []), list):
            tables["irc"] += from_urls
        if private := [key for key in tables if key.startswith("_")]:  # Pydantic's own options.
            raise InputError(f"{place}: {private[0]}: unknown key")
        names = filter(lambda name: _is_wanted(name, tables), CONNECTORS.names())
        fields: Any = {
            n: (GenericAlias(list, kind), []) for n in names if (kind := CONNECTORS.get(n))
        }
        settings: Settings = create_model("Settings", __base__=Settings, **fields)(**tables)
        return settings
    except UnicodeDecodeError:
        raise InputError(f"{place}: this is not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, SettingsError, RecursionError) as error:
        raise InputError(f"{place}: {error}") from None
    except ValidationError as error:
        raise InputError(f"{place}: {explain(error)}") from None


def _is_wanted(connector: str, tables: dict[str, Any]) -> bool:
    """A plug-in is imported only if the file or the environment has a table for it."""
    is_set = connector in tables or f"UNBRAID_{connector}".upper() in map(str.upper, os.environ)
    return connector in CONNECTORS.built_in or (is_set and connector not in Settings.model_fields)
