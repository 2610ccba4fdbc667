"""Words the errors of a disk that is full, so that they name the folder and the cause."""

import os
import shutil
import sqlite3
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from unbraid.core.errors import StorageError, no_temporary_room


def is_disk_error(error: BaseException | None) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR"))


def explain(error: BaseException | None, folder: Path) -> str:
    """SQLite says only "disk I/O error" of a quota or a limit on size, so add what can be seen."""
    is_full = getattr(error, "sqlite_errorname", "") == "SQLITE_FULL"
    cause = "the disk is full" if is_full else "the disk is full, over its quota or failing"
    if sys.platform != "win32" and not is_full:
        import resource

        if (limit := resource.getrlimit(resource.RLIMIT_FSIZE)[0]) != resource.RLIM_INFINITY:
            return f"a file in {folder} cannot grow: ulimit -f allows {limit:,} bytes"
    with suppress(OSError):
        cause += f" ({shutil.disk_usage(folder).free // 10**6:,} MB free)"
    return f"a file in {folder} cannot grow: {cause}"


def temporary_error(error: sqlite3.Error) -> StorageError:
    """Word an error of SQLite's nameless temporary database."""
    folder = _sqlite_folder()
    cause = explain(error, folder) if is_disk_error(error) else f"a file in {folder}: {error}"
    return no_temporary_room(cause)


def _sqlite_folder() -> Path:
    """SQLite prefers /var/tmp, unlike Python: https://www.sqlite.org/tempfiles.html, section 5."""
    names = [*map(os.environ.get, ("SQLITE_TMPDIR", "TMPDIR")), "/var/tmp", "/usr/tmp"]
    usable = (name for name in names if name and Path(name).is_dir() and os.access(name, os.W_OK))
    return Path(next(usable, None) or tempfile.gettempdir())
