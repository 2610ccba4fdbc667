"""However a channel's logs are cut up and ordered, its history has each message once, in order."""

from datetime import timedelta
from itertools import pairwise
from random import Random

import pytest
from msgspec.structs import replace

from tests.chat import START, random_chat, said
from tests.databases import on_both
from tests.storage.test_derived import every_column, refill, touchy_model  # noqa: F401
from tests.storage.test_lease import lease_on
from unbraid import InputError
from unbraid.config.threads import ThreadSettings
from unbraid.core.delivery import LAST_STAMP, Delivery, Edit
from unbraid.core.message import ChannelKey
from unbraid.formats.reading import NO_ID
from unbraid.runtime import importing
from unbraid.runtime.destination import Destination
from unbraid.runtime.engine import Engine
from unbraid.runtime.importing import Import
from unbraid.storage import numbering, queries
from unbraid.storage.corrections import set_parent
from unbraid.storage.erasure import delete_before, forget
from unbraid.storage.intake import receive
from unbraid.storage.lease import StaleChannelsError
from unbraid.storage.marks import Mark, set_mark
from unbraid.storage.privacy import opt_in
from unbraid.storage.store import Store
from unbraid.threads.queries import Threads

HELP = ChannelKey("", "#help")


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(importing, "_BATCH", 40)
    monkeypatch.setattr(numbering, "_BATCH", 30)


def chat(count, seed=0):
    """Chat in order of time, in which no line is said twice."""
    messages = list(random_chat(count, seed, replies=False))
    times = sorted(message.time for message in messages)
    return [
        replace(message, text=f"{message.text} {n}", time=time + timedelta(seconds=n))
        for n, (message, time) in enumerate(zip(messages, times, strict=True))
    ]


def as_log(messages, skew=0, to_the_minute=False):
    for number, message in enumerate(messages):
        time = message.time + timedelta(seconds=skew)
        time = time.replace(second=0) if to_the_minute else time
        yield replace(message, id=f"{NO_ID}{number}", time=time)


def importer(store, model, trusts_times=False, on_renumbering=lambda *_: None):
    return Import(model, model.deadline, store, lambda key: key, trusts_times, on_renumbering)


def add(store, model, messages, **options):
    adding = importer(store, model, **options)
    list(adding.play("log", messages))
    return adding


def hear(store, model, messages, lease=None):
    """Store and link messages as a daemon does. Its last links are not final."""
    receive(store.database, [Delivery("", messages=list(messages))])
    lease = lease or lease_on(store, [""], [""])
    lease.reset()
    engine = Engine(model, model.deadline, lease)
    engine.add(lease.undecided(None))
    engine.save()
    return engine


def texts(store):
    return [each.message.text for each in store.export() if each.message.channel == "#help"]


@on_both
@pytest.mark.parametrize("seed", range(3))
def test_pieces_in_any_order_make_one_history_with_true_tables(store, model, touchy_model, seed):  # noqa: F811
    random, messages = Random(seed), chat(300, seed)
    cuts = [0, *sorted(random.sample(range(1, 300), 6)), 300]
    pieces = [messages[max(a - random.choice((0, 0, 9)), 0) : b] for a, b in pairwise(cuts)]
    for number, piece in enumerate(random.sample(pieces * 2, 14)):
        add(store, model, piece if seed == 2 else as_log(piece))
        hear(store, model, [said(number, channel="#other")])
        spoken = (e for e in queries.page(store.database, HELP, 9, None, None) if e.message.text)
        set_mark(
            store.database,
            next(e for e in spoken if e.message.kind != "system").number,
            Mark("solved"),
        )
    assert texts(store) == [message.text for message in messages]
    assert all(each.final for each in store.export() if each.message.key == HELP)
    kept = every_column(store)
    refill(store)
    assert every_column(store) == kept


def test_an_import_that_is_cut_off_goes_on_to_the_links_of_an_unbroken_one(store, model, tmp_path):
    messages = chat(400)
    with Store(str(tmp_path / "unbroken.db")) as unbroken:
        add(unbroken, model, as_log(messages))
        expected = list(unbroken.export())
    for _ in range(5):
        next(importer(store, model).play("log", as_log(messages)))
    assert not all(each.final for each in store.export())
    assert add(store, model, as_log(messages)).added == 200
    assert list(store.export()) == expected


