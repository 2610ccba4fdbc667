"""Features of the subsequent context: the messages after this one, and how they are linked.

No feature reads the message's own link. A *follower* is a later message that descends from it.
"""

from typing import Any

import numpy as np

from unbraid.core.buffer import Array
from unbraid.scoring.default.compiled import inlined
from unbraid.scoring.default.cues import BIT
from unbraid.scoring.default.meaning import DIMENSIONS, add_meaning, closeness_of_sums
from unbraid.scoring.default.scales import NOBODY, nearness, scaled, seconds_between
from unbraid.scoring.default.threads import TOPIC_MESSAGES, last_spoke
from unbraid.scoring.default.traits import STEP, place_of
from unbraid.scoring.default.words import cosine

LATER_FEATURES = """
    later_seen later_minutes later_replies later_replies_by_others later_to_speaker
    speaker_goes_on speaker_goes_on_following speaker_goes_on_addressing speaker_goes_on_at_once
    speaker_goes_on_asking later_newcomers_to_speaker reply_cosine
    author_follows author_answers_it author_addresses_speaker author_addresses_third
    author_speaks_later author_next_accepts author_next_asks author_next_cosine author_next_starts
    author_next_answers_candidate speaker_addresses_author speaker_addresses_third
    candidate_answered_later candidate_answered_later_by_speaker follower_cosine
    thread_goes_on speaker_joins_thread speaker_joins_other followers_from_thread
    followers_from_elsewhere addressed_from_thread followers_address_thread later_cosine
    thread_addresses_speaker others_address_speaker speaker_addresses_thread
    next_seconds next_reads_as_start next_reads_as_reply next_reads_as_answer
    speaker_goes_on_with_question later_meaning
"""
#: No feature looks more than this many messages ahead, whatever the look-ahead is.
_LATER = 20
_ASKS, _ACCEPTS = BIT["asks"], BIT["thanks"] | BIT["opens_ok"] | BIT["opens_yes_no"]
_START, _REPLY, _ANSWER, _QUESTION = (
    place_of(f"reads_as_{act}") for act in ("start", "reply", "answer", "question")
)

#: One later message. `came_from` and `speaks_to` are the threads in which its speaker and its
#: addressee last spoke before the message that is being scored, or 0 if there is none.
_LATER_MESSAGE = np.dtype(
    [
        ("index", np.int64),
        ("came_from", np.int64),
        ("speaks_to", np.int64),
        ("cosine", np.float32),
        ("follows", np.bool_),
    ],
    align=True,
)


@inlined
def find_later(rows: Array, links: Array, at: int) -> Array:
    """Return the spoken messages after `at`, oldest first."""
    after, count = np.empty(_LATER, _LATER_MESSAGE), 0
    follows = 1  # a bit for each message from `at` on, set for `at` and its followers
    for index in range(at + 1, min(len(rows), at + _LATER + 1)):
        later, distance = rows[index], links[index].distance
        is_follower = 0 < distance <= index - at and follows >> (index - at - distance) & 1 == 1
        follows |= is_follower << (index - at)
        if later.spoken:
            out = after[count]
            out.index, out.follows, out.cosine = index, is_follower, cosine(rows[at], later)
            out.came_from = _last_thread(rows, links, at, later.speaker)
            out.speaks_to = _last_thread(rows, links, at, later.addressee)
            count += 1
    return after[:count]


@inlined
def _last_thread(rows: Array, links: Array, at: int, person: int) -> int:
    index = -1 if person == NOBODY else last_spoke(rows, at, person)
    return links[index].thread if index >= 0 else 0


