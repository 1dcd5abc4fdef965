# Sparse tables of features by classes: counting them, and adding them up.


def count_columns(
    groups,
    matrix,
    double[::1] sums,
    int64_t[::1] out_indptr,
    int32_t[::1] out_indices,
    double[::1] out_values,
):
    """out = groups @ matrix, for a matrix of ones and groups whose values are above 0.

    `sums` has a zero for each column, before and after. Every column is written and only a new
    one advances, which needs no branch, so `out_indices` needs one spare slot.
    """
    cdef const int64_t[::1] group_starts = groups.indptr, indptr = matrix.indptr
    cdef const int32_t[::1] members = groups.indices, indices = matrix.indices
    cdef const double[::1] weights = groups.values
    cdef int64_t group, member, k, place = 0
    cdef int32_t column
    cdef double weight
    with nogil:
        for group in range(group_starts.shape[0] - 1):
            for member in range(group_starts[group], group_starts[group + 1]):
                weight = weights[member]
                for k in range(indptr[members[member]], indptr[members[member] + 1]):
                    column = indices[k]
                    out_indices[place] = column
                    place += sums[column] == 0
                    sums[column] += weight
            for k in range(out_indptr[group], place):
                out_values[k] = sums[out_indices[k]]
                sums[out_indices[k]] = 0
            out_indptr[group + 1] = place


def add_rows(one, other, int64_t[::1] out_indptr, int32_t[::1] out_indices, double[::1] out_values):
    """out = one + other. In all three, the columns rise within each row."""
    cdef const int64_t[::1] left_starts = one.indptr, right_starts = other.indptr
    cdef const int32_t[::1] left = one.indices, right = other.indices
    cdef const double[::1] left_values = one.values, right_values = other.values
    cdef int32_t past = one.n_features, a, b
    cdef int64_t row, i, j, left_end, right_end, place = 0
    with nogil:
        for row in range(out_indptr.shape[0] - 1):
            i, left_end = left_starts[row], left_starts[row + 1]
            j, right_end = right_starts[row], right_starts[row + 1]
            while i < left_end or j < right_end:
                a = left[i] if i < left_end else past
                b = right[j] if j < right_end else past
                out_indices[place] = min(a, b)
                out_values[place] = (
                    (left_values[i] if a <= b else 0.0) + (right_values[j] if b <= a else 0.0)
                )
                i += a <= b
                j += b <= a
                place += 1
            out_indptr[row + 1] = place
