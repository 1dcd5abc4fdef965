# Finding lines, table records and labels in a block of input.

cpdef enum LabelStyle:
    FIRST_WORD
    PAIRS  # as FIRST_WORD, but only ASCII blanks end it
    BEFORE_TAB
    SVMLIGHT
    FASTTEXT

cpdef enum RowKind:
    DATA
    BLANK
    COMMENT
    SCATTERED_LABELS  # text stands on both sides of a label, so the rest holds labels too

cpdef enum Quoting:
    REGULAR
    PADDED  # spaces stand between a delimiter and a quote
    STRAY  # a cell opens with a quote that nothing closes at the end of a cell


cdef inline uint8_t previous(Cursor at) noexcept nogil:
    return (at - 1)[0]


def count_lines(const uint8_t[::1] data):
    """Return the number of lines, counting a last one that has no line feed."""
    cdef Cursor start = first_byte(data), end = start + data.shape[0]
    cdef int64_t count
    with nogil:
        count = count_byte(start, end, b"\n")
    return count + (end > start and previous(end) != b"\n")


cdef inline Cursor before_returns(Cursor start, Cursor end) noexcept nogil:
    while end > start and previous(end) == b"\r":
        end -= 1
    return end


def split_lines(const uint8_t[::1] data, Py_ssize_t count):
    """Return the starts and ends of the first `count` lines, without their line endings."""
    bounds = np.empty((2, count), np.int64)
    cdef int64_t[:, ::1] found = bounds
    cdef Cursor start = first_byte(data), end = start + data.shape[0], at = start, line_end
    cdef Py_ssize_t row
    with nogil:
        for row in range(count):
            line_end = find_byte(at, end, b"\n")
            found[0, row] = at - start
            found[1, row] = before_returns(at, line_end) - start
            at = line_end + (line_end < end)
    return bounds[0], bounds[1]


def all_utf8(const uint8_t[::1] data):
    """Return whether the bytes are well-formed UTF-8."""
    cdef Cursor start = first_byte(data)
    cdef bint valid
    with nogil:
        valid = is_utf8(start, start + data.shape[0])
    return valid


def invalid_rows(spans):
    """Return a mask of the rows that are not well-formed UTF-8."""
    cdef Rows rows = rows_of(spans)
    mask = np.empty(rows.count, np.uint8)
    cdef uint8_t[::1] invalid = mask
    cdef Py_ssize_t row
    with nogil:
        for row in range(rows.count):
            invalid[row] = not is_utf8(rows.data + rows.starts[row], rows.data + rows.ends[row])
    return mask.view(np.bool_)


cdef inline Cursor skip_blanks(Cursor at, Cursor end) noexcept nogil:
    while at < end and (at[0] == b" " or b"\t" <= at[0] <= b"\r"):
        at += 1
    return at


cdef inline Cursor skip_unprinted(Cursor at, Cursor end) noexcept nogil:
    """Also skip control characters, such as the Ctrl-Z that ends some files."""
    while at < end and at[0] <= b" ":
        at += 1
    return at


cdef inline Cursor skip_word(Cursor at, Cursor end) noexcept nogil:
    while at < end and at[0] > b" ":
        at += 1
    return at


cdef inline Cursor skip_text_word(Cursor at, Cursor end) noexcept nogil:
    """Also stop at a no-break space or an ideographic space."""
    while at < end and at[0] > b" ":
        if end - at >= 2 and at[0] == 0xC2 and at[1] == 0xA0:
            break
        if end - at >= 3 and at[0] == 0xE3 and at[1] == 0x80 and at[2] == 0x80:
            break
        at += 1
    return at


cdef inline bint is_among(uint8_t byte, Cursor at, Cursor end) noexcept nogil:
    while at < end and at[0] != byte:
        at += 1
    return at < end


