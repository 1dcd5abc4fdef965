"""solve() against scikit-learn's optimum, and the promises that hold for every solver."""

import signal
import threading
import time
import warnings
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression

from lrcore.core.matrix import Matrix
from lrcore.solvers.dual import CoordinateDescent
from lrcore.solvers.problem import Problem, SolverOptions
from lrcore.solvers.solve import solve
from lrcore.solvers.stopping import Step
from lrcore.targets.task import one_label_task


@dataclass
class Case:
    """Dense data, so that costs are computed without any of the code under test."""

    x: np.ndarray
    codes: np.ndarray
    n_classes: int = 2

    def solve(self, *problems, **options):
        csr = sp.csr_matrix(self.x)
        matrix = Matrix.checked(csr.indptr, csr.indices, csr.data, csr.shape[1])
        codes = np.asarray(self.codes, np.int32)
        return solve(
            matrix, codes, one_label_task(range(self.n_classes)), problems, SolverOptions(**options)
        )

    def cost(self, problem, weights, bias):
        margins = self.x @ weights + bias
        if self.n_classes == 2:
            losses = np.logaddexp(0, (1 - 2 * self.codes) * margins[:, 0])
        else:
            losses = -log_softmax(margins, axis=1)[np.arange(len(margins)), self.codes]
        if problem.row_weights is not None:
            losses = losses * problem.row_weights
        penalties = problem.penalty * (weights**2).sum() / 2 + problem.l1 * abs(weights).sum()
        return losses.sum() + penalties

    def optimum(self, problem, bias=True):
        """The cost of scikit-learn's model, which can only be at or above the true optimum."""
        total = problem.penalty + problem.l1
        peer = LogisticRegression(C=1 / total, fit_intercept=bias, tol=1e-12, max_iter=300)
        if problem.l1:
            peer.set_params(solver="saga", l1_ratio=problem.l1 / total, tol=1e-9, max_iter=5000)
            if peer.get_params().get("penalty") == "l2":  # before 1.8, l1_ratio is not enough
                peer.set_params(penalty="elasticnet")
        else:
            peer.set_params(solver="newton-cholesky")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            peer.set_params(random_state=0).fit(self.x, self.codes, problem.row_weights)
        return self.cost(problem, peer.coef_.T, peer.intercept_)

    def check(self, problem, solution, bias=True):
        """The report tells the truth about the model that came with it."""
        weights, intercept = solution.parameters()
        cost = self.cost(problem, weights, intercept)
        assert solution.report.cost == pytest.approx(cost, rel=1e-9)
        np.testing.assert_allclose(solution.margins(), self.x @ weights + intercept, 1e-8, 1e-8)
        assert (cost - self.optimum(problem, bias)) / cost <= solution.report.bound + 1e-11
        assert bias or not intercept.any()


def text_like(seed=0, n_rows=150, n_features=300, n_classes=2):
    """Counts of Zipf-distributed words, many of them in one row only, and noisy labels."""
    random = np.random.default_rng(seed)
    x = random.poisson(3 / np.arange(3, n_features + 3), (n_rows, n_features)).astype(float)
    scores = x @ random.normal(size=(n_features, n_classes))
    codes = (scores - scores.mean(axis=0) + random.gumbel(size=scores.shape)).argmax(axis=1)
    codes[:n_classes] = np.arange(n_classes)
    return Case(x, codes, n_classes)


def folds(n_rows, count=3):
    return [1.0 * (np.arange(n_rows) % count != fold) for fold in range(count)]


@st.composite
def awkward(draw, n_classes=2):
    """A small problem with any mixture of the things that trouble solvers."""
    seed = draw(st.integers(0, 10**6))
    random = np.random.default_rng(seed)
    n_rows, n_features = draw(st.sampled_from([(6, 3), (30, 60), (60, 25), (200, 8), (40, 1)]))
    case = text_like(seed, n_rows, n_features, n_classes)
    if draw(st.booleans()):  # real and negative values
        case.x *= random.normal(size=case.x.shape)
    if draw(st.booleans()):  # very unequal scales
        case.x *= 10 ** random.uniform(-3, 3, n_features)
    if draw(st.booleans()):  # repeated and constant columns
        case.x = np.hstack([case.x, case.x[:, :2], np.ones((n_rows, 1))])
    if draw(st.booleans()):  # empty rows
        case.x[::4] = 0
    row_weights = None
    if draw(st.booleans()):  # row weights, some of them 0
        row_weights = random.choice([0, 0.01, 1, 3, 50], n_rows)
        row_weights[:n_classes] = 1
    return case, Problem(draw(st.sampled_from([1e-3, 0.1, 1.0, 1e3])), row_weights=row_weights)


@settings(max_examples=120, deadline=None)
@given(awkward(), st.booleans(), st.sampled_from([1e-2, 1e-6, 1e-10]))
def test_two_classes_reach_the_optimum(drawn, bias, tol):
    case, problem = drawn
    (solution,) = case.solve(problem, bias=bias, tol=tol)
    assert solution.report.reason == "tol"
    assert solution.report.bound <= tol
    case.check(problem, solution, bias)


