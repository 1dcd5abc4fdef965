import math
import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import MappingProxyType

import numpy as np
import pytest

from lrcore import _text, pure
from lrcore.core import simd
from lrcore.core.cells import Cells
from lrcore.core.errors import InputError, RowError, UsageError
from lrcore.core.spans import Spans
from lrcore.core.vocabulary import Vocabulary
from lrcore.model.model import Model
from lrcore.model.weights import DenseWeights, SparseWeights
from lrcore.schema.schema import Schema
from lrcore.schema.text import TextFeatures
from lrcore.schema.tokens import TokenBuilder
from lrcore.score.fused import FusedScorer
from lrcore.score.scorer import Scorer
from lrcore.targets.task import TwoClasses, one_label_task

WORDS = "the Good bad films _ __ # a_b ! don’t ΟΔΟΣ фильмы cafe\u0301 映画 extraordinarily".split()  # noqa: SIM905
SETTINGS = [
    TextFeatures(1),
    TextFeatures(2),
    TextFeatures(4, 3, word_edges=True),
    TextFeatures(3, 2, stem=True, stop_words=True),
    TextFeatures(2, tokenizer=str.split),
]
NORMS = {"none": lambda _: None, "ones": np.ones, "scaled": lambda n: np.linspace(0, 2, n)}
every_kind_of_model = pytest.mark.parametrize(
    ("width", "presence", "norm"),
    [(width, presence, norm) for width in (1, 3) for presence in (0, 1) for norm in NORMS],
)


def texts(seed):
    rng = random.Random(seed)
    words = [*WORDS, f"only{seed}"]
    return [" ".join(rng.choices(words, k=k)) for k in (0, 1, 2, 3, 5, 8, 30, 30, 300, 2500)]


def build(syntax, rows, features=None):
    builder = TokenBuilder(syntax, features)
    builder.add(Spans.of(rows))
    return builder.finish()


def random_model(vocabulary, width=1, presence=False, norm="none", features=None):
    """Keep a shuffled part of the vocabulary, so that n-grams lose their words and prefixes."""
    rng = np.random.default_rng(0)
    count = len(vocabulary) * 2 // 3
    return Model(
        vocabulary.take(rng.permutation(len(vocabulary))[:count]),
        DenseWeights(rng.normal(size=(count, width))),
        rng.normal(size=width),
        one_label_task(range(max(width, 2))),
        Schema(features=features),
        presence=bool(presence),
        norm_scale=NORMS[norm](count),
    )


def small_model(weights, features=None, **settings):
    column = np.array([*weights.values()], float).reshape(-1, 1)
    return Model(
        Vocabulary(weights),
        DenseWeights(column),
        np.array([0.5]),
        TwoClasses((0, 1)),
        Schema(features=features),
        **settings,
    )


def by_definition(model, matrix, vocabulary):
    columns = {name: column for column, name in enumerate(model.vocabulary)}
    x = np.zeros((matrix.n_rows, len(columns) + 1))
    rows = np.repeat(np.arange(matrix.n_rows), np.diff(matrix.indptr))
    where = [columns.get(vocabulary[column], -1) for column in matrix.indices]
    x[rows, where] = 1 if model.presence or matrix.values is None else matrix.values
    x = x[:, :-1]
    norms = np.ones(len(x))
    if model.norm_scale is not None:
        norms = np.linalg.norm(x * model.norm_scale, axis=1)
    return x @ model.weights.dense() / np.where(norms, norms, 1)[:, None] + model.bias


def assert_close(found, expected):
    np.testing.assert_allclose(np.reshape(found, expected.shape), expected, rtol=1e-11, atol=1e-11)


@every_kind_of_model
@pytest.mark.parametrize("features", SETTINGS, ids=repr)
def test_text_scores_as_training_sees_it(features, width, presence, norm):
    model = random_model(build("text", texts(0), features)[1], width, presence, norm, features)
    rows, scorer = texts(1), FusedScorer(model)
    expected = by_definition(model, *build("text", rows, features))
    assert_close(scorer.margins(Spans.of(rows), "text"), expected)
    assert_close([scorer.text_margins(row) for row in rows], expected)


