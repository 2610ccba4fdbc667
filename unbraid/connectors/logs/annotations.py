"""Reply links in the corpus's graph format: `PARENT CHILD -`, with zero-based line numbers."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from unbraid.connectors.logs.finding import read_file
from unbraid.connectors.logs.labelled import LabelledLog, Link
from unbraid.connectors.logs.movies import read_dialogues
from unbraid.connectors.logs.source import Source
from unbraid.connectors.logs.thread_labels import has_thread_labels, read_thread_labels
from unbraid.core.errors import InputError

_SUFFIX = ".annotation.txt"
_LINK = re.compile(r"(?:(?P<log>.+):)?\s*(?P<one>\d{1,9})\s+(?P<other>\d{1,9})(?:\s+-)?")


def read_predictions(path: Path) -> dict[str, set[Link]]:
    """Lines of `NAME:PARENT CHILD -`. The corpus authors' models write NAME as a path."""
    links = defaultdict(set)
    for log, link in _read_links(path, named=True):
        links[Path(log).name.removesuffix(_SUFFIX)].add(link)
    return dict(links)


def read_labelled(folder: Path) -> list[LabelledLog]:
    """Each annotation file with its log: the `ascii` copy, as in the papers, or else the `raw`.

    It also takes a Movie Dialogue file, and a file or a folder of those with thread labels.
    """
    if threaded := _with_thread_labels(folder):
        return list(map(read_thread_labels, threaded))
    if folder.is_file():
        if folder.suffix.lower() != ".json":
            raise InputError(f"{folder}: give a folder of labelled logs, or a Movie Dialogue .json")
        return read_dialogues(folder)
    logs = []
    for name, links in _read_gold(folder).items():
        copies = [folder / f"{name}.{copy}.txt" for copy in ("ascii", "raw")]
        path = next((copy for copy in copies if copy.exists()), None)
        if path is None:
            raise InputError(f"{folder / name}{_SUFFIX}: no {name}.ascii.txt or .raw.txt beside it")
        messages = read_file(path)
        present = {message.id for message in messages}
        if absent := [end for link in links for end in link if str(end) not in present]:
            raise InputError(
                f"{folder / name}{_SUFFIX}: it links message {min(absent)}, but that line of "
                f"{path.name}, counting from 0, is blank or past the end"
            )
        logs.append(LabelledLog(name, messages, links))
    return logs


def read_labels(path: Path) -> list[LabelledLog]:
    """Enough to score predictions: annotation files need no logs, and are given no messages."""
    if not _is_annotated(path):
        return read_labelled(path)
    return [LabelledLog(name, [], links) for name, links in _read_gold(path).items()]


def is_labelled(path: Path) -> bool:
    """Whether it is for `read_labelled`, and is not just chat."""
    if _is_annotated(path) or _with_thread_labels(path):
        return True
    if path.is_dir() or path.suffix.lower() != ".json":
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return bool(re.match(r"\s*\[\s*\[", file.read(1000)))


def _is_annotated(path: Path) -> bool:
    return path.is_dir() and any(path.glob(f"*{_SUFFIX}"))


def _with_thread_labels(path: Path) -> list[Path]:
    if _is_annotated(path):
        return []
    return list(filter(has_thread_labels, sorted(path.iterdir()) if path.is_dir() else [path]))


def _read_gold(folder: Path) -> dict[str, set[Link]]:
    """The links of every NAME.annotation.txt in a folder, by NAME."""
    gold = {
        path.name.removesuffix(_SUFFIX): {link for _, link in _read_links(path, named=False)}
        for path in sorted(folder.iterdir())
        if path.name.endswith(_SUFFIX)
    }
    if not any(gold.values()):
        raise InputError(f"{folder}: no NAME{_SUFFIX} file with links in this folder")
    return {name: links for name, links in gold.items() if links}


def _read_links(path: Path, named: bool) -> Iterator[tuple[str, Link]]:
    with Source.open(path) as source:
        for number, line in source.lines():
            if line.startswith("#") and not _LINK.fullmatch(line):
                continue  # a comment; a log's name can start with # too
            match = _LINK.fullmatch(line)
            if not match or named != bool(match["log"]):
                form = "NAME:PARENT CHILD -" if named else "PARENT CHILD -"
                raise source.error(number, f"expected '{form}', but found {line[:80]!r}")
            one, other = int(match["one"]), int(match["other"])
            yield match["log"] or "", (min(one, other), max(one, other))
