# FixedLexicon: a fitted model's names, arranged for looking up text.

cdef extern from "text/perfect.h" nogil:
    cdef cppclass PerfectTable:
        PerfectView view
        void build(const Slot*, Py_ssize_t, bint ngrams, uint64_t n_ids, uint64_t secret) except +


cdef inline Text part_end(Text start, Text end) noexcept nogil:
    """Return the end of the first token of an n-gram's name. `_` is only ever a token by itself."""
    if start[0] == c"_":
        return start + 1
    cdef int count = 16
    while count == 16 and start < end:
        count = bytes_before16(start, c"_")
        start += count
    return min(start, end)


cdef inline Py_ssize_t count_parts(Text start, Text end) noexcept nogil:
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


@cython.final
cdef class FixedLexicon(Lexicon):
    """Finds the names that are words, or n-grams of up to `longest` words. It cannot grow.

    If `longest` is 0, every name is a word, as it is in a file of features. A word or a prefix
    that is only a part of other names has an id past those of the names. Only words that have
    padding can be looked up.
    """

    cdef PerfectTable all_words, all_ngrams

    @staticmethod
    def of(Names names not None, uint8_t longest):
        cdef FixedLexicon self = FixedLexicon(None, names.count())
        cdef Buffer[Slot] keys
        cdef Py_ssize_t name
        with nogil:
            self.all_words.view.of_long_words.draw(SECRET[1])
            keys.room(names.count())
            if longest:
                self.build_ngrams(names, longest, &keys)
                self.list_words(&keys)
            for name in range(0 if longest else names.count()):
                keys.push(self.word_key(names.start(name), names.end(name), <Id>name))
            self.all_words.build(keys.data, keys.size, False, self.next_id, SECRET[2])
        self.words, self.ngrams = Table(), Table()
        return self

    cdef inline Slot word_key(self, Text start, Text end, Id word) noexcept nogil:
        cdef Slot key = self.all_words.view.of_long_words.key(start, end)
        key.id = word
        return key

    cdef int build_ngrams(self, Names names, int longest, Buffer[Slot]* keys) except -1 nogil:
        """Build the table of n-grams, and leave all their words in the growing one."""
        cdef Buffer[uint8_t] orders
        cdef Py_ssize_t name, parts, order, n_words = 0
        orders.room(names.count())
        for name in range(names.count()):
            parts = count_parts(names.start(name), names.end(name))
            orders.data[name] = <uint8_t>parts if parts <= longest else 0
            n_words += parts == 1
        self.words.reserve(n_words + BATCH)
        # Shorter ones first, so that a prefix that is itself a name already has its id.
        for order in range(1, longest + 1):
            self.add_order(names, orders.data, order, keys if order == longest else NULL)
        self.ngrams.list_keys(keys)
        self.all_ngrams.build(keys.data, keys.size, True, self.next_id, SECRET[2])
        keys.size = 0
        return 0

    cdef int list_words(self, Buffer[Slot]* keys) except -1 nogil:
        cdef Buffer[uint8_t] letters
        cdef Py_ssize_t i
        cdef Text stored
        letters.swap(self.long_words)
        self.words.list_keys(keys)
        for i in range(keys.size):
            if is_long(keys.data[i].tail):
                stored = letters.data + keys.data[i].head + 8
                keys.data[i] = self.word_key(stored, stored + load64(stored - 8), keys.data[i].id)
        return 0

    cdef int add_order(
        self, Names names, Text orders, Py_ssize_t order, Buffer[Slot]* keys
    ) except -1 nogil:
        """Add the names that have `order` tokens. Given `keys`, n-grams go there instead."""
        cdef Tokens tokens
        cdef Id ids[BATCH_ROOM]
        cdef Py_ssize_t name = 0, count
        while name < names.count():
            count = 0
            while name < names.count() and count < BATCH:
                tokens.starts[count], tokens.ends[count] = names.start(name), names.end(name)
                ids[count] = <Id>name
                count += orders[name] == order
                name += 1
            tokens.count = count
            if order == 1:
                self.add_words(&tokens, True, ids)
            else:
                self.add_joined(&tokens, ids, order, keys)
        return 0

    cdef int add_joined(
        self, Tokens* rests, Id* ids, Py_ssize_t order, Buffer[Slot]* keys
    ) except -1 nogil:
        cdef Id prefixes[BATCH_ROOM]
        cdef Id lasts[BATCH_ROOM]
        cdef Id joined[BATCH_ROOM]
        cdef Py_ssize_t i, _, count = rests.count
        self.cut_words(rests, prefixes)
        for _ in range(order - 2):
            self.cut_words(rests, lasts)
            Lexicon.ngram_ids(self, prefixes, lasts, count, joined)
            memcpy(prefixes, joined, count * sizeof(Id))
        Lexicon.word_ids(self, rests, True, True, lasts)
        if not keys:
            return self.add_ngrams(prefixes, lasts, count, ids)
        for i in range(count):
            keys.push(Slot(ngram_head(prefixes[i], lasts[i]), NGRAM, ids[i]))
        return 0

    cdef int cut_words(self, Tokens* rests, Id* ids) except -1 nogil:
        """Take the first word off each name, and write its id."""
        cdef Tokens words
        cdef Py_ssize_t i
        words.count = rests.count
        for i in range(words.count):
            words.starts[i] = rests.starts[i]
            words.ends[i] = part_end(rests.starts[i], rests.ends[i])
            rests.starts[i] = words.ends[i] + 1
        return Lexicon.word_ids(self, &words, True, True, ids)

    cdef int word_ids(self, const Tokens* tokens, bint padded, bint grow, Id* ids) except -1 nogil:
        if not padded:
            with gil:
                raise TypeError(self)
        loops.find_words(&self.all_words.view, tokens, ids)
        return 0

    cdef int ngram_ids(
        self, const Id* prefixes, const Id* lasts, Py_ssize_t count, Id* ids
    ) except -1 nogil:
        loops.find_ngrams(&self.all_ngrams.view, prefixes, lasts, count, ids)
        return 0
