import pytest

from unbraid.scoring.llm import server


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr(server, "FIRST_WAIT", 0)
    monkeypatch.setattr(server, "COOL_DOWN", 0)
