"""A message's candidate parents, and DiHRL's speaker, mention and distance structure as features.

The *speaker* wrote the message, and the *author* wrote the candidate. Nothing here depends on a
link or on a later message, so it is worked out once.
"""

from typing import Any

import numpy as np

from unbraid.core.tape import Records
from unbraid.scoring.default.compiled import (
    COMMON,
    FUZZY,
    HORIZON,
    INLINE,
    LEADING,
    NOBODY,
    RECENT,
    compiled,
    mention_kind,
    named,
    nearness,
    overlap,
    scaled,
)

_NEAR = 50
#: The message itself, the 50 spoken before it, and five likely ones from further back.
MAX_CANDIDATES = 1 + _NEAR + 5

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
    cosine shared_words rarest_shared same_words best_cosine_author summed_cosine_author
    cosine_speakers_last_five
    """
)


@compiled
def describe_pairs(rows: Records, at: int, idf: Records) -> tuple[Records, Records, Records]:
    """For a spoken message: its candidates' distances, a PAIR for each, and its cosines.

    The cosines are with each of the RECENT messages before it, by distance.
    """
    row = rows[at]
    cosines = np.zeros(RECENT + 1, np.float32)
    for distance in range(1, min(at, RECENT) + 1):
        if rows[at - distance].word_count:
            cosines[distance] = overlap(row, rows[at - distance], idf)[0]

    distances = np.zeros(MAX_CANDIDATES, np.int32)
    pairs = np.zeros(MAX_CANDIDATES, PAIR)
    pairs[0].itself = 1
    count = _find_candidates(rows, at, distances, pairs)

    own = np.empty(5, np.int32)
    owned = 0
    for index in range(at - 1, max(at - HORIZON, 0) - 1, -1):
        if owned < len(own) and rows[index].speaker == row.speaker and rows[index].spoken:
            own[owned] = index
            owned += 1
    for slot in range(1, count):
        index, out = at - distances[slot], pairs[slot]
        _describe_mentions(row, rows[index], out)
        if distances[slot] > RECENT or cosines[distances[slot]]:
            out.cosine, shared, out.rarest_shared = overlap(row, rows[index], idf)
            out.shared_words = scaled(shared)
            out.same_words = out.cosine > 0.8
        for mine in own[:owned]:
            if mine != index:
                cosine = overlap(rows[index], rows[mine], idf)[0]
                out.cosine_speakers_last_five = max(out.cosine_speakers_last_five, cosine)
    _describe_authors(rows, at, distances[:count], pairs, cosines)
    return distances[:count], pairs[:count], cosines


@compiled
def _find_candidates(rows: Records, at: int, distances: Records, pairs: Records) -> int:
    """Walk back from the message, and describe each candidate's distance on the way."""
    row = rows[at]
    between = np.empty(HORIZON + 1, np.int32)
    others = turns = sent = silence = 0
    to_speaker = to_addressee = from_first = from_second = from_addressee = 0
    count, later, pace = 1, at, 0.0
    for index in range(at - 1, max(at - HORIZON, 0) - 1, -1):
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
        continues = own and row.addressee != NOBODY and candidate.addressee == row.addressee
        if (
            turns <= _NEAR
            or (own and not sent)
            or (reaches and not to_speaker)
            or (first and not from_first)
            or (second and not from_second)
            or (first and reaches and not from_addressee)
        ):
            distances[count], out = at - index, pairs[count]
            count += 1
            minutes = row.minute - candidate.minute
            _describe_distance(at - index, turns, minutes, out)
            out.longest_silence = scaled(silence)
            out.speakers_between = scaled(others)
            out.speaker_sent_since = scaled(sent)
            out.last_to_speaker = reaches and not to_speaker
            out.speakers_last_to_addressee = continues and not to_addressee
            if turns <= _NEAR:
                pace = minutes / turns
        sent += own
        to_speaker += reaches
        to_addressee += continues
        from_first += first
        from_second += second
        from_addressee += first and reaches
        if not own and turns <= _NEAR:
            between[others], place = candidate.speaker, 0
            while between[place] != candidate.speaker:
                place += 1
            others += place == others
    for slot in range(1, count):
        minutes = row.minute - rows[at - distances[slot]].minute
        pairs[slot].minutes_against_pace = scaled(int(minutes / (pace + 0.1)))
    return count


