"""Catches up on a channel, by comparing Slack's history with the stored messages.

Slack lists history newest first, and leaves out replies in native threads. A new reply shows only
in its parent's reply count, so the comparison goes `look_back` messages into what is already known.
"""

from collections import Counter, defaultdict
from collections.abc import Collection
from datetime import UTC, datetime
from time import time

import structlog

from unbraid.connectors.contract import Daemon
from unbraid.connectors.slack import SlackSettings
from unbraid.connectors.slack.api import Api, DeniedError, Json
from unbraid.connectors.slack.translation import Translator
from unbraid.core.delivery import LAST_STAMP, ChannelInfo, Delivery, Edit, Gap
from unbraid.core.message import ChannelKey, Message

#: If a channel has more unstored messages than this, the older ones are recorded as a gap.
MAX_MISSED = 50_000
_BATCH = 500
#: How many of a channel's latest messages `has_unstored` looks at.
_SAMPLE = 100
#: In seconds. The event of a newer message may still be on its way.
_MAX_EVENT_DELAY = 30
#: In seconds. Free workspaces hide messages after 90 days, and those must not count as deleted.
_MAX_VISIBLE_AGE = 80 * 86_400
#: Ids that sort before and after every `ts`.
_FIRST, _LAST = "0", "9999999999.999999"

log = structlog.get_logger()


class History:
    def __init__(
        self, settings: SlackSettings, api: Api, translator: Translator, daemon: Daemon
    ) -> None:
        self._settings = settings
        self._api = api
        self._translator = translator
        #: What each channel lacked when it was last checked. A catch-up cannot store everything.
        self._missing: dict[str, set[str]] = {}
        self._inbox, self._stored = daemon.inbox, daemon.stored

    async def catch_up(self, channel: str, title: str | None, bookmark: str | None) -> None:
        """Store, oldest first, the messages after the bookmark that are new or have changed."""
        origin = self._settings.origin
        if bookmark is None:
            bookmark = await self._first_bookmark(channel)
        bookmark = await self._after_horizon(bookmark)
        await self._inbox.put(
            Delivery(origin, channel_infos=[ChannelInfo(channel, title, bookmark)])
        )

        records, is_whole = await self._read_history(channel, bookmark)
        if not records:
            return
        oldest = min(*records, f"{time() - _MAX_VISIBLE_AGE:.6f}") if is_whole else min(records)
        stored = {each.id: each for each in await self._stored.between(channel, oldest, _LAST)}
        # A stored message that this part of the history should list, but does not, was deleted.
        covered = [ts for ts, each in stored.items() if not each.in_thread]
        by_thread = defaultdict(list)
        for each in stored.values():
            by_thread[each.reply_to].append(each.id)
        for thread in _changed_threads(records, stored, bookmark):
            if replies := await self._read_thread(channel, thread):
                records |= replies
                covered += by_thread[thread]

        deletions = [Edit(channel, ts, "", LAST_STAMP) for ts in covered if ts not in records]
        delivery = Delivery(origin, edits=[each for each in deletions if stored[each.id].text])
        for ts, record in sorted(records.items()):
            if ts in stored and _is_blank(stored[ts]):  # a deletion's stamp outranks this one
                record.setdefault("edited", {"ts": ts})
            changed = "edited" in record or record.get("subtype") == "tombstone"
            if ts > bookmark and (changed or ts not in stored):
                await self._translator.add_message(channel, record, delivery)
            if len(delivery) >= _BATCH:
                await self._inbox.put(delivery)
                delivery = Delivery(origin)
        await self._inbox.put(delivery)

    async def has_unstored(self, channels: Collection[str]) -> bool:
        """Whether history shows a message that is newly found missing. Each channel is a call."""
        for channel, _, bookmark in await self._stored.channel_infos():
            if channel not in channels:
                continue
            try:
                page = await self._api.call("conversations.history", channel=channel, limit=_SAMPLE)
            except DeniedError:
                continue
            records = _by_ts(page.get("messages") or [])
            oldest, newest = await self._after_horizon(bookmark), f"{time() - _MAX_EVENT_DELAY:.6f}"
            listed = {*records, *(each.get("latest_reply", _FIRST) for each in records.values())}
            if due := {ts for ts in listed if oldest < ts < newest}:
                stored = await self._stored.between(channel, min(due), max(due))
                missing = due.difference(each.id for each in stored)
                known, self._missing[channel] = self._missing.get(channel, set()), missing
                if missing - known:
                    return True
        return False

    async def _after_horizon(self, bookmark: str) -> str:
        """Move a bookmark past what retention has deleted, which would otherwise look missed."""
        horizon = await self._stored.horizon()
        return max(bookmark, f"{horizon.timestamp():017.6f}") if horizon else bookmark

    async def _first_bookmark(self, channel: str) -> str:
        """Return a new channel's bookmark, which is just before its last `backfill` messages."""
        count = 0
        async for page in self._api.pages("conversations.history", "messages", channel=channel):
            if count + len(page) > self._settings.backfill:
                return str(page[self._settings.backfill - count]["ts"])
            count += len(page)
        return _FIRST

    async def _read_history(self, channel: str, bookmark: str) -> tuple[dict[str, Json], bool]:
        """Return the latest Slack messages by `ts`, and whether they are the whole history."""
        records: dict[str, Json] = {}
        known = 0
        async for page in self._api.pages("conversations.history", "messages", channel=channel):
            if not (new := _by_ts(page)):
                continue
            records |= new
            stored = {each.id for each in await self._stored.between(channel, min(new), max(new))}
            known += sum(ts in stored or ts <= bookmark for ts in new)
            if known >= self._settings.look_back:
                return records, False
            if len(records) - known > MAX_MISSED:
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


def _is_blank(message: Message) -> bool:
    """Whether it was deleted, or stored without its files. An erased message has no speaker."""
    return bool(message.speaker) and not message.text


def _changed_threads(
    records: dict[str, Json], stored: dict[str, Message], bookmark: str
) -> list[str]:
    replies = Counter(each.reply_to for each in stored.values() if not _is_blank(each))
    return [
        ts
        for ts, record in records.items()
        if (record.get("reply_count") or replies[ts])
        and record.get("latest_reply", _LAST) > bookmark
        and (record.get("latest_reply") not in stored or record.get("reply_count") != replies[ts])
    ]
