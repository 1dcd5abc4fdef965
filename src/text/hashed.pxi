# HashedReader: raw text to the mean of its rows in a fastText model. hashed.h does the sums.

cdef enum:
    PIECE_TOKENS = BATCH - 32  # a text is cut after about so many, wherever its batch began

cdef uint8_t END_OF_TEXT[4 + PADDING]
memcpy(END_OF_TEXT, b"</s>", 4)


def find_entries(const uint8_t[::1] data, Py_ssize_t n_words, int64_t[::1] ends):
    """Find the ends of the names in a fastText dictionary. Return False if it is none.

    Each name is followed by a NUL, a count in 8 bytes, and a byte that is 0 for a word.
    """
    cdef Py_ssize_t i, at = 0, size = data.shape[0]
    cdef Text end
    for i in range(ends.shape[0]):
        end = <Text>memchr(&data[at], 0, size - at) if at < size else NULL
        if not end or end - &data[0] + 10 > size or end[9] != (i >= n_words):
            return False
        ends[i] = end - &data[0]
        at = ends[i] + 10
    return True


@cython.final
cdef class HashedReader(FieldReader):
    """Writes, in place of margins, the mean of each text's rows of `table`.

    The lexicon has `n_words` words, and then the labels. `kept` is None, or a pair of numbers for
    each 32 buckets, as in KeptBuckets. Up to `budget` bytes of what words add are remembered.
    """

    cdef Averager averager
    cdef const float[:, ::1] table
    cdef const uint32_t[:, ::1] kept

    def __init__(
        self,
        Lexicon lexicon,
        const float[:, ::1] table not None,
        Id n_words,
        uint32_t n_buckets,
        const uint32_t[:, ::1] kept,
        int ngrams,
        int shortest_run,
        int longest_run,
        Py_ssize_t budget,
    ):
        cdef HashedView view = HashedView(
            NULL, table.shape[1], n_words, n_buckets, NULL, ngrams, shortest_run, longest_run
        )
        if ngrams < 1 or longest_run < 0 or (not n_buckets and (ngrams > 1 or longest_run)):
            raise IndexError(ngrams, longest_run)
        if kept is None and table.shape[0] != <int64_t>n_words + n_buckets:
            raise IndexError(table.shape[0])
        if kept is not None and (kept.shape[0], kept.shape[1]) != (n_buckets // 32 + 1, 2):
            raise IndexError(kept.shape[0])
        Reader.__init__(self, lexicon, Sink(), False)
        self.table, self.kept = table, kept
        view.table = &table[0, 0] if table.shape[0] else NULL
        if kept is not None:
            view.kept = <const KeptBuckets*>&kept[0, 0]
        self.averager.set_up(view, budget, SECRET[0])

    cdef int direct_margins(self, double[:, ::1] margins, Py_ssize_t n_rows) except -1:
        if n_rows:
            self.averager.out = first_margin(margins, n_rows, self.table.shape[1])
        return 0

    cdef Py_ssize_t read_some(self, const Rows* rows, Py_ssize_t row) except -1 nogil:
        """Put short rows in one batch, so that they wait for memory together."""
        cdef Tokens* tokens = &self.splitter.tokens
        cdef Py_ssize_t ends[BATCH_ROOM]
        cdef Py_ssize_t n_pieces = 0
        cdef Text start, end
        tokens.count = self.splitter.n_starts = 0
        while True:
            start, end = rows.text + rows.starts[row], rows.text + rows.ends[row]
            row += 1
            self.continue_row(start, end, rows.limit)
            while True:
                ends[n_pieces] = self.split_piece()
                n_pieces += 1
                if split_done(&self.splitter):
                    break
                if self.average(ends, n_pieces):
                    return row
                consume(&self.splitter, tokens.count)
                n_pieces = 0
            # There is room for only one copy of a row.
            if tokens.count >= BATCH or row == rows.count or self.splitter.end != end:
                self.average(ends, n_pieces)
                return row

    cdef Py_ssize_t split_piece(self) noexcept nogil:
        cdef Tokens* tokens = &self.splitter.tokens
        loops.split_blanks(&self.splitter, tokens.count + PIECE_TOKENS)
        if split_done(&self.splitter):
            tokens.starts[tokens.count], tokens.ends[tokens.count] = END_OF_TEXT, END_OF_TEXT + 4
            tokens.count += 1
            self.splitter.n_starts += 1
        return tokens.count

    cdef int average(self, const Py_ssize_t* ends, Py_ssize_t n_pieces) except -1 nogil:
        """Add up the batch. Return whether its last piece ended a text."""
        cdef Id ids[BATCH_ROOM]
        loops.recall_words(&self.averager, &self.splitter.tokens)
        self.lexicon.word_ids(&self.averager.missed, True, False, ids)
        return loops.average_rows(&self.averager, ids, ends, n_pieces)
