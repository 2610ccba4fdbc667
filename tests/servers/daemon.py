"""Runs `unbraid run` in a subprocess."""

import json
import os
import subprocess
from pathlib import Path
from tempfile import mkdtemp

from tests.cli.command import COMMAND
from tests.servers.process import eventually


def configure(folder, tables):
    lines = (f"{name} = {_toml(table)}\n" for name, table in tables.items())
    (folder / "unbraid.toml").write_text("".join(lines))


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f'"{key}" = {_toml(each)}' for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, default=str)


def starter(stack, folder, database):
    """Return a function that starts a daemon, which is killed when the ExitStack closes."""

    def run(*arguments, env=None, command="run", **tables):
        daemon = Daemon(folder, [*arguments, "--db", database], env or {}, tables, command)
        stack.callback(daemon.kill)
        return daemon

    return run


class Daemon:
    def __init__(self, parent, arguments, env, tables, command="run"):
        folder = Path(mkdtemp(dir=parent))
        configure(folder, tables)
        env = {"UNBRAID_THREADS__ENCODER": "none"} | env
        if "http" not in tables:
            env = {"UNBRAID_HTTP__ENABLED": "false"} | env
        self.log, self.out = folder / "stderr", folder / "stdout"
        with self.log.open("w") as log, self.out.open("w") as out:
            self.process = subprocess.Popen(
                [*COMMAND, command, *map(str, arguments)],
                stdout=out,
                stderr=log,
                cwd=folder,
                env=os.environ | env,
            )

    def events(self, name):
        lines = self.log.read_text().split("\n")[:-1]
        events = (json.loads(line) for line in lines if line.startswith("{"))
        return [event for event in events if event["event"] == name]

    def logged(self, name, times=1):
        """Wait until an event has been logged `times` times, and return that occurrence."""

        def check():
            alive = self.process.poll() is None
            events = self.events(name)
            assert alive or len(events) >= times, self.log.read_text()
            return events[times - 1 : times]

        return eventually(check, f"{name!r} in {self.log}")[0]

    def stop(self):
        self.process.terminate()
        assert self.process.wait(90) == 0, self.log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def last_error(self):
        """Wait for the daemon to exit with an error, and return its last line of output."""
        assert self.process.wait(90) == 1
        assert "Traceback" not in self.log.read_text()
        return self.log.read_text().splitlines()[-1]
