"""Runs the daemon as a process against real IRC servers."""

import signal
import subprocess

import pytest

from tests.cli.command import COMMAND
from tests.servers.irc import Atheme, InspIRCd, NgIRCd
from tests.servers.process import eventually, free_port


def table(server, **settings):
    plain = {"host": "127.0.0.1", "port": server.port, "tls": False, "channels": ["#help"]}
    return [plain | settings]


def test_a_url_is_enough_to_thread_a_channel(ircd, people, run, rows):
    ana, bo = people(ircd, "anastasia", "bodhran")
    url = f"ircs://127.0.0.1:{ircd.tls_port}/#Help"
    daemon = run(url, "--show", "--max-wait", 1, env={"SSL_CERT_FILE": str(ircd.ca_file)})
    daemon.logged("joined")
    ana.do("PRIVMSG #help :how do I empty the kiln?")
    heard = bo.expect("PRIVMSG")
    bo.do("PRIVMSG #help :anastasia: let it cool first")
    eventually(lambda: [row.stage for row in rows()] == ["final"] * 2, "silence to end the wait")
    eventually(lambda: "let it cool first" in daemon.out.read_text())
    daemon.stop()

    question, answer = rows()
    assert (question.origin, question.channel, question.speaker) == (
        "127.0.0.1",
        "#help",
        "anastasia",
    )
    assert f"msgid={question.id}" in heard
    assert question.time.microsecond % 1000 == 0  # the server's time, which is in milliseconds
    assert (answer.parent, answer.thread, answer.decided_by) == (
        question.id,
        question.id,
        "default",
    )
    assert "kiln" not in daemon.log.read_text()


@pytest.mark.parametrize("kind", [InspIRCd, NgIRCd])
def test_actions_joins_nick_changes_and_odd_bytes_are_each_stored_once(
    kind, tmp_path, cleanup, people, run, rows
):
    server = cleanup.enter_context(kind(tmp_path))
    ana, bo = people(server, "ana", "bo")
    irc = table(server, channels=["#help", "#other"])
    daemon = run("--lookahead", 7, "--max-wait", 3600, irc=irc)
    daemon.logged("joined", 2)
    (cy,) = people(server, "cy")
    ana.do("PRIVMSG #HELP :\x01ACTION waves\x01", "PRIVMSG #help :\x01VERSION\x01", "NICK di")
    ana.do("PRIVMSG unbraid :psst", "PRIVMSG #help :\x0304red\x0f :-)", b"PRIVMSG #help :caf\xe9")
    cy.do("NOTICE #help :ding", "PART #help :bye")
    ana.do("KICK #help bo :shoo", "TOPIC #help :clay")
    bo.do("NICK unseen")
    ana.send("QUIT")
    ana.expect("ERROR")
    eventually(lambda: any(row.text.startswith("has quit") for row in rows()))
    daemon.stop()

    assert [(row.kind, row.speaker, row.text) for row in rows()][:-1] == [
        ("system", "cy", "has joined #help"),
        ("action", "ana", "waves"),
        ("system", "ana", "is now known as di"),
        ("message", "di", "red :-)"),
        ("message", "di", "caf\ufffd"),
        ("message", "cy", "ding"),
        ("system", "cy", "has left #help (bye)"),
        ("system", "bo", "was kicked by di (shoo)"),
        ("system", "di", "changed the topic to: clay"),
    ]
    assert {row.channel for row in rows()} == {"#help"}
    # Shutdown makes nothing due, so exactly the messages within the look-ahead are still waiting.
    assert [row.stage == "final" for row in rows()] == [True] * 3 + [False] * 7


def test_a_reply_tag_is_a_fixed_link(ircd, people, run, rows):
    (ana,) = people(ircd, "ana")
    daemon = run(irc=table(ircd))
    daemon.logged("joined")
    ana.do("PRIVMSG #help :first", *(f"PRIVMSG #help :noise {number}" for number in range(400)))
    first = eventually(rows)[0]
    ana.do(f"@+draft/reply={first.id} PRIVMSG #help :as I was saying")
    daemon.stop()
    reply = rows()[-1]
    assert (reply.parent, reply.thread, reply.decided_by) == (first.id, first.id, "platform")


def test_an_untrusted_or_misnamed_certificate_stops_the_daemon(ircd, run):
    secure = {"tls": True, "port": ircd.tls_port}
    assert "is not trusted" in run(irc=table(ircd, **secure)).last_error()
    misnamed = table(ircd, **secure, host="localhost", ca_file=ircd.ca_file)
    assert "mismatch" in run(irc=misnamed).last_error()


