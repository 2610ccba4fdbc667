"""`unbraid forget`"""

from typing import Annotated

import typer

from unbraid.cli.options import Config, Db
from unbraid.cli.terminal import say
from unbraid.core.errors import InputError
from unbraid.outputs.escaping import printable


def forget(
    speaker: Annotated[
        str | None, typer.Argument(help="A nick, an account or a Slack user id, in any case.")
    ] = None,
    db: Db = None,
    origin: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only in this connector's channels.")
    ] = None,
    opt_in: Annotated[
        bool, typer.Option("--opt-in", help="Erase nothing, and log them again from now on.")
    ] = False,
    older_than: Annotated[
        float | None,
        typer.Option(metavar="DAYS", max=36_500, help="Delete everyone's messages past this age."),
    ] = None,
    config: Config = None,
) -> None:
    """Erase all that someone said, for good, and store no more of it."""
    from unbraid.core.privacy import EVERYWHERE
    from unbraid.daemon.forgetting import Forgetter
    from unbraid.daemon.settings import load_settings
    from unbraid.formats.payload import storable
    from unbraid.storage import erasure
    from unbraid.storage.store import Store
    from unbraid.threads.wording import count

    if bool(speaker and speaker.strip()) == (older_than is not None):
        raise InputError("give either a speaker or --older-than")
    if older_than is not None and (origin or opt_in or not older_than > 0):
        raise InputError(
            "--older-than takes a number of days above 0, and is for the whole database"
        )
    if opt_in and origin:
        raise InputError("--opt-in is for every origin, so leave out --origin")
    name, settings = storable(speaker or ""), load_settings(config, [])
    with Store(db or settings.storage.url, create=False) as store:
        if origin and origin not in (known := sorted({key.origin for key in store.channels()})):
            raise InputError(f"no origin {origin} in the database; it has {', '.join(known[:10])}")
        forgetter = Forgetter(store, settings.llm)
        if older_than:
            outcome = f"Deleted {count(forgetter.expire(older_than), 'message')}."
        elif not opt_in:
            if not (erased := forgetter.forget(name, origin or EVERYWHERE)):
                say(f"warning: found nothing by {name}; check the spelling, or --opt-in to undo")
            outcome = f"Erased {count(erased, 'message')} of {name}, who will not be logged again."
        elif erasure.opt_in(store.database, name):
            outcome = f"{name} will be logged from now on."
        else:
            raise InputError(f"{name} has not opted out")
    print(printable(outcome))
