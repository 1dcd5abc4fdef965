# Splitter: token bounds from bit masks, 64 bytes at a time.

cdef struct Splitter:
    Tokens tokens  # the current batch
    Py_ssize_t n_starts  # one more than tokens.count while a token is open
    Text next, end
    uint64_t after_word, after_symbol  # 1 if the byte before `next` is one


cdef inline void start_split(Splitter* self, Text start, Text end) noexcept nogil:
    """Begin on a text that has PADDING after it."""
    self.tokens.count = self.n_starts = 0
    continue_split(self, start, end)


cdef inline void continue_split(Splitter* self, Text start, Text end) noexcept nogil:
    """Begin on another text, and keep the tokens so far."""
    self.next, self.end = start, end
    self.after_word = self.after_symbol = 0


cdef inline bint split_done(const Splitter* self) noexcept nogil:
    # The position `end` itself is scanned too: it closes the last token.
    return self.next > self.end


cdef inline uint64_t inside(const Splitter* self) noexcept nogil:
    """Return the mask of the next 64 bytes that belong to the text."""
    cdef Py_ssize_t left = self.end - self.next
    return (<uint64_t>1 << left) - 1 if left < 64 else ~<uint64_t>0


cdef inline void list_tokens(
    Splitter* self, uint64_t word, uint64_t symbol, int usual
) noexcept nogil:
    """Step over 64 bytes. A run of `word` bits is a token, and so is each `symbol` bit.

    It is fastest when there are just under `usual` tokens.
    """
    cdef uint64_t after_word = word << 1 | self.after_word
    cdef uint64_t starts = word & ~after_word | symbol
    cdef uint64_t ends = after_word & ~word | symbol << 1 | self.after_symbol
    self.n_starts += list_bits(starts, usual, self.next, self.tokens.starts + self.n_starts)
    self.tokens.count += list_bits(ends, usual, self.next, self.tokens.ends + self.tokens.count)
    self.after_word, self.after_symbol = word >> 63, symbol >> 63
    self.next += 64


cdef inline void consume(Splitter* self, Py_ssize_t count) noexcept nogil:
    """Remove the first `count` tokens from the batch."""
    cdef Py_ssize_t i
    self.n_starts -= count
    self.tokens.count -= count
    for i in range(self.n_starts):
        self.tokens.starts[i] = self.tokens.starts[count + i]
    for i in range(self.tokens.count):
        self.tokens.ends[i] = self.tokens.ends[count + i]


cdef void split_fields(Splitter* self) noexcept nogil:
    """Fill the batch with the runs between ASCII blanks."""
    while self.tokens.count < BATCH and not split_done(self):
        list_tokens(self, ~blanks64(self.next) & inside(self), 0, 12)


cdef inline uint64_t is_word_byte(uint8_t byte) noexcept nogil:
    return (byte >= 0x80) | (<uint8_t>(byte - c"a") < 26) | is_digit(byte)


cdef void split_words(Splitter* self, Py_ssize_t enough) noexcept nogil:
    """List the tokens of folded text, which has spaces as its padding, until there are enough."""
    cdef ByteKinds kinds
    cdef uint64_t after_letter, before_letter, word
    while self.tokens.count < enough and not split_done(self):
        kinds = classify64(self.next)
        # `after_word` may stand for an inner apostrophe, but then this byte is a letter.
        after_letter = kinds.word << 1 | self.after_word
        before_letter = kinds.word >> 1 | is_word_byte(self.next[64]) << 63
        word = kinds.word | kinds.apostrophe & after_letter & before_letter
        list_tokens(self, word, ~(word | kinds.space), 16)
