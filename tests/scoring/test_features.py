from functools import cache
from itertools import accumulate
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.chat import VOCABULARY, said
from tests.scoring.plain import lines as plain
from tests.scoring.plain.graph import Graph
from tests.scoring.plain.meaning import acts
from tests.scoring.plain.pairs import candidates, pairs
from tests.scoring.plain.traits import traits
from unbraid.core.window import FAR, LINK
from unbraid.questions.phrases import _UNSPACED
from unbraid.scoring.default.cues import _ANYWHERE, _FIRST, BIT
from unbraid.scoring.default.graph import GRAPH, describe_graph
from unbraid.scoring.default.lexicon import act_shapes, as_lexicon
from unbraid.scoring.default.likeness import LIKENESS
from unbraid.scoring.default.meaning import key_of
from unbraid.scoring.default.pairs import MAX_CANDIDATES, PAIR, describe_pairs
from unbraid.scoring.default.rows import RowReader
from unbraid.scoring.default.scales import as_matrix, names
from unbraid.scoring.default.traits import ACTS, STEP, TRAITS
from unbraid.scoring.default.words import IDF_SIZE, encoded, id_of, word_ids

pytestmark = pytest.mark.slow

CUE_WORDS = " ".join((_ANYWHERE | _FIRST).values()).split()
ODD_WORDS = "a_b x/y /etc -v --all $HOME `ls` n=1 - / installing installed печь 窑的温度 窑 भट्ठी"
#: The number of people, the share of system lines, and the usual seconds between lines.
CHANNELS = [(4, 0.05, 20), (15, 0.1, 3), (60, 0.1, 300), (25, 0.6, 10)]


def invented_lexicon():
    """Make a random lexicon, so that no trained model is needed. It lacks some of the words."""
    random = np.random.default_rng(0)
    words = [*VOCABULARY[::2], *CUE_WORDS[::2], "install", "in", "печ", "窑", "温度", "温"]
    keys = np.array(sorted(set(map(key_of, words))), np.uint32)
    parts = {
        name: random.normal(0, 0.05 if name == "fixed" else 0.3, shape).astype(np.float32)
        for name, shape in act_shapes(8).items()
    }
    parts |= {"keys": keys, "vectors": random.integers(-127, 128, (len(keys), 64), np.int8)}
    return as_lexicon(random.integers(20, 256, IDF_SIZE, np.uint8), parts)


LEXICON = invented_lexicon()


def clocks(messages):
    return accumulate((message.time.timestamp() for message in messages), max)


def read(lexicon, messages):
    messages, reader = list(messages), RowReader(lexicon, 2000)
    for message, clock in zip(messages, clocks(messages), strict=True):
        reader.read(message, clock)
    return reader.rows.records


def random_text(random, nicks):
    words = [
        random.choice(random.choices((VOCABULARY, CUE_WORDS, ODD_WORDS.split()), (12, 6, 1))[0])
        for _ in range(random.choice((0, 1, 2, 3, 5, 8, 8, 30)))
    ]
    for _ in range(random.choice((0, 0, 0, 1, 1, 5))):
        words.insert(random.randint(0, len(words)), random.choice(nicks))
    nick = random.choice(nicks)
    leads = [f"{nick}: ", f"{nick}: ", f"@{nick} ", f"{nick[:-1]}, ", "stranger: ", "!", "*", "So "]
    ending = random.choice(["", "", "", "?", "?", ".", "...", ",", "*", "\uff1f"])
    return random.choice(leads + [""] * 6) + " ".join(words) + ending


def random_chat(people, system_share, pace, count=500):
    """A few people say much and the rest little, so that some replies are to long ago."""
    random, seconds, chat = Random(people), 0, []
    everyone = ["kilnbot", *("".join(random.sample("bdgklmnprstv", 6)) for _ in range(people))]
    shares = [1 / rank for rank in range(len(everyone), 0, -1)]
    for number in range(count):
        seconds += random.choices((0, pace, 5 * pace, -pace, 5000, 10**6), (30, 50, 10, 5, 1, 0.1))[
            0
        ]
        speaker, *others = random.choices(everyone, shares, k=3)
        text, kind = random_text(random, others), random.choice(["message"] * 20 + ["action"])
        if random.random() < system_share:
            events = ["has joined", "has quit", f"is now known as {others[0]}"]
            text, kind = random.choices(events, (10, 10, 1))[0], "system"
        elif chat and random.random() < 0.05:
            again = random.choice(chat[-20:])
            speaker, text, kind = again.speaker, again.text, again.kind
        chat.append(said(number, speaker, text, seconds, kind=kind))
    return chat


