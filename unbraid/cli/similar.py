from typing import TYPE_CHECKING, Annotated

import typer

from unbraid.cli.options import Channels, Config, Db
from unbraid.cli.querying import AsJson, opened
from unbraid.cli.terminal import report_progress, say
from unbraid.core.errors import InputError
from unbraid.outputs.escaping import printable, printable_json

if TYPE_CHECKING:
    from unbraid.threads.similar import SimilarFinder

#: `similar` encodes this many questions unasked, which can take a quarter of an hour.
_MAX_TO_ENCODE = 25_000


def similar(
    words: Annotated[list[str], typer.Argument(metavar="TEXT...", help="The question.")],
    db: Db = None,
    channel: Channels = None,
    limit: Annotated[int, typer.Option(metavar="N", min=1, max=1000, help="List N threads.")] = 5,
    encode_all: Annotated[
        bool, typer.Option("--encode-all", help="First encode every new question, however many.")
    ] = False,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """List the earlier threads that ask the same, with their answers, best first."""
    from unbraid.threads.asked_before import asked_before
    from unbraid.threads.wording import dated, earlier

    with opened(db, channel, config) as (queries, titles):
        _encode_new_questions(queries.finder, encode_all)
        found = asked_before(queries, " ".join(words), list(titles) if channel else None, limit)
    for each in found:
        first, *rest = earlier(each, dated)
        lines = map(printable, [f"{titles.get(each.thread.key, '')} {first}", *rest])
        print(printable_json(each.to_dict()) if as_json else "\n".join(lines))
    if not found:
        say("no similar questions")


def _encode_new_questions(finder: "SimilarFinder", however_many: bool) -> None:
    report = report_progress("encoding new questions (Ctrl-C keeps what is done)")
    done, total = 0, finder.unindexed()
    if total > _MAX_TO_ENCODE and not however_many:
        say(f"{total:,} questions are matched only by their words; --encode-all encodes them")
        return
    try:
        while done < total and (count := finder.index_some()):
            report(done := done + count, total)
    except InputError as error:
        say(f"warning: comparing only the words of new questions: {error}")
