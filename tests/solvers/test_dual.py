"""The dual kernels of every vector target, against formulas written out in NumPy."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import entr, expit

from lrcore.core import simd as _simd
from lrcore.core.matrix import Matrix
from lrcore.solvers import dual
from lrcore.solvers.choice import choose, suits_dual
from lrcore.solvers.compact import Compact
from lrcore.solvers.dual import CoordinateDescent, Lane, RowWeights
from lrcore.solvers.problem import Limits, Problem, SolverOptions
from lrcore.solvers.scaling import Scaled
from lrcore.solvers.schedule import fit_dual


@pytest.fixture(autouse=True, params=_simd.available())
def _target(request, monkeypatch):
    monkeypatch.setattr(dual, "kernels", _simd.load("dual", request.param))


def make(n_rows=203, n_features=400, valued=True, merge=True):
    """Return a matrix whose rows have from no entries to many, and its compact form."""
    random = np.random.default_rng(0)
    density = np.linspace(0, 25, n_rows)[:, None] / np.arange(25, n_features + 25)
    x = sp.csr_matrix(random.random((n_rows, n_features)) < density, dtype=float)
    if valued:
        x.data = random.normal(size=x.nnz)
    margins = x @ random.normal(size=n_features)
    codes = (random.random(n_rows) < expit(margins - margins.mean())).astype(np.int32)
    matrix = Matrix.checked(x.indptr, x.indices, x.data, n_features)
    return x, Compact(matrix, codes, 2, merge)


def lane_of(compact, problem, codes=None):
    matrix = Scaled(compact, problem.column_scale, problem.row_scale)
    codes = compact.codes if codes is None else codes
    weights = RowWeights.of(codes, compact.arrange(problem.row_weights))
    return Lane(problem, matrix, weights)


def grid(compact, count, scaled=False):
    """Return lanes that differ in penalty, row weights, classes and, if scaled, both scales."""
    random, n_rows, lanes = np.random.default_rng(1), compact.n_rows, []
    for i in range(count):
        problem = Problem(0.5 * 2**i, row_weights=random.choice(3, n_rows) * 1.0)
        if scaled:
            by_column = random.choice([0, -0.7, 1.3], compact.n_features)
            problem = replace(problem, column_scale=by_column, row_scale=random.random(n_rows))
        lanes.append(lane_of(compact, problem, compact.codes ^ (random.random(n_rows) < 0.02 * i)))
    return lanes


def seen(x, lane):
    """Return the dense matrix that a lane's solver sees, with its rows in the compact order."""
    problem, table = lane.problem, x.toarray()
    if problem.column_scale is not None:
        table = table * problem.column_scale * problem.row_scale[:, None]
    return table[lane.matrix.compact.order]


def weights_of(state, i, lane):
    """Return the weights of the scaled columns, and the bias."""
    compact = lane.matrix.multiplied_out(lane.weights.codes)
    weights, bias = compact.unpack(state.fitted(i, None).parameters)
    return weights[:, 0], bias


@pytest.mark.parametrize("count", [1, 3, 8])
@pytest.mark.parametrize("valued", [False, True])
@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize("bias", [False, True])
def test_the_certificate_is_the_cost_and_the_dual_of_a_feasible_point(count, valued, scaled, bias):
    x, compact = make(valued=valued)
    lanes = grid(compact, count, scaled)
    state = CoordinateDescent(lanes, SolverOptions(bias=bias))
    for _ in range(5):
        state.step()
    state.measure(certify=True)
    certificate = state.certificate
    for i, lane in enumerate(lanes):
        table, penalty = seen(x, lane), lane.problem.penalty
        signs, row_weights = 2.0 * lane.weights.codes - 1, lane.weights.each
        weights, intercept = weights_of(state, i, lane)
        margins = table @ weights + intercept
        np.testing.assert_allclose(certificate.margins[i], margins, atol=1e-12)
        cost = row_weights @ np.logaddexp(0, -signs * margins) + penalty * (weights**2).sum() / 2
        assert certificate.costs[i] == pytest.approx(cost, rel=1e-13)

        coefficients = certificate.coefficients[i]
        assert not bias or abs(coefficients.sum()) < 1e-12
        shares = coefficients * signs * penalty / np.maximum(row_weights, 1)
        assert ((shares >= 0) & (shares <= 1)).all()
        entropy = row_weights @ (entr(shares) + entr(1 - shares))
        floor = entropy - penalty * ((table.T @ coefficients) ** 2).sum() / 2
        assert floor * (1 - 1e-3) < certificate.floors[i] <= floor * (1 + 1e-13)