@compiled
def _describe_distance(distance: int, turns: int, minutes: int, out: Any) -> None:
    out.distance = scaled(distance)
    out.turns = scaled(turns)  # without system lines
    out.turns_1 = turns == 1
    out.turns_2 = turns == 2
    out.turns_3 = turns == 3
    out.turns_within_6 = turns <= 6
    out.minutes = scaled(minutes)
    out.same_minute = minutes == 0
    out.within_1_minute = minutes <= 1
    out.within_5_minutes = minutes <= 5
    out.over_15_minutes = minutes > 15
    out.over_60_minutes = minutes > 60


@compiled
def _describe_mentions(row: Any, candidate: Any, out: Any) -> None:
    out.same_speaker = row.speaker == candidate.speaker
    kind = mention_kind(row, candidate.speaker)
    out.names_author_leading = kind == LEADING
    out.names_author_inline = kind == INLINE
    out.names_author_fuzzy = kind == FUZZY
    out.names_author_common = kind == COMMON
    out.addresses_third = row.addressee != NOBODY and not kind
    kind = mention_kind(candidate, row.speaker)
    out.names_speaker_leading = kind == LEADING
    out.names_speaker_inline = kind == INLINE
    out.names_speaker_fuzzy = kind == FUZZY
    out.names_speaker_common = kind == COMMON
    out.candidate_addresses_third = candidate.addressee != NOBODY and not kind
    out.same_addressee = row.addressee != NOBODY and row.addressee == candidate.addressee


@compiled
def _describe_authors(
    rows: Records, at: int, distances: Records, pairs: Records, cosines: Records
) -> None:
    """The history of the speaker with each author, in one walk back for each author."""
    row, first = rows[at], max(at - HORIZON, 0)
    speakers_addressee = last_to_speaker = NOBODY
    for index in range(first, at):
        if rows[index].speaker == row.speaker and rows[index].addressee != NOBODY:
            speakers_addressee = rows[index].addressee
        if rows[index].addressee == row.speaker:
            last_to_speaker = rows[index].speaker

    for latest in range(1, len(distances)):
        if pairs[latest].authors_latest or pairs[latest].author_sent_since:
            continue  # this author is done
        author = rows[at - distances[latest]].speaker
        authors_addressee = last_to_author = NOBODY
        sent = to_author = to_speaker = near_to_author = near_to_speaker = 0
        best, summed, slot = 0.0, 0.0, latest
        for distance in range(1, at - first + 1):
            earlier = rows[at - distance]
            if earlier.speaker == author and earlier.spoken:
                while slot < len(distances) - 1 and distances[slot] < distance:
                    slot += 1
                if distances[slot] == distance:
                    out = pairs[slot]
                    out.authors_latest = not sent
                    out.author_sent_since = scaled(sent)
                    out.addressed_author_since = to_author > 0
                    out.authors_last_to_speaker = (
                        earlier.addressee == row.speaker and not to_speaker
                    )
                sent += 1
                if authors_addressee == NOBODY:
                    authors_addressee = earlier.addressee
                if earlier.addressee == row.speaker:
                    near_to_speaker = near_to_speaker or distance
                    to_speaker += 1
                if distance <= RECENT:
                    best, summed = max(best, cosines[distance]), summed + cosines[distance]
            elif earlier.addressee == author:
                if last_to_author == NOBODY:
                    last_to_author = earlier.speaker
                if earlier.speaker == row.speaker:
                    near_to_author = near_to_author or distance
                    to_author += 1

        for slot in range(latest, len(distances)):
            candidate, out = rows[at - distances[slot]], pairs[slot]
            if candidate.speaker != author:
                continue
            out.addressee_as_authors_last = NOBODY != row.addressee == authors_addressee
            out.candidate_addressee_as_speakers_last = (
                NOBODY != candidate.addressee == speakers_addressee
            )
            out.speaker_last_addressed_author = speakers_addressee == author
            out.author_last_addressed_speaker = authors_addressee == row.speaker
            out.author_was_last_to_speaker = last_to_speaker == author
            out.speaker_was_last_to_author = last_to_author == row.speaker
            out.near_speaker_to_author = nearness(near_to_author)
            out.near_author_to_speaker = nearness(near_to_speaker)
            out.times_speaker_to_author = scaled(to_author)
            out.times_author_to_speaker = scaled(to_speaker)
            out.best_cosine_author = best
            out.summed_cosine_author = np.log1p(summed)
