# Sketches of rows, by which near copies are found.

from libc.stdint cimport uint8_t, uint32_t, uint64_t

cdef extern from "math/sketch.h" namespace "lrcore" nogil:
    uint64_t hash_of(const uint8_t* name, int64_t length, uint64_t seed)
    void sketch_row(
        const int32_t* columns, int64_t count, const uint32_t* hashes, const float* handicaps,
        uint8_t* sketch,
    )


def hash_names(bytes letters, const int64_t[::1] lengths, uint64_t seed, uint64_t[::1] out):
    """Hash each of the names, which lie end to end."""
    cdef const uint8_t* name = letters
    cdef int64_t i
    with nogil:
        for i in range(lengths.shape[0]):
            out[i] = hash_of(name, lengths[i], seed)
            name += lengths[i]


@cython.boundscheck(False)  # an empty array has no item 0, but its address is harmless
def sketch_rows(
    matrix,
    int64_t first,
    int64_t last,
    const uint32_t[::1] hashes,
    const float[::1] handicaps,
    uint8_t[:, ::1] out,
):
    """Fill in the 64 bytes of each row. A column's handicap is one over its weight. One trip."""
    cdef const int64_t[::1] starts = matrix.indptr
    cdef const int32_t[::1] columns = matrix.indices
    cdef int64_t row, count
    with nogil:
        for row in range(first, last):
            count = starts[row + 1] - starts[row]
            sketch_row(&columns[starts[row]], count, &hashes[0], &handicaps[0], &out[row, 0])
