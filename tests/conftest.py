import os
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings

from tests.chat import said
from tests.servers.process import missing
from unbraid.runtime.engine import link_all
from unbraid.scoring.models import load_model
from unbraid.storage.store import Store
from unbraid.storage.tables import metadata

# Otherwise every daemon would download and load the sentence encoder.
os.environ["UNBRAID_THREADS__ENCODER"] = "none"

pytest_plugins = ["tests.servers.fixtures", "tests.web.browser"]

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=60,
    phases=[Phase.generate],
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


#: A test that uses one of these starts a server, trains a model or reads the corpus.
SLOW_FIXTURES = {"corpus", "ircd", "kafka", "mosquitto", "postgres", "run", "torch"}


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="Run the slow tests too.")


def pytest_collection_modifyitems(config, items):
    """Leave out the slow tests, unless --all is given or tests are chosen by path or by name."""
    if config.getoption("all") or config.getoption("file_or_dir") or config.getoption("keyword"):
        return
    slow = [item for item in items if _is_slow(item)]
    config.hook.pytest_deselected(items=slow)
    items[:] = [item for item in items if not _is_slow(item)]


def _is_slow(item):
    uses_postgres = "postgresql" in item.name
    return uses_postgres or SLOW_FIXTURES & {*item.fixturenames} or item.get_closest_marker("slow")


def pytest_sessionstart(session):
    """Compile the model once, before the workers start, so no test gets plain Python by chance."""
    if not hasattr(session.config, "workerinput"):
        model = load_model()
        link_all([said(0)], model, model.deadline)


@pytest.fixture(scope="session")
def model():
    return load_model()


@pytest.fixture(scope="session")
def torch():
    if not all(map(find_spec, ("torch", "transformers", "peft", "matplotlib"))):
        missing("the 'neural' extra is not installed")
    import torch

    torch.set_num_threads(1)
    return torch


@pytest.fixture(scope="session")
def corpus():
    """The labelled corpus, which is not part of the repository."""
    folder = os.environ.get("UNBRAID_CORPUS", Path(__file__).parents[1] / "ubuntu-irc")
    if not Path(folder, "dev").is_dir():
        pytest.skip("no corpus: run `unbraid corpus download`, or set UNBRAID_CORPUS")
    return Path(folder)


@pytest.fixture
def database(request, tmp_path):
    """SQLite, unless the test is marked with one of those in tests/databases.py."""
    if getattr(request, "param", None) == "postgresql":
        return request.getfixturevalue("postgres").new_database()
    return f"sqlite:///{tmp_path / 'chat.db'}"


@pytest.fixture
def store(database):
    with Store(database) as opened:
        yield opened


@pytest.fixture
def rows(store):
    """Reads a whole table, in order."""

    def read(table="messages"):
        return store.database.read(metadata.tables[table].select().order_by("seq"))

    return read
