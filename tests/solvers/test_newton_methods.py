"""Newton's method, with an L2 penalty, an L1 penalty or none."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.datasets import load_svmlight_file
from sklearn.linear_model import LogisticRegression

from lrcore.solvers.compact import Compact
from lrcore.solvers.primal import fit_newton
from lrcore.solvers.problem import Limits, Problem, SolverOptions

SEEDS = st.integers(0, 2**32 - 1)
KINDS = st.sampled_from(["real", "ones", "weighted", "unbalanced", "repeated", "scales"])
PENALTIES = pytest.mark.parametrize(("penalty", "l1"), [(1, 0), (0, 0.5), (0.3, 0.5)])


def fit(case, penalty=1.0, l1=0.0, start=None, **options):
    compact = Compact(case.matrix, case.codes, case.n_classes, merge=not l1)
    problem = Problem(penalty, l1, case.row_weights, start)
    parameters, report, _ = fit_newton(compact, problem, SolverOptions(**{"tol": 1e-12, **options}))
    return *compact.unpack(parameters), report


def split_optimum(case, penalty, l1, bias):
    """The least cost that L-BFGS-B finds, with each weight as a difference of two sizes."""
    shape, size = (case.x.shape[1], case.width), case.x.shape[1] * case.width
    row_weights = 1.0 if case.row_weights is None else case.row_weights[:, None]

    def cost_and_gradient(v):
        weights, intercept = (v[:size] - v[size : 2 * size]).reshape(shape), v[2 * size :]
        margins = np.pad(case.x @ weights + intercept, ((0, 0), (case.n_classes - case.width, 0)))
        errors = softmax(margins, axis=1) - np.eye(case.n_classes)[case.codes]
        errors = row_weights * errors[:, -case.width :]
        slopes = (case.x.T @ errors + penalty * weights).ravel()
        cost = case.cost(weights, intercept, penalty) + l1 * v[: 2 * size].sum()
        return cost, np.concatenate([l1 + slopes, l1 - slopes, errors.sum(axis=0)])

    bounds = [(0, None)] * (2 * size) + [(None, None) if bias else (0, 0)] * case.width
    options = {"ftol": 1e-14, "maxiter": 300}
    return minimize(
        cost_and_gradient, np.zeros(len(bounds)), jac=True, bounds=bounds, options=options
    ).fun


def assert_bounds_hold(case, optimum, penalty, l1, bias):
    for options in ({"max_passes": 3}, {"max_passes": 12}, {"tol": 0.1}, {"tol": 1e-3}):
        weights, intercept, report = fit(case, penalty, l1, bias=bias, **options)
        assert report.cost == pytest.approx(case.cost(weights, intercept, penalty, l1), rel=1e-11)
        assert report.bound >= 1 - optimum / report.cost - 1e-12


@pytest.mark.filterwarnings("ignore:::sklearn", "ignore:::scipy")
@given(SEEDS, st.sampled_from([2, 4]), KINDS, st.sampled_from([0.01, 1, 100]), st.booleans())
def test_l2_matches_scikit_learn(dense_case, seed, n_classes, kind, penalty, bias):
    case = dense_case.draw(seed, n_classes, kind)
    peer = LogisticRegression(
        C=1 / penalty, solver="newton-cholesky", tol=1e-12, fit_intercept=bias
    )
    peer.fit(case.x, case.codes, case.row_weights)
    optimum = case.cost(peer.coef_.T, peer.intercept_, penalty)
    weights, intercept, report = fit(case, penalty, bias=bias)
    assert report.reason == "tol"
    assert case.cost(weights, intercept, penalty) == pytest.approx(optimum, rel=1e-9)
    assert_allclose(weights, peer.coef_.T, atol=1e-3)
    assert_bounds_hold(case, optimum, penalty, 0, bias)


@settings(max_examples=30)
@given(SEEDS, st.sampled_from([2, 3, 4]), KINDS, st.sampled_from([0, 0.5]), st.booleans())
def test_l1_is_no_worse_than_a_general_optimiser(dense_case, seed, n_classes, kind, penalty, bias):
    case = dense_case.draw(seed, n_classes, kind, n_features=12)
    weights, intercept, report = fit(case, penalty, 0.7, bias=bias, tol=1e-8)
    optimum = min(split_optimum(case, penalty, 0.7, bias), report.cost)
    assert report.reason == "tol"
    assert case.cost(weights, intercept, penalty, 0.7) <= optimum * (1 + 1e-8)
    assert_bounds_hold(case, optimum, penalty, 0.7, bias)


@pytest.mark.usefixtures("math_target")
@pytest.mark.filterwarnings("ignore:::sklearn")
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("penalty", [0, 0.5])
def test_l1_has_scikit_learns_exact_zeros(dense_case, n_classes, penalty):
    case = dense_case.draw(1, n_classes)
    peer = LogisticRegression(C=1 / (penalty + 1), l1_ratio=1 / (penalty + 1), solver="saga")
    if peer.get_params().get("penalty") == "l2":  # Before 1.8, l1_ratio alone has no effect.
        peer.set_params(penalty="elasticnet")
    peer.set_params(tol=1e-10, max_iter=20_000, random_state=0).fit(case.x, case.codes)
    weights, intercept, report = fit(case, penalty, 1)
    assert report.reason == "tol"
    assert_allclose(weights, peer.coef_.T, atol=1e-5)
    assert_allclose(intercept, peer.intercept_, atol=1e-5)
    assert ((weights == 0) == (peer.coef_.T == 0)).all()
    assert 0 < np.count_nonzero(weights) < weights.size


@pytest.mark.usefixtures("math_target")
@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_two_words(dense_case, order):
    weights, _, _ = fit(dense_case(np.eye(2)[order], np.array(order)))
    assert_allclose(weights[:, 0], [-0.401058, 0.401058], atol=1e-5)


@pytest.mark.parametrize(("penalty", "l1"), [(0, 0), (0.01, 0), (100, 0), (0, 1)])
def test_no_features(dense_case, penalty, l1):
    _, bias, report = fit(dense_case(np.empty((4, 0)), np.array([1, 1, 1, 0])), penalty, l1)
    assert (bias[0], report.reason) == (pytest.approx(1.098612, abs=1e-5), "tol")


@PENALTIES
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_row_weight_is_so_many_copies(dense_case, n_classes, penalty, l1):
    case = dense_case.draw(2, n_classes)
    counts = np.arange(70) % 4
    rows = np.repeat(np.arange(70), counts)
    weighted = fit(replace(case, row_weights=counts * 1.0), penalty, l1)
    copied = fit(dense_case(case.x[rows], case.codes[rows], n_classes), penalty, l1)
    assert_allclose(weighted[0], copied[0], atol=1e-5)
    unseen = ~case.x[rows].any(axis=0)
    assert case.x[:, unseen].any()
    assert not weighted[0][unseen].any()


@PENALTIES
def test_a_class_without_training_rows(dense_case, penalty, l1):
    case = dense_case.draw(3, 4)
    case.row_weights = (case.codes != 1) * 1.0
    weights, bias, report = fit(case, penalty, l1)
    assert report.reason == "tol"
    assert report.cost == pytest.approx(case.cost(weights, bias, penalty, l1), rel=1e-12)
    assert softmax(case.x @ weights + bias, axis=1)[:, 1].max() < 1e-15


@PENALTIES
@pytest.mark.parametrize("n_classes", [2, 3])
def test_starts_near_and_far(dense_case, n_classes, penalty, l1):
    case = dense_case.draw(4, n_classes)
    weights, bias, cold = fit(case, penalty, l1)
    assert fit(case, penalty, l1, (weights, bias), tol=1e-6)[2].passes <= 2
    for start in [(weights + 0.1, bias - 0.1), (weights * -1000, bias + 1000)]:
        report = fit(case, penalty, l1, start)[2]
        assert (report.reason, report.cost) == ("tol", pytest.approx(cold.cost, rel=1e-11))


def test_l1_recovers_from_a_model_that_is_flat_along_a_column(dense_case):
    random = np.random.default_rng(94)
    x = random.normal(size=(30, 60)) * (random.random((30, 60)) < random.choice([0.2, 0.5]))
    x *= 10 ** random.uniform(-3, 3, 60)
    codes, row_weights = random.integers(2, size=30), random.choice([0, 0.01, 1, 3, 50], 30)
    codes[:2], row_weights[:2] = (0, 1), 1
    assert fit(dense_case(x, codes, 2, row_weights), 0, 0.05, tol=1e-6)[2].reason == "tol"


@PENALTIES
def test_a_column_far_from_zero_needs_no_centring(dense_case, penalty, l1):
    case = dense_case.draw(5)
    weights, _, _ = fit(case, penalty, l1)
    case.x[:, 0] += 1e6
    shifted, _, report = fit(case, penalty, l1, tol=1e-6)
    assert report.reason == "tol"
    assert_allclose(shifted, weights, atol=1e-2)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("penalty", "l1"), [(1, 0), (0, 1), (0, 0)])
@pytest.mark.parametrize("scale", [1e-200, 1e120, 1e200])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_extreme_values_end_truthfully(dense_case, n_classes, scale, penalty, l1):
    case = dense_case.draw(6, n_classes, n_rows=200, n_features=2)
    case.x = case.x[:, :1]
    # Beside such values a penalty either counts for nothing or holds the weight at 0.
    held = scale < 1 and (penalty or l1)
    optimum = fit(replace(case, x=case.x * (not held)), 0)[2].cost
    weights, bias, report = fit(replace(case, x=case.x * scale), penalty, l1, tol=1e-6)
    assert np.isfinite([*weights.ravel(), *bias, report.cost]).all()
    assert report.reason in {"tol", "stalled"}
    gap = 1 - optimum / report.cost
    assert report.reason == "stalled" or gap <= 1e-6
    assert report.bound is None or gap <= report.bound + 1e-12


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("tol", [1e-2, 1e-6, 1e-12])
def test_without_a_penalty_one_word_removes_the_optimum(dense_case, n_classes, tol):
    case = dense_case.draw(7, n_classes, n_rows=400)
    case.x = case.x[:, [0, 1, 2, 2]]
    assert fit(case, 0, tol=tol)[2].reason == "tol"
    case.x[:, -1] = np.arange(400) == 5
    report = fit(case, 0, tol=tol)[2]
    assert (report.reason, report.bound) == ("unbounded", None)


def test_heart_has_an_optimum_without_a_penalty(dense_case, corpora):
    x, labels = load_svmlight_file(corpora / "heart" / "heart_scale")
    case = dense_case(x.toarray(), (labels > 0).astype(np.int32))
    peer = LogisticRegression(C=1e15, solver="newton-cg", tol=1e-12).fit(case.x, case.codes)
    weights, _, report = fit(case, 0)
    assert report.reason == "tol"
    assert_allclose(weights, peer.coef_.T, atol=1e-5)


@PENALTIES
def test_max_passes_and_an_unreachable_tol(dense_case, penalty, l1):
    case = dense_case.draw(8)
    report = fit(case, penalty, l1, max_passes=5)[2]
    assert (report.reason, report.passes) == ("max_passes", 5)
    report = fit(case, penalty, l1, tol=0)[2]
    assert report.reason == ("stalled" if report.bound else "tol")
    assert report.bound < 1e-13


@PENALTIES
@pytest.mark.parametrize("n_classes", [2, 3])
def test_any_number_of_threads_gives_the_same_bytes(dense_case, n_classes, penalty, l1):
    case = dense_case.draw(9, n_classes, n_rows=1500)
    whole = fit(case, penalty, l1, tol=1e-9)[0]
    limits = Limits(block_work=100)
    fits = [fit(case, penalty, l1, tol=1e-9, threads=n, limits=limits) for n in (1, 2, 7)]
    assert len({(w.tobytes(), b.tobytes(), report) for w, b, report in fits}) == 1
    assert_allclose(fits[0][0], whole, atol=1e-4)
