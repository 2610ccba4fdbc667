"""Every command, on InspIRCd and on the Slack stand-in."""

import asyncio
import time

import pytest

from tests.daemon.test_irc import table
from tests.servers.irc import Atheme, InspIRCd
from tests.servers.process import eventually
from tests.servers.slack import TOKENS
from unbraid.connectors.irc import IrcSettings, commands
from unbraid.connectors.irc.channels import Channels
from unbraid.core.command import Command

pytestmark = pytest.mark.usefixtures("llm")  # It gives each test its own cache folder.
REFUSAL = "I can only show you channels that you and I are both in."


def ask(person, text, target="#help"):
    """Return the answer's lines. A second command, whose answer is known, marks their end."""
    person.send(f"PRIVMSG {target} :{text}\r\nPRIVMSG unbraid :threads #nowhere-{target}")
    lines = []
    while (line := person.expect(":unbraid!")) and not (lines and REFUSAL in line):
        if " NOTICE " in line or " PRIVMSG " in line:
            assert " NOTICE #" not in line
            assert " PRIVMSG " not in line
            assert len(line[line.index(":unbraid!") :].encode()) <= 512
            lines.append(line.split(" NOTICE ", 1)[1].split(" :", 1)[1].removesuffix("\r\n"))
    return lines


def linked(rows, count):
    eventually(lambda: sum(r.kind == "message" and r.stage != "received" for r in rows()) == count)


def test_on_irc_members_get_answers_in_private_and_outsiders_none(ircd, people, run, rows):
    ana, bo, cy = people(ircd, "anastasia", "bodhran", "cyprian", channel="#help,#staff")
    ana.do(
        "MODE #staff +s-n", "KICK #staff cyprian", "MODE #help +H 10:600", "PRIVMSG #help :!help"
    )
    daemon = run(irc=table(ircd, channels=["#help", "#staff"], line_interval=0.001))
    daemon.logged("joined", 2)
    ana.do("PRIVMSG #staff :what is the combination of the safe?")
    bo.do("PRIVMSG #staff :anastasia: it is 1234")
    ana.do("PRIVMSG #help :how do I empty the kiln? \x01VERSION\x01 <!channel> \u2028QUIT")
    bo.do("PRIVMSG #help :anastasia: let it cool first " + "é" * 200)
    cy.do("PRIVMSG #help :does anyone know where I can buy porcelain?")
    linked(rows, 5)

    heading, kiln = ask(ana, "!threads")  # The !help in the history gets no answer.
    assert heading == "Conversations in #help. To read one, !thread NUMBER"
    assert kiln.startswith(
        "[3] how do I empty the kiln?  VERSION  <!channel> QUIT — anastasia, bodhran · "
        "2 messages · just now"
    )
    assert ask(cy, "!thread 3")[2].endswith("éé…")
    assert ask(bo, "!open")[-1].startswith("[5] cyprian, just now: does anyone know where")
    assert ask(ana, "!catchup")[1].startswith("[4] mentions you, just now: <bodhran> anastasia:")
    assert ask(ana, '!search "kiln* (empty')[1] == kiln
    assert "!forgetme" in ask(cy, "help", "unbraid")[-1]
    assert ask(ana, "open", "unbraid") == ["Say which channel, as in: !open #help"]
    assert "1234" in ask(ana, "thread 1", "unbraid")[2]

    for verb in ("threads", "open", "catchup", "thread"):
        assert ask(cy, f"!{verb} #staff") == ask(cy, f"!{verb}", "#staff") == [REFUSAL]
    assert ask(cy, "!thread 1") == ["There is no conversation 1 that I can show you here."]
    assert ask(cy, "!search #staff safe") == ["No message in #help has all of those words."]
    bo.do("PRIVMSG #help :!open the window")
    linked(rows, 6)
    assert [row.text for row in rows() if "!" in row.text[:1]] == ["!open the window"]


