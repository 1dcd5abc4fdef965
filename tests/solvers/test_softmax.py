"""Dual ascent for softmax, judged by Newton's method, scikit-learn and a dense objective."""

import tracemalloc
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy.special import softmax as probabilities_of
from sklearn.linear_model import LogisticRegression

import lrcore
from lrcore.api.base import state_of
from lrcore.core import simd
from lrcore.core.errors import UsageError
from lrcore.core.matrix import Matrix, dense, runs
from lrcore.evaluate.scores import Metrics
from lrcore.solvers import softmax, softmax_certificate, softmax_weights
from lrcore.solvers.compact import Compact
from lrcore.solvers.primal import fit_newton
from lrcore.solvers.problem import Limits, Problem, SolverOptions
from lrcore.solvers.solve import solve
from lrcore.solvers.summed import solve_summed
from lrcore.targets.task import OneOfMany
from lrcore.train.trainer import FoldFits


@pytest.fixture(params=simd.available())
def target(request, monkeypatch):
    for module in (softmax, softmax_certificate, softmax_weights):
        monkeypatch.setattr(module, "loops", simd.load("softmax", request.param))


LISTED = Limits(cells=0, stored_cells=0, weights_per_rare_row=20)
"""Treats small problems as too large for a full table, with rare features of up to 4 rows."""


def fit(case, problem, **options):
    problem = replace(problem, row_weights=case.row_weights)
    task = OneOfMany(tuple(range(case.n_classes)))
    return solve(case.matrix, case.codes, task, [problem], SolverOptions(**options))[0]


def optimum(case, penalty, bias=True):
    compact = Compact(case.matrix, case.codes, case.n_classes)
    problem = Problem(penalty, row_weights=case.row_weights)
    return fit_newton(compact, problem, SolverOptions(tol=1e-13, bias=bias))[1].cost


def padding(row):
    """Words of two rows each. With 400 such rows, 40 classes have too many weights to keep."""
    words = " ".join(f"r{row % 200}w{word}" for word in range(700))
    return words.translate(str.maketrans("0123456789", "abcdefghij"))


def assert_honest(case, solution, penalty, bias=True):
    """The cost and the margins are those of the returned model, and the bound holds."""
    weights, intercept = solution.parameters()
    report = solution.report
    assert report.cost == pytest.approx(case.cost(dense(weights), intercept, penalty), rel=1e-11)
    np.testing.assert_allclose(solution.margins(), case.x @ dense(weights) + intercept, atol=1e-10)
    assert 1 - optimum(case, penalty, bias) / report.cost <= report.bound


def topics(dense_case, n_classes=90, n_rows=600, n_features=900):
    """Short rows of common words, words of the class, and words that few rows have."""
    random = np.random.default_rng(0)
    codes = np.concatenate([np.arange(n_classes), random.zipf(1.3, n_rows - n_classes) % n_classes])
    x = np.zeros((n_rows, n_features))
    for row, code in zip(x, codes, strict=True):
        row[random.integers(0, 10, 2)] = 0.5
        row[10 + 3 * code + random.integers(0, 5, 2)] = 0.5
        row[random.integers(300, n_features, 2)] = 0.5
    return dense_case(x, codes.astype(np.int32), n_classes)


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("kind", ["real", "ones", "weighted", "repeated"])
@pytest.mark.parametrize(("n_classes", "penalty"), [(3, 1.0), (8, 100.0), (19, 0.3)])
def test_the_optimum_is_reached_and_certified(target, dense_case, n_classes, penalty, kind, bias):
    case = dense_case.draw(1, n_classes, kind, n_features=90)
    solution = fit(case, Problem(penalty), bias=bias)
    assert (solution.report.solver, solution.report.reason) == ("dual", "tol")
    assert solution.report.bound <= 1e-6
    assert_honest(case, solution, penalty, bias)


def test_probabilities_are_scikit_learns(target, dense_case):
    case = topics(dense_case, n_rows=300, n_features=400)
    solution = fit(case, Problem(0.1), tol=1e-9)
    theirs = LogisticRegression(C=10, tol=1e-9, solver="newton-cg")
    theirs.fit(case.matrix.to_scipy(), case.codes)
    assert solution.report.solver == "dual"
    ours = probabilities_of(solution.margins(), axis=1)
    np.testing.assert_allclose(ours, theirs.predict_proba(case.x), atol=1e-4)


