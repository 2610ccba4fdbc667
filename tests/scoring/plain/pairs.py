"""A message's candidate parents, and the features of each pair."""

import math

from tests.scoring.plain.lines import (
    MAX_DISTANCE,
    RECENT,
    addressing,
    before,
    by,
    cosine,
    echoes,
    first,
    gaps,
    nearness,
    scaled,
    to,
)
from tests.scoring.plain.meaning import closeness
from unbraid.scoring.default.scales import COMMON, FUZZY, INLINE, LEADING

_CLOSE, _NEAR = 12, 50


def candidates(lines, line):
    """Return the candidates other than the message itself."""
    earlier = before(lines, line, MAX_DISTANCE)
    concerned = (
        by(line.speaker, earlier),
        to(line.speaker, earlier),
        by(line.first_named, earlier),
        by(line.second_named, earlier),
        to(line.speaker, by(line.first_named, earlier)),
    )
    chosen = {*earlier[:_CLOSE], *map(first, concerned)}
    chosen |= {
        each
        for each in earlier[:_NEAR]
        if each is by(each.speaker, earlier)[0]
        or any(each in those for those in concerned)
        or (line.at - each.at <= RECENT and cosine(line, each) > 0.1)
    }
    return [each for each in earlier if each in chosen]


def pairs(lines, line, chosen):
    """Return the features of the message itself (others are 0), then of each candidate."""
    earlier, echo = before(lines, line, MAX_DISTANCE), echoes(lines, line)
    return [{"itself": 1, "echo": echo[line]}] + [
        {"itself": 0, "candidate_asks": candidate.asks}
        | _of_distance(line, candidate, earlier)
        | _of_mentions(line, candidate)
        | _of_history(line, candidate, earlier, by(candidate.speaker, earlier))
        | _of_words(line, candidate, by(candidate.speaker, earlier), echo)
        for candidate in chosen
    ]


def _of_distance(line, candidate, earlier):
    between, near = earlier[: earlier.index(candidate)], earlier[:_NEAR]
    turns, minutes = len(between) + 1, line.minute - candidate.minute
    pace = (line.minute - near[-1].minute) / len(near)
    return {
        "distance": scaled(line.at - candidate.at),
        "turns": scaled(turns),
        "turns_1": turns == 1,
        "turns_2": turns == 2,
        "turns_3": turns == 3,
        "turns_within_6": turns <= 6,
        "minutes": scaled(minutes),
        "seconds": scaled(line.second - candidate.second),
        "hours": scaled(minutes // 60),
        "same_minute": minutes == 0,
        "within_1_minute": minutes <= 1,
        "within_5_minutes": minutes <= 5,
        "over_15_minutes": minutes > 15,
        "over_60_minutes": minutes > 60,
        "minutes_against_pace": scaled(int(minutes / (pace + 0.1))),
        "longest_silence": scaled(max(gaps([line, *between, candidate]))),
        "speakers_between": scaled(len({e.speaker for e in between[:_NEAR]} - {line.speaker})),
        "speaker_sent_since": scaled(len(by(line.speaker, between))),
    }


def _of_mentions(line, candidate):
    of_author = line.mentions.get(candidate.speaker)
    of_speaker = candidate.mentions.get(line.speaker)
    return {
        "same_speaker": line.speaker == candidate.speaker,
        "names_author_leading": of_author == LEADING,
        "names_author_inline": of_author == INLINE,
        "names_author_fuzzy": of_author == FUZZY,
        "names_author_common": of_author == COMMON,
        "names_speaker_leading": of_speaker == LEADING,
        "names_speaker_inline": of_speaker == INLINE,
        "names_speaker_fuzzy": of_speaker == FUZZY,
        "names_speaker_common": of_speaker == COMMON,
        "same_addressee": line.addressee is not None and line.addressee == candidate.addressee,
        "addresses_third": line.addressee is not None and not of_author,
        "candidate_addresses_third": candidate.addressee is not None and not of_speaker,
    }


def _of_history(line, candidate, earlier, theirs):
    speaker, author = line.speaker, candidate.speaker
    ours = by(speaker, earlier)
    to_author, to_speaker = to(author, ours), to(speaker, theirs)
    our_last, their_last = addressing(ours)[:1], addressing(theirs)[:1]
    return {
        "authors_latest": candidate is theirs[0],
        "author_sent_since": scaled(theirs.index(candidate)),
        "last_to_speaker": candidate is first(to(speaker, earlier)),
        "authors_last_to_speaker": candidate is first(to_speaker),
        "speakers_last_to_addressee": candidate is first(to(line.addressee, ours)),
        "addressed_author_since": any(each.at > candidate.at for each in to_author),
        "addressee_as_authors_last": bool(to(line.addressee, their_last)),
        "candidate_addressee_as_speakers_last": bool(to(candidate.addressee, our_last)),
        "speaker_last_addressed_author": bool(to(author, our_last)),
        "author_last_addressed_speaker": bool(to(speaker, their_last)),
        "author_was_last_to_speaker": bool(by(author, to(speaker, earlier)[:1])),
        "speaker_was_last_to_author": bool(by(speaker, to(author, earlier)[:1])),
        "near_speaker_to_author": nearness(line, to_author),
        "near_author_to_speaker": nearness(line, to_speaker),
        "times_speaker_to_author": scaled(len(to_author)),
        "times_author_to_speaker": scaled(len(to_speaker)),
    }


def _of_words(line, candidate, theirs, echo):
    theirs = [each for each in theirs if line.at - each.at <= RECENT]
    cosines = [cosine(line, each) for each in theirs]
    return {
        "cosine": cosine(line, candidate),
        "meaning": closeness(line, candidate),
        "same_words": cosine(line, candidate) > 0.8,
        "echo": math.sqrt(echo.get(candidate, 0)),
        "best_cosine_author": max(cosines, default=0),
        "summed_cosine_author": math.log1p(sum(cosines)),
        "summed_echo_author": math.sqrt(sum(echo[each] for each in theirs)),
    }
