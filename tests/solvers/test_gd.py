import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

import lrcore
from lrcore import pure
from lrcore.core.matrix import Matrix
from lrcore.data.reading import read
from lrcore.solvers.compact import Compact
from lrcore.solvers.gd import counts_as_repeats
from lrcore.solvers.primal import fit_gd, fit_newton
from lrcore.solvers.problem import Limits, Problem, SolverOptions
from lrcore.solvers.scaling import Scaled


def descend(case, problems, merge=True, **options):
    compact = Compact(case.matrix, case.codes, case.n_classes, merge)
    fits = fit_gd(compact, problems, SolverOptions("gd", **{"rate": 0.02, "tol": 1e-2, **options}))
    return [(*compact.unpack(parameters), report) for parameters, report, _ in fits]


@pytest.mark.usefixtures("math_target")
@pytest.mark.parametrize(("kind", "bias"), [("real", True), ("ones", False)])
def test_every_lane_takes_the_steps_of_the_pure_twin(dense_case, kind, bias):
    case = dense_case.draw(0, kind=kind, n_rows=40, n_features=60)
    rows = [{j: value for j, value in enumerate(row) if value} for row in case.x.tolist()]
    data = pure.Dataset(rows, case.codes.tolist())
    problems = [Problem(i / 2, row_weights=(np.arange(40) % 7 != i) * 1.0) for i in range(7)]
    fits = descend(case, problems, bias=bias)
    assert len({report.passes for _, _, report in fits}) > 3
    for problem, (weights, intercept, report) in zip(problems, fits, strict=True):
        twin = pure.LogisticRegression(problem.penalty, rate=0.02, tol=1e-2, bias=bias)
        twin.fit(data.take(np.flatnonzero(problem.row_weights)))
        assert (report.passes, report.reason) == (twin.report.passes, "tol")
        assert report.cost == pytest.approx(twin.report.cost, abs=1e-9)
        assert_allclose(weights[:, 0], [twin.weights.get(j, 0) for j in range(60)], atol=1e-9)
        assert intercept[0] == pytest.approx(twin.bias, abs=1e-9)


@pytest.mark.usefixtures("math_target")
def test_multinomial_steps_from_a_start(dense_case):
    case = dense_case.draw(1, 3)
    weights, bias = start = np.linspace(-1, 1, 90).reshape(30, 3), np.array([0.1, 0.2, 0.3])
    for _ in range(20):
        errors = softmax(case.x @ weights + bias, axis=1) - np.eye(3)[case.codes]
        weights = weights - 0.02 * (case.x.T @ errors + 2 * weights)
        bias = bias - 0.02 * errors.sum(axis=0)
    [(ours, our_bias, report)] = descend(case, [Problem(2, start=start)], False, max_passes=20)
    assert (report.reason, report.passes) == ("max_passes", 20)
    assert report.cost == pytest.approx(case.cost(weights, bias, 2))
    assert_allclose(np.vstack([ours, our_bias]), np.vstack([weights, bias]), atol=1e-12)


@pytest.mark.parametrize(
    ("last", "entries"),
    [(0, 8), (1, 9), (3, 11), (4, None), (1.5, None), (-1, None), (1e300, None)],
)
def test_only_a_few_whole_counts_become_repeats(last, entries):
    matrix = Matrix.checked([0, 4, 4, 9], [0, 1, 2, 3, 0, 1, 2, 3, 4], [1] * 8 + [last], 5)
    repeated = counts_as_repeats(matrix)
    assert (len(repeated.indices) if repeated.values is None else None) == entries
    assert np.array_equal(repeated.times(np.eye(5)), matrix.times(np.eye(5)))


@pytest.mark.usefixtures("math_target")
def test_counts_take_the_steps_of_the_pure_twin():
    rows = [{"film": 1, f"w{i % 5}": 1, f"v{i % 3}": 1, f"only{i}": 1} for i in range(12)]
    rows[0]["film"], rows[1]["only1"], rows[2]["w2"] = 3, 2, 0
    labels, settings = [1, 0, 0] * 4, {"rate": 0.05, "tol": 1e-3}
    data = lrcore.Dataset.from_dicts(rows, labels)
    assert counts_as_repeats(data.matrix).values is None
    model = lrcore.LogisticRegression(1, solver="gd", **settings).fit(data)
    twin = pure.LogisticRegression(1, **settings).fit(pure.Dataset(rows, labels))
    assert model.report.passes == twin.report.passes
    assert dict(model.weights) == pytest.approx(twin.weights, abs=1e-9)


def test_l1_reaches_the_optimum_and_its_zeros(dense_case):
    case, problem = dense_case.draw(2), Problem(0.5, 1)
    compact = Compact(case.matrix, case.codes, 2, merge=False)
    expected, _ = compact.unpack(fit_newton(compact, problem, SolverOptions(tol=1e-12))[0])
    [(weights, _, _)] = descend(case, [problem], False, tol=1e-12)
    assert_allclose(weights, expected, atol=1e-4)
    assert ((weights == 0) == (expected == 0)).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rate", [10, 1e300])
def test_a_rising_cost_blames_the_rate(dense_case, rate):
    [(_, _, report)] = descend(dense_case.draw(3), [Problem(1)], rate=rate)
    assert (report.reason, report.passes) == ("rate", 1)


@pytest.mark.parametrize("count", [1, 5])
def test_any_number_of_threads_gives_the_same_bytes(dense_case, count):
    options = {"rate": 1e-3, "max_passes": 9, "limits": Limits(block_work=100)}
    case, problems = dense_case.draw(4, n_rows=1500), [Problem(i) for i in range(count)]
    runs = [descend(case, problems, threads=n, **options) for n in (1, 2, 7)]
    assert len({b"".join(weights.tobytes() for weights, _, _ in fits) for fits in runs}) == 1


def test_the_reference_folds_of_polarity(corpora):
    data = read(corpora / "rt-polarity" / "feature.txt")
    rows, bounds = np.arange(10662), np.arange(6) * 10662 // 5
    held_out = [(bounds[i] <= rows) & (rows < bounds[i + 1]) for i in range(5)]
    compact = Compact(data.matrix, data.codes, 2)
    problems = [Problem(1, row_weights=1.0 - mask) for mask in held_out]
    fits = fit_gd(compact, problems, SolverOptions("gd", tol=1e-2, threads=2))
    assert_allclose([fit.report.passes for fit in fits], [9473, 9471, 9501, 9485, 9495], atol=1)
    right = [(Scaled(compact).solution(fit).margins()[:, 0] > 0) == data.codes for fit in fits]
    accuracy = [fold[mask].mean() for fold, mask in zip(right, held_out, strict=True)]
    assert_allclose(accuracy, [0.7552, 0.7500, 0.7421, 0.7505, 0.7614], atol=1e-4)
