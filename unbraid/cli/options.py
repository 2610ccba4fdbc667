"""The options that several commands share, and the functions that open what they name."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO, cast

import typer

from unbraid.cli.terminal import announce_compiling, report_progress
from unbraid.core.errors import InputError
from unbraid.core.message import MAX_NAME, Assignment, ChannelKey, as_utc, called, composed
from unbraid.core.privacy import EVERYWHERE
from unbraid.outputs import OUTPUTS

if TYPE_CHECKING:
    from unbraid.config.http import HttpSettings
    from unbraid.core.deadline import Deadline
    from unbraid.core.scorer import Scorer
    from unbraid.storage.store import Store
    from unbraid.threads.visible import Visible
    from unbraid.web.server import WebServer

_URL_HELP = "IRC channels to join, as ircs://[NICK@]HOST[:PORT]/#CHANNEL[,#CHANNEL]."
Urls = Annotated[list[str] | None, typer.Argument(metavar="[URL]...", help=_URL_HELP)]
Config = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="The settings file. [default: unbraid.toml, if it exists]"),
]
_DB_HELP = "The database: an SQLite file or a URL. [default: from the settings, or unbraid.db]"
Db = Annotated[str | None, typer.Option(metavar="URL", help=_DB_HELP)]
Channels = Annotated[
    list[str] | None,
    typer.Option("--channel", metavar="NAME", help="Take only this channel. Repeatable."),
]
Origin = Annotated[
    str | None, typer.Option(metavar="NAME", help="Take only the channels of this origin.")
]
HttpHost = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Serve the page at this address. [default: 127.0.0.1]"),
]
HttpPort = Annotated[
    int | None, typer.Option(metavar="N", help="Serve the page on this port. [default: 8710]")
]
MODEL_HELP = (
    "The model that links messages: default, fast, llm:NAME, previous, gap[:MINUTES], a plug-in, "
    "or a model's folder."
)
Model = Annotated[str | None, typer.Option("--model", metavar="MODEL", help=MODEL_HELP)]
_REVIEW_HELP = "A model that rechecks low-confidence links: local, bert, llm:NAME or a folder."
Review = Annotated[str | None, typer.Option(metavar="MODEL", help=_REVIEW_HELP)]
ReviewBelow = Annotated[
    float | None,
    typer.Option(metavar="P", help="Review links under this confidence. [default: the reviewer's]"),
]
Llm = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=VALUE", help="Set an LLM setting, such as by=utterance. Repeatable."),
]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Estimate the LLM's calls and tokens without calling it.")
]
Output = Annotated[
    str,
    typer.Option(
        metavar="NAME", help="The form to print in: text, jsonl, csv, parquet, links, html."
    ),
]
Lookahead = Annotated[
    int | None,
    typer.Option(metavar="N", help="A link is final after N more messages. [default: the model's]"),
]
MaxWait = Annotated[
    float | None,
    typer.Option(metavar="S", help="A link is final after S seconds. [default: the model's]"),
]


def open_model(
    model: str | None,
    review: str | None,
    review_below: float | None,
    lookahead: int | None,
    max_wait: float | None,
    llm: list[str] | None,
    dry_run: bool = False,
    llm_preset: Mapping[str, Any] | None = None,
    may_interpret: bool = False,
) -> tuple["Scorer[Any]", "Deadline"]:
    from unbraid.config.changes import with_changes
    from unbraid.config.llm import LlmSettings
    from unbraid.scoring.models import DEFAULT, is_llm, load_model

    if (llm or dry_run) and not (is_llm(model) or is_llm(review)):
        flag = "--llm" if llm else "--dry-run"
        raise InputError(f"{flag} needs --model llm:NAME or --review llm:NAME")
    settings = with_changes(LlmSettings, llm_preset or {}, llm or [], "--llm")
    announce_compiling(may_interpret)
    scorer = load_model(model or DEFAULT, review, review_below, settings, dry_run)
    return scorer, scorer.deadline.override(lookahead, max_wait)


def open_output(name: str) -> Callable[[Iterable[Assignment], TextIO], None]:
    if write := OUTPUTS.get(name):
        return write
    raise typer.BadParameter(f"give one of {', '.join(OUTPUTS.names())}", param_hint="'--output'")


def open_web(
    settings: "HttpSettings", host: str | None, port: int | None, read_only: "Visible | None" = None
) -> "WebServer":
    from unbraid.config.changes import with_changes
    from unbraid.web.server import WebServer

    flags = {key: value for key, value in (("host", host), ("port", port)) if value is not None}
    given = settings.model_dump(exclude_unset=True) | flags
    return WebServer(with_changes(type(settings), given, [], "http:"), read_only)


def open_store(location: str, create: bool = False, catch_up: bool = True) -> "Store":
    from unbraid.storage.store import Store

    return Store(location, create, report_filling(), catch_up)


def report_filling() -> Callable[[int, int], None]:
    return report_progress("finding the threads and questions of the stored messages")


def parse_time(text: str) -> datetime:
    """Read a date or time, which is UTC unless it has a zone, or a period before now."""
    from dateutil.parser import isoparse

    units = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
    try:
        if period := re.fullmatch(r"([0-9]{1,5}) ?([mhdw])", text.strip()):
            return as_utc(datetime.now(UTC) - timedelta(**{units[period[2]]: int(period[1])}))
        return as_utc(isoparse(text.strip().upper()))
    except (ValueError, OverflowError):
        raise typer.BadParameter("give a time such as 2026-03-01, 2026-03-01T09:30 or 7d") from None


def parse_name(text: str) -> str:
    """Read a new name for a channel or an origin."""
    name = text.strip()
    if not (0 < len(name) <= MAX_NAME and name.isprintable()) or name == EVERYWHERE:
        raise typer.BadParameter(f"give a name of 1 to {MAX_NAME} printable characters")
    return name


def parse_zone(text: str) -> tzinfo:
    from dateutil.tz import gettz

    with suppress(ValueError, OSError):
        if text.strip() and (zone := gettz(text.strip())):
            return cast(tzinfo, zone)
    raise typer.BadParameter("give a zone such as Europe/Berlin or UTC+2")


Since = Annotated[
    datetime | None,
    typer.Option(metavar="T", parser=parse_time, help="Start at a date or time (UTC), or 7d ago."),
]
Until = Annotated[
    datetime | None, typer.Option(metavar="T", parser=parse_time, help="End before this time.")
]


def find_channels(
    wanted: list[str] | None, store: "Store", origin: str | None = None
) -> dict[ChannelKey, str]:
    """Map the `wanted` channels, or else all, to their titles. Every name must match a channel."""
    titles = store.titles()
    known = {key: titles.get(key, key.channel) for key in store.channels()}
    if origin is not None:
        if origin not in (origins := {key.origin for key in known}):
            raise InputError(f"no origin {origin} in the database; it has {_some(origins)}")
        known = {key: title for key, title in known.items() if key.origin == origin}
    if not wanted:
        return known
    for name in wanted:
        if not called(name, known):
            place = origin or "the database"
            raise InputError(f"no channel {name} in {place}; it has {_some(known.values())}")
    return {key: known[key] for name in wanted for key in called(name, known)}


def find_each_channel(
    wanted: list[str], store: "Store", origin: str | None
) -> dict[ChannelKey, str]:
    """Refuse a name that several channels have, for a command that publishes or changes them."""
    found = find_channels(wanted, store, origin)
    for name in wanted:
        keys = called(name, found)
        if len({(key.origin, composed(key.channel)) for key in keys}) > 1:
            places = _some(f"{key.channel} of {key.origin}" for key in keys)
            raise InputError(f"{name} could be {places}; give its exact name and its --origin")
    return found


def find_visible(wanted: list[str] | None, store: "Store", origin: str | None) -> "Visible":
    from unbraid.threads.visible import Visible

    found = find_each_channel(wanted or [], store, origin)
    return Visible(store, found if wanted else None, origin)


def _some(names: Iterable[str]) -> str:
    names = sorted(set(names))
    return ", ".join(names[:10]) + ", …" * (len(names) > 10) or "none"
