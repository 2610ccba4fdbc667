"""Downloads the Ubuntu IRC corpus (Kummerfeld et al., ACL 2019) from its authors' repository."""

import gzip
import re
import shutil
import tarfile
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import IO

from unbraid.evaluation.corpus.download import all_or_nothing, fetching

COMMIT = "82ed04f9627a45d0d6f2ec3c8683c88eb408a0d5"
URL = f"https://github.com/jkkummerfeld/irc-disentanglement/archive/{COMMIT}.tar.gz"
SPLITS = ("train", "dev", "test")
MAX_UNPACKED = 2_000_000_000
_FILES = 3 * 173  # each log's two copies and its labels

# Only names that match this pattern are written, so a tar file cannot write outside the folder.
_WANTED = re.compile(
    r"[^/]+/data/((?:train|dev|test)/\w[\w.-]*\.(?:annotation|ascii|raw)\.txt|LICENSE\.\w+)"
)


def download(folder: Path, url: str, on_progress: Callable[[int, int], None]) -> None:
    """Write `train`, `dev` and `test` into a new or empty folder."""
    done = count(1)
    with all_or_nothing(folder) as staging, fetching(url) as response, gzip.open(response) as tar:
        _unpack(tar, staging, lambda: on_progress(next(done), _FILES))  # type: ignore[arg-type]
        tar.read(1 << 20)  # Read past tar's padding, so that gzip checks its CRC.


def _unpack(stream: IO[bytes], folder: Path, after_file: Callable[[], None]) -> None:
    with tarfile.open(fileobj=stream, mode="r|") as archive:
        if archive.pax_headers.get("comment") != COMMIT:  # `git archive` writes the commit there.
            raise ValueError(f"it is not an archive of commit {COMMIT}")
        for member in archive:
            if member.offset_data + member.size > MAX_UNPACKED:
                raise ValueError(f"it unpacks to more than {MAX_UNPACKED:,} bytes")
            wanted = _WANTED.fullmatch(member.name)
            if wanted and member.isfile() and (content := archive.extractfile(member)):
                (folder / wanted[1]).parent.mkdir(exist_ok=True)
                with (folder / wanted[1]).open("wb") as file:
                    shutil.copyfileobj(content, file)
                after_file()
    if missing := [split for split in SPLITS if not (folder / split).is_dir()]:
        raise ValueError(f"it has no data/{missing[0]} folder")
