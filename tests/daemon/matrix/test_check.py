"""What keeps the connector from starting."""

import asyncio

import pytest

from tests.daemon.matrix.conftest import ENCRYPTION
from unbraid.connectors.contract import RefusedError
from unbraid.connectors.matrix import MatrixSettings


@pytest.mark.slow
def test_check_names_each_problem_and_joins_nothing(scene):
    def check(*rooms):
        return asyncio.run(MatrixSettings(**scene.table | {"rooms": rooms}).connector().check())

    ana, bot = scene.ana, scene.bot
    invited = ana.create_room("private_chat", invite=[bot.id])
    assert check(scene.alias, invited) == f"{bot.id}, will join {scene.alias}, will join {invited}"
    private, secret = ana.create_room("private_chat"), ana.create_room(initial_state=[ENCRYPTION])
    problems = f"{private}: it is private.*{secret}: it is encrypted.*#none:localhost: .*not found"
    with pytest.raises(RefusedError, match=problems):
        check(private, secret, "#none:localhost")
    assert bot.rooms() == []

    with scene.listening(rooms=[secret, private, scene.room]) as running:
        assert not running.connector.is_listening(secret)
    assert list(scene.store.titles().values()) == [scene.alias]
    assert check(scene.alias) == f"{bot.id}, in {scene.alias}"
    with pytest.raises(RefusedError, match="it is encrypted"):
        check(secret)
    scene.patch.setenv("MATRIX_TOKEN", "syt_wrong")
    with pytest.raises(RefusedError, match="refused the token in MATRIX_TOKEN: M_UNKNOWN_TOKEN"):
        check(scene.alias)
