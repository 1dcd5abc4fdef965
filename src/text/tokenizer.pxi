# Tokenizer: raw text to words, n-grams and character n-grams.

cdef enum:
    PIECE = 8192  # a long row is folded in pieces of about this many bytes
    LONGEST_NGRAM = 8

MAX_NGRAM = LONGEST_NGRAM


@cython.final
cdef class Rewriter:
    """Replaces each token by what `rewrite` gives for it, and drops it if that is empty.

    Answers are remembered until they take about `budget` bytes, and then all forgotten.
    """

    cdef object rewrite
    cdef Py_ssize_t budget
    cdef Lexicon known
    cdef Names forms

    def __cinit__(self, rewrite, Py_ssize_t budget):
        self.rewrite, self.budget = rewrite, budget
        self.known, self.forms = Lexicon(), Names()

    cdef int learn(self, Text start, Text end) except -1 with gil:
        cdef bytes form = self.rewrite(as_bytes(start, end))
        return self.forms.add(form, <Text>form + len(form))

    cdef Py_ssize_t bytes_used(self) noexcept nogil:
        cdef Py_ssize_t per_word = 2 * sizeof(Slot) + sizeof(int64_t)
        return self.forms.count() * per_word + self.forms.letters.size + self.known.long_words.size

    cdef int apply(self, const Tokens* tokens, Tokens* out) except -1 nogil:
        cdef Id ids[BATCH_ROOM]
        cdef Py_ssize_t i
        if self.bytes_used() > self.budget:
            self.known.clear()
            self.forms.clear()
        self.known.word_ids(tokens, True, True, ids)
        for i in range(tokens.count):
            if ids[i] == self.forms.count():
                self.learn(tokens.starts[i], tokens.ends[i])
        out.count = 0
        for i in range(tokens.count):
            out.starts[out.count] = self.forms.start(ids[i])
            out.ends[out.count] = self.forms.end(ids[i])
            out.count += self.forms.start(ids[i]) != self.forms.end(ids[i])
        return 0


cdef inline Text next_character(Text text, Text end) noexcept nogil:
    cdef int width = 1 + (text[0] >= 0xC0) + (text[0] >= 0xE0) + (text[0] >= 0xF0)
    return min(text + width, end)


cdef inline Text piece_end(Text start, Text end) noexcept nogil:
    """Cut before a space: no token, composition or casing rule reaches across one."""
    if end - start <= PIECE:
        return end
    cdef Text space = <Text>memchr(start + PIECE, c" ", end - start - PIECE)
    return space if space else end


@cython.final
cdef class Tokenizer(Reader):
    cdef Folder folder
    cdef Rewriter rewriter
    cdef Py_ssize_t ngrams, char_ngrams
    cdef Tokens rewritten, grams
    cdef uint8_t gram_letters[BATCH_ROOM * (1 + 4 * LONGEST_NGRAM) + PADDING]
    # runs[n][i + 1] is the id of the run of n + 1 words that ends at word i of the batch, and
    # runs[n][0] that of the one that ends just before the batch.
    cdef Id runs[LONGEST_NGRAM][1 + BATCH_ROOM]
    cdef Py_ssize_t words_before  # in this row, before the batch

    def __init__(
        self,
        Lexicon lexicon,
        Sink sink,
        bint grow,
        Folder folder not None,
        Rewriter rewriter,
        Py_ssize_t ngrams,
        Py_ssize_t char_ngrams,
    ):
        if not (1 <= ngrams <= LONGEST_NGRAM and 0 <= char_ngrams <= LONGEST_NGRAM):
            raise IndexError(ngrams, char_ngrams)
        Reader.__init__(self, lexicon, sink, grow)
        self.folder, self.rewriter = folder, rewriter
        self.ngrams, self.char_ngrams = ngrams, char_ngrams

    cdef int read_row(self, Text start, Text end, Text limit) except -1 nogil:
        cdef Text stop
        self.words_before = 0
        while start < end:
            stop = piece_end(start, end)
            self.folder.fold(start, stop, limit)
            self.read_folded(self.folder.folded.data, self.folder.folded.size)
            start = stop
        return NO_FAULT

    cdef int read_folded(self, Text text, Py_ssize_t length) except -1 nogil:
        cdef Tokens* tokens = &self.splitter.tokens
        start_split(&self.splitter, text, text + length)
        while not split_done(&self.splitter):
            split_words(&self.splitter)
            if self.rewriter is not None:
                tokens = &self.rewritten
                self.rewriter.apply(&self.splitter.tokens, tokens)
            self.send_ngrams(tokens)
            if self.char_ngrams:
                self.send_char_ngrams(tokens)
            consume(&self.splitter, self.splitter.tokens.count)
        return 0

    cdef int send_ngrams(self, const Tokens* tokens) except -1 nogil:
        cdef Py_ssize_t n, first, count = tokens.count
        cdef Id* words = &self.runs[0][1]
        cdef Id* ids
        self.lexicon.word_ids(tokens, True, self.grow, words)
        self.sink.take(words, NULL, count)
        for n in range(1, self.ngrams):
            first = max(n - self.words_before, 0)
            if first < count:
                ids = &self.runs[n][1 + first]
                self.lexicon.ngram_ids(
                    &self.runs[n - 1][first], words + first, count - first, self.grow, ids
                )
                self.sink.take(ids, NULL, count - first)
        for n in range(self.ngrams):
            self.runs[n][0] = self.runs[n][count]
        self.words_before += count
        return 0

    cdef int send_char_ngrams(self, const Tokens* tokens) except -1 nogil:
        """Send `#` plus each run of up to `char_ngrams` characters inside a token."""
        cdef Tokens* grams = &self.grams
        cdef uint8_t* letters = self.gram_letters
        cdef Text start, stop, end
        cdef Py_ssize_t i, _
        grams.count = 0
        for i in range(tokens.count):
            start, end = tokens.starts[i], tokens.ends[i]
            while start < end:
                # The runs from one start share one copy of the longest.
                letters[0] = c"#"
                memcpy(letters + 1, start, 4 * LONGEST_NGRAM)
                stop = start
                for _ in range(self.char_ngrams):
                    if stop < end:
                        stop = next_character(stop, end)
                        grams.starts[grams.count] = letters
                        grams.ends[grams.count] = letters + 1 + (stop - start)
                        grams.count += 1
                letters += 1 + (stop - start)
                start = next_character(start, end)
                if grams.count >= BATCH:
                    self.send(grams, True, NULL)
                    grams.count, letters = 0, self.gram_letters
        return self.send(grams, True, NULL)
