"""What keeps the connector from starting."""

import asyncio

import pytest

from tests.daemon.discord.conftest import connector_for
from tests.servers.discord import (
    BOT,
    HELP,
    HISTORY,
    OTHER,
    SECRET,
    VIEW,
    overwrite,
)
from unbraid.connectors.contract import RefusedError


def test_the_days_last_sessions_are_not_used(discord, connect):
    def lose_session(_):
        discord.sessions_left = 3
        discord.drop(lose_session=True)

    for act in (lose_session, None):
        with pytest.raises(ConnectionError, match="sessions for the day"):
            connect(act, until_lost=True)
    assert discord.calls["identify"] == 1


def test_check_names_each_fault_and_disturbs_nothing(discord, monkeypatch):
    def check(*channels):
        return asyncio.run(connector_for(discord, channels=channels).check())

    assert check(HELP, int(SECRET)) == "unbraid, in #help, #secret"
    discord.restrict(HELP, overwrite(BOT, deny=HISTORY))
    discord.restrict(SECRET, overwrite(BOT, deny=VIEW))
    faults = "#help .*Read Message History.*see channel 202.*see channel 404.*is a thread"
    with pytest.raises(RefusedError, match=faults):
        check(HELP, SECRET, "404", discord.thread())
    discord.has_intent = False
    with pytest.raises(RefusedError, match="Message Content intent"):
        check(OTHER)
    monkeypatch.setenv("DISCORD_TOKEN", "bad")
    with pytest.raises(RefusedError, match="refused the token in DISCORD_TOKEN"):
        check(OTHER)
    assert set(discord.calls) == {"GET"}
