import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import random as random_sparse

from lrcore.core.matrix import Matrix
from lrcore.model.weights import DenseWeights, SparseWeights, stacked, weights_of

STEPS = np.array([0.5, 0.25, 2.0, 1.0, 0.125])


def matrix_of(csr):
    return Matrix.checked(csr.indptr, csr.indices, csr.data, csr.shape[1])


def table_of(density):
    """Whole numbers of steps, so that the 8-bit forms hold them exactly."""
    rng = np.random.default_rng(0)
    return rng.integers(-127, 128, (40, 5)) * (rng.random((40, 5)) < density) * STEPS


@pytest.fixture(params=[(0.1, None), (0.1, STEPS), (0.9, None), (0.9, STEPS)], ids=str)
def form(request):
    density, steps = request.param
    table = table_of(density)
    weights = weights_of(table, steps)
    assert isinstance(weights, SparseWeights if density < 0.5 else DenseWeights)
    assert weights.stored.dtype == (np.float64 if steps is None else np.int8)
    return weights, table


def test_every_form_shows_the_same_table(form):
    weights, table = form
    assert weights.shape == table.shape
    assert_array_equal(weights.dense(), table)
    assert_array_equal(weights.matrix().to_scipy().toarray(), table)
    assert_array_equal(weights_of(weights.matrix(), weights.steps).stored, weights.stored)
    for margin in range(5):
        assert_array_equal(weights.column(margin), table[:, margin])
    for features in ([7, 3, 7], [], slice(5, 9), np.arange(40) % 3 == 0):
        assert_array_equal(weights.of_features(features), table[features])


def test_every_form_multiplies_as_scipy_does(form):
    weights, table = form
    rows = random_sparse(30, 40, 0.1, "csr", random_state=1)
    assert_allclose(weights.times(matrix_of(rows)), rows @ table, atol=1e-12)
    assert_allclose(weights.times(matrix_of(rows).presence()), (rows != 0) @ table)


def test_every_form_is_stacked(form):
    weights, table = form
    more = DenseWeights(np.ones((2, 5)))
    assert_array_equal(stacked(weights, more).dense(), np.vstack([table, more.table]))


def test_sparse_weights_never_become_a_table_of_features_by_classes():
    n_features, width = 100_000, 10**6  # the table would take 800 GB
    margins = np.arange(n_features, dtype=np.int32) * 10
    weights = weights_of(Matrix(np.arange(n_features + 1), margins, np.ones(n_features), width))
    row = Matrix.checked([0, 2], [3, 5], [2.0, 4.0], n_features)
    assert weights.times(row)[0, [30, 50, 70]].tolist() == [2, 4, 0]
    assert weights.column(30).sum() == weights.of_features([3]).sum() == 1
    assert stacked(weights, weights).shape == (200_000, width)
