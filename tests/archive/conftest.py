import pytest

from tests.threads.conftest import plain_question_model  # noqa: F401
from tests.threads.shed import SHED, linked


@pytest.fixture
def out(tmp_path):
    return tmp_path / "site"


@pytest.fixture
def shed(store):
    """A store with a public channel and a private one."""
    store.add(linked(SHED))
    secret = [("zed", "where is the safe's combination?", None), ("yan", "under the mat", 0)]
    store.add(linked(secret, "#staff"))
    return store
