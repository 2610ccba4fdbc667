"""Pins a release: has its code make the files that the tests in this folder read.

1. Unpack the release: `mkdir /tmp/release && git archive COMMIT | tar -x -C /tmp/release`.
2. Make the folder tests/released/COMMIT. Copy settings.toml and program.py into it from the last
   release's folder, and add each setting and each part of the Python interface that is new.
   If the release has a new table or a new kind of model, add it to make_databases.py or
   make_models.py.
3. In the repository's root, with everything that `.ci/run` installs:

       python -m tests.released.make /tmp/release COMMIT tests/scoring/formats/N [PART]...

   The third argument is a small model of the default kind, in the format that the release writes.
   A PART is interfaces, databases or models; without any, all three are made, in a few minutes.

The tests find the new folder by themselves. Once it is committed, never change it to make a test
pass. Making it again gives other bytes, since the live servers stamp messages with the time.
"""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.released import observe
from tests.released.make_databases import make_databases
from tests.released.make_models import make_models
from tests.released.releases import HERE, write_json
from tests.servers.daemon import starter
from tests.servers.llm import ScriptedLlm
from tests.servers.mqtt import Mosquitto


def make_interfaces(release, work):
    write_json(release / "commands.json", json.loads(_python(work, HERE / "commands.py")))
    check = observe.check_settings((release / "settings.toml").read_text(), work)
    assert observe.outcomes(check), check.stderr
    write_json(release / "check.json", dict(sorted(observe.outcomes(check).items())))
    with ExitStack() as stack:
        llm = stack.enter_context(ScriptedLlm())
        write_json(release / "program.json", observe.program_output(release, work, llm))
        run = starter(stack, work, work / "chat.db")
        with observe.serving(run) as client:
            write_json(release / "openapi.json", observe.http_answer(client, "/openapi.json"))
        mosquitto = stack.enter_context(Mosquitto(work))
        write_json(release / "metrics.json", observe.metrics(run, mosquitto))


def _python(folder, *arguments):
    return subprocess.check_output([sys.executable, *arguments], cwd=folder, text=True)


def main(checkout, name, default_model, *parts):
    makers = {"interfaces": make_interfaces, "databases": make_databases, "models": make_models}
    checkout, release = Path(checkout).resolve(), HERE / name
    os.environ["PYTHONPATH"] = str(checkout)
    write_json(release / "release.json", {"default_model": Path(default_model).as_posix()})
    for part in parts or makers:
        with TemporaryDirectory() as work:
            os.chdir(work)  # in the repository's root, `python -m unbraid` is today's code
            imported = _python(work, "-c", "import unbraid; print(unbraid.__file__)")
            assert Path(imported.strip()).is_relative_to(checkout), imported
            makers[part](release, Path(work).resolve())
            os.chdir(HERE)


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
