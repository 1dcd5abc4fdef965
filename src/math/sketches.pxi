# Sketches of rows, by which near copies are found.

cdef extern from "math/sketch.h" namespace "lrcore" nogil:
    void sketch_row(
        const Rows& rows, int64_t row, const float* handicaps, float own, int64_t n_entries,
        uint8_t* sketch,
    )


@cython.boundscheck(False)  # an empty array has no item 0, but its address is harmless
def sketch_rows(
    matrix,
    int64_t first,
    int64_t last,
    const float[::1] handicaps,
    const float[::1] own,
    uint8_t[:, ::1] out,
):
    """Fill in the 64 bytes of each row. One trip.

    A column's handicap is one over its weight, and its low bits are a hash. Each row has one
    more feature, whose handicap is in `own`.
    """
    cdef Rows rows = rows_of(matrix)
    cdef int64_t row, n_entries = len(matrix.indices)
    with nogil:
        for row in range(first, last):
            sketch_row(rows, row, &handicaps[0], own[row], n_entries, &out[row, 0])
