"""What the downloads of both corpora share."""

import csv
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.request import urlopen

from unbraid.core.errors import InputError

_FAILURES = (OSError, EOFError, ValueError, HTTPException, csv.Error, tarfile.TarError, zlib.error)


@contextmanager
def all_or_nothing(folder: Path) -> Iterator[Path]:
    """Yield a temporary folder, whose contents move into `folder` if the block succeeds."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: it already exists; name a new or empty folder")
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder) as staging:
        yield Path(staging)
        for entry in list(Path(staging).iterdir()):
            entry.rename(folder / entry.name)


@contextmanager
def fetching(url: str) -> Iterator[Any]:
    """Yield the response. In the block, a failure to fetch or unpack it becomes an InputError."""
    try:
        with urlopen(url, timeout=60) as response:
            yield response
    except _FAILURES as error:
        raise InputError(f"cannot download {url}: {error}") from None
