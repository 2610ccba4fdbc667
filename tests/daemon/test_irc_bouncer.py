"""Runs the daemon behind a real ZNC, which is connected to a real InspIRCd."""

from contextlib import closing

from tests.servers.irc import Person, Znc
from tests.servers.process import eventually


def test_behind_a_bouncer_nothing_is_doubled_and_the_owner_and_channel_stay_private(
    ircd, cleanup, people, run, rows
):
    ana, bo = people(ircd, "ana", "bo")
    znc = cleanup.enter_context(Znc(ircd))
    ana.expect(":owner!")
    irc = {"host": "127.0.0.1", "port": znc.port, "tls": False, "channels": ["#help"]}
    irc |= {"server_password_env": "PASS", "ping_interval": 2, "line_interval": 0.01}

    def start():
        daemon = run(irc=[irc], env={"PASS": znc.password})
        daemon.logged("joined")
        return daemon

    def said():
        return [row.text for row in rows() if row.kind == "message"]

    daemon = start()
    ana.do("PRIVMSG #help :kiln\r\nPRIVMSG #help :kiln", "PRIVMSG #help :owner: help")
    eventually(lambda: len(said()) == 3)
    daemon.kill()
    ana.do("PRIVMSG #help :meanwhile")
    daemon = start()
    eventually(lambda: "meanwhile" in said())
    assert said() == ["kiln", "kiln", "owner: help", "meanwhile"]

    owner = cleanup.enter_context(closing(Person(znc.port, "owner")))
    owner.send(f"PASS {znc.password}")
    owner.expect(" 366 ")
    owner.send("PRIVMSG *status :disconnect")
    ana.expect("QUIT")
    bo.do("PART #help")
    owner.send("PRIVMSG *status :connect")
    daemon.logged("joined", 2)
    ana.expect("JOIN")
    ana.do("PRIVMSG #help :back")
    eventually(lambda: any(row.text == "back" and row.stage != "received" for row in rows()))

    ana.send("PRIVMSG owner :!search #help kiln")
    bo.send("PRIVMSG owner :!search #help kiln")
    assert "The latest matches" in ana.expect("NOTICE")
    assert "matches" not in bo.expect("NOTICE")
    assert "the bouncer was disconnected" in [gap.reason for gap in rows("gaps")]
    ana.send("ISON owner unbraid")
    assert ana.expect(" 303 ").split(":")[-1].split() == ["owner"]
