import re

import pytest

from tests.chat import random_chat
from tests.runtime.test_replay import replay
from tests.servers.process import eventually
from unbraid.formats.finding import read_file


@pytest.fixture(params=["corpus", "invented"])
def chat(request):
    """Return 300 pairs of (nick, text)."""
    messages = random_chat(500)
    if request.param == "corpus":
        log = request.getfixturevalue("corpus") / "dev" / "2016-12-19_20.raw.txt"
        messages = read_file(log)[800:]
    spoken = [each for each in messages if each.kind == "message" and 0 < len(each.text) < 400]
    return [(re.sub(r"^(?=[\d-])", "_", each.speaker), each.text) for each in spoken[:300]]


def test_every_message_heard_is_stored_once_and_final_across_restarts(
    chat, ircd, people, run, rows, store, model
):
    assert len(chat) == 300
    nicks = list(dict.fromkeys(nick for nick, _ in chat))
    url = f"irc://127.0.0.1:{ircd.port}/#help"

    def gather():
        return dict(zip(nicks, people(ircd, *nicks), strict=True))

    def say(lines):
        for nick, text in lines:
            crowd[nick].do(f"PRIVMSG #help :{text}")

    def stored():
        return [(row.speaker, row.text) for row in rows() if row.kind == "message"]

    crowd, daemon = gather(), run(url)
    daemon.logged("joined")
    say(chat[:100])

    eventually(lambda: len(stored()) == 100)  # a killed server loses what it has not yet sent
    ircd.kill()
    daemon.logged("disconnected")
    ircd.start()
    crowd = gather()
    daemon.logged("joined", 2)
    say(chat[100:200])

    daemon.stop()  # at once, with messages still on their way
    assert stored() == chat[:200]
    assert rows()[-1].stage != "final"
    say([(nicks[0], "nobody is listening")])
    daemon = run(url)
    daemon.logged("joined")
    say(chat[200:])
    daemon.stop()

    daemon = run(url, "--max-wait", 1)  # nobody speaks, so only the wall clock can end the wait
    eventually(lambda: {row.stage for row in rows()} == {"final"})
    daemon.stop()
    assert stored() == chat
    assert [gap.reason for gap in rows("gaps")] == [
        "disconnected",
        *["the daemon was not running"] * 2,
    ]
    live = list(store.export())
    assert live == replay(model, [each.message for each in live])
