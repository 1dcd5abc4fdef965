# Spelling numbers and text as cells, and joining cells into lines.

cpdef enum Escape:
    TSV
    SHEET  # TSV that a spreadsheet may open
    CSV
    JSON


def format_numbers(const double[:] values, int digits, bytes missing):
    """Return the spans of the values as text, with `missing` for NaN and infinity.

    Negative `digits` asks for the shortest text that reads back exactly.
    """
    cdef Py_ssize_t count = values.shape[0], row, used = len(missing)
    cdef int64_t missing_end = used
    data = np.empty(used + (count + 1) * NUMBER_ROOM, np.uint8)
    bounds = np.empty((2, count), np.int64)
    cdef uint8_t[::1] out = data
    cdef int64_t[:, ::1] found = bounds
    memcpy(&out[0], <const char*>missing, used)
    with nogil:
        for row in range(count):
            if isfinite(values[row]):
                found[0, row] = used
                used += write_number(&out[used], values[row], digits)
                found[1, row] = used
            else:
                found[0, row] = 0
                found[1, row] = missing_end
    return data[:used].data, bounds[0], bounds[1]


cdef inline uint8_t* put(uint8_t* to, uint8_t first, uint8_t second) noexcept nogil:
    to[0], to[1] = first, second
    return to + 2


cdef inline uint8_t escape_letter(uint8_t byte) noexcept nogil:
    """The letter that follows a backslash in both TSV and JSON, or 0."""
    if byte == b"\t":
        return b"t"
    if byte == b"\n":
        return b"n"
    if byte == b"\r":
        return b"r"
    return byte if byte == b"\\" else 0


cdef uint8_t* write_tsv(uint8_t* to, Text at, Text end) noexcept nogil:
    while at < end:
        if escape_letter(at[0]):
            to = put(to, b"\\", escape_letter(at[0]))
        else:
            to[0] = at[0]
            to += 1
        at += 1
    return to


cdef uint8_t* write_json(uint8_t* to, Text at, Text end) noexcept nogil:
    cdef const char* hexadecimal = b"0123456789abcdef"
    to[0] = b'"'
    to += 1
    while at < end:
        if at[0] == b'"':
            to = put(to, b"\\", b'"')
        elif escape_letter(at[0]):
            to = put(to, b"\\", escape_letter(at[0]))
        elif at[0] < b" ":
            memcpy(to, b"\\u00", 4)
            to = put(to + 4, hexadecimal[at[0] >> 4], hexadecimal[at[0] & 15])
        else:
            to[0] = at[0]
            to += 1
        at += 1
    to[0] = b'"'
    return to + 1


cdef inline Text skip_digits(Text at, Text end) noexcept nogil:
    while at < end and (b"0" <= at[0] <= b"9" or at[0] == b"."):
        at += 1
    return at


cdef bint is_formula(Text at, Text end) noexcept nogil:
    """Whether a spreadsheet would compute the cell. It leaves a signed number alone."""
    at = skip_unprinted(at, end)
    if at == end or at[0] not in b"=@+-":
        return False
    if at[0] in b"=@":
        return True
    at = skip_digits(at + 1, end)
    if end - at > 1 and at[0] in b"eE" and b"0" <= previous(at) <= b"9":
        at = skip_digits(at + 1 + (at[1] in b"+-"), end)
    return at < end


cdef uint8_t* write_csv(uint8_t* to, Text at, Text end) noexcept nogil:
    cdef Text special = at
    # Semicolons, bars and tabs are quoted too, because some spreadsheets split on them.
    while special < end and special[0] not in b',;|"\t\r\n':
        special += 1
    cdef bint quoted = special < end
    to[0] = b'"'
    to += quoted
    to[0] = b"'"
    to += is_formula(at, end)
    while at < end:
        to[0], to[1] = at[0], b'"'
        to += 1 + (at[0] == b'"')
        at += 1
    to[0] = b'"'
    return to + quoted