def random_links(lines, random):
    """Return each line's parent and thread, and the same as the core's array of links."""
    parents, threads, links = {}, {}, np.zeros(len(lines), LINK)
    for line in lines:
        distance = random.choice((0, 0, 1, 1, 1, 1, 2, 2, 3, 5, 9, 30, 120, 300)) * line.spoken
        parents[line] = parent = lines[line.at - distance] if distance <= line.at else None
        threads[line] = threads.get(parent, line.at + 1)
        if distance > min(line.at, plain.MAX_DISTANCE):
            parents[line], distance = None, FAR
        links[line.at] = threads[line], distance, False
    return parents, threads, links


@cache
def channels():
    """Return each random chat as the model's rows and as the plain code's lines."""
    chats = [random_chat(*channel) for channel in CHANNELS]
    both = [(read(LEXICON, chat), plain.read(chat, clocks(chat), LEXICON[0])) for chat in chats]
    for rows, lines in both:
        for row, line in zip(rows, lines, strict=True):
            line.acts = dict(zip(ACTS, row["traits"][-len(ACTS) :] * STEP, strict=True))
    return both


def spoken(step=1):
    for rows, lines in channels():
        yield from ((rows, lines, line) for line in lines[::step] if line.spoken)


def assert_agreement(features, cases, tolerance=5e-4):
    """Each case is a row of compiled values and a dict of plain ones. A missing name means 0."""
    computed, stated = zip(*cases, strict=True)
    assert set().union(*stated) == set(names(features))
    wrong, unvaried = {}, []
    for name, column in zip(names(features), np.array(computed).T, strict=True):
        expected = np.array([each.get(name) or 0 for each in stated], float)
        if misses := np.count_nonzero(~np.isclose(column, expected, rtol=0, atol=tolerance)):
            wrong[name] = f"{misses} of {len(column)}"
        if len(set(expected)) == 1:
            unvaried.append(name)
    assert wrong == {}
    assert unvaried == [], "the random chats do not put these to the test"


def test_every_character_is_a_letter_a_word_or_neither_as_plainly_stated():
    points = [*range(0xD800), *range(0xE000, 0x20010), 0x3134A, 0x10FFFF]
    text = " ".join(f"a{chr(point)}" for point in points)
    assert word_ids(encoded(text)).tolist() == [*map(id_of, plain.words_of(text))]


def test_the_model_and_the_threads_phrases_agree_on_which_scripts_have_no_spaces():
    letters = "".join(each for each in map(chr, range(0x32000)) if each.isalpha())
    in_pairs = [each for each in letters if len(word_ids(encoded(3 * each))) == 2]
    assert "".join(in_pairs) == "".join(_UNSPACED.findall(letters))


def test_words_and_cues_agree_with_their_plain_statement():
    random, signs = Random(0), "  ab1_/-$`=?!*^.,:\uff1f\u061f\u3002窑温の\u0301éÉก\U00020000"
    texts = ["".join(random.choices(signs, k=random.randint(0, 6))) for _ in range(3000)]
    texts += [*CUE_WORDS, *(f"kiln {word}" for word in CUE_WORDS), "s/a/b/", "kiln " * 300 + "hi"]
    chat = [said(number, text=text) for number, text in enumerate(texts)]
    for start in range(0, len(chat), 1000):
        part = chat[start : start + 1000]
        for row, line in zip(
            read(LEXICON, part), plain.read(part, clocks(part), LEXICON[0]), strict=True
        ):
            assert {cue for cue, bit in BIT.items() if row["cues"] & bit} == line.cues, line.text
            words = [*map(id_of, plain.words_of(line.text))]
            assert word_ids(encoded(line.text)).tolist() == words, line.text


def test_a_row_keeps_the_rarest_words():
    for rows, _, line in spoken():
        kept = rows[line.at]["words"][: rows[line.at]["word_count"]].tolist()
        assert {word % 2**24: (word >> 24) / 255 for word in kept} == line.words
        assert rows[line.at]["norm"] == pytest.approx(line.norm)


def test_traits_agree_with_their_plain_statement():
    def cases():
        for rows, lines, line in spoken():
            computed = rows["traits"][line.at] * STEP
            yield computed, traits(lines, line) | acts(computed, line.vectors, LEXICON[0])

    assert_agreement(TRAITS, cases(), 0.501 * STEP)


def test_a_row_keeps_the_direction_of_its_topic():
    for rows, _, line in spoken():
        assert rows[line.at]["meaning"] == pytest.approx(127 * line.vectors[3], abs=0.501)


def test_likeness_agrees_with_its_plain_statement():
    def cases():
        for rows, lines, line in spoken(3):
            likeness, echo = as_matrix(describe_pairs(rows, line.at)[2]), plain.echoes(lines, line)
            yield likeness[0], {"echo": echo[line]}
            for distance, values in enumerate(likeness[1:], 1):
                other = lines[line.at - distance] if distance <= line.at else None
                cosine = other and plain.cosine(line, other)
                yield values, {"cosine": cosine, "echo": echo.get(other)}

    assert_agreement(LIKENESS, cases())