def blank_rows(spans, bytes fillers):
    """Return a mask of the rows that hold nothing but blanks and the bytes in `fillers`."""
    cdef Rows rows = rows_of(spans)
    mask = np.empty(rows.count, np.uint8)
    cdef uint8_t[::1] blank = mask
    cdef Py_ssize_t row
    cdef Cursor at, end, filler = fillers, fillers_end = filler + len(fillers)
    with nogil:
        for row in range(rows.count):
            at, end = rows.data + rows.starts[row], rows.data + rows.ends[row]
            while at < end and (at[0] <= b" " or is_among(at[0], filler, fillers_end)):
                at += 1
            blank[row] = at == end
    return mask.view(np.bool_)


cdef struct Cut:
    Cursor label
    Cursor label_end
    Cursor rest
    Cursor rest_end
    RowKind kind


cdef enum:
    MARK_SIZE = 9


cdef inline bint starts_word(Cursor start, Cursor at) noexcept nogil:
    """Whether `at` follows a blank, or a byte-order mark that joining files left behind."""
    if at == start or previous(at) <= b" " or (at - start >= 2 and memcmp(at - 2, b"\xc2\xa0", 2) == 0):
        return True
    return at - start >= 3 and (
        memcmp(at - 3, b"\xe3\x80\x80", 3) == 0 or memcmp(at - 3, b"\xef\xbb\xbf", 3) == 0
    )


cdef inline Cursor find_mark(Cursor start, Cursor at, Cursor end) noexcept nogil:
    """Return the first word from `at` that is a label, in a line that begins at `start`."""
    at = find_byte(at, end, b"_")
    while end - at >= MARK_SIZE:
        if memcmp(at, b"__label__", MARK_SIZE) == 0 and starts_word(start, at):
            return at
        at = find_byte(at + 1, end, b"_")
    return end


cdef inline Cut cut_fasttext(Cursor start, Cursor end) noexcept nogil:
    """The label is the stretch from the first marked word to the last, marks and all."""
    cdef Cursor first = find_mark(start, start, end), mark = first, last_end = first
    cdef bint adjacent = True
    if first == end:
        return Cut(start, start, start, end, DATA)
    while mark < end:
        adjacent &= skip_blanks(last_end, end) == mark
        last_end = skip_text_word(mark, end)
        mark = find_mark(start, last_end, end)
    if adjacent and first == start:
        return Cut(first, last_end, skip_blanks(last_end, end), end, DATA)
    if adjacent and skip_unprinted(last_end, end) == end:
        return Cut(first, last_end, start, first, DATA)
    return Cut(first, last_end, start, end, SCATTERED_LABELS)


cdef inline Cut cut_label(Cursor start, Cursor end, LabelStyle style) noexcept nogil:
    cdef Cursor at = skip_unprinted(start, end), label_end
    if at == end:
        return Cut(end, end, end, end, BLANK)
    if style == FASTTEXT:
        return cut_fasttext(at, end)
    if style == BEFORE_TAB:
        label_end = find_byte(start, end, b"\t")
        if label_end < end:
            return Cut(start, label_end, label_end + 1, end, DATA)
    label_end = skip_word(at, end) if style in (PAIRS, SVMLIGHT) else skip_text_word(at, end)
    if style == SVMLIGHT:
        if at[0] == b"#":
            return Cut(end, end, end, end, COMMENT)
        label_end = find_byte(at, label_end, b"#")
        if find_byte(at, label_end, b":") < label_end:
            label_end = at
    return Cut(at, label_end, skip_blanks(label_end, end), end, DATA)


def cut_labels(spans, LabelStyle style):
    """Return (label starts, label ends, rest starts, rest ends) and each row's RowKind."""
    cdef Rows rows = rows_of(spans)
    bounds, row_kinds = np.empty((4, rows.count), np.int64), np.empty(rows.count, np.uint8)
    cdef int64_t[:, ::1] found = bounds
    cdef uint8_t[::1] kinds = row_kinds
    cdef Py_ssize_t row
    cdef Cut cut
    with nogil:
        for row in range(rows.count):
            cut = cut_label(rows.data + rows.starts[row], rows.data + rows.ends[row], style)
            found[0, row] = cut.label - rows.data
            found[1, row] = cut.label_end - rows.data
            found[2, row] = cut.rest - rows.data
            found[3, row] = cut.rest_end - rows.data
            kinds[row] = cut.kind
    return bounds, row_kinds


