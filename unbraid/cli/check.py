from collections.abc import Awaitable
from typing import TYPE_CHECKING

from unbraid.cli.event_loop import run_on_selector_loop
from unbraid.cli.options import Config, Db, Urls
from unbraid.core.errors import InputError, describe
from unbraid.outputs.escaping import printable

if TYPE_CHECKING:
    from unbraid.config.webhook import WebhookSettings
    from unbraid.connectors.contract import ConnectorSettings
    from unbraid.daemon.settings import Settings

_TIMEOUT = 45.0


def check(urls: Urls = None, config: Config = None, db: Db = None) -> None:
    """Check the settings, the model, the database and each connection. This changes nothing."""
    import asyncio

    from unbraid.daemon.logs import configure_logging
    from unbraid.daemon.settings import load_settings

    settings = load_settings(config, urls or [])
    configure_logging()
    settings.require_a_source()

    async def try_all() -> list[bool]:
        return await asyncio.gather(
            _report("model", _try_model(settings)),
            _report("storage", _try_storage(db or settings.storage.url)),
            *([_report("http", _try_http(settings))] if settings.asks_for_http else []),
            *([_report("webhook", _try_webhook(settings.webhook))] if settings.webhook else []),
            *(_report(table.origin, _try_connector(table)) for table in settings.connectors),
        )

    if failed := run_on_selector_loop(try_all()).count(False):
        raise InputError(f"{failed} check(s) failed")


async def _report(name: str, trial: Awaitable[str]) -> bool:
    import asyncio

    try:
        passed, finding = True, await asyncio.wait_for(trial, _TIMEOUT)
    except TimeoutError:
        passed, finding = False, f"no answer in {_TIMEOUT:g} s"
    except Exception as error:
        passed, finding = False, describe(error)
    print(printable(f"{'ok  ' if passed else 'FAIL'} {name}: {finding}"), flush=True)
    return passed


async def _try_model(settings: "Settings") -> str:
    import asyncio

    from unbraid.scoring.models import llm_of, load_model

    decoding = settings.decoding
    names = decoding.model, decoding.review
    scorer = await asyncio.to_thread(load_model, *names, decoding.review_below, settings.live_llm)
    if llm := llm_of(scorer):
        await asyncio.to_thread(llm.check)
    deadline = scorer.deadline.override(decoding.lookahead, decoding.max_wait)
    name = " reviewed by ".join(filter(None, names))
    return f"{name}, final after {deadline.lookahead} messages or {deadline.max_wait:g} s"


async def _try_http(settings: "Settings") -> str:
    """This does not try to bind the port, since a running daemon may be using it."""
    if not (http := settings.http).enabled:
        return "off"
    return f"{http.host}:{http.port}, {'with' if http.token() else 'without'} a token"


async def _try_webhook(webhook: "WebhookSettings") -> str:
    """This posts nothing, since the receiver would take it for an event."""
    webhook.key()
    return f"events will be signed, and posted to {webhook.url.host}"


async def _try_storage(location: str) -> str:
    import asyncio

    from unbraid.storage.store import inspect

    state, warnings = await asyncio.to_thread(inspect, location)
    more = [f"and {len(warnings) - 5} more"] * (len(warnings) > 5)
    return "; ".join([state, *warnings[:5], *more])


async def _try_connector(table: "ConnectorSettings") -> str:
    return await table.connector().check()
