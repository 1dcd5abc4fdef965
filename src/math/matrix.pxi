# Products with a matrix, and changes to its layout. Each is one trip through rows first to last.

from libc.string cimport memcpy

cdef extern from "common/prefetch.h" nogil:
    void prefetch(const void* address)

# A table with a slot for each column outgrows the cache, so slots are fetched this many entries
# before their turn.
cdef enum:
    AHEAD = 64

ctypedef fused index_t:
    uint16_t
    int32_t


def times(matrix, int64_t first, int64_t last, const double[:, ::1] weights, double[:, ::1] out):
    """out[row] = matrix[row] @ weights"""
    cdef Rows rows = rows_of(matrix)
    with nogil, cython.boundscheck(False):
        rows_dot(rows, first, last, &weights[0, 0], out.shape[1], &out[first, 0])


def add_times_sparse(matrix, int64_t first, int64_t last, weights, double[:, ::1] out):
    """out[row] += matrix[row] @ weights, where `weights` is a matrix too."""
    cdef Rows rows = rows_of(matrix), table = rows_of(weights)
    cdef const uint16_t* narrow = <const uint16_t*>rows.indices
    cdef const int32_t* wide = <const int32_t*>rows.indices
    cdef int64_t row, k, column
    with nogil, cython.boundscheck(False):
        for row in range(first, last):
            for k in range(rows.indptr[row], rows.indptr[row + 1]):
                column = narrow[k] if rows.narrow else wide[k]
                row_add(table, column, rows.values[k] if rows.values else 1.0, &out[row, 0])


def add_transposed(
    matrix, int64_t first, int64_t last, const double[:, ::1] per_row, double[:, ::1] out
):
    """out += matrix[first:last].T @ per_row[first:last]"""
    cdef Rows rows = rows_of(matrix)
    with nogil, cython.boundscheck(False):
        rows_add(rows, first, last, &per_row[first, 0], out.shape[1], &out[0, 0], False)


def tally_columns(matrix, int64_t first, int64_t last, int32_t[:, ::1] tally):
    """Count each column's entries in tally[:, 0], and note its last row in tally[:, 1]."""
    cdef const int64_t[::1] indptr = matrix.indptr
    cdef const int32_t[::1] indices = matrix.indices
    cdef int64_t row, k, final = indptr[last] - 1
    cdef int32_t* place
    with nogil:
        for row in range(first, last):
            for k in range(indptr[row], indptr[row + 1]):
                prefetch(&tally[0, 0] + 2 * <int64_t>indices[min(k + AHEAD, final)])
                place = &tally[0, 0] + 2 * <int64_t>indices[k]
                place[0] += 1
                place[1] = <int32_t>row


def has_repeats(matrix, int64_t first, int64_t last, int64_t[::1] seen_until):
    """Whether a row has a column twice. `seen_until` starts as a zero for each column."""
    cdef const int64_t[::1] indptr = matrix.indptr
    cdef const int32_t[::1] indices = matrix.indices
    cdef int64_t row, k
    cdef bint repeated = False
    with nogil:
        for row in range(first, last):
            for k in range(indptr[row], indptr[row + 1]):
                repeated |= seen_until[indices[k]] > row
                seen_until[indices[k]] = row + 1
    return repeated


def take_rows(
    const int64_t[::1] starts,
    const int64_t[::1] out_indptr,
    const unsigned char[::1] source,
    unsigned char[::1] out,
    int64_t item_size,
):
    """Copy the items from source[starts[row]] to out[out_indptr[row]:out_indptr[row + 1]]."""
    cdef int64_t row, size
    with nogil:
        for row in range(starts.shape[0]):
            size = (out_indptr[row + 1] - out_indptr[row]) * item_size
            if size:
                memcpy(&out[out_indptr[row] * item_size], &source[starts[row] * item_size], size)


def renumber_rows(
    matrix,
    int64_t first,
    int64_t last,
    const int32_t[::1] columns,
    const int64_t[::1] starts,
    const int64_t[::1] lengths,
    index_t[::1] out_indices,
    double[::1] out_values,
    double[::1] dropped,
):
    """Copy each row to starts[row], but for the entries whose column becomes negative.

    That leaves lengths[row]. The value of one that becomes -n goes to dropped[n].

    Every entry is written and only a kept one advances, which needs no branch. So the slot
    past a row may be overwritten: it is put back, and the outputs need one spare slot.
    """
    cdef const int64_t[::1] indptr = matrix.indptr
    cdef const int32_t[::1] indices = matrix.indices
    cdef const double[::1] values
    cdef bint valued = out_values is not None
    cdef int64_t row, k, place, end, final = indptr[last] - 1
    cdef int32_t column
    cdef index_t next_index
    cdef double next_value = 0
    if valued:
        values = matrix.values
    with nogil:
        for row in range(first, last):
            place = starts[row]
            end = place + lengths[row]
            next_index = out_indices[end]
            if valued:
                next_value = out_values[end]
            for k in range(indptr[row], indptr[row + 1]):
                prefetch(&columns[indices[min(k + AHEAD, final)]])
                column = columns[indices[k]]
                out_indices[place] = <index_t>column
                if valued:
                    out_values[place] = dropped[max(-column, 0)] = values[k]
                place += column >= 0
            out_indices[end] = next_index
            if valued:
                out_values[end] = next_value


def transpose_rows(
    matrix,
    int64_t first,
    int64_t last,
    int64_t[::1] places,
    index_t[::1] out_indices,
    double[::1] out_values,
):
    """Append each entry to its column, at places[column], which advances."""
    cdef Rows rows = rows_of(matrix)
    cdef const uint16_t* narrow = <const uint16_t*>rows.indices
    cdef const int32_t* wide = <const int32_t*>rows.indices
    cdef int64_t row, k, column, place
    with nogil:
        for row in range(first, last):
            for k in range(rows.indptr[row], rows.indptr[row + 1]):
                column = narrow[k] if rows.narrow else wide[k]
                place = places[column]
                places[column] = place + 1
                out_indices[place] = <index_t>row
                if rows.values:
                    out_values[place] = rows.values[k]
