// Reading a dict's keys and values without running Python code, raising or counting references.
#pragma once

#include <Python.h>

#include <cmath>
#include <cstdint>

// The UTF-8 of a str, which owns it. Null for any other object, or if it has half a surrogate pair.
inline const uint8_t* utf8_or_null(PyObject* object, Py_ssize_t* length) {
    if (!PyUnicode_Check(object)) return nullptr;
    if (PyUnicode_IS_COMPACT_ASCII(object)) {
        *length = PyUnicode_GET_LENGTH(object);
        return PyUnicode_1BYTE_DATA(object);
    }
    const char* text = PyUnicode_AsUTF8AndSize(object, length);
    if (!text) PyErr_Clear();
    return reinterpret_cast<const uint8_t*>(text);
}

// The value of a float or of an int that fits in 64 bits. NaN for any other object.
inline double plain_number(PyObject* object) {
    if (PyLong_Check(object)) {
        int overflow;
        const long long whole = PyLong_AsLongLongAndOverflow(object, &overflow);
        return overflow ? NAN : static_cast<double>(whole);
    }
    return PyFloat_Check(object) ? PyFloat_AS_DOUBLE(object) : NAN;
}
