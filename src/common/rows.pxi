# Cython's view of rows.h and logistic.h.

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t

cdef extern from "common/rows.h" namespace "lrcore" nogil:
    cdef struct Rows:
        const int64_t* indptr
        const void* indices
        const double* values
        bint narrow

    double row_dot(const Rows& rows, int64_t row, const double* weights)
    void row_add(const Rows& rows, int64_t row, double scale, double* target)
    void row_add_weighted(
        const Rows& rows, int64_t row, double scale, const double* factors, double* target
    )
    double row_square(const Rows& rows, int64_t row)
    void rows_dot(
        const Rows& rows, int64_t first, int64_t last, const double* weights, int64_t width,
        double* out,
    )
    void rows_add(
        const Rows& rows, int64_t first, int64_t last, const double* scales, int64_t width,
        double* target, bint squared,
    )

cdef extern from "common/logistic.h" namespace "lrcore" nogil:
    double exp_negative(double x)
    double log1p_unit(double x)
    double sigmoid(double z)
    double softplus(double z)


# An empty array has no item 0, but its address is harmless.
@cython.boundscheck(False)
cdef Rows rows_of(matrix) except *:
    """View the `indptr`, `indices` and `values` of an object, which must outlive the view."""
    cdef const int64_t[::1] indptr = matrix.indptr
    cdef const double[::1] values = matrix.values
    cdef const uint16_t[::1] narrow
    cdef const int32_t[::1] wide
    cdef Rows rows
    rows.indptr = &indptr[0]
    rows.values = NULL
    if values is not None:
        rows.values = &values[0]
    rows.narrow = matrix.indices.itemsize == 2
    if rows.narrow:
        narrow = matrix.indices
        rows.indices = &narrow[0]
    else:
        wide = matrix.indices
        rows.indices = &wide[0]
    return rows
