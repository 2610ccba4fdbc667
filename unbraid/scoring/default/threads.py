"""DiHRL's partial-reply structure as features: each candidate's thread, and its place there.

These features change as links move, so each scoring recomputes them. They read earlier links only.
"""

from typing import Any

import numpy as np

from unbraid.core.buffer import Array
from unbraid.scoring.default.compiled import inlined
from unbraid.scoring.default.cues import BIT
from unbraid.scoring.default.meaning import DIMENSIONS, add_meaning, closeness, closeness_of_sums
from unbraid.scoring.default.scales import NOBODY, RECENT, nearness, own_last, scaled
from unbraid.scoring.default.traits import CLOSES, STEP, place_of

THREAD_FEATURES = """
    holds_speakers_last holds_addressees_last holds_channels_last speaker_started speaker_spoke_last
    opened_asking size age participants near_last_activity minutes_quiet threads_since
    by_speaker by_addressee to_speaker to_addressee summed_cosine best_cosine summed_echo
    last_closes last_asks last_to_speaker_here speaker_closed starter_closed longest_wait
    addressee_started holds_mentioned
    latest_in_thread starts_thread replies replies_by_others speaker_answered_it it_answered_speaker
    it_answered_addressee speakers_last_answered_author speakers_last_started it_answered_own
    it_answered_speakers_last speakers_last_replies speakers_last_answered_it
    opened_with_question thread_meaning best_meaning later_thread_meaning
"""
#: This many messages give the topic of a thread, or of the chat that follows a message.
TOPIC_MESSAGES = 8
_ASKS, _QUESTION = BIT["asks"], place_of("question_if_start")


@inlined
def describe_thread(
    rows: Array, links: Array, at: int, thread: int, likeness: Array, ahead: Array, out: Any
) -> None:
    """`ahead` is the sum of the meanings of the message and of those just after it."""
    row, first = rows[at], max(at - RECENT, 0)
    members, size = np.empty(RECENT + 1, np.int32), 0
    for index in range(at - 1, first - 1, -1):
        members[size] = index
        size += (links[index].thread == thread) & rows[index].spoken
    if not size:
        return

    latest, oldest = rows[members[0]], rows[members[size - 1]]
    out.size, out.age = scaled(size), scaled(at - members[size - 1])
    out.near_last_activity = nearness(at - members[0])
    out.minutes_quiet = scaled(row.minute - latest.minute)
    out.speaker_spoke_last = latest.speaker == row.speaker
    out.last_closes, out.last_asks = latest.cues & CLOSES != 0, latest.cues & _ASKS != 0
    out.last_to_speaker_here = latest.addressee == row.speaker
    if links[members[size - 1]].distance == 0:
        out.speaker_started = oldest.speaker == row.speaker
        out.addressee_started = oldest.speaker == row.addressee
        out.opened_asking = oldest.cues & _ASKS != 0
        out.opened_with_question = oldest.traits[_QUESTION] * STEP
    if row.has_meaning:
        _describe_topic(rows, at, members[: min(size, TOPIC_MESSAGES)], ahead, out)
    turns = started = 0
    seen_addressee = False
    for index in range(members[0] + 1, at):
        turns += rows[index].spoken
        started += rows[index].spoken & (links[index].distance == 0)
    out.holds_channels_last, out.threads_since = not turns, scaled(started)

    participants = by_speaker = by_addressee = to_speaker = to_addressee = by_starter = wait = 0
    summed = echo = 0.0
    for member in range(size):
        index = members[member]
        earlier, like = rows[index], likeness[at - index]
        if earlier.speaker == row.speaker and not by_speaker:
            out.holds_speakers_last = at - index == row.since_own_last
            out.speaker_closed = earlier.cues & CLOSES != 0
        if earlier.speaker == oldest.speaker and not by_starter:
            out.starter_closed = member < size - 1 and earlier.cues & CLOSES != 0
        if earlier.speaker == row.addressee and not seen_addressee:
            seen_addressee = True
            out.holds_addressees_last = last_spoke(rows, at, row.addressee) == index
        if earlier.speaker == row.mentioned[1]:
            out.holds_mentioned = 1
        by_starter += earlier.speaker == oldest.speaker
        by_speaker += earlier.speaker == row.speaker
        by_addressee += earlier.speaker == row.addressee
        to_speaker += earlier.addressee == row.speaker
        to_addressee += NOBODY != earlier.addressee == row.addressee
        summed, echo = summed + like.cosine, echo + like.echo
        out.best_cosine = max(out.best_cosine, like.cosine)
        wait = max(wait, rows[members[max(member - 1, 0)]].minute - earlier.minute)
        before = own_last(rows, index, first)
        participants += before < 0 or links[before].thread != thread  # one who returns counts again
    out.participants, out.longest_wait = scaled(participants), scaled(wait)
    out.by_speaker, out.by_addressee = scaled(by_speaker), scaled(by_addressee)
    out.to_speaker, out.to_addressee = scaled(to_speaker), scaled(to_addressee)
    out.summed_cosine, out.summed_echo = np.log1p(summed), np.sqrt(echo)


