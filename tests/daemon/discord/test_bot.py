"""The bot's commands and offers on Discord."""

import asyncio
from datetime import timedelta
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.daemon.discord.conftest import ATTACHMENT, say_last
from tests.servers.discord import (
    ANA,
    BO,
    BOT,
    GUILD,
    HELP,
    HISTORY,
    OTHER,
    SECRET,
    STRANGER,
    TOKEN,
    overwrite,
)
from tests.servers.process import eventually
from unbraid.connectors.discord import commands
from unbraid.connectors.discord.commands import as_blocks


@pytest.fixture
def bot():
    """Stands in for the daemon's bot, and lists the commands that it is given."""

    async def answer(request):
        asked.append((request.account, request.command.verb))
        return ["done"]

    asked = []
    return SimpleNamespace(answer=answer, asked=asked)


def test_missed_privacy_commands_run_once_in_order_however_busy_the_bot_is(
    discord, connect, rows, bot, monkeypatch
):
    monkeypatch.setattr(commands, "MAX_WAITING", 0)
    settings = {"answer": bot.answer, "channels": [HELP, OTHER]}
    discord.say("!forgetme")
    connect(**settings)
    assert bot.asked == []

    verbs = ["optin", "forgetme"] * 4
    for verb, channel in zip(verbs, [OTHER, HELP] * 4, strict=True):
        discord.say(f"!{verb}", BO, channel)
    discord.say("!threads")

    def repeat_and_ask(_):
        for message in list(discord.messages.values())[1:]:  # as if said during the catch-up
            discord.send("MESSAGE_CREATE", message | {"guild_id": GUILD})
        discord.say("optin", channel=f"9{ANA}")
        discord.restrict(HELP, overwrite(BOT, deny=HISTORY))
        discord.say("!forgetme")
        say_last(discord, rows)

    connect(repeat_and_ask, **settings)
    discord.restrict(HELP)
    connect(**settings)
    assert bot.asked == [*((BO, verb) for verb in verbs), (ANA, "optin"), (ANA, "forgetme")]


def test_a_forward_has_its_text_and_is_neither_a_reply_nor_a_command(discord, connect, rows):
    reference = {"type": 1, "message_id": discord.say("x", channel=OTHER), "channel_id": OTHER}
    for kind, original in [
        (0, {"content": f"ask <@{BO}>", "mentions": [discord.users[BO]]}),
        (0, {"content": "", "attachments": [ATTACHMENT]}),
        (19, {"content": "!forgetme"}),
    ]:
        snapshots = [{"message": original}]
        discord.say("", type=kind, message_reference=reference, message_snapshots=snapshots)
    connect()
    assert [(row.text, row.reply_to) for row in rows()] == [
        ("ask @Bo", None),
        ("a.png", None),
        ("!forgetme", None),
    ]


def test_an_offer_goes_to_the_asker_alone(discord, connect):
    def act(connector):
        telling = connector.tell(SimpleNamespace(account=BO), ["asked before"])
        asyncio.run_coroutine_threadsafe(telling, connector._session.api.loop).result()

    connect(act)
    assert [(user, body["content"]) for user, body in discord.sent] == [
        (BO, "```\nasked before\n```")
    ]


@given(st.lists(st.text("`a\n@😀", max_size=9).map(lambda text: text * 70), max_size=9))
def test_no_chat_can_leave_its_code_block_or_make_a_message_too_long(lines):
    blocks = as_blocks(lines)
    assert bool(blocks) == bool(lines)
    for block in blocks:
        assert "``" not in block[3:-3]
        assert len(block.encode("utf-16-le")) <= 4000


def test_the_bot_answers_in_private_and_shows_a_channel_only_to_its_readers(discord, run, rows):
    discord.now += timedelta(hours=5, minutes=55)
    secret = discord.say("the glaze recipe is @everyone ``` [a](b)", channel=SECRET)
    question = discord.say("how hot is a glaze firing?", BO)
    discord.say("noted", channel=SECRET, reply_to=secret)
    discord.say("very", reply_to=question)
    daemon = run(discord=discord.table(channels=[HELP, SECRET]), env=TOKEN)
    eventually(lambda: len(rows()) == 4 and all(row.stage != "received" for row in rows()))
    refusal = "only show you channels"

    assert "how hot" in discord.command("!threads", BO)
    assert "how hot" in discord.command("!thread", reply_to=question)
    assert "recipe" in discord.command(f"!threads <#{SECRET}>")
    assert "recipe" in discord.command("search #secret glaze", channel=None)
    assert refusal in discord.command("!threads #secret", BO)
    assert refusal in discord.command("threads", STRANGER, None)
    assert "recipe" not in discord.command("search glaze", BO, None)
    number = next(row.seq for row in rows() if row.id == secret)
    assert "recipe" in discord.command(f"thread {number}", channel=None)
    assert "recipe" not in discord.command(f"thread {number}", BO, None)
    discord.members[ANA]["roles"] = []
    assert refusal in discord.command("!threads #secret")
    for _, body in discord.sent:
        assert (body["allowed_mentions"], body["content"].count("```")) == ({"parse": []}, 2)

    assert "erased 1 message" in discord.command("!forgetme", BO)
    discord.members[BO]["nick"] = "Renamed"
    discord.say("still me", BO)
    discord.edit(question, "edited back")
    say_last(discord, rows)
    assert [row.text for row in rows() if row.channel == HELP] == ["", "very", "", "last"]
    daemon.stop()
    assert all(line.startswith("{") for line in daemon.log.read_text().splitlines())
    assert "glaze" not in daemon.log.read_text()
