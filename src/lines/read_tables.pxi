# Finding the records and the cells of a delimited table, and the records of a JSON document.

cpdef enum Quoting:
    REGULAR
    STRAY  # a cell opens with a quote that nothing closes at the end of a cell
    ENDLESS  # or that is still open at the limit of a record's length
    IGNORED  # a quote is a character like any other


cdef struct Record:
    Text end  # its line feed or the end of the data; NULL if the data ends inside quotes
    Quoting quoting
    bint multiline


cdef inline Text closing_quote(Text at, Text end) noexcept nogil:
    at = find_byte(at, end, b'"')
    while end - at > 1 and at[1] == b'"':
        at = find_byte(at + 2, end, b'"')
    return at


def has_closing_quote(const uint8_t[::1] data):
    """Return whether a quoted cell that is open where these lines start ends in them."""
    cdef Text start = first_byte(data), end = start + data.shape[0]
    return closing_quote(start, end) < end


cdef inline Record find_record(
    Text start, Text end, uint8_t delimiter, bint give_up
) noexcept nogil:
    """Hop from quote to quote until a line ends outside them."""
    cdef Record record = Record(find_byte(start, end, b"\n"), REGULAR, False)
    cdef Text quote = find_byte(start, record.end, b'"'), before, closing, after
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
    cdef Text start = first_byte(data), end = start + data.shape[0], at = start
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


cdef inline uint8_t* copy_bytes(uint8_t* to, Text at, Text end) noexcept nogil:
    memcpy(to, at, end - at)
    return to + (end - at)


cdef inline Text pass_quoted(Text at, Text end, uint8_t** to) noexcept nogil:
    """Go from an opening quote to the closing one. Write the text at `to`, unless that is NULL."""
    cdef Text quote
    cdef bint doubled = True
    while doubled:
        quote = find_byte(at + 1, end, b'"')
        doubled = end - quote > 1 and quote[1] == b'"'
        if to:
            to[0] = copy_bytes(to[0], at + 1, quote + doubled)
        at = quote + doubled
    return at


def split_cells(spans, const uint8_t[::1] quoting, uint8_t delimiter, const int64_t[::1] wanted):
    """Copy out the cells of some columns, given in rising order, in one trip through the records.

    Return a buffer; the cells' starts and ends in it, (2, n_wanted, n_rows), which are empty
    past the end of a short record; how many cells each record has; and how many up to the last
    that is not blank.
    """
    cdef Rows rows = rows_of(spans)
    cdef Py_ssize_t row, column, slot, n_wanted = wanted.shape[0], room = 1
    for row in range(rows.count if n_wanted else 0):
        room += rows.ends[row] - rows.starts[row]
    all_text = np.empty(room, np.uint8)
    all_bounds = np.zeros((2, n_wanted, rows.count), np.int64)
    all_counts = np.zeros((2, rows.count), np.int64)
    cdef uint8_t[::1] text = all_text
    cdef int64_t[:, :, ::1] bounds = all_bounds
    cdef int64_t[:, ::1] counts = all_counts
    cdef uint8_t* first = &text[0]
    cdef uint8_t* to = first
    cdef Text at, end, content, content_end, cell_end
    cdef bint is_wanted
    with nogil:
        for row in range(rows.count):
            at, end = rows.data + rows.starts[row], rows.data + rows.ends[row]
            column = slot = 0
            while True:
                is_wanted = slot < n_wanted and wanted[slot] == column
                if is_wanted:
                    bounds[0, slot, row] = to - first
                content = at
                while content < end and content[0] == b" " and delimiter != b" ":
                    content += 1
                if content < end and content[0] == b'"' and quoting[row] == REGULAR:
                    content_end = pass_quoted(content, end, &to if is_wanted else NULL)
                    cell_end = find_byte(content_end, end, delimiter)
                    content += 1
                else:
                    cell_end = content_end = find_byte(content, end, delimiter)
                    if is_wanted:
                        to = copy_bytes(to, at, cell_end)
                if is_wanted:
                    bounds[1, slot, row] = to - first
                    slot += 1
                column += 1
                if skip_unprinted(content, content_end) < content_end:
                    counts[1, row] = column
                if cell_end == end:
                    break
                at = cell_end + 1
            counts[0, row] = column
    return all_text[:to - first].data, all_bounds, all_counts[0], all_counts[1]


