# Starting and emptying a Splitter. split.h fills it.


cdef inline void start_split(Splitter* self, Text start, Text end) noexcept nogil:
    """Begin on a text that has PADDING after it."""
    self.tokens.count = self.n_starts = 0
    continue_split(self, start, end)


cdef inline void continue_split(Splitter* self, Text start, Text end) noexcept nogil:
    """Begin on another text, and keep the tokens so far."""
    self.next, self.end = start, end
    self.after_word = self.after_symbol = 0


cdef inline bint split_done(const Splitter* self) noexcept nogil:
    return self.next > self.end


cdef inline void consume(Splitter* self, Py_ssize_t count) noexcept nogil:
    """Remove the first `count` tokens from the batch."""
    cdef Py_ssize_t i
    self.n_starts -= count
    self.tokens.count -= count
    for i in range(self.n_starts):
        self.tokens.starts[i] = self.tokens.starts[count + i]
    for i in range(self.tokens.count):
        self.tokens.ends[i] = self.tokens.ends[count + i]
