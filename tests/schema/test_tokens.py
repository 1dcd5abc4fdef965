import math
import mmap
import random
import runpy
import struct
from collections import Counter
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from types import MappingProxyType

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lrcore.core.errors import RowError
from lrcore.core.spans import Spans
from lrcore.schema.text import TextFeatures
from lrcore.schema.tokens import TokenBuilder

ORACLE = runpy.run_path(Path(__file__).parents[2] / "fuzz" / "oracle.py")


def as_dicts(builder):
    matrix, vocabulary = builder.finish()
    assert matrix.n_features == len(vocabulary)
    names = [vocabulary[column] for column in matrix.indices]
    values = [1] * len(names) if matrix.values is None else matrix.values.tolist()
    return [dict(zip(names[a:b], values[a:b], strict=True)) for a, b in pairwise(matrix.indptr)]


def built(syntax, *lines):
    builder = TokenBuilder(syntax)
    builder.add(Spans.of(lines))
    return builder


@pytest.mark.parametrize(
    ("syntax", "line", "row"),
    [
        ("pairs", "good 1 good 2", {"good": 3}),
        ("pairs", "#9 1 good 1", {"#9": 1, "good": 1}),
        ("pairs", " \ta  1\t\tB 2 \r", {"a": 1, "B": 2}),
        ("pairs", "a\x85b 1 c\u2028d\xa0e\x1f 2", {"a\x85b": 1, "c\u2028d\xa0e\x1f": 2}),
        ("pairs", "a 0 b 1 c 2 c -2", {"b": 1}),
        ("pairs", "", {}),
        ("svmlight", "5:1 2:1 5:2", {"2": 1, "5": 3}),
        ("svmlight", "4294967297:1 1:2", {"4294967297": 1, "1": 2}),
        ("svmlight", "18446744073709551615:1", {"18446744073709551615": 1}),
        ("svmlight", "qid:1234567890123456789 3:.5 # 4:1 x", {"3": 0.5}),
        ("svmlight", "007:1 7:1 000:4#x", {"7": 2, "0": 4}),
    ],
)
def test_rows(syntax, line, row):
    assert as_dicts(built(syntax, line, line)) == [row, row]


@pytest.mark.parametrize(
    ("syntax", "line", "reason"),
    [
        ("pairs", "a 1 good", '"good" has no count; is this raw text'),
        ("pairs", "good film", '"good" has no count: "film" follows it'),
        ("pairs", "good 1,5", '"good" has the value "1,5"'),
        ("pairs", "good nan", "finite number"),
        ("pairs", "good -inf", "finite number"),
        ("pairs", "good 1e999", "finite number"),
        ("pairs", "good 1e308 good 1e308", "more than a float"),
        ("pairs", "\x1b" + "x" * 1000, r'^row 1: "\\x1bx{39}\.\.\." has'),
        ("svmlight", "3:", '"3" has the value ""'),
        ("svmlight", "3:1:2", "finite number"),
        ("svmlight", "3", "not id:value"),
        ("svmlight", ":1", "not id:value"),
        ("svmlight", "-3:1", "not id:value"),
        ("svmlight", "qid:x", "not id:value"),
    ],
)
def test_a_bad_row_is_named_and_leaves_no_trace(syntax, line, reason):
    good = {"pairs": "3 2", "svmlight": "3:2"}[syntax]
    builder = TokenBuilder(syntax)
    with pytest.raises(RowError, match=reason) as caught:
        builder.add(Spans.of([good, line, good]))
    assert caught.value.row == 1
    builder.add(Spans.of([good]))
    assert as_dicts(builder) == [{"3": 2}, {"3": 2}]


def test_the_row_number_survives_batching():
    with pytest.raises(RowError, match="row 20000"):
        built("pairs", *["a 1"] * 20_000, "a")


def test_numbers_are_exactly_pythons():
    rng = random.Random(0)
    spellings = ["0.5", "1e-3", ".5", "+2", "5.", "1E+2", "1234567890123456789012345", "-7"]
    spellings += ["9007199254740993", "1e23", "4.9e-324", "2e-324", "1.7976931348623157e308"]
    spellings += ["1e-99999999999999999999", "0e99999999999999999999", "0." + "0" * 400 + "1e401"]
    spellings += ["18446744073709551617", "1e00000000000000000002", "2.2250738585072011e-308"]
    for _ in range(5000):
        double = struct.unpack("d", rng.randbytes(8))[0]
        spellings += [repr(double)] * math.isfinite(double)
        spellings.append(f"{rng.random():.{rng.randrange(1, 25)}f}")
        spellings.append(f"{rng.getrandbits(rng.randrange(1, 66))}e{rng.randrange(-30, 30)}")
    rows = as_dicts(built("pairs", *(f"x {spelling}" for spelling in spellings)))
    assert [row.get("x", 0) for row in rows] == list(map(float, spellings))


@pytest.mark.parametrize("value", [".", "-", "e5", "1e", "1e+", "--1", "1_0", "0x10", "1.2.3", "١"])
def test_what_is_not_a_number(value):
    with pytest.raises(RowError):
        built("pairs", f"x {value}")


