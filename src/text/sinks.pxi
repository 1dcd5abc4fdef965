# Sinks: where a row's feature ids end up, in a sparse matrix or in margins.


cdef class Sink:
    """Takes each row in batches. Ids may repeat; `values` is NULL when they are all 1."""

    cdef int take(self, const Id* ids, const double* values, Py_ssize_t count) except -1 nogil:
        return 0

    cdef int end_row(self) except -1 nogil:
        """Finish the row and return NO_FAULT, or return a Fault; then `drop_row` must follow."""
        return NO_FAULT

    cdef void drop_row(self) noexcept nogil:
        pass


@cython.final
@cython.internal
cdef class Tally:
    """One row's distinct ids in order of appearance, with the sum of each one's values."""

    cdef Buffer[Id] ids
    cdef Buffer[double] totals  # zero past the end of `ids`
    cdef Buffer[Id] places  # by id, 1 + its place in `ids`, or 0

    cdef int add(
        self, const Id* ids, const double* values, Py_ssize_t count, Py_ssize_t n_ids
    ) except -1 nogil:
        """Count the ids that are from 0 to `n_ids - 1`."""
        self.places.fill_to(n_ids, 0)
        self.totals.fill_to(self.ids.size + count, 0)
        self.ids.room(count)
        cdef Id* places = self.places.data
        cdef Id* distinct = self.ids.data
        cdef double* totals = self.totals.data
        cdef Py_ssize_t i, place, is_new, size = self.ids.size
        for i in range(count):
            if <uint32_t>ids[i] < n_ids:
                # Whether a word is new to its row cannot be predicted, so do not branch on it.
                place = places[ids[i]]
                is_new = place == 0
                size += is_new
                place |= size & -is_new
                places[ids[i]] = <Id>place
                distinct[place - 1] = ids[i]
                totals[place - 1] += values[i] if values else 1.0
        self.ids.size = size
        return 0

    cdef bint all_ones(self) noexcept nogil:
        # Compared as integers, so that the loop vectorises.
        cdef double one = 1
        cdef uint64_t differences = 0
        cdef Py_ssize_t i
        for i in range(self.ids.size):
            differences |= load64(<Text>(self.totals.data + i)) ^ load64(<Text>&one)
        return not differences

    cdef void clear(self) noexcept nogil:
        cdef Id* places = self.places.data
        cdef const Id* ids = self.ids.data
        cdef Py_ssize_t i
        for i in range(self.ids.size):
            places[ids[i]] = 0
        for i in range(self.ids.size):
            self.totals.data[i] = 0
        self.ids.size = 0


@cython.final
@cython.internal
cdef class Memory:
    """Owns a block from malloc, and lends it to NumPy."""

    cdef void* data
    cdef Py_ssize_t size

    @staticmethod
    cdef Memory owning(Py_ssize_t size, void* data):
        cdef Memory self = Memory()
        self.data, self.size = data, size
        return self

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self.data, self.size, False, flags)

    def __dealloc__(self):
        free(self.data)


