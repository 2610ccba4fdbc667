"""`unbraid export`"""

from typing import TYPE_CHECKING, Annotated

import typer

from unbraid.cli.output import Output, printer
from unbraid.core.errors import InputError

if TYPE_CHECKING:
    from unbraid.storage.store import Store


def export(
    db: Annotated[str, typer.Option(metavar="URL", help="The database.")] = "sqlite:///unbraid.db",
    channel: Annotated[str | None, typer.Option(metavar="C", help="Only this channel.")] = None,
    output: Annotated[Output, typer.Option(help="What to print.")] = Output.JSONL,
) -> None:
    """Print the stored messages with their links, in order of arrival."""
    from unbraid.storage.store import Store

    with Store(db, create=False) as store:
        printer(output)(store.export(None if channel is None else _resolve(channel, store)))


def _resolve(wanted: str, store: "Store") -> set[str]:
    """The channels of that name; or failing that, of that name or title in any case."""
    titles = store.titles()
    known = {(key.channel, titles.get(key, key.channel)) for key in store.channels()}
    exact = {name for name, _ in known if name == wanted}
    alike = {name for name, title in known if wanted.lower() in (name.lower(), title.lower())}
    if not alike:
        names = sorted({title for _, title in known})
        listed = ", ".join(names[:10]) + ", …" * (len(names) > 10)
        raise InputError(f"no channel {wanted} in the database; it has {listed or 'none'}")
    return exact or alike
