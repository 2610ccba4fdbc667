"""Works out what one channel's changes mean for all the derived tables."""

from unbraid.core.message import Assignment
from unbraid.storage import events
from unbraid.storage.derived.activity import update_activity
from unbraid.storage.derived.channel import Change, ChannelView
from unbraid.storage.derived.questions import update_questions
from unbraid.storage.derived.threads import update_threads


def plan_changes(channel: ChannelView, changes: list[Change], with_events: bool) -> None:
    """`changes` must be in order of number. Nothing is written until the view is flushed."""
    update_activity(channel, changes)
    causes = update_threads(channel, changes) + update_questions(channel, changes)
    if with_events:
        channel.write(events.queue, causes)


def inputs_of(link: Assignment) -> object:
    """Return the parts of a link that the tables depend on. Most writes change only its stage."""
    return link.parent, link.thread, link.confidence, link.clock