@inlined
def describe_speaker_later(rows: Array, links: Array, at: int, after: Array, out: Any) -> None:
    """Describe later replies and the speaker's next message, the same for every candidate."""
    row = rows[at]
    replies = by_others = to_speaker = newcomers = 0
    for entry in after:
        later, ahead = rows[entry.index], entry.index - at
        out.later_minutes = scaled(later.minute - row.minute)
        if links[entry.index].distance == ahead:
            replies += 1
            by_others += later.speaker != row.speaker
            out.reply_cosine = max(out.reply_cosine, entry.cosine)
        if not out.speaker_goes_on:
            to_speaker += later.addressee == row.speaker
            newcomers += later.addressee == row.speaker and entry.came_from != entry.speaks_to
            if later.speaker == row.speaker:
                out.speaker_goes_on = nearness(ahead)
                out.speaker_goes_on_following = entry.follows
                out.speaker_goes_on_addressing = later.addressee != NOBODY
                out.speaker_goes_on_at_once = later.minute == row.minute
                out.speaker_goes_on_asking = later.cues & _ASKS != 0
                out.speaker_goes_on_with_question = later.traits[_QUESTION] * STEP
    out.later_seen = scaled(len(after))
    out.later_replies = 2 * scaled(replies)
    out.later_replies_by_others = 2 * scaled(by_others)
    out.later_to_speaker = 2 * scaled(to_speaker)
    out.later_newcomers_to_speaker = 2 * scaled(newcomers)


@inlined
def describe_next(rows: Array, at: int, after: Array, out: Any) -> Array:
    """Describe the next messages. Return the summed meanings of this message and the next few."""
    row, ahead = rows[at], np.zeros(DIMENSIONS, np.float32)
    if len(after):
        following = rows[after[0].index]
        out.next_seconds = scaled(seconds_between(row, following))
        out.next_reads_as_start = following.traits[_START] * STEP
        out.next_reads_as_reply = following.traits[_REPLY] * STEP
        out.next_reads_as_answer = following.traits[_ANSWER] * STEP
    if row.has_meaning:
        for entry in after[:TOPIC_MESSAGES]:
            add_meaning(ahead, rows[entry.index])
        out.later_meaning = closeness_of_sums(row.meaning, ahead)
        add_meaning(ahead, row)
    return ahead


@inlined
def describe_author_later(
    rows: Array, links: Array, at: int, index: int, after: Array, out: Any
) -> None:
    speaker, author = rows[at].speaker, rows[index].speaker
    for place in range(len(after) - 1, -1, -1):  # backwards, so that the nearest one wins
        entry = after[place]
        later, ahead = rows[entry.index], entry.index - at
        parent = entry.index - links[entry.index].distance
        if later.speaker == author:
            out.author_speaks_later = nearness(ahead)
            out.author_addresses_third = NOBODY != later.addressee != speaker
            out.author_next_accepts = later.cues & _ACCEPTS != 0
            out.author_next_asks = later.cues & _ASKS != 0
            out.author_next_cosine = entry.cosine
            out.author_next_starts = parent == entry.index
            out.author_next_answers_candidate = parent == index
            if entry.follows:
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
        if entry.follows:
            out.follower_cosine = max(out.follower_cosine, cosine(later, rows[index]))


@inlined
def describe_thread_later(
    rows: Array, links: Array, at: int, thread: int, after: Array, out: Any
) -> None:
    speaker, goes_on = rows[at].speaker, 0
    for place in range(len(after) - 1, -1, -1):
        entry = after[place]
        later, nearby = rows[entry.index], nearness(entry.index - at)
        inside = not entry.follows and links[entry.index].thread == thread
        if inside:
            goes_on += 1
            out.later_cosine = max(out.later_cosine, entry.cosine)
        if later.speaker == speaker:
            if not entry.follows:
                out.speaker_joins_thread, out.speaker_joins_other = inside, not inside
            if entry.speaks_to == thread:
                out.speaker_addresses_thread = nearby
        elif entry.follows:
            if entry.came_from == thread:
                out.followers_from_thread = 1
            else:
                out.followers_from_elsewhere = 1
        elif inside and later.addressee == speaker:
            out.addressed_from_thread = 1
        if later.addressee == speaker:
            if entry.came_from == thread:
                out.thread_addresses_speaker = nearby
            else:
                out.others_address_speaker = nearby
        elif entry.follows and entry.speaks_to == thread:
            out.followers_address_thread = 1
    out.thread_goes_on = 2 * scaled(goes_on)
