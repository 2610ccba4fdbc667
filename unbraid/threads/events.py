"""The JSON form of an event, which is the same on the stream, on a topic and at the webhook."""

from unbraid.core.message import iso
from unbraid.storage import queries
from unbraid.storage.events import Event, Kind
from unbraid.threads.queries import Threads


def describe_event(threads: Threads, event: Event) -> dict[str, object] | None:
    """Describe the event's thread as it is now, or return None if its message has been deleted."""
    if (stored := queries.by_number(threads.database, event.number)) is None:
        return None
    if event.kind is Kind.FINISHED:
        thread = threads.threads_of([stored])[stored.number]
        question = thread.outcome and queries.by_number(threads.database, thread.outcome.number)
    else:
        (thread,), question = threads.about([stored]), stored
    is_its_own = question and thread.outcome and thread.outcome.number == question.number
    answer = threads.answer_of(thread) if is_its_own else None
    return {
        "event": event.kind.value,
        "id": event.id,
        "time": iso(event.time),
        "thread": thread.to_dict(),
        "question": question and question.to_dict(),
        "answer": answer and answer.to_dict(),
    }