@pytest.mark.parametrize("count", [1, 4, 8])
@pytest.mark.parametrize("scaled", [False, True])
def test_steps_keep_the_weights_the_shares_and_the_logits_in_agreement(count, scaled):
    x, compact = make()
    lanes = grid(compact, count, scaled)
    state = CoordinateDescent(lanes, SolverOptions())
    for _ in range(10):
        state.step()
    visited = state.shares > 0
    logits = state.logits[visited].clip(-36, 36).astype(float)
    np.testing.assert_allclose(state.shares[visited], expit(logits), rtol=3e-6)
    for i, lane in enumerate(lanes):
        implied = seen(x, lane).T @ (state.reach * state.shares)[:, i]
        np.testing.assert_allclose(weights_of(state, i, lane)[0], implied, atol=1e-5)


@pytest.mark.parametrize("penalty", [1e-4, 1.0, 100.0])
def test_without_a_bias_every_round_raises_the_floor(penalty):
    state = CoordinateDescent([lane_of(make()[1], Problem(penalty))], SolverOptions(bias=False))
    floors = []
    for _ in range(12):
        state.step()
        floors.append(state.certify().floors[0])
    assert (np.diff(floors) > -1e-9 * floors[-1]).all()


@pytest.mark.parametrize("count", [1, 3, 8])
@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize(("n_features", "merge"), [(400, True), (2**16 + 1, False)])
def test_fits_converge_with_either_width_of_index(count, scaled, n_features, merge):
    lanes = grid(make(40, n_features, merge=merge)[1], count, scaled)
    for fit in fit_dual(lanes, SolverOptions()):
        assert fit.report.reason == "tol"
        assert fit.report.passes < 40


def test_it_stalls_rather_than_claim_more_than_float32_gives():
    for certify in (True, False):
        lane = lane_of(make()[1], Problem(1.0, certify=certify))
        (fit,) = fit_dual([lane], SolverOptions(tol=1e-15))
        assert fit.report.reason == "stalled"
        assert 1e-15 < fit.report.bound < 1e-8


def test_what_does_not_suit_the_dual():
    _, compact = make()
    assert suits_dual(lane_of(compact, Problem(1.0)).conditioning)
    settings = Problem(1.0), Problem(0.0), Problem(1.0, l1=1.0)
    assert [choose(problem, SolverOptions()) for problem in settings] == ["dual", "newton", "l1"]
    for problem in (
        Problem(1e-20),
        Problem(1e20),
        Problem(1.0, row_weights=1.0 * compact.codes[compact.places]),
        Problem(1.0, column_scale=np.full(400, 1e30), row_scale=np.full(203, 1e-30)),
    ):
        assert not suits_dual(lane_of(compact, problem).conditioning)


def test_a_certificate_in_halves_is_the_same_on_any_number_of_threads():
    def certificate(threads, **limits):
        options = SolverOptions(threads=threads, limits=Limits(**limits))
        state = CoordinateDescent([lane_of(make()[1], Problem(1.0))], options)
        for _ in range(5):
            state.step()
        return state.certify()

    halves = (certificate(threads, descent_work=500) for threads in (1, 2))
    for unsplit, one, two in zip(certificate(2), *halves, strict=True):
        assert one.tobytes() == two.tobytes()
        np.testing.assert_allclose(one, unsplit, rtol=1e-5, atol=1e-6)
