# Products of a matrix with a dense table. Each is one trip through rows first to last.


def times(matrix, int64_t first, int64_t last, const double[:, ::1] weights, double[:, ::1] out):
    """out[row] = matrix[row] @ weights"""
    cdef Rows rows = rows_of(matrix)
    with nogil, cython.boundscheck(False):
        rows_dot(rows, first, last, &weights[0, 0], out.shape[1], &out[first, 0])


def add_transposed(
    matrix, int64_t first, int64_t last, const double[:, ::1] per_row, double[:, ::1] out
):
    """out += matrix[first:last].T @ per_row[first:last]. One column's zeros take no time."""
    cdef Rows rows = rows_of(matrix)
    cdef int64_t end, width = out.shape[1]
    with nogil, cython.boundscheck(False):
        while first < last:
            end = first if width == 1 else last
            while end < last and per_row[end, 0] != 0:
                end += 1
            if first < end:
                rows_add(rows, first, end, &per_row[first, 0], width, &out[0, 0], False)
            first = end + 1
