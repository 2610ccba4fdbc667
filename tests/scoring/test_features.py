import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.chat import babble, said
from unbraid.core.window import LINK
from unbraid.scoring.default.compiled import HORIZON, names
from unbraid.scoring.default.network import as_matrix
from unbraid.scoring.default.notes import Reader
from unbraid.scoring.default.pairs import MAX_CANDIDATES, PAIR, describe_pairs
from unbraid.scoring.default.threads import GRAPH, describe_graph
from unbraid.scoring.default.traits import TRAITS


def read(model, messages):
    reader = Reader(model.weights.idf, 2000)
    for message in messages:
        reader.read(message, max(message.time.timestamp(), 0))
    return reader


def lines(*script):
    for number, line in enumerate(script):
        speaker, _, text = line.lstrip("=").partition(" ")
        yield said(number, speaker, text, kind="system" if line[0] == "=" else "message")


def pairs_of_last(model, messages):
    """The last message's PAIR records, by distance."""
    rows = read(model, messages).rows.records
    distances, pairs, _ = describe_pairs(rows, len(rows) - 1, model.weights.idf)
    return dict(zip(distances.tolist(), pairs, strict=True))


@pytest.mark.parametrize(
    ("author", "text", "kind"),
    [
        ("quillfen", "quillfen: try again", "leading"),
        ("Quillfen_", "QUILLFEN, try again", "leading"),
        ("quillfen", "@quillfen try again", "leading"),
        ("quillfen", "!paste | quillfen", "leading"),
        ("Ana Lopez", "@Ana Lopez try again", "leading"),
        ("ёжик", "Ёжик: привет", "leading"),
        ("小明", "小明\uff1a再试一次", "leading"),
        ("quillfen", "I think quillfen is right", "inline"),
        ("quillfen", "quillf: try again", "fuzzy"),
        ("quillfen", "try again quilflen", "fuzzy"),
        ("help", "can you help me", "common"),
        ("help", "help: try again", "leading"),
        ("quillfen", "try again", None),
    ],
)
def test_each_kind_of_mention_is_told_apart(model, author, text, kind):
    pair = pairs_of_last(model, [said(0, author), said(1, "bo", text)])[1]
    kinds = [k for k in ("leading", "inline", "fuzzy", "common") if pair[f"names_author_{k}"]]
    assert kinds == ([kind] if kind else [])


@pytest.mark.parametrize(
    ("one", "other", "shared"),
    [
        ("窑的温度是多少", "温度太高了", 1),
        ("भट्ठी गरम है", "भट्ठी ठंडी", 1),
        ("печь горячая", "Печь", 1),
        ("भट्ठी", "मिट्टी", 0),
    ],
)
def test_words_count_in_any_script(model, one, other, shared):
    pair = pairs_of_last(model, [said(0, "ana", one), said(1, "bo", other)])[1]
    assert pair["shared_words"] == pytest.approx(np.log1p(shared) / 4)


def test_a_script_is_foreign_only_in_a_channel_that_seldom_uses_it(model):
    def is_foreign(usual):
        return read(model, lines(*[f"ana {usual}"] * 20, "bo привет")).traits.records[-1]["foreign"]

    assert (is_foreign("hello"), is_foreign("печь")) == (1, 0)


def test_a_person_is_followed_through_a_change_of_nick(model):
    before = ["quillfen hello", "=quillfen is now known as tarvik"]
    assert pairs_of_last(model, lines(*before, "tarvik so"))[2]["same_speaker"]
    assert not pairs_of_last(model, lines(*before, "quillfen so"))[2]["same_speaker"]
    for nick in ("quillfen", "tarvik"):
        assert pairs_of_last(model, lines(*before, f"bo {nick}: hi"))[2]["names_author_leading"]


def test_candidates_are_the_last_fifty_spoken_and_a_few_likely_older_ones(model):
    crowd = [f"n{number} noise" for number in range(100)]
    script = ["osmund hm", "quillfen so", "bo yes", *crowd, "=cy has joined", "bo quillfen: well"]
    assert list(pairs_of_last(model, lines(*script))) == [0, *range(2, 52), 102, 103]


def test_pair_features_agree_with_a_plain_statement_of_them(model):
    rows = read(model, babble(400, replies=False)).rows.records
    idf = model.weights.idf
    for at in np.flatnonzero(rows["spoken"])[::7]:
        distances, pairs, _ = describe_pairs(rows, at, idf)
        row, horizon = rows[at], rows[max(at - HORIZON, 0) : at]
        for distance, pair in zip(distances[1:], pairs[1:], strict=True):
            candidate, since = rows[at - distance], rows[at - distance + 1 : at]
            since = since[since["spoken"]]
            words = [set(each["words"][: each["word_count"]]) for each in (row, candidate)]
            square = [sum(idf[w % len(idf)] ** 2 for w in s) for s in (*words, words[0] & words[1])]
            by_author = horizon[horizon["speaker"] == candidate["speaker"]]
            counts = {
                "turns": len(since) + 1,
                "author_sent_since": sum(since["speaker"] == candidate["speaker"]),
                "speaker_sent_since": sum(since["speaker"] == row["speaker"]),
                "times_author_to_speaker": sum(by_author["addressee"] == row["speaker"]),
                "shared_words": len(words[0] & words[1]),
            }
            for name, count in counts.items():
                assert pair[name] == pytest.approx(np.log1p(count) / 4), name
            cosine = square[2] and square[2] / np.sqrt(square[0] * square[1])
            assert pair["cosine"] == pytest.approx(cosine, rel=1e-5)


def test_graph_features_see_the_thread_before_and_the_replies_after(model):
    script = ["quillfen why?", "osmund hello", "tarvik because", "quillfen oh", "tarvik yes"]
    rows, idf = read(model, lines(*script)).rows.records, model.weights.idf
    links = np.array([(0, 0, 1), (1, 0, 1), (0, 2, 1), (3, 0, 0), (3, 1, 0)], LINK)
    distances, _, cosines = describe_pairs(rows, 3, idf)
    itself, because, hello, why = describe_graph(rows, links, 3, distances, cosines, idf)
    for name in ("speaker_started", "opened_asking", "followers_from_thread"):
        assert (because[name], why[name], hello[name], itself[name]) == (1, 1, 0, 0), name
    for name in ("latest_in_thread", "it_answered_speaker", "author_answers_it"):
        assert (because[name], why[name]) == (1, 0), name
    assert why["replies_by_others"] > 0
    assert itself["later_replies"] > 0


@given(st.lists(st.tuples(st.text(max_size=4), st.text(), st.booleans()), min_size=1, max_size=9))
def test_any_text_gives_features_that_are_finite_and_never_negative(model, script):
    messages = [
        said(number, speaker, text, kind="message" if spoken else "system")
        for number, (speaker, text, spoken) in enumerate([*script, (*script[0][:2], True)])
    ]
    reader = read(model, messages)
    distances, pairs, _ = describe_pairs(reader.rows.records, len(script), reader.idf)
    assert len(distances) <= MAX_CANDIDATES
    for features in map(as_matrix, (reader.traits.records, pairs)):
        assert np.isfinite(features).all()
        assert (features >= 0).all()


def test_no_name_is_used_for_two_features():
    every = [*names(TRAITS), *names(PAIR), *names(GRAPH)]
    assert len(every) == len(set(every))
