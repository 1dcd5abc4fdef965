# Finding lines and labels in a block of input.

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


cdef inline uint8_t previous(Text at) noexcept nogil:
    return (at - 1)[0]


def count_lines(const uint8_t[::1] data):
    """Return the number of lines, counting a last one that has no line feed."""
    cdef Text start = first_byte(data), end = start + data.shape[0]
    cdef int64_t count
    with nogil:
        count = count_byte(start, end, b"\n")
    return count + (end > start and previous(end) != b"\n")


cdef inline Text before_returns(Text start, Text end) noexcept nogil:
    while end > start and previous(end) == b"\r":
        end -= 1
    return end


def split_lines(const uint8_t[::1] data, Py_ssize_t count):
    """Return the starts and ends of the first `count` lines, without their line endings."""
    bounds = np.empty((2, count), np.int64)
    cdef int64_t[:, ::1] found = bounds
    cdef Text start = first_byte(data), end = start + data.shape[0], at = start, line_end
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
    cdef Text start = first_byte(data)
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


cdef inline Text skip_blanks(Text at, Text end) noexcept nogil:
    while at < end and (at[0] == b" " or b"\t" <= at[0] <= b"\r"):
        at += 1
    return at


cdef inline Text skip_unprinted(Text at, Text end) noexcept nogil:
    """Also skip control characters, such as the Ctrl-Z that ends some files."""
    while at < end and at[0] <= b" ":
        at += 1
    return at


cdef inline Text skip_word(Text at, Text end) noexcept nogil:
    while at < end and at[0] > b" ":
        at += 1
    return at


cdef inline Text skip_text_word(Text at, Text end) noexcept nogil:
    """Also stop at a no-break space or an ideographic space."""
    while at < end and at[0] > b" ":
        if end - at >= 2 and at[0] == 0xC2 and at[1] == 0xA0:
            break
        if end - at >= 3 and at[0] == 0xE3 and at[1] == 0x80 and at[2] == 0x80:
            break
        at += 1
    return at


def blank_rows(spans):
    """Return a mask of the rows that hold nothing but blanks."""
    cdef Rows rows = rows_of(spans)
    mask = np.empty(rows.count, np.uint8)
    cdef uint8_t[::1] blank = mask
    cdef Py_ssize_t row
    cdef Text end
    with nogil:
        for row in range(rows.count):
            end = rows.data + rows.ends[row]
            blank[row] = skip_unprinted(rows.data + rows.starts[row], end) == end
    return mask.view(np.bool_)


cdef struct Cut:
    Text label
    Text label_end
    Text rest
    Text rest_end
    RowKind kind


cdef enum:
    MARK_SIZE = 9


cdef inline bint starts_word(Text start, Text at) noexcept nogil:
    """Whether `at` follows a blank, or a byte-order mark that joining files left behind."""
    if at == start or previous(at) <= b" ":
        return True
    if at - start >= 2 and memcmp(at - 2, b"\xc2\xa0", 2) == 0:
        return True
    return at - start >= 3 and (
        memcmp(at - 3, b"\xe3\x80\x80", 3) == 0 or memcmp(at - 3, b"\xef\xbb\xbf", 3) == 0
    )


cdef inline Text find_mark(Text start, Text at, Text end) noexcept nogil:
    """Return the first word from `at` that is a label, in a line that begins at `start`."""
    at = find_byte(at, end, b"_")
    while end - at >= MARK_SIZE:
        if memcmp(at, b"__label__", MARK_SIZE) == 0 and starts_word(start, at):
            return at
        at = find_byte(at + 1, end, b"_")
    return end


cdef inline Cut cut_fasttext(Text start, Text end) noexcept nogil:
    """The label is the stretch from the first marked word to the last, marks and all."""
    cdef Text first = find_mark(start, start, end), mark = first, last_end = first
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


cdef inline Cut cut_label(Text start, Text end, LabelStyle style) noexcept nogil:
    cdef Text at = skip_unprinted(start, end), label_end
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
    cdef Py_ssize_t count = 0
    if rows.count:
        with nogil:
            count = number_distinct(
                rows.data, rows.starts, rows.ends, rows.count, &codes[0], &firsts[0]
            )
    return row_codes, first_rows[:count]


def hash_rows(spans):
    cdef Rows rows = rows_of(spans)
    all_hashes = np.empty(rows.count, np.uint64)
    cdef uint64_t[::1] hashes = all_hashes
    cdef Py_ssize_t row
    with nogil:
        for row in range(rows.count):
            hashes[row] = stable_row_hash(
                rows.data + rows.starts[row], max(rows.ends[row] - rows.starts[row], 0)
            )
    return all_hashes
