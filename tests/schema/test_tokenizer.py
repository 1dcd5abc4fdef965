import pickle
import random
import runpy
import sys
import unicodedata
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import pytest
import Stemmer
from hypothesis import given
from hypothesis import strategies as st

from lrcore.core.errors import DataWarning, UsageError
from lrcore.core.spans import Spans
from lrcore.schema import syntax, unicode
from lrcore.schema.text import TextFeatures, features_from_json, features_to_json
from lrcore.schema.tokens import TokenBuilder

expected = runpy.run_path(Path(__file__).parents[2] / "fuzz" / "oracle.py")["text_row"]

AWKWARD = (
    "ab AZ09'’_#.\t\n\0\x1f\x85\xa0éÉe\u0301\u0323ΣσİǅЖж€😀漢\u1100\u1161\u11a8가\u212b\u093cन"
    "Ｓｅ，＇ｶﾞﾡ￥"
)


def rows_of(spans, **settings):
    builder = TokenBuilder("text", TextFeatures(**settings))
    builder.add(spans)
    matrix, vocabulary = builder.finish()
    all_names = list(vocabulary)
    assert len(set(all_names)) == len(all_names)
    names = [all_names[column] for column in matrix.indices.tolist()]
    values = [1] * len(names) if matrix.values is None else matrix.values.tolist()
    return [dict(zip(names[a:b], values[a:b], strict=True)) for a, b in pairwise(matrix.indptr)]


def counts(text, ngrams=1, **settings):
    return rows_of(Spans.of([text]), ngrams=ngrams, **settings)[0]


def assert_as_expected(texts, ngrams=1, char_ngrams=0):
    found = rows_of(Spans.of(texts), ngrams=ngrams, char_ngrams=char_ngrams)
    for text, row in zip(texts, found, strict=True):
        assert row == expected(text, ngrams, char_ngrams), ascii(text[:200])


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("vitamin C किताब", ["vitamin", "c", "किताब"]),
        ("café CAFE\u0301", ["café"]),
        ("don't DON’T", ["don't"]),
        ("'rock'n'roll' o''clock", ["'", "rock'n'roll", "o", "clock"]),
        ("3.5$ snake_case", ["3", ".", "5", "$", "snake", "_", "case"]),
        ("a\x85b\u2028c\xa0d\u3000e", ["a", "b", "c", "d", "e"]),
        ("good😀—bad", ["good", "😀", "—", "bad"]),
        ("ΟΔΟΣ ΣΟ", ["οδος", "σο"]),
        (" \t ", []),
    ],
)
def test_tokens(text, tokens):
    assert list(counts(text)) == tokens


def test_ngrams_and_character_ngrams():
    assert counts("so so good", 3) == dict(so=2, good=1, so_so=1, so_good=1, so_so_good=1)  # noqa: C408
    assert counts("映画 a", char_ngrams=2).keys() == {"映画", "a", "#映", "#画", "#映画", "#a"}


@given(st.lists(st.text(AWKWARD, max_size=150) | st.text()), st.integers(1, 4), st.integers(0, 8))
def test_any_text(texts, ngrams, char_ngrams):
    assert_as_expected(texts, ngrams, char_ngrams)


def test_every_character():
    unassigned = ("Cn", "Co", "Cs")
    characters = [
        chr(code)
        for code in range(sys.maxunicode + 1)
        if unicodedata.category(chr(code)) not in unassigned
    ]
    assert_as_expected([f"a{character}b" for character in [*characters, "\ue000", "\U0010ffff"]])


def test_everything_that_composes():
    texts = []
    for character in map(chr, range(0x20000)):
        parts = unicodedata.normalize("NFD", character)
        if len(parts) > 1:
            almost = unicodedata.normalize("NFC", parts[:-1])
            texts += [
                parts,
                almost + parts[-1],
                almost + "\u0334" + parts[-1],
                character + "\u0323",
            ]
    assert_as_expected(texts)


@pytest.mark.parametrize(
    "text",
    ["Это ХОРОШИЙ фильм", "déjà vu, Größe", "καλός κόσμος", "बड़ी अच्छी फ़िल्म", "বাংলা ভাষা", "น้ำดื่มที่นี่"],
)
def test_ordinary_text_stays_native(text, monkeypatch):
    monkeypatch.setattr(unicode, "normalize", lambda _: pytest.fail("fell back to Python"))
    assert_as_expected([text])


def test_every_alignment():
    tails = ["it's", "a''b", "'a'", "é'é", "a!?b", "x" * 70]
    assert_as_expected(
        [pad * n + tail for pad in " a." for n in range(132) for tail in tails], ngrams=2
    )


def test_letters_of_two_bytes_at_every_alignment():
    tails = ["Ж", "Жизнь ΟΔΟΣ", "И\u0306 \xabЁж\xbb", "Éİȿ"]
    rows = [f"{'a' * odd}{'Я' * n}{tail}" for odd in (0, 1) for n in range(70) for tail in tails]
    assert_as_expected(rows * 2)


