# Sinks: where a row's feature ids end up, in a sparse matrix or in margins.

cdef extern from "text/sums.h" nogil:
    const uint64_t STAMP_STEP


cdef class Sink:
    """Takes each row in batches. Ids may repeat; `values` is NULL when they are all 1."""

    cdef int take(self, const Id* ids, const double* values, Py_ssize_t count) except -1 nogil:
        return 0

    cdef void expect(self, const Id* ids, Py_ssize_t count) noexcept nogil:
        """Hear of ids that will soon be taken, perhaps by later rows."""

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
cdef class Distinct:
    """The same ids with no values, after `drop_repeats`. Its bit for each id stays in the cache."""

    cdef Buffer[Id] ids
    cdef Py_ssize_t n_distinct
    cdef Buffer[uint64_t] seen  # has the first `n_distinct` ids: see `keep_unseen`
    cdef uint64_t stamp

    def __cinit__(self):
        self.ids.room(16)

    cdef inline int add(self, const Id* ids, Py_ssize_t count, Py_ssize_t n_ids) except -1 nogil:
        """Note the ids that are from 0 to `n_ids - 1`."""
        self.seen.fill_to(n_ids // 32 + 1, 0)
        cdef Id* known = self.ids.room(count + 16)
        self.ids.size += loops.keep_below(ids, count, <uint32_t>n_ids, known)
        if self.ids.size - self.n_distinct > 4 * BATCH:
            self.drop_repeats()
        return 0

    cdef inline void drop_repeats(self) noexcept nogil:
        cdef Id* fresh = self.ids.data + self.n_distinct
        cdef Py_ssize_t count = self.ids.size - self.n_distinct
        self.n_distinct += loops.keep_unseen(fresh, count, self.seen.data, self.stamp)
        self.ids.size = self.n_distinct

    cdef inline void clear(self) noexcept nogil:
        self.stamp += STAMP_STEP
        if not self.stamp:
            memset(self.seen.data, 0, self.seen.size * sizeof(uint64_t))
        self.ids.size = self.n_distinct = 0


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
    """Collects CSR arrays. Repeats add up, and zeros are left out.

    Under `presence` every id that a row names has the value 1.
    """

    cdef Names names
    cdef Tally row
    cdef Distinct present  # stands in for `row` under `presence`
    cdef Buffer[int64_t] indptr
    cdef Buffer[Id] indices
    cdef Buffer[double] values  # empty as long as every value is 1
    cdef bint presence

    def __cinit__(self, Names names not None, bint presence=False):
        self.names, self.presence = names, presence
        self.row, self.present = Tally(), Distinct()
        self.indptr.push(0)

    cdef int take(self, const Id* ids, const double* values, Py_ssize_t count) except -1 nogil:
        if self.presence:
            return self.present.add(ids, count, self.names.count())
        return self.row.add(ids, values, count, self.names.count())

    cdef int end_row(self) except -1 nogil:
        if self.presence:
            self.present.drop_repeats()
            self.indices.append(self.present.ids.data, self.present.ids.size)
        elif not self.values.size and self.row.all_ones():
            self.indices.append(self.row.ids.data, self.row.ids.size)
        elif not self.append_with_values():
            return OVERFLOW
        self.indptr.push(self.indices.size)
        self.drop_row()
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
        self.present.clear()

    cdef int append_rows(self, MatrixSink other, const Id* ids) except -1 nogil:
        """Append the rows of another sink, with each of its ids changed to the one in `ids`."""
        cdef Py_ssize_t i, before = self.indices.size, count = other.indices.size
        cdef const Id* theirs = other.indices.data
        cdef Id* indices = self.indices.room(count)
        for i in range(count):
            indices[i] = ids[theirs[i]]
        self.indices.size += count
        for i in range(1, other.indptr.size):
            self.indptr.push(before + other.indptr.data[i])
        if other.values.size:
            self.values.fill_to(before, 1)
            self.values.append(other.values.data, count)
        elif self.values.size:
            self.values.fill_to(before + count, 1)
        return 0

    cdef void clear(self) noexcept nogil:
        self.names.clear()
        self.indptr.size, self.indices.size, self.values.size = 1, 0, 0

    def release(self):
        """Hand over indptr, indices and values (None if all are 1), and start again."""
        cdef Py_ssize_t n_offsets = self.indptr.size, n_entries = self.indices.size
        indptr = Memory.owning(n_offsets * sizeof(int64_t), self.indptr.release())
        self.indptr.push(0)
        indices = Memory.owning(n_entries * sizeof(Id), self.indices.release())
        if not self.values.size:
            return indptr, indices, None
        return indptr, indices, Memory.owning(n_entries * sizeof(double), self.values.release())