@pytest.mark.parametrize("passes", [1, 2, 5])
@pytest.mark.parametrize("most_tilted", [0, 1024])
def test_the_bound_holds_far_from_the_optimum(dense_case, passes, most_tilted):
    case = dense_case.draw(2, 5, "weighted", n_features=90)
    solution = fit(case, Problem(2.0), max_passes=passes, limits=Limits(tilted_classes=most_tilted))
    assert (solution.report.passes, solution.report.reason) == (passes, "max_passes")
    assert solution.report.bound < 0.5
    assert_honest(case, solution, 2.0)


def test_like_rows_with_unlike_labels_do_not_stall_the_dual(dense_case):
    case = topics(dense_case, n_rows=300, n_features=400)
    case.x[-8:] = case.x[:8]
    report = fit(case, Problem(0.01)).report
    plain = fit(case, Problem(0.01), limits=Limits(short_sweeps=0)).report
    assert (report.solver, plain.solver) == ("dual", "dual+newton")
    assert report.cost == pytest.approx(plain.cost, rel=1e-6)


def test_scales_give_what_a_scaled_matrix_gives(dense_case):
    case, random = dense_case.draw(3, 4, "weighted", n_features=90), np.random.default_rng(0)
    columns, rows = random.choice([0, 0.5, 2], 90), random.random(70)
    ours = fit(case, Problem(1.0, column_scale=columns, row_scale=rows))
    plain = fit(replace(case, x=case.x * columns * rows[:, None]), Problem(1.0))
    scaled = plain.parameters()[0] * columns[:, None]
    np.testing.assert_allclose(ours.parameters()[0], scaled, atol=1e-5)
    np.testing.assert_allclose(ours.margins(np.array([5, 2])), plain.margins()[[5, 2]], atol=1e-5)


def test_a_class_without_training_rows_gets_a_negligible_probability(target, dense_case):
    case = dense_case.draw(4, 5, n_features=90)
    case.row_weights = (case.codes != 2) * 1.0
    solution = fit(case, Problem(1.0))
    assert (solution.report.solver, solution.report.reason) == ("dual", "tol")
    assert probabilities_of(solution.margins(), axis=1)[:, 2].max() < 1e-15
    assert_honest(case, solution, 1.0)


def test_an_uncertified_fit_has_no_bound_and_is_about_as_close_as_asked(dense_case):
    case = topics(dense_case, n_rows=300, n_features=400)
    solution = fit(case, Problem(0.1, tol=1e-3, certify=False))
    assert (solution.report.bound, solution.report.reason) == (None, "tol")
    assert case.cost(*solution.parameters(), 0.1) < optimum(case, 0.1) * (1 + 3e-3)


@pytest.mark.parametrize(("kind", "tol"), [("scales", 1e-6), ("real", 1e-13)])
def test_newton_finishes_what_the_dual_cannot(dense_case, kind, tol):
    case = dense_case.draw(6, 4, kind)
    report = fit(case, Problem(10.0), tol=tol).report
    assert (report.solver, report.reason) == ("dual+newton", "tol")
    assert report.cost == pytest.approx(optimum(case, 10.0), rel=tol * 2)


@pytest.mark.parametrize("bias", [True, False])
def test_listed_classes_give_sparse_weights_and_an_honest_bound(target, dense_case, bias):
    case = topics(dense_case)
    case.row_weights = np.where(np.arange(600) % 7 == 6, 0.0, 1.0)
    solution = fit(case, Problem(0.02), bias=bias, limits=LISTED)
    weights, _ = solution.parameters()
    assert isinstance(weights, Matrix)
    assert len(weights.indices) < 0.4 * 900 * 90
    assert (solution.report.solver, solution.report.reason) == ("dual", "too_large")
    assert solution.report.bound < 0.1
    assert (np.diff(weights.entry_rows * 90 + weights.indices) > 0).all()
    assert_honest(case, solution, 0.02, bias)


def test_a_table_that_is_full_leaves_more_features_rare(dense_case):
    case, small = topics(dense_case), replace(LISTED, table_weights=5 * 96)
    roomy, full = (fit(case, Problem(0.1), limits=limits) for limits in (LISTED, small))
    rows = softmax_weights.TrainingRows(case.matrix, case.codes, 90, Problem(0.1), small)
    assert 0 < len(softmax_weights.DualWeights.zeros(rows, listed=True).table) <= 5
    assert full.report.cost == pytest.approx(roomy.report.cost, rel=0.03)


