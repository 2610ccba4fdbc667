"""[threads] and [privacy]."""

from pydantic import Field

from unbraid.config.table import Table


class ThreadSettings(Table):
    #: Nicks that are no participants, ask no questions and give no answers.
    ignore: list[str] = Field(default_factory=list)
    #: A question is open for so long before the channel's last message.
    open_hours: float = Field(24, gt=0, le=24 * 366)


class PrivacySettings(Table):
    retention_days: float | None = Field(None, gt=0, le=36_500)
