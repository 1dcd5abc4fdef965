# Names: a list of byte strings in one block of memory.


cdef inline uint8_t* copy_padded(uint8_t* target, Text start, Text end) noexcept nogil:
    """Copy where both sides have padding, which spares a call. Return the end of the copy."""
    cdef uint8_t passing[32]
    if end - start > 32:
        memcpy(target, start, end - start)
    else:
        memcpy(target, memcpy(passing, start, 32), 32)  # the padding may overlap the target
    return target + (end - start)


cdef inline bint starts_with(Text text, Text prefix, Py_ssize_t length) noexcept nogil:
    """A prefix is short, and most names differ from it at once, so a call would cost more."""
    cdef Py_ssize_t i
    for i in range(length):
        if text[i] != prefix[i]:
            return False
    return True


@cython.final
cdef class Names:
    """UTF-8 strings by id, end to end, with PADDING after the last."""

    cdef Buffer[uint8_t] letters
    cdef Buffer[int64_t] offsets

    def __cinit__(self):
        self.letters.room(PADDING)
        self.offsets.push(0)

    cdef inline Py_ssize_t count(self) noexcept nogil:
        return self.offsets.size - 1

    cdef inline Text start(self, Py_ssize_t name) noexcept nogil:
        return self.letters.data + self.offsets.data[name]

    cdef inline Text end(self, Py_ssize_t name) noexcept nogil:
        return self.letters.data + self.offsets.data[name + 1]

    cdef inline uint8_t* add_blank(self, Py_ssize_t length) except NULL nogil:
        """Add a name, and return where to write it. Earlier pointers to names become invalid."""
        cdef uint8_t* target = self.letters.room(length + PADDING)
        self.offsets.push(self.letters.size + length)
        self.letters.size += length
        return target

    cdef inline int add(self, Text start, Text end) except -1 nogil:
        memcpy(self.add_blank(end - start), start, end - start)
        return 0

    cdef void clear(self) noexcept nogil:
        self.letters.size = 0
        self.offsets.size = 1

    cdef void batch(self, Py_ssize_t first, Tokens* tokens) noexcept nogil:
        """Point `tokens` at up to BATCH names, from `first` on."""
        cdef Py_ssize_t i
        tokens.count = min(<Py_ssize_t>BATCH, self.count() - first)
        for i in range(tokens.count):
            tokens.starts[i] = self.start(first + i)
            tokens.ends[i] = self.end(first + i)

    cdef inline int check(self, Py_ssize_t name) except -1:
        if not 0 <= name < self.count():
            raise IndexError(name)
        return 0

    def __len__(self):
        return self.count()

    def __getitem__(self, Py_ssize_t name):
        self.check(name)
        cdef Text start = self.start(name)
        return PyUnicode_DecodeUTF8(<const char*>start, self.end(name) - start, NULL)

    def append_strings(self, strings):
        cdef Py_ssize_t length
        cdef Text start
        for string in strings:
            start = <Text>PyUnicode_AsUTF8AndSize(string, &length)
            self.add(start, start + length)

    def append_numbers(self, Py_ssize_t count):
        """Append "0" to `count - 1`."""
        cdef uint8_t digits[20]
        cdef Py_ssize_t number, rest, first
        for number in range(count):
            first, rest = 20, number
            while rest or first == 20:
                first -= 1
                digits[first] = c"0" + rest % 10
                rest //= 10
            self.add(digits + first, digits + 20)

    def append_chosen(self, Names other not None, const int64_t[::1] chosen):
        """Append the chosen names of another list."""
        cdef Py_ssize_t i, count = chosen.shape[0], size = self.letters.size
        cdef int64_t* ends = self.offsets.room(count)
        for i in range(count):
            other.check(chosen[i])
            size += other.end(chosen[i]) - other.start(chosen[i])
            ends[i] = size
        cdef uint8_t* target = self.letters.room(size - self.letters.size + PADDING)
        with nogil:
            for i in range(count):
                prefetch(other.offsets.data + chosen[min(i + 32, count - 1)])
                prefetch(other.start(chosen[min(i + 16, count - 1)]))
                target = copy_padded(target, other.start(chosen[i]), other.end(chosen[i]))
        self.letters.size = size
        self.offsets.size += count

    def append_prefixed(self, Names other not None, bytes prefix not None):
        """Append all the names of another list, with `prefix` before each."""
        cdef Py_ssize_t i, extra = len(prefix), count = other.count(), size = self.letters.size
        cdef bytes padded = prefix + bytes(32)
        cdef Text start = padded
        cdef int64_t* ends = self.offsets.room(count)
        cdef uint8_t* target = self.letters.room(other.letters.size + count * extra + PADDING)
        with nogil:
            for i in range(count):
                target = copy_padded(target, start, start + extra)
                target = copy_padded(target, other.start(i), other.end(i))
                size += extra + other.end(i) - other.start(i)
                ends[i] = size
        self.letters.size = size
        self.offsets.size += count

    def append_under(self, Names other not None, bytes prefix not None, int64_t[::1] ids):
        """Append the rest of each name of `other` that starts with `prefix`, and write its id."""
        cdef Py_ssize_t i, count = 0, skipped = len(prefix)
        cdef Text start, end, wanted = prefix
        with nogil:
            for i in range(min(other.count(), ids.shape[0])):
                start, end = other.start(i), other.end(i)
                if end - start >= skipped and starts_with(start, wanted, skipped):
                    copy_padded(self.add_blank(end - start - skipped), start + skipped, end)
                    ids[count] = i
                    count += 1

    def append_packed(self, const uint8_t[::1] letters, const int64_t[::1] lengths):
        """Append names laid end to end. Return False if the lengths do not cut up the letters
        exactly, or cut inside a character.
        """
        cdef Py_ssize_t i, at = 0, total = letters.shape[0]
        cdef int64_t* ends = self.offsets.room(lengths.shape[0])
        for i in range(lengths.shape[0]):
            if not 0 <= lengths[i] <= total - at or (at < total and letters[at] & 0xC0 == 0x80):
                return False
            at += lengths[i]
            ends[i] = self.letters.size + at
        if at != total:
            return False
        if total:
            memcpy(self.letters.room(total + PADDING), &letters[0], total)
        self.letters.size += total
        self.offsets.size += lengths.shape[0]
        return True

    def mark_having(self, const uint8_t[::1] letters, uint8_t[::1] marks):
        """Set each name's mark to whether it has any of the letters."""
        cdef uint8_t[::1] wanted = bytearray(256)
        cdef Py_ssize_t i, j
        cdef Text at, end
        cdef uint32_t bits, found
        for i in range(letters.shape[0]):
            wanted[letters[i]] = 1
        with nogil:
            for i in range(min(self.count(), marks.shape[0])):
                at, end, found = self.start(i), self.end(i), 0
                # Most names take one turn, so that the branch is predicted.
                while at < end:
                    bits = 0
                    for j in range(16):
                        bits = 2 * bits + wanted[at[j]]
                    found |= bits >> max(16 - (end - at), 0)
                    at += 16
                marks[i] = found != 0

    def hash_each(self, uint64_t seed, uint64_t[::1] out):
        cdef Py_ssize_t i
        with nogil:
            for i in range(min(self.count(), out.shape[0])):
                out[i] = stable_hash(self.start(i), self.end(i) - self.start(i), seed)

    def first_letters(self, uint8_t[::1] out):
        """Write each name's first byte, or 0 if it has none."""
        cdef Py_ssize_t i
        for i in range(min(self.count(), out.shape[0])):
            out[i] = self.start(i)[0] if self.start(i) < self.end(i) else 0

    def sort(self, int64_t[::1] ids):
        """Put the ids in the order of their names' bytes."""
        cdef Py_ssize_t i
        for i in range(ids.shape[0]):
            self.check(ids[i])
        if ids.shape[0]:
            with nogil:
                sort_names(self.letters.data, self.offsets.data, ids.shape[0], &ids[0])

    def pack(self, int64_t[::1] lengths):
        """Return the names end to end, and fill in their lengths."""
        cdef Py_ssize_t i
        for i in range(min(self.count(), lengths.shape[0])):
            lengths[i] = self.end(i) - self.start(i)
        return as_bytes(self.letters.data, self.letters.data + self.letters.size)