def test_only_a_fit_that_may_be_pruned_gives_up_its_tol(dense_case):
    options = {"tol": 1e-3, "limits": Limits(unpruned_weights=0)}
    case = topics(dense_case, n_rows=300, n_features=400)
    exact, pruned = (fit(case, Problem(0.02), may_prune=may, **options) for may in (False, True))
    assert (exact.report.reason, pruned.report.reason) == ("tol", "sparse")
    assert len(pruned.parameters()[0].indices) < 0.7 * np.count_nonzero(exact.parameters()[0])
    assert pruned.report.bound < 0.05
    assert_honest(case, pruned, 0.02)


@pytest.mark.filterwarnings("error")
def test_the_default_recipe_prunes_without_a_warning_and_keeps_a_given_tol():
    texts = [f"kind{row % 40} sort{row % 20} word{row % 7} {padding(row)}" for row in range(400)]
    labels = [row % 40 for row in range(400)]
    assert lrcore.LogisticRegression().fit(texts, labels).report.reason == "sparse"
    assert lrcore.LogisticRegression(tol=1e-3).fit(texts, labels).report.bound <= 1e-3


def test_a_solution_keeps_no_shares_of_rows_that_have_only_common_features(dense_case):
    random = np.random.default_rng(0)
    x = np.c_[random.random((3000, 10)) < 0.3, np.eye(3000, 4)]
    case = dense_case(x, random.integers(0, 64, 3000, np.int32), 64)
    tracemalloc.start()
    solution = fit(case, Problem(10.0), tol=1e-3)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert solution.report.solver == "dual"
    assert held < 3000 * 64 * 4
    assert_honest(case, solution, 10.0)


def test_threads_change_no_byte(dense_case):
    case, limits = topics(dense_case), replace(LISTED, ascent_work=10**5)
    one, three = (fit(case, Problem(0.1), threads=n, limits=limits) for n in (1, 3))
    assert one.report == three.report
    assert one.margins().tobytes() == three.margins().tobytes()


@pytest.mark.parametrize(
    ("problem", "solver"),
    [(Problem(0.0), "auto"), (Problem(1.0, l1=1.0), "auto"), (Problem(1.0), "gd")],
)
def test_a_table_that_cannot_fit_is_refused_by_its_class_count(problem, solver):
    matrix = Matrix.checked([0, 1, 2, 3], [0, 1, 2], None, 10**9)
    task, codes = OneOfMany(tuple(range(9000))), np.arange(3, dtype=np.int32)
    with pytest.raises(UsageError, match="9,000 classes"):
        solve(matrix, codes, task, [problem], SolverOptions(solver))


def test_a_search_for_a_penalty_keeps_sums_and_no_table_of_probabilities(monkeypatch):
    texts = [f"kind{row % 30} sort{row % 8} word{row % 7}" for row in range(300)]
    labels = [row % 30 if row % 11 else 0 for row in range(300)]
    model = lrcore.LogisticRegression([0.1, 1], weighting="count")
    whole = lrcore.cross_validate(model, texts, labels)
    monkeypatch.delattr(FoldFits, "probabilities")
    monkeypatch.setattr("lrcore.core.shards.runs", partial(runs, cells=30 * 7))
    held_out = Metrics(state_of(model.fit(texts, labels)).trained.held_out)
    assert held_out.accuracy == np.mean(whole.predicted == whole.truth)
    chances = whole.probabilities[np.arange(300), whole.truth]
    assert held_out.log_loss == pytest.approx(-np.log(chances).mean())


def test_a_cluster_refuses_such_a_table_before_it_reads_a_row():
    with pytest.raises(UsageError, match="9,000 classes"):
        solve_summed(None, (10**9, 9000), 1.0, SolverOptions(), None)


@pytest.mark.filterwarnings("ignore:continuing refits")
def test_a_pruned_model_is_continued_without_a_full_table(monkeypatch):
    monkeypatch.setattr("lrcore.train.updating._MOST_CELLS", 0)
    labels = [row % 40 for row in range(400)]
    old, new = (
        [f"{word}{label} sort{label % 9} {padding(row)}" for row, label in enumerate(labels)]
        for word in ("old", "new")
    )
    first = lrcore.LogisticRegression().fit(old, labels)
    model = lrcore.LogisticRegression(init=first).fit(new, labels)
    assert model.report.reason == "sparse"
    assert list(model.predict(["old7 sort7", "new8 sort8"])) == [7, 8]
