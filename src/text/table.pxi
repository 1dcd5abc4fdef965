# Table: open addressing from 12-byte keys to ids, and the keys of words.

cdef enum:
    SHORT_WORD = 11  # a word up to this long is its own key
    LINE = 4  # slots in a cache line

# A key is `head` and `tail`. The top byte of `tail` tells the kinds apart:
#   empty slot   0
#   short word   1 + its length; the other 11 bytes are the word, padded with zeros
#   long word    0x80 and up; `tail` holds 31 bits of its hash, and `head` where its bytes are
#   n-gram       0x40; `head` is the id of its prefix and that of its last word
cdef struct Slot:
    uint64_t head
    uint32_t tail
    Id id

cdef enum:
    NGRAM = 0x40000000


cdef inline bint is_long(uint32_t tail) noexcept nogil:
    return tail >> 31

# Secret, so that nobody can prepare words that collide. Ids are given in order of first
# appearance, so no result depends on it.
cdef uint64_t[3] SECRET = [int.from_bytes(os.urandom(8), "little") for _ in range(3)]

cdef struct KeyMask:
    uint64_t head
    uint32_t tail, marker

cdef KeyMask[SHORT_WORD + 1] KEY_MASKS = [
    {
        "head": (1 << 8 * min(length, 8)) - 1,
        "tail": (1 << 8 * max(length - 8, 0)) - 1,
        "marker": (length + 1) << 24,
    }
    for length in list(range(SHORT_WORD + 1))  # as Python ints, which can be shifted by 64
]


cdef uint32_t long_word_tail(Text start, Text end) noexcept nogil:
    cdef uint64_t state = mix(SECRET[2] ^ <uint64_t>(end - start), SECRET[1])
    while end - start > 16:
        state = mix(load64(start) ^ SECRET[0], load64(start + 8) ^ state)
        start += 16
    state = mix(load64(min(start, end - 8)) ^ SECRET[0], load64(end - 8) ^ state)
    return <uint32_t>(state ^ (state >> 32)) | 0x80000000U


cdef inline void make_key(Text start, Text end, Slot* key) noexcept nogil:
    """Make the key of a word that has padding after it."""
    cdef const KeyMask* mask
    if end - start <= SHORT_WORD:
        mask = &KEY_MASKS[end - start]
        key.head = load64(start) & mask.head
        key.tail = load32(start + 8) & mask.tail | mask.marker
    else:
        key.head = 0
        key.tail = long_word_tail(start, end)


cdef inline void make_unpadded_key(Text start, Text end, Slot* key) noexcept nogil:
    """Make the same key by overlapping loads, reading nothing outside the word."""
    cdef Py_ssize_t length = end - start, middle = length >> 1
    if length > SHORT_WORD:
        make_key(start, end, key)
        return
    key.head = 0
    key.tail = KEY_MASKS[length].marker
    if length >= 8:
        key.head = load64(start)
        key.tail |= <uint64_t>load32(end - 4) >> 8 * (12 - length)
    elif length >= 4:
        key.head = load32(start) | <uint64_t>load32(end - 4) << 8 * (length - 4)
    elif length:
        key.head = start[0] | start[middle] << 8 * middle | start[length - 1] << 8 * (length - 1)


cdef inline uint64_t ngram_head(Id prefix, Id last) noexcept nogil:
    return <uint64_t><uint32_t>prefix << 32 | <uint32_t>last


# What a probe needs, as a plain value that the compiler can keep in registers.
cdef struct Slots:
    Slot* first
    size_t mask  # their number, less 1
    uint64_t head_secret, tail_secret


cdef inline size_t home(Slots slots, uint64_t head, uint32_t tail) noexcept nogil:
    cdef uint64_t mixed = mix(head ^ slots.head_secret, tail ^ slots.tail_secret)
    # One multiplication alone spreads runs of ids badly under some secrets.
    return mixed * 0x9E3779B97F4A7C15ULL >> 32 & slots.mask


cdef inline size_t ngram_home(Slots slots, uint64_t head) noexcept nogil:
    """N-grams fill a cache line from its start, so that a search seldom needs a second one."""
    return home(slots, head, NGRAM) & ~<size_t>(LINE - 1)


cdef inline Slot* probe(Slots slots, size_t at, uint64_t head, uint32_t tail) noexcept nogil:
    """Return the slot with this key, or else the empty one where it belongs."""
    cdef Slot* slot = slots.first + at
    while (slot.head ^ head) | (slot.tail ^ tail) and slot.tail:
        at = (at + 1) & slots.mask
        slot = slots.first + at
    return slot


cdef inline Id find_ngram(Slots slots, size_t at, uint64_t head) noexcept nogil:
    """Search a whole line at once: neither the place nor the success can be predicted."""
    cdef const Slot* line = slots.first + at
    cdef Id found = match_of_four(<Text>line, head)
    if found & ~line[LINE - 1].id < 0:  # absent from a full line
        return probe(slots, at, head, NGRAM).id
    return found


@cython.final
@cython.internal
cdef class Table:
    """A power of two of slots, at most half of them used."""

    cdef Buffer[Slot] memory
    cdef Slots slots
    cdef Py_ssize_t size, used

    def __cinit__(self):
        self.slots.head_secret, self.slots.tail_secret = SECRET[0], SECRET[1]
        self.reserve(1)

    cdef inline int reserve(self, Py_ssize_t more) except -1 nogil:
        """Make sure that no slot moves while `more` keys are added."""
        if 2 * (self.used + more) > self.size:
            self.grow(2 * (self.used + more))
        return 0

    cdef int grow(self, Py_ssize_t at_least) except -1 nogil:
        cdef Buffer[Slot] other
        cdef const Slot* old = self.slots.first
        cdef Py_ssize_t i, old_size = self.size, size = LINE
        while size < at_least:
            size *= 2
        other.fill_to(size + LINE, Slot(0, 0, ABSENT))
        self.memory.swap(other)
        self.slots.first = self.memory.data + -(<size_t>self.memory.data // sizeof(Slot)) % LINE
        self.size, self.slots.mask = size, size - 1
        for i in range(old_size):
            if old[i].tail:
                self.move_in(old[i])
        return 0

    cdef inline void move_in(self, Slot slot) noexcept nogil:
        cdef size_t at
        if slot.tail == NGRAM:
            at = ngram_home(self.slots, slot.head)
        else:
            at = home(self.slots, 0 if is_long(slot.tail) else slot.head, slot.tail)
        probe(self.slots, at, 0, 0)[0] = slot

    cdef Py_ssize_t longest_run(self) noexcept nogil:
        cdef Py_ssize_t i, run = 0, longest = 0
        for i in range(self.size):
            run = run + 1 if self.slots.first[i].tail else 0
            longest = max(longest, run)
        return longest

    cdef void clear(self) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.size):
            self.slots.first[i] = Slot(0, 0, ABSENT)
        self.used = 0
