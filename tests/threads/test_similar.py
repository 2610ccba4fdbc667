from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from zlib import crc32

import huggingface_hub
import numpy as np
import pytest
from sqlalchemy import text as sql

from tests.chat import said
from tests.databases import on_both, on_postgresql
from tests.servers.process import missing
from unbraid.core.errors import InputError
from unbraid.core.message import Assignment, ChannelKey, Stage, StoredMessage
from unbraid.questions.model import AFTER
from unbraid.questions.search_text import MAX_CHARACTERS, search_text
from unbraid.questions.terms import terms_of
from unbraid.storage import similar
from unbraid.threads import similar as finding
from unbraid.threads.similar import SimilarFinder

HELP, OTHER = ChannelKey("irc", "#help"), ChannelKey("slack", "#help")
ASKED = {
    1: "why does my glaze crack after the kiln cools?",
    2: "which wheel is good for a beginner with a small flat?",
    3: "how do I recycle clay that has dried out?",
    4: "где купить глину для гончарного круга?",
    5: "请问釉料为什么会开裂",
    6: "qual é a temperatura de queima da cerâmica?",
}


def write(store, texts, key=HELP):
    with store.database.writing() as connection:
        similar.write_texts(connection, key, texts)


def numbers(finder, text, channels=None, limit=5, before=None):
    return [match.number for match in finder.find(text, channels, limit, before)]


def index_all(finder):
    while finder.index_some():
        pass


class FakeEncoder:
    """Sums a random vector for each word. It knows that an oven is a kiln."""

    def __init__(self, _):
        pass

    def encode(self, texts):
        seeds = [[crc32(w.encode()) for w in t.replace("oven", "kiln").split()] for t in texts]
        sums = [sum(np.random.default_rng(s).normal(size=384) for s in each) for each in seeds]
        return np.array(sums) / np.linalg.norm(sums, axis=1, keepdims=True)


@pytest.fixture
def meaning():
    if not find_spec("faiss"):
        missing("the 'semantic' extra is not installed")
    from unbraid.threads import meaning

    return meaning


@pytest.fixture
def words(store):
    write(store, ASKED)
    return SimilarFinder(store.database, "none")


@pytest.fixture
def encoded(store, words, meaning, monkeypatch):
    monkeypatch.setattr(meaning, "SentenceEncoder", FakeEncoder)
    finder = SimilarFinder(store.database, "auto")
    index_all(finder)
    return finder


def chat_of(*lines):
    messages = (said(number, speaker, text) for number, (_, speaker, text) in enumerate(lines))
    return [
        StoredMessage(int(each.id), Assignment(each, None, line[0], 1, "", Stage.FINAL, 0))
        for each, line in zip(messages, lines, strict=True)
    ]


def test_a_likely_question_is_indexed_with_its_askers_next_lines_and_then_the_replies():
    chat = chat_of(
        ("a", "ana", "@bo my glaze cracks https://example.org/mug.png"),
        ("a", "bo", "that is crazing"),
        ("b", "ana", "lunch?"),
        ("a", "ana", "at cone 6"),
    )
    assert search_text(chat, 0, 0.1) == "my glaze cracks at cone 6 that is crazing"
    assert search_text(chat, 0, 0.001) is None


def test_an_indexed_text_is_bounded_and_never_empty():
    chat = chat_of(*(("a", "ana", f"w{number}") for number in range(AFTER + 5)))
    assert search_text(chat, 1, 1).split() == [f"w{n}" for n in range(1, AFTER + 2)]
    assert len(search_text(chat_of(("a", "ana", "clay " * 9999)), 0, 1)) == MAX_CHARACTERS
    assert search_text(chat_of(("a", "ana", "@bo")), 0, 1) is None


def test_terms_ignore_case_accents_and_endings_and_keep_words_whole():
    assert terms_of("Glazes CRACKING cerâmica") == terms_of("glaze cracked, ceramicas")
    assert terms_of("मिट्टी 釉料开 cone6") == ["मिट्टी", "釉料", "料开", "cone6"]


