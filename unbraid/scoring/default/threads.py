"""DiHRL's partial-reply structure as features: the candidate's thread, and what was said later.

These change as messages arrive and links move, so they are worked out at each scoring. They never
read the message's own link. A *follower* is a later message that descends from it.
"""

from typing import Any

import numpy as np

from unbraid.core.tape import Records
from unbraid.scoring.default.compiled import (
    NOBODY,
    RECENT,
    compiled,
    named,
    nearness,
    overlap,
    scaled,
)
from unbraid.scoring.default.words import BIT

GRAPH = named(
    """
    holds_speakers_last holds_addressees_last holds_channels_last speaker_started speaker_spoke_last
    opened_asking size age participants near_last_activity minutes_quiet
    by_speaker by_addressee to_speaker to_addressee summed_cosine best_cosine
    latest_in_thread starts_thread replies replies_by_others speaker_answered_it it_answered_speaker
    it_answered_addressee speakers_last_answered_author speakers_last_started

    later_seen later_minutes later_replies later_replies_by_others later_to_speaker
    speaker_goes_on speaker_goes_on_following speaker_goes_on_addressing
    author_follows author_answers_it author_addresses_speaker author_addresses_third
    author_speaks_later speaker_addresses_author speaker_addresses_third
    candidate_answered_later candidate_answered_later_by_speaker follower_cosine
    thread_goes_on speaker_joins_thread speaker_joins_other followers_from_thread
    followers_from_elsewhere addressed_from_thread followers_address_thread later_cosine
    """
)
_ASKS = BIT["asks"]
#: What is said more than this many messages later is not looked at, whatever the look-ahead.
_LATER = 20


@compiled
def describe_graph(
    rows: Records, links: Records, at: int, distances: Records, cosines: Records, idf: Records
) -> Records:
    """One GRAPH record for each candidate. `rows` and `links` end at the newest message."""
    graph = np.zeros(len(distances), GRAPH)
    end = min(len(rows), at + _LATER + 1)
    follows = np.zeros(end - at, np.bool_)
    follows[0] = True
    for ahead in range(1, end - at):
        distance = links[at + ahead].distance
        follows[ahead] = 0 < distance <= ahead and follows[ahead - distance]

    for slot in range(len(distances)):
        index = at - distances[slot]
        twin = 0
        while twin < slot and not (
            index != at
            and distances[twin]
            and links[at - distances[twin]].thread == links[index].thread
        ):
            twin += 1
        if twin < slot:  # candidates of one thread share what is said of the thread
            graph[slot] = graph[twin]
        elif index != at:
            _describe_thread(rows, links, at, links[index].thread, cosines, graph[slot])
            _describe_thread_later(rows, links, at, links[index].thread, follows, idf, graph[slot])
    for slot in range(len(distances)):
        _describe_speaker_later(rows, links, at, follows, graph[slot])
        if distances[slot]:
            _describe_place(rows, links, at, at - distances[slot], graph[slot])
            _describe_author_later(rows, links, at, at - distances[slot], follows, idf, graph[slot])
    return graph


@compiled
def _describe_thread(
    rows: Records, links: Records, at: int, thread: int, cosines: Records, out: Any
) -> None:
    row = rows[at]
    people = np.empty(RECENT + 1, np.int32)
    size = participants = by_speaker = by_addressee = to_speaker = to_addressee = 0
    seen_any = seen_speaker = seen_addressee = False
    summed = 0.0
    for index in range(at - 1, max(at - RECENT, 0) - 1, -1):
        earlier = rows[index]
        if not earlier.spoken:
            continue
        own, addressees = earlier.speaker == row.speaker, earlier.speaker == row.addressee
        if links[index].thread == thread:
            if not size:
                out.holds_channels_last = not seen_any
                out.speaker_spoke_last = own
                out.near_last_activity = nearness(at - index)
                out.minutes_quiet = scaled(row.minute - earlier.minute)
            if own and not seen_speaker:
                out.holds_speakers_last = 1
            if addressees and not seen_addressee:
                out.holds_addressees_last = 1
            if links[index].distance == 0:
                out.speaker_started = own
                out.opened_asking = earlier.cues & _ASKS != 0
            size += 1
            out.age = scaled(at - index)
            by_speaker += own
            by_addressee += addressees
            to_speaker += earlier.addressee == row.speaker
            to_addressee += NOBODY != earlier.addressee == row.addressee
            summed += cosines[at - index]
            out.best_cosine = max(out.best_cosine, cosines[at - index])
            people[participants], place = earlier.speaker, 0
            while people[place] != earlier.speaker:
                place += 1
            participants += place == participants
        seen_any = True
        seen_speaker |= own
        seen_addressee |= addressees
    out.size = scaled(size)
    out.participants = scaled(participants)
    out.by_speaker = scaled(by_speaker)
    out.by_addressee = scaled(by_addressee)
    out.to_speaker = scaled(to_speaker)
    out.to_addressee = scaled(to_addressee)
    out.summed_cosine = np.log1p(summed)


