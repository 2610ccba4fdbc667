"""The daemon's settings. A flag beats the environment, which beats the file."""

import tomllib
from pathlib import Path
from typing import Self

from pydantic import Field, ValidationError, model_validator
from pydantic_settings import (
    BaseSettings,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from unbraid.config.http import HttpSettings
from unbraid.config.irc import IrcSettings
from unbraid.config.kafka import KafkaSettings
from unbraid.config.llm import LlmSettings
from unbraid.config.mqtt import MqttSettings
from unbraid.config.slack import SlackSettings
from unbraid.config.table import Table, explain
from unbraid.config.threads import PrivacySettings, ThreadSettings
from unbraid.core.deadline import MAX_LOOKAHEAD
from unbraid.core.errors import InputError

ConnectorSettings = IrcSettings | SlackSettings | KafkaSettings | MqttSettings

_CONNECTORS = ("irc", "slack", "kafka", "mqtt")
_DEFAULT_FILE = Path("unbraid.toml")


class StorageSettings(Table):
    url: str = Field("sqlite:///unbraid.db", repr=False)


class DecodingSettings(Table):
    """What is left unset comes from the model."""

    model: str = "default"
    review: str | None = None
    review_below: float | None = Field(None, ge=0, le=1)
    #: How long a slow model or a reviewer is waited for.
    timeout: float | None = Field(None, gt=0, le=3600)
    lookahead: int | None = Field(None, ge=0, le=MAX_LOOKAHEAD)
    max_wait: float | None = Field(None, ge=0)


class Settings(BaseSettings):
    """UNBRAID_STORAGE__URL, for one, overrides `url` in [storage]."""

    model_config = SettingsConfigDict(env_prefix="UNBRAID_", env_nested_delimiter="__")

    storage: StorageSettings = StorageSettings()
    decoding: DecodingSettings = DecodingSettings()
    llm: LlmSettings = LlmSettings()
    threads: ThreadSettings = ThreadSettings()
    privacy: PrivacySettings = PrivacySettings()
    http: HttpSettings = HttpSettings()
    irc: list[IrcSettings] = []
    slack: list[SlackSettings] = []
    kafka: list[KafkaSettings] = []
    mqtt: list[MqttSettings] = []

    @property
    def connectors(self) -> list[ConnectorSettings]:
        return [table for kind in _CONNECTORS for table in getattr(self, kind)]

    @property
    def asks_for_http(self) -> bool:
        return "http" in self.model_fields_set

    @property
    def live_llm(self) -> LlmSettings:
        """Live, no question comes twice, so there is no cache unless one is named."""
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
            raise ValueError("the name http is kept for messages that are posted to the API")
        for origin in origins:
            if origins.count(origin) > 1:
                raise ValueError(
                    f"two connectors are called {origin}; list all the channels in one "
                    "(/#one,#two in a URL), or give each its own name"
                )
        return self


def load_settings(path: Path | None, urls: list[str]) -> Settings:
    """Each URL adds an [[irc]] table to a named file's connectors, or replaces unbraid.toml's."""
    unwanted = _CONNECTORS if urls and path is None else ()
    if path is None and _DEFAULT_FILE.exists():
        path = _DEFAULT_FILE
    from_urls = [IrcSettings.from_url(url) for url in urls]
    place = path or "settings"
    try:
        tables = tomllib.loads(path.read_text("utf-8-sig")) if path else {}
        tables = {key: table for key, table in tables.items() if key not in unwanted}
        if from_urls and isinstance(tables.setdefault("irc", []), list):
            tables["irc"] += from_urls
        if private := [key for key in tables if key.startswith("_")]:  # BaseSettings' own options
            raise InputError(f"{place}: {private[0]}: unknown key")
        return Settings(**tables)
    except UnicodeDecodeError:
        raise InputError(f"{place}: this is not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, SettingsError, RecursionError) as error:
        raise InputError(f"{place}: {error}") from None
    except ValidationError as error:
        raise InputError(f"{place}: {explain(error)}") from None
