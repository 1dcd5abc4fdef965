# Finding fields in lines of JSON.

cpdef enum class JsonKind(uint8_t):
    ABSENT
    NOTHING  # null or NaN
    STRING
    NUMBER
    BOOLEAN
    ARRAY
    OBJECT

cpdef enum class JsonLine(uint8_t):
    WHOLE
    EMPTY
    NO_OBJECT
    MALFORMED
    UNFINISHED
    TOO_DEEP

cdef extern from "lines/json.h" nogil:
    const int JSON_SLACK "json::SLACK"

    cdef cppclass JsonField "json::Field":
        string_view path
        uint8_t* start
        uint8_t* end
        uint8_t kind
        Text after

    cdef cppclass JsonFinder "json::Finder":
        vector[JsonField] fields
        Text at
        uint8_t read(Text start, Text end) except +


def find_json_fields(spans, list paths):
    """Find the values at some distinct dotted paths in each row, in one trip.

    Return a buffer; the offsets in it between the rows' values, (n_paths, n_rows + 1); each
    value's JsonKind, and where it ends in the rows' data, (n_paths, n_rows); each row's JsonLine;
    and the byte of each row at which reading stopped. Strings are decoded, and other values are as
    the row spells them.
    """
    cdef Rows rows = rows_of(spans)
    cdef Py_ssize_t row, index, n_paths = len(paths), room = JSON_SLACK
    for row in range(rows.count):
        room += rows.ends[row] - rows.starts[row]
    all_values = np.empty(n_paths * room + 1, np.uint8)
    all_offsets = np.empty((n_paths, rows.count + 1), np.int64)
    all_kinds = np.empty((n_paths, rows.count), np.uint8)
    all_afters = np.empty((n_paths, rows.count), np.int64)
    all_states, all_stops = np.empty(rows.count, np.uint8), np.empty(rows.count, np.int64)
    cdef uint8_t[::1] values = all_values, states = all_states
    cdef int64_t[:, ::1] offsets = all_offsets, afters = all_afters
    cdef uint8_t[:, ::1] kinds = all_kinds
    cdef int64_t[::1] stops = all_stops
    cdef JsonFinder finder
    cdef JsonField* field
    cdef Text start
    finder.fields.resize(n_paths)
    for index in range(n_paths):
        field = &finder.fields[index]
        field.path = string_view(PyBytes_AS_STRING(paths[index]), len(paths[index]))
        field.start = field.end = &values[index * room]
        field.after = rows.data
        offsets[index, 0] = index * room
    with nogil:
        for row in range(rows.count):
            start = rows.data + rows.starts[row]
            states[row] = finder.read(start, rows.data + rows.ends[row])
            stops[row] = finder.at - start
            for index in range(n_paths):
                field = &finder.fields[index]
                offsets[index, row + 1] = field.end - &values[0]
                kinds[index, row], afters[index, row] = field.kind, field.after - rows.data
                field.start = field.end
                field.kind = <uint8_t>JsonKind.ABSENT
    return all_values.data, all_offsets, all_kinds, all_afters, all_states, all_stops
