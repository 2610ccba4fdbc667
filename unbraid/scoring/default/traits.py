"""Features of one message: its text, its speaker and the state of the channel as it arrived."""

from typing import Any

import numpy as np

from unbraid.core.buffer import Array
from unbraid.scoring.default.compiled import inlined
from unbraid.scoring.default.cues import BIT, CUES
from unbraid.scoring.default.scales import (
    LEADING,
    MAX_DISTANCE,
    NOBODY,
    named,
    names,
    nearness,
    scaled,
    seconds_between,
)
from unbraid.scoring.default.words import cosine

#: The traits that depend on the text alone.
OF_TEXT = f"""
    {" ".join(CUES)} no_words short length characters rarity
    has_addressee addressee_leads mentions_several
"""
#: The last traits, which `acts` fills in. `question_if_start` assumes that a thread starts here.
ACTS = (
    *("reads_as_start", "reads_as_question", "question_if_start", "reads_as_answer"),
    *("reads_as_reply", "reads_as_continuation", "reads_as_last"),
    *("draws_reply", "draws_continuation"),
)
TRAITS = named(
    f"""
    {OF_TEXT}
    first_message near_own_last minutes_since_own_last near_own_join messages_sent
    near_addressed addressed_since_own_last times_addressed share_after_commands
    share_addressing own_last_asked own_last_closed own_last_greeted own_last_addressed
    repeats_self like_own_last share_with_urls share_asking changes_of_addressee
    mean_gap speakers speaker_changes channel_addressing in_10_minutes in_60_minutes gap_before
    channel_rarity seconds_before clock_has_seconds hours_since_own_last
    {" ".join(ACTS)}
    """
)
#: A row stores each trait in a byte, as a multiple of this step.
STEP = 1 / 120
CLOSES = BIT["thanks"] | BIT["goodbye"] | BIT["welcome"]
_CUES = len(CUES)
_JOIN, _COMMAND, _ASKS, _GREETS = BIT["join"], BIT["command"], BIT["asks"], BIT["greeting"]
_URL, _FOREIGN = BIT["url"], BIT["foreign"]
_PACE = 30  # The channel's pace is measured over this many spoken messages.


def place_of(trait: str) -> int:
    """Return a trait's index in a row's `traits`."""
    return names(TRAITS).index(trait)


@inlined
def fill_traits(rows: Array, characters: int, length: int) -> None:
    """Fill in the traits of the last row: a spoken message with `length` words."""
    at, traits = len(rows) - 1, np.zeros(1, TRAITS)
    row, out, values = rows[at], traits[0], traits.view(np.float32)
    for cue in range(_CUES):
        values[cue] = row.cues >> cue & 1
    out.rarity = row.norm / np.sqrt(max(row.word_count, 1))
    out.no_words = length == 0
    out.short = length <= 2
    out.length = scaled(length)
    out.characters = scaled(characters)
    out.has_addressee = row.addressee != NOBODY
    out.addressee_leads = row.mention_kinds[0] == LEADING
    out.mentions_several = row.mentioned[1] != NOBODY
    _describe_speaker(rows, at, out)
    _describe_channel(rows, at, out)
    for trait in range(len(values)):
        row.traits[trait] = np.float64(values[trait]) / STEP + 0.5


@inlined
def _describe_speaker(rows: Array, at: int, out: Any) -> None:
    row, first = rows[at], max(at - MAX_DISTANCE, 0)
    sent = after_commands = addressing = addressed = with_urls = asking = changes = 0
    addressee = row.addressee
    for index in range(at - 1, first - 1, -1):
        earlier = rows[index]
        if earlier.speaker == row.speaker and earlier.spoken:
            if not sent:
                row.since_own_last = at - index
                out.near_own_last = nearness(at - index)
                out.minutes_since_own_last = scaled(row.minute - earlier.minute)
                out.hours_since_own_last = scaled((row.minute - earlier.minute) // 60)
                out.own_last_asked = earlier.cues & _ASKS != 0
                out.own_last_closed = earlier.cues & CLOSES != 0
                out.own_last_greeted = earlier.cues & _GREETS != 0 and earlier.word_count <= 3
                out.own_last_addressed = earlier.addressee != NOBODY
                out.like_own_last = cosine(row, earlier)
            sent += 1
            with_urls += earlier.cues & _URL != 0
            asking += earlier.cues & _ASKS != 0
            after_commands += index > first and rows[index - 1].cues & _COMMAND != 0
            if earlier.addressee != NOBODY:
                addressing += 1
                changes += NOBODY != addressee != earlier.addressee
                addressee = earlier.addressee
            if row.word_count > 3 and earlier.norm == row.norm and cosine(row, earlier) > 0.999:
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
    out.share_asking = asking / (sent + 1)
    out.changes_of_addressee = scaled(changes)


@inlined
def _describe_channel(rows: Array, at: int, out: Any) -> None:
    spoken = addressing = in_10 = in_60 = 0
    for index in range(max(at - MAX_DISTANCE, 0), at):
        earlier = rows[index]
        spoken += earlier.spoken
        addressing += earlier.addressee != NOBODY
        in_10 += earlier.spoken & (rows[at].minute - earlier.minute <= 10)
        in_60 += earlier.spoken & (rows[at].minute - earlier.minute <= 60)
    out.channel_addressing = addressing / max(spoken, 1)
    out.in_10_minutes = scaled(in_10)
    out.in_60_minutes = scaled(in_60)

    turns = changes = foreign = 0
    gaps, rarity, later, oldest = 0.0, 0.0, at, at
    while turns < min(spoken, _PACE):
        oldest -= 1
        earlier = rows[oldest]
        if earlier.spoken:
            gap = scaled(rows[later].minute - earlier.minute)
            if not turns:
                out.gap_before = gap
                out.seconds_before = scaled(seconds_between(earlier, rows[at]))
            if earlier.second != rows[later].second:
                out.clock_has_seconds = 1
            gaps += gap
            rarity += earlier.norm / np.sqrt(max(earlier.word_count, 1))
            foreign += earlier.cues & _FOREIGN != 0
            changes += earlier.speaker != rows[later].speaker
            turns, later = turns + 1, oldest
    speakers = 0
    for index in range(oldest, at):
        speakers += rows[index].spoken & (not 0 < rows[index].since_own_last <= index - oldest)
    out.speakers = scaled(speakers)
    out.mean_gap = gaps / max(turns, 1)
    out.speaker_changes = changes / max(turns, 1)
    out.channel_rarity = rarity / max(turns, 1)  # high if the channel is not in English
    if 5 * foreign + 5 > turns:  # a script is foreign only where it is seldom used
        out.foreign = 0
