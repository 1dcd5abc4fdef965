# The sinks that score: a row's feature ids in, its margins out.

cdef extern from "text/sums.h" nogil:
    ctypedef struct StoredWeights:
        const void* numbers
        bint in_8_bits
        const int64_t* indptr
        const Id* indices
        Py_ssize_t width

    void prefetch_features(
        const StoredWeights& weights, const uint16_t* stamps, const Id* ids, Py_ssize_t count
    )
    Py_ssize_t list_fresh(
        const Id* ids, Py_ssize_t count, uint32_t unknown, uint16_t* stamps, uint16_t, Id* fresh
    )
    void add_weights(
        const StoredWeights& weights,
        const Id* ids,
        const double* values,
        Py_ssize_t count,
        double* sums,
        int16_t* scratch,
    )

cdef enum:
    FITS_THE_CACHE = 1 << 18  # so few weights are quicker to read than to prefetch


@cython.final
cdef class Linear:
    """A model's numbers, checked for their shapes and shared by its sinks. Nothing is copied.

    `numbers` is a dense table laid flat or, with `indptr` and `indices`, sparse rows. A weight is
    its number times the step of its margin. An empty `norm_scale` stands for all ones.
    """

    cdef StoredWeights weights
    cdef tuple arrays  # keeps what `weights` points at
    cdef const double[::1] steps, bias, norm_scale
    cdef bint presence, has_norm, has_scale
    cdef Py_ssize_t n_features, width

    def __cinit__(
        self,
        Py_ssize_t n_features,
        numbers,
        const int64_t[::1] indptr,
        const Id[::1] indices,
        steps,
        bias,
        norm_scale,
        bint presence,
    ):
        cdef const int8_t[::1] codes = numbers if numbers.itemsize == 1 else None
        cdef const double[::1] floats = numbers if codes is None else None
        self.arrays = numbers, indptr, indices
        self.steps, self.bias, self.norm_scale = steps, bias, norm_scale
        self.presence, self.has_norm = presence, norm_scale is not None
        self.has_scale = self.has_norm and len(norm_scale)
        self.n_features, self.width = n_features, len(bias)
        if indptr is None:
            fits = len(numbers) == n_features * self.width
        else:
            fits = len(indptr) == n_features + 1
            fits = fits and indptr[n_features] == len(indices) == len(numbers)
        if not (fits and 0 < self.width == len(steps)):
            raise IndexError(len(numbers))
        if self.has_scale and len(norm_scale) != n_features:
            raise IndexError(len(norm_scale))
        self.weights.width, self.weights.in_8_bits = self.width, codes is not None
        if len(numbers):
            self.weights.numbers = <const void*>&floats[0] if codes is None else &codes[0]
        if indptr is not None:
            self.weights.indptr = &indptr[0]
            self.weights.indices = &indices[0] if len(indices) else NULL


cdef class MarginSink(Sink):
    """Adds up weights as the ids come: right when there is neither presence nor a norm."""

    cdef Linear model
    cdef Buffer[double] sums
    cdef Buffer[int16_t] scratch
    cdef double squares
    cdef double* out  # the current row's margins

    def __cinit__(self, Linear model not None):
        self.model = model
        self.sums.fill_to(model.width, 0)
        self.scratch.room(model.width)

    @cython.final
    cdef void add(self, const Id* ids, const double* values, Py_ssize_t count) noexcept nogil:
        """Add the weights of known ids, and their share of the norm if they do not repeat."""
        cdef double scaled, squares = 0
        cdef Py_ssize_t i
        add_weights(self.model.weights, ids, values, count, self.sums.data, self.scratch.data)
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
    """Presence in text, where no value can cancel another.

    Each feature has the stamp of the last row that it was in, so rows need no clearing between
    them. One more stamp stands for all unknown ids, and is always that of the current row.
    """

    cdef Buffer[uint16_t] stamps
    cdef uint16_t stamp
    cdef Buffer[Id] distinct

    def __cinit__(self, Linear model):
        self.stamps.fill_to(model.n_features + 1, 0)
        self.next_stamp()

    cdef inline void next_stamp(self) noexcept nogil:
        self.distinct.size = 0
        self.stamp += 1
        if not self.stamp:
            memset(self.stamps.data, 0, self.stamps.size * sizeof(uint16_t))
            self.stamp = 1
        self.stamps.data[self.model.n_features] = self.stamp

    cdef int take(self, const Id* ids, const double* values, Py_ssize_t count) except -1 nogil:
        cdef Id* fresh = self.distinct.room(count)
        self.distinct.size += list_fresh(
            ids, count, <uint32_t>self.model.n_features, self.stamps.data, self.stamp, fresh
        )
        return 0

    cdef void expect(self, const Id* ids, Py_ssize_t count) noexcept nogil:
        if self.model.n_features * self.model.width > FITS_THE_CACHE:
            prefetch_features(self.model.weights, self.stamps.data, ids, count)

    cdef int end_row(self) except -1 nogil:
        self.add(self.distinct.data, NULL, self.distinct.size)
        self.next_stamp()
        return MarginSink.end_row(self)

    cdef void drop_row(self) noexcept nogil:
        self.next_stamp()
        MarginSink.drop_row(self)
