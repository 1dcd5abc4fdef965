# Lexicon: from words and n-grams to ids.


class OutOfIds(Exception):
    """Raised with the largest number of ids that there can be."""


cdef int out_of_ids() except -1 with gil:
    raise OutOfIds(INT32_MAX)


cdef inline Text part_end(Text start, Text end) noexcept nogil:
    """Return the end of the first token of an n-gram's name. `_` is only ever a token by itself."""
    if start[0] == c"_":
        return start + 1
    cdef Text joint = <Text>memchr(start, c"_", end - start)
    return joint if joint else end


cdef Py_ssize_t count_parts(Text start, Text end) noexcept nogil:
    """Return how many tokens were joined to make a name; 1 if it is no n-gram."""
    cdef Py_ssize_t parts = 0
    while start < end:
        start = part_end(start, end)
        parts += 1
        if start == end:
            return parts
        if start[0] != c"_":
            break
        start += 1
    return 1


cdef inline void aim_words(
    Slots slots, const Tokens* tokens, bint padded, Slot* keys, size_t* homes
) noexcept nogil:
    cdef Slot key
    cdef Py_ssize_t i
    for i in range(tokens.count):
        if padded:
            make_key(tokens.starts[i], tokens.ends[i], &key)
        else:
            make_unpadded_key(tokens.starts[i], tokens.ends[i], &key)
        keys[i].head, keys[i].tail = key.head, key.tail
        homes[i] = home(slots, key.head, key.tail)
        prefetch(slots.first + homes[i])