def test_on_irc_only_an_account_can_erase(tmp_path, cleanup, people, run, rows):
    ircd = cleanup.enter_context(InspIRCd(tmp_path, services=True))
    cleanup.enter_context(Atheme(tmp_path, ircd))
    ana, bo = people(ircd, "ana", "bo")
    eventually(lambda: ana.send("ISON NickServ") or "NickServ" in ana.expect(" 303 "))
    ana.send("PRIVMSG NickServ :REGISTER opensesame ana@example.org")
    ana.expect("is now registered")
    run(irc=table(ircd, line_interval=0.001)).logged("joined")
    ana.do("PRIVMSG #help :mine")
    bo.do("PRIVMSG #help :before")
    linked(rows, 2)

    assert "erased nothing" in ask(bo, "!forgetme")[0]
    assert ask(ana, "!forgetme") == [
        "I have erased 1 message of your account's, and will log no more."
    ]
    bo.do("PRIVMSG #help :after")
    ana.do("NICK disguise", "PRIVMSG #help :still mine")
    eventually(lambda: len(rows()) == 5)
    assert [(r.speaker, r.text) for r in rows()] == [("", ""), ("bo", "before"), *[("", "")] * 3]


async def three_lines(request):
    return [f"line {number}" for number in range(3)]


async def recipients(interval, before=lambda *_: None, forgetmes=0):
    rooms, sent = Channels({"#help": None}), []
    room = rooms.get("#help")
    room.joined, room.members = True, {"ana", "bo"}
    settings = IrcSettings(host="irc.test", channels=["#help"], line_interval=interval)

    def send(_, nick, text):
        sent.append(nick)
        before(handler, room)

    handler = commands.CommandHandler(settings, rooms, three_lines, send)
    for nick in ["ana"] * 50 + ["bo"]:
        handler.take(Command("threads"), nick, None, room, None)
    for _ in range(forgetmes):
        handler.take(Command("forgetme"), "ana", None, room, None)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(handler.run(), 0.2)
    return sent


async def test_on_irc_askers_take_turns_within_the_flood_limit():
    assert await recipients(60) == ["ana", "bo", "ana", "bo"]
    assert (await recipients(1e-9)).count("ana") == 3 * commands.MAX_PER_NICK
    assert (await recipients(1e-9, forgetmes=9)).count("ana") == 3 * (commands.MAX_PER_NICK + 1)


@pytest.mark.parametrize(
    "leave",
    [lambda handler, _: handler.drop_answers("ANA"), lambda _, room: room.members.discard("ana")],
)
async def test_on_irc_the_rest_of_an_answer_goes_to_nobody_once_its_asker_has_gone(leave):
    assert await recipients(1e-9, leave) == ["ana", "bo", "bo", "bo"]


def test_in_slack_members_get_answers_in_private_and_outsiders_none(slack, run, rows):
    slack.titles["G1"], slack.members["G1"] = "staff", [f"U{n}" for n in range(20, 1, -1)]
    slack.users["U3"] = "Ana Lopez"
    daemon = run(slack=slack.table(), env=TOKENS)
    daemon.logged("caught up")
    secret = slack.say("what is the combination of the safe?", "U2", "G1")
    question = slack.say("why is the kiln cold?\n<!channel> &lt;!channel&gt; &lt;@U2&gt; *now*")
    reply = slack.say("a fuse has gone", "U2", thread_ts=question)
    slack.say("does anyone know where I can buy porcelain?", "U3", thread_ts="1.000000")
    slack.say("does anyone know how to mix a celadon glaze?", "U4")
    linked(rows, 5)

    def lines(response):
        assert (response["response_type"], response["mrkdwn"]) == ("ephemeral", False)
        assert "<" not in response["text"]
        return response["text"].split("\n")

    _, kiln = lines(slack.command("threads"))
    assert kiln.startswith(
        "[2] why is the kiln cold? @channel &lt;!channel&gt; &lt;@U2&gt; *now* —"
    )
    whole = lines(slack.shortcut(reply))
    assert whole == lines(slack.command("thread 2"))
    assert (len(whole), whole[2]) == (3, "&lt;bodhran&gt; a fuse has gone")
    assert "celadon" in lines(slack.command("open"))[-1]
    assert lines(slack.command("catchup"))[1].startswith("[3] yours: why is the kiln cold?")
    assert lines(slack.command('search kiln" (cold:'))[1].startswith(kiln[:20])
    assert lines(slack.command("")) == lines(slack.command("help"))
    assert "safe" in lines(slack.command("open <#G1|staff>", "U2", "D1"))[1]

    for text in ("threads #staff", "open <#G1>", "catchup #staff"):
        assert lines(slack.command(text)) == [REFUSAL]
    assert "No message in #help" in slack.command("search #staff safe")["text"]
    assert lines(slack.shortcut(secret, channel="G1")) == [REFUSAL]
    assert "no conversation 1" in slack.command("thread 1")["text"]

    assert "erased 1 message" in slack.command("forgetme")["text"]
    daemon.stop()
    slack.edit(question, "why is the kiln still cold?")
    slack.say("said while it was away")
    run(slack=slack.table(), env=TOKENS).logged("caught up")
    assert [bool(row.text) for row in rows()] == [True, False, True, True, True, False]
    assert not [method for method in slack.calls if method.startswith("chat.")]