@settings(max_examples=30, deadline=None)
@given(awkward(n_classes=3), st.booleans())
def test_three_classes_reach_the_optimum(drawn, bias):
    case, problem = drawn
    (solution,) = case.solve(problem, bias=bias)
    assert solution.report.reason == "tol"
    case.check(problem, solution, bias)


@settings(max_examples=30, deadline=None)
@given(awkward(), st.sampled_from([0.05, 1.0]), st.booleans())
def test_l1_and_elastic_net_reach_the_optimum(drawn, l1, alone):
    case, problem = drawn
    problem = replace(problem, l1=l1, penalty=0.0 if alone else problem.penalty)
    (solution,) = case.solve(problem)
    assert solution.report.reason == "tol"
    case.check(problem, solution)


@settings(max_examples=80, deadline=None)
@given(awkward(), st.booleans(), st.integers(1, 12))
def test_the_bound_holds_wherever_a_fit_is_cut_short(drawn, bias, max_passes):
    case, problem = drawn
    (solution,) = case.solve(problem, bias=bias, max_passes=max_passes)
    assert solution.report.reason == ("tol" if solution.report.bound <= 1e-6 else "max_passes")
    assert solution.report.passes <= max_passes
    case.check(problem, solution, bias)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("n_features", [5, 100])
@pytest.mark.parametrize(
    ("penalty", "l1", "solver"), [(1, 0, "auto"), (0, 0, "auto"), (0, 1, "auto"), (1, 0, "gd")]
)
def test_one_pass_improves_the_model_and_no_limit_is_passed(
    n_classes, n_features, penalty, l1, solver
):
    random = np.random.default_rng(0)
    x = random.poisson(1, (90, n_features)) * (random.random((90, n_features)) < 0.3) * 2.0
    case = Case(x, (x @ random.normal(size=(n_features, n_classes))).argmax(axis=1), n_classes)
    (one,) = case.solve(Problem(penalty, l1), solver=solver, max_passes=1)
    assert (one.report.passes, one.report.reason) == (1, "max_passes")
    assert one.report.cost < 90 * np.log(n_classes)
    for limit, start in product(range(1, 8), (None, one.parameters())):
        (solution,) = case.solve(Problem(penalty, l1, start=start), solver=solver, max_passes=limit)
        assert solution.report.passes <= limit


@pytest.mark.parametrize("n_features", [10, 400])
@pytest.mark.parametrize("rare", [0, 1])
def test_one_row_in_a_thousand(n_features, rare):
    case = text_like(1, 2002, n_features)
    case.codes = np.where(np.arange(2002) < 2, rare, 1 - rare)
    (solution,) = case.solve(Problem(1.0))
    assert solution.report.reason == "tol"
    case.check(Problem(1.0), solution)


@pytest.mark.parametrize("count", [2, 5, 9, 12])
def test_each_problem_of_a_grid_gets_its_own_answer(count):
    case = text_like(n_features=100)
    grid = [Problem(p, row_weights=w) for w in folds(150) for p in (3, 0.1, 100, 1)][:count]
    for problem, solution in zip(grid, case.solve(*grid), strict=True):
        assert (solution.report.solver, solution.report.reason) == ("dual", "tol")
        case.check(problem, solution)


def test_one_call_can_mix_solvers():
    case = text_like(n_features=40)
    problems = [Problem(1.0, l1=0.5), Problem(1.0), Problem(1e-9), Problem(0.0)]
    reports = [solution.report for solution in case.solve(*problems)]
    alone = [case.solve(problem)[0].report for problem in problems]
    assert len({report.solver for report in reports}) == 3
    assert [r.cost for r in reports[:3]] == pytest.approx([r.cost for r in alone[:3]], rel=2e-6)
    assert reports[3].bound is None
    assert case.solve() == []


@pytest.mark.parametrize("options", [{}, {"tol": 1e-12}, {"solver": "gd", "max_passes": 5}])
def test_held_out_rows_teach_nothing(options):
    case, weights = text_like(), folds(150)[0]
    problem, held_out = Problem(1.0, row_weights=weights), weights == 0
    learnt, _ = case.solve(problem, **options)[0].parameters()
    unseen = ~case.x[~held_out].any(axis=0)
    assert (case.x[:, unseen] != 0).sum(axis=0).max() > 1
    assert not learnt[unseen].any()
    case.codes[held_out] ^= 1
    np.testing.assert_array_equal(case.solve(problem, **options)[0].parameters()[0], learnt)


def test_wide_data_goes_to_the_dual_and_tall_data_to_newton():
    assert text_like().solve(Problem(1.0))[0].report.solver == "dual"
    tall = text_like(n_rows=2000, n_features=20)
    assert tall.solve(Problem(1.0))[0].report.solver == "newton"
    mild = [Problem(100.0, row_weights=weights) for weights in folds(2000, 5)]
    assert {solution.report.solver for solution in tall.solve(*mild)} == {"dual"}