@every_kind_of_model
def test_pairs_svmlight_and_dicts(width, presence, norm):
    rng = random.Random(0)
    rows = [
        [(str(rng.randrange(400)), rng.choice([1, -1, 0, 2.5])) for _ in range(length)]
        for length in (0, 1, 5, 50, 2000)
    ]
    pairs, svmlight = (
        [" ".join(f"{name}{joint}{value}" for name, value in row) for row in rows] for joint in " :"
    )
    dicts = [{name: sum(v for n, v in row if n == name) for name in dict(row)} for row in rows]
    matrix, vocabulary = build("pairs", pairs)
    model = random_model(vocabulary, width, presence, norm)
    scorer, expected = FusedScorer(model), by_definition(model, matrix, vocabulary)
    assert_close(scorer.margins(Spans.of(pairs), "pairs"), expected)
    assert_close(scorer.margins(Spans.of(svmlight), "svmlight"), expected)
    assert_close([scorer.dict_margins(row) for row in dicts], expected)
    odds = np.exp(expected)
    assert_close(
        [scorer.hypothesis(row) for row in dicts],
        odds / (1 + odds if width == 1 else odds.sum(axis=1, keepdims=True)),
    )


def stored_as(model, sparse, in_8_bits):
    """Return the model with half of its weights zero, and the rest stored in the given way."""
    rng = np.random.default_rng(1)
    shape = model.weights.shape
    table = rng.choice([-127, -3, 0, 0, 0, 1, 127, 127], shape).astype(np.int8)
    steps = rng.uniform(0.001, 0.01, shape[1])
    if not in_8_bits:
        table, steps = table * steps, None
    if not sparse:
        return replace(model, weights=DenseWeights(table, steps))
    rows, margins = np.nonzero(table)
    indptr = np.searchsorted(rows, np.arange(shape[0] + 1))
    weights = SparseWeights(indptr, margins.astype(np.int32), table[rows, margins], shape[1], steps)
    return replace(model, weights=weights)


@pytest.mark.parametrize("in_8_bits", [False, True])
@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("width", [1, 3, 37])
@pytest.mark.parametrize(("presence", "norm"), [(0, "none"), (0, "scaled"), (1, "ones")])
def test_every_way_to_store_weights(in_8_bits, sparse, width, presence, norm):
    features = TextFeatures(4, 2)
    model = random_model(build("text", texts(0), features)[1], width, presence, norm, features)
    model, rows = stored_as(model, sparse, in_8_bits), texts(0) + texts(1)
    found = FusedScorer(model).margins(Spans.of(rows), "text")
    assert_close(found, by_definition(model, *build("text", rows, features)))


def test_many_large_8_bit_weights_do_not_overflow():
    words = [f"w{number}" for number in range(1000)]
    weights = DenseWeights(np.tile(np.int8([127, -128, 1]), (1000, 1)), np.ones(3))
    task, features = one_label_task("abc"), TextFeatures(1)
    model = Model(
        Vocabulary(words), weights, np.zeros(3), task, Schema(features=features), presence=True
    )
    assert FusedScorer(model).text_margins(" ".join(words)).tolist() == [127_000, -128_000, 1000]


def test_sparse_weights_are_never_made_dense():
    count, width = 200_000, 50_000  # 80 GB as a table
    margins = np.arange(count, dtype=np.int32) % width
    weights = SparseWeights(np.arange(count + 1), margins, np.arange(float(count)), width)
    task = one_label_task(range(width))
    model = Model(Vocabulary.numbered(count), weights, np.zeros(width), task, Schema.named({}))
    found = FusedScorer(model).text_margins("7 50007 199999")
    assert {k: found[k] for k in np.flatnonzero(found)} == {7: 50_014, 49_999: 199_999}


@pytest.mark.parametrize("features", SETTINGS[:4], ids=repr)
def test_a_score_does_not_depend_on_the_rows_around_it(features):
    rng = random.Random(0)
    rows = [" ".join(rng.choices(WORDS, k=rng.choice([0, 1, 2, 9, 40]))) for _ in range(400)]
    rows += ["!" * length for length in (255, 255, 254, 256, 1, 255)] + [""] * 200
    rows += [" " * 250 + "bad"] * 70 + ["\ufb2c" * 85] * 70
    model = random_model(build("text", rows, features)[1], 1, True, "ones", features)
    scorer = FusedScorer(model)
    together = scorer.margins(Spans.of(rows), "text")
    assert together[:, 0].tolist() == [scorer.text_margins(row) for row in rows]
    assert_close(together, by_definition(model, *build("text", rows, features)))