@inlined
def _describe_topic(rows: Array, at: int, members: Array, ahead: Array, out: Any) -> None:
    topic = np.zeros(DIMENSIONS, np.float32)
    for index in members:
        add_meaning(topic, rows[index])
        out.best_meaning = max(out.best_meaning, closeness(rows[at], rows[index]))
    out.thread_meaning = closeness_of_sums(rows[at].meaning, topic)
    out.later_thread_meaning = closeness_of_sums(ahead, topic)


@inlined
def describe_place(rows: Array, links: Array, at: int, index: int, out: Any) -> None:
    """Describe the candidate's place in its thread."""
    row, candidate = rows[at], rows[index]
    own = own_last(rows, at, max(at - RECENT, 0))
    after = replies = by_others = by_speaker = 0
    for between in range(index + 1, at):
        after += links[between].thread == links[index].thread
        if between - links[between].distance == index:
            replies += 1
            by_others += rows[between].speaker != candidate.speaker
            by_speaker += rows[between].speaker == row.speaker
    out.latest_in_thread, out.speaker_answered_it = not after, by_speaker > 0
    out.replies, out.replies_by_others = scaled(replies), scaled(by_others)
    out.starts_thread = links[index].distance == 0
    answered = _answered(rows, links, at, index)
    out.it_answered_speaker = answered == row.speaker
    out.it_answered_own = answered == candidate.speaker
    out.it_answered_addressee = NOBODY != answered == row.addressee
    if own >= 0:
        out.speakers_last_answered_author = _answered(rows, links, at, own) == candidate.speaker
        out.speakers_last_answered_it = own != index == own - links[own].distance
        out.it_answered_speakers_last = index != own == index - links[index].distance


@inlined
def describe_own_last(rows: Array, links: Array, at: int, out: Any) -> None:
    """Describe the link and replies of the speaker's last message, the same for every candidate."""
    own = own_last(rows, at, max(at - RECENT, 0))
    if own >= 0:
        replies = 0
        for between in range(own + 1, at):
            replies += between - links[between].distance == own
        out.speakers_last_started = links[own].distance == 0
        out.speakers_last_replies = 2 * scaled(replies)


@inlined
def last_spoke(rows: Array, at: int, person: int) -> int:
    """Return the index of a person's last message among the RECENT ones before `at`, or -1."""
    for index in range(at - 1, max(at - RECENT, 0) - 1, -1):
        if rows[index].speaker == person and rows[index].spoken:
            return index
    return -1


@inlined
def _answered(rows: Array, links: Array, at: int, index: int) -> int:
    """Return whom the message at `index` answered, or NOBODY if its parent is not RECENT."""
    parent = index - links[index].distance
    return rows[parent].speaker if max(at - RECENT, 0) <= parent < index else NOBODY
