"""Loops over rows of bytes: finding them in a block of input, and writing them out.

A `spans` argument is a triple (data, starts, ends), as in lrcore.core.spans, and is trusted.
"""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.math cimport NAN, isfinite
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcmp, memcpy
from libcpp.vector cimport vector

import numpy as np

ctypedef const uint8_t* Text

cdef extern from "Python.h":
    bint PyUnicode_IS_ASCII(object text)

cdef extern from "<string_view>" namespace "std" nogil:
    cdef cppclass string_view:
        string_view()
        string_view(const char*, size_t)
        const char* data()
        size_t size()

cdef extern from "lines/distinct.h" namespace "lines" nogil:
    uint64_t stable_row_hash(Text at, int64_t size)
    int64_t number_distinct(
        Text data, const int64_t*, const int64_t*, int64_t, int32_t* codes, int64_t* firsts
    ) except +

cdef extern from "lines/lines.h" namespace "lines" nogil:
    const int NUMBER_ROOM
    bint is_utf8(Text at, Text end)
    int64_t count_byte(Text at, Text end, uint8_t byte)
    Text find_byte(Text at, Text end, uint8_t byte)
    int64_t printed(Text at, Text end)
    int write_number(uint8_t* to, double value, int digits)


cdef struct Rows:
    Text data
    const int64_t* starts
    const int64_t* ends
    Py_ssize_t count


cdef Text first_byte(const uint8_t[::1] data) noexcept:
    return &data[0] if data.shape[0] else <Text>b""


cdef Rows rows_of(spans) except *:
    """Point into `spans`, which the caller keeps alive."""
    cdef const int64_t[::1] starts = spans[1], ends = spans[2]
    cdef const uint8_t[::1] data = spans[0]
    if starts.shape[0] == 0:
        return Rows(first_byte(data), NULL, NULL, 0)
    return Rows(first_byte(data), &starts[0], &ends[0], starts.shape[0])


include "common/numbers.pxi"
include "columns.pxi"
include "json.pxi"
include "read.pxi"
include "read_tables.pxi"
include "write.pxi"
