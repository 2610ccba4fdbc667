import pytest

from tests.released.observe import check_settings, outcomes
from tests.released.releases import for_each_release, read_json

pytestmark = [for_each_release, pytest.mark.slow]


def test_every_released_setting_is_accepted(release, tmp_path):
    check = check_settings((release / "settings.toml").read_text(), tmp_path)
    released = read_json(release / "check.json")
    assert outcomes(check).items() >= released.items(), check.stderr
    assert "from-the-file.db" in check.stdout
    # Any other reason to fail would hide a setting that is no longer understood.
    for line in check.stdout.splitlines():
        assert line.startswith("ok") or "127.0.0.1" in line, line


def test_the_environment_overrides_the_file(release, tmp_path):
    env = {"UNBRAID_STORAGE__URL": "sqlite:///from-the-env.db", "UNBRAID_HTTP__PORT": "8712"}
    check = check_settings((release / "settings.toml").read_text(), tmp_path, env)
    assert "from-the-env.db" in check.stdout
    assert "127.0.0.1:8712" in check.stdout


def test_an_unknown_key_is_refused(release, tmp_path):
    settings = (release / "settings.toml").read_text()
    check = check_settings(settings.replace("[threads]\n", "[threads]\ncolour = 1\n"), tmp_path)
    assert outcomes(check) == {}
    assert "colour" in check.stderr