@compiled
def _describe_place(rows: Records, links: Records, at: int, index: int, out: Any) -> None:
    """Where the candidate stands in its thread."""
    row, candidate = rows[at], rows[index]
    out.latest_in_thread = 1
    replies = by_others = 0
    for between in range(index + 1, at):
        if links[between].thread == links[index].thread:
            out.latest_in_thread = 0
            if between - links[between].distance == index:
                replies += 1
                by_others += rows[between].speaker != candidate.speaker
                if rows[between].speaker == row.speaker:
                    out.speaker_answered_it = 1
    out.replies = scaled(replies)
    out.replies_by_others = scaled(by_others)
    out.starts_thread = links[index].distance == 0
    answered = _answered(rows, links, at, index)
    out.it_answered_speaker = answered == row.speaker
    out.it_answered_addressee = NOBODY != answered == row.addressee
    for own in range(at - 1, max(at - RECENT, 0) - 1, -1):
        if rows[own].speaker == row.speaker and rows[own].spoken:
            out.speakers_last_answered_author = _answered(rows, links, at, own) == candidate.speaker
            out.speakers_last_started = links[own].distance == 0
            break


@compiled
def _answered(rows: Records, links: Records, at: int, index: int) -> int:
    """Whom the message at `index` answered, if that is still in sight from `at`."""
    parent = index - links[index].distance
    return rows[parent].speaker if max(at - RECENT, 0) <= parent < index else NOBODY


@compiled
def _describe_speaker_later(
    rows: Records, links: Records, at: int, follows: Records, out: Any
) -> None:
    row = rows[at]
    seen = replies = by_others = to_speaker = 0
    for ahead in range(1, len(follows)):
        later = rows[at + ahead]
        if not later.spoken:
            continue
        seen += 1
        out.later_minutes = scaled(later.minute - row.minute)
        if links[at + ahead].distance == ahead:
            replies += 1
            by_others += later.speaker != row.speaker
        if not out.speaker_goes_on:
            to_speaker += later.addressee == row.speaker
            if later.speaker == row.speaker:
                out.speaker_goes_on = nearness(ahead)
                out.speaker_goes_on_following = follows[ahead]
                out.speaker_goes_on_addressing = later.addressee != NOBODY
    out.later_seen = scaled(seen)
    out.later_replies = 2 * scaled(replies)
    out.later_replies_by_others = 2 * scaled(by_others)
    out.later_to_speaker = 2 * scaled(to_speaker)


@compiled
def _describe_author_later(
    rows: Records, links: Records, at: int, index: int, follows: Records, idf: Records, out: Any
) -> None:
    speaker, author = rows[at].speaker, rows[index].speaker
    for ahead in range(len(follows) - 1, 0, -1):  # backwards, so that the nearest has the last word
        later, parent = rows[at + ahead], at + ahead - links[at + ahead].distance
        if not later.spoken:
            continue
        if later.speaker == author:
            out.author_speaks_later = nearness(ahead)
            out.author_addresses_third = NOBODY != later.addressee != speaker
            if follows[ahead]:
                out.author_follows = 1
            if parent == at:
                out.author_answers_it = 1
            if later.addressee == speaker:
                out.author_addresses_speaker = nearness(ahead)
        if later.speaker == speaker and later.addressee != NOBODY:
            out.speaker_addresses_third = later.addressee != author
            if later.addressee == author:
                out.speaker_addresses_author = nearness(ahead)
        if parent == index:
            out.candidate_answered_later = 1
            if later.speaker == speaker:
                out.candidate_answered_later_by_speaker = 1
        if follows[ahead]:
            out.follower_cosine = max(out.follower_cosine, overlap(later, rows[index], idf)[0])


@compiled
def _describe_thread_later(
    rows: Records, links: Records, at: int, thread: int, follows: Records, idf: Records, out: Any
) -> None:
    row = rows[at]
    goes_on = 0
    for ahead in range(len(follows) - 1, 0, -1):
        later = rows[at + ahead]
        if not later.spoken:
            continue
        inside = not follows[ahead] and links[at + ahead].thread == thread
        if inside:
            goes_on += 1
            out.later_cosine = max(out.later_cosine, overlap(row, later, idf)[0])
        if later.speaker == row.speaker:
            if not follows[ahead]:
                out.speaker_joins_thread = inside
                out.speaker_joins_other = not inside
        elif follows[ahead]:
            if _was_last_in(rows, links, at, later.speaker, thread):
                out.followers_from_thread = 1
            else:
                out.followers_from_elsewhere = 1
        elif inside and later.addressee == row.speaker:
            out.addressed_from_thread = 1
        addresses_third = follows[ahead] and NOBODY != later.addressee != row.speaker
        if addresses_third and _was_last_in(rows, links, at, later.addressee, thread):
            out.followers_address_thread = 1
    out.thread_goes_on = 2 * scaled(goes_on)


@compiled
def _was_last_in(rows: Records, links: Records, at: int, person: int, thread: int) -> bool:
    for index in range(at - 1, max(at - RECENT, 0) - 1, -1):
        if rows[index].speaker == person and rows[index].spoken:
            return links[index].thread == thread  # type: ignore[no-any-return]
    return False
