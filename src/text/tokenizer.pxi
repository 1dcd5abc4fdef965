# Tokenizer: raw text to words, n-grams and character n-grams.

cdef enum:
    LONGEST_NGRAM = 8
    GROUP_ROWS = 64  # the most short rows in one batch
    GROUP_BYTES = 8192  # no row joins a batch that has this much folded text

MAX_NGRAM = LONGEST_NGRAM


@cython.final
cdef class Rewriter:
    """Replaces each token by what `rewrite` gives for it, and drops it if that is empty.

    A HUGE_WORD stays as it is. Answers are remembered until they take about `budget` bytes, and
    then all forgotten.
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
        cdef Text start, end
        if self.bytes_used() > self.budget:
            self.known.clear()
            self.forms.clear()
        out.count = tokens.count
        for i in range(tokens.count):
            start, end = tokens.starts[i], tokens.ends[i]
            out.starts[i], out.ends[i] = start, start if end - start > HUGE_WORD else end
        self.known.word_ids(out, True, True, ids)
        for i in range(tokens.count):
            if ids[i] == self.forms.count():
                self.learn(out.starts[i], out.ends[i])
        out.count = 0
        for i in range(tokens.count):
            start, end = tokens.starts[i], tokens.ends[i]
            if end - start <= HUGE_WORD:
                start, end = self.forms.start(ids[i]), self.forms.end(ids[i])
            out.starts[out.count], out.ends[out.count] = start, end
            out.count += start != end
        return 0


cdef inline Text next_character(Text text, Text end) noexcept nogil:
    cdef int width = 1 + (text[0] >= 0xC0) + (text[0] >= 0xE0) + (text[0] >= 0xF0)
    return min(text + width, end)


cdef inline bint may_be_in_word(uint8_t folded) noexcept nogil:
    return folded >= 0x80 or c"a" <= folded <= c"z" or is_digit(folded) or folded == c"'"


@cython.final
cdef class Tokenizer(Reader):
    cdef Folder folder
    cdef Rewriter rewriter
    cdef Py_ssize_t ngrams, char_ngrams, unspaced_ngrams
    cdef bint word_edges
    cdef Tokens rewritten, grams
    cdef Buffer[uint8_t] unfinished  # the start of a word that may go on in the next piece
    cdef Buffer[uint8_t] marked  # a word between its marks
    cdef uint8_t* free_letters
    cdef uint8_t gram_letters[BATCH_ROOM * (1 + 4 * LONGEST_NGRAM) + PADDING]
    # runs[n][i + 1] is the id of the run of n + 1 words that ends at word i of the batch, and
    # runs[n][0] that of the one that ends just before the batch.
    cdef Id runs[LONGEST_NGRAM][LONGEST_NGRAM + BATCH_ROOM]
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
        Py_ssize_t unspaced_ngrams,
        bint word_edges,
    ):
        if not 1 <= ngrams <= LONGEST_NGRAM:
            raise IndexError(ngrams)
        if not 0 <= char_ngrams <= unspaced_ngrams <= LONGEST_NGRAM:
            raise IndexError(char_ngrams, unspaced_ngrams)
        if grow == isinstance(lexicon, FixedLexicon):
            raise TypeError(lexicon)
        Reader.__init__(self, lexicon, sink, grow)
        self.folder, self.rewriter = folder, rewriter
        self.ngrams, self.char_ngrams, self.word_edges = ngrams, char_ngrams, word_edges
        self.unspaced_ngrams = unspaced_ngrams

    cdef Py_ssize_t read_some(self, const Rows* rows, Py_ssize_t first) except -1 nogil:
        """Put short rows in one batch, so that they wait for memory together.

        The sink gets just what `read_row` would send, so no score depends on a row's neighbours.
        """
        cdef Py_ssize_t bounds[GROUP_ROWS + 1]
        cdef Py_ssize_t i, count = 0
        if not self.grow and self.rewriter is None:
            count = self.split_short_rows(rows, first, bounds)
        if not count:
            return Reader.read_some(self, rows, first)
        self.words_before = 0
        self.find_runs(&self.splitter.tokens)
        for i in range(count):
            self.send_runs(bounds[i], bounds[i + 1])
            if self.may_have_char_ngrams():
                self.send_char_ngrams(&self.splitter.tokens, bounds[i], bounds[i + 1])
            self.note_fault(first + i, self.finish_row(NO_FAULT))
        return first + count

    cdef Py_ssize_t split_short_rows(
        self, const Rows* rows, Py_ssize_t first, Py_ssize_t* bounds
    ) except -1 nogil:
        """Return how many rows were split. Row i has the tokens from bounds[i] to bounds[i + 1]."""
        cdef Buffer[uint8_t]* folded = &self.folder.folded
        cdef Py_ssize_t row, before, count = 0
        folded.size = bounds[0] = self.folder.flags_met = 0
        folded.room(2 * GROUP_BYTES)  # so that it does not move under the tokens
        start_split(&self.splitter, NULL, NULL)
        for row in range(first, min(first + GROUP_ROWS, rows.count)):
            before = folded.size
            # A row has no more tokens than bytes.
            if rows.ends[row] - rows.starts[row] >= BATCH:
                break
            if bounds[count] >= BATCH or before >= GROUP_BYTES:
                break
            self.folder.fold(rows.text + rows.starts[row], rows.text + rows.ends[row], rows.limit)
            continue_split(&self.splitter, folded.data + before, folded.data + folded.size)
            loops.split_words(&self.splitter, 2 * BATCH)
            count += 1
            bounds[count] = self.splitter.tokens.count
        return count

    cdef int read_row(self, Text start, Text end, Text limit) except -1 nogil:
        cdef Buffer[uint8_t]* folded = &self.folder.folded
        cdef Py_ssize_t before
        cdef Text stop
        self.words_before = folded.size = self.folder.flags_met = 0
        while start < end:
            before, stop = folded.size, self.folder.piece_end(start, end)
            self.folder.fold(start, stop, limit)
            if stop == end or stop[0] == c" ":
                self.read_folded(folded.data, folded.size)
                folded.size = 0
            else:
                self.read_finished_words(before)
            start = stop
        return NO_FAULT

    cdef int read_finished_words(self, Py_ssize_t piece_start) except -1 nogil:
        """Read the folded text but for a word at its end, and keep only that."""
        cdef Buffer[uint8_t]* folded = &self.folder.folded
        cdef Py_ssize_t length = folded.size
        while length > piece_start and may_be_in_word(folded.data[length - 1]):
            length -= 1
        if length > piece_start:
            self.unfinished.size = 0
            self.unfinished.append(folded.data + length, folded.size - length)
            memset(folded.data + length, c" ", PADDING)
            self.read_folded(folded.data, length)
            folded.size = 0
            folded.append(self.unfinished.data, self.unfinished.size)
        return 0

    cdef int read_folded(self, Text text, Py_ssize_t length) except -1 nogil:
        cdef Tokens* tokens = &self.splitter.tokens
        cdef Py_ssize_t n
        start_split(&self.splitter, text, text + length)
        while not split_done(&self.splitter):
            loops.split_words(&self.splitter, BATCH)
            if self.rewriter is not None:
                tokens = &self.rewritten
                self.rewriter.apply(&self.splitter.tokens, tokens)
            self.find_runs(tokens)
            self.send_runs(0, tokens.count)
            for n in range(self.ngrams):
                self.runs[n][0] = self.runs[n][tokens.count]
            self.words_before += tokens.count
            if self.may_have_char_ngrams():
                self.send_char_ngrams(tokens, 0, tokens.count)
            consume(&self.splitter, self.splitter.tokens.count)
        return 0

    cdef int find_runs(self, const Tokens* tokens) except -1 nogil:
        cdef Py_ssize_t n, first, count = tokens.count
        cdef Id* words = &self.runs[0][1]
        cdef Id* ids
        self.lexicon.word_ids(tokens, True, self.grow, words)
        self.sink.expect(words, count)
        for n in range(1, self.ngrams):
            first = max(n - self.words_before, 0)
            if first < count:
                ids = &self.runs[n][1 + first]
                self.lexicon.ngram_ids(&self.runs[n - 1][first], words + first, count - first, ids)
                self.sink.expect(ids, count - first)
        return 0

    cdef int send_runs(self, Py_ssize_t start, Py_ssize_t end) except -1 nogil:
        """Send the words and n-grams of one row that end at these tokens of the batch."""
        cdef Py_ssize_t n, first
        for n in range(self.ngrams):
            first = start + max(n - self.words_before, 0)
            if first < end:
                self.sink.take(&self.runs[n][1 + first], NULL, end - first)
        return 0

    cdef inline bint may_have_char_ngrams(self) noexcept nogil:
        return self.char_ngrams or self.folder.flags_met & UNSPACED and self.unspaced_ngrams

    cdef int send_char_ngrams(
        self, const Tokens* tokens, Py_ssize_t first, Py_ssize_t last
    ) except -1 nogil:
        """Send `#` plus each run of up to `char_ngrams` characters of these tokens, or of up to
        `unspaced_ngrams` in a token that has a script without spaces.
        """
        cdef Text start, end
        cdef uint8_t* marked
        cdef Py_ssize_t i, longest
        self.grams.count, self.free_letters = 0, self.gram_letters
        for i in range(first, last):
            start, end = tokens.starts[i], tokens.ends[i]
            longest = self.char_ngrams
            if self.folder.flags_met & UNSPACED and has_unspaced(start, end):
                longest = self.unspaced_ngrams
            if not longest:
                continue
            # Marks around `_` would spell the name of an n-gram.
            if not self.word_edges or start[0] == c"_":
                self.cut_grams(start, end, longest, False)
                continue
            marked = self.marked.room(end - start + PADDING)
            marked[0] = c"<"
            copy_padded(marked + 1, start, end)[0] = c">"
            self.cut_grams(marked, marked + (end - start) + 2, longest, True)
        return self.send(&self.grams, True, NULL)

    cdef inline int cut_grams(
        self, Text word, Text end, Py_ssize_t longest, bint has_marks
    ) except -1 nogil:
        cdef Tokens* grams = &self.grams
        cdef uint8_t* letters = self.free_letters
        cdef Text stop, start = word
        cdef Py_ssize_t _, count = grams.count
        while start < end - has_marks:
            # The runs from one start share one copy of the longest.
            letters[0] = c"#"
            memcpy(letters + 1, start, 4 * LONGEST_NGRAM)
            stop = start
            for _ in range(longest):
                if stop < end:
                    stop = next_character(stop, end)
                    grams.starts[count], grams.ends[count] = letters, letters + 1 + (stop - start)
                    count += stop != word + has_marks  # a mark by itself says nothing
            letters += 1 + (stop - start)
            start = next_character(start, end)
            if count >= BATCH:
                grams.count, count, letters = count, 0, self.gram_letters
                self.send(grams, True, NULL)
        grams.count, self.free_letters = count, letters
        return 0