def test_making_room_can_be_cut_off_too(store, model):
    def interrupt(done, total):
        raise KeyboardInterrupt

    messages = chat(200)
    add(store, model, as_log(messages[100:]))
    with pytest.raises(KeyboardInterrupt):
        add(store, model, as_log(messages[:100]), on_renumbering=interrupt)
    assert texts(store) == [message.text for message in messages[100:]]
    add(store, model, as_log(messages[:100]))
    assert texts(store) == [message.text for message in messages]


def test_a_new_day_answers_the_day_before(store, model):
    add(store, model, as_log([said(0, "ana", "how do I mend a cracked kiln shelf?")]))
    add(store, model, as_log([said(1, "bo", "ana: you cannot, get a new shelf", 30)]))
    question, answer = store.export()
    assert answer.parent == answer.thread == question.message.id == "2026-03-01T10:00:00/1"


def test_a_line_that_is_said_again_is_stored_again(store, model):
    add(store, model, as_log([said(0, text="ok")] * 2))
    add(store, model, as_log([said(0, text="ok")] * 3))
    add(store, model, as_log([said(0, text="ok", seconds=60)]))
    assert texts(store) == ["ok"] * 4


def test_a_missing_message_is_not_taken_for_its_twin_with_another_id(store, model):
    messages = [said(0), said(1, text="ok"), said(2, text="ok")]
    add(store, model, messages[::2])
    add(store, model, messages)
    assert [each.message for each in store.export()] == messages


@on_both
@pytest.mark.parametrize(("skew", "to_the_minute"), [(0, False), (-20, True), (7, False)])
def test_what_the_bot_heard_is_stored_once(store, model, skew, to_the_minute):
    messages = chat(250)
    heard = messages[50:100] + messages[140:200]
    hear(store, model, heard)
    for added in (140, 0):
        assert add(store, model, as_log(messages, skew, to_the_minute)).added == added
    assert sorted(texts(store)) == sorted(message.text for message in messages)
    stored = [each.message for each in store.export()]
    assert [message for message in stored if "/" not in message.id] == heard
    assert stored[-50].text == messages[200].text
    assert all(each.final for each in store.export())


def test_commands_and_events_that_the_bot_left_out_do_not_renumber_the_channel(store, model, rows):
    hear(store, model, heard := [said(0), said(5, text="bye")])
    extra = [said(1, text="!threads"), said(2, "op", "sets mode +v", kind="system")]
    assert add(store, model, as_log([heard[0], *extra, heard[1]])).left_out == 2
    assert [row.seq for row in rows()] == [1, 2]


@on_both
def test_a_daemon_goes_on_hearing_during_an_import(store, model):
    messages, lease = chat(200), lease_on(store, [""], [""])
    engine = hear(store, model, messages[:5], lease)
    steps = importer(store, model).play("log", as_log(messages[:190]))
    for message in messages[190:194]:
        next(steps)
        with pytest.raises(StaleChannelsError):
            lease.verify()
        engine = hear(store, model, [message], lease)
    list(steps)
    engine = hear(store, model, messages[194:], lease)
    engine.finish()
    engine.save()
    assert texts(store) == [message.text for message in messages]
    assert all(each.final for each in store.export())


def test_a_correction_while_a_batch_is_linked_is_not_overwritten(store, model, monkeypatch):
    messages, drain = chat(60), Engine.drain
    hear(store, model, [replace(each, kind="message") for each in messages[:5]])

    def correct_once(engine):
        monkeypatch.setattr(Engine, "drain", drain)
        set_parent(store.database, 5, 1)

    monkeypatch.setattr(Engine, "drain", correct_once)
    add(store, model, as_log(messages[5:]))
    corrected = list(store.export())[4]
    assert (corrected.parent, corrected.decided_by, len(texts(store))) == ("0", "person", 60)


def test_messages_that_a_killed_daemon_left_unlinked_are_linked_first(store, model):
    receive(store.database, [Delivery("", messages=[said(0), said(1, "bo", "ana: hi")])])
    add(store, model, as_log([said(1, "bo", "ana: hi"), said(2, text="bye")]))
    assert [(each.final, each.parent) for each in store.export()][:2] == [(True, None), (True, "0")]
    assert len(texts(store)) == 3