@cython.final
cdef class Lexicon:
    """Ids of words by their bytes, and of n-grams by the ids of their prefix and last word.

    The `find` methods change nothing, so threads can share them. The `add` methods take in each
    place of `ids` the id that a new key should get, or ABSENT for the next free one, and leave
    there the key's id. If there are `names`, each new free id gets its name appended to them.
    """

    cdef Table words, ngrams
    cdef Buffer[uint8_t] long_words  # each is its length in 8 bytes, then its letters
    cdef Names names
    cdef Py_ssize_t next_id

    def __cinit__(self, Names names=None, Id next_id=0):
        self.words, self.ngrams = Table(), Table()
        self.names, self.next_id = names, next_id

    cdef void clear(self) noexcept nogil:
        self.words.clear()
        self.ngrams.clear()
        self.long_words.size = self.next_id = 0

    cdef inline Id free_id(self) except -1 nogil:
        if self.next_id >= INT32_MAX:
            out_of_ids()
        self.next_id += 1
        return <Id>(self.next_id - 1)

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

    cdef void aim(
        self, const Tokens* tokens, bint padded, Slot* keys, size_t* homes
    ) noexcept nogil:
        """Make the tokens' keys, and start fetching their slots."""
        # Constant arguments get the compiler to make two lean loops.
        if padded:
            aim_words(self.words.slots, tokens, True, keys, homes)
        else:
            aim_words(self.words.slots, tokens, False, keys, homes)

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

    cdef inline void aim_ngrams(
        self, const Id* prefixes, const Id* lasts, Py_ssize_t count, size_t* homes
    ) noexcept nogil:
        cdef Slots slots = self.ngrams.slots
        cdef Py_ssize_t i
        for i in range(count):
            homes[i] = ngram_home(slots, ngram_head(prefixes[i], lasts[i]))
            prefetch(slots.first + homes[i])

    cdef void find_ngrams(
        self, const Id* prefixes, const Id* lasts, Py_ssize_t count, Id* ids
    ) noexcept nogil:
        cdef size_t homes[BATCH_ROOM]
        cdef Slots slots = self.ngrams.slots
        cdef Py_ssize_t i, ahead
        # Most of these slots are in no cache. Keep a steady queue of fetches behind the work.
        self.aim_ngrams(prefixes, lasts, min(count, <Py_ssize_t>LOOKAHEAD), homes)
        for i in range(count):
            ahead = i + LOOKAHEAD
            if ahead < count:
                homes[ahead] = ngram_home(slots, ngram_head(prefixes[ahead], lasts[ahead]))
                prefetch(slots.first + homes[ahead])
            ids[i] = find_ngram(slots, homes[i], ngram_head(prefixes[i], lasts[i]))

    cdef int add_ngrams(
        self, const Id* prefixes, const Id* lasts, Py_ssize_t count, Id* ids
    ) except -1 nogil:
        cdef size_t homes[BATCH_ROOM]
        cdef uint64_t head
        cdef Slot* slot
        cdef Py_ssize_t i
        self.ngrams.reserve(count)
        cdef Slots slots = self.ngrams.slots
        self.aim_ngrams(prefixes, lasts, count, homes)
        for i in range(count):
            head = ngram_head(prefixes[i], lasts[i])
            slot = probe(slots, homes[i], head, NGRAM)
            if not slot.tail:
                if ids[i] == ABSENT:
                    ids[i] = self.free_id()
                    if self.names is not None:
                        self.names.add_joined(prefixes[i], lasts[i])
                slot[0] = Slot(head, NGRAM, ids[i])
                self.ngrams.used += 1
            ids[i] = slot.id
        return 0

    cdef int add_split(
        self, Tokens* rests, const Id* name_ids, Py_ssize_t order
    ) except -1 nogil:
        """Add names of `order` tokens each, under the given ids. This uses up `rests`."""
        cdef Tokens parts
        cdef Id prefixes[BATCH_ROOM]
        cdef Id lasts[BATCH_ROOM]
        cdef Id ids[BATCH_ROOM]
        cdef Py_ssize_t i, part, count = rests.count
        memcpy(ids, name_ids, count * sizeof(Id))
        if order == 1:
            return self.add_words(rests, True, ids)
        parts.count = count
        for part in range(order):
            for i in range(count):
                parts.starts[i] = rests.starts[i]
                if part == order - 1:
                    parts.ends[i], ids[i] = rests.ends[i], name_ids[i]
                else:
                    parts.ends[i], ids[i] = part_end(rests.starts[i], rests.ends[i]), ABSENT
                rests.starts[i] = parts.ends[i] + 1
                lasts[i] = ABSENT
            self.add_words(&parts, True, lasts)
            if part:
                self.add_ngrams(prefixes, lasts, count, ids)
                memcpy(prefixes, ids, count * sizeof(Id))
            else:
                memcpy(prefixes, lasts, count * sizeof(Id))
        return 0

    cdef int add_order(self, Names names, Text orders, uint8_t order) except -1 nogil:
        """Add, each under its own id, the names that `orders` says have `order` tokens."""
        cdef Tokens tokens
        cdef Id ids[BATCH_ROOM]
        cdef Py_ssize_t name = 0
        while name < names.count():
            tokens.count = 0
            while name < names.count() and tokens.count < BATCH:
                tokens.starts[tokens.count] = names.start(name)
                tokens.ends[tokens.count] = names.end(name)
                ids[tokens.count] = <Id>name
                tokens.count += orders[name] == order
                name += 1
            self.add_split(&tokens, ids, order)
        return 0

    @staticmethod
    def of_names(Names names not None):
        """Index whole names. Of equal ones, the first is found. New words join `names`."""
        cdef Lexicon self = Lexicon(names, names.count())
        cdef Buffer[uint8_t] orders
        with nogil:
            orders.fill_to(names.count(), 1)
            self.words.reserve(names.count() + BATCH)
            self.add_order(names, orders.data, 1)
        return self

    @staticmethod
    def of_ngrams(Names names not None, uint8_t longest):
        """Index names as a Tokenizer looks them up. A word or prefix that is only a part of other
        names gets an id past those of the names.
        """
        cdef Lexicon self = Lexicon(None, names.count())
        cdef Buffer[uint8_t] orders
        cdef Py_ssize_t name, parts, order, n_words = 0, n_ngrams = 0
        with nogil:
            orders.room(names.count())
            for name in range(names.count()):
                parts = count_parts(names.start(name), names.end(name))
                orders.data[name] = <uint8_t>parts if parts <= longest else 0
                n_words += parts == 1
                n_ngrams += 1 < parts <= longest
            self.words.reserve(n_words + BATCH)
            self.ngrams.reserve(n_ngrams + BATCH)
            # Shorter ones first, so that a prefix that is itself a name already has its id.
            for order in range(1, longest + 1):
                self.add_order(names, orders.data, <uint8_t>order)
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
            self.word_ids(&tokens, True, grow, &ids[first])

    cdef inline int word_ids(
        self, const Tokens* tokens, bint padded, bint grow, Id* ids
    ) except -1 nogil:
        if grow:
            memset(ids, ABSENT, tokens.count * sizeof(Id))
            return self.add_words(tokens, padded, ids)
        self.find_words(tokens, padded, ids)
        return 0

    cdef inline int ngram_ids(
        self, const Id* prefixes, const Id* lasts, Py_ssize_t count, bint grow, Id* ids
    ) except -1 nogil:
        if grow:
            memset(ids, ABSENT, count * sizeof(Id))
            return self.add_ngrams(prefixes, lasts, count, ids)
        self.find_ngrams(prefixes, lasts, count, ids)
        return 0
