"""The dual on rows that are spread over workers, which here are shards in this process."""

from itertools import pairwise

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import lrcore
from lrcore.core.shards import InMemory, Shard
from lrcore.solvers.mixed import Mixed
from lrcore.solvers.problem import SolverOptions
from lrcore.solvers.spread import SpreadRows

pytestmark = pytest.mark.usefixtures("all_workers")


@pytest.fixture
def all_workers(monkeypatch):
    monkeypatch.setattr("lrcore.solvers.mixed._ENTRIES_A_FEATURE", 0.01)


def spread(data, n_workers, weights=None, codes=None):
    """The rows are sorted by class, so most shards have one."""
    bounds = np.linspace(0, len(data), n_workers + 1).astype(int).tolist()
    weights = np.ones(len(data)) if weights is None else weights
    codes = data.codes if codes is None else codes
    runs = [slice(*run) for run in pairwise(bounds)]
    shards = InMemory([Shard(data.matrix.take(run), codes[run], weights[run]) for run in runs])
    of_rows = (InMemory([own[run] for run in runs]) for own in (codes, weights))
    scale = np.linspace(0.5, 2, len(data.vocabulary))
    return SpreadRows(shards, bounds, *of_rows, scale, np.ones(len(scale)), certify=True)


def scaled(data, rows):
    return data.matrix.scaled(rows.column_scale, row_scale=data.matrix.unit_factors()).to_scipy()


@pytest.mark.parametrize("n_workers", [2, 8])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("bias", [True, False])
def test_rounds_reach_scikit_learn_s_optimum(corpus, monkeypatch, n_workers, n_classes, bias):
    for name in ("_LEAST_TOL", "_LEAST_SOFTMAX_TOL"):  # no help from Newton's method
        monkeypatch.setattr(f"lrcore.solvers.spread.{name}", 0)
    data = lrcore.Dataset.from_texts(*corpus(600, n_classes))
    weights = np.arange(600) % 3.0
    rows = spread(data, n_workers, weights)
    [(fitted, report, _)] = rows.solve(data.task, [2.0], SolverOptions(tol=1e-4, bias=bias))
    assert (report.solver, report.reason) == ("dual", "tol")
    x = scaled(data, rows)
    peer = LogisticRegression(C=0.5, tol=1e-10, fit_intercept=bias).fit(x, data.codes, weights)
    ours = data.task.class_probabilities(x @ fitted[:-1] + fitted[-1])
    np.testing.assert_allclose(ours, peer.predict_proba(x), 0, 0.01)


def test_the_bound_of_soft_labels_holds(corpus):
    data = lrcore.Dataset.from_texts(*corpus(600))
    rows = spread(data, 4, codes=0.1 + 0.7 * data.codes)
    (rough,), (exact,) = (rows.solve(data.task, [1.0], SolverOptions(tol=t)) for t in (0.05, 1e-13))
    assert (rough.report.solver, exact.report.solver) == ("dual", "dual+newton")
    assert 0 < 1 - exact.report.cost / rough.report.cost <= rough.report.bound <= 0.05


def test_each_worker_gets_its_share_of_every_class(corpus):
    data = lrcore.Dataset.from_texts(*corpus(800))
    rows = spread(data, 8)
    mixed = Mixed.of(rows.shards, rows.bounds)
    for codes, matrix in zip(mixed.mixed(rows.codes).gather(), mixed.parts.gather(), strict=True):
        assert matrix.n_rows == len(codes) == pytest.approx(100, abs=3)
        assert codes.mean() == pytest.approx(data.codes.mean(), abs=0.03)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_workers_without_training_rows_do_no_harm(corpus, n_classes):
    data = lrcore.Dataset.from_texts(*corpus(600, n_classes))
    weights = np.isin(np.arange(600), [0, 300, 599]) * 1.0
    (many,), (one,) = (
        spread(data, n, weights).solve(data.task, [1.0], SolverOptions(tol=1e-3)) for n in (8, 1)
    )
    assert many.report.solver.startswith("dual")
    np.testing.assert_allclose(many.parameters, one.parameters, 0, 0.1)