cdef uint8_t* write_sheet(uint8_t* to, Text at, Text end) noexcept nogil:
    """Only a quote that opens a cell means anything in TSV, so only such a cell is quoted."""
    cdef Text quote = skip_blanks(at, end)
    if quote == end or quote[0] != b'"':
        to[0] = b"'"
        return write_tsv(to + is_formula(at, end), at, end)
    to[0] = b'"'
    to += 1
    while quote < end:
        to = put(write_tsv(to, at, quote), b'"', b'"')
        at = quote + 1
        quote = find_byte(at, end, b'"')
    to = write_tsv(to, at, end)
    to[0] = b'"'
    return to + 1


def escape(spans, Escape style, const uint8_t[::1] literal):
    """Return the spans of the rows as cells of a file.

    In JSON, the rows set in `literal` are copied as they are, and are null if they are empty.
    """
    cdef Rows rows = rows_of(spans)
    cdef Py_ssize_t row, size = int((spans[2] - spans[1]).sum())
    data = np.empty((6 if style == JSON else 2) * size + 4 * rows.count + 1, np.uint8)
    offsets = np.zeros(rows.count + 1, np.int64)
    cdef uint8_t[::1] out = data
    cdef int64_t[::1] found = offsets
    cdef uint8_t* to = &out[0]
    cdef Text at, end
    cdef const char* null = b"null"
    with nogil:
        for row in range(rows.count):
            at, end = rows.data + rows.starts[row], rows.data + rows.ends[row]
            if style == JSON and literal is not None and literal[row]:
                if at == end:
                    at = <Text>null
                    end = at + 4
                memcpy(to, at, end - at)
                to += end - at
            elif style == TSV:
                to = write_tsv(to, at, end)
            elif style == SHEET:
                to = write_sheet(to, at, end)
            elif style == CSV:
                to = write_csv(to, at, end)
            else:
                to = write_json(to, at, end)
            found[row + 1] = to - &out[0]
    return data[:found[rows.count]].data, offsets[:rows.count], offsets[1:]


cdef inline uint8_t* copy_row(uint8_t* to, const Rows* rows, Py_ssize_t row) noexcept nogil:
    cdef int64_t size = rows.ends[row] - rows.starts[row]
    if size == 1:
        to[0] = rows.data[rows.starts[row]]
    elif size:
        memcpy(to, rows.data + rows.starts[row], size)
    return to + size


def join_rows(list columns, glue_spans):
    """Return the columns' rows side by side, with glue before, between and after the cells."""
    cdef Rows glue = rows_of(glue_spans)
    cdef vector[Rows] cells
    for spans in columns:
        cells.push_back(rows_of(spans))
    cdef Py_ssize_t count = cells[0].count, width = cells.size(), row, column, size = 0
    for column in range(width + 1):
        size += count * (glue.ends[column] - glue.starts[column])
    for column in range(width):
        for row in range(count):
            size += cells[column].ends[row] - cells[column].starts[row]
    joined = PyBytes_FromStringAndSize(NULL, size)
    cdef uint8_t* to = <uint8_t*>PyBytes_AS_STRING(joined)
    with nogil:
        for row in range(count):
            for column in range(width):
                to = copy_row(copy_row(to, &glue, column), &cells[column], row)
            to = copy_row(to, &glue, width)
    return joined


def encode_texts(list texts):
    """Return the UTF-8 of each str or None, end to end, and their starts and ends."""
    bounds = np.zeros(len(texts) + 1, np.int64)
    cdef int64_t[::1] found = bounds
    cdef vector[string_view] rows
    cdef Py_ssize_t row, size
    cdef const char* letters
    encoded = []  # keeps what `rows` points at
    for row, text in enumerate(texts):
        if type(text) is str and PyUnicode_IS_ASCII(text):  # it is its own UTF-8
            letters = PyUnicode_AsUTF8AndSize(text, &size)
        else:
            text = text.encode(errors="replace") if text else b""
            letters, size = <bytes?>text, len(text)
            encoded.append(text)
        rows.push_back(string_view(letters, size))
        found[row + 1] = found[row] + size
    joined = PyBytes_FromStringAndSize(NULL, found[len(texts)])
    for row in range(len(texts)):
        memcpy(PyBytes_AS_STRING(joined) + found[row], rows[row].data(), rows[row].size())
    return joined, bounds[: len(texts)], bounds[1:]
