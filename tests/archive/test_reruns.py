import os
import re
import shutil
import signal
import subprocess
import sys
from datetime import timedelta

import pytest

from tests.archive.reading import URL, archive, check_links, contents, everything
from tests.chat import START
from tests.databases import on_both
from tests.threads.shed import KEY, SHED, linked
from unbraid.core.errors import InputError
from unbraid.outputs.archive.addresses import channel_folder, thread_page
from unbraid.outputs.archive.folder import locked
from unbraid.storage.corrections import set_parent
from unbraid.storage.erasure import delete_before, forget
from unbraid.storage.queries import numbers_of

DAY = 86_400


def rerun(store, out, *names):
    """Return the files that were written. The result must be what a first run would make."""
    for address in contents(out):
        os.utime(out / address, (0, 0))
    archive(store, out, *names)
    archive(store, fresh := out.with_name("fresh"), *names)
    assert contents(out) == contents(fresh)
    shutil.rmtree(fresh)
    check_links(out)
    return {address for address in contents(out) if (out / address).stat().st_mtime}


def test_a_rerun_with_no_news_writes_nothing(shed, out):
    archive(shed, out)
    assert rerun(shed, out) == set()


def test_a_new_month_leaves_the_pages_and_the_index_of_earlier_ones_alone(shed, out):
    archive(shed, out)
    before = contents(out).keys()
    shed.add(linked([("gus", "how do I wedge clay?", None)], start=40 * DAY))
    assert rerun(shed, out) & before == {
        "index.html",
        f"{channel_folder('#help')}/index.html",
        "feed.xml",
        "sitemap.xml",
        "search/parts.js",
    }


def test_a_new_year_joins_the_index_of_the_last_one(shed, out):
    archive(shed, out)
    shed.add(linked([("gus", "how do I wedge clay?", None)], start=365 * DAY))
    rerun(shed, out)
    assert {path.name for path in (out / "search").iterdir()} == {"2026", "2027-03", "parts.js"}


@on_both
@pytest.mark.parametrize(
    ("speaker", "words"), [("cy", r"\bcy\b|bisque"), ("ana", "pinholes|mugs"), ("di", "wheel")]
)
def test_an_erased_speaker_leaves_every_file(shed, out, speaker, words):
    archive(shed, out)
    assert re.search(words, everything(out))
    forget(shed.database, speaker, KEY.origin)
    rerun(shed, out)
    assert not re.search(words, everything(out))


def test_retention_removes_old_messages_and_the_rest_of_their_thread_keeps_its_address(shed, out):
    shed.add(linked([("gus", "slower cooling helps too", 0)], start=len(SHED)))
    archive(shed, out)
    delete_before(shed.database, START + timedelta(seconds=6))
    rerun(shed, out)
    assert not re.search("pinholes|bisque|wheel", everything(out))
    assert "slower cooling" in contents(out)[thread_page("#help", "0")]


def test_a_thread_that_was_merged_loses_its_page(shed, out):
    archive(shed, out)
    numbers = numbers_of(shed.database, KEY, ["2", "5"])
    set_parent(shed.database, numbers["5"], numbers["2"])
    rerun(shed, out)
    assert thread_page("#help", "5") not in contents(out)
    assert "my wheel hums" in contents(out)[thread_page("#help", "2")]


def test_a_channel_that_is_no_longer_named_is_removed_with_its_folder(shed, out):
    archive(shed, out, "#help", "#staff")
    rerun(shed, out, "#help")
    assert not re.search("staff|combination", everything(out))
    assert not (out / channel_folder("#staff")).exists()


def test_other_peoples_files_stay_even_among_the_pages_and_even_if_they_are_copies(shed, out):
    archive(shed, out, "#help", "#staff")
    staff = channel_folder("#staff")
    shutil.copytree(out / staff, out / "backup-20260301")
    shutil.copy(out / "index.html", out / "about.html")
    own = ["CNAME", ".git/HEAD", "style.css", "search/notes.js", f"{staff}/2020-01.html"]
    (out / ".git").mkdir()
    for address in own:
        (out / address).write_text("mine")
    theirs = {
        address: text
        for address, text in contents(out).items()
        if address in own or address.startswith(("backup", "about"))
    }
    assert archive(shed, out).folder.skipped == ["style.css"]
    assert theirs.items() <= contents(out).items()
    assert contents(out / staff) == {"2020-01.html": "mine"}


@pytest.mark.parametrize("name", ["index.html", "sitemap.xml", "style.css"])
def test_a_folder_with_another_site_is_refused_and_left_as_it_was(shed, out, name):
    out.mkdir()
    (out / name).write_text("mine")
    with pytest.raises(InputError, match="not part of an archive"):
        archive(shed, out)
    assert contents(out) == {name: "mine"}


def test_two_runs_cannot_write_to_one_folder_at_once(shed, out):
    with locked(out), pytest.raises(InputError, match="another run"):
        archive(shed, out)


KILLED_AT_A_RENAME = """
import itertools, os, signal, sys
from unbraid.cli import main
renames, last = itertools.count(1), int(sys.argv.pop(1))
def hook(event, arguments):
    if event == "os.rename" and "unbraid-partial" in str(arguments[0]) and next(renames) == last:
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(hook)
main()
"""


@pytest.mark.slow
@pytest.mark.parametrize("rename", [1, 9])
def test_a_rerun_cleans_up_after_a_run_that_was_killed(shed, database, out, rename):
    flags = ["--db", database, "--out", out, "--url", URL, "--channel=help", "--channel=staff"]
    command = [sys.executable, "-c", KILLED_AT_A_RENAME, str(rename), "archive", *flags]
    assert subprocess.run(command, check=False).returncode == -signal.SIGKILL
    assert ("combination" in everything(out)) == (rename > 1)
    rerun(shed, out, "#help")
    assert "combination" not in everything(out)
