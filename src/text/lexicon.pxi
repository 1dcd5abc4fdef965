# Lexicon: from words and n-grams to ids.


class OutOfIds(Exception):
    """Raised with the largest number of ids that there can be."""


cdef int out_of_ids() except -1 with gil:
    raise OutOfIds(INT32_MAX)


cdef struct Parents:
    Id prefix, last


cdef inline void aim_words(
    Slots slots, const Tokens* tokens, bint padded, Slot* keys, size_t* homes
) noexcept nogil:
    cdef Slot key
    cdef Py_ssize_t i
    for i in range(tokens.count):
        key = make_key(tokens.starts[i], tokens.ends[i], padded)
        keys[i].head, keys[i].tail = key.head, key.tail
        homes[i] = home(slots, key.head, key.tail)
        prefetch(slots.first + homes[i])


cdef class Lexicon:
    """Ids of words by their bytes, and of n-grams by the ids of their prefix and last word.

    The `find` methods change nothing, so threads can share them. The `add` methods take in each
    place of `ids` the id that a new key should get, or ABSENT for the next free one, and leave
    there the key's id. If there are `names`, each new free id gets its name appended to them. That
    of an n-gram is left blank, and its `parents` say how to spell it.
    """

    cdef Table words, ngrams
    cdef Buffer[uint8_t] long_words  # each is its length in 8 bytes, then its letters
    cdef Names names
    cdef Buffer[Parents] parents  # by id, if there are names: what each n-gram was joined from
    cdef Py_ssize_t next_id

    def __cinit__(self, Names names=None, Id next_id=0):
        self.words, self.ngrams = Table(), Table()
        self.names, self.next_id = names, next_id

    @cython.final
    cdef void clear(self) noexcept nogil:
        self.words.clear()
        self.ngrams.clear()
        self.long_words.size = self.parents.size = self.next_id = 0

    @cython.final
    cdef inline Id free_id(self) except -1 nogil:
        if self.next_id >= INT32_MAX:
            out_of_ids()
        self.next_id += 1
        return <Id>(self.next_id - 1)

    @cython.final
    cdef Slot* probe_long(self, size_t at, uint32_t tail, Text start, Text end) noexcept nogil:
        cdef Slot* slot
        cdef Text stored
        cdef size_t length = end - start
        while True:
            slot = self.words.slots.first + at
            if slot.tail == tail:
                stored = self.long_words.data + slot.head
                if load64(stored) == length and memcmp(stored + 8, start, length) == 0:
                    return slot
            elif not slot.tail:
                return slot
            at = (at + 1) & self.words.slots.mask

    @cython.final
    cdef void aim(
        self, const Tokens* tokens, bint padded, Slot* keys, size_t* homes
    ) noexcept nogil:
        """Make the tokens' keys, and start fetching their slots."""
        # Constant arguments get the compiler to make two lean loops.
        if padded:
            aim_words(self.words.slots, tokens, True, keys, homes)
        else:
            aim_words(self.words.slots, tokens, False, keys, homes)

    @cython.final
    cdef void find_words(self, const Tokens* tokens, bint padded, Id* ids) noexcept nogil:
        cdef Slot keys[BATCH_ROOM]
        cdef size_t homes[BATCH_ROOM]
        cdef Slots slots = self.words.slots
        cdef Py_ssize_t i
        self.aim(tokens, padded, keys, homes)
        for i in range(tokens.count):
            if is_long(keys[i].tail):
                ids[i] = self.probe_long(
                    homes[i], keys[i].tail, tokens.starts[i], tokens.ends[i]
                ).id
            else:
                ids[i] = probe(slots, homes[i], keys[i].head, keys[i].tail).id

    @cython.final
    cdef int add_words(self, const Tokens* tokens, bint padded, Id* ids) except -1 nogil:
        cdef Slot keys[BATCH_ROOM]
        cdef size_t homes[BATCH_ROOM]
        cdef Slot* slot
        cdef Py_ssize_t i
        self.words.reserve(tokens.count)
        cdef Slots slots = self.words.slots
        self.aim(tokens, padded, keys, homes)
        for i in range(tokens.count):
            if is_long(keys[i].tail):
                slot = self.probe_long(homes[i], keys[i].tail, tokens.starts[i], tokens.ends[i])
            else:
                slot = probe(slots, homes[i], keys[i].head, keys[i].tail)
            if not slot.tail:
                keys[i].id = ids[i]
                self.place_word(slot, keys[i], tokens.starts[i], tokens.ends[i])
            ids[i] = slot.id
        return 0

    @cython.final
    cdef int place_word(self, Slot* slot, Slot key, Text start, Text end) except -1 nogil:
        cdef uint64_t length = end - start
        if is_long(key.tail):
            key.head = self.long_words.size
            self.long_words.append(<Text>&length, 8)
            self.long_words.append(start, length)
        if key.id == ABSENT:
            key.id = self.free_id()
            if self.names is not None:
                self.names.add(start, end)
        slot[0] = key
        self.words.used += 1
        return 0

    @cython.final
    cdef int add_ngrams(
        self, const Id* prefixes, const Id* lasts, Py_ssize_t count, Id* ids
    ) except -1 nogil:
        cdef size_t homes[BATCH_ROOM]
        cdef uint64_t head
        cdef Slot* slot
        cdef Py_ssize_t i
        self.ngrams.reserve(count)
        cdef Slots slots = self.ngrams.slots
        for i in range(count):
            homes[i] = home(slots, ngram_head(prefixes[i], lasts[i]), NGRAM)
            prefetch(slots.first + homes[i])
        for i in range(count):
            head = ngram_head(prefixes[i], lasts[i])
            slot = probe(slots, homes[i], head, NGRAM)
            if not slot.tail:
                if ids[i] == ABSENT:
                    ids[i] = self.free_id()
                    if self.names is not None:
                        self.names.add_blank(0)
                        self.parents.fill_to(ids[i], Parents(ABSENT, ABSENT))
                        self.parents.push(Parents(prefixes[i], lasts[i]))
                slot[0] = Slot(head, NGRAM, ids[i])
                self.ngrams.used += 1
            ids[i] = slot.id
        return 0

    @staticmethod
    def of_names(Names names not None):
        """Index whole names. Of equal ones, the first is found. New words join `names`."""
        cdef Lexicon self = Lexicon(names, names.count())
        cdef Tokens tokens
        cdef Id ids[BATCH]
        cdef Py_ssize_t i, first = 0
        with nogil:
            self.words.reserve(names.count() + BATCH)
            while first < names.count():
                names.batch(first, &tokens)
                for i in range(tokens.count):
                    ids[i] = <Id>(first + i)
                self.add_words(&tokens, True, ids)
                first += tokens.count
        return self

    def find(self, bytes name not None):
        cdef Tokens tokens
        cdef Id found
        tokens.count = 1
        tokens.starts[0] = name
        tokens.ends[0] = tokens.starts[0] + len(name)
        self.find_words(&tokens, False, &found)
        return found

    def longest_run(self):
        """Return the most slots in a row that are in use, which bounds the work of a search."""
        return max(self.words.longest_run(), self.ngrams.longest_run())

    def look_up(self, Names names not None, Id[::1] ids, bint grow):
        """Write the id of each name. With `grow`, add the new ones."""
        cdef Tokens tokens
        cdef Py_ssize_t first
        if ids.shape[0] != names.count():
            raise IndexError(ids.shape[0])
        for first in range(0, ids.shape[0], BATCH):
            names.batch(first, &tokens)
            Lexicon.word_ids(self, &tokens, True, grow, &ids[first])

    cdef int word_ids(self, const Tokens* tokens, bint padded, bint grow, Id* ids) except -1 nogil:
        if grow:
            memset(ids, ABSENT, tokens.count * sizeof(Id))
            return self.add_words(tokens, padded, ids)
        self.find_words(tokens, padded, ids)
        return 0

    cdef int ngram_ids(
        self, const Id* prefixes, const Id* lasts, Py_ssize_t count, Id* ids
    ) except -1 nogil:
        memset(ids, ABSENT, count * sizeof(Id))
        return self.add_ngrams(prefixes, lasts, count, ids)
