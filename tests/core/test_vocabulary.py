import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lrcore import _text
from lrcore.core.errors import InputError
from lrcore.core.vocabulary import Vocabulary

names = st.lists(st.text(max_size=20) | st.text("a\0", max_size=40))


@given(names, names)
def test_behaves_like_a_dict(first, second):
    ids = {name: i for i, name in enumerate(dict.fromkeys(first))}
    vocabulary, other = Vocabulary(first), Vocabulary(second)
    assert list(vocabulary) == list(ids)
    assert [vocabulary.find(name) for name in first + second] == [
        ids.get(name, -1) for name in first + second
    ]
    assert vocabulary.locate(other).tolist() == [ids.get(name, -1) for name in other]
    assert vocabulary.extend(other).tolist() == [ids.setdefault(name, len(ids)) for name in other]
    assert list(vocabulary) == list(ids)


@given(names)
def test_pickles(given_names):
    vocabulary = Vocabulary(given_names)
    copy = pickle.loads(pickle.dumps(vocabulary))
    assert list(copy) == list(vocabulary)
    assert copy.locate(vocabulary).tolist() == list(range(len(vocabulary)))


def test_indexing_and_take():
    vocabulary = Vocabulary.numbered(1200)
    assert list(vocabulary) == [str(i) for i in range(1200)]
    assert (vocabulary[np.int32(10)], vocabulary[-1]) == ("10", "1199")
    assert list(vocabulary.take([7, 1000, 0])) == ["7", "1000", "0"]
    assert list(vocabulary.take([])) == []
    assert "7" in vocabulary
    assert 7 not in vocabulary
    assert "\ud800" not in vocabulary
    for outside in (1200, -1201):
        with pytest.raises(IndexError):
            vocabulary[outside]
        with pytest.raises(IndexError):
            vocabulary.take([outside])


def test_extending_by_itself_changes_nothing():
    vocabulary = Vocabulary.numbered(1000)
    assert vocabulary.extend(vocabulary).tolist() == list(range(1000))
    assert len(vocabulary) == 1000


@pytest.mark.parametrize("name", [3, b"bytes", "\ud800"])
def test_names_must_be_text(name):
    with pytest.raises(InputError, match="strings"):
        Vocabulary([name])


@pytest.mark.parametrize(
    ("data", "lengths"),
    [
        (b"abc", [1, 1]),
        (b"abc", [2, 2]),
        (b"abc", [-1, 4]),
        (b"abc", [2**63 - 1, 2**63 - 1, 5]),
        (b"abc", []),
        (b"", [1]),
        ("é".encode(), [1, 1]),
        (b"a\xff", [2]),
        (b"a\xc3", [2]),
    ],
)
def test_damaged_buffers_are_refused(data, lengths):
    with pytest.raises(ValueError, match=r"lengths|utf-8"):
        Vocabulary.from_buffers(data, lengths)


def test_first_search_from_many_threads():
    vocabulary, wanted = Vocabulary.numbered(100_000), Vocabulary(["99999", "x", "5"])
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda _: vocabulary.locate(wanted).tolist(), range(8)))
    assert found == [[99999, -1, 5]] * 8


def doubled(blocks, times):
    """Return every string of `times` blocks."""
    words = [""]
    for _ in range(times):
        words = [word + block for word in words for block in blocks]
    return words


THUE_MORSE = "".join("ab"[i.bit_count() % 2] for i in range(128))
COLLIDING = {
    "same value under times-31 hashes": lambda: doubled(["Aa", "BB"], 15),
    "same value under times-33 hashes": lambda: doubled(["Ez", "FY"], 15),
    "Thue-Morse blocks": lambda: doubled([THUE_MORSE, THUE_MORSE.translate({97: 98, 98: 97})], 12),
    "same blocks in another order": lambda: doubled(["x" * 16, "y" * 16], 13),
    "same start and end": lambda: [f"{'a' * 40}{i}{'a' * 40}" for i in range(30_000)],
    "same first eight bytes": lambda: ["prefixes" + chr(0x800 + i) for i in range(30_000)],
    "zero blocks": lambda: [f"{i:08}" + "\0" * 24 for i in range(30_000)],
    "only the length differs": lambda: ["\0" * i for i in range(3000)],
    "counting": lambda: [str(i) for i in range(30_000)],
}


@pytest.mark.parametrize("family", COLLIDING)
def test_words_that_collide_under_weak_hashes_stay_spread_out(family):
    words = COLLIDING[family]()
    vocabulary = Vocabulary(words)
    assert len(vocabulary) == len(words)
    # Random keys in a half-full table leave runs of some tens of slots; colliding ones, one run.
    assert vocabulary.index.longest_run() < 200


def test_long_words_are_compared_and_not_just_hashed():
    # Among this many, dozens of pairs share the 31 bits of hash that a slot keeps.
    count = 500_000
    letters = np.full((count, 16), ord("a"), np.uint8)
    letters[:, :6] = np.arange(count)[:, None] // 10 ** np.arange(6) % 10 + ord("0")
    words = Vocabulary.from_buffers(letters.tobytes(), np.full(count, 16))
    assert np.array_equal(Vocabulary().extend(words), np.arange(count))


def test_ids_run_out_with_a_named_limit():
    vocabulary = Vocabulary()
    vocabulary.index = _text.Lexicon(next_id=2**31 - 2)
    assert vocabulary.extend(Vocabulary(["last"])).tolist() == [2**31 - 2]
    with pytest.raises(InputError, match="2,147,483,647 features"):
        vocabulary.extend(Vocabulary(["one too many"]))


@given(st.lists(st.text("ab_#é", max_size=4), unique=True), st.text("ab_#", max_size=2))
def test_marks_the_names_that_have_some_characters(names, characters):
    expected = [bool(set(name) & set(characters)) for name in names]
    assert Vocabulary(names).having(characters.encode()).tolist() == expected


def test_the_digits_of_every_script_are_found():
    names = [f"long name {chr(code)}" for code in range(0x20000) if not 0xD800 <= code < 0xE000]
    assert Vocabulary(names).having_digits().tolist() == [name[-1].isdecimal() for name in names]


@given(names, st.sampled_from(["", "a" * 7, "ab" * 20]), st.sampled_from([1, 2, 5]))
def test_the_order_is_that_of_sorted(names, start, threads):
    many = Vocabulary(start + one + other for one in names for other in [*names, *"ab\0é"])
    assert list(many.take(many.order(threads))) == sorted(many)


@given(names)
def test_a_hash_depends_on_the_name_and_the_seed_alone(names):
    whole = Vocabulary(names)
    assert whole.hashes(0).tolist() == [Vocabulary([name]).hashes(0)[0] for name in whole]
    assert len({*whole.hashes(0), *whole.hashes(1)}) == 2 * len(whole)
