import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression as Reference
from sklearn.metrics import log_loss

import lrcore
from lrcore import LogisticRegression, cross_validate
from lrcore.evaluate.sweep import Sweep
from lrcore.targets.thresholds import shown_threshold

# cost, bias, tp, fp, fn, tn: scikit-learn's optimum on the polarity features at penalty 1
REFERENCE_FOLDS = [
    (2800.7807, -0.29165, 805, 246, 282, 799),
    (2807.2261, -0.28306, 803, 260, 273, 796),
    (2785.4513, -0.28797, 773, 284, 277, 799),
    (2793.7878, -0.29587, 812, 283, 242, 795),
    (2819.7582, -0.30380, 807, 265, 257, 804),
]


@pytest.fixture
def polarity(corpora):
    return lrcore.read(corpora / "rt-polarity" / "feature.txt")


def noisy_rows(n_rows=200):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(n_rows, 30))
    return X, (X[:, 0] + rng.logistic(size=n_rows) / 2 > 0) * 1


def test_reference_folds(polarity):
    result = cross_validate(LogisticRegression(1.0, tol=1e-12), polarity)
    for fold, (cost, bias, tp, fp, fn, tn) in zip(result.folds, REFERENCE_FOLDS, strict=True):
        assert fold.report.cost == pytest.approx(cost, abs=1e-4)
        assert fold.model.bias == pytest.approx(bias, abs=1e-5)
        assert fold.metrics.confusion.tolist() == [[tn, fp], [fn, tp]]
    assert result.pooled.average_precision == pytest.approx(0.82175, abs=1e-5)
    assert result.pooled.roc_auc == pytest.approx(0.82433, abs=1e-5)


def test_reference_gradient_descent(polarity):
    result = cross_validate(LogisticRegression(1.0, solver="gd"), polarity)
    steps = [fold.report.passes for fold in result.folds]
    assert steps == pytest.approx([9473, 9471, 9501, 9485, 9495], abs=1)
    assert result.mean.accuracy == pytest.approx(0.7518, abs=1e-4)


def test_the_model_is_left_as_it_was():
    model = LogisticRegression()
    cross_validate(model, *noisy_rows())
    assert "not fitted" in repr(model)


@pytest.mark.parametrize("weighting", ["count", "tfidf", "nb"])
def test_a_fold_is_a_fit_on_its_training_rows(weighting):
    rng = np.random.default_rng(2)
    labels = rng.integers(2, size=60)
    texts = np.array([" ".join(f"w{w}" for w in rng.integers(y * 9, 60, 8)) for y in labels])
    settings = {"weighting": weighting, "min_count": 2, "class_weight": "balanced", "tol": 1e-13}
    result = cross_validate(LogisticRegression(**settings), texts.tolist(), labels, folds=3)
    for fold in result.folds:
        training = np.delete(np.arange(60), fold.rows)
        alone = LogisticRegression(**settings).fit(texts[training].tolist(), labels[training])
        assert dict(fold.model.weights) == pytest.approx(dict(alone.weights), abs=1e-5)
        expected = alone.predict_proba(texts[fold.rows].tolist())[:, 1]
        assert result.probabilities[fold.rows, 0] == pytest.approx(expected, abs=1e-5)


def test_penalty_curve_matches_scikit_learn():
    X, y = noisy_rows()
    result = cross_validate(LogisticRegression([0.1, 10, 1000], tol=1e-12), X, y)
    curve, test = result.penalty_curve, result.folds[1].rows
    train = np.delete(np.arange(len(y)), test)
    theirs = Reference(C=10, solver="newton-cg", tol=1e-10).fit(X[train], y[train])
    for rows, accuracy, loss in [
        (test, curve.accuracy, curve.log_loss),
        (train, curve.train_accuracy, curve.train_log_loss),
    ]:
        assert accuracy[1, 0] == pytest.approx(theirs.score(X[rows], y[rows]))
        assert loss[1, 0] == pytest.approx(log_loss(y[rows], theirs.predict_proba(X[rows])), 1e-4)
    assert curve.best == 10


def test_a_folds_penalty_comes_from_the_other_folds():
    result = cross_validate(LogisticRegression(np.geomspace(1, 100, 30)), *noisy_rows())
    penalties, losses = np.array(result.penalty_curve.penalties), result.penalty_curve.log_loss
    chosen = [fold.penalty for fold in result.folds]
    assert chosen == penalties[(losses.sum(axis=0) - losses).argmin(axis=1)].tolist()
    assert chosen != penalties[losses.argmin(axis=1)].tolist()
    assert result.penalty_curve.best == penalties[losses.sum(axis=0).argmin()]


def test_a_folds_threshold_comes_from_the_other_folds():
    X, y = noisy_rows()
    result = cross_validate(LogisticRegression(min_recall=0.9), X, y)
    for fold in result.folds:
        others = np.delete(np.arange(len(y)), fold.rows)
        curve = Sweep(1, y[others] == 1, result.probabilities[others, 0])
        assert fold.threshold == shown_threshold(curve, "recall", 0.9)


def test_continuing_from_a_model_warns_of_a_leak():
    first = LogisticRegression().fit(*noisy_rows())
    assert "too good" in cross_validate(LogisticRegression(init=first), *noisy_rows()).notes[0]


def test_a_subclass_of_the_twin_is_what_runs():
    class Contrary(lrcore.pure.LogisticRegression):
        def margin(self, row):
            return -super().margin(row)

        def gradient(self, data):
            slopes, bias_slope = super().gradient(data)
            return {name: -slope for name, slope in slopes.items()}, -bias_slope

    data = lrcore.pure.Dataset([{"good": 1}, {"bad": 1}] * 10, [1, 0] * 10)
    result = cross_validate(Contrary(0, rate=0.1), data)
    assert result.mean.accuracy == 1
    assert result.folds[0].model.weights["good"] < 0
