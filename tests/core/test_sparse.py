"""Sparse tables, against the same sums and products in NumPy."""

import numpy as np
import pytest
from scipy.sparse import csr_matrix

from lrcore.core.matrix import Matrix, dense
from lrcore.core.sparse import added, compacted, counted, times_rows

SHAPES = [(0, 3), (1, 1), (40, 7), (9, 300)]


def table(shape, seed, share=0.2):
    random = np.random.default_rng(seed)
    return random.uniform(0.5, 2, shape) * (random.random(shape) < share)


def sparse(array):
    csr = csr_matrix(array)
    return Matrix.checked(csr.indptr, csr.indices, csr.data, array.shape[1])


def assert_stores(matrix, expected):
    """Just the entries that are not zero, with rising columns."""
    csr = csr_matrix(expected)
    assert (matrix.n_rows, matrix.n_features) == expected.shape
    np.testing.assert_array_equal(matrix.indptr, csr.indptr)
    np.testing.assert_array_equal(matrix.indices, csr.indices)
    np.testing.assert_allclose(matrix.values, csr.data, rtol=1e-14)


@pytest.mark.parametrize("share", [0, 0.2, 1])
@pytest.mark.parametrize("shape", SHAPES)
def test_counting_is_a_product_with_the_transpose(shape, share):
    ones, labels = table(shape, 0, share) > 0, table((shape[0], 5), 1, 0.4)
    assert_stores(counted(sparse(ones).presence(), sparse(labels)), ones.T @ labels)
    assert_stores(sparse(labels).transposed(), labels.T)


@pytest.mark.parametrize("shape", SHAPES)
def test_tables_add_up_in_either_form_and_are_left_alone(shape):
    one, other = table(shape, 0), table(shape, 1)
    total = one + other
    assert_stores(added(sparse(one), sparse(other)), total)
    for pair in ((one, other), (one, sparse(other)), (sparse(one), other)):
        np.testing.assert_array_equal(added(*pair), total)
    np.testing.assert_array_equal(one, table(shape, 0))
    np.testing.assert_array_equal(other, table(shape, 1))
    for pair in ((one.copy(), sparse(other)), (sparse(one), other.copy())):
        np.testing.assert_array_equal(added(*pair, reuse=True), total)


@pytest.mark.parametrize("form", [np.asarray, sparse])
def test_rows_are_multiplied_by_their_own_factors_or_by_one(form):
    array, factors = table((40, 7), 0), np.arange(40.0)
    np.testing.assert_array_equal(dense(times_rows(form(array), factors)), array * factors[:, None])
    np.testing.assert_array_equal(dense(times_rows(form(array), 3.0)), array * 3)


@pytest.mark.parametrize("shape", [*SHAPES, (3000, 40)])
@pytest.mark.parametrize("form", [np.copy, sparse])
def test_compacting_keeps_the_chosen_rows(shape, form):
    whole = table(shape, seed=1)
    ids = np.flatnonzero(np.random.default_rng(2).random(shape[0]) < 0.9)
    np.testing.assert_array_equal(dense(compacted(form(whole), ids)), whole[ids])
