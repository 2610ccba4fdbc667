"""Answers the bot's commands on any platform. A connector brings each request and its reply."""

import asyncio
from datetime import UTC, datetime

import structlog
from msgspec.structs import replace

from unbraid.connectors.contract import APOLOGY
from unbraid.core.command import Request
from unbraid.core.errors import describe
from unbraid.daemon.forgetting import Forgetter
from unbraid.storage.erasure import opt_out_nick
from unbraid.storage.privacy import opt_in_self
from unbraid.storage.store import Store
from unbraid.threads.answers import answer
from unbraid.threads.queries import Threads
from unbraid.threads.wording import count

log = structlog.get_logger()


class Bot:
    def __init__(self, store: Store, threads: Threads, forgetter: Forgetter) -> None:
        self._store, self._database = store, store.database
        self._threads = threads
        self._forgetter = forgetter
        self._lock = asyncio.Lock()  # One request at a time, so that many cannot delay storing.

    async def answer(self, request: Request) -> list[str]:
        try:
            async with self._lock:
                if request.command.verb == "forgetme":
                    return [await asyncio.to_thread(self._forget, request)]
                if request.command.verb == "optin":
                    return [await asyncio.to_thread(self._opt_in, request)]
                return await asyncio.to_thread(answer, self._threads, request)
        except Exception as error:
            log.warning("cannot answer", command=request.command.verb, reason=describe(error))
            return [APOLOGY]

    def _forget(self, request: Request) -> str:
        if request.account is None:
            opt_out_nick(self._database, request.origin, request.speaker, request.time)
            return (
                f"I will log nothing more from {request.speaker}. Anyone can take a nick, so I "
                "have erased nothing: log in to your account and ask again, or ask whoever runs me."
            )
        erased, _ = self._forgetter.forget(request.account, request.origin, only_account=True)
        log.info("forgot someone", origin=request.origin, messages=erased)
        return f"I have erased {count(erased, 'message')} of your account's, and will log no more."

    def _opt_in(self, request: Request) -> str:
        had_opted_out = opt_in_self(self._database, request.asker())
        next_message = replace(request.asker(), time=datetime.now(UTC))
        if self._store.rules().apply_opt_outs(next_message).is_erased:
            return "Only whoever runs me can end your opt-out, unless you log in to its account."
        if had_opted_out:
            return "I will log you again from now on. What was erased stays erased."
        return "You had not opted out, so nothing has changed."
