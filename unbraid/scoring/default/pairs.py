"""Finds a message's candidate parents, and turns speakers, mentions and distance into features.

The *speaker* wrote the message, the *author* wrote the candidate, and a *turn* is a spoken message.
Nothing here depends on a link or on a later message, so it is computed only once.
"""

from typing import Any

import numpy as np

from unbraid.core.buffer import Array
from unbraid.scoring.default.compiled import compiled, inlined
from unbraid.scoring.default.cues import BIT
from unbraid.scoring.default.likeness import describe_likeness
from unbraid.scoring.default.meaning import closeness
from unbraid.scoring.default.scales import (
    COMMON,
    FUZZY,
    INLINE,
    LEADING,
    MAX_DISTANCE,
    MAX_MENTIONS,
    NOBODY,
    RECENT,
    named,
    nearness,
    own_last,
    scaled,
    seconds_between,
)
from unbraid.scoring.default.words import cosine

#: The last _CLOSE spoken messages are all candidates. Up to NEAR, a message is a candidate if it
#: is its author's latest, involves the speaker or someone mentioned, or has a cosine over _ALIKE.
_CLOSE, NEAR, _ALIKE = 12, 50, 0.1
#: The candidates are the message itself, the near ones, and five likely ones from further back.
MAX_CANDIDATES = 1 + NEAR + 5

PAIR = named(
    """
    itself
    distance turns turns_1 turns_2 turns_3 turns_within_6
    minutes same_minute within_1_minute within_5_minutes over_15_minutes over_60_minutes
    minutes_against_pace longest_silence speakers_between
    same_speaker authors_latest author_sent_since speaker_sent_since
    names_author_leading names_author_inline names_author_fuzzy names_author_common
    names_speaker_leading names_speaker_inline names_speaker_fuzzy names_speaker_common
    same_addressee addresses_third candidate_addresses_third
    last_to_speaker authors_last_to_speaker speakers_last_to_addressee addressed_author_since
    addressee_as_authors_last candidate_addressee_as_speakers_last
    speaker_last_addressed_author author_last_addressed_speaker
    author_was_last_to_speaker speaker_was_last_to_author
    near_speaker_to_author near_author_to_speaker times_speaker_to_author times_author_to_speaker
    cosine same_words best_cosine_author summed_cosine_author echo summed_echo_author
    candidate_asks seconds hours meaning
    """
)
_ASKS = BIT["asks"]


@compiled
def describe_pairs(rows: Array, at: int) -> tuple[Array, Array, Array]:
    """Return a spoken message's candidate distances, a PAIR for each, and its LIKENESS array."""
    row, likeness = rows[at], describe_likeness(rows, at)
    distances = np.zeros(MAX_CANDIDATES, np.int32)
    pairs = np.zeros(MAX_CANDIDATES, PAIR)
    pairs[0].itself, pairs[0].echo = 1, likeness[0].echo
    count = _find_candidates(rows, at, likeness, distances, pairs)
    for slot in range(1, count):
        distance, out = distances[slot], pairs[slot]
        _describe_mentions(row, rows[at - distance], out)
        out.candidate_asks = rows[at - distance].cues & _ASKS != 0
        if distance <= RECENT:
            out.cosine, out.echo = likeness[distance].cosine, np.sqrt(likeness[distance].echo)
        else:
            out.cosine = cosine(row, rows[at - distance])
        out.seconds = scaled(seconds_between(rows[at - distance], row))
        out.meaning = closeness(row, rows[at - distance])
        out.same_words = out.cosine > 0.8
    _describe_authors(rows, at, distances[:count], pairs, likeness)
    return distances[:count], pairs[:count], likeness


@inlined
def _find_candidates(rows: Array, at: int, likeness: Array, distances: Array, pairs: Array) -> int:
    """Walk back to find the candidates, fill in their distance features, and return their count."""
    row = rows[at]
    spoke_since = np.zeros(2 * MAX_DISTANCE + 1, np.bool_)  # by distance: its author spoke again
    others = turns = sent = silence = 0
    to_speaker = to_addressee = from_first = from_second = from_addressee = 0
    count, later, pace = 1, at, 0.0
    for index in range(at - 1, max(at - MAX_DISTANCE, 0) - 1, -1):
        candidate = rows[index]
        if not candidate.spoken:
            continue
        turns += 1
        silence = max(silence, rows[later].minute - candidate.minute)
        later = index
        own = candidate.speaker == row.speaker
        reaches = candidate.addressee == row.speaker
        first = candidate.speaker == row.mentioned[0]
        second = candidate.speaker == row.mentioned[1]
        if turns > NEAR and not (own | reaches | first | second):
            continue
        continues = own and row.addressee != NOBODY and candidate.addressee == row.addressee
        is_relevant = (
            turns <= _CLOSE
            or not spoke_since[at - index]
            or own | reaches | first | second
            or (at - index <= RECENT and likeness[at - index].cosine > _ALIKE)
        )
        if (
            (turns <= NEAR and is_relevant)
            or (own and not sent)
            or (reaches and not to_speaker)
            or (first and not from_first)
            or (second and not from_second)
            or (first and reaches and not from_addressee)
        ):
            distances[count], out = at - index, pairs[count]
            count += 1
            _describe_distance(at - index, turns, row.minute - candidate.minute, out)
            out.longest_silence = scaled(silence)
            out.speakers_between = scaled(others)
            out.speaker_sent_since = scaled(sent)
            out.last_to_speaker = reaches and not to_speaker
            out.speakers_last_to_addressee = continues and not to_addressee
        if turns <= NEAR:
            pace = (row.minute - candidate.minute) / turns
            others += not (own | spoke_since[at - index])
            spoke_since[at - index + candidate.since_own_last] = True
        sent += own
        to_speaker += reaches
        to_addressee += continues
        from_first += first
        from_second += second
        from_addressee += first & reaches
    for slot in range(1, count):
        minutes = row.minute - rows[at - distances[slot]].minute
        pairs[slot].minutes_against_pace = scaled(int(minutes / (pace + 0.1)))
    return count


