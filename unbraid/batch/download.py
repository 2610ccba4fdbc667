"""Fetching the Ubuntu IRC corpus (Kummerfeld et al., ACL 2019) from its authors' repository."""

import gzip
import re
import shutil
import tarfile
import zlib
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO
from urllib.request import urlopen

from unbraid.core.errors import InputError

COMMIT = "82ed04f9627a45d0d6f2ec3c8683c88eb408a0d5"
URL = f"https://github.com/jkkummerfeld/irc-disentanglement/archive/{COMMIT}.tar.gz"
SPLITS = ("train", "dev", "test")
MAX_UNPACKED = 2_000_000_000

# The name that is written comes from this pattern, so an archive cannot reach out of the folder.
_WANTED = re.compile(
    r"[^/]+/data/((?:train|dev|test)/\w[\w.-]*\.(?:annotation|ascii|raw)\.txt|LICENSE\.\w+)"
)


def download_corpus(folder: Path, url: str, after_file: Callable[[], None]) -> None:
    """Write `train`, `dev` and `test` into a new or empty folder: all of them, or nothing."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: it is there already; name a new or empty folder")
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder) as staging:
        try:
            with urlopen(url, timeout=60) as response, gzip.open(response) as unzipped:
                _unpack(unzipped, Path(staging), after_file)  # type: ignore[arg-type]
                unzipped.read(1 << 20)  # past tar's padding, to where gzip checks its CRC
        except (
            OSError,
            EOFError,
            ValueError,
            HTTPException,
            tarfile.TarError,
            zlib.error,
        ) as error:
            raise InputError(f"cannot download {url}: {error}") from None
        for entry in list(Path(staging).iterdir()):
            entry.rename(folder / entry.name)


def _unpack(stream: IO[bytes], folder: Path, after_file: Callable[[], None]) -> None:
    with tarfile.open(fileobj=stream, mode="r|") as archive:
        if archive.pax_headers.get("comment") != COMMIT:  # where `git archive` names it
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