def test_newton_takes_over_when_the_dual_crawls():
    case, problem = text_like(n_rows=300, n_features=60), Problem(1e-3)
    (solution,) = case.solve(problem)
    assert (solution.report.solver, solution.report.reason) == ("dual+newton", "tol")
    assert solution.report.passes < 200
    case.check(problem, solution)


@pytest.mark.parametrize("rows", [[0, 1], [1, 0]])
def test_two_rows(rows):
    (solution,) = Case(np.eye(2)[rows], np.array(rows)).solve(Problem(1.0), tol=1e-12)
    assert solution.parameters()[0][:, 0] == pytest.approx([-0.401058, 0.401058], abs=1e-5)


@pytest.mark.parametrize("penalty", [0.0, 1e-3, 1.0, 1e6])
@pytest.mark.parametrize("count", [1, 5])
def test_the_bias_is_not_penalised(penalty, count):
    case = Case(np.zeros((4, 0)), np.array([1, 1, 1, 0]))
    for solution in case.solve(*[Problem(penalty)] * count, tol=1e-12):
        assert solution.parameters()[1] == pytest.approx([1.098612], abs=1e-5)


def test_a_weight_of_three_is_three_copies():
    case, copies = text_like(), np.r_[0, 0, np.arange(150)]
    (weighted,) = case.solve(Problem(1.0, row_weights=np.bincount(copies) * 1.0), tol=1e-12)
    (copied,) = Case(case.x[copies], case.codes[copies]).solve(Problem(1.0), tol=1e-12)
    np.testing.assert_allclose(weighted.parameters()[0], copied.parameters()[0], atol=1e-5)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("value", "penalty", "row_weight"),
    [(1e120, 1, 1), (1e-200, 1, 1), (1, 1e300, 1), (1, 1e-300, 1), (1, 1, 1e60), (1, 1, 1e-60)],
)
def test_extreme_numbers_end_truthfully(value, penalty, row_weight):
    case = text_like(n_rows=20, n_features=30)
    case.x *= value
    problem = Problem(penalty, row_weights=np.full(20, row_weight, float))
    (solution,) = case.solve(problem)
    report = solution.report
    assert report.cost == pytest.approx(case.cost(problem, *solution.parameters()), rel=1e-6)
    assert (report.reason == "tol") == (report.bound <= 1e-6)


def model_bytes(threads, n_classes=2, **options):
    case = text_like(n_rows=300, n_features=80, n_classes=n_classes)
    grid = [Problem(p, row_weights=w) for w in folds(300) for p in (1e-3, 0.1, 1, 10, 100, 1e3)]
    solutions = case.solve(*grid, threads=threads, **options)
    return [(s.report, s.margins().tobytes(), s.parameters()[0].tobytes()) for s in solutions]


@pytest.mark.parametrize("options", [{}, {"n_classes": 3}, {"solver": "gd", "max_passes": 20}])
def test_any_number_of_threads_gives_the_same_bytes(options):
    assert model_bytes(1, **options) == model_bytes(2, **options) == model_bytes(7, **options)


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_ends_a_fit_that_would_not_end(monkeypatch, threads):
    real_round, first = CoordinateDescent.step, threading.Lock()
    rounds = iter(range(500_000))

    def endless_round(state):
        if next(rounds) > 10 and first.acquire(blocking=False):
            # Python can miss a signal that lands just as the main thread begins to wait.
            time.sleep(0.1)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        real_round(state)
        return Step()

    monkeypatch.setattr(CoordinateDescent, "step", endless_round)
    before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        text_like().solve(*[Problem(1.0)] * 16, threads=threads)
    assert set(threading.enumerate()) <= before
    assert next(rounds, None) is not None


def test_the_reference_folds(corpora):
    lines = [
        line.split() for line in (corpora / "rt-polarity/feature.txt").read_bytes().splitlines()
    ]
    ids = {}
    indices = [ids.setdefault(word, len(ids)) for line in lines for word in line[1::2]]
    values = [float(count) for line in lines for count in line[2::2]]
    indptr = np.cumsum([0] + [len(line) // 2 for line in lines])
    matrix = Matrix.checked(indptr, np.array(indices), np.array(values), len(ids))
    codes = np.array([line[0] == b"+1" for line in lines], np.int32)
    fold = np.repeat(range(5), [2132, 2132, 2133, 2132, 2133])
    problems = [Problem(1.0, row_weights=1.0 * (fold != i)) for i in range(5)]
    costs = [2800.7807, 2807.2261, 2785.4513, 2793.7878, 2819.7582]
    biases = [-0.29165, -0.28306, -0.28797, -0.29587, -0.30380]

    quick = solve(matrix, codes, one_label_task([0, 1]), problems, SolverOptions())
    assert [s.report.cost for s in quick] == pytest.approx(costs, rel=1e-6)
    assert all(s.report.solver == "dual" and s.report.passes < 25 for s in quick)
    exact = solve(matrix, codes, one_label_task([0, 1]), problems, SolverOptions(tol=1e-12))
    assert [s.parameters()[1][0] for s in exact] == pytest.approx(biases, abs=1e-5)
