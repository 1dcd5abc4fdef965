"""Scales and several labels give the answers of the plain problems that they stand for."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_matrix

from lrcore.core.matrix import Matrix, dense
from lrcore.solvers.problem import Problem, SolverOptions
from lrcore.solvers.solve import solve
from lrcore.targets.task import SeveralLabels, one_label_task

N_ROWS, N_FEATURES = 120, 200
TIGHT = SolverOptions(tol=1e-9)


def sparse(table):
    csr = csr_matrix(table)
    return Matrix.checked(csr.indptr, csr.indices, csr.data, table.shape[1])


def draw(seed, counts=False):
    random = np.random.default_rng(seed)
    x = 1.0 * (random.random((N_ROWS, N_FEATURES)) < 0.5 / np.arange(1, N_FEATURES + 1) ** 0.7)
    return random, x * random.integers(1, 4, x.shape) if counts else x


def scaled_problem(random, **given):
    return Problem(
        0.5,
        row_weights=random.choice(3, N_ROWS) * 1.0,
        column_scale=random.normal(size=N_FEATURES) * (random.random(N_FEATURES) < 0.8),
        row_scale=random.random(N_ROWS),
        **given,
    )


@pytest.mark.parametrize("counts", [False, True])
@pytest.mark.parametrize(("n_classes", "l1"), [(2, 0), (2, 0.1), (3, 0)])
def test_scales_act_as_if_written_into_the_matrix(n_classes, l1, counts):
    random, x = draw(0, counts)
    codes, task = (
        random.choice(n_classes, N_ROWS).astype(np.int32),
        one_label_task(range(n_classes)),
    )
    problems = [scaled_problem(random, l1=l1) for _ in range(3)]
    solutions = solve(sparse(x), codes, task, problems, TIGHT)
    for problem, solution in zip(problems, solutions, strict=True):
        written = sparse(x * problem.column_scale * problem.row_scale[:, None])
        plain = Problem(problem.penalty, l1, problem.row_weights)
        (expected,) = solve(written, codes, task, [plain], TIGHT)
        assert solution.report.cost == pytest.approx(expected.report.cost, rel=1e-8)
        assert_allclose(solution.margins(), expected.margins(), atol=1e-3)
        weights, bias = solution.parameters()
        margins = x @ dense(weights) * problem.row_scale[:, None] + bias
        assert_allclose(solution.margins(), margins, atol=1e-6)
        assert_allclose(solution.margins(np.array([7, 2, 7])), margins[[7, 2, 7]], atol=1e-6)
        assert not dense(weights)[problem.column_scale == 0].any()


def test_each_label_gets_its_own_two_class_model():
    random, x = draw(1)
    truth = random.random((N_ROWS, 11)) < 0.2
    problem = scaled_problem(random)
    (together,) = solve(sparse(x), truth, SeveralLabels(tuple(range(11))), [problem], TIGHT)
    alone = [
        solve(sparse(x), marks.astype(np.int32), one_label_task([0, 1]), [problem], TIGHT)[0]
        for marks in truth.T
    ]
    assert_allclose(together.margins(), np.hstack([each.margins() for each in alone]), atol=1e-3)
    assert together.report.cost == pytest.approx(sum(each.report.cost for each in alone))
    assert together.report.bound <= TIGHT.tol
    weights, bias = together.parameters()
    margins = x @ dense(weights) * problem.row_scale[:, None] + bias
    assert_allclose(together.margins(), margins, atol=1e-6)


def test_a_label_on_no_training_row_or_on_all_is_predicted_so():
    random, x = draw(2)
    training = np.arange(N_ROWS) % 3 > 0
    truth = np.column_stack([~training, training, random.random(N_ROWS) < 0.5])
    task, problem = SeveralLabels((0, 1, 2)), Problem(1.0, row_weights=1.0 * training)
    (solution,) = solve(sparse(x), truth, task, [problem], SolverOptions())
    assert solution.report.reason == "tol"
    assert_allclose(task.probabilities(solution.margins())[:, :2] - [0, 1], 0, atol=1e-12)


def test_a_matrix_multiplies_sparse_weights():
    random, x = draw(3, counts=True)
    weights = random.normal(size=(N_FEATURES, 9)) * (random.random((N_FEATURES, 9)) < 0.3)
    assert_allclose(sparse(x).times(sparse(weights)), x @ weights, atol=1e-12)
    assert_allclose(sparse(x).presence().times(sparse(weights)), (x > 0) @ weights, atol=1e-12)
    with pytest.raises(ValueError, match="200 rows"):
        sparse(x).times(sparse(weights[1:]))
