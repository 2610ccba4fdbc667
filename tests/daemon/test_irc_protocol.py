"""Tests IRC input that a real server cannot be made to send on demand."""

import base64
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from unbraid.connectors.contract import RefusedError
from unbraid.connectors.irc import IrcSettings
from unbraid.connectors.irc.channels import Channels
from unbraid.connectors.irc.commands import CommandHandler
from unbraid.connectors.irc.connection import MAX_LINE, Connection, Line
from unbraid.connectors.irc.listener import Listener
from unbraid.connectors.irc.registration import Registration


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


_WORDS = "PRIVMSG NOTICE JOIN PART KICK QUIT NICK TOPIC 005 353 475 001 #help :ana!u@h :unbraid : @"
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


def test_a_server_that_ignores_sasl_is_not_joined_without_it():
    with pytest.raises(RefusedError, match="does not offer SASL"):
        register([("001", "unbraid")], ("a", "b"))