@cython.final
cdef class MatrixSink(Sink):
    """Collects CSR arrays. Repeats add up, and zeros are left out."""

    cdef Names names
    cdef Tally row
    cdef Buffer[int64_t] indptr
    cdef Buffer[Id] indices
    cdef Buffer[double] values  # empty as long as every value is 1

    def __cinit__(self, Names names not None):
        self.names = names
        self.row = Tally()
        self.indptr.push(0)

    cdef int take(self, const Id* ids, const double* values, Py_ssize_t count) except -1 nogil:
        return self.row.add(ids, values, count, self.names.count())

    cdef int end_row(self) except -1 nogil:
        if not self.values.size and self.row.all_ones():
            self.indices.append(self.row.ids.data, self.row.ids.size)
        elif not self.append_with_values():
            return OVERFLOW
        self.indptr.push(self.indices.size)
        self.row.clear()
        return NO_FAULT

    cdef int append_with_values(self) except -1 nogil:
        """Append the row's entries that are not zero. Return False if one is not finite."""
        cdef const Id* ids = self.row.ids.data
        cdef const double* totals = self.row.totals.data
        cdef Py_ssize_t i, count = self.row.ids.size, kept = 0
        cdef bint all_ones = True
        for i in range(count):
            if not isfinite(totals[i]):
                return False
            all_ones &= (totals[i] == 1) | (totals[i] == 0)
        cdef Id* indices = self.indices.room(count)
        cdef double* values = NULL
        if self.values.size or not all_ones:
            self.values.fill_to(self.indices.size, 1)
            values = self.values.room(count)
        for i in range(count):
            indices[kept] = ids[i]
            if values:
                values[kept] = totals[i]
            kept += totals[i] != 0
        self.indices.size += kept
        if values:
            self.values.size += kept
        return True

    cdef void drop_row(self) noexcept nogil:
        self.row.clear()

    def release(self):
        """Hand over indptr, indices and values (None if all are 1), and start again."""
        cdef Py_ssize_t n_offsets = self.indptr.size, n_entries = self.indices.size
        indptr = Memory.owning(n_offsets * sizeof(int64_t), self.indptr.release())
        self.indptr.push(0)
        indices = Memory.owning(n_entries * sizeof(Id), self.indices.release())
        if not self.values.size:
            return indptr, indices, None
        return indptr, indices, Memory.owning(n_entries * sizeof(double), self.values.release())


cdef inline double gather_sum(const double* weights, const Id* ids, Py_ssize_t n) noexcept nogil:
    # Two sums, so that each addition need not wait for the last.
    cdef double even = weights[ids[n - 1]] if n & 1 else 0, odd = 0
    cdef Py_ssize_t i
    for i in range(n >> 1):
        even += weights[ids[2 * i]]
        odd += weights[ids[2 * i + 1]]
    return even + odd


cdef class MarginSink(Sink):
    """Adds up weights as the ids come: right when there is neither presence nor a norm.

    An empty `norm_scale` stands for all ones.
    """

    cdef const double[:, ::1] weights
    cdef const double[::1] bias
    cdef const double[::1] norm_scale
    cdef bint presence, has_norm, has_scale
    cdef Py_ssize_t n_features, width
    cdef Buffer[double] sums
    cdef double squares
    cdef double* out  # the current row's margins

    def __cinit__(self, weights, bias, norm_scale, bint presence):
        self.weights, self.bias, self.norm_scale = weights, bias, norm_scale
        self.presence, self.has_norm = presence, norm_scale is not None
        self.n_features, self.width = self.weights.shape[0], self.weights.shape[1]
        if self.bias.shape[0] != self.width or self.width < 1:
            raise IndexError(self.bias.shape[0])
        self.has_scale = self.has_norm and self.norm_scale.shape[0]
        if self.has_scale and self.norm_scale.shape[0] != self.n_features:
            raise IndexError(self.norm_scale.shape[0])
        self.sums.fill_to(self.width, 0)

    @cython.final
    cdef void add_weights(self, const Id* ids, const double* values, Py_ssize_t n) noexcept nogil:
        if not self.n_features:
            return
        cdef const double* weights = &self.weights[0, 0]
        cdef double* sums = self.sums.data
        cdef double value, total = 0
        cdef Py_ssize_t i, k, width = self.width, n_features = self.n_features
        for i in range(n):
            if <uint32_t>ids[i] < n_features:
                value = values[i] if values else 1.0
                if width == 1:
                    total += value * weights[ids[i]]
                else:
                    for k in range(width):
                        sums[k] += value * weights[ids[i] * width + k]
        sums[0] += total

    @cython.final
    cdef void add_distinct(self, const Id* ids, const double* values, Py_ssize_t n) noexcept nogil:
        """Add the weights of known ids that do not repeat, and their share of the norm."""
        cdef double scaled, squares = 0
        cdef Py_ssize_t i
        if self.width == 1 and n and not values:
            self.sums.data[0] += gather_sum(&self.weights[0, 0], ids, n)
        else:
            self.add_weights(ids, values, n)
        if self.has_norm and not self.has_scale and not values:
            self.squares += n
        elif self.has_norm:
            for i in range(n):
                scaled = values[i] if values else 1.0
                if self.has_scale:
                    scaled *= self.norm_scale[ids[i]]
                squares += scaled * scaled
            self.squares += squares

    cdef int take(self, const Id* ids, const double* values, Py_ssize_t count) except -1 nogil:
        self.add_weights(ids, values, count)
        return 0

    cdef int end_row(self) except -1 nogil:
        cdef double norm = sqrt(self.squares) if self.squares else 1.0
        cdef Py_ssize_t k
        for k in range(self.width):
            self.out[k] = self.sums.data[k] / norm + self.bias[k]
            if not (isfinite(self.out[k]) and isfinite(norm)):
                return OVERFLOW
        self.next_row()
        return NO_FAULT

    cdef void drop_row(self) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.width):
            self.out[k] = NAN
        self.next_row()

    @cython.final
    cdef inline void next_row(self) noexcept nogil:
        memset(self.sums.data, 0, self.width * sizeof(double))
        self.squares = 0
        self.out += self.width