cdef inline Text json_string_end(Text at, Text end) noexcept nogil:
    """Go from an opening quote to the closing one, or to `end`."""
    at += 1
    while at < end and at[0] != b'"':
        at += 2 if at[0] == b"\\" and end - at > 1 else 1
    return at


cdef inline Text json_value_end(Text at, Text end) noexcept nogil:
    """Return where the value at `at` ends by its brackets alone, or NULL if the data ends first."""
    cdef Text start = at
    cdef int64_t depth = 0
    while at < end:
        if at[0] == b'"':
            at = json_string_end(at, end)
            if at == end:
                break
        elif at[0] == b"{" or at[0] == b"[":
            depth += 1
        elif depth == 0 and at > start and at[0] in b",]}\n":
            return at
        elif at[0] == b"}" or at[0] == b"]":
            depth -= 1
            if depth <= 0:
                return at + 1
        at += 1
    return NULL


def split_json_values(const uint8_t[::1] data, bint in_array):
    """Find JSON values that follow one another, or stand in arrays that do.

    Return (starts, ends, line feeds before each), the bytes used, and whether they end inside an
    array, as `in_array` says of their start. Stop at a value that the data does not finish.
    """
    cdef Text start = first_byte(data), end = start + data.shape[0], at = start, value_end
    cdef Text counted = start
    cdef vector[int64_t] found
    cdef int64_t line = 0
    cdef size_t index
    with nogil:
        while at < end:
            if (at[0] == b"]" and in_array) or (at[0] == b"[" and not in_array):
                in_array = not in_array
            elif (at[0] > b" " and at[0] != b",") or at[0] == 0:
                value_end = json_value_end(at, end)
                if value_end == NULL:
                    break
                line += count_byte(counted, at, b"\n")
                found.push_back(at - start)
                found.push_back(value_end - start)
                found.push_back(line)
                counted, at = at, value_end - 1
            at += 1
    bounds = np.empty((3, found.size() // 3), np.int64)
    cdef int64_t[:, ::1] columns = bounds
    for index in range(found.size()):
        columns[index % 3, index // 3] = found[index]
    return bounds, at - start, in_array


def flatten_lines(uint8_t[::1] data):
    """Turn line endings into spaces, in place. Return how many line feeds there were."""
    cdef Py_ssize_t at, count = 0
    with nogil:
        for at in range(data.shape[0]):
            count += data[at] == b"\n"
            if data[at] in b"\r\n":
                data[at] = b" "
    return count


def abridge_json(const uint8_t[::1] data, Py_ssize_t most):
    """Copy valid JSON, with its strings cut to about `most` bytes.

    An array that is longer becomes `[{}]` if it starts with an object, and otherwise `[0]`.
    """
    cdef Text at = first_byte(data), end = at + data.shape[0], copied = at, last, cut
    parts = []
    while at < end:
        if at[0] == b'"':
            last, cut = json_string_end(at, end), at + 1
            if last - at > most:
                while cut - at < most:
                    cut += 1 if cut[0] != b"\\" else 6 if cut[1] == b"u" else 2
                parts.append(copied[:min(cut, last) - copied])
                copied = last
            at = last
        elif at[0] == b"[":
            last = json_value_end(at, end)
            if last - at > most:
                parts.append(copied[:at - copied])
                parts.append(b"[{}]" if skip_blanks(at + 1, end)[0] == b"{" else b"[0]")
                copied = last
            at = last - 1
        at += 1
    return b"".join([*parts, copied[:end - copied]])
