# cython: auto_pickle=False, autotestdict=False
"""Rows of text, `pairs`, `svmlight` or dicts, into a sparse matrix or straight into margins.

    row --Reader--> tokens --Lexicon--> feature ids --Sink--> CSR, or margins

Training and scoring differ only in the sink, and in whether the lexicon takes in new words.
Everything moves in batches of a few hundred tokens, so that table slots can be prefetched and
scratch space stays in the cache.
"""

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.dict cimport PyDict_Next
from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_GetPointer
from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_Check, PyUnicode_DecodeUTF8
from libc.math cimport NAN, exp, fabs, isfinite, sqrt
from libc.stdint cimport INT32_MAX, int8_t, int32_t, int64_t
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memchr, memcmp, memcpy, memset

import os

ctypedef const uint8_t* Text
ctypedef int32_t Id

cdef extern from "common/buffer.h" nogil:
    cdef cppclass Buffer[T]:
        T* data
        Py_ssize_t size
        T* room(Py_ssize_t count) except +
        void append(const T* values, Py_ssize_t count) except +
        void push(T value) except +
        void fill_to(Py_ssize_t count, T value) except +
        void swap(Buffer[T]& other)
        void* release() except +

cdef extern from "common/prefetch.h" nogil:
    void prefetch(const void* address)

cdef extern from "text/bits.h" nogil:
    uint64_t load64(Text bytes)
    void store64(uint8_t* bytes, uint64_t value)
    uint64_t mix(uint64_t a, uint64_t b)
    int lower_ascii16(Text source, uint8_t* target)
    int leading_digits16(Text text)
    int bytes_before16(Text text, char byte)
    bint all_finite(const double* values, Py_ssize_t count)

cdef extern from "text/keys.h" nogil:
    enum:
        ABSENT
        BATCH
        BATCH_ROOM
        SHORT_WORD
    const uint32_t NGRAM, LONG_WORD

    ctypedef struct Tokens:
        Py_ssize_t count
        Text starts[BATCH_ROOM]
        Text ends[BATCH_ROOM]

    ctypedef struct Slot:
        uint64_t head
        uint32_t tail
        Id id

    const Slot EMPTY_SLOT
    Slot short_key(Text start, Py_ssize_t length)
    Slot unpadded_short_key(Text start, Py_ssize_t length)
    uint64_t ngram_head(Id prefix, Id last)

cdef extern from "text/order.h" nogil:
    uint64_t stable_hash(Text name, int64_t length, uint64_t seed)
    void sort_names "NameSorter::order"(Text, const int64_t*, int64_t, int64_t* ids) except +

cdef extern from "text/loops.h" nogil:
    ctypedef struct Splitter:
        Tokens tokens
        Py_ssize_t n_starts
        Text next, end
        uint64_t after_word, after_symbol

    cdef cppclass Secrets:
        uint64_t draw(uint64_t seed)
        Slot key(Text start, Text end)

    cdef cppclass PerfectView:
        Secrets of_long_words

    ctypedef struct StoredWeights:
        bint in_8_bits
        Py_ssize_t width
        const void* table
        const Id* table_rows
        const int64_t* indptr
        const Id* indices
        const void* entries

    ctypedef struct KeptBuckets:
        pass

    ctypedef struct HashedView:
        const float* table
        Py_ssize_t width
        Id n_words
        uint32_t n_buckets
        const KeptBuckets* kept
        int ngrams, shortest_run, longest_run

    cdef cppclass Averager:
        Tokens missed
        double* out
        void set_up(const HashedView& view, Py_ssize_t budget, uint64_t secret) except +

    cdef cppclass Loops:
        Py_ssize_t fold_simple(Text text, Text end, Text limit, const uint16_t*, uint8_t* out)
        void split_words(Splitter* splitter, Py_ssize_t enough)
        void split_fields(Splitter* splitter, Py_ssize_t enough)
        void split_blanks(Splitter* splitter, Py_ssize_t enough)
        void find_words(const PerfectView*, const Tokens* words, Id* ids)
        void find_ngrams(const PerfectView*, const Id* prefixes, const Id* lasts, Py_ssize_t, Id*)
        Py_ssize_t keep_below(const Id* ids, Py_ssize_t count, uint32_t limit, Id* out)
        Py_ssize_t keep_unseen(Id* ids, Py_ssize_t count, uint64_t* seen, uint64_t stamp)
        void add_weights(const StoredWeights*, const Id*, const double* values, Py_ssize_t, double*)
        void recall_words(Averager* averager, const Tokens* tokens) except +
        bint average_rows(Averager*, const Id*, const Py_ssize_t* ends, Py_ssize_t) except +

cdef enum:
    PADDING = 96  # readable bytes after any text that is split or used as a key

cpdef enum Fault:
    NO_FAULT
    MISSING_VALUE
    BAD_VALUE
    BAD_ENTRY
    OVERFLOW

cdef Loops loops  # at first, those for the baseline CPU


def use_loops(capsule):
    """From now on, run the loops of a _scan module, or for None this module's own."""
    global loops
    cdef Loops own
    loops = own if capsule is None else (<Loops*>PyCapsule_GetPointer(capsule, "lrcore.loops"))[0]


cdef inline bytes as_bytes(Text start, Text end):
    return PyBytes_FromStringAndSize(<const char*>start, end - start)


include "names.pxi"
include "table.pxi"
include "lexicon.pxi"
include "fixed.pxi"
include "sinks.pxi"
include "margins.pxi"
include "split.pxi"
include "fold.pxi"
include "common/numbers.pxi"
include "readers.pxi"
include "tokenizer.pxi"
include "merge.pxi"
include "hashed.pxi"
