import math
import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import MappingProxyType

import numpy as np
import pytest

from lrcore import pure
from lrcore.core.errors import InputError, RowError, UsageError
from lrcore.core.spans import Spans
from lrcore.core.task import TwoClasses, one_label_task
from lrcore.core.vocabulary import Vocabulary
from lrcore.features.builder import MatrixBuilder
from lrcore.features.text import TextFeatures
from lrcore.model.model import Model
from lrcore.model.weights import DenseWeights
from lrcore.score.scorer import Scorer

WORDS = "the Good bad films _ __ # a_b ! don’t ΟΔΟΣ фильмы cafe\u0301 映画 extraordinarily".split()  # noqa: SIM905
SETTINGS = [
    TextFeatures(1),
    TextFeatures(2),
    TextFeatures(4, 3),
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
    builder = MatrixBuilder(syntax, features)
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
        features,
        presence=bool(presence),
        norm_scale=NORMS[norm](count),
    )


def small_model(weights, **settings):
    column = np.array([*weights.values()], float).reshape(-1, 1)
    return Model(
        Vocabulary(weights), DenseWeights(column), np.array([0.5]), TwoClasses((0, 1)), **settings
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
    rows, scorer = texts(1), Scorer(model)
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
    scorer, expected = Scorer(model), by_definition(model, matrix, vocabulary)
    assert_close(scorer.margins(Spans.of(pairs), "pairs"), expected)
    assert_close(scorer.margins(Spans.of(svmlight), "svmlight"), expected)
    assert_close([scorer.dict_margins(row) for row in dicts], expected)
    odds = np.exp(expected)
    assert_close(
        [scorer.hypothesis(row) for row in dicts],
        odds / (1 + odds if width == 1 else odds.sum(axis=1, keepdims=True)),
    )


def test_hypothesis_matches_the_twin():
    twin = pure.LogisticRegression()
    twin.weights, twin.bias = {"x" * n: (-1) ** n / (n + 1) for n in range(30)} | {"é": 3.0}, 0.5
    scorer = Scorer(small_model(twin.weights))
    rows = [{name: 2, "unseen": 1} for name in twin.weights] + [{"é": 1000}, {"é": -1000.0}, {}]
    for row in [*rows, MappingProxyType({"é": 1}), {"é": np.float32(2), "\ud800": 1}]:
        assert scorer.hypothesis(row) == pytest.approx(twin.hypothesis(row), abs=1e-7, rel=1e-12)


@pytest.mark.parametrize("row", [None, ["a"], {"a": math.inf}, {"a": "1"}, {"a": 1e308}])
def test_a_refused_row_does_not_spoil_the_next(row):
    scorer = Scorer(small_model({"a": 10}))
    before = scorer.hypothesis({"a": 0.1})
    with pytest.raises(InputError):
        scorer.hypothesis(row)
    assert scorer.hypothesis({"a": 0.1}) == before


@pytest.mark.parametrize("presence", [False, True])
def test_bad_rows_stop_or_are_skipped(presence):
    scorer = Scorer(small_model({"a": 2, "b": 4}, presence=presence))
    spans = Spans.of(["a 1", "b 1 " * 500 + "oops", "", "b 1"])
    with pytest.raises(RowError, match='row 1: "oops" has no count'):
        scorer.margins(spans, "pairs")
    margins = scorer.margins(spans, "pairs", skip=True)
    np.testing.assert_array_equal(margins[:, 0], [2.5, np.nan, 0.5, 4.5])


def test_names_that_no_text_can_produce_count_for_nothing():
    weights = dict.fromkeys(["", "Good", "a_", "_a", "a__b", "a_b_c", "a b"], 100) | {"a__": 1}
    scorer = Scorer(small_model(weights, features=TextFeatures(2)))
    assert scorer.text_margins("Good a b c a_b _a") == 1.5


def test_a_model_without_features_or_rows():
    scorer = Scorer(small_model({}, features=TextFeatures(), presence=True))
    assert scorer.text_margins("any \ud800 text") == scorer.dict_margins({"any": 1}) == 0.5
    assert scorer.margins(Spans.of([]), "text").shape == (0, 1)


def test_a_model_of_a_feature_file_refuses_text():
    with pytest.raises(UsageError, match="--stem, --stop-words and --ngrams"):
        Scorer(small_model({"a": 1})).hypothesis("a")


def test_weights_must_fit_each_other():
    with pytest.raises(IndexError):
        Scorer(replace(small_model({"a": 1}), norm_scale=np.zeros(2))).dict_margins({"a": 1})


def test_threads_and_pickles_give_the_same_bits():
    features = SETTINGS[3]
    model = random_model(build("text", texts(0), features)[1], 1, True, "ones", features)
    blocks = [Spans.of(texts(seed)) for seed in range(30)]
    alone = Scorer(model)
    expected = [alone.margins(block, "text") for block in blocks]
    shared = pickle.loads(pickle.dumps(alone))
    with ThreadPoolExecutor(7) as pool:
        found = list(pool.map(lambda block: shared.margins(block, "text"), blocks))
    np.testing.assert_array_equal(found, expected)
