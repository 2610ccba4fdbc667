"""Tests IRC input that a real server cannot be made to send on demand."""

import asyncio
import base64
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from unbraid.connectors.contract import RefusedError
from unbraid.connectors.irc import IrcSettings
from unbraid.connectors.irc import commands as commands_module
from unbraid.connectors.irc.channels import Channels
from unbraid.connectors.irc.commands import CommandHandler
from unbraid.connectors.irc.connection import MAX_LINE, Connection, Line
from unbraid.connectors.irc.listener import Listener
from unbraid.connectors.irc.registration import Registration

_HI = b":ana!u@h PRIVMSG #help :hi\r\n"


class FakeInbox(list):
    offer = list.append

    def note_gap(self, gap):
        pass


def hear(data, channel="#help"):
    heard, channels = FakeInbox(), Channels({channel: None})
    settings = IrcSettings(name="net", host="irc.test", channels=[channel], relays=["Bridge"])
    commands = CommandHandler(settings, channels, heard, print)
    connection = Connection(Listener(settings, "unbraid", channels, heard, commands).handle)
    connection.buffer = connection.buffer_class()
    connection.process_data(f":unbraid!u@h JOIN {channel}\r\n".encode() + data)
    return heard, connection.failure


async def test_a_relayed_message_gets_its_original_speaker_and_a_quotation_does_not():
    line = "!u@h PRIVMSG #help :<\x0304@t\u200bavvo\x03> hello\r\n"
    heard, _ = hear(f"@account=bridge :bridge{line}:ana{line}".encode())
    assert [(each.speaker, each.text, each.account) for each in heard] == [
        ("tavvo", "hello", None),
        ("ana", "<@t\u200bavvo> hello", None),
    ]


async def test_tags_give_a_message_its_time_id_and_parent():
    (message,), _ = hear(
        b"@time=2020-01-02T03:04:05.678Z;msgid=a\\sb;+draft/reply=c :ana!u@h PRIVMSG #help :hi\r\n"
    )
    assert message.time == datetime(2020, 1, 2, 3, 4, 5, 678000, UTC)
    assert (message.id, message.reply_to) == ("a b", "c")


async def test_invalid_tags_are_ignored_and_the_message_kept():
    line = f"@time=soon;msgid=;+draft/reply={'x' * 999} :ana!u@h PRIVMSG #help :hi\r\n".encode()
    (one, two), _ = hear(2 * line)
    assert (one.text, one.reply_to) == ("hi", None)
    assert one.id != two.id


@pytest.mark.parametrize(("mapping", "count"), [("rfc1459", 1), ("ascii", 0)])
async def test_the_servers_case_mapping_decides_which_names_are_equal(mapping, count):
    lines = f":s 005 unbraid CASEMAPPING={mapping} :ok\r\n:ana!u@h PRIVMSG #A{{1}} :hi\r\n"
    assert len(hear(lines.encode(), "#a[1]")[0]) == count


async def test_an_endless_line_ends_the_connection():
    assert isinstance(hear(b"x" * (MAX_LINE + 1))[1], ConnectionError)


@pytest.mark.parametrize("space", ["\u00a0", "\u3000", "\u2028", "\t"])
async def test_only_an_ascii_space_ends_a_parameter(space):
    (message,), _ = hear(f":ana!u@h PRIVMSG  #help one{space}two\r\n".encode())
    assert message.text == f"one{space}two"


async def test_twitchs_tags_give_a_message_its_time_id_parent_and_account():
    tags = "id=b34c;reply-parent-msg-id=885a;tmi-sent-ts=1577934245678;user-id=1337"
    (message,), _ = hear(f"@{tags} :ana!ana@ana.tmi.twitch.tv PRIVMSG #help :hi\r\n".encode())
    assert message.time == datetime(2020, 1, 2, 3, 4, 5, 678000, UTC)
    assert (message.id, message.reply_to, message.account) == ("b34c", "885a", "1337")


@pytest.mark.parametrize("tag", ["tmi-sent-ts=", f"tmi-sent-ts={'9' * 400}", "time=2020-01-02"])
async def test_an_odd_time_loses_no_message(tag):
    assert len(hear(f"@{tag} :ana!u@h PRIVMSG #help :!threads\r\n".encode() + _HI)[0]) == 1


async def test_a_buffer_that_is_played_again_has_the_same_ids():
    buffer = 2 * (b"@time=2020-01-02T03:04:05.678Z " + _HI)
    heard, _ = hear(buffer + b":unbraid!u@h JOIN #help\r\n" + buffer)
    ids = [each.id for each in heard]
    assert ids[0] != ids[1]
    assert ids[:2] == ids[2:]


class Bot:
    """A listener and its commands, in #help with ana. Each answer has two lines."""

    def __init__(self, nick="unbraid"):
        self.sent, self.channels = asyncio.Queue(), Channels({"#help": None})
        settings = IrcSettings(host="irc.test", channels=["#help"], line_interval=1e-6)
        self.commands = CommandHandler(settings, self.channels, self._answer, self._send)
        self.listener = Listener(settings, "unbraid", self.channels, FakeInbox(), self.commands)
        self.hear = Connection(self.listener.handle)._process_line
        self.hear(f":unbraid!u@h NICK {nick}")
        self.hear(f":{nick}!u@h JOIN #help")
        self.hear(":s 353 unbraid = #help :unbraid @ana")

    async def _answer(self, request):
        return [f"{request.command.verb} 1", f"{request.command.verb} 2"]

    def _send(self, _, nick, text):
        self.sent.put_nowait(f"{nick} {text}")

    async def take(self, count):
        running = asyncio.create_task(self.commands.run())
        try:
            return [await asyncio.wait_for(self.sent.get(), 60) for _ in range(count)]
        finally:
            running.cancel()


