import re
import shlex
import shutil
from datetime import timedelta

import pytest

from tests.archive.reading import check_links, contents, everything, locations
from tests.chat import EXAMPLE, START
from tests.cli.command import unbraid
from tests.threads.shed import SHED, linked
from unbraid.cli import app
from unbraid.core.errors import InputError
from unbraid.storage.erasure import delete_before


@pytest.fixture
def command(shed, database, out, capsys):
    """Runs the command in this process, which is quicker, and returns what it printed."""

    def run(*flags):
        app(["archive", "--db", database, "--out", str(out), *flags], standalone_mode=False)
        return capsys.readouterr()

    return run


@pytest.mark.slow
def test_the_recipe_in_the_docs_prints_what_they_show(tmp_path):
    page = (EXAMPLE.parents[1] / "docs/how-to/archive.md").read_text("utf-8")
    (tmp_path / "examples").mkdir()
    shutil.copy(EXAMPLE, tmp_path / "examples")
    steps, has_tobiah = re.findall(r"```sh\n(.*?)```\s+```text\n(.*?)```", page, re.DOTALL), []
    for lines, shown in steps:
        results = [unbraid(*shlex.split(line)[1:], cwd=tmp_path) for line in lines.splitlines()]
        assert results[-1].stdout == shown
        check_links(tmp_path / "site")
        has_tobiah.append("covered in pinholes" in everything(tmp_path / "site"))
    assert has_tobiah == [True, False]


def test_without_a_url_it_says_so_once(command, out):
    assert command("--channel", "help").err.count("--url") == 1
    check_links(out)
    assert "--url" not in command("--channel", "help", "--url", "https://example.org/my chat").err
    assert "https://example.org/my%20chat/" in locations(contents(out)["sitemap.xml"])


@pytest.mark.parametrize(
    "url", ["example.org", "", "ftp://a.example", "https://a.example/?b", "https://me:pw@a.example"]
)
def test_a_url_that_is_not_a_folder_on_the_web_is_refused(command, out, url):
    with pytest.raises(InputError, match="--url must be"):
        command("--channel", "help", "--url", url)
    assert not out.exists()


@pytest.mark.parametrize(
    ("flags", "error"),
    [
        (["--channel", "hlep"], "no channel hlep"),
        (["--channel", "#help", "--origin", "lbiera"], "no origin lbiera"),
        (["--channel", "#help"], "could be"),
    ],
)
def test_a_misspelt_or_ambiguous_name_changes_nothing(command, shed, out, flags, error):
    command("--channel", "help")
    before = contents(out)
    shed.add(linked(SHED, origin="libera"))
    with pytest.raises(InputError, match=error):
        command(*flags)
    assert contents(out) == before


def test_a_channel_that_retention_emptied_loses_its_pages_and_no_other_takes_its_place(
    command, shed, out
):
    command("--channel", "#help")
    delete_before(shed.database, START + timedelta(days=1))
    shed.add(linked([("zed", "where is the safe's key?", None)], "Help", start=200_000))
    for _ in range(2):
        printed = command("--channel", "#help")
        assert "no messages any more" in printed.err
        assert "Archived 0 conversations" in printed.out
        assert not re.search("pinholes|safe's|zed", everything(out))
        check_links(out)
