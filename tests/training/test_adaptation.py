import json
from random import Random

import numpy as np
import pytest
from msgspec.structs import replace

from tests.chat import as_jsonl, random_chat, said
from tests.cli.command import unbraid
from tests.threads.shed import linked
from unbraid import InputError
from unbraid.evaluation.partial_labels import PartialLabel, read_partial_labels
from unbraid.formats.labels.annotations import read_labelled
from unbraid.runtime.engine import link_all
from unbraid.scoring.models import load_model
from unbraid.storage.corrections import set_parent
from unbraid.training.examples import record


def test_replies_threads_and_corrections_are_labels_and_are_hidden(store, database):
    stated = [
        {},
        {},
        *[{"reply_to": "0", "in_thread": True}] * 2,
        {"reply_to": "1"},
        {"reply_to": "99"},
        {},
        {},
    ]
    chat = zip(linked([("ana", "hi", None)] * 8), stated, strict=True)
    store.add([replace(each, message=replace(each.message, **fields)) for each, fields in chat])
    set_parent(store.database, 7, None)
    set_parent(store.database, 8, 2)
    (log,) = read_partial_labels(database)
    assert log.labels == {
        2: PartialLabel({0}, False),
        3: PartialLabel({0, 2}, False),
        4: PartialLabel({1}, False),
        6: PartialLabel({6}, True),
        7: PartialLabel({1}, True),
    }
    assert not any(each.reply_to or each.in_thread for each in log.messages)


def test_gitter_and_annot_files_give_threads_in_order_of_time(tmp_path):
    (tmp_path / "a.annot").write_text(
        "T1 0 ana :  hi\nT-1 5 bo *  entered\nT2 9 cy :  yo\nT1 9 bo *  waves\n"
    )
    one, two = "[2017-01-01 10:00:00] <ana> a\nb\n", "9 [2017-01-01T10:02:00] <bo> d\n"
    rule = "-" * 70 + "\n"
    (tmp_path / "b.txt").write_text(f"{one}{two}{rule}[2017-01-01 10:01:00] <cy> c\n{two}{rule}")
    annot, gitter = read_labelled(tmp_path)
    assert annot.links == {(0, 0), (1, 1), (2, 2), (0, 3)}
    assert [each.kind for each in annot.messages] == ["message", "system", "message", "action"]
    assert [each.text for each in gitter.messages] == ["a\nb", "c", "d"]
    assert (gitter.links, gitter.threads_only) == ({(0, 0), (1, 1), (0, 2)}, True)


def habitual(count):
    """A channel where "noted" answers the message before last, half the time as a stated reply."""
    random = Random(0)
    for start in range(0, count, 4):
        for step, text in enumerate(["status one", "status two", "status three", "noted"]):
            marked = step == 3 and random.random() < 0.5
            number, speaker = start + step, f"nick{(start + step) % 23}"
            yield said(
                number, speaker, text, 20 * number, reply_to=str(number - 2) if marked else None
            )


def test_adapting_learns_a_channels_habit_and_still_starts_threads(torch, model, tmp_path):
    (export := tmp_path / "chat.jsonl").write_text(as_jsonl(habitual(1600)))
    printed = unbraid("train", export, "--from", "default", "--out", tmp_path / "m").stdout
    about = json.loads((tmp_path / "m" / "model.json").read_text())["about"]
    assert about["after"]["right_parent"] > about["before"]["right_parent"] + 30
    assert f"{about['after']['right_parent']:.1f}% after" in printed

    chat = [replace(each, reply_to=None) for each in habitual(400)]
    before, after = (
        sum(a.final and a.parent is None for a in link_all(chat, each, each.deadline))
        for each in (model, load_model(tmp_path / "m"))
    )
    assert before / 2 <= after <= 2 * before


def test_a_log_recorded_in_chunks_gives_the_same_inputs_as_whole(torch, model, monkeypatch):
    from unbraid.training import adaptation

    chat = list(random_chat(1200, replies=False))
    whole = record(chat, model.weights, model.deadline)
    monkeypatch.setattr(adaptation, "_CHUNK", 900)
    in_chunks = list(adaptation._recorded(chat, model.weights))
    assert [position for position, _ in in_chunks] == list(whole)
    for position, seen in in_chunks:
        assert np.array_equal(seen.fixed, whole[position].fixed)
        if position < 900:  # after that, the links before it were decoded from another start
            assert np.array_equal(seen.features(-1), whole[position].features(-1))


def test_adapting_reports_no_gain_and_too_few_labels(torch, tmp_path, capsys):
    from unbraid.cli.adapt import adapt

    def plain(count):
        for n in range(0, count, 2):
            yield said(n, f"asker{n}", "how do I fire this?", 600 * n)
            yield said(n + 1, "bo", f"asker{n}: slowly", 600 * n + 9, reply_to=str(n))

    (export := tmp_path / "chat.jsonl").write_text(as_jsonl(plain(60)))
    adapt("default", [str(export)], tmp_path / "m", 0)
    assert "no better" in capsys.readouterr().out
    export.write_text(as_jsonl(plain(10)))
    with pytest.raises(InputError, match="needs 20 labels, and the data has 5"):
        adapt("default", [str(export)], tmp_path / "m", 0)
