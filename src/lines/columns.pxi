# The cells of a table's rows: as numbers, and as the entries of a sparse matrix.


def parse_numbers(spans):
    """Return each row's number, or NaN unless the row is just a finite one, such as -1.5e3."""
    cdef Rows rows = rows_of(spans)
    all_numbers = np.empty(rows.count)
    cdef double[::1] numbers = all_numbers
    cdef Py_ssize_t row
    cdef Text start, end
    with nogil:
        for row in range(rows.count):
            start, end = rows.data + rows.starts[row], rows.data + rows.ends[row]
            if not read_number(start, end, &numbers[row]):
                numbers[row] = NAN
    return all_numbers


def count_printed(spans):
    """Count each row's characters, without those that ways of saving a text tend to change."""
    cdef Rows rows = rows_of(spans)
    all_counts = np.empty(rows.count, np.int64)
    cdef int64_t[::1] counts = all_counts
    cdef Py_ssize_t row
    with nogil:
        for row in range(rows.count):
            counts[row] = printed(rows.data + rows.starts[row], rows.data + rows.ends[row])
    return all_counts


def append_words(words, int32_t first_id, const double[::1] row_values, int64_t[::1] free, out):
    """Copy each row of `words` to its `free` place in `out`, with one value for all its entries."""
    cdef const int64_t[::1] indptr = words.indptr
    cdef const int32_t[::1] indices = words.indices
    cdef int32_t[::1] out_indices = out.indices
    cdef double[::1] out_values = out.values
    cdef Py_ssize_t row, entry, at
    with nogil:
        for row in range(row_values.shape[0]):
            at = free[row]
            for entry in range(indptr[row], indptr[row + 1]):
                out_indices[at] = first_id + indices[entry]
                out_values[at] = row_values[row]
                at += 1
            free[row] = at


def scale_numbers(
    matrix,
    const int32_t[::1] curve_of,
    const int64_t[::1] bounds,
    const double[::1] knots,
    const double[::1] scores,
):
    """Replace each number by its score and its nearness to the knots around it, in one trip.

    The columns up to the last number have a `curve_of`, or -1. Curve c has the knots from
    bounds[c] to bounds[c + 1], and the knots' columns follow the matrix's own. Return indptr,
    indices and values, with no zeros.
    """
    cdef const int64_t[::1] indptr = matrix.indptr
    cdef const int32_t[::1] indices = matrix.indices
    cdef const double[::1] values = matrix.values
    cdef Py_ssize_t row, entry, low, last, at = 0, n_rows = indptr.shape[0] - 1
    cdef Py_ssize_t room = indices.shape[0] + 2 * n_rows * (bounds.shape[0] - 1) + 1
    out = np.zeros(n_rows + 1, np.int64), np.empty(room, np.int32), np.empty(room)
    cdef int64_t[::1] out_indptr = out[0]
    cdef int32_t[::1] out_indices = out[1]
    cdef double[::1] out_values = out[2]
    cdef int32_t column, first_knot = matrix.n_features
    cdef double value, beyond
    with nogil:
        for row in range(n_rows):
            for entry in range(indptr[row], indptr[row + 1]):
                column, value = indices[entry], values[entry]
                if column < curve_of.shape[0] and curve_of[column] >= 0:
                    low, last = bounds[curve_of[column]], bounds[curve_of[column] + 1] - 1
                    low += count_reached(&knots[low] + 1, last - low, value)
                    beyond = 0
                    if low < last and value > knots[low]:
                        beyond = (value - knots[low]) / (knots[low + 1] - knots[low])
                        out_indices[at], out_values[at] = first_knot + low + 1, beyond
                        at += beyond != 0
                    out_indices[at], out_values[at] = first_knot + low, 1 - beyond
                    at += beyond != 1
                    value = scores[low] + beyond * (scores[min(low + 1, last)] - scores[low])
                out_indices[at], out_values[at] = column, value
                at += value != 0
            out_indptr[row + 1] = at
    return out[0], out[1][:at], out[2][:at]


cdef inline Py_ssize_t count_reached(
    const double* knots, Py_ssize_t count, double value
) noexcept nogil:
    """A search of so few would lose more time to its branches."""
    cdef Py_ssize_t i, reached = 0
    for i in range(count):
        reached += knots[i] <= value
    return reached