def test_a_row_that_ends_inside_a_letter_does_not_borrow_from_the_next():
    whole = ("Ж" * 80).encode()
    pieces = [whole, whole[:71], whole[71:], whole]
    found = rows_of(Spans.of_bytes(pieces), ngrams=1)
    assert found == [expected(row.decode(errors="replace"), 1) for row in pieces]


@pytest.mark.parametrize("alphabet", [AWKWARD, "abc  ", "!?", "ab", "漢字。"])
def test_rows_longer_than_a_piece(alphabet):
    assert_as_expected(["".join(random.Random(0).choices(alphabet, k=30_000))], 3, 2)


def test_a_long_stretch_without_spaces_is_normalised():
    assert_as_expected(["".join(random.Random(0).choices(AWKWARD.replace(" ", ""), k=30_000))])
    # Left to unicodedata alone, these marks would take minutes to sort.
    above, below = "\u0301" * 200_000, "\u0323" * 200_000
    assert list(counts("x" + above + below)) == ["x" + below + above]


@given(st.lists(st.binary() | st.text(AWKWARD).map(lambda text: text.encode()[1:-1])))
def test_invalid_bytes_are_replacement_characters(rows):
    found = rows_of(Spans.of_bytes(rows), ngrams=2)
    assert found == [expected(row.decode(errors="replace"), 2) for row in rows]


def test_stop_words_go_before_stems_and_ngrams():
    found = counts("The dogs WEREN’T running, it’s not", 2, stem=True, stop_words=True)
    assert [name for name in found if "_" not in name] == ["dog", "weren't", "run", ",", "not"]
    assert ",_not" in found
    assert list(counts("Don’t stop", stop_words=["DON’T"])) == ["stop"]
    assert list(counts("Häuser", stem="german")) == ["haus"]


def test_stems_and_stop_words_in_rows_of_every_length():
    choose = random.Random(1).choices
    words = ["".join(choose("abcde", k=n % 14)) + "ings" for n in range(300)] + ["the"] * 100
    texts = [" ".join(choose(words, k=k)) for k in (0, 1, 5, 900, 40)] + ["the " * 600 + "a b"]
    stem = Stemmer.Stemmer("english").stemWord
    assert rows_of(Spans.of(texts), ngrams=3, stem=True, stop_words=["the"]) == [
        expected(text, 3, 0, stem, {"the"}) for text in texts
    ]


def test_stems_are_forgotten_when_they_take_too_much_room(monkeypatch):
    asked = []
    monkeypatch.setattr(
        syntax, "word_rewriter", lambda _: lambda word: asked.append(word) or word[-1]
    )
    twenty_megabytes = " ".join(f"{n}{'x' * 10_000}" for n in range(2000))
    rows = rows_of(Spans.of(["ab ac", twenty_megabytes, "ac ab"]), ngrams=2, stem=True)
    assert rows == [expected(text, 2, 0) for text in ("b c", "x " * 2000, "c b")]
    assert asked.count("ab") == 2


def test_each_distinct_word_is_stemmed_once(monkeypatch):
    asked = []
    monkeypatch.setattr(syntax, "word_rewriter", lambda _: lambda word: asked.append(word) or word)
    rows_of(Spans.of(["a b a", "b c"]), stem=True)
    assert asked == ["a", "b", "c"]


def test_own_tokenizer():
    settings = {"ngrams": 2, "char_ngrams": 2, "stem": True, "stop_words": True}
    text = "the dogs were running far"
    assert counts(text, tokenizer=str.split, **settings) == counts(text, **settings)
    assert list(counts("New York,,x", tokenizer=lambda text: text.split(","))) == ["New_York", "x"]


@pytest.mark.parametrize("tokenizer", [str.lower, len, lambda text: [1]])
def test_own_tokenizer_must_give_strings(tokenizer):
    with pytest.raises(UsageError, match="list of str"):
        counts("a b", tokenizer=tokenizer)


