"""The features of the partial-reply graph, before the message and after it."""

import math

from tests.scoring.plain.lines import (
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
from tests.scoring.plain.meaning import closeness, closeness_of


class Graph:
    """The graph around `line`. A line's parent is itself for a start, or None if out of reach."""

    def __init__(self, lines, parents, threads, line):
        self.lines, self.parents, self.threads, self.line = lines, parents, threads, line
        self.recent, self.echo = before(lines, line, RECENT), echoes(lines, line)
        self.own_last = first(by(line.speaker, self.recent))
        self.later = [each for each in lines[line.at + 1 : line.at + 21] if each.spoken]
        self.followers = [each for each in self.later if self._follows(each)]

    def features(self, chosen):
        """Return the features of the message itself (others are 0), then of each candidate."""
        common = self._of_own_last() | self._of_speaker_later() | self._of_next()
        return [common] + [
            common
            | self._of_thread(self.threads[candidate])
            | self._of_thread_later(self.threads[candidate])
            | self._of_place(candidate)
            | self._of_author_later(candidate)
            for candidate in chosen
        ]

    def _follows(self, later):
        parent = self.parents[later]
        if parent is None or not self.line.at <= parent.at < later.at:
            return False
        return parent is self.line or self._follows(parent)

    def _starts(self, line):
        return self.parents[line] is line

    def _since(self, line):
        return self.lines[line.at + 1 : self.line.at]

    def _replies(self, line, among):
        return [each for each in among if self.parents[each] is line]

    def _answered(self, line):
        """Return whom the line answered, if its parent is recent."""
        parent = self.parents[line]
        if parent in (None, line) or self.line.at - parent.at > RECENT:
            return "nobody"
        return parent.speaker

    def _last_thread(self, person):
        return self.threads.get(first(by(person, self.recent)))

    def _of_own_last(self):
        last = self.own_last
        replies = self._replies(last, self._since(last)) if last else []
        return {
            "speakers_last_started": last and self._starts(last),
            "speakers_last_replies": 2 * scaled(len(replies)),
        }

    def _of_thread(self, thread):
        """Only a thread's recent messages count. If it has none, all its features are 0."""
        line, speaker, addressee = self.line, self.line.speaker, self.line.addressee
        members = [each for each in self.recent if self.threads[each] == thread]
        if not members:
            return {}
        latest, oldest, own = members[0], members[-1], by(speaker, members)
        starters_last = by(oldest.speaker, members)[0]
        since = self.recent[: self.recent.index(latest)]
        cosines = [cosine(line, each) for each in members]

        def enters(member):
            previous = [e for e in by(member.speaker, self.recent) if e.at < member.at]
            return first(previous) not in members

        return {
            "size": scaled(len(members)),
            "age": scaled(line.at - oldest.at),
            "participants": scaled(sum(map(enters, members))),  # one who comes back counts again
            "near_last_activity": nearness(line, members),
            "minutes_quiet": scaled(line.minute - latest.minute),
            "longest_wait": scaled(max(gaps(members), default=0)),
            "threads_since": scaled(sum(map(self._starts, since))),
            "holds_channels_last": not since,
            "holds_speakers_last": self.own_last in members,
            "holds_addressees_last": first(by(addressee, self.recent)) in members,
            "holds_mentioned": bool(by(line.second_named, members)),
            "speaker_started": self._starts(oldest) and oldest.speaker == speaker,
            "addressee_started": self._starts(oldest) and oldest.speaker == addressee,
            "opened_asking": self._starts(oldest) and oldest.asks,
            "opened_with_question": self._starts(oldest) and oldest.acts["question_if_start"],
            "thread_meaning": closeness_of([line], members[:8]),
            "best_meaning": max(closeness(line, each) for each in members[:8]),
            "later_thread_meaning": line.meaning.any()
            and closeness_of([line, *self.later[:8]], members[:8]),
            "speaker_spoke_last": latest.speaker == speaker,
            "last_closes": latest.closes,
            "last_asks": latest.asks,
            "last_to_speaker_here": latest.addressee == speaker,
            "speaker_closed": own and own[0].closes,
            "starter_closed": starters_last is not oldest and starters_last.closes,
            "by_speaker": scaled(len(own)),
            "by_addressee": scaled(len(by(addressee, members))),
            "to_speaker": scaled(len(to(speaker, members))),
            "to_addressee": scaled(len(to(addressee, members))),
            "best_cosine": max(cosines),
            "summed_cosine": math.log1p(sum(cosines)),
            "summed_echo": math.sqrt(sum(self.echo[each] for each in members)),
        }

    def _of_place(self, candidate):
        line, author, last = self.line, candidate.speaker, self.own_last
        since, answered = self._since(candidate), self._answered(candidate)
        replies, is_another = self._replies(candidate, since), last not in (None, candidate)
        return {
            "latest_in_thread": all(self.threads[e] != self.threads[candidate] for e in since),
            "starts_thread": self._starts(candidate),
            "replies": scaled(len(replies)),
            "replies_by_others": scaled(sum(each.speaker != author for each in replies)),
            "speaker_answered_it": bool(by(line.speaker, replies)),
            "it_answered_speaker": answered == line.speaker,
            "it_answered_addressee": answered == line.addressee,
            "it_answered_own": answered == author,
            "it_answered_speakers_last": is_another and self.parents[candidate] is last,
            "speakers_last_answered_it": is_another and self.parents[last] is candidate,
            "speakers_last_answered_author": last and self._answered(last) == author,
        }

    def _of_speaker_later(self):
        line, speaker, later = self.line, self.line.speaker, self.later
        replies, goes_on = self._replies(line, later), first(by(speaker, later))
        meanwhile = to(speaker, later[: later.index(goes_on)] if goes_on else later)
        newcomers = [
            e for e in meanwhile if self._last_thread(e.speaker) != self._last_thread(speaker)
        ]
        return {
            "later_seen": scaled(len(later)),
            "later_minutes": later and scaled(later[-1].minute - line.minute),
            "later_replies": 2 * scaled(len(replies)),
            "later_replies_by_others": 2 * scaled(sum(e.speaker != speaker for e in replies)),
            "reply_cosine": max((cosine(line, each) for each in replies), default=0),
            "later_to_speaker": 2 * scaled(len(meanwhile)),
            "later_newcomers_to_speaker": 2 * scaled(len(newcomers)),
            "speaker_goes_on": nearness(line, by(speaker, later)),
            "speaker_goes_on_following": goes_on in self.followers,
            "speaker_goes_on_addressing": goes_on and goes_on.addressee is not None,
            "speaker_goes_on_at_once": goes_on and goes_on.minute == line.minute,
            "speaker_goes_on_asking": goes_on and goes_on.asks,
            "speaker_goes_on_with_question": goes_on and goes_on.acts["reads_as_question"],
        }

    def _of_next(self):
        following = first(self.later)
        return {
            "next_seconds": following and scaled(following.second - self.line.second),
            "next_reads_as_start": following and following.acts["reads_as_start"],
            "next_reads_as_reply": following and following.acts["reads_as_reply"],
            "next_reads_as_answer": following and following.acts["reads_as_answer"],
            "later_meaning": closeness_of([self.line], self.later[:8]),
        }

    def _of_author_later(self, candidate):
        line, speaker, author = self.line, self.line.speaker, candidate.speaker
        ours, theirs = by(speaker, self.later), by(author, self.later)
        our_next, their_next = first(addressing(ours)), first(theirs)
        replies, accepting = self._replies(candidate, self.later), {"opens_ok", "opens_yes_no"}
        return {
            "author_speaks_later": nearness(line, theirs),
            "author_follows": bool(by(author, self.followers)),
            "author_answers_it": bool(self._replies(line, theirs)),
            "author_addresses_speaker": nearness(line, to(speaker, theirs)),
            "author_addresses_third": their_next and their_next.addressee not in (None, speaker),
            "author_next_accepts": their_next and bool(their_next.cues & {"thanks", *accepting}),
            "author_next_asks": their_next and their_next.asks,
            "author_next_cosine": their_next and cosine(line, their_next),
            "author_next_starts": their_next and self._starts(their_next),
            "author_next_answers_candidate": their_next in replies,
            "speaker_addresses_author": nearness(line, to(author, ours)),
            "speaker_addresses_third": our_next and our_next.addressee != author,
            "candidate_answered_later": bool(replies),
            "candidate_answered_later_by_speaker": bool(by(speaker, replies)),
            "follower_cosine": max((cosine(e, candidate) for e in self.followers), default=0),
        }

    def _of_thread_later(self, thread):
        line, speaker = self.line, self.line.speaker
        apart = [each for each in self.later if each not in self.followers]
        inside = [each for each in apart if self.threads[each] == thread]
        our_next, to_speaker = first(by(speaker, apart)), to(speaker, self.later)
        others_following = [each for each in self.followers if each.speaker != speaker]
        from_it = [each for each in self.later if self._last_thread(each.speaker) == thread]
        to_it = [each for each in self.later if self._last_thread(each.addressee) == thread]
        return {
            "thread_goes_on": 2 * scaled(len(inside)),
            "later_cosine": max((cosine(line, each) for each in inside), default=0),
            "speaker_joins_thread": our_next in inside,
            "speaker_joins_other": our_next and our_next not in inside,
            "speaker_addresses_thread": nearness(line, by(speaker, to_it)),
            "followers_from_thread": any(each in from_it for each in others_following),
            "followers_from_elsewhere": any(each not in from_it for each in others_following),
            "followers_address_thread": any(
                each in to_it and each.addressee != speaker for each in self.followers
            ),
            "addressed_from_thread": bool(to(speaker, inside)),
            "thread_addresses_speaker": nearness(line, to(speaker, from_it)),
            "others_address_speaker": nearness(line, [e for e in to_speaker if e not in from_it]),
        }
