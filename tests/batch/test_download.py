import io
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.cli.command import unbraid
from unbraid import InputError
from unbraid.batch.download import COMMIT, SPLITS, download_corpus

FILES = {
    f"data/{split}/day.{suffix}.txt": content
    for split in SPLITS
    for suffix, content in (("ascii", b"[10:00] <ana> hi\n"), ("annotation", b"0 0 -\n"))
}


@pytest.fixture
def publish(tmp_path):
    """Serves an archive shaped like GitHub's, and returns its URL."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, args=[0.01]).start()

    def write(files=FILES, commit=COMMIT, damage=bytes):
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w:gz", pax_headers={"comment": commit}) as archive:
            for name, content in files.items():
                member = tarfile.TarInfo(f"repository-{commit}/{name}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
        (tmp_path / "corpus.tar.gz").write_bytes(damage(buffer.getvalue()))
        return f"http://127.0.0.1:{server.server_port}/corpus.tar.gz"

    yield write
    server.shutdown()
    server.server_close()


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
        download_corpus(tmp_path / "corpus", publish(**fault), lambda: None)
    assert list((tmp_path / "corpus").iterdir()) == []


def test_a_folder_in_use_is_not_written_to(tmp_path, publish):
    with pytest.raises(InputError, match="there already"):
        download_corpus(tmp_path, publish(), lambda: None)
