# Readers: the loop over rows, and the rows that spell out their features.

cdef extern from "text/objects.h":
    Text utf8_or_null(PyObject* object, Py_ssize_t* length)
    double plain_number(PyObject* object)


cdef struct Rows:
    Text text, limit
    const int64_t* starts
    const int64_t* ends
    Py_ssize_t count


cdef double* first_margin(double[:, ::1] margins, Py_ssize_t n_rows, Py_ssize_t width) except NULL:
    if margins is None or margins.shape[0] != n_rows or margins.shape[1] != width:
        raise IndexError(n_rows, width)
    return &margins[0, 0]


cdef class Reader:
    """Sends rows' features to a sink. It owns scratch space, so it serves one thread at a time.

    With `grow`, unknown features are added to the lexicon. After an exception, the sink may hold
    part of a row, and neither it nor the reader can be used again.
    """

    cdef Lexicon lexicon
    cdef Sink sink
    cdef bint grow
    cdef Splitter splitter
    cdef Text culprit_start, culprit_end  # the field that caused the last Fault
    cdef int first_fault  # of the current `read`
    cdef Py_ssize_t first_bad_row

    def __init__(self, Lexicon lexicon not None, Sink sink not None, bint grow):
        self.lexicon, self.sink, self.grow = lexicon, sink, grow

    cdef int read_row(self, Text start, Text end, Text limit) except -1 nogil:
        """Send one row's features, and return a Fault. Bytes up to `limit` may be read."""
        return NO_FAULT

    cdef Py_ssize_t read_some(self, const Rows* rows, Py_ssize_t row) except -1 nogil:
        """Send and finish one or more rows, from `row` on. Return the row to go on from."""
        cdef Text start = rows.text + rows.starts[row], end = rows.text + rows.ends[row]
        self.note_fault(row, self.finish_row(self.read_row(start, end, rows.limit)))
        return row + 1

    @cython.final
    cdef inline void note_fault(self, Py_ssize_t row, int fault) noexcept nogil:
        if fault and not self.first_fault:
            self.first_fault, self.first_bad_row = fault, row

    @cython.final
    cdef int blame(self, Fault fault, Text start, Text end) noexcept nogil:
        self.culprit_start, self.culprit_end = start, end
        return fault

    @cython.final
    cdef inline int finish_row(self, int fault) except -1 nogil:
        if not fault:
            fault = self.blame(<Fault>self.sink.end_row(), NULL, NULL)
        if fault:
            self.sink.drop_row()
        return fault

    cdef int direct_margins(self, double[:, ::1] margins, Py_ssize_t n_rows) except -1:
        cdef MarginSink sink
        if isinstance(self.sink, MarginSink) and n_rows:
            sink = <MarginSink>self.sink
            sink.out = first_margin(margins, n_rows, sink.model.width)
        return 0

    def read(
        self,
        const uint8_t[::1] data not None,
        const int64_t[::1] starts not None,
        const int64_t[::1] ends not None,
        double[:, ::1] margins,
        bint skip,
    ):
        """Read `data[start:end]` for each row. `margins` is for a MarginSink to write to.

        Return None, or unless `skip`, the first bad row's Fault, number and offending field.
        """
        cdef Py_ssize_t row = 0, n_rows = starts.shape[0], size = data.shape[0]
        cdef Text text = &data[0] if size else <Text>b""
        if ends.shape[0] != n_rows:
            raise IndexError(ends.shape[0])
        for row in range(n_rows):
            if not 0 <= starts[row] <= ends[row] <= size:
                raise IndexError(row)
        self.direct_margins(margins, n_rows)
        if not n_rows:
            return None
        cdef Rows rows = Rows(text, text + size, &starts[0], &ends[0], n_rows)
        row, self.first_fault = 0, NO_FAULT
        with nogil:
            while row < n_rows and (skip or not self.first_fault):
                row = self.read_some(&rows, row)
        if self.first_fault and not skip:
            culprit = as_bytes(self.culprit_start, self.culprit_end)
            return self.first_fault, self.first_bad_row, culprit
        return None

    def read_dict(self, row):
        """Send a dict to a MatrixSink. Return False, with no row added, unless it is plain."""
        if not isinstance(self.sink, MatrixSink):
            raise TypeError(self.sink)
        return not self.finish_row(self.read_items(row))

    def score(self, row, margins):
        """Score one str, bytes or plain dict. Return None on a Fault; else a float if `margins`
        is None, or `margins`, filled in.
        """
        cdef MarginSink sink = <MarginSink?>self.sink
        cdef double[::1] out
        cdef double margin
        if (1 if margins is None else len(margins)) != sink.model.width:
            raise IndexError(sink.model.width)
        sink.out = &margin
        if margins is not None:
            out = margins
            sink.out = &out[0]
        if self.finish_row(self.read_object(row)):
            return None
        return margin if margins is None else margins

    def probability(self, row):
        """Score a plain dict with a model of one margin, or return None on a Fault.

        This never lets go of the GIL, so threads may share a reader that does nothing else.
        """
        cdef MarginSink sink = <MarginSink?>self.sink
        cdef double margin, odds
        if sink.model.width != 1:
            raise IndexError(sink.model.width)
        sink.out = &margin
        if self.finish_row(self.read_items(row)):
            return None
        odds = exp(-fabs(margin))
        return (1 if margin >= 0 else odds) / (1 + odds)

    @cython.final
    cdef int read_object(self, row) except -1:
        cdef Py_ssize_t length
        cdef Text text
        if PyUnicode_Check(row):
            text = <Text>PyUnicode_AsUTF8AndSize(row, &length)
        elif type(row) is bytes:
            text, length = <bytes>row, len(<bytes>row)
        else:
            return self.read_items(row)
        return self.read_row(text, text + length, text + length)

    @cython.final
    cdef int read_items(self, row) except -1:
        """Send a plain dict: one from str to finite float or int."""
        cdef Tokens* keys = &self.splitter.tokens
        cdef double values[BATCH]
        cdef PyObject* key
        cdef PyObject* value
        cdef Py_ssize_t length = 0, position = 0, count = 0
        if not isinstance(row, dict):
            return BAD_ENTRY
        while PyDict_Next(row, &position, &key, &value):
            keys.starts[count] = utf8_or_null(key, &length)
            values[count] = plain_number(value)
            if not keys.starts[count] or not isfinite(values[count]):
                return BAD_ENTRY
            keys.ends[count] = keys.starts[count] + length
            count += 1
            if count == BATCH:
                keys.count, count = count, 0
                self.send(keys, False, values)
        keys.count = count
        self.send(keys, False, values)
        return NO_FAULT

    @cython.final
    cdef inline int send(
        self, const Tokens* names, bint padded, const double* values
    ) except -1 nogil:
        cdef Id ids[BATCH_ROOM]
        self.lexicon.word_ids(names, padded, self.grow, ids)
        return self.sink.take(ids, values, names.count)


