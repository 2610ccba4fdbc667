import pytest

from tests.released.observe import copy_models
from tests.released.releases import for_each_release, read_json, with_tolerance
from unbraid import Disentangler

pytestmark = [for_each_release, pytest.mark.slow]


@pytest.fixture
def models(release, tmp_path):
    copy_models(release, tmp_path)
    return tmp_path


@pytest.fixture
def _torch_on_the_cpu(torch, monkeypatch):
    """A GPU would use mixed precision, and the links were recorded without it."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)


@pytest.mark.parametrize("name", ["default", "adapted"])
def test_a_model_of_the_default_kind_gives_the_links_that_it_gave(models, name):
    _check_links(Disentangler(models / name), models, name)


@pytest.mark.usefixtures("_torch_on_the_cpu")
@pytest.mark.filterwarnings("ignore:torch sees no GPU")
@pytest.mark.parametrize("name", ["dihrl", "dihrl-narrow"])
def test_dihrl_gives_the_links_that_it_gave(models, name):
    _check_links(Disentangler(models / name), models, name)


@pytest.mark.usefixtures("_torch_on_the_cpu")
def test_a_reviewer_gives_the_links_that_it_gave(models):
    _check_links(Disentangler(models / "default", review=models / "reviewer"), models, "reviewer")


def _check_links(disentangler, models, name):
    chat, released = read_json(models / "chat.json"), read_json(models / f"{name}.links.json")
    changes = [each for message in chat for each in disentangler.add(message)]
    latest = {each.message.id: each.to_dict() for each in [*changes, *disentangler.finish()]}
    links = [{field: latest[link["id"]][field] for field in link} for link in released]
    assert links == with_tolerance(released)
