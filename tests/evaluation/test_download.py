import csv
import io
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.cli.command import unbraid
from unbraid import InputError
from unbraid.evaluation.corpus import everyday, ubuntu
from unbraid.evaluation.corpus.ubuntu import COMMIT, SPLITS
from unbraid.formats.labels.annotations import read_labelled, read_labels

FILES = {
    f"data/{split}/day.{suffix}.txt": content
    for split in SPLITS
    for suffix, content in (("ascii", b"[10:00] <ana> hi\n"), ("annotation", b"0 0 -\n"))
}


@pytest.fixture
def site(tmp_path):
    """The URL of a web server on the test's folder."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    yield f"http://127.0.0.1:{server.server_port}"
    server.shutdown()
    server.server_close()


@pytest.fixture
def publish(tmp_path, site):
    """Serves an archive shaped like GitHub's, and returns its URL."""

    def write(files=FILES, commit=COMMIT, damage=bytes):
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w:gz", pax_headers={"comment": commit}) as archive:
            for name, content in files.items():
                member = tarfile.TarInfo(f"repository-{commit}/{name}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
        (tmp_path / "corpus.tar.gz").write_bytes(damage(buffer.getvalue()))
        return f"{site}/corpus.tar.gz"

    return write


def test_the_download_holds_the_corpus_alone_and_can_be_evaluated(tmp_path, publish):
    strays = {"src/model.py": b"", "data/dev/day.tok.txt": b"", "data/dev/../../../x.raw.txt": b""}
    folder = tmp_path / "corpus"
    unbraid("corpus", "download", folder, "--url", publish(FILES | strays))
    written = {f"data/{path.relative_to(folder)}" for path in tmp_path.rglob("*.txt")}
    assert written == set(FILES)
    assert "Link F1   100.00" in unbraid("evaluate", folder / "dev").stdout


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        ({"commit": "0" * 40}, "not an archive of commit"),
        ({"files": {"README.md": b""}}, "no data/train"),
        ({"damage": lambda data: data[:-20]}, "ended before"),
        ({"damage": lambda data: data[:-8] + bytes(8)}, "CRC"),
        ({"damage": lambda data: b"<html>Sign in</html>"}, "Not a gzipped"),
    ],
)
def test_a_bad_download_leaves_nothing(tmp_path, publish, fault, complaint):
    with pytest.raises(InputError, match=complaint):
        ubuntu.download(tmp_path / "corpus", publish(**fault), lambda *_: None)
    assert list((tmp_path / "corpus").iterdir()) == []


def test_a_folder_in_use_is_not_written_to(tmp_path, publish):
    with pytest.raises(InputError, match="already exists"):
        ubuntu.download(tmp_path, publish(), lambda *_: None)


def publish_room(folder, room, rows):
    """Write a room as the source has it: newest first, with CSV's quoting."""
    with (folder / f"{room}.tsv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter="\t").writerows(
            ("1", room, f"2016-05-01T10:00:{second}Z", "2", speaker, message_id, text)
            for second, speaker, message_id, text in reversed(rows)
        )


@pytest.fixture
def labels(tmp_path):
    """A folder with labels for the last two messages of two rooms."""
    folder = tmp_path / "labels"
    (folder / "dev").mkdir(parents=True)
    times = [everyday.RoomMessage(f"2016-05-01T10:00:0{second}", "", "") for second in (1, 5)]
    manifest = "split,name,room,first_time,messages,checksum\n"
    for room in ("Clay", "Kiln"):
        manifest += f"dev,{room.lower()},{room},{times[0].time},2,{everyday.checksum(times)}\n"
        (folder / "dev" / f"{room.lower()}.annotation.txt").write_text("0 0 -\n0 1 -\n")
        (folder / "dev" / f"{room.lower()}.questions.txt").write_text("0 answered 1\n")
    (folder / "manifest.csv").write_text(manifest)
    (folder / "README.md").write_text("credit")
    return folder


ROOM = [
    ("01.100", "cy", "a", "before the log, in the same second"),
    ("01.200", "ana", "b", 'is the\n\t"kiln"  free?'),
    ("01.200", "ana", "b", 'is the\n\t"kiln"  free?'),
    ("03.000", "cy", "c", " "),
    ("05.000", "bo", "d", "да"),
]


def test_everyday_logs_are_cut_from_their_rooms_and_one_that_differs_is_left_out(
    tmp_path, site, labels
):
    publish_room(tmp_path, "Kiln", ROOM)
    publish_room(tmp_path, "Clay", [*ROOM[:-1], ("04.000", "cy", "e", "unlabelled"), ROOM[-1]])
    with pytest.warns(UserWarning, match="left out.*: clay$"):
        everyday.download(tmp_path / "out", site, lambda *_: None, labels)
    [log] = read_labelled(tmp_path / "out" / "dev")
    said = [(each.speaker, each.text, each.time.second) for each in log.messages]
    assert said == [("ana", 'is the "kiln" free?', 1), ("bo", "да", 5)]
    assert (log.name, log.links, log.questions) == ("kiln", {(0, 0), (0, 1)}, {0})


@pytest.mark.parametrize(
    ("rooms", "complaint"), [(["Clay"], r"Kiln\.tsv: .*404"), (["Clay", "Kiln"], "none of its")]
)
def test_a_source_without_the_everyday_rooms_leaves_nothing(
    tmp_path, site, labels, rooms, complaint
):
    for room in rooms:
        publish_room(tmp_path, room, ROOM[:2])
    with pytest.raises(InputError, match=complaint):
        everyday.download(tmp_path / "out", site, lambda *_: None, labels)
    assert list((tmp_path / "out").iterdir()) == []


def test_the_everyday_labels_fit_their_manifest_and_no_room_is_in_two_splits():
    with (everyday.LABELS / "manifest.csv").open() as file:
        entries = {row["name"]: row for row in csv.DictReader(file)}
    splits = {(entry["room"], entry["split"]) for entry in entries.values()}
    assert len(splits) == len(dict(splits))
    for split in {split for _, split in splits}:
        for log in read_labels(everyday.LABELS / split):
            entry, children = entries.pop(log.name), sorted(child for _, child in log.links)
            assert entry["split"] == split
            assert children == list(range(children[0], int(entry["messages"])))
            assert log.questions <= set(children)
    assert not entries


def test_a_room_as_published_gives_the_log_that_was_labelled(tmp_path, site, corpus):
    source = corpus.parent / "everyday" / "source" / "elixir.tsv"
    if not source.is_file():
        pytest.skip("no everyday/source/elixir.tsv beside the corpus")
    for row in (everyday.LABELS / "manifest.csv").read_text().splitlines():
        (tmp_path / f"{row.split(',')[2]}.tsv").touch()
    (tmp_path / source.name).write_bytes(source.read_bytes())
    done = unbraid("corpus", "download", "--corpus", "everyday", "--url", site, cwd=tmp_path)
    assert "model-labelled" in done.stderr
    [log] = read_labelled(tmp_path / "everyday" / "train")
    assert (log.name, len(log.messages)) == ("elixir.1", 600)