@on_both
def test_words_find_a_rewording_in_any_language_and_nothing_unrelated(words):
    assert numbers(words, "Cracking glazes: what causes them?") == [1]
    assert numbers(words, "Где продают глину для гончарных работ") == [4]
    assert numbers(words, "釉料开裂") == [5]
    assert numbers(words, "temperaturas para ceramica") == [6]
    assert numbers(words, "how do I bake bread that is soft?") == []


@on_both
@pytest.mark.parametrize("others", [20, 2500])
def test_a_rare_word_counts_for_more_than_a_common_one(store, words, others):
    write(store, {10: "bentonite mix"} | {n: f"bucket mix{n}" for n in range(11, 11 + others)})
    assert numbers(words, "bucket bentonite")[0] == 10


@on_both
def test_common_words_find_the_text_that_has_them_together(store, words):
    pairs = ("slip trim", "trim foot", "foot slip")
    write(store, {n: pairs[n % 3] for n in range(10, 9000)})
    write(store, {8000: "slip trim foot"})
    assert numbers(words, "foot slip trim")[0] == 8000


@on_both
def test_a_query_has_no_operators(words):
    assert numbers(words, "glaze\" NOT crack* & !kiln | (') NEAR %s :x \\ \x00 \ud800") == [1]
    assert numbers(words, "?! *") == []


def test_empty_text_is_refused_and_long_text_is_cut(words):
    with pytest.raises(InputError, match="give the text"):
        words.find(" \n", None, 5)
    assert numbers(words, "the " * 100 + "glaze crack") == [1]
    assert numbers(words, "the " * finding.MAX_CHARACTERS + "glaze crack") == []


@on_both
@pytest.mark.parametrize("kind", ["words", "encoded"])
def test_channels_and_before_apply_ahead_of_every_cut_off(store, kind, request, monkeypatch):
    for name in ("_FETCHED", "_BY_WORDS", "_BY_MEANING"):
        monkeypatch.setattr(finding, name, 3)
    finder = request.getfixturevalue(kind)
    query = "kiln" if kind == "words" else "oven"
    write(store, dict.fromkeys(range(10, 30), "kiln"))
    write(store, {50: "kiln kiln door"}, OTHER)
    index_all(finder)
    assert numbers(finder, query, [OTHER], limit=1) == [50]
    assert 50 not in numbers(finder, query, [HELP], limit=99)
    assert numbers(finder, query, [HELP, OTHER], limit=1, before=11) == [10]
    assert numbers(finder, query, []) == []


@on_both
@pytest.mark.parametrize("kind", ["words", "encoded"])
def test_only_a_specific_and_nearly_equal_question_is_close(store, kind, request):
    finder = request.getfixturevalue(kind)
    write(store, {9: "any ideas"})
    index_all(finder)
    queries = ASKED[1], "why does my glaze run after the kiln heats?", "any ideas"
    best = [finder.find(query, None, 1)[0] for query in queries]
    assert [(each.number, each.is_close) for each in best] == [(1, True), (1, False), (9, False)]


@on_both
def test_only_a_changed_text_loses_its_vector_and_words_still_find_it(store, encoded):
    write(store, {1: ASKED[1], 2: "where can I buy cobalt oxide?", 3: None, 7: None})
    assert encoded.unindexed() == 1
    assert numbers(encoded, "cobalt oxide") == [2]
    assert numbers(encoded, ASKED[2]) == numbers(encoded, ASKED[3]) == []


@on_both
def test_the_newest_texts_are_encoded_first(store, encoded, monkeypatch):
    monkeypatch.setattr(finding, "_BATCH", 2)
    write(store, dict.fromkeys((10, 11, 12), "kiln"))
    assert (encoded.index_some(), encoded.unindexed()) == (2, 1)
    assert numbers(encoded, "oven") == [12, 11]


@on_both
def test_a_text_that_changes_while_it_is_encoded_gets_no_vector(store, encoded, monkeypatch):
    read = similar.unencoded

    def read_and_change(*arguments):
        texts = read(*arguments)
        write(store, {10: "wheel", 11: None})
        return texts

    write(store, {10: "kiln", 11: "kiln", 12: "kiln"})
    monkeypatch.setattr(similar, "unencoded", read_and_change)
    assert encoded.index_some() == 1
    assert numbers(encoded, "oven") == [12]


