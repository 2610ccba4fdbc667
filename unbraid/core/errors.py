"""Failures that are not bugs, and so are shown as one line instead of a traceback."""

import errno
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Bad input or a bad setting. Its text is one line, which names the cause and the place."""


class NotFoundError(InputError):
    """The input names a message or a channel that is not stored."""


class ConflictError(InputError):
    """Somebody else has changed what the request was to change."""


class UnusableLogError(InputError):
    """The lines before the one that showed the fault are wrong too, so an import stores none."""


class StorageError(OSError):
    """The database cannot be used just now. Its text is one line, and quotes no chat."""


class UnreachableError(StorageError):
    """The database server does not answer, so trying again later may help."""


class PermanentError(StorageError):
    """Trying again cannot help, as when a table is missing or the file is damaged."""


class RecordError(PermanentError):
    """The database refuses one of the rows, as a constraint or a trigger may."""


class NoAnswerError(Exception):
    """A slow scorer cannot answer this request, so the default model has to."""


class OutageError(OSError):
    """A slow scorer can answer nothing just now. A replay stops; the daemon goes on without it."""


class BusyError(NoAnswerError):
    """A slow scorer has too much to do. It may answer if it is asked again later."""


_NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG


@contextmanager
def writing_to(place: object) -> Iterator[None]:
    """Name the file or folder in the error of a full disk, which a failed write leaves nameless."""
    try:
        yield
    except OSError as error:
        if error.errno in _NO_ROOM and not error.filename:
            error.filename = str(place)
        raise


@contextmanager
def writing_temporary_file() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        cause = f"a file in {tempfile.gettempdir()} cannot grow: {error.strerror}"
        raise no_temporary_room(cause) from None


def no_temporary_room(cause: str) -> StorageError:
    return StorageError(f"the temporary folder: {cause}; set TMPDIR to a folder with room")


def describe(error: Exception) -> str:
    """Describe an error for the log. An unexpected one may quote chat, so its text is left out."""
    if isinstance(error, OSError | InputError):
        return str(error) or type(error).__name__
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"unexpected {type(error).__name__} at {frame.filename}:{frame.lineno}"
