import os
import shutil
import signal
import subprocess
from pathlib import Path
from tempfile import mkdtemp
from uuid import uuid4

import psycopg

from tests.servers.process import Server, free_port, program

PASSWORD = "opensesame"


class Postgres(Server):
    def __init__(self, fsync=False):
        """Killing the server needs no fsync, and with it a restart first flushes every database."""
        initdb, postgres = (program(name, "postgresql") for name in ("initdb", "postgres"))
        self.folder, port = Path(mkdtemp()), free_port()  # only root can enter pytest's folders
        (self.folder / "password").write_text(PASSWORD)
        if os.geteuid() == 0:
            self.user = "postgres"
            shutil.chown(self.folder, self.user)
        options = ["-Uunbraid", "-EUTF8", "-Ascram-sha-256", "--pwfile=password", "--no-sync"]
        subprocess.run(
            [initdb, *options, "data"],
            cwd=self.folder,
            user=self.user,
            check=True,
            capture_output=True,
        )
        command = [postgres, "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", self.folder]
        command += ["-c", f"fsync={fsync}"]
        super().__init__(command, self.folder / "log", port)

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder)

    def url(self, name):
        return f"postgresql://unbraid:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def new_database(self, options=""):
        name = f"test_{uuid4().hex}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def kill(self):
        """Stop at once, as in a crash. Unlike SIGKILL, SIGQUIT leaves no child process behind."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def _is_ready(self):
        try:
            return super()._is_ready() and not psycopg.connect(self.url("postgres")).close()
        except psycopg.OperationalError:
            return False
