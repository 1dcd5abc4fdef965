# Table: open addressing from 12-byte keys to ids.


cdef inline bint is_long(uint32_t tail) noexcept nogil:
    return tail >> 31

# Secret, so that nobody can prepare words that collide. Ids are given in order of first
# appearance, so no result depends on it.
cdef uint64_t[3] SECRET = [int.from_bytes(os.urandom(8), "little") for _ in range(3)]


cdef uint32_t long_word_tail(Text start, Text end) noexcept nogil:
    cdef uint64_t state = mix(SECRET[2] ^ <uint64_t>(end - start), SECRET[1])
    while end - start > 16:
        state = mix(load64(start) ^ SECRET[0], load64(start + 8) ^ state)
        start += 16
    state = mix(load64(min(start, end - 8)) ^ SECRET[0], load64(end - 8) ^ state)
    return <uint32_t>(state ^ (state >> 32)) | LONG_WORD


cdef inline Slot make_key(Text start, Text end, bint padded) noexcept nogil:
    if end - start > SHORT_WORD:
        return Slot(0, long_word_tail(start, end), ABSENT)
    return short_key(start, end - start) if padded else unpadded_short_key(start, end - start)


# What a probe needs, as a plain value that the compiler can keep in registers.
cdef struct Slots:
    Slot* first
    size_t mask  # their number, less 1
    uint64_t head_secret, tail_secret


cdef inline size_t home(Slots slots, uint64_t head, uint32_t tail) noexcept nogil:
    cdef uint64_t mixed = mix(head ^ slots.head_secret, tail ^ slots.tail_secret)
    # One multiplication alone spreads runs of ids badly under some secrets.
    return mixed * 0x9E3779B97F4A7C15ULL >> 32 & slots.mask


cdef inline Slot* probe(Slots slots, size_t at, uint64_t head, uint32_t tail) noexcept nogil:
    """Return the slot with this key, or else the empty one where it belongs."""
    cdef Slot* slot = slots.first + at
    while (slot.head ^ head) | (slot.tail ^ tail) and slot.tail:
        at = (at + 1) & slots.mask
        slot = slots.first + at
    return slot


cdef enum:
    ROOMY_SLOTS = 1 << 20  # a larger table waits for memory, however short its searches are


@cython.final
@cython.internal
cdef class Table:
    """A power of two of slots, at most half of them used, or of very many, three quarters."""

    cdef Buffer[Slot] memory
    cdef Slots slots
    cdef Py_ssize_t size, used

    def __cinit__(self):
        self.slots.head_secret, self.slots.tail_secret = SECRET[0], SECRET[1]
        self.reserve(1)

    cdef inline int reserve(self, Py_ssize_t more) except -1 nogil:
        """Make sure that no slot moves while `more` keys are added."""
        cdef Py_ssize_t count = self.used + more
        cdef Py_ssize_t needed = max(min(2 * count, <Py_ssize_t>ROOMY_SLOTS), count + count // 3)
        if needed > self.size:
            self.grow(needed)
        return 0

    cdef int grow(self, Py_ssize_t at_least) except -1 nogil:
        cdef Buffer[Slot] other
        cdef Slot* old = self.slots.first
        cdef Py_ssize_t i, count = 0, old_size = self.size, size = 4
        while size < at_least:
            size *= 2
        other.fill_to(size, EMPTY_SLOT)
        self.memory.swap(other)
        self.slots.first = self.memory.data
        self.size, self.slots.mask = size, size - 1
        # A branch on which slots are in use would often be mispredicted.
        for i in range(old_size):
            old[count] = old[i]
            count += old[i].tail != 0
        for i in range(count):
            self.move_in(old[i])
        return 0

    cdef inline void move_in(self, Slot slot) noexcept nogil:
        cdef size_t at = home(self.slots, 0 if is_long(slot.tail) else slot.head, slot.tail)
        probe(self.slots, at, 0, 0)[0] = slot

    cdef int list_keys(self, Buffer[Slot]* keys) except -1 nogil:
        """Append the slots in use."""
        cdef Slot* out = keys.room(self.used + 1)
        cdef Py_ssize_t i, count = 0
        for i in range(self.size):
            out[count] = self.slots.first[i]
            count += out[count].tail != 0
        keys.size += count
        return 0

    cdef Py_ssize_t longest_run(self) noexcept nogil:
        cdef Py_ssize_t i, run = 0, longest = 0
        for i in range(self.size):
            run = run + 1 if self.slots.first[i].tail else 0
            longest = max(longest, run)
        return longest

    cdef void clear(self) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.size):
            self.slots.first[i] = EMPTY_SLOT
        self.used = 0
