"""The features of one spoken message."""

from itertools import pairwise

from tests.scoring.plain.lines import (
    MAX_DISTANCE,
    addressing,
    before,
    by,
    cosine,
    first,
    gaps,
    nearness,
    scaled,
    to,
    words_of,
)
from unbraid.scoring.default.cues import _ANYWHERE, _FIRST
from unbraid.scoring.default.scales import LEADING

_CUES = """
    action bot command asks ends_asking code opens_capital ends_stop trails_off correction
    addresses_stranger
"""


def traits(lines, line):
    return _of_text(line) | _of_speaker(lines, line) | _of_channel(lines, line)


def _of_text(line):
    length = len(words_of(line.text))
    return {cue: cue in line.cues for cue in (*_ANYWHERE, *_FIRST, *_CUES.split())} | {
        "no_words": length == 0,
        "short": length <= 2,
        "length": scaled(length),
        "characters": scaled(len(line.text)),
        "rarity": line.rarity,
        "has_addressee": line.addressee is not None,
        "addressee_leads": line.mentions.get(line.first_named) == LEADING,
        "mentions_several": len(line.mentions) > 1,
    }


def _of_speaker(lines, line):
    start, earlier = max(line.at - MAX_DISTANCE, 0), before(lines, line, MAX_DISTANCE)
    own, addressed = by(line.speaker, earlier), to(line.speaker, earlier)
    last = first(own)
    joins = [each for each in by(line.speaker, lines[start : line.at]) if "join" in each.cues]
    addressees = [each.addressee for each in addressing([line, *own])]

    def share(those):
        return sum(those) / (len(own) + 1)

    return {
        "first_message": not own,
        "messages_sent": scaled(len(own)),
        "near_own_last": nearness(line, own),
        "near_own_join": nearness(line, joins[::-1]),
        "near_addressed": nearness(line, addressed),
        "times_addressed": scaled(len(addressed)),
        "addressed_since_own_last": addressed and (not last or addressed[0].at > last.at),
        "minutes_since_own_last": last and scaled(line.minute - last.minute),
        "hours_since_own_last": last and scaled((line.minute - last.minute) // 60),
        "own_last_asked": last and last.asks,
        "own_last_closed": last and last.closes,
        "own_last_greeted": last and "greeting" in last.cues and len(last.words) <= 3,
        "own_last_addressed": last and last.addressee is not None,
        "like_own_last": last and cosine(line, last),
        "repeats_self": len(line.words) > 3 and any(each.words == line.words for each in own),
        "share_after_commands": share(
            each.at > start and "command" in lines[each.at - 1].cues for each in own
        ),
        "share_addressing": share(each.addressee is not None for each in own),
        "share_with_urls": share("url" in each.cues for each in own),
        "share_asking": share(each.asks for each in own),
        "changes_of_addressee": scaled(sum(one != other for one, other in pairwise(addressees))),
    }


def _of_channel(lines, line):
    earlier = before(lines, line, MAX_DISTANCE)
    latest = earlier[:30]
    pauses = [scaled(gap) for gap in gaps([line, *latest])]
    is_seldom_foreign = sum("foreign" in each.cues for each in latest) + 1 <= len(latest) / 5
    return {
        "foreign": "foreign" in line.cues and is_seldom_foreign,
        "channel_addressing": _mean([each.addressee is not None for each in earlier]),
        "in_10_minutes": scaled(sum(line.minute - each.minute <= 10 for each in earlier)),
        "in_60_minutes": scaled(sum(line.minute - each.minute <= 60 for each in earlier)),
        "gap_before": first(pauses),
        "seconds_before": latest and scaled(line.second - latest[0].second),
        "clock_has_seconds": any(each.second % 60 != line.second % 60 for each in latest),
        "mean_gap": _mean(pauses),
        "speakers": scaled(len({each.speaker for each in latest})),
        "speaker_changes": _mean([a.speaker != b.speaker for a, b in pairwise([line, *latest])]),
        "channel_rarity": _mean([each.rarity for each in latest]),
    }


def _mean(values):
    return sum(values) / (len(values) or 1)
