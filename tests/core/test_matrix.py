import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from lrcore.core import matrix as module
from lrcore.core import simd as _simd
from lrcore.core.errors import InputError
from lrcore.core.matrix import Matrix, row_blocks


def dense(matrix):
    values = np.ones(len(matrix.indices)) if matrix.values is None else matrix.values
    shape = (matrix.n_rows, matrix.n_features)
    return sparse.csr_matrix((values, matrix.indices, matrix.indptr), shape).toarray()


@pytest.fixture(params=_simd.available())
def target(request, monkeypatch):
    monkeypatch.setattr(module, "kernels", _simd.load("math", request.param))
    # So that even a small matrix takes several kernel calls.
    monkeypatch.setattr(module, "_WORK_PER_CALL", 100)


@pytest.fixture(params=["ones", "real"])
def matrix(request, target):
    random = np.random.default_rng(0)
    rows = [random.permutation(25)[:length] for length in [0, *random.permutation(26), 0, 0]]
    indptr = np.cumsum([0, *map(len, rows)])
    values = random.normal(size=indptr[-1]) if request.param == "real" else None
    return Matrix.checked(indptr, np.concatenate(rows), values, 27)


@pytest.mark.parametrize("width", [*range(1, 10), 11, 16, 23])
def test_products_match_dense_ones(matrix, width):
    random = np.random.default_rng(width)
    weights = random.normal(size=(matrix.n_features, width))
    per_row = random.normal(size=(matrix.n_rows, width))
    assert_allclose(matrix.times(weights), dense(matrix) @ weights, atol=1e-13)
    assert_allclose(matrix.transposed_times(per_row), dense(matrix).T @ per_row, atol=1e-13)


@pytest.mark.parametrize("rows", [[5, 0, 5, -1], [], slice(3, 20, 2), np.arange(29) % 3 == 0])
def test_take(matrix, rows):
    assert_array_equal(dense(matrix.take(rows)), dense(matrix)[rows])


def test_renumber_moves_and_drops(matrix):
    kept = [20, 3, 26, 7, 0]
    columns = np.full(27, -1)
    columns[kept] = range(5)
    assert_array_equal(dense(matrix.renumber(columns, 5)), dense(matrix)[:, kept])
    assert dense(matrix.renumber(np.full(27, -1), 0)).shape == (29, 0)


def test_marked_columns_are_counted(matrix):
    marked = np.arange(matrix.n_features) % 3 != 1
    assert_array_equal(matrix.count(marked), dense(matrix.presence())[:, marked].sum(axis=1))


def test_scaling_and_unit_rows(matrix):
    scale = np.linspace(-1, 1, 27)
    expected = dense(matrix) * scale
    norms = np.linalg.norm(expected, axis=1)
    assert_allclose(dense(matrix.scaled(scale)), expected)
    assert_allclose(matrix.row_norms(scale), norms)
    unit = expected / np.where(norms > 0, norms, 1)[:, None]
    assert_allclose(dense(matrix.scaled(scale, unit_rows=True)), unit)


def test_presence_leaves_out_stored_zeros():
    matrix = Matrix.checked([0, 2, 3], [0, 1, 1], [0.0, -2.0, 0.0], 2)
    assert_array_equal(dense(matrix.presence()), [[0, 1], [0, 0]])


@pytest.mark.parametrize(("indptr", "n_features"), [([0], 0), ([0], 3), ([0, 0, 0], 0)])
def test_empty_matrices(indptr, n_features):
    matrix = Matrix.checked(indptr, [], [], n_features)
    assert_array_equal(matrix.times(np.ones((n_features, 2))), np.zeros((matrix.n_rows, 2)))
    assert not matrix.transposed_times(np.ones((matrix.n_rows, 1))).any()


def test_a_wrong_shape_never_reaches_a_kernel(matrix):
    with pytest.raises(ValueError, match="shape"):
        matrix.times(np.ones((26, 1)))
    with pytest.raises(ValueError, match="shape"):
        matrix.renumber([0], 1)


@pytest.mark.usefixtures("target")
def test_repeats_add_up():
    summed = Matrix.checked([0, 3, 3, 4], [5, 2, 5, 5], [1, 1, 2, 7], 6)
    assert (summed.indices.tolist(), summed.values.tolist()) == ([2, 5, 5], [1, 3, 7])
    assert Matrix.checked([0, 2], [1, 1], None, 2).values.tolist() == [2]


@pytest.mark.parametrize("index_type", [np.int32, np.int64, np.uint16, ">i4"])
@pytest.mark.parametrize("value_type", [np.float32, np.float64, np.int8])
def test_mapped_read_only_unsorted_arrays_are_accepted(tmp_path, index_type, value_type):
    def mapped(name, items, dtype):
        np.save(tmp_path / name, np.array(items, dtype))
        return np.load(tmp_path / name, mmap_mode="r")

    matrix = Matrix.checked(
        mapped("p.npy", [0, 2, 3], index_type),
        mapped("i.npy", [2, 0, 1], index_type),
        mapped("v.npy", [1, 2, 3], value_type),
        3,
    )
    assert matrix.take([1, 0]).times([[1], [10], [100]]).tolist() == [[30], [102]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0, 1, 2], [0, 3], None, 3), "row 1 has column 3, out of range"),
        (([0, 1], [-1], None, 3), "out of range"),
        (([0, 1], [2**32 + 1], None, 3), "out of range"),
        (([0, 2, 1, 2], [0, 1], None, 3), "falls at row 1"),
        (([1, 2], [0, 1], None, 3), "start at 0"),
        (([], [], None, 3), "start at 0"),
        (([0, 3], [0, 1], None, 3), "past the 2 indices"),
        (([0, 2], [0, 1], [1.0], 3), "2 indices but 1 values"),
        (([0, 1], [0.5], None, 3), "integers"),
        (([0, 1], [0], [1j], 3), "real numbers"),
        (([0, 0, 1], [2], [np.nan], 3), "row 1 has the value nan in column 2"),
        (([0, 2], [0, 0], [1e308, 1e308], 3), "inf"),
        (([0], [], None, 2**31), "2,147,483,647 features"),
    ],
)
def test_bad_arrays_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        Matrix.checked(*arguments)


def test_blocks_balance_entries_past_32_bits():
    indptr = np.arange(9) * 2**31
    assert row_blocks(indptr, 4) == [(0, 2), (2, 4), (4, 6), (6, 8)]
