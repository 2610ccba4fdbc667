"""Real servers on loopback, started for a test and stopped after it."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
import trustme

_ELSEWHERE = ["/usr/sbin", *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]


def missing(reason):
    """Skip the test on a developer's machine, but fail it in CI, which must have every tool."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def program(name, package=None):
    path = shutil.which(name, path=os.environ["PATH"] + os.pathsep + os.pathsep.join(_ELSEWHERE))
    return path or missing(f"{name} is not installed; its package is {package or name}")


def _unused_ports():
    """Yield ports that no other process of the tests will get before a server has opened them.

    A process claims a block of ports by holding the first one. The blocks lie below the ports that
    the system picks by itself.
    """
    with ExitStack() as claims:
        for first in range(20_000, 32_000, 500):
            if _binds(claims.enter_context(socket.socket()), first):
                yield from filter(_is_free, range(first + 1, first + 500))


def _is_free(port):
    with socket.socket() as probe:
        return _binds(probe, port)


def _binds(unbound, port):
    try:
        unbound.bind(("127.0.0.1", port))
    except OSError:
        return False
    return True


_PORTS = _unused_ports()


def free_port():
    return next(_PORTS)


def eventually(check, what="the condition", seconds=90):
    """Poll `check` and return its first true result. The time limit only ends a test that hangs."""
    limit = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < limit, f"gave up waiting for {what}"
        time.sleep(0.03)
    return result


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def write_certificates(folder):
    """Writes a new authority's ca.pem, and its cert.pem and key.pem for 127.0.0.1."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    certificate = authority.issue_cert("127.0.0.1")
    certificate.cert_chain_pems[0].write_to_path(folder / "cert.pem")
    certificate.private_key_pem.write_to_path(folder / "key.pem")
    return folder / "ca.pem"


class Server:
    user = None

    def __init__(self, command, log, port=None):
        self.command, self.log, self.port = [str(word) for word in command], log, port
        self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self.command, stdout=log, stderr=log, cwd=self.log.parent, user=self.user
            )
        eventually(self._is_ready, self.command[0])

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def _is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        return self.port is None or is_open(self.port)