def test_sasl_logs_in_and_a_wrong_password_stops_the_daemon(tmp_path, cleanup, people, run):
    ircd = cleanup.enter_context(InspIRCd(tmp_path, services=True))
    (owner,) = people(ircd, "keeper")
    irc = table(ircd, tls=True, port=ircd.tls_port, ca_file=ircd.ca_file, sasl_user="keeper")
    right, wrong = {"IRC_SASL_PASSWORD": "opensesame"}, {"IRC_SASL_PASSWORD": "hunter2"}
    assert "does not offer SASL" in run(irc=irc, env=right).last_error()

    cleanup.enter_context(Atheme(tmp_path, ircd))
    eventually(lambda: owner.send("ISON NickServ") or "NickServ" in owner.expect(" 303 "))
    owner.send("PRIVMSG NickServ :REGISTER opensesame keeper@example.org")
    owner.expect("is now registered")
    owner.do("MODE #help +R")  # accounts only
    refused = run(irc=irc, env=wrong)
    assert "SASL authentication failed" in refused.last_error()
    accepted = run(irc=irc, env=right)
    accepted.logged("joined")
    assert "hunter2" not in refused.log.read_text()
    assert "opensesame" not in accepted.log.read_text()


def test_a_server_password_is_sent(tmp_path, cleanup, run):
    ircd = cleanup.enter_context(InspIRCd(tmp_path, password="open sesame"))
    run(irc=table(ircd, server_password_env="PASS"), env={"PASS": "open sesame"}).logged("joined")


def test_a_keyed_channel_is_joined_and_a_wrong_key_affects_no_other_channel(ircd, people, run):
    (ana,) = people(ircd, "ana", channel="#vault,#crypt")
    ana.do("MODE #vault +k sesame", "MODE #crypt +k another")
    keys = {"#vault": "KEY", "#crypt": "KEY"}
    irc = table(ircd, channels=["#help", "#crypt", "#vault"], channel_key_env=keys)
    daemon = run(irc=irc, env={"KEY": "sesame"})
    daemon.logged("joined", 2)
    assert {event["channel"] for event in daemon.events("joined")} == {"#help", "#vault"}
    assert "key is missing or wrong" in daemon.logged("cannot join")["reason"]
    assert "sesame" not in daemon.log.read_text()


def test_a_taken_nick_is_replaced_and_later_regained(ircd, people, run):
    squatter, _, ana = people(ircd, "unbraid", "unbraid_", "ana")
    daemon = run(irc=table(ircd, ping_interval=2))
    nick = daemon.logged("connected")["nick"]
    daemon.logged("joined")
    squatter.do("NICK elsewhere")
    assert "unbraid" in ana.expect(f"{nick}!unbraid@127.0.0.1 NICK").split()[-1]


def test_after_a_kick_it_rejoins_and_records_the_gap(ircd, people, run, rows):
    (ana,) = people(ircd, "ana")
    daemon = run(irc=table(ircd))
    daemon.logged("joined")
    ana.do("KICK #help unbraid")
    daemon.logged("joined", 2)
    ana.do("PRIVMSG #help :oh, you again")
    daemon.stop()
    assert [row.text for row in rows()] == ["oh, you again"]
    assert [(gap.channel, gap.reason) for gap in rows("gaps")] == [("#help", "kicked")]


def test_a_connection_that_dies_silently_is_noticed(ircd, run, rows):
    daemon = run(irc=table(ircd, ping_interval=2))
    daemon.logged("joined")
    ircd.process.send_signal(signal.SIGSTOP)
    assert "no answer to a ping" in daemon.logged("disconnected")["reason"]
    ircd.process.send_signal(signal.SIGCONT)
    daemon.logged("joined", 2)
    assert [gap.reason for gap in eventually(lambda: rows("gaps"))] == ["disconnected"]


def test_a_server_that_is_down_is_retried_with_backoff_while_another_is_heard(ircd, run):
    daemon = run(irc=table(ircd, name="down", port=free_port()) + table(ircd, name="up"))
    assert daemon.logged("joined")["origin"] == "up"
    first, third = daemon.logged("disconnected"), daemon.logged("disconnected", 3)
    assert "cannot reach 127.0.0.1" in first["reason"]
    assert third["retry_in"] >= 2 * first["retry_in"]
    daemon.stop()


@pytest.mark.parametrize("reader", ["stalls", "leaves"])
def test_a_stalled_or_closed_stdout_does_not_stop_the_daemon(reader, ircd, people, database, rows):
    (ana,) = people(ircd, "ana")
    command = [*COMMAND, "run", f"irc://127.0.0.1:{ircd.port}/#help", "--show", "--db", database]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as daemon:
        try:
            if reader == "leaves":
                daemon.stdout.close()
            ana.expect(":unbraid!")
            ana.do(*[f"PRIVMSG #help :{'clay ' * 80}"] * 600)
            eventually(lambda: sum(row.stage != "received" for row in rows()) == 600)
        finally:
            daemon.terminate()
        assert daemon.wait() == 0