@on_both
def test_old_numbers_marks_and_search_outlive_renumbering(store, model):
    asking = said(0, "ana", "how do I mend a cracked kiln shelf?", 10**6)
    add(store, model, [asking, said(1, "bo", "ana: get a new shelf", 10**6 + 9)])
    set_mark(store.database, 1, Mark("solved", 2))
    for start in (10**5, 0):
        add(store, model, as_log([said(0, "cy", "good morning", start)]))
    threads = Threads(store, ThreadSettings(encoder="none"))
    thread = threads.find(1)
    assert (thread.id, thread.outcome.answer, thread.outcome.marked) == ("0", "1", True)
    assert thread.number > 2
    assert [hit.thread for hit in threads.search(HELP, "cracked", 5)] == [thread]
    assert set_mark(store.database, 1, Mark("answered", 2)) == thread.number
    assert set_parent(store.database, 2, None) == 1


def test_nothing_that_was_erased_or_deleted_comes_back(store, model):
    messages = [said(n, ("ana", "bo")[n % 2], f"secret {n}", 200 * n) for n in range(8)]
    hear(store, model, messages)
    forget(store.database, "ana", "*")
    receive(store.database, [Delivery("", edits=[Edit("#help", "5", "", LAST_STAMP)])])
    delete_before(store.database, START + timedelta(seconds=300))
    with pytest.warns(UserWarning, match="2 message.* retention"):
        assert add(store, model, as_log([*messages, said(8, "ana", "secret", 2000)])).added == 1
    assert texts(store) == ["", "secret 3", "", "", "", "secret 7", ""]


def test_half_a_line_is_completed(store, model):
    add(store, model, as_log([said(0), said(1, text="the ki")]))
    add(store, model, as_log([said(2)]))
    add(store, model, as_log([said(0), said(1, text="the kiln"), said(2)]))
    assert texts(store) == ["hello", "the kiln", "hello"]


def test_a_stated_reply_finds_a_parent_that_the_bot_stored_under_another_id(store, model):
    hear(store, model, [said("live", seconds=0)])
    add(store, model, [said(0), said(1, "bo", "hi", 10**4, reply_to="0")])
    assert [each.thread for each in store.export()] == ["live", "live"]


@pytest.mark.parametrize("hours", [-8, 5.5])
def test_a_log_in_another_time_zone_is_refused_whole(store, model, hours):
    messages = chat(200)
    hear(store, model, messages[100:])
    with pytest.raises(InputError, match=f"log: .* {abs(hours)} hour.* --timezone"):
        add(store, model, as_log(messages, hours * 3600, to_the_minute=True))
    assert len(texts(store)) == 100


def test_a_second_log_with_no_dates_is_refused(store, model):
    first, second = (replace(said(0, text=text), time=START.replace(1970)) for text in "ab")
    add(store, model, as_log([first]))
    with pytest.raises(InputError, match="it has no dates"):
        add(store, model, as_log([second]))
    assert add(store, model, as_log([first, second])).added == 1


def test_logs_that_overlap_in_one_command_are_stored_once(store, model):
    messages, adding = chat(90), importer(store, model)
    list(adding.play("late", as_log(messages[40:]), last=False))
    list(adding.play("early", as_log(messages[:60])))
    assert texts(store) == [message.text for message in messages]


def test_what_came_before_a_bad_line_is_stored(store, model):
    def messages():
        yield from as_log(chat(50))
        raise InputError("line 51")

    with pytest.raises(InputError, match="line 51"):
        add(store, model, messages())
    assert len(texts(store)) == 50


def test_ids_that_start_again_in_each_file_lose_nothing(store, model):
    days = [
        [said(0, text="morning", seconds=start), said(1, "bo", "hi", start, reply_to="0")]
        for start in (0, 86_400, 2 * 86_400)
    ]
    for log in (days[0], days[1], days[0] + days[1] + days[2], days[2]):
        add(store, model, log)
    stored = list(store.export())
    assert [each.message.time for each in stored] == [m.time for day in days for m in day]
    assert [each.parent for each in stored[1::2]] == [each.message.id for each in stored[::2]]


@pytest.mark.parametrize(("skew", "to_the_minute"), [(1, False), (0, True), (-50, True)])
def test_two_clients_logs_of_one_chat_are_stored_once(store, model, skew, to_the_minute):
    messages = chat(200)
    add(store, model, as_log(messages[:150]))
    add(store, model, as_log(messages[20:], skew, to_the_minute))
    assert texts(store) == [message.text for message in messages]


