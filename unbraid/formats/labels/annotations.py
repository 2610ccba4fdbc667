"""Reads labelled logs. Links are in the corpus's format, `PARENT CHILD -`, counting lines from 0.

A log's questions can be labelled too, in NAME.questions.txt, as `LINE STATUS ANSWER`.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from unbraid.core.errors import InputError
from unbraid.formats.finding import read_file
from unbraid.formats.labels.labelled import LabelledLog, Link, Outcome
from unbraid.formats.labels.movies import read_dialogues
from unbraid.formats.labels.thread_labels import has_thread_labels, read_thread_labels
from unbraid.formats.source import Source

_SUFFIX = ".annotation.txt"
_LOG_SUFFIX = re.compile(r"\.(?:ascii|raw)\.txt$")
_LINK = re.compile(r"(?:(?P<log>.+):)?\s*(?P<one>\d{1,9})\s+(?P<other>\d{1,9})(?:\s+-)?")
_QUESTION = re.compile(r"(\d{1,9})(?:\s+(open|answered|solved)(?:\s+(?:(\d{1,9})|-))?)?", re.I)
#: A spreadsheet's error, such as #N/A or #REF!, is a lost number and not a comment.
_COMMENT = re.compile(r"#(?!(?:N/A|[A-Z/0]+[!?])\s)")


def read_predictions(path: Path) -> dict[str, set[Link]]:
    """Read lines of `NAME:PARENT CHILD -`. The corpus authors' models write NAME as a path."""
    links = defaultdict(set)
    for log, link in _read_links(path, named=True):
        links[Path(log).name.removesuffix(_SUFFIX)].add(link)
    return dict(links)


def read_labelled(path: Path) -> list[LabelledLog]:
    """Read annotated logs, logs with thread labels, or a Movie Dialogue file."""
    if threaded := _with_thread_labels(path):
        return list(map(read_thread_labels, threaded))
    if path.is_file() and not _annotation_files(path):
        if path.suffix.lower() != ".json":
            raise InputError(f"{path}: give a folder of labelled logs, or a Movie Dialogue .json")
        return read_dialogues(path)
    return [_with_log(path, labels) for labels in _read_gold(path)]


def read_labels(path: Path) -> list[LabelledLog]:
    """Read enough to score predictions. Annotation files are read without their logs' messages."""
    return _read_gold(path) if _annotation_files(path) else read_labelled(path)


def is_labelled(path: Path) -> bool:
    """Whether the path holds labelled chat, which `read_labelled` can read."""
    if _annotation_files(path) or _with_thread_labels(path):
        return True
    if path.is_dir() or path.suffix.lower() != ".json":
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return bool(re.match(r"\s*\[\s*\[", file.read(1000)))


def _annotation_files(path: Path) -> list[Path]:
    """Return the annotation files in a folder, or the one that is beside a log."""
    if path.is_dir():
        return sorted(path.glob(f"*{_SUFFIX}"))
    beside = path.parent / _LOG_SUFFIX.sub(_SUFFIX, path.name)
    return [beside] if beside.name.endswith(_SUFFIX) and beside.is_file() and path.exists() else []


def _with_log(given: Path, labels: LabelledLog) -> LabelledLog:
    """Add the messages of the given copy, or else of `ascii` (as in the papers), or else `raw`."""
    folder, name = given if given.is_dir() else given.parent, labels.name
    copies = [folder / f"{name}.{copy}.txt" for copy in ("ascii", "raw")]
    path = given if given in copies else next(filter(Path.exists, copies), None)
    if path is None:
        raise InputError(f"{folder / name}{_SUFFIX}: no {name}.ascii.txt or .raw.txt beside it")
    messages = read_file(path)
    present = {message.id for message in messages}
    if absent := [end for link in labels.links for end in link if str(end) not in present]:
        raise InputError(
            f"{folder / name}{_SUFFIX}: it links message {min(absent)}, but that line of "
            f"{path.name}, counting from 0, is blank or past the end"
        )
    return replace(labels, messages=messages)


def _with_thread_labels(path: Path) -> list[Path]:
    if _annotation_files(path):
        return []
    return list(filter(has_thread_labels, sorted(path.iterdir()) if path.is_dir() else [path]))


def _read_gold(path: Path) -> list[LabelledLog]:
    """Return the labels of each log that has any, without its messages."""
    path.stat()  # so that a missing path is reported as missing
    gold = []
    for file in _annotation_files(path):
        name = file.name.removesuffix(_SUFFIX)
        if links := {link for _, link in _read_links(file, named=False)}:
            questions = dict(_read_questions(file.with_name(f"{name}.questions.txt")))
            known = {line: outcome for line, outcome in questions.items() if outcome}
            gold.append(
                LabelledLog(name, [], links, questions=frozenset(questions), outcomes=known)
            )
    if not gold:
        raise InputError(f"{path}: no NAME{_SUFFIX} file with links here")
    return gold


def _read_questions(path: Path) -> Iterator[tuple[int, Outcome | None]]:
    if path.is_file():
        with Source.open(path) as source:
            for number, line in source.lines():
                if match := _QUESTION.fullmatch(line):
                    answer = int(match[3]) if match[3] else None
                    yield int(match[1]), Outcome(match[2].lower(), answer) if match[2] else None
                elif not _COMMENT.match(line):
                    form = "'LINE STATUS ANSWER', as in '3 open -', '3 answered 5' or '3 solved 5'"
                    raise source.error(number, f"expected {form}, but found {line[:80]!r}")


def _read_links(path: Path, named: bool) -> Iterator[tuple[str, Link]]:
    with Source.open(path) as source:
        for number, line in source.lines():
            if _COMMENT.match(line) and not _LINK.fullmatch(line):
                continue  # skip a comment, but not a link whose log's name starts with #
            match = _LINK.fullmatch(line)
            if not match or named != bool(match["log"]):
                form = "NAME:PARENT CHILD -" if named else "PARENT CHILD -"
                raise source.error(number, f"expected '{form}', but found {line[:80]!r}")
            one, other = int(match["one"]), int(match["other"])
            yield match["log"] or "", (min(one, other), max(one, other))