@pytest.mark.parametrize("syntax", ["pairs", "svmlight"])
@given(data=st.data())
def test_any_line(syntax, data):
    pieces = ["1", "0", "23", " ", " ", "\t", ":", " 4:5 ", ".", "e", "-", "#", "qid:", "é"]
    line = "".join(data.draw(st.lists(st.sampled_from(pieces))))
    row = ORACLE[f"{syntax}_row"](line.encode())
    if row is None:
        with pytest.raises(RowError):
            built(syntax, line)
    else:
        assert as_dicts(built(syntax, line)) == [row]


@pytest.mark.parametrize(("syntax", "joint"), [("pairs", " "), ("svmlight", ":")])
def test_rows_longer_than_a_batch(syntax, joint):
    rng = random.Random(0)
    lines = [
        " ".join(f"{rng.getrandbits(rng.randrange(1, 70))}{joint}{i % 13}" for i in range(length))
        for length in [*range(120, 140), 5000]
    ]
    assert as_dicts(built(syntax, *lines)) == [ORACLE[f"{syntax}_row"](x.encode()) for x in lines]


def test_values_are_stored_only_once_one_is_not_1():
    assert built("pairs", "a 1 b 1.0", "c 0 d .5 d .5").finish()[0].values is None
    assert built("pairs", "a 1 b 1", "c 2", "a 1").finish()[0].values.tolist() == [1, 1, 2, 1]


def test_no_rows():
    matrix, vocabulary = built("text").finish()
    assert (matrix.n_rows, len(matrix.indices), len(vocabulary)) == (0, 0, 0)


def test_dicts():
    wide = {f"word {i}" * (i % 3): i + 1.5 for i in range(1000)}
    unusual = {3: np.float32(0.5), "3": np.int64(2), np.str_("é"): Fraction(1, 4), "big": 2**70}
    builder = TokenBuilder("pairs")
    builder.add_dicts([{"a": True, "b": 0}, Counter("aab"), MappingProxyType({"c": 1}), {}])
    builder.add_dicts(iter([wide, wide | unusual]))
    assert as_dicts(builder) == [
        *({"a": 1}, {"a": 2, "b": 1}, {"c": 1}, {}),
        *(wide, wide | {"3": 2.5, "é": 0.25, "big": 2.0**70}),
    ]


@pytest.mark.parametrize(
    "row", ["text", None, {"a": "1"}, {"a": None}, {"a": math.nan}, {"a": 10**400}, {("a",): 1}]
)
def test_bad_dicts(row):
    with pytest.raises(RowError, match=r"^row 1: "):
        TokenBuilder("pairs").add_dicts([{"a": 1}, row])


@pytest.mark.parametrize(("start", "end"), [(-1, 2), (2, 1), (0, 4)])
def test_spans_outside_their_data(start, end):
    with pytest.raises(IndexError):
        TokenBuilder("text").add(Spans(b"abc", np.array([start]), np.array([end])))


@pytest.mark.parametrize(
    ("syntax", "line"), [("text", b"12 12"), ("pairs", b"12 2"), ("svmlight", b"12:2")]
)
def test_offsets_past_2_to_the_31_and_32(syntax, line):
    starts = np.array([2**31 - 2, 2**32 - 2, 2**32 + 4096 - len(line)])
    with mmap.mmap(-1, 2**32 + 4096) as data:  # only the pages that are touched take memory
        for start in starts:
            data[start : start + len(line)] = line
        builder = TokenBuilder(syntax, TextFeatures(ngrams=1))
        builder.add(Spans(data, starts, starts + len(line)))
    assert as_dicts(builder) == [{"12": 2}] * 3


def test_the_polarity_feature_file(corpora):
    lines = (corpora / "rt-polarity" / "feature.txt").read_bytes().splitlines()
    rows = [line[2:] for line in lines]
    builder = TokenBuilder("pairs")
    builder.add(Spans.of_bytes(rows))
    assert as_dicts(builder) == list(map(ORACLE["pairs_row"], rows))


@pytest.mark.parametrize(
    "features",
    [TextFeatures(1), TextFeatures(4), TextFeatures(2, 3, stem=True, word_edges=True)],
    ids=repr,
)
def test_text_gives_the_same_matrix_however_it_is_cut_and_shared(features):
    rng = random.Random(0)
    words = [*(f"w{number}" for number in range(300)), "_", "very" * 20, "фильмы"]
    rows = ["w1 w2", *(" ".join(rng.choices(words, k=k)) for k in [0, 1, 3, 9, 700] * 8), "w3"]

    rows += [" ".join(rng.choices(words, k=5000)) for _ in range(70)]  # several parts of a megabyte

    def built(threads, step):
        collected = TokenBuilder("text", features, threads)
        collected.add(Spans.of([]))
        for first in range(0, len(rows), step):
            collected.add(Spans.of(rows[first : first + step]))
        matrix, vocabulary = collected.finish()
        arrays = matrix.indptr, matrix.indices, matrix.values
        return vocabulary.to_buffers()[0], *(array.tobytes() for array in arrays)

    whole = built(1, len(rows))
    for threads, step in [(1, 1), (3, 1), (2, 7), (3, len(rows))]:
        assert built(threads, step) == whole
