"""The forms in which `export --threads` prints whole threads."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, TextIO

from unbraid.core.message import ChannelKey, Message
from unbraid.outputs.escaping import printable_json
from unbraid.outputs.tables import write_threads_csv, write_threads_parquet
from unbraid.threads.markdown import as_markdown, as_markdown_lines

if TYPE_CHECKING:
    from unbraid.threads.whole import WholeThread

ThreadOutput = Callable[[Iterable["WholeThread"], TextIO], None]


def thread_outputs(titles: Mapping[ChannelKey, str]) -> dict[str, ThreadOutput]:
    """`titles` are the names by which people know the channels."""
    return {
        "jsonl": lambda threads, out: out.writelines(_jsonl(threads)),
        "markdown": lambda threads, out: out.writelines(_markdown(threads, titles)),
        "csv": write_threads_csv,
        "parquet": write_threads_parquet,
    }


def _jsonl(threads: Iterable["WholeThread"]) -> Iterator[str]:
    """A record is written in pieces, since a long thread's JSON would take much memory."""
    for whole in threads:
        yield printable_json(whole.thread.to_dict()).removesuffix("}") + ', "messages": ['
        for place, each in enumerate(whole.messages):
            yield ", " * bool(place) + printable_json(each.link.to_dict())
        yield "]}\n"


def _markdown(threads: Iterable["WholeThread"], titles: Mapping[ChannelKey, str]) -> Iterator[str]:
    from unbraid.threads.wording import count, dated

    key = None
    for whole in threads:
        thread = whole.thread
        if thread.key != key:
            key = thread.key
            yield f"# {as_markdown(titles[key])}\n\n"
        yield f"## {as_markdown(thread.title).strip() or '(no text)'}\n\n"
        facts = [f"**{thread.outcome.status.capitalize()}**"] if thread.outcome else []
        facts += [f"{dated(thread.first_time)} UTC", count(thread.size, "message")]
        yield " · ".join([*facts, f"number {thread.number}"]) + "\n\n"
        if answer := whole.answer:
            yield f"> Answer by {_said(answer.message, '> ')}\n\n"
        for message in (each.message for each in whole.messages):
            is_same_day = message.time.date() == thread.first_time.date()
            stamp = f"{message.time:%H:%M}" if is_same_day else dated(message.time)
            yield f"- {stamp} {_said(message, '  ')}\n"
        yield "\n"


def _said(message: Message, margin: str) -> str:
    if message.is_erased:
        return "*(erased)*"
    speaker = as_markdown(message.speaker).strip()
    who = speaker and f"**{speaker}**{':' * (message.kind == 'message')} "
    return who + (as_markdown_lines(message.text, margin) or "*(no text)*")
