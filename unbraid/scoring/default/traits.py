"""Features of one message: its text, its speaker and the state of the channel as it arrived."""

from typing import Any

import numpy as np

from unbraid.core.tape import Records
from unbraid.scoring.default.compiled import (
    HORIZON,
    LEADING,
    NOBODY,
    compiled,
    named,
    nearness,
    overlap,
    scaled,
)
from unbraid.scoring.default.words import BIT, CUES

TRAITS = named(
    " ".join(CUES)
    + """
    no_words short length characters rarity
    has_addressee addressee_leads mentions_several
    first_message near_own_last minutes_since_own_last near_own_join messages_sent
    near_addressed addressed_since_own_last times_addressed share_after_commands
    share_addressing own_last_asked repeats_self like_own_last share_with_urls
    mean_gap speakers speaker_changes channel_addressing in_10_minutes in_60_minutes gap_before
    channel_rarity
    """
)
_CUES = len(CUES)
_JOIN, _COMMAND, _ASKS = BIT["join"], BIT["command"], BIT["asks"]
_URL, _FOREIGN = BIT["url"], BIT["foreign"]
_PACE = 30


@compiled
def fill_traits(rows: Records, traits: Records, idf: Records) -> None:
    """Describe the last of `rows` in the last of `traits`."""
    at = len(rows) - 1
    row, out = rows[at], traits[at]
    if not row.spoken:
        return  # a system line is never a parent or a child
    bits = traits[at:].view(np.float32)
    for cue in range(_CUES):
        bits[cue] = row.cues >> cue & 1

    squares = 0.0
    for slot in range(row.word_count):
        squares += idf[row.words[slot] & (len(idf) - 1)] ** 2
    row.norm = np.sqrt(squares)
    out.rarity = np.sqrt(squares / max(row.word_count, 1))
    out.no_words = row.length == 0
    out.short = row.length <= 2
    out.length = scaled(row.length)
    out.characters = scaled(row.characters)
    out.has_addressee = row.addressee != NOBODY
    out.addressee_leads = row.mention_kinds[0] == LEADING
    out.mentions_several = row.mentioned[1] != NOBODY
    _describe_speaker(rows, at, idf, out)
    _describe_channel(rows, at, out)


@compiled
def _describe_speaker(rows: Records, at: int, idf: Records, out: Any) -> None:
    row, first = rows[at], max(at - HORIZON, 0)
    sent = after_commands = addressing = addressed = with_urls = 0
    for index in range(at - 1, first - 1, -1):
        earlier = rows[index]
        if earlier.speaker == row.speaker and earlier.spoken:
            if not sent:
                out.near_own_last = nearness(at - index)
                out.minutes_since_own_last = scaled(row.minute - earlier.minute)
                out.own_last_asked = earlier.cues & _ASKS != 0
                out.like_own_last = overlap(row, earlier, idf)[0]
            sent += 1
            with_urls += earlier.cues & _URL != 0
            addressing += earlier.addressee != NOBODY
            after_commands += index > first and rows[index - 1].cues & _COMMAND != 0
            if row.word_count > 3 and earlier.norm == row.norm:
                out.repeats_self = 1
        elif earlier.speaker == row.speaker:
            if earlier.cues & _JOIN and not out.near_own_join:
                out.near_own_join = nearness(at - index)
        elif earlier.addressee == row.speaker:
            if not addressed:
                out.near_addressed = nearness(at - index)
                out.addressed_since_own_last = not sent
            addressed += 1
    out.first_message = not sent
    out.messages_sent = scaled(sent)
    out.times_addressed = scaled(addressed)
    out.share_after_commands = after_commands / (sent + 1)
    out.share_addressing = addressing / (sent + 1)
    out.share_with_urls = with_urls / (sent + 1)


@compiled
def _describe_channel(rows: Records, at: int, out: Any) -> None:
    speakers = np.empty(_PACE, np.int32)
    distinct = spoken = changes = addressing = in_10 = in_60 = foreign = 0
    gaps, rarity, later = 0.0, 0.0, at
    for index in range(at - 1, max(at - HORIZON, 0) - 1, -1):
        earlier = rows[index]
        if not earlier.spoken:
            continue
        spoken += 1
        addressing += earlier.addressee != NOBODY
        in_10 += rows[at].minute - earlier.minute <= 10
        in_60 += rows[at].minute - earlier.minute <= 60
        if spoken <= _PACE:
            gap = scaled(rows[later].minute - earlier.minute)
            if spoken == 1:
                out.gap_before = gap
            gaps += gap
            rarity += earlier.norm / np.sqrt(max(earlier.word_count, 1))
            foreign += earlier.cues & _FOREIGN != 0
            changes += earlier.speaker != rows[later].speaker
            speakers[distinct], place = earlier.speaker, 0
            while speakers[place] != earlier.speaker:
                place += 1
            distinct += place == distinct
            later = index
    out.mean_gap = gaps / max(min(spoken, _PACE), 1)
    out.speaker_changes = changes / max(min(spoken, _PACE), 1)
    out.channel_rarity = rarity / max(min(spoken, _PACE), 1)  # high, if it is not in English
    if 5 * foreign + 5 > min(spoken, _PACE):  # a script is foreign only where it is seldom used
        out.foreign = 0
    out.speakers = scaled(distinct)
    out.channel_addressing = addressing / max(spoken, 1)
    out.in_10_minutes = scaled(in_10)
    out.in_60_minutes = scaled(in_60)
