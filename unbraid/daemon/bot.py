"""Answers the bot's commands on any platform. A connector brings each request and its reply."""

import asyncio

import structlog

from unbraid.config.threads import ThreadSettings
from unbraid.connectors.contract import APOLOGY
from unbraid.core.command import Request
from unbraid.core.errors import describe
from unbraid.daemon.forgetting import Forgetter
from unbraid.storage.erasure import opt_out_nick
from unbraid.storage.store import Store
from unbraid.threads.answers import answer
from unbraid.threads.queries import Threads
from unbraid.threads.wording import count

log = structlog.get_logger()


class Bot:
    def __init__(self, store: Store, settings: ThreadSettings, forgetter: Forgetter) -> None:
        self._database = store.database
        self._threads = Threads(store, settings)
        self._forgetter = forgetter
        self._lock = asyncio.Lock()  # One request at a time, so that many cannot delay storing.

    async def answer(self, request: Request) -> list[str]:
        try:
            async with self._lock:
                if request.command.verb == "forgetme":
                    return [await asyncio.to_thread(self._forget, request)]
                return await asyncio.to_thread(answer, self._threads, request)
        except Exception as error:
            log.warning("cannot answer", command=request.command.verb, reason=describe(error))
            return [APOLOGY]

    def _forget(self, request: Request) -> str:
        if request.account is None:
            opt_out_nick(self._database, request.origin, request.speaker)
            return (
                f"I will log nothing more from {request.speaker}. Anyone can take a nick, so I "
                "have erased nothing: log in to your account and ask again, or ask whoever runs me."
            )
        erased = self._forgetter.forget(request.account, request.origin, only_account=True)
        log.info("forgot someone", origin=request.origin, messages=erased)
        return f"I have erased {count(erased, 'message')} of your account's, and will log no more."