def intern(spans):
    """Number the distinct rows as they appear. Return the codes, and each code's first row."""
    cdef Rows rows = rows_of(spans)
    row_codes, first_rows = np.empty(rows.count, np.int32), np.empty(rows.count, np.int64)
    cdef int32_t[::1] codes = row_codes
    cdef int64_t[::1] firsts = first_rows
    cdef unordered_map[string_view, int32_t] seen  # holds code + 1, so that 0 is "new"
    cdef int32_t* entry
    cdef Py_ssize_t row, start
    with nogil:
        for row in range(rows.count):
            start = rows.starts[row]
            entry = &seen[string_view(<const char*>rows.data + start, rows.ends[row] - start)]
            if entry[0] == 0:
                entry[0] = <int32_t>seen.size()
                firsts[entry[0] - 1] = row
            codes[row] = entry[0] - 1
    return row_codes, first_rows[:seen.size()]


cdef struct Record:
    Cursor end  # its line feed or the end of the data; NULL if the data ends inside quotes
    Quoting quoting
    bint multiline


cdef inline Cursor closing_quote(Cursor at, Cursor end) noexcept nogil:
    at = find_byte(at, end, b'"')
    while end - at > 1 and at[1] == b'"':
        at = find_byte(at + 2, end, b'"')
    return at


cdef inline Record find_record(
    Cursor start, Cursor end, uint8_t delimiter, bint give_up
) noexcept nogil:
    """Hop from quote to quote until a line ends outside them."""
    cdef Record record = Record(find_byte(start, end, b"\n"), REGULAR, False)
    cdef Cursor quote = find_byte(start, record.end, b'"'), before, closing, after
    while quote < record.end:
        before = quote
        while before > start and previous(before) == b" ":
            before -= 1
        after = quote + 1
        if before == start or previous(before) == delimiter:
            closing = closing_quote(quote + 1, end)
            if closing == end:
                if not give_up:
                    record.end = NULL
                return Record(record.end, STRAY, record.multiline)
            after = closing + 1
            while after < end and (after[0] == b" " or after[0] == b"\r"):
                after += 1
            if after < end and after[0] != delimiter and after[0] != b"\n":
                return Record(record.end, STRAY, record.multiline)
            if before < quote:
                record.quoting = PADDED
            if closing > record.end:
                record.end = find_byte(after, end, b"\n")
                record.multiline = True
        quote = find_byte(after, record.end, b'"')
    return record


def split_records(const uint8_t[::1] data, Py_ssize_t n_lines, uint8_t delimiter, bint give_up):
    """Find the records of a table, in which a quoted cell may hold line breaks.

    Return (starts, ends, lines before each), each one's Quoting, and the bytes and lines used.
    Stop at a quote that is still open when the data ends. With `give_up`, such a quote in the
    first record is taken for a stray one.
    """
    bounds, all_quoting = np.empty((3, n_lines), np.int64), np.empty(n_lines, np.uint8)
    cdef int64_t[:, ::1] found = bounds
    cdef uint8_t[::1] quoting = all_quoting
    cdef Cursor start = first_byte(data), end = start + data.shape[0], at = start
    cdef Py_ssize_t count = 0, line = 0
    cdef Record record
    with nogil:
        while at < end and count < n_lines:
            record = find_record(at, end, delimiter, give_up and count == 0)
            if record.end == NULL:
                break
            found[0, count] = at - start
            found[1, count] = before_returns(at, record.end) - start
            found[2, count] = line
            quoting[count] = record.quoting
            count += 1
            line += 1 + (count_byte(at, record.end, b"\n") if record.multiline else 0)
            at = record.end + (record.end < end)
    return bounds[:, :count], all_quoting[:count], at - start, line
