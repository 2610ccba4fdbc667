"""Catching up on a channel, by comparing its history with what is stored.

History comes newest first, and holds only the parents of threads. A reply to an old parent shows
only in that parent's count, so the comparison goes on some way into what is already stored.
"""

from collections import Counter, defaultdict
from datetime import UTC, datetime
from time import time

import structlog

from unbraid.connectors.contract import Inbox, StoredChat
from unbraid.connectors.slack import SlackSettings
from unbraid.connectors.slack.api import Api, DeniedError, Json
from unbraid.connectors.slack.translation import Translator
from unbraid.core.delivery import DELETED, Delivery, Edit, Gap, Listing
from unbraid.core.message import ChannelKey, Message

#: A channel that has had more than this since we last heard it is left with a gap.
MAX_MISSED = 50_000
_BATCH = 500
#: In seconds. A free workspace hides what is 90 days old, which must not be taken for deleted.
_SURELY_SHOWN = 80 * 86_400
#: Ids that sort before and after every `ts`.
_FIRST, _LAST = "0", "9999999999.999999"

log = structlog.get_logger()


class History:
    def __init__(
        self,
        settings: SlackSettings,
        api: Api,
        translator: Translator,
        inbox: Inbox,
        stored: StoredChat,
    ) -> None:
        self._settings = settings
        self._api = api
        self._translator = translator
        self._inbox, self._stored = inbox, stored

    async def catch_up(self, channel: str, title: str | None, bookmark: str | None) -> None:
        """Store, oldest first, all that was said after the bookmark and is not yet stored."""
        origin = self._settings.origin
        if bookmark is None:
            bookmark = await self._first_bookmark(channel)
        if horizon := await self._stored.horizon():  # or all that was deleted would look missed
            bookmark = max(bookmark, f"{horizon.timestamp():017.6f}")
        await self._inbox.put(Delivery(origin, listings=[Listing(channel, title, bookmark)]))

        records, is_whole = await self._read_back(channel, bookmark)
        if not records:
            return
        oldest = min(*records, f"{time() - _SURELY_SHOWN:.6f}") if is_whole else min(records)
        stored = {each.id: each for each in await self._stored.between(channel, oldest, _LAST)}
        # What was stored from the stretch just read, and is no longer in it, has been deleted.
        covered = [ts for ts, each in stored.items() if not each.in_thread]
        by_thread = defaultdict(list)
        for each in stored.values():
            by_thread[each.reply_to].append(each.id)
        for thread in _changed_threads(records, stored, bookmark):
            if replies := await self._read_thread(channel, thread):
                records |= replies
                covered += by_thread[thread]

        deletions = [Edit(channel, ts, "", DELETED) for ts in covered if ts not in records]
        delivery = Delivery(origin, edits=[each for each in deletions if stored[each.id].text])
        for ts, record in sorted(records.items()):
            changed = "edited" in record or record.get("subtype") == "tombstone"
            if ts > bookmark and (changed or ts not in stored):
                await self._translator.add_record(channel, record, delivery)
            if len(delivery) >= _BATCH:
                await self._inbox.put(delivery)
                delivery = Delivery(origin)
        await self._inbox.put(delivery)

    async def _first_bookmark(self, channel: str) -> str:
        """For a channel that is new to us: just before its last `backfill` messages."""
        count = 0
        async for page in self._api.pages("conversations.history", "messages", channel=channel):
            if count + len(page) > self._settings.backfill:
                return str(page[self._settings.backfill - count]["ts"])
            count += len(page)
        return _FIRST

    async def _read_back(self, channel: str, bookmark: str) -> tuple[dict[str, Json], bool]:
        """The latest records, and whether those are all that there are."""
        records: dict[str, Json] = {}
        familiar = 0
        async for page in self._api.pages("conversations.history", "messages", channel=channel):
            if not (new := _by_ts(page)):
                continue
            records |= new
            stored = {each.id for each in await self._stored.between(channel, min(new), max(new))}
            familiar += sum(ts in stored or ts <= bookmark for ts in new)
            if familiar >= self._settings.look_back:
                return records, False
            if len(records) - familiar > MAX_MISSED:
                key = ChannelKey(self._settings.origin, channel)
                end = datetime.fromtimestamp(float(min(records)), UTC)
                self._inbox.note_gap(Gap(key, None, end, "too much was missed"))
                log.warning("too much was missed", **key._asdict())
                return records, False
        return records, True

    async def _read_thread(self, channel: str, thread: str) -> dict[str, Json]:
        pages = self._api.pages("conversations.replies", "messages", channel=channel, ts=thread)
        try:
            return _by_ts([record async for page in pages for record in page])
        except DeniedError as error:
            log.warning("cannot read a thread", channel=channel, thread=thread, reason=str(error))
            return {}


def _by_ts(records: list[Json]) -> dict[str, Json]:
    return {record["ts"]: record for record in records if isinstance(record.get("ts"), str)}


def _changed_threads(
    records: dict[str, Json], stored: dict[str, Message], bookmark: str
) -> list[str]:
    replies = Counter(each.reply_to for each in stored.values() if each.text)
    return [
        ts
        for ts, record in records.items()
        if (record.get("reply_count") or replies[ts])
        and record.get("latest_reply", _LAST) > bookmark
        and (record.get("latest_reply") not in stored or record.get("reply_count") != replies[ts])
    ]