cdef class FieldReader(Reader):
    """Reads rows of fields between ASCII blanks, in place where it can."""

    cdef Buffer[uint8_t] copy
    cdef Tokens names
    cdef double values[BATCH_ROOM]

    @cython.final
    cdef int start_row(self, Text start, Text end, Text limit) except -1 nogil:
        self.splitter.tokens.count = self.splitter.n_starts = 0
        return self.continue_row(start, end, limit)

    @cython.final
    cdef int continue_row(self, Text start, Text end, Text limit) except -1 nogil:
        """Begin on a row, and keep the tokens so far."""
        cdef Py_ssize_t length = end - start
        if limit - end < PADDING:
            start = <Text>memcpy(self.copy.room(length + PADDING), start, length)
        continue_split(&self.splitter, start, start + length)
        return 0


@cython.final
cdef class PairsReader(FieldReader):
    """`name value name value ...`"""

    cdef int read_row(self, Text start, Text end, Text limit) except -1 nogil:
        cdef Tokens* fields = &self.splitter.tokens
        cdef Py_ssize_t i, value
        self.start_row(start, end, limit)
        while not split_done(&self.splitter):
            loops.split_fields(&self.splitter, BATCH)
            self.names.count = fields.count // 2
            for i in range(self.names.count):
                self.names.starts[i], self.names.ends[i] = fields.starts[2 * i], fields.ends[2 * i]
                value = 2 * i + 1
                if not read_number(fields.starts[value], fields.ends[value], self.values + i):
                    return self.blame(BAD_VALUE, self.names.starts[i], fields.ends[value])
            self.send(&self.names, True, self.values)
            consume(&self.splitter, 2 * self.names.count)
        if fields.count:
            return self.blame(MISSING_VALUE, fields.starts[0], fields.ends[0])
        return NO_FAULT


cdef inline Text skip_digits(Text start, Text end) noexcept nogil:
    cdef int count = 16
    while count == 16 and start < end:
        count = leading_digits16(start)
        start += count
    return min(start, end)


cdef inline bint is_query_id(Text start, Text end) noexcept nogil:
    return end - start > 4 and memcmp(start, b"qid:", 4) == 0 and skip_digits(start + 4, end) == end


@cython.final
cdef class SvmlightReader(FieldReader):
    """`qid:1 id:value id:value ... # comment`. An id's name is its digits less leading zeros."""

    cdef int read_row(self, Text start, Text end, Text limit) except -1 nogil:
        cdef Text comment = <Text>memchr(start, c"#", end - start)
        cdef int fault
        self.start_row(start, comment if comment else end, limit)
        while not split_done(&self.splitter):
            loops.split_fields(&self.splitter, BATCH)
            fault = self.read_entries(&self.splitter.tokens)
            if fault:
                return fault
            self.send(&self.names, True, self.values)
            consume(&self.splitter, self.splitter.tokens.count)
        return NO_FAULT

    cdef int read_entries(self, const Tokens* fields) except -1 nogil:
        cdef Text start, colon, end
        cdef Py_ssize_t i, count = 0
        for i in range(fields.count):
            start, end = fields.starts[i], fields.ends[i]
            colon = start + leading_digits16(start)
            if colon >= end or colon[0] != c":":  # more than 16 digits, or no entry
                colon = skip_digits(start, end)
            if colon == start or colon == end or colon[0] != c":":
                if is_query_id(start, end):
                    continue
                return self.blame(BAD_ENTRY, start, end)
            if not read_number(colon + 1, end, self.values + count):
                return self.blame(BAD_VALUE, start, end)
            while start[0] == c"0" and start + 1 < colon:
                start += 1
            self.names.starts[count], self.names.ends[count] = start, colon
            count += 1
        self.names.count = count
        return NO_FAULT
