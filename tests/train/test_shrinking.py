from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lrcore
from lrcore import LogisticRegression
from lrcore.api.base import state_of
from lrcore.core.shards import InMemory, Shard
from lrcore.data.rows import Rows
from lrcore.model.file import file_size, model_bytes
from lrcore.model.settings import WEIGHTINGS
from lrcore.train.shrinking import shrunk

TASKS = ("two", "many", "several")
SIZE = 6000


@cache
def corpus(task, seed, n_rows=1500):
    """Texts with the word frequencies of a language, and noisy labels that the words explain."""
    words, rng = np.random.default_rng(0), np.random.default_rng(seed)
    spellings = np.array(["".join(words.choice(list("abcdefghijkl"), 6)) for _ in range(3000)])
    effects = words.normal(size=(3000, 2 if task == "two" else 5))
    chances = 1 / np.arange(5, 3005)
    ids = rng.choice(3000, (n_rows, 12), p=chances / chances.sum())
    margins = effects[ids].sum(axis=1) + rng.gumbel(size=(n_rows, effects.shape[1]))
    labels = margins.argmax(axis=1).tolist()
    if task == "several":
        labels = [np.flatnonzero(row > 2).tolist() for row in margins]
    return [" ".join(row) for row in spellings[ids]], labels


@cache
def fitted(task, weighting="blend", max_size=None):
    return LogisticRegression(weighting=weighting, max_size=max_size).fit(*corpus(task, 1))


def log_loss(model, task, stretch=1.0):
    data = lrcore.Dataset.from_texts(*corpus(task, 2))
    bias = state_of(model).model.bias
    margins = (model.margins(data).reshape(len(data), -1) - bias) * stretch + bias
    return data.task.row_losses(data.codes, margins).mean()


@pytest.mark.parametrize("weighting", WEIGHTINGS)
@pytest.mark.parametrize("task", TASKS)
def test_the_file_fills_the_size_and_loses_little(task, weighting, tmp_path):
    full, small = fitted(task, weighting), fitted(task, weighting, SIZE)
    assert file_size(state_of(full).model) > 20 * SIZE
    small.save(tmp_path / "small.lrc")
    assert 0.9 * SIZE < (tmp_path / "small.lrc").stat().st_size <= SIZE
    assert state_of(small).model.weights.stored.dtype == np.int8
    assert log_loss(small, task) < 1.05 * log_loss(full, task)
    texts = corpus(task, 2)[0]
    assert_allclose(lrcore.load(tmp_path / "small.lrc").margins(texts), small.margins(texts))


@pytest.mark.parametrize("task", TASKS)
def test_probabilities_stay_calibrated(task):
    small = fitted(task, max_size=3000)
    assert log_loss(small, task) < min(log_loss(small, task, stretch) for stretch in (0.7, 1.4))


def test_weights_and_explanations_still_show_words():
    full, small = fitted("two"), fitted("two", max_size=SIZE)
    assert set(small.weights) < set(full.weights)
    assert small.top_features(1)[1][0][0] in dict(full.top_features(5)[1])
    text = corpus("two", 2)[0][0]
    found = small.explain(text)
    assert found.shares.keys() & set(text.split())
    assert sum(found.shares.values()) + found.bias == pytest.approx(small.margins([text])[0])


def test_a_model_that_fits_is_left_alone():
    assert dict(fitted("two", max_size="1GB").weights) == dict(fitted("two").weights)


def test_a_size_that_holds_no_model_is_refused():
    with pytest.raises(lrcore.UsageError, match=r"alone take .* with its unit"):
        fitted("two", max_size=1)


@pytest.mark.parametrize("size", [*range(900, 1100, 23), 2000])
def test_any_size_holds_the_model_with_any_threshold(size):
    texts, labels = corpus("two", 1)
    model = LogisticRegression(weighting="count", max_size=size).fit(texts[:100], labels[:100])
    model.threshold = model.min_probability = 1e-5 / 3
    assert file_size(state_of(model).model) <= size


def test_each_fold_is_shrunk_by_its_own_rows_and_measured_as_shrunk():
    texts, labels = corpus("two", 1)
    model = LogisticRegression(weighting="tfidf", tol=1e-12, max_size=SIZE)
    first = lrcore.cross_validate(model, texts, labels, folds=3, shuffle=False)
    fold = first.folds[-1]
    assert file_size(state_of(fold.model).model) <= SIZE
    assert_allclose(first.probabilities[1000:, 0], fold.model.predict_proba(texts[1000:])[:, 1])
    alone = model.fit(texts[:1000], labels[:1000])
    assert dict(fold.model.weights) == pytest.approx(dict(alone.weights), rel=1e-3)


def test_the_threshold_is_chosen_for_the_shrunk_model():
    model = LogisticRegression(threshold="f1", max_size=2000)
    result = lrcore.cross_validate(model, *corpus("two", 1))
    chosen = model.fit(*corpus("two", 1)).threshold
    assert chosen == pytest.approx(result.sweep().choose().threshold)


def test_the_result_does_not_depend_on_the_shards():
    data, full = lrcore.Dataset.from_texts(*corpus("many", 1)), state_of(fitted("many")).model
    whole, runs = Rows.of(data), (slice(0, 400), slice(400, 1500))
    parts = [Shard(data.matrix.take(run), data.codes[run], np.ones(1500)[run]) for run in runs]
    cut = replace(whole, shards=InMemory(parts), bounds=(0, 400, 1500))
    one, two = (shrunk(full, SIZE, rows, rows.cut(np.ones(1500))) for rows in (whole, cut))
    assert list(one.vocabulary) == list(two.vocabulary)
    assert_allclose(one.weights.dense(), two.weights.dense())
    assert_allclose(one.bias, two.bias, atol=1e-12)


def test_a_column_on_another_scale_is_not_rounded_away():
    rng = np.random.default_rng(0)
    prices = rng.normal(size=400) * 1e5
    rows = [{"price": price, f"id{n}": 1.0} for n, price in enumerate(prices)]
    labels = prices + rng.normal(size=400) * 5e4 > 0
    model = LogisticRegression(max_size=2000).fit(rows, labels)
    assert len(model_bytes(state_of(model).model)) <= 2000
    assert np.mean(model.predict([{"price": price} for price in prices]) == (prices > 0)) > 0.9


def test_a_model_without_a_bias_gets_none():
    model = LogisticRegression(weighting="count", bias=False, max_size=SIZE)
    assert model.fit(*corpus("many", 1)).bias == (0,) * 5


@pytest.mark.filterwarnings("ignore::lrcore.DataWarning")
def test_training_continues_from_a_shrunk_model_and_keeps_its_other_features():
    texts, labels = corpus("two", 2)
    old = fitted("two", "count", SIZE)
    new = LogisticRegression(init=old, max_size=SIZE).fit(texts[:20], labels[:20])
    assert file_size(state_of(new).model) <= SIZE
    assert set(new.weights) & set(old.weights) - set(" ".join(texts[:20]).split())
