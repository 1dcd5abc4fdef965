# Merger: joins the matrices of consecutive runs of rows, each of which numbered its own features.


@cython.final
cdef class Merger:
    """Appends parts to `sink`, and their new features to its names.

    Features get the ids that one lexicon would have given them, wherever the rows were cut.
    """

    cdef Lexicon lexicon
    cdef MatrixSink sink
    cdef Buffer[Id] ids  # here, of each of the part's features
    cdef Buffer[Id] fresh  # those of its features that are new

    def __cinit__(self, MatrixSink sink not None):
        self.lexicon, self.sink = Lexicon(), sink

    def absorb(self, Tokenizer part not None):
        """Take the rows that a tokeniser has read, and leave it as if it were new."""
        cdef MatrixSink rows = <MatrixSink?>part.sink
        cdef Lexicon known = part.lexicon
        cdef Py_ssize_t done = 0, count = rows.names.count()
        if known.names is not rows.names:
            raise TypeError(known)
        with nogil:
            self.ids.room(count)
            known.parents.fill_to(count, Parents(ABSENT, ABSENT))
            while done < count:
                if known.parents.data[done].last == ABSENT:
                    done += self.map_words(known, done)
                else:
                    done += self.map_ngrams(known, done)
            self.add_new_names(known)
            self.sink.append_rows(rows, self.ids.data)
            known.clear()
            rows.clear()

    def adopt(self, Tokenizer part not None):
        """Take over the rows of the only tokeniser, which need no new ids. It is of no more use."""
        cdef MatrixSink rows = <MatrixSink?>part.sink
        cdef Lexicon known = part.lexicon
        cdef Py_ssize_t feature, count = rows.names.count()
        if known.names is not rows.names or self.sink.indptr.size > 1:
            raise TypeError(known)
        known.words, known.ngrams = Table(), Table()
        with nogil:
            known.parents.fill_to(count, Parents(ABSENT, ABSENT))
            for feature in range(count):
                self.add_name(known, <Id>feature)
        self.sink.indptr.swap(rows.indptr)
        self.sink.indices.swap(rows.indices)
        self.sink.values.swap(rows.values)

    cdef Py_ssize_t map_words(self, Lexicon part, Py_ssize_t first) except -1 nogil:
        """Find the ids of a run of words, and return its length."""
        cdef Tokens words
        cdef Py_ssize_t at = first, last = min(first + BATCH, part.parents.size)
        while at < last and part.parents.data[at].last == ABSENT:
            words.starts[at - first] = part.names.start(at)
            words.ends[at - first] = part.names.end(at)
            at += 1
        words.count = at - first
        self.lexicon.word_ids(&words, True, True, self.ids.data + first)
        return words.count

    cdef Py_ssize_t map_ngrams(self, Lexicon part, Py_ssize_t first) except -1 nogil:
        """Find the ids of a run of n-grams whose parents have theirs, and return its length."""
        cdef Id prefixes[BATCH]
        cdef Id lasts[BATCH]
        cdef const Parents* parents = part.parents.data + first
        cdef Py_ssize_t count = 0, most = min(<Py_ssize_t>BATCH, part.parents.size - first)
        while count < most and parents[count].last != ABSENT and parents[count].prefix < first:
            prefixes[count] = self.ids.data[parents[count].prefix]
            lasts[count] = self.ids.data[parents[count].last]
            count += 1
        self.lexicon.ngram_ids(prefixes, lasts, count, self.ids.data + first)
        return count

    cdef int add_new_names(self, Lexicon part) except -1 nogil:
        cdef Id* fresh = self.fresh.room(part.parents.size + 1)
        cdef Py_ssize_t i, count = 0, n_old = self.sink.names.count()
        # Listing them first needs no branch, which would often be mispredicted.
        for i in range(part.parents.size):
            fresh[count] = <Id>i
            count += self.ids.data[i] >= n_old
        for i in range(count):
            self.add_name(part, fresh[i])
        return 0

    cdef inline int add_name(self, Lexicon part, Id feature) except -1 nogil:
        self.spell(part, feature)
        self.sink.names.offsets.push(self.sink.names.letters.size)
        return 0

    cdef int spell(self, Lexicon part, Id feature) except -1 nogil:
        """Append to the letters of the names a word, or an n-gram's words with `_` between."""
        cdef Buffer[uint8_t]* letters = &self.sink.names.letters
        cdef Parents parents = part.parents.data[feature]
        if parents.last != ABSENT:
            self.spell(part, parents.prefix)
            letters.push(c"_")
            feature = parents.last
        cdef Text start = part.names.start(feature), end = part.names.end(feature)
        copy_padded(letters.room(end - start + PADDING), start, end)
        letters.size += end - start
        return 0
