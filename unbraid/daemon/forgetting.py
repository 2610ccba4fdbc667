"""Applies erasure and retention wherever chat is kept: in the database and in the LLM's caches."""

import asyncio
from collections.abc import Collection
from datetime import UTC, datetime, timedelta

import structlog

from unbraid.config.llm import LlmSettings
from unbraid.core.errors import StorageError
from unbraid.core.message import ChannelKey
from unbraid.scoring.llm.cache import Cache, cache_file
from unbraid.storage import erasure
from unbraid.storage.derived.filling import OnProgress
from unbraid.storage.store import Store

_SWEEP_EVERY = 3600.0

log = structlog.get_logger()


class Forgetter:
    def __init__(self, store: Store, llm: LlmSettings) -> None:
        self._database = store.database
        self._cache_files = {cache_file(None), cache_file(llm.cache)}

    def forget(self, name: str, origin: str, only_account: bool = False) -> erasure.Erased:
        erased = erasure.forget(self._database, name, origin, only_account)
        for cache in self._caches():
            cache.forget({name, *erased.speakers})
        return erased

    def delete_older_than(self, days: float) -> int:
        horizon = datetime.now(UTC) - timedelta(days=days)
        count = erasure.delete_before(self._database, horizon)
        for cache in self._caches():
            cache.forget_before(horizon)
        return count

    def drop(self, keys: Collection[ChannelKey], on_progress: OnProgress) -> int:
        """A cached answer does not name its channel, so the caches are emptied."""
        count = erasure.drop(self._database, keys, on_progress)
        for cache in self._caches():
            cache.forget_before(datetime.now(UTC))
        return count

    async def enforce_retention(self, days: float) -> None:
        while True:
            try:
                if count := await asyncio.to_thread(self.delete_older_than, days):
                    log.info("expired", messages=count)
            except StorageError as error:
                log.warning("cannot expire old messages", reason=str(error))
            await asyncio.sleep(_SWEEP_EVERY)

    def _caches(self) -> list[Cache]:
        return [Cache(file) for file in self._cache_files if file and file.exists()]
