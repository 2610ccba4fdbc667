"""What make.py records of a release, and the tests record again of today's code."""

import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager

import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.cli.command import unbraid
from tests.released.releases import default_model, json_lines
from tests.servers.process import eventually, free_port, write_certificates

#: A reviewer's model.json has its encoder's absolute path. The stored copy has this in its place.
ENCODER_PLACEHOLDER = "<ENCODER>"
#: The port of every server in settings.toml.
PORT_PLACEHOLDER = "59999"


def connect(port):
    return httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False)


@contextmanager
def serving(run, *arguments, **tables):
    """Starts a daemon with the `run` fixture, and gives a client of its HTTP port."""
    port = free_port()
    daemon = run(*arguments, http={"port": port}, **tables)
    daemon.logged("serving")
    with connect(port) as client:
        yield client
    daemon.stop()


def post(client, channel, messages):
    body = [{"channel": channel} | message for message in messages]
    client.post("/api/v1/messages", json=body).raise_for_status()


def http_answer(client, path):
    """The JSON that a GET returns. For a stream of events, it is the list of their data."""
    response = client.get(path).raise_for_status()
    if not response.headers["content-type"].startswith("text/event-stream"):
        return response.json()
    lines = (line for line in response.text.split("\n") if line.startswith("data:"))
    return json_lines("\n".join(line.removeprefix("data:") for line in lines))


def command_output(command, database):
    return json_lines(unbraid(*command.split(), "--db", database).stdout)


def metrics(run, mosquitto):
    """Each metric's type and series, once a daemon has had a message and a reject."""

    def read():
        families = text_string_to_metric_families(client.get("/metrics").text)
        return {
            family.name: {"type": family.type, "series": sorted(set(map(_series, family.samples)))}
            for family in families
            if family.name.startswith("unbraid_") and not family.name.endswith("_created")
        }

    def wait_for(text):
        return eventually(lambda: text in client.get("/metrics").text, text, seconds=60)

    with serving(run, mqtt=mosquitto.table()) as client:
        wait_for('unbraid_connector_up{origin="mqtt"} 1')
        post(client, "shed", [{"id": 1, "speaker": "ana", "text": "hi", "time": 0}])
        mosquitto.send([b"this is not JSON"])
        wait_for('unbraid_lag_seconds{origin="http"}')
        wait_for('unbraid_rejects_total{origin="mqtt"} 1')
        return read()


def _series(sample):
    """A histogram's bounds are left out, since no query depends on them."""
    labels = (k if k == "le" else f"{k}={v}" for k, v in sorted(sample.labels.items()))
    return f"{sample.name}{{{','.join(labels)}}}"


def copy_models(release, folder):
    """Puts all of a release's models in the folder, as they were when they had been trained."""
    shutil.copytree(release / "models", folder, dirs_exist_ok=True)
    shutil.copytree(default_model(release), folder / "default")
    description = folder / "reviewer" / "model.json"
    encoder = (folder / "reviewer-encoder").as_posix()
    description.write_text(description.read_text().replace(ENCODER_PLACEHOLDER, encoder))


def program_output(release, folder, llm):
    """Runs the release's program.py, with an LLM that says that every message starts a thread."""
    llm.script = lambda request: request.choose(None, "it changes the subject")
    shutil.copytree(default_model(release), folder / "my-model")
    result = subprocess.run(
        [sys.executable, release / "program.py", "my-model", llm.url],
        capture_output=True,
        encoding="utf-8",
        cwd=folder,
        env=os.environ | {"XDG_CACHE_HOME": str(folder)},
        timeout=180,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    return json_lines(result.stdout)


def check_settings(settings, folder, env=None):
    """Runs `unbraid check` on the text of a settings file, with every server's port closed."""
    write_certificates(folder)
    secrets = {"MY_SECRET": "opensesame", "MY_BOT_TOKEN": "xoxb-1", "MY_APP_TOKEN": "xapp-1"}
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # it never listens, and no other process can take the port
        port = str(closed.getsockname()[1])
        (folder / "settings.toml").write_text(settings.replace(PORT_PLACEHOLDER, port))
        arguments = "check", "--config", "settings.toml"
        return unbraid(*arguments, fails=True, env=secrets | (env or {}), cwd=folder)


def outcomes(check):
    """From the output of `unbraid check`, "ok" or "FAIL" for each thing that it tried."""
    words = (line.split() for line in check.stdout.splitlines())
    return {name.removesuffix(":"): outcome for outcome, name, *_ in words}
