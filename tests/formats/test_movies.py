import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.cli.command import unbraid
from unbraid import InputError
from unbraid.evaluation.metrics import threads_of
from unbraid.formats.labels.annotations import read_labelled


def line(speaker, label):
    return {"speaker": speaker, "utterance": f"I am {speaker}", "label": label}


DIALOGUES = [[line("A", 0), line("B", 1), line("É", 0), line("A", 0)], [], [line("C", 5)]]


def test_each_line_answers_the_last_of_its_thread(tmp_path):
    (path := tmp_path / "dev.json").write_text(json.dumps(DIALOGUES))
    first, second = read_labelled(path)
    assert (first.name, second.name) == ("dev.0", "dev.2")
    assert first.links == {(0, 0), (1, 1), (0, 2), (2, 3)}
    assert [(each.speaker, each.text) for each in second.messages] == [("C", "I am C")]


def test_it_reads_the_same_as_people_save_it(tmp_path):
    (path := tmp_path / "dev.json").write_text(json.dumps(DIALOGUES))
    clean = read_labelled(path)
    text = json.dumps(DIALOGUES, indent=2, ensure_ascii=False).replace(
        '"label": 0', '"Label": "0"', 1
    )
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert read_labelled(path) == clean


@given(st.lists(st.integers(0, 3), min_size=1))
def test_the_links_give_back_the_labelled_threads(tmp_path_factory, labels):
    path = tmp_path_factory.getbasetemp() / "any.json"
    path.write_text(json.dumps([[line("A", label) for label in labels]]))
    threads = threads_of(read_labelled(path)[0].links)
    pairs = {(threads[number], label) for number, label in enumerate(labels)}
    assert len(pairs) == len(set(labels)) == len(set(threads.values()))


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b'[[{"speaker": "A", "label": 0}]]', 'dialogue 1, line 1: "utterance": Field required'),
        (b'[{"speaker": "A"}]', "dialogue 1: not a list of dialogues"),
        (b"[[", "EOF while parsing"),
        (b"[" * 5000, "recursion limit"),
        (b"[[]]", "no dialogues"),
        ("[]".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_bad_file_is_refused_with_the_place(tmp_path, content, reason):
    (path := tmp_path / "dev.json").write_bytes(content)
    with pytest.raises(InputError, match=reason):
        read_labelled(path)


def test_evaluate_scores_its_threads_and_not_its_links(tmp_path):
    (path := tmp_path / "dev.json").write_text(json.dumps(DIALOGUES))
    figures = json.loads(unbraid("evaluate", path, "--model", "previous", "--json").stdout)
    assert figures["one_to_one"] == 80
    assert "link_f1" not in figures