def test_candidates_agree_with_their_plain_statement():
    for rows, lines, line in spoken():
        expected = [line.at - each.at for each in (line, *candidates(lines, line))]
        assert describe_pairs(rows, line.at)[0].tolist() == expected


def test_pair_features_agree_with_their_plain_statement():
    def cases():
        for rows, lines, line in spoken(3):
            distances, computed, _ = describe_pairs(rows, line.at)
            chosen = [lines[line.at - distance] for distance in distances[1:]]
            yield from zip(as_matrix(computed), pairs(lines, line, chosen), strict=True)

    assert_agreement(PAIR, cases())


def test_graph_features_agree_with_their_plain_statement():
    def cases(random):
        for rows, lines in channels():
            parents, threads, links = random_links(lines, random)
            for line in (each for each in lines[::4] if each.spoken):
                end = line.at + 1 + random.choice((0, 1, 5, 20, 30))
                distances, _, likeness = describe_pairs(rows, line.at)
                computed = describe_graph(rows[:end], links[:end], line.at, distances, likeness)
                chosen = [lines[line.at - distance] for distance in distances[1:]]
                stated = Graph(lines[:end], parents, threads, line).features(chosen)
                yield from zip(as_matrix(computed), stated, strict=True)

    assert_agreement(GRAPH, cases(Random(0)))


def scripted(*script):
    for number, line in enumerate(script):
        speaker, _, text = line.lstrip("=").partition(" ")
        yield said(number, speaker, text, kind="system" if line[0] == "=" else "message")


def pairs_of_last(model, messages):
    """The last message's PAIR records, by distance."""
    rows = read(model.weights.lexicon, messages)
    distances, pairs, _ = describe_pairs(rows, len(rows) - 1)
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
    assert (pair["cosine"] > 0) == shared


def test_a_script_is_foreign_only_in_a_channel_that_seldom_uses_it():
    def is_foreign(usual):
        rows = read(LEXICON, scripted(*[f"ana {usual}"] * 20, "bo привет"))
        return rows["traits"][-1, names(TRAITS).index("foreign")] * STEP

    assert (is_foreign("hello"), is_foreign("печь")) == (1, 0)


def test_a_person_is_followed_through_a_change_of_nick(model):
    before = ["quillfen hello", "=quillfen is now known as tarvik"]
    assert pairs_of_last(model, scripted(*before, "tarvik so"))[2]["same_speaker"]
    assert not pairs_of_last(model, scripted(*before, "quillfen so"))[2]["same_speaker"]
    for nick in ("quillfen", "tarvik"):
        assert pairs_of_last(model, scripted(*before, f"bo {nick}: hi"))[2]["names_author_leading"]


def test_a_crowds_last_fifty_are_candidates_with_a_few_likely_older_ones(model):
    crowd = [f"n{number} noise" for number in range(100)]
    script = ["osmund hm", "quillfen so", "bo yes", *crowd, "=cy has joined", "bo quillfen: well"]
    assert list(pairs_of_last(model, scripted(*script))) == [0, *range(2, 52), 102, 103]


def test_of_one_persons_many_messages_only_the_last_twelve_and_the_alike_are_candidates(model):
    script = ["ana hm", "ana zirconium", *["ana noise"] * 20, "bo zirconium"]
    assert list(pairs_of_last(model, scripted(*script))) == [*range(13), 21]


def test_graph_features_see_the_thread_before_and_the_replies_after(model):
    script = ["quillfen why?", "osmund hello", "tarvik because", "quillfen oh", "tarvik yes"]
    rows = read(model.weights.lexicon, scripted(*script))
    links = np.array([(0, 0, 1), (1, 0, 1), (0, 2, 1), (3, 0, 0), (3, 1, 0)], LINK)
    distances, _, likeness = describe_pairs(rows, 3)
    itself, because, hello, why = describe_graph(rows, links, 3, distances, likeness)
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
    rows, links = read(model.weights.lexicon, messages), np.zeros(len(messages), LINK)
    distances, pairs, likeness = describe_pairs(rows, len(script))
    graph = describe_graph(rows, links, len(script), distances, likeness)
    assert len(distances) <= MAX_CANDIDATES
    for features in map(as_matrix, (pairs, likeness, graph)):
        assert np.isfinite(features).all()
        assert (features >= 0).all()


def test_no_name_is_used_for_two_features():
    every = [*names(TRAITS), *names(PAIR), *names(GRAPH)]
    assert len(every) == len(set(every))
