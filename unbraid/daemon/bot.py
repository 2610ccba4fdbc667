"""Answers the bot's commands on any platform. A connector brings each request and its reply."""

import asyncio
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta

import structlog
from msgspec.structs import replace

from unbraid.connectors.contract import APOLOGY, Connector
from unbraid.core.command import Request
from unbraid.core.errors import describe
from unbraid.core.message import ChannelKey, Message, fold
from unbraid.daemon.forgetting import Forgetter
from unbraid.storage.derived.backlog import take_page
from unbraid.storage.erasure import opt_out_nick
from unbraid.storage.privacy import opt_in_self
from unbraid.storage.queries import by_number
from unbraid.storage.store import Store
from unbraid.threads.queries import Threads
from unbraid.threads.replies import answer, offer
from unbraid.threads.wording import count

#: An older question, as from a platform's history, gets no offer.
_OFFER_WITHIN = timedelta(minutes=10)

log = structlog.get_logger()


class Bot:
    def __init__(
        self, store: Store, threads: Threads, forgetter: Forgetter, offer_in: Iterable[str]
    ) -> None:
        self._offer_in = {fold(channel) for channel in offer_in if channel}
        self._store, self._database = store, store.database
        self._threads = threads
        self._forgetter = forgetter
        self._new_questions = asyncio.Queue[int](1000)
        self._lock = asyncio.Lock()  # One request at a time, so that many cannot delay storing.

    async def answer(self, request: Request) -> list[str]:
        try:
            async with self._lock:
                if request.command.verb == "forgetme":
                    return [await asyncio.to_thread(self._forget, request)]
                if request.command.verb == "optin":
                    return [await asyncio.to_thread(self._opt_in, request)]
                return await asyncio.to_thread(self._answer, request)
        except Exception as error:
            log.warning("cannot answer", command=request.command.verb, reason=describe(error))
            return [APOLOGY]

    def consider_offer(self, number: int) -> None:
        """Queue a new question for `make_offers`. If too many wait, it gets no offer."""
        if self._offer_in and not self._new_questions.full():
            self._new_questions.put_nowait(number)

    async def make_offers(self, connectors: Mapping[str, Connector]) -> None:
        """Tell whoever asks a new question of an earlier answer, if their channel wants that."""
        while number := await self._new_questions.get():
            try:
                async with self._lock:
                    found = await asyncio.to_thread(self._find_offer, number)
                if found and (connector := connectors.get(found[0].origin)):
                    await connector.tell(*found)
            except Exception as error:
                log.warning("cannot offer an answer", reason=describe(error))

    def _answer(self, request: Request) -> list[str]:
        """Under load the tables of threads lag, and the asker's channels should not."""
        for channel in request.channels:
            take_page(self._database, ChannelKey(request.origin, channel))
        return answer(self._threads, request)

    def _find_offer(self, number: int) -> tuple[Message, list[str]] | None:
        question = by_number(self._database, number)
        if question is None or datetime.now(UTC) - question.message.time > _OFFER_WITHIN:
            return None
        key = question.message.key
        names = {fold(key.channel), fold(self._store.titles().get(key, ""))}
        lines = offer(self._threads, question) if names & self._offer_in else []
        return (question.message, lines) if lines else None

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