@inlined
def _describe_distance(distance: int, turns: int, minutes: int, out: Any) -> None:
    out.distance = scaled(distance)
    out.turns = scaled(turns)  # without system lines
    out.turns_1 = turns == 1
    out.turns_2 = turns == 2
    out.turns_3 = turns == 3
    out.turns_within_6 = turns <= 6
    out.minutes = scaled(minutes)
    out.hours = scaled(minutes // 60)
    out.same_minute = minutes == 0
    out.within_1_minute = minutes <= 1
    out.within_5_minutes = minutes <= 5
    out.over_15_minutes = minutes > 15
    out.over_60_minutes = minutes > 60


@inlined
def _describe_mentions(row: Any, candidate: Any, out: Any) -> None:
    out.same_speaker = row.speaker == candidate.speaker
    kind = _mention_kind(row, candidate.speaker)
    out.names_author_leading = kind == LEADING
    out.names_author_inline = kind == INLINE
    out.names_author_fuzzy = kind == FUZZY
    out.names_author_common = kind == COMMON
    out.addresses_third = row.addressee != NOBODY and not kind
    kind = _mention_kind(candidate, row.speaker)
    out.names_speaker_leading = kind == LEADING
    out.names_speaker_inline = kind == INLINE
    out.names_speaker_fuzzy = kind == FUZZY
    out.names_speaker_common = kind == COMMON
    out.candidate_addresses_third = candidate.addressee != NOBODY and not kind
    out.same_addressee = row.addressee != NOBODY and row.addressee == candidate.addressee


@inlined
def _mention_kind(row: Any, person: int) -> int:
    kind = 0
    for slot in range(MAX_MENTIONS):
        kind += row.mention_kinds[slot] * (row.mentioned[slot] == person)
    return kind


@inlined
def _describe_authors(
    rows: Array, at: int, distances: Array, pairs: Array, likeness: Array
) -> None:
    """Describe the speaker's history with each author, by walking that author's messages."""
    row, first = rows[at], max(at - MAX_DISTANCE, 0)
    slots = np.zeros(MAX_DISTANCE + 1, np.uint8)  # by distance; 0 if it is not a candidate
    for slot in range(len(distances)):
        slots[distances[slot]] = slot
    addressing, count, last_to_speaker = np.empty(MAX_DISTANCE + 1, np.int32), 0, NOBODY
    for index in range(at - 1, first - 1, -1):  # the speaker's messages that have an addressee
        addressing[count] = index
        count += (rows[index].speaker == row.speaker) & (rows[index].addressee != NOBODY)
        if last_to_speaker == NOBODY and rows[index].addressee == row.speaker:
            last_to_speaker = rows[index].speaker
    speakers_addressee = rows[addressing[0]].addressee if count else NOBODY

    for latest in range(1, len(distances)):
        if pairs[latest].author_sent_since:
            continue  # this author is done
        index = at - distances[latest]
        author, authors_addressee = rows[index].speaker, NOBODY
        if distances[latest] > NEAR:  # so far back, an author's latest need not be a candidate
            index = at - 1
            while rows[index].speaker != author or not rows[index].spoken:
                index -= 1
        to_author = near_to_author = 0
        for mine in range(count):
            if rows[addressing[mine]].addressee == author:
                near_to_author, to_author = near_to_author or at - addressing[mine], to_author + 1
        was_last_to_author = near_to_author > 0
        for since in range(at - near_to_author + 1, at):
            was_last_to_author &= rows[since].addressee != author

        sent = to_speaker = near_to_speaker = 0
        best = summed = echo = 0.0
        while index >= 0:
            earlier, distance = rows[index], at - index
            if slots[distance]:
                out = pairs[slots[distance]]
                out.authors_latest, out.author_sent_since = not sent, scaled(sent)
                out.authors_last_to_speaker = earlier.addressee == row.speaker and not to_speaker
            sent += 1
            if authors_addressee == NOBODY:
                authors_addressee = earlier.addressee
            if earlier.addressee == row.speaker:
                near_to_speaker, to_speaker = near_to_speaker or distance, to_speaker + 1
            if distance <= RECENT:
                like = likeness[distance]
                best, summed, echo = max(best, like.cosine), summed + like.cosine, echo + like.echo
            index = own_last(rows, index, first)

        index, summed = at - distances[latest], np.log1p(summed)
        while index >= 0:
            if slots[at - index]:
                out = pairs[slots[at - index]]
                out.addressed_author_since = 0 < near_to_author < at - index
                out.addressee_as_authors_last = NOBODY != row.addressee == authors_addressee
                out.candidate_addressee_as_speakers_last = (
                    NOBODY != rows[index].addressee == speakers_addressee
                )
                out.speaker_last_addressed_author = speakers_addressee == author
                out.author_last_addressed_speaker = authors_addressee == row.speaker
                out.author_was_last_to_speaker = last_to_speaker == author
                out.speaker_was_last_to_author = was_last_to_author
                out.near_speaker_to_author = nearness(near_to_author)
                out.near_author_to_speaker = nearness(near_to_speaker)
                out.times_speaker_to_author = scaled(to_author)
                out.times_author_to_speaker = scaled(to_speaker)
                out.best_cosine_author, out.summed_cosine_author = best, summed
                out.summed_echo_author = np.sqrt(echo)
            index = own_last(rows, index, first)
