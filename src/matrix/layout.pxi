# Measures of a matrix, and changes to its layout. Each is one trip through rows first to last.

from libc.float cimport DBL_MIN
from libc.math cimport fabs, sqrt
from libc.string cimport memcpy

cdef extern from "common/prefetch.h" nogil:
    void prefetch(const void* address)

cdef extern from "matrix/matrix.h" namespace "lrcore" nogil:
    double scaled_square(const Rows& rows, int64_t row, const double* column_scale)
    void split_row(
        const Rows& rows, int64_t row, int64_t n_entries, const int32_t* columns,
        const Rows& kept, const Rows& others, int64_t place, bint has_others,
    )

# A table with a slot for each column outgrows the cache, so slots are fetched this many entries
# before their turn.
cdef enum:
    AHEAD = 64

ctypedef fused index_t:
    uint16_t
    int32_t


cdef inline int64_t column_at(const Rows& rows, int64_t k) noexcept nogil:
    return (<const uint16_t*>rows.indices)[k] if rows.narrow else (<const int32_t*>rows.indices)[k]


cdef inline double value_at(const Rows& rows, int64_t k) noexcept nogil:
    return rows.values[k] if rows.values else 1.0


cdef const double* address(const double[::1] array):
    return &array[0] if array is not None and array.shape[0] else NULL


def add_times_sparse(matrix, int64_t first, int64_t last, weights, double[:, ::1] out):
    """out[row] += matrix[row] @ weights, where `weights` is a matrix too."""
    cdef Rows rows = rows_of(matrix), table = rows_of(weights)
    cdef int64_t row, k
    with nogil, cython.boundscheck(False):
        for row in range(first, last):
            for k in range(rows.indptr[row], rows.indptr[row + 1]):
                row_add(table, column_at(rows, k), value_at(rows, k), &out[row, 0])


def row_squares(
    matrix, int64_t first, int64_t last, const double[::1] column_scale, double[::1] out
):
    """out[row] = the squared length of matrix[row] * column_scale, which may be None."""
    cdef Rows rows = rows_of(matrix)
    cdef const double* scale = address(column_scale)
    cdef int64_t row
    with nogil:
        for row in range(first, last):
            out[row] = scaled_square(rows, row, scale) if scale else row_square(rows, row)


def count_marked(matrix, int64_t first, int64_t last, const uint8_t[::1] bits, int64_t[::1] out):
    """out[row] = how many of its columns have their bit set. Bits stay in the cache."""
    cdef const int64_t[::1] indptr = matrix.indptr
    cdef const int32_t[::1] indices = matrix.indices
    cdef int64_t row, k, count
    with nogil:
        for row in range(first, last):
            count = 0
            for k in range(indptr[row], indptr[row + 1]):
                count += bits[indices[k] >> 3] >> (indices[k] & 7) & 1
            out[row] = count


def scale_entries(
    matrix,
    int64_t first,
    int64_t last,
    const double[::1] column_scale,
    const double[::1] row_scale,
    double[::1] out,
):
    """Write each value times the scales of its column and its row. Either may be None."""
    cdef Rows rows = rows_of(matrix)
    cdef const double* of_column = address(column_scale)
    cdef const double* of_row = address(row_scale)
    cdef int64_t row, k
    cdef double value, factor
    with nogil:
        for row in range(first, last):
            factor = of_row[row] if of_row else 1.0
            for k in range(rows.indptr[row], rows.indptr[row + 1]):
                value = value_at(rows, k)
                out[k] = (value * of_column[column_at(rows, k)] if of_column else value) * factor


def unit_rows(matrix, int64_t first, int64_t last, double[::1] lengths, double[::1] out):
    """Write each row's length, and its values divided by that."""
    cdef Rows rows = rows_of(matrix)
    cdef int64_t row, k, start, end
    cdef double largest, square, norm
    with nogil:
        for row in range(first, last):
            start, end = rows.indptr[row], rows.indptr[row + 1]
            largest, square = 1, end - start
            if rows.values:
                # Dividing by the largest first keeps the squares from overflowing or vanishing.
                largest, square = DBL_MIN, 0
                for k in range(start, end):
                    largest = max(largest, fabs(rows.values[k]))
                for k in range(start, end):
                    square += (rows.values[k] / largest) * (rows.values[k] / largest)
            norm = sqrt(square)
            lengths[row] = largest * norm
            norm = 1 / norm if norm > 0 else 0.0
            for k in range(start, end):
                out[k] = rows.values[k] / largest * norm if rows.values else norm


