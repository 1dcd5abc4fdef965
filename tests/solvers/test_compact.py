import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lrcore.core.matrix import Matrix
from lrcore.solvers.compact import Compact
from lrcore.solvers.problem import Fitted
from lrcore.solvers.scaling import Scaled


@pytest.mark.usefixtures("math_target")
@pytest.mark.parametrize("kind", ["ones", "real"])
@pytest.mark.parametrize("merge", [True, False])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_margins_survive_the_round_trip(dense_case, kind, merge, n_classes):
    case = dense_case.draw(0, n_classes, kind, n_features=200)
    compact = Compact(case.matrix, case.codes, n_classes, merge)
    assert bool(len(compact.lone)) == merge
    random = np.random.default_rng(1)
    weights, bias = random.normal(size=(200, case.width)), random.normal(size=case.width)
    parameters = compact.parameters((weights, bias))
    solution = Scaled(compact).solution(Fitted(parameters, None))
    unpacked, unpacked_bias = solution.parameters()
    assert_allclose(solution.margins(), case.x @ weights + bias, atol=1e-12)
    assert_allclose(solution.margins(), case.x @ unpacked + unpacked_bias, atol=1e-12)
    assert np.square(unpacked).sum() == pytest.approx(np.square(parameters[:-1]).sum())
    assert_array_equal(compact.arrange(case.codes), compact.codes)


def test_layout():
    matrix = Matrix.checked([0, 1, 3, 7], [4, 4, 2, 0, 1, 2, 4], np.ones(7), 5)
    compact = Compact(matrix, np.array([0, 0, 1]), 2)
    assert compact.values is None
    assert compact.indices.dtype == np.uint16
    assert compact.indices.tolist() == [1, 0, 0, 1, 0]
    assert compact.codes.tolist() == [1, 0, 0]
    assert_allclose(compact.lone, [2**0.5])


@pytest.mark.usefixtures("math_target")
@pytest.mark.parametrize(("size", "index_type"), [(2**16, np.uint16), (2**16 + 1, np.int32)])
def test_indices_are_narrow_only_when_they_fit(size, index_type):
    numbers = np.arange(size, dtype=float)[:, None]
    matrix = Matrix.checked(np.arange(size + 1), np.arange(size), None, size)
    compact = Compact(matrix, np.zeros(size, np.int32), 2, merge=False)
    assert compact.indices.dtype == compact.columns.indices.dtype == index_type
    margins = Scaled(compact).solution(Fitted(compact.parameters((numbers, 0)), None)).margins()
    assert_array_equal(margins, numbers)
    assert_array_equal(compact.columns.times(numbers), numbers)


@pytest.mark.parametrize("scale", [0, 1e-200, 1e200])
def test_merging_extreme_values(scale):
    matrix = Matrix.checked([0, 2], [0, 1], [3 * scale, -4 * scale], 2)
    compact = Compact(matrix, np.array([1]), 2)
    assert_allclose(compact.lone, [5 * scale])
    weights, _ = compact.unpack(np.array([[1.0], [0.0]]))
    assert_allclose(weights[:, 0], [0.6, -0.8] if scale else [0, 0])