def test_a_text_whose_score_overflows_is_named_or_skipped():
    scorer = FusedScorer(small_model({"a": 1e308, "b": 1}, features=TextFeatures()))
    spans = Spans.of(["b", "b b", "a a", "b", "a a"])
    with pytest.raises(RowError, match="row 2"):
        scorer.margins(spans, "text")
    margins = scorer.margins(spans, "text", skip=True)
    np.testing.assert_array_equal(margins[:, 0], [1.5, 2.5, np.nan, 1.5, np.nan])


def test_presence_forgets_each_row_however_long_or_bad():
    weights = {"a": 1, "b": 2, "x": 1e308, "y": 1e308}
    scorer = FusedScorer(small_model(weights, features=TextFeatures(), presence=True))
    rows = ["a a", "b c " * 5000 + "a", "a x y", "a", "b a b"]
    margins = scorer.margins(Spans.of(rows), "text", skip=True)
    np.testing.assert_array_equal(margins[:, 0], [1.5, 3.5, np.nan, 1.5, 3.5])


@pytest.mark.parametrize("n_words", [2**21 - 3, 2**21 - 2])
def test_ngrams_are_found_on_both_sides_of_the_limit_for_packing_them(n_words):
    vocabulary, last = Vocabulary.numbered(n_words), n_words - 1
    vocabulary.native.append_strings([f"{last}_0", f"0_{last}"])
    weights = np.zeros((n_words + 2, 1))
    weights[-2:, 0] = 1, 2
    task, features = TwoClasses((0, 1)), TextFeatures()
    scorer = FusedScorer(
        Model(vocabulary, DenseWeights(weights), np.zeros(1), task, Schema(features=features))
    )
    rows = [f"{last} 0", f"0 {last}", f"{last} {last}", "new 0", "0 new", "new new"]
    assert [scorer.text_margins(row) for row in rows] == [1, 2, 0, 0, 0, 0]


@pytest.fixture(params=simd.available())
def each_target(request):
    _text.use_loops(simd.text_loops(request.param))
    yield
    _text.use_loops(simd.text_loops())


@pytest.mark.usefixtures("each_target")
@pytest.mark.parametrize("width", [1, 127])
@pytest.mark.parametrize("in_8_bits", [False, True])
@pytest.mark.parametrize("presence", [False, True])
def test_every_vector_target_splits_finds_and_adds_alike(width, in_8_bits, presence):
    rng = random.Random(0)
    words = ["!", "it's", "é", *("abcdefghijklmnop"[:length] for length in range(1, 17))]
    rows = [" ".join(rng.choices(words, k=k)) for k in range(90)]
    # The last row makes the model too large for every feature to get a dense row.
    rows = [*rows, *map(str.upper, rows), "! " * 700, " ".join(f"w{n}" for n in range(11_000))]
    plain = TextFeatures(3, tokenizer=lambda text: text.lower().split())
    matrix, vocabulary = build("text", rows, plain)
    model = random_model(vocabulary, width, presence, "ones", TextFeatures(3))
    table = model.weights.dense()
    table[::2, 3:] = 0  # these features stay sparse, and the others get dense rows
    model = stored_as(replace(model, weights=DenseWeights(table)), width > 1, in_8_bits)
    found = FusedScorer(model).margins(Spans.of(row.replace(" !", "!") for row in rows), "text")
    assert_close(found, by_definition(model, matrix, vocabulary))
    pairs = [" ".join(f"{word} 1" for word in row.split()) for row in rows]
    assert list(build("pairs", pairs)[1]) == list(dict.fromkeys(" ".join(rows).split()))


@pytest.mark.parametrize("count", [1, 2, 7, 100, 30_000])
def test_every_name_of_a_vocabulary_is_found_and_no_other(count):
    rng = np.random.default_rng(count)
    words = [f"{'long' * (number % 5)}{number}" for number in range(count)]
    pairs = sorted({f"{a}_{b}" for a, b in rng.choice(words, (2 * count, 2))})
    weights = {name: number + 1 for number, name in enumerate([*words[::2], *pairs[::2]])}
    scorer = FusedScorer(small_model(weights, features=TextFeatures()))
    rows = [*words, *pairs]
    margins = scorer.margins(Spans.of(row.replace("_", " ") for row in rows), "text")
    names = ([row, *row.split("_")] if "_" in row else [row] for row in rows)
    assert margins[:, 0].tolist() == [sum(weights.get(n, 0) for n in row) + 0.5 for row in names]


