# The sinks that score: a row's feature ids in, its margins out.

cdef extern from "text/sums.h" nogil:
    void prefetch_weights(const StoredWeights& weights, const Id* ids, Py_ssize_t count)

cdef enum:
    FITS_THE_CACHE = 1 << 18  # so few bytes of weights are quicker to read than to prefetch


cdef const void* first_number(numbers, bint in_8_bits) except? NULL:
    cdef const int8_t[::1] codes = numbers if in_8_bits else None
    cdef const double[::1] floats = None if in_8_bits else numbers
    if not len(numbers):
        return NULL
    return <const void*>&codes[0] if in_8_bits else <const void*>&floats[0]


@cython.final
cdef class Linear:
    """A model's numbers, checked for their shapes and shared by its sinks. Nothing is copied.

    `table` is dense rows laid flat, one for each feature. Or `sparse` has each feature's row in the
    table, or -1, and then the indptr, indices and numbers of sparse rows. A weight is its number
    times the step of its margin. An empty `norm_scale` stands for all ones.
    """

    cdef StoredWeights weights
    cdef tuple arrays  # keeps what `weights` points at
    cdef const double[::1] steps, bias, norm_scale
    cdef bint presence, has_norm, has_scale
    cdef Py_ssize_t n_features, width

    def __cinit__(
        self, Py_ssize_t n_features, table, sparse, steps, bias, norm_scale, bint presence
    ):
        self.arrays = table, sparse
        self.steps, self.bias, self.norm_scale = steps, bias, norm_scale
        self.presence, self.has_norm = presence, norm_scale is not None
        self.has_scale = self.has_norm and len(norm_scale)
        self.n_features, self.width = n_features, len(bias)
        if self.has_scale and len(norm_scale) != n_features:
            raise IndexError(len(norm_scale))
        if not 0 < self.width == len(steps):
            raise IndexError(len(steps))
        self.weights.width, self.weights.in_8_bits = self.width, table.itemsize == 1
        self.weights.table = first_number(table, self.weights.in_8_bits)
        n_rows = n_features
        if sparse is not None and n_features:
            table_rows, indptr, indices, entries = sparse
            self.point_at_sparse(table_rows, indptr, indices, entries)
            n_rows = table_rows.max() + 1
        if len(table) != n_rows * self.width:
            raise IndexError(len(table))

    cdef int point_at_sparse(
        self, const Id[::1] table_rows, const int64_t[::1] indptr, const Id[::1] indices, entries
    ) except -1:
        if not len(table_rows) == len(indptr) - 1 == self.n_features:
            raise IndexError(len(indptr))
        if not indptr[self.n_features] == len(indices) == len(entries):
            raise IndexError(len(entries))
        self.weights.table_rows, self.weights.indptr = &table_rows[0], &indptr[0]
        self.weights.indices = &indices[0] if len(indices) else NULL
        self.weights.entries = first_number(entries, self.weights.in_8_bits)
        return 0


cdef class MarginSink(Sink):
    """Adds up weights as the ids come: right when there is neither presence nor a norm."""

    cdef Linear model
    cdef Buffer[double] sums
    cdef double squares
    cdef double* out  # the current row's margins

    def __cinit__(self, Linear model not None):
        self.model = model
        self.sums.fill_to(model.width, 0)

    @cython.final
    cdef void add(self, const Id* ids, const double* values, Py_ssize_t count) noexcept nogil:
        """Add the weights of known ids, and their share of the norm if they do not repeat."""
        cdef double scaled, squares = 0
        cdef Py_ssize_t i
        loops.add_weights(&self.model.weights, ids, values, count, self.sums.data)
        if self.model.has_norm and not self.model.has_scale and not values:
            self.squares += count
        elif self.model.has_norm:
            for i in range(count):
                scaled = values[i] if values else 1.0
                if self.model.has_scale:
                    scaled *= self.model.norm_scale[ids[i]]
                squares += scaled * scaled
            self.squares += squares

    cdef int take(self, const Id* ids, const double* values, Py_ssize_t count) except -1 nogil:
        cdef Id known[BATCH_ROOM]
        cdef double known_values[BATCH_ROOM]
        cdef Py_ssize_t i, n_known = 0, n_features = self.model.n_features
        for i in range(count):
            known[n_known] = ids[i]
            if values:
                known_values[n_known] = values[i]
            n_known += <uint32_t>ids[i] < n_features
        self.add(known, &known_values[0] if values else NULL, n_known)
        return 0

    cdef int end_row(self) except -1 nogil:
        cdef double norm = sqrt(self.squares) if self.squares else 1.0
        cdef double shrink = 1 / norm
        cdef double* out = self.out
        cdef const double* sums = self.sums.data
        cdef const double* steps = &self.model.steps[0]
        cdef const double* bias = &self.model.bias[0]
        cdef Py_ssize_t k, width = self.model.width
        for k in range(width):
            out[k] = sums[k] * steps[k] * shrink + bias[k]
        if not (isfinite(norm) and all_finite(out, width)):
            return OVERFLOW
        self.next_row()
        return NO_FAULT

    cdef void drop_row(self) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.model.width):
            self.out[k] = NAN
        self.next_row()

    @cython.final
    cdef inline void next_row(self) noexcept nogil:
        memset(self.sums.data, 0, self.model.width * sizeof(double))
        self.squares = 0
        self.out += self.model.width


@cython.final
cdef class TallySink(MarginSink):
    """Sums each feature's values first, as presence and norms need."""

    cdef Tally row

    def __cinit__(self, Linear model):
        self.row = Tally()

    cdef int take(self, const Id* ids, const double* values, Py_ssize_t count) except -1 nogil:
        return self.row.add(ids, values, count, self.model.n_features)

    cdef int end_row(self) except -1 nogil:
        cdef double* totals = self.row.totals.data
        cdef Py_ssize_t i
        if self.model.presence:
            for i in range(self.row.ids.size):
                totals[i] = totals[i] != 0
        self.add(self.row.ids.data, totals, self.row.ids.size)
        self.row.clear()
        return MarginSink.end_row(self)

    cdef void drop_row(self) noexcept nogil:
        self.row.clear()
        MarginSink.drop_row(self)


@cython.final
cdef class PresenceSink(MarginSink):
    """Presence in text, where no value can cancel another."""

    cdef Distinct row

    def __cinit__(self, Linear model):
        self.row = Distinct()

    cdef int take(self, const Id* ids, const double* values, Py_ssize_t count) except -1 nogil:
        return self.row.add(ids, count, self.model.n_features)

    cdef void expect(self, const Id* ids, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t row_bytes = self.model.width * (1 if self.model.weights.in_8_bits else 8)
        if self.model.n_features * row_bytes > FITS_THE_CACHE:
            prefetch_weights(self.model.weights, ids, count)

    cdef int end_row(self) except -1 nogil:
        self.row.drop_repeats()
        self.add(self.row.ids.data, NULL, self.row.ids.size)
        self.row.clear()
        return MarginSink.end_row(self)

    cdef void drop_row(self) noexcept nogil:
        self.row.clear()
        MarginSink.drop_row(self)