def test_a_short_line_that_is_said_twice_matches_the_right_copy(store, model):
    words = "is it on?", "yes", "and hot?", "hello", "really?", "yes", "good"
    messages = [said(10 * n, text=text) for n, text in enumerate(words)]
    hear(store, model, messages[3:])
    add(store, model, as_log(messages, skew=1))
    assert texts(store) == list(words)


def test_a_quit_is_not_taken_for_a_join(store, model):
    for text in ("has joined", "has quit"):
        add(store, model, as_log([said(0, text=text, kind="system")]))
    assert len(texts(store)) == 2


def test_what_was_erased_stays_so_after_an_opt_in_though_the_logs_clock_is_ahead(store, model):
    log = [said(n, ("ana", "bo")[n % 2], f"secret {n}", 10**9 + n) for n in range(4)]
    add(store, model, as_log(log))
    forget(store.database, "ana", "*")
    opt_in(store.database, "ana")
    assert add(store, model, as_log(log)).added == 0


def test_a_clock_that_is_minutes_off_and_a_copy_under_another_name_are_pointed_out(store, model):
    add(store, model, as_log(messages := chat(60)))
    with pytest.warns(UserWarning, match="stored already, 5 minutes earlier"):
        add(store, model, as_log(messages, skew=300))
    with pytest.warns(UserWarning, match="#help of typo repeats chat"):
        add(store, model, as_log(replace(each, origin="typo") for each in messages))


def test_two_imports_at_once_store_nothing_twice(store, model):
    messages, first = chat(100), importer(store, model)
    steps = first.play("log", as_log(messages))
    next(steps)
    add(store, model, as_log(messages))
    with pytest.raises(InputError, match="run it again"):
        list(steps)
    assert texts(store) == [message.text for message in messages]


@pytest.mark.parametrize(
    ("origin", "channel", "expected"),
    [
        (None, "HELP", ("libera", "#help")),
        ("Libera", None, ("libera", "#help")),
        ("slack", "general", ("slack", "C1")),
        ("oftc", "#Help", ("oftc", "#help")),
        (None, "Shed", ("logs", "Shed")),
    ],
)
def test_the_flags_find_a_stored_channel_as_people_spell_it(origin, channel, expected):
    titles = {ChannelKey("libera", "#help"): "#help", ChannelKey("slack", "C1"): "#general"}
    assert Destination(origin, channel, titles, ["#help"])(ChannelKey("log-1", "#help")) == expected


def test_one_channel_flag_does_not_join_two_channels():
    Destination(None, "#a", {}, ["#a.2026-01", "#a.2026-02", "march"])
    with pytest.raises(InputError, match="would join #a and #b"):
        Destination(None, "#a", {}, ["#a", "#b"])
    destination = Destination(None, "#a", {}, ["export"])
    destination(ChannelKey("log-1", "one"))
    with pytest.raises(InputError, match="would join one and two"):
        destination(ChannelKey("log-1", "two"))


#: The speaker, text and kind that an older version stored for a line, and those of today.
READINGS = [
    ("ana|first|message", "ana|first\nand more|message"),
    ("Cannot|join #x|action", "|Cannot join #x|system"),
    ("|Topic for #x|system", "|Topic for #x|system"),
    ("bo|has quit IRC|system", "bo|has quit|system"),
    ("ana|has kicked bo from #x|system", "bo|was kicked from #x|system"),
    ("-|ana gives voice to cy|message", "ana|gives voice to cy|system"),
    ("|--> cy has joined #x|system", "cy|has joined #x|system"),
    ("cy|heißt jetzt dee|action", "cy|is now known as dee|system"),
    ("ana|has left the kiln on|system", "ana|has left the kiln on|action"),
    ("bo|last\n--- Log closed|message", "bo|last|message"),
]


def readings():
    return (
        [said(n, *row.split("|")[:2], 0, kind=row.split("|")[2]) for n, row in enumerate(rows)]
        for rows in zip(*READINGS, strict=True)
    )


def test_lines_that_an_older_version_read_differently_are_not_stored_again(store, model):
    old, new = readings()
    add(store, model, as_log(old))
    assert add(store, model, as_log(new)).added == 0
    others = [said(0, "cy", "has quit", 0, kind="system"), said(1, "bo", "quit", 0)]
    assert add(store, model, as_log(others)).added == 2
