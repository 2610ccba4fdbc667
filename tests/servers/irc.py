"""Real IRC servers for tests, and a client that plays a person."""

import os
import shutil
import socket
from pathlib import Path
from tempfile import mkdtemp

from tests.servers.process import Server, free_port, program, write_certificates

_MODULES = "cap ircv3 ircv3_accounttag ircv3_ctctags ircv3_msgid ircv3_servertime ssl_gnutls"
_MODULES += " services_account chanhistory"


class InspIRCd(Server):
    """With `services`, the server has a port for Atheme, and offers SASL once Atheme has linked."""

    def __init__(self, folder, services=False, password=""):
        self.tls_port, self.link_port, port = free_port(), free_port(), free_port()
        self.ca_file = write_certificates(folder)
        modules = _MODULES.split() + ["spanningtree", "sasl"] * services
        (folder / "inspircd.conf").write_text(f"""
            <server name="irc.test" description="Tests" network="Test" id="001">
            <path datadir="{folder}" logdir="{folder}" runtimedir="{folder}">
            <dns server="127.0.0.1">
            <bind address="127.0.0.1" port="{port}" type="clients">
            <bind address="127.0.0.1" port="{self.tls_port}" type="clients" sslprofile="tls">
            <bind address="127.0.0.1" port="{self.link_port}" type="servers">
            <sslprofile name="tls" provider="gnutls" requestclientcert="no"
                        certfile="{folder}/cert.pem" keyfile="{folder}/key.pem">
            <connect allow="*" password="{password}" resolvehostnames="no" fakelag="no"
                     localmax="999" globalmax="999" threshold="99999" commandrate="9999999"
                     recvq="1M" hardsendq="8M">
            <link name="services.test" ipaddr="127.0.0.1" port="{self.link_port}"
                  allowmask="127.0.0.1" sendpass="link" recvpass="link">
            <uline server="services.test">
            <chanhistory prefixmsg="no">
            <sasl target="services.test" requiressl="no">
            {"".join(f'<module name="{name}">' for name in modules)}
        """)
        command = [program("inspircd"), "--nofork", "--nopid", "--config", folder / "inspircd.conf"]
        super().__init__(command + ["--runasroot"] * (os.geteuid() == 0), folder / "irc.log", port)


class Atheme(Server):
    def __init__(self, folder, ircd):
        modules = "protocol/inspircd backend/opensex nickserv/main nickserv/register saslserv/main"
        (folder / "atheme.conf").write_text(f"""
            {"".join(f'loadmodule "modules/{name}";' for name in modules.split())}
            loadmodule "modules/saslserv/plain";
            serverinfo {{
                name = "services.test"; desc = "Tests"; numeric = "00A"; recontime = 1;
                netname = "Test"; adminname = "Nobody"; adminemail = "nobody@example.org";
                auth = none; casemapping = rfc1459; maxlogins = 5; maxusers = 5; mdlimit = 30;
            }};
            uplink "irc.test" {{ host = "127.0.0.1"; port = {ircd.link_port}; password = "link"; }};
            nickserv {{ nick = "NickServ"; user = "n"; host = "services.test"; real = "n"; }};
            saslserv {{ nick = "SaslServ"; user = "s"; host = "services.test"; real = "s"; }};
            general {{ commit_interval = 5; }};
        """)
        files = ["-c", folder / "atheme.conf", "-l", folder / "a.log", "-p", folder / "a.pid"]
        command = [program("atheme-services"), "-n", "-D", folder, *files]
        super().__init__(command, folder / "atheme.log")


class NgIRCd(Server):
    """A server without IRCv3, so its messages have no tags, ids or times."""

    def __init__(self, folder):
        port = free_port()
        (folder / "ngircd.conf").write_text(
            f"[Global]\nName = old.test\nInfo = Tests\nListen = 127.0.0.1\nPorts = {port}\n"
            "MotdPhrase = Hello\n[Limits]\nMaxConnectionsIP = 0\nMaxPenaltyTime = 0\n"
            "[Options]\nDNS = no\nIdent = no\nPAM = no\n"
        )
        command = [program("ngircd"), "--nodaemon", "--config", folder / "ngircd.conf"]
        super().__init__(command, folder / "ngircd.log", port)


class Znc(Server):
    """A bouncer that is in #help as `owner`. It keeps its buffer, and plays it to every client."""

    password = "owner/test:opensesame"

    def __init__(self, ircd):
        binary = program("znc")
        self.folder, port = Path(mkdtemp()), free_port()  # only root can enter pytest's folders
        (self.folder / "configs").mkdir()
        (self.folder / "configs/znc.conf").write_text(f"""
            Version = 1.8.2
            ConnectDelay = 1
            ServerThrottle = 1
            <Listener clients>
                Host = 127.0.0.1
                Port = {port}
                IPv6 = false
            </Listener>
            <User owner>
                Pass = plain#opensesame
                Nick = owner
                AutoClearChanBuffer = false
                <Network test>
                    Server = 127.0.0.1 {ircd.port}
                    FloodRate = -1
                    <Chan #help>
                    </Chan>
                </Network>
            </User>
        """)
        if os.geteuid() == 0:  # as root, ZNC waits for 30 seconds before it starts
            self.user = "nobody"
            for path in (self.folder, *self.folder.rglob("*")):
                shutil.chown(path, self.user)
        super().__init__([binary, "--foreground", "-d", self.folder], self.folder / "log", port)

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder)


class Person:
    """A minimal IRC client, which shares no code with the connector."""

    def __init__(self, port, nick):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=60)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self.lines = self.socket.makefile(encoding="utf-8", errors="replace", newline="\r\n")
        self.send(f"CAP REQ :message-tags\r\nNICK {nick}\r\nUSER test 0 * :Test\r\nCAP END")

    def send(self, line):
        self.socket.sendall((line if isinstance(line, bytes) else line.encode()) + b"\r\n")

    def expect(self, text):
        for line in self.lines:
            if text in line:
                return line
        raise AssertionError(f"the server hung up before it sent {text!r}")

    def do(self, *lines):
        """Returns once the server has acted on the lines."""
        for line in lines:
            self.send(line)
        self.send("PING :done")
        self.expect("PONG")

    def close(self):
        self.lines.close()
        self.socket.close()
