"""Writes the files of an archive that have changed, and removes those that are no longer wanted.

Every file ends with a comment that gives its own address. Only a file that ends so is ever
replaced or removed. That needs no list of files, which a crash could leave out of date, and it
protects a copy that somebody has made under another name.
"""

import os
import sqlite3
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from unbraid.core.errors import InputError, writing_to
from unbraid.outputs.archive.addresses import TOP_FOLDER

#: Each file is written under this name and then renamed, so nobody ever sees half of one.
_PARTIAL = ".unbraid-partial"


class Folder:
    def __init__(self, root: Path, scratch: sqlite3.Connection) -> None:
        """`scratch` holds the addresses of this run, which are too many to keep in memory."""
        self._root, self._scratch = root, scratch
        scratch.execute("CREATE TABLE wanted (address TEXT PRIMARY KEY) WITHOUT ROWID")
        self.written = self.unchanged = self.removed = 0
        #: The addresses at which somebody else's file was found, and left as it is.
        self.skipped: list[str] = []

    def refuse_others(self, addresses: Iterable[str]) -> None:
        for address in addresses:
            if os.path.lexists(path := self._root / address) and not is_ours(self._root, address):
                raise InputError(f"{path} is not part of an archive; give --out another folder")

    def write(self, address: str, text: str) -> None:
        self._scratch.execute("INSERT OR IGNORE INTO wanted VALUES (?)", (address,))
        path, content = self._root / address, f"{text.rstrip()}\n{_signature(address)}\n".encode()
        if not os.path.lexists(path):
            path.parent.mkdir(parents=True, exist_ok=True)
        elif path.is_file() and path.read_bytes() == content:
            self.unchanged += 1
            return
        elif not is_ours(self._root, address):
            self.skipped.append(address)
            return
        with writing_to(path), (partial := self._root / _PARTIAL).open("xb") as file:
            file.write(content)
        partial.replace(path)
        self.written += 1

    def remove_the_rest(self, inside: str = "") -> None:
        """Remove the files of earlier runs that this run has not asked for."""
        before, wanted = self.removed, "SELECT 1 FROM wanted WHERE address = ?"
        with os.scandir(self._root / inside) as entries:
            found = [(entry.name, entry.is_dir(follow_symlinks=False)) for entry in entries]
        for name, is_folder in found:
            address = inside + name
            if not name.isascii():
                continue
            if is_folder:
                if inside.count("/") == 1 or TOP_FOLDER.fullmatch(address):
                    self.remove_the_rest(f"{address}/")
            elif not self._scratch.execute(wanted, (address,)).fetchone() and is_ours(
                self._root, address
            ):
                (self._root / address).unlink()
                self.removed += 1
        if inside and self.removed > before:
            with suppress(OSError):  # It still has files.
                (self._root / inside).rmdir()


def is_ours(root: Path, address: str) -> bool:
    path, signature = root / address, _signature(address).encode()
    if path.is_symlink() or not path.is_file():
        return False
    with suppress(PermissionError), path.open("rb") as file:
        file.seek(max(path.stat().st_size - len(signature) - len("\r\n"), 0))
        return file.read().rstrip().endswith(signature)  # Git may have changed the line ends.
    return False


@contextmanager
def locked(root: Path) -> Iterator[None]:
    """Make the folder, and keep other runs out of it. The lock ends with the process."""
    if root.exists() and not root.is_dir():
        raise InputError(f"{root} is a file; give --out a folder")
    root.mkdir(parents=True, exist_ok=True)
    handle = None
    try:
        if sys.platform != "win32":
            import fcntl

            handle = os.open(root, os.O_RDONLY)
            try:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"{root} is being written by another run") from None
            except OSError:
                pass  # Some network file systems cannot lock a folder.
        (root / _PARTIAL).unlink(missing_ok=True)  # A run that was killed leaves it behind.
        yield
    finally:
        if handle is not None:
            os.close(handle)


def _signature(address: str) -> str:
    words = f"Written by unbraid archive: {address}"
    return f"<!-- {words} -->" if address.endswith((".html", ".xml", ".svg")) else f"/* {words} */"
