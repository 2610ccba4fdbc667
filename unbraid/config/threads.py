"""The [threads] and [privacy] settings tables."""

from typing import Literal

from pydantic import Field

from unbraid.config.table import Table


class ThreadSettings(Table):
    #: These nicks do not count as participants, nor their messages as questions or answers.
    ignore: list[str] = Field(default_factory=list)
    #: A question is listed as open only if it was asked within this long of the last message.
    open_hours: float = Field(24, gt=0, le=24 * 366)
    #: A thread is finished after this long a silence, until somebody replies.
    finish_minutes: float = Field(60, gt=0, le=60 * 24 * 366)
    #: An event announces each question that is still open this long after it arrived.
    unanswered_minutes: float = Field(30, gt=0, le=60 * 24 * 366)
    #: With "auto", `similar` compares meaning too if the `semantic` extra is installed.
    encoder: Literal["auto", "none"] = "auto"
    #: In these channels, the bot shows an asker an earlier answer without being asked to.
    offer_answers: list[str] = Field(default_factory=list)


class PrivacySettings(Table):
    retention_days: float | None = Field(None, gt=0, le=36_500)
