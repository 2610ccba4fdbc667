import math
from types import SimpleNamespace
from unittest.mock import AsyncMock

from tests.chat import said
from unbraid.cli.demo import _play


async def test_an_infinite_speed_plays_all_at_once():
    source = SimpleNamespace(origin="http", submit=AsyncMock())
    await _play([said(0), said(1)], source, math.inf)
    source.submit.assert_awaited_once_with([said(0, origin="http"), said(1, origin="http")])
