"""The dual kernels of every vector target, against formulas written out in NumPy."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import entr, expit

from lrcore.core import simd as _simd
from lrcore.core.matrix import Matrix
from lrcore.solvers import dual_lanes, dual_rows
from lrcore.solvers.compact import Compact
from lrcore.solvers.dual import fit_dual, suits_dual
from lrcore.solvers.dual_lanes import State
from lrcore.solvers.dual_rows import Rows
from lrcore.solvers.problem import Problem, SolverOptions


@pytest.fixture(autouse=True, params=_simd.available())
def _target(request, monkeypatch):
    for module in (dual_lanes, dual_rows):
        monkeypatch.setattr(module, "kernels", _simd.load("dual", request.param))


def make(n_rows=203, n_features=400, valued=True, fold=True):
    """Return a matrix whose rows have from no entries to many, and its Rows."""
    random = np.random.default_rng(0)
    density = np.linspace(0, 25, n_rows)[:, None] / np.arange(25, n_features + 25)
    x = sp.csr_matrix(random.random((n_rows, n_features)) < density, dtype=float)
    if valued:
        x.data = random.normal(size=x.nnz)
    margins = x @ random.normal(size=n_features)
    codes = (random.random(n_rows) < expit(margins - margins.mean())).astype(np.int32)
    matrix = Matrix.checked(x.indptr, x.indices, x.data, n_features)
    return x, codes, Rows(Compact(matrix, codes, 2, fold))


def grid(count, n_rows=203):
    random = np.random.default_rng(1)
    return [Problem(0.5 * 2**i, row_weights=random.choice(3, n_rows) * 1.0) for i in range(count)]


@pytest.mark.parametrize("count", [1, 3, 8])
@pytest.mark.parametrize("valued", [False, True])
@pytest.mark.parametrize("bias", [False, True])
def test_the_certificate_is_the_cost_and_the_dual_of_a_feasible_point(count, valued, bias):
    x, codes, rows = make(valued=valued)
    problems, signs = grid(count), 2.0 * codes - 1
    order = rows.matrix.arrange(np.arange(len(codes))).astype(int)
    state = State(rows, problems, bias)
    for _ in range(5):
        state.round()
    certificate = state.certify()
    for lane, problem in enumerate(problems):
        weights, intercept = rows.matrix.unpack(state.parameters(lane, certificate))
        margins = x @ weights[:, 0] + intercept
        np.testing.assert_allclose(certificate.margins[lane], margins[order], atol=1e-12)
        loss = problem.row_weights @ np.logaddexp(0, -signs * margins)
        cost = loss + problem.penalty * (weights**2).sum() / 2
        assert certificate.costs[lane] == pytest.approx(cost, rel=1e-13)

        coefficients = certificate.coefficients[lane][order.argsort()]
        assert not bias or abs(coefficients.sum()) < 1e-12
        shares = coefficients * signs * problem.penalty / np.maximum(problem.row_weights, 1)
        assert ((shares >= 0) & (shares <= 1)).all()
        entropy = problem.row_weights @ (entr(shares) + entr(1 - shares))
        dual = entropy - problem.penalty * ((x.T @ coefficients) ** 2).sum() / 2
        assert dual * (1 - 1e-3) < certificate.floors[lane] <= dual * (1 + 1e-13)


@pytest.mark.parametrize("count", [1, 4, 8])
def test_steps_keep_the_weights_the_shares_and_the_logits_in_agreement(count):
    x, _, rows = make(fold=False)
    order = rows.matrix.arrange(np.arange(x.shape[0])).astype(int)
    state = State(rows, grid(count), bias=True)
    for _ in range(10):
        state.round()
    visited = state.shares > 0
    logits = state.logits[visited].clip(-36, 36).astype(float)
    np.testing.assert_allclose(state.shares[visited], expit(logits), rtol=3e-6)
    implied = x[order].T @ (state.reach * state.shares).astype(float)
    weights, _ = rows.matrix.unpack(state.parameters(count - 1, state.certify()))
    np.testing.assert_allclose(weights[:, 0], implied[:, -1], atol=1e-5)


@pytest.mark.parametrize("penalty", [1e-4, 1.0, 100.0])
def test_without_a_bias_every_round_raises_the_floor(penalty):
    state = State(make()[2], [Problem(penalty)], bias=False)
    floors = []
    for _ in range(12):
        state.round()
        floors.append(state.certify().floors[0])
    assert (np.diff(floors) > -1e-9 * floors[-1]).all()


@pytest.mark.parametrize("count", [1, 3, 8])
@pytest.mark.parametrize(("n_features", "fold"), [(400, True), (2**16 + 1, False)])
def test_fits_converge_with_either_width_of_index(count, n_features, fold):
    rows = make(40, n_features, fold=fold)[2]
    for fit in fit_dual(rows, grid(count, 40), SolverOptions(), lambda: None):
        assert fit.report.reason == "tol"
        assert fit.report.passes < 40


def test_it_stalls_rather_than_claim_more_than_float32_gives():
    (fit,) = fit_dual(make()[2], [Problem(1.0)], SolverOptions(tol=1e-15), lambda: None)
    assert fit.report.reason == "stalled"
    assert 1e-15 < fit.report.bound < 1e-8


def test_what_does_not_suit_the_dual():
    _, codes, rows = make()
    assert suits_dual(rows, Problem(1.0))
    one_class = Problem(1.0, row_weights=1.0 * codes)
    for problem in Problem(0.0), Problem(1.0, l1=1.0), Problem(1e-20), Problem(1e20), one_class:
        assert not suits_dual(rows, problem)