def count_entries(
    matrix, int64_t first, int64_t last, const uint8_t[::1] marked, int32_t[::1] counts
):
    """Add 1 to counts[column] for each entry of the marked rows."""
    cdef const int64_t[::1] indptr = matrix.indptr
    cdef const int32_t[::1] indices = matrix.indices
    cdef int64_t row, k
    with nogil:
        for row in range(first, last):
            if marked[row]:
                for k in range(indptr[row], indptr[row + 1]):
                    counts[indices[k]] += 1


def tally_columns(matrix, int64_t first, int64_t last, int32_t[::1] tally):
    """Count each column's entries. A count of 1 is written as -1 - the entry's row."""
    cdef const int64_t[::1] indptr = matrix.indptr
    cdef const int32_t[::1] indices = matrix.indices
    cdef int64_t row, k, final = indptr[last] - 1
    cdef int32_t* place
    with nogil:
        for row in range(first, last):
            for k in range(indptr[row], indptr[row + 1]):
                prefetch(&tally[indices[min(k + AHEAD, final)]])
                place = &tally[indices[k]]
                place[0] = both_tallies(place[0], -1 - <int32_t>row)


def add_tally(const int32_t[::1] tally, int32_t[::1] total):
    """Add the tally of some rows to that of others."""
    cdef int64_t column
    with nogil:
        for column in range(tally.shape[0]):
            if tally[column]:
                total[column] = both_tallies(total[column], tally[column])


cdef inline int32_t both_tallies(int32_t old, int32_t new) noexcept nogil:
    """`new` is not 0. A mask chooses the result, as a branch would often be mispredicted."""
    cdef int32_t seen = -<int32_t>(old != 0)
    return (seen & (max(old, <int32_t>1) + max(new, <int32_t>1))) | (~seen & new)


def count_one_row_columns(const int32_t[::1] tally, int64_t[::1] counts):
    """Add to each row's count the columns that it alone has."""
    cdef int64_t column
    with nogil:
        for column in range(tally.shape[0] if counts.shape[0] else 0):
            counts[max(-1 - tally[column], <int32_t>0)] += tally[column] < 0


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


def renumber_rows(matrix, int64_t first, int64_t last, const int32_t[::1] columns, out):
    """Append the entries whose new column is not negative to `out`, and end its rows.

    It has room for all the entries.
    """
    cdef Rows rows = rows_of(matrix), kept = rows_of(out)
    cdef const int32_t* old = <const int32_t*>rows.indices
    cdef int32_t* new = <int32_t*>kept.indices
    cdef int64_t row, k, at = kept.indptr[first]
    cdef int32_t column
    with nogil:
        for row in range(first, last):
            for k in range(rows.indptr[row], rows.indptr[row + 1]):
                # Writing each entry and advancing past some costs less than a branch would.
                column = new[at] = columns[old[k]]
                if rows.values:
                    (<double*>kept.values)[at] = rows.values[k]
                at += column >= 0
            (<int64_t*>kept.indptr)[row + 1] = at


def split_rows(
    matrix,
    int64_t first,
    int64_t last,
    const int32_t[::1] columns,
    const int64_t[::1] places,
    kept,
    others,
):
    """Fill row places[row] of `kept` with a row's entries, moved to their new `columns`.

    Entries whose new column is negative go to that row of `others` with their old column. Both
    come with their row lengths. Threads may take different rows.
    """
    cdef Rows rows = rows_of(matrix), out = rows_of(kept), rest = rows_of(others)
    cdef int64_t row, place, n_other_rows = others.n_rows
    with nogil, cython.boundscheck(False):
        for row in range(first, last):
            place = places[row]
            split_row(rows, row, rows.indptr[last], &columns[0], out, rest, place,
                      place < n_other_rows)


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
    cdef int64_t row, k, column, place
    with nogil:
        for row in range(first, last):
            for k in range(rows.indptr[row], rows.indptr[row + 1]):
                column = column_at(rows, k)
                place = places[column]
                places[column] = place + 1
                out_indices[place] = <index_t>row
                if rows.values:
                    out_values[place] = rows.values[k]
