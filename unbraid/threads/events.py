"""Says whether an event is still true, and gives the JSON form in which it is sent."""

from unbraid.core.message import iso
from unbraid.storage import queries
from unbraid.storage.events import Event, Kind
from unbraid.threads.queries import Threads


def still_true(threads: Threads, queued: list[Event]) -> list[Event]:
    found = list(queries.by_numbers(threads.database, {each.number for each in queued}).values())
    thread_of, outcomes = threads.threads_of(found), threads.outcomes(found)

    def is_true(event: Event) -> bool:
        if event.kind is Kind.FINISHED:
            thread = thread_of.get(event.number)
            is_first = thread is not None and thread.number == event.number
            return bool(thread and is_first and (thread.is_conversation or thread.outcome))
        needed = {Kind.UNANSWERED: "open", Kind.SOLVED: "solved"}.get(event.kind)
        return event.number in outcomes and needed in (None, outcomes[event.number].status)

    return list(filter(is_true, queued))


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