@pytest.mark.parametrize(
    "line",
    [
        ":unbraid!u@h JOIN #help",
        ":s 001 unbraid :Welcome",
        ":*status!znc@znc.in PRIVMSG unbraid :Disconnected from IRC. Reconnecting...",
    ],
)
async def test_members_are_forgotten_at_any_sign_that_a_bouncer_lost_the_server(line):
    bot = Bot()
    assert "ana" in bot.channels.get("#help").members
    bot.hear(line)
    assert not bot.channels.get("#help").members


@pytest.mark.parametrize(("nick", "is_lost"), [("unbraid", True), ("owner", False)])
async def test_a_forced_change_of_nick_is_undone_unless_the_nick_was_an_owners(nick, is_lost):
    bot = Bot(nick)
    assert not bot.listener.has_lost_nick()
    bot.hear(f":{nick}!u@h NICK Guest7")
    assert bot.listener.has_lost_nick() == is_lost


async def test_a_nick_with_unicode_whitespace_makes_nobody_else_a_member():
    bot = Bot()
    bot.hear(":s 353 unbraid = #help :bo\u00a0cy di\u3000")
    assert bot.channels.get("#help").members == {"unbraid", "ana", "bo\u00a0cy", "di\u3000"}


@pytest.mark.parametrize("numeric", ["707", "439"])
async def test_an_answer_refused_for_a_change_of_target_is_sent_again(numeric, monkeypatch):
    monkeypatch.setattr(commands_module, "_RESEND_DELAY", 0)
    bot = Bot()
    bot.hear(":ana!u@h PRIVMSG #help :!threads")
    for _ in range(3):
        assert await bot.take(2) == ["ana :threads 1", "ana :threads 2"]
        for _ in range(2):
            bot.hear(f":s {numeric} unbraid ana :Targets changing too fast, message dropped")


async def test_a_refused_answer_does_not_reach_the_next_holder_of_the_nick(monkeypatch):
    monkeypatch.setattr(commands_module, "_RESEND_DELAY", 0)
    bot = Bot()
    bot.hear(":ana!u@h PRIVMSG #help :!threads")
    await bot.take(2)
    for line in (":s 707 unbraid ana :Too fast", ":ana!u@h QUIT", ":ana!x@y JOIN #help"):
        bot.hear(line)
    await asyncio.sleep(0.01)
    bot.hear(":ana!x@y PRIVMSG #help :!help")
    assert await bot.take(1) == ["ana :help 1"]


_WORDS = (
    "PRIVMSG NOTICE JOIN PART KICK QUIT NICK TOPIC 005 353 475 001 707 #help :ana!u@h :unbraid : @"
)
words = st.sampled_from([word.encode() for word in _WORDS.split()]) | st.binary(max_size=5)


@given(st.lists(st.lists(words, max_size=5).map(b" ".join)))
async def test_no_line_breaks_the_connection_or_hides_the_next(lines):
    heard, failure = hear(b"\r\n".join([*lines, b":ana!u@h PRIVMSG #help :still here\r\n"]))
    assert failure is None
    assert heard[-1].text == "still here"


def register(lines, login=None):
    sent = []
    registration = Registration(lambda *words: sent.append(" ".join(words)), "unbraid", login)
    for command, *arguments in lines:
        registration.handle(Line(command, "", arguments, {}))
    return sent


def test_capabilities_are_requested_only_after_the_last_line_of_the_offer():
    offer = [("CAP", "*", "LS", "*", "server-time batch"), ("CAP", "*", "LS", "sasl=PLAIN")]
    assert register(offer, ("a", "b")) == ["CAP REQ :server-time sasl"]


@pytest.mark.parametrize(("length", "chunks"), [(3, [8]), (297, [400, 1]), (300, [400, 4])])
def test_a_long_password_goes_in_chunks(length, chunks):
    sent = [line.split()[1] for line in register([("AUTHENTICATE", "+")], ("a", "p" * length))]
    assert list(map(len, sent)) == chunks
    assert base64.b64decode("".join(sent).removesuffix("+")) == b"\0a\0" + b"p" * length


def test_twitchs_tags_are_requested():
    offer = ("CAP", "*", "LS", "twitch.tv/tags twitch.tv/commands twitch.tv/membership")
    assert register([offer]) == ["CAP REQ :twitch.tv/tags"]


@pytest.mark.parametrize("notice", ["Login authentication failed", "Improperly formatted auth"])
def test_twitchs_refusal_of_a_token_is_not_retried(notice):
    assert register([("NOTICE", "*", "*** Looking up your hostname")]) == []
    with pytest.raises(RefusedError, match="check the token"):
        register([("NOTICE", "*", notice)])


def test_a_server_that_ignores_sasl_is_not_joined_without_it():
    with pytest.raises(RefusedError, match="does not offer SASL"):
        register([("001", "unbraid")], ("a", "b"))


async def test_a_server_whose_name_starts_with_a_star_is_not_taken_for_a_bouncers_module():
    names = b":*.example.net 353 unbraid = #help :@ana\r\n"
    assert [each.text for each in hear(names + b":ana!a@b QUIT\r\n")[0]] == ["has quit"]


@pytest.mark.parametrize(("given", "is_owners"), [("alice", True), ("alicesown", False)])
async def test_only_a_long_nick_can_have_been_shortened_by_the_server(given, is_owners):
    settings = IrcSettings(host="localhost", nick="alicesownbot", channels=["#help"])
    listener = Listener(settings, given, Channels({"#help": None}), FakeInbox(), None)
    assert listener._shares_nick() == is_owners