def test_of_repeated_names_the_first_counts():
    vocabulary = Vocabulary.from_buffers(b"a_b" * 5000 + b"aa", [3] * 5000 + [1, 1])
    weights = DenseWeights(np.arange(1.0, 5003)[:, None])
    model = Model(vocabulary, weights, np.zeros(1), TwoClasses((0, 1)), Schema.named({}))
    assert FusedScorer(model).text_margins("a b") == 5001 + 1


@pytest.mark.parametrize("missing", [None, math.nan])
def test_a_missing_text_is_a_blank_one(missing):
    scorer = FusedScorer(small_model({"a": 1}, features=TextFeatures()))
    assert scorer.hypothesis(missing) == scorer.hypothesis("")


def test_hypothesis_matches_the_twin():
    twin = pure.LogisticRegression()
    twin.weights, twin.bias = {"x" * n: (-1) ** n / (n + 1) for n in range(30)} | {"é": 3.0}, 0.5
    scorer = FusedScorer(small_model(twin.weights))
    rows = [{name: 2, "unseen": 1} for name in twin.weights] + [{"é": 1000}, {"é": -1000.0}, {}]
    for row in [*rows, MappingProxyType({"é": 1}), {"é": np.float32(2), "\ud800": 1}]:
        assert scorer.hypothesis(row) == pytest.approx(twin.hypothesis(row), abs=1e-7, rel=1e-12)


@pytest.mark.parametrize("row", [3, ["a"], {"a": math.inf}, {"a": "1"}, {"a": 1e308}])
def test_a_refused_row_does_not_spoil_the_next(row):
    scorer = FusedScorer(small_model({"a": 10}))
    before = scorer.hypothesis({"a": 0.1})
    with pytest.raises(InputError):
        scorer.hypothesis(row)
    assert scorer.hypothesis({"a": 0.1}) == before


@pytest.mark.parametrize("presence", [False, True])
def test_bad_rows_stop_or_are_skipped(presence):
    scorer = FusedScorer(small_model({"a": 2, "b": 4}, presence=presence))
    spans = Spans.of(["a 1", "b 1 " * 500 + "oops", "", "b 1"])
    with pytest.raises(RowError, match='row 1: "oops" has no count'):
        scorer.margins(spans, "pairs")
    margins = scorer.margins(spans, "pairs", skip=True)
    np.testing.assert_array_equal(margins[:, 0], [2.5, np.nan, 0.5, 4.5])


def test_names_that_no_text_can_produce_count_for_nothing():
    weights = dict.fromkeys(["", "Good", "a_", "_a", "a__b", "a_b_c", "a b"], 100) | {"a__": 1}
    scorer = FusedScorer(small_model(weights, features=TextFeatures(2)))
    assert scorer.text_margins("Good a b c a_b _a") == 1.5


def test_a_model_without_features_or_rows():
    scorer = FusedScorer(small_model({}, features=TextFeatures(), presence=True))
    assert scorer.text_margins("any \ud800 text") == scorer.dict_margins({"any": 1}) == 0.5
    assert scorer.margins(Spans.of([]), "text").shape == (0, 1)


def test_a_model_of_a_feature_file_refuses_text():
    with pytest.raises(UsageError, match="--stem, --stop-words and --ngrams"):
        FusedScorer(small_model({"a": 1})).hypothesis("a")


def test_weights_must_fit_each_other():
    with pytest.raises(IndexError):
        FusedScorer(replace(small_model({"a": 1}), norm_scale=np.zeros(2))).dict_margins({"a": 1})


def test_threads_and_pickles_give_the_same_bits():
    features = SETTINGS[3]
    model = random_model(build("text", texts(0), features)[1], 1, True, "ones", features)
    blocks = [Cells([Spans.of(texts(seed))]) for seed in range(30)]
    alone = Scorer(model)
    expected = [alone.margins(block) for block in blocks]
    shared = pickle.loads(pickle.dumps(alone))
    with ThreadPoolExecutor(7) as pool:
        found = list(pool.map(shared.margins, blocks))
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("syntax", ["text", "pairs"])
def test_a_word_is_not_taken_for_one_that_differs_in_one_letter(syntax):
    known = {"a" * n: float(n) for n in range(1, 70)}
    others = [f"{name[:at]}b{name[at + 1 :]}" for name in known for at in range(len(name))]
    rows = [name + " 1" * (syntax == "pairs") for name in (*known, *others, "a" * 70)]
    found = FusedScorer(small_model(known, TextFeatures(1))).margins(Spans.of(rows), syntax)
    assert (found[:, 0] - 0.5).tolist() == [*known.values(), *[0] * (len(others) + 1)]