@pytest.mark.parametrize(
    "settings",
    [
        {"ngrams": 0},
        {"ngrams": 9},
        {"ngrams": (1, 2)},
        {"char_ngrams": -1},
        {"unspaced_ngrams": 9},
        {"stem": "klingon"},
        {"stop_words": "english"},
        {"stop_words": [1]},
        {"tokenizer": "split"},
    ],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(UsageError, match=next(iter(settings))):
        TextFeatures(**settings)


def test_settings_are_values():
    features = TextFeatures(3, 2, stem=True, stop_words=iter(["B", "a"]))
    assert features == TextFeatures(3, 2, "English", {"a", "b"})
    assert hash(features) == hash(pickle.loads(pickle.dumps(features)))
    assert features_from_json(features_to_json(features)) == features
    assert replace(features, ngrams=1).stop_words == {"a", "b"}
    assert repr(TextFeatures(stop_words=True)) == "TextFeatures(ngrams=2, stop_words=True)"


def test_a_stored_tokenizer_must_be_given_again():
    features = TextFeatures(tokenizer=str.split)
    assert features_from_json(features_to_json(features), str.split) == features
    with pytest.raises(UsageError, match="own tokeniser"):
        features_from_json(features_to_json(features))
    with pytest.raises(UsageError, match="built-in"):
        features_from_json(features_to_json(TextFeatures()), str.split)


def test_only_tokens_in_a_script_without_spaces_get_its_characters():
    assert counts("ok 映画だ。 좋다").keys() == {
        *("ok", "映画だ", "。", "좋다"),
        *("#映", "#画", "#だ", "#映画", "#画だ", "#映画だ"),
    }
    assert counts("映画だ", unspaced_ngrams=0) == {"映画だ": 1}
    assert counts("映画だ", tokenizer=str.split) == {"映画だ": 1}


@given(st.lists(st.text("ab é映画のดี。", max_size=40)), st.integers(0, 8), st.integers(0, 8))
def test_any_mix_of_scripts(texts, char_ngrams, unspaced_ngrams):
    settings = {"ngrams": 2, "char_ngrams": char_ngrams, "unspaced_ngrams": unspaced_ngrams}
    assert rows_of(Spans.of(texts), **settings) == [expected(text, **settings) for text in texts]


def test_real_sentences(corpora):
    text = (corpora / "rt-polarity" / "rt-polarity.pos").read_text("cp1252")
    assert_as_expected(text.split("\n"), ngrams=2)


@pytest.mark.parametrize(
    "spellings", ["İyi iyi İYİ I\u0307yi", "IŞIK ışık Işık", "MILLÎ mıllî MILLI\u0302"]
)
def test_turkish_capitals_meet_their_small_letters(spellings):
    assert list(counts(spellings, stem="turkish").values()) == [len(spellings.split())]
    assert counts(spellings, stem="turkish", stop_words=spellings.split()[:1]) == {}


@given(st.text("Iİıi a\u0307\u0302\u036f\u0370é", max_size=40))
def test_turkish_case_is_the_same_in_python(text):
    assert counts(text, turkish_case=True) == expected(unicode.fold(text, turkish=True))


def test_settings_stored_without_turkish_case_keep_their_tokens():
    new = TextFeatures(stem="turkish")
    assert features_from_json(features_to_json(new)) == new
    stored = features_to_json(new)
    del stored["turkish_case"]
    assert not features_from_json(stored).turkish_case
    del vars(new)["turkish_case"]
    assert not pickle.loads(pickle.dumps(new)).turkish_case
    assert len(counts("IŞIK ışık", stem="turkish", turkish_case=False)) == 2


def test_stop_words_that_cannot_match_are_named_once(recwarn):
    features = TextFeatures(stop_words=["'tis", "e.g.", "New York", "don’t", "!", "Café", ""])
    features_from_json(features_to_json(features))
    (warning,) = recwarn
    assert """: "'tis", 'e.g.', 'new york'; """ in str(warning.message)
    with pytest.warns(DataWarning, match=": 'new york'; write _"):
        TextFeatures(stop_words=["e.g.", "new york", "los_angeles"], tokenizer=str.split)


@given(st.text(AWKWARD, min_size=1, max_size=4).map(lambda text: unicode.fold(text, widths=True)))
def test_python_knows_what_is_one_token(word):
    assert unicode.is_one_token(word) == (counts(word, unspaced_ngrams=0) == {word: 1})


def test_word_edges_are_marked():
    found = counts("Abé _", char_ngrams=3, word_edges=True)
    grams = "a b é <a ab bé é> <ab abé bé> _"
    assert found == dict.fromkeys(["abé", "_", *(f"#{gram}" for gram in grams.split())], 1)
    with pytest.raises(UsageError, match="char_ngrams"):
        TextFeatures(word_edges=True)


@given(st.lists(st.sampled_from(["a", "<", "_", ">", "#", "映画", "xy" * 200])), st.integers(2, 8))
def test_word_edges_are_the_same_under_a_users_tokeniser(words, longest):
    settings = {"char_ngrams": longest, "word_edges": True, "unspaced_ngrams": 0}
    text = " ".join(words)
    assert counts(text, **settings) == counts(text, tokenizer=str.split, **settings)


@pytest.mark.parametrize("turkish", [False, True])
def test_a_row_without_spaces_may_be_cut_anywhere(turkish):
    rng, alphabet = random.Random(0), AWKWARD.replace(" ", "") + "ΣΣI\u0307:^`ʰ"
    ends = ["".join(rng.choices(rng.sample(alphabet, 4), k=30)) for _ in range(1500)]
    long = ["x" * (8180 + n % 12) + end for n, end in enumerate(ends)]

    def features(texts):
        rows = rows_of(Spans.of(texts), ngrams=2, turkish_case=turkish)
        return [{k.lstrip("x"): n for k, n in row.items() if k[:2] != "#x"} for row in rows]

    assert features(long) == features(["xx" + end for end in ends])