@on_postgresql
def test_indexing_does_not_wait_for_a_commit_that_is_erasing_a_text(store, encoded):
    write(store, {10: "kiln", 11: "kiln"})
    with store.database.writing() as connection:
        similar.write_texts(connection, HELP, {10: None})
        assert encoded.index_some() == 1


@on_both
@pytest.mark.parametrize("name", ["a", "z"])
def test_another_encoders_vectors_are_ignored_and_replaced(store, encoded, name, monkeypatch):
    write(store, {10: "kiln"})
    index_all(encoded)
    monkeypatch.setattr(finding, "ENCODER", name)
    assert (encoded.unindexed(), numbers(encoded, "oven")) == (len(ASKED) + 1, [])
    index_all(encoded)
    assert (encoded.unindexed(), numbers(encoded, "oven")) == (0, [10])


@on_both
def test_threads_can_share_a_finder(store, encoded):
    write(store, {n: f"mug{n}" for n in range(10, 200)})
    with ThreadPoolExecutor(4) as pool:
        indexing = pool.submit(index_all, encoded)
        found = list(pool.map(lambda text: numbers(encoded, text)[0], [*ASKED.values()] * 5))
    indexing.result()
    assert found == [*ASKED] * 5


def test_erased_text_leaves_the_files(store, encoded):
    def is_on_disk():
        store.database.maintain("PRAGMA wal_checkpoint(TRUNCATE)")
        return b"xyzzy" in store.database.file.read_bytes()

    write(store, {10: "my password is xyzzy"})
    index_all(encoded)
    write(store, {10: None})
    assert is_on_disk()
    similar.purge(store.database)
    assert not is_on_disk()


@on_postgresql
def test_the_planners_statistics_keep_no_text(store, encoded):
    similar.purge(store.database)
    sampled = store.database.read(sql("SELECT attname FROM pg_stats WHERE tablename ~ '^similar'"))
    assert {row.attname for row in sampled} == {"number", "origin", "channel", "encoder"}


def test_without_the_extra_words_alone_are_used(store, words, monkeypatch):
    monkeypatch.setattr(finding, "find_spec", lambda name: name != "faiss")
    finder = SimilarFinder(store.database, "auto")
    assert (finder.unindexed(), finder.index_some(), numbers(finder, "glaze")) == (0, 0, [1])
    with pytest.raises(InputError, match="'auto' or 'none'"):
        SimilarFinder(store.database, "bert")


def test_a_failed_download_is_explained_and_words_still_work(store, words, meaning, monkeypatch):
    def fail(*_, **__):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fail)
    finder = SimilarFinder(store.database, "auto")
    with pytest.raises(InputError, match="cannot download"):
        finder.index_some()
    assert numbers(finder, "glaze") == [1]


@pytest.mark.slow
def test_the_real_encoder_finds_a_question_in_other_words(store, words, meaning):
    finder = SimilarFinder(store.database, "auto")
    index_all(finder)
    query = "Best starter pottery turntable when living in a tiny apartment"
    assert (numbers(words, query), numbers(finder, query)[0]) == ([], 2)
    assert numbers(finder, "¿Cómo reciclo la arcilla que se ha secado?")[0] == 3
    assert numbers(finder, "Who won the battle of Waterloo?") == []


@pytest.mark.slow
def test_the_encoder_agrees_with_transformers(torch, meaning):
    from transformers import AutoModel, AutoTokenizer

    from unbraid.scoring.hub import REVISIONS, SENTENCES, file_of

    encoder, texts = meaning.SentenceEncoder(SENTENCES), list(ASKED.values())
    tokens = AutoTokenizer.from_pretrained(SENTENCES, revision=REVISIONS[SENTENCES])
    model = AutoModel.from_pretrained(file_of(SENTENCES, "config.json").parent).float()
    with torch.no_grad():
        first = model(**tokens(texts, padding=True, return_tensors="pt")).last_hidden_state[:, 0]
    expected = torch.nn.functional.normalize(first).numpy()
    np.testing.assert_allclose(encoder.encode(texts), expected, atol=2e-3)
