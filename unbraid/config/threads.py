"""The [threads] and [privacy] settings tables."""

from pydantic import Field

from unbraid.config.table import Table


class ThreadSettings(Table):
    #: These nicks do not count as participants, nor their messages as questions or answers.
    ignore: list[str] = Field(default_factory=list)
    #: A question is listed as open only if it was asked within this long of the last message.
    open_hours: float = Field(24, gt=0, le=24 * 366)


class PrivacySettings(Table):
    retention_days: float | None = Field(None, gt=0, le=36_500)
