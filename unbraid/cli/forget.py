from typing import Annotated

import typer

from unbraid.cli.options import Config, Db, open_store
from unbraid.cli.terminal import say
from unbraid.core.errors import InputError
from unbraid.core.message import fold
from unbraid.outputs.escaping import printable


def forget(
    speaker: Annotated[
        str | None, typer.Argument(help="The nick, account or user id. Case is ignored.")
    ] = None,
    db: Db = None,
    origin: Annotated[
        str | None, typer.Option(metavar="NAME", help="Erase only in this connector's channels.")
    ] = None,
    opt_in: Annotated[
        bool, typer.Option("--opt-in", help="Erase nothing; log this speaker again.")
    ] = False,
    older_than: Annotated[
        float | None,
        typer.Option(metavar="DAYS", max=36_500, help="Delete all messages older than this."),
    ] = None,
    config: Config = None,
) -> None:
    """Erase a speaker's messages, or delete old ones. An erased speaker is not logged again."""
    from unbraid.core.privacy import EVERYWHERE
    from unbraid.daemon.forgetting import Forgetter
    from unbraid.daemon.settings import load_settings
    from unbraid.formats.payload import storable
    from unbraid.storage import privacy
    from unbraid.threads.wording import count

    if bool(speaker and speaker.strip()) == (older_than is not None):
        raise InputError("give either a speaker or --older-than")
    if older_than is not None and (origin or opt_in or not older_than > 0):
        raise InputError("--older-than must be above 0, and takes neither --origin nor --opt-in")
    if opt_in and origin:
        raise InputError("--opt-in is for every origin, so leave out --origin")
    name, settings = storable(speaker or ""), load_settings(config, [])
    with open_store(db or settings.storage.url, catch_up=False) as store:
        if origin and origin not in (known := sorted({key.origin for key in store.channels()})):
            raise InputError(f"no origin {origin} in the database; it has {', '.join(known[:10])}")
        forgetter = Forgetter(store, settings.llm)
        if older_than:
            outcome = f"Deleted {count(forgetter.delete_older_than(older_than), 'message')}."
        elif not opt_in:
            erased, speakers = forgetter.forget(name, origin or EVERYWHERE)
            if others := sorted(each for each in speakers if fold(each) != fold(name)):
                say(f"that includes what they said as {', '.join(others)}")
            if not erased:
                say(f"warning: {name} has no messages; if you misspelt it, undo with --opt-in")
            outcome = f"Erased {count(erased, 'message')} of {name}, who will not be logged again."
        elif privacy.opt_in(store.database, name):
            outcome = f"{name} will be logged from now on."
        else:
            raise InputError(f"{name} has not opted out")
    print(printable(outcome))
