"""Every solver on soft labels, against scikit-learn on each row given twice with weights."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import entr, expit
from sklearn.linear_model import LogisticRegression

from lrcore.core import simd
from lrcore.core.shards import InMemory, Shard
from lrcore.solvers import dual
from lrcore.solvers.loss import RowLoss
from lrcore.solvers.problem import Problem, SolverOptions
from lrcore.solvers.solve import solve
from lrcore.solvers.summed import SummedLoss, solve_summed
from lrcore.targets.task import one_label_task

TASK = one_label_task((0, 1))


@pytest.fixture
def case(dense_case):
    """Some labels are 0, 1 or a half. There are enough features for the dual."""
    drawn, random = dense_case.draw(3, kind="weighted", n_features=60), np.random.default_rng(0)
    labels = expit(drawn.x @ random.normal(size=60) + random.normal(size=70))
    labels[2:14] = [0, 1, 0.5] * 4
    return replace(drawn, codes=labels)


def cost_of(case, problem, weights, bias):
    margins, labels = case.x @ weights[:, 0] + bias, case.codes
    losses = np.logaddexp(0, margins) - labels * margins - entr(labels) - entr(1 - labels)
    penalties = problem.penalty * np.square(weights).sum() / 2 + problem.l1 * abs(weights).sum()
    return case.row_weights @ losses + penalties


def doubled(case, problem, bias=True):
    """Return the weights and the bias that scikit-learn finds."""
    total = problem.penalty + problem.l1
    peer = LogisticRegression(C=1 / total, fit_intercept=bias, tol=1e-13, solver="newton-cholesky")
    if problem.l1:
        peer.set_params(solver="saga", l1_ratio=problem.l1 / total, max_iter=5000, random_state=0)
        if peer.get_params().get("penalty") == "l2":  # before 1.8, l1_ratio is not enough
            peer.set_params(penalty="elasticnet")
    weights = np.tile(case.row_weights, 2) * np.r_[1 - case.codes, case.codes]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        peer.fit(np.vstack([case.x] * 2), np.repeat([0, 1], len(case.x)), weights)
    return peer.coef_.T, peer.intercept_


@pytest.mark.parametrize("target", simd.available())
@pytest.mark.parametrize("count", [1, 3, 8])
@pytest.mark.parametrize("bias", [False, True])
def test_the_dual_certifies_the_optimum_of_doubled_rows(case, monkeypatch, target, count, bias):
    monkeypatch.setattr(dual, "kernels", simd.load("dual", target))
    problems = [Problem(2.0**i, row_weights=case.row_weights) for i in range(count)]
    solutions = solve(case.matrix, case.codes, TASK, problems, SolverOptions(bias=bias))
    for problem, solution in zip(problems, solutions, strict=True):
        report, cost = solution.report, cost_of(case, problem, *solution.parameters())
        best = cost_of(case, problem, *doubled(case, problem, bias))
        assert (report.solver, report.reason) == ("dual", "tol")
        assert report.cost == pytest.approx(cost, rel=1e-9)
        assert -1e-12 <= (cost - best) / cost <= report.bound <= 1e-6


@pytest.mark.parametrize("passes", [1, 2, 3, 5])
@pytest.mark.parametrize("l1", [0, 0.3])
def test_a_bound_holds_far_from_the_optimum(case, passes, l1):
    problem = Problem(0.2, l1, case.row_weights)
    (found,) = solve(case.matrix, case.codes, TASK, [problem], SolverOptions(max_passes=passes))
    cost = cost_of(case, problem, *found.parameters())
    assert 0 < 1 - cost_of(case, problem, *doubled(case, problem)) / cost <= found.report.bound


@pytest.mark.parametrize(
    ("problem", "options", "solver"),
    [
        (Problem(1.0), {"tol": 1e-13}, "dual+newton"),
        (Problem(0.0, 0.2), {"tol": 1e-13}, "l1"),
        (Problem(1.0, 0.2), {"tol": 1e-13}, "l1"),
        (Problem(2.0), {"solver": "gd", "rate": 0.03, "tol": 1e-15}, "gd"),
    ],
)
def test_each_method_finds_the_same_weights(case, math_target, problem, options, solver):
    problem = replace(problem, row_weights=case.row_weights)
    (found,) = solve(case.matrix, case.codes, TASK, [problem], SolverOptions(**options))
    assert found.report.solver == solver
    for ours, theirs in zip(found.parameters(), doubled(case, problem), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-6)


def test_shards_find_the_same_weights(case):
    parts = [slice(0, 20), slice(20, None)]
    shards = [Shard(case.matrix.take(p), case.codes[p], case.row_weights[p]) for p in parts]
    loss = SummedLoss(InMemory(shards), InMemory([own.row_weights for own in shards]))
    fitted, *_ = solve_summed(loss, (61, 1), 1.0, SolverOptions(tol=1e-13), None)
    np.testing.assert_allclose(fitted, np.vstack(doubled(case, Problem(1.0))), atol=1e-6)


def test_an_estimated_cost_leaves_out_the_entropy_too(case):
    problem = Problem(1.0, row_weights=case.row_weights, certify=False)
    (found,) = solve(case.matrix, case.codes, TASK, [problem], SolverOptions(tol=1e-4))
    assert found.report.bound is None
    assert found.report.cost == pytest.approx(cost_of(case, problem, *found.parameters()), rel=0.01)


def test_the_gradient_is_the_slope_of_the_loss(case, math_target):
    loss = RowLoss(case.matrix, case.codes, case.row_weights, 1)
    point, way = np.random.default_rng(1).normal(size=(2, 61, 1))
    found = loss.expand(point)[0]
    assert found.loss == pytest.approx(cost_of(case, Problem(0.0), point[:-1], point[-1]))
    ends = [loss.expand(point + step * way)[0].loss for step in (-1e-6, 1e-6)]
    assert (found.gradient * way).sum() == pytest.approx((ends[1] - ends[0]) / 2e-6, rel=1e-6)