@cython.final
cdef class TallySink(MarginSink):
    """Sums each feature's values first, as presence and norms need."""

    cdef Tally row

    def __cinit__(self, *_):
        self.row = Tally()

    cdef int take(self, const Id* ids, const double* values, Py_ssize_t count) except -1 nogil:
        return self.row.add(ids, values, count, self.n_features)

    cdef int end_row(self) except -1 nogil:
        cdef double* totals = self.row.totals.data
        cdef Py_ssize_t i
        if self.presence:
            for i in range(self.row.ids.size):
                totals[i] = totals[i] != 0
        self.add_distinct(self.row.ids.data, totals, self.row.ids.size)
        self.row.clear()
        return MarginSink.end_row(self)

    cdef void drop_row(self) noexcept nogil:
        self.row.clear()
        MarginSink.drop_row(self)


@cython.final
cdef class PresenceSink(MarginSink):
    """Presence in text, where no value can cancel another: a bit for each feature is enough."""

    cdef Buffer[uint64_t] seen
    cdef Buffer[Id] distinct

    def __cinit__(self, *_):
        self.seen.fill_to(self.n_features // 64 + 1, 0)
        # The bit after the last feature stands for all unknown ids, and is always set.
        self.forget()

    cdef int take(self, const Id* ids, const double* values, Py_ssize_t count) except -1 nogil:
        cdef Id* fresh = self.distinct.room(count)
        cdef uint64_t* seen = self.seen.data
        cdef uint64_t bits, marked
        cdef uint32_t feature, unknown = <uint32_t>self.n_features
        cdef Py_ssize_t i, n_fresh = 0, width = self.width
        if not unknown:
            return 0
        cdef const double* weights = &self.weights[0, 0]
        for i in range(count):
            feature = min(<uint32_t>ids[i], unknown)
            prefetch(weights + feature * width)
            bits = seen[feature >> 6]
            marked = bits | <uint64_t>1 << (feature & 63)
            seen[feature >> 6] = marked
            fresh[n_fresh] = feature
            n_fresh += bits < marked
        self.distinct.size += n_fresh
        return 0

    cdef void forget(self) noexcept nogil:
        cdef uint64_t* seen = self.seen.data
        cdef const Id* distinct = self.distinct.data
        cdef Py_ssize_t i
        for i in range(self.distinct.size):
            seen[distinct[i] >> 6] = 0
        seen[self.n_features >> 6] = <uint64_t>1 << (self.n_features & 63)
        self.distinct.size = 0

    cdef int end_row(self) except -1 nogil:
        self.add_distinct(self.distinct.data, NULL, self.distinct.size)
        self.forget()
        return MarginSink.end_row(self)

    cdef void drop_row(self) noexcept nogil:
        self.forget()
        MarginSink.drop_row(self)