KILN = "how do I stop my celadon glaze from crazing on porcelain?"


def test_on_irc_the_bot_answers_to_its_nick_and_follows_an_opt_out(ircd, people, run, rows):
    (ana,) = people(ircd, "ana")
    run(irc=table(ircd, line_interval=0.001)).logged("joined")
    assert ask(ana, "Unbraid: help") == ask(ana, "unbraid, !help") == ask(ana, "!help")
    assert "had not opted out" in ask(ana, "!optin")[0]
    assert "log nothing more" in ask(ana, "unbraid: forgetme")[0]
    ana.do("NICK ana_", "PRIVMSG #help :off the record")
    eventually(lambda: len(rows()) == 2)
    assert "log you again" in ask(ana, "!optin")[0]
    ana.do("PRIVMSG #help :unbraid: nice to be back")
    eventually(lambda: len(rows()) == 3)
    assert [row.text for row in rows()] == [
        "",
        "",
        "unbraid: nice to be back",
    ]


def test_on_irc_an_earlier_answer_is_offered_only_where_that_is_on(ircd, people, run, rows):
    ana, bo, cy = people(ircd, "ana", "bo", "cy", channel="#help,#quiet")
    irc = table(ircd, channels=["#help", "#quiet"], line_interval=0.001)
    run("--model", "gap:0.02", irc=irc, threads={"offer_answers": ["#Help"]}).logged("joined", 2)
    for channel in ("#quiet", "#help"):
        ana.do(f"PRIVMSG {channel} :{KILN}")
        bo.do(f"PRIVMSG {channel} :ana: you should add five percent more silica, in {channel}")
    linked(rows, 4)
    assert "marked as solved, by message 4" in ask(cy, "!solved 3 4")[0]
    _, thread, answer = ask(cy, "!similar celadon crazing")
    assert (thread[:4], answer[-8:]) == ("[3] ", "in #help")
    time.sleep(1.5)  # The gap rule then starts a new thread.
    cy.do(f"PRIVMSG #quiet :{KILN}")
    cy.send(f"PRIVMSG #help :{KILN}")
    assert "answered here before" in cy.expect(" NOTICE cy ")
    assert [cy.expect(" NOTICE cy ") for _ in range(2)][1].endswith("in #help\r\n")


def test_in_slack_an_offer_goes_to_the_asker_alone(slack, run, rows):
    settings = {"threads": {"offer_answers": ["#help"]}, "slack": slack.table(), "env": TOKENS}
    slack.start_time = int(time.time()) - 300
    run("--model", "gap:1", **settings).logged("caught up")
    slack.say("you should add more silica <!channel>", "U2", thread_ts=slack.say(KILN))
    linked(rows, 2)
    assert "marked as solved" in slack.command("solved 1 2")["text"]
    slack.start_time += 120  # The gap rule then starts a new thread.
    slack.say(KILN, "U3")
    (offer,) = eventually(lambda: slack.ephemeral)
    assert (offer["user"], offer["mrkdwn"], "<" in offer["text"]) == ("U3", "false", False)
    assert "more silica" in offer["text"]
