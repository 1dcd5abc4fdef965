"""What the default recipe chooses on its inner folds, as a user of `fit` sees it."""

import numpy as np
import pytest
from sklearn.metrics import f1_score

from lrcore import LogisticRegression
from lrcore.api.base import state_of
from lrcore.evaluate.scores import Metrics
from lrcore.train.trainer import Trainer


def drawn(n_rows, kind, seed=0):
    """Texts whose words lean to their classes: 2, 20, or any of 4 rare labels."""
    random = np.random.default_rng(seed)
    width = {"two": 2, "many": 20, "labels": 4}[kind]
    codes = random.integers(width, size=n_rows)
    marks = random.random((n_rows, width)) < 0.1 if kind == "labels" else np.eye(width)[codes]
    odds = (1 + marks[:, np.arange(400) % width] * width) / np.arange(20, 420)
    words = np.argsort(-np.log(odds) - random.gumbel(size=odds.shape))[:, :8]
    texts = [" ".join(f"w{word}" for word in row) for row in words]
    return texts, marks if kind == "labels" else codes


@pytest.fixture
def _no_search(monkeypatch):
    monkeypatch.setattr(Trainer, "fit_folds", lambda *_: pytest.fail("cross-validated"))


@pytest.mark.usefixtures("_no_search")
@pytest.mark.parametrize("kind", ["two", "many"])
def test_the_answered_rows_are_as_right_as_was_asked(kind):
    model = LogisticRegression(min_accuracy=0.95).fit(*drawn(3000, kind))
    figures = model.test(*drawn(3000, kind, seed=1)).to_dict()
    assert 0.94 <= figures["accuracy"] < 0.985
    assert 0.1 < figures["answered"] < 1


@pytest.mark.usefixtures("_no_search")
def test_each_label_gets_a_threshold_that_helps_on_new_rows():
    model = LogisticRegression(threshold="f1").fit(*drawn(3000, "labels"))
    texts, truth = drawn(3000, "labels", seed=1)
    chances = model.predict_proba(texts)
    chosen, half = (f1_score(truth, chances > cut, average=None) for cut in (model.threshold, 0.5))
    assert len(set(model.threshold)) == 4
    assert chosen.mean() > half.mean() + 0.02


@pytest.mark.parametrize("kind", ["two", "many"])
def test_the_estimate_is_close_to_the_accuracy_on_new_rows(kind):
    model = LogisticRegression().fit(*drawn(3000, kind))
    new = model.score(*drawn(3000, kind, seed=1))
    assert Metrics(state_of(model).trained.held_out).accuracy == pytest.approx(new, abs=0.04)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [("two", {}), ("many", {"min_accuracy": 0.9}), ("labels", {"threshold": "f1"})],
)
def test_threads_do_not_change_a_byte_of_the_model(kind, settings, tmp_path):
    texts, labels = drawn(1200, kind)
    # So many features that a fold's rows are scored in several parts.
    words = np.random.default_rng(0).choice(list("abcdefgh"), (1200, 600, 2)).view("U2")[..., 0]
    texts = [" ".join([text, *own]) for text, own in zip(texts, words, strict=True)]
    for threads in (1, 2, 5):
        model = LogisticRegression(threads=threads, **settings).fit(texts, labels)
        model.save(tmp_path / f"{threads}.lrc")
    assert len({path.read_bytes() for path in tmp_path.iterdir()}) == 1


@pytest.mark.parametrize(
    ("n_rows", "kind", "tol", "bound"),
    [
        (300, "two", None, 1e-6),
        (1200, "two", None, 1e-2),
        (1200, "many", None, 1e-3),
        (1200, "two", 1e-8, 1e-8),
        (1200, "labels", 1e-7, 1e-7),
    ],
)
def test_only_a_default_tol_is_loosened_on_many_rows(n_rows, kind, tol, bound):
    found, asked, tighter = (
        LogisticRegression(tol=own).fit(*drawn(n_rows, kind)).report
        for own in (tol, bound, bound / 1000)
    )
    assert tighter.bound < found.bound <= bound
    assert tighter.passes > found.passes
    assert found.passes <= asked.passes


def test_the_estimate_does_not_flatter_thresholds_that_few_rows_chose():
    gaps = []
    for seed in range(1, 11):
        model = LogisticRegression().fit(*drawn(200, "labels", seed))
        gaps.append(
            Metrics(state_of(model).trained.held_out).f1 - model.test(*drawn(1000, "labels")).f1
        )
    assert np.mean(gaps) < 0.01


def test_copies_do_not_make_the_held_out_sample_grow():
    texts, labels = drawn(300, "two")
    model = LogisticRegression().fit(texts * 200, np.tile(labels, 200))
    assert Metrics(state_of(model).trained.held_out).rows == pytest.approx(20_000, rel=0.01)
