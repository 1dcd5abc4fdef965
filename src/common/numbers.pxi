# Decimal numbers, read to the same double as Python's `float` gives, in any locale.

from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.conversion cimport PyOS_string_to_double
from libc.math cimport isfinite
from libc.stdint cimport int64_t, uint8_t, uint64_t

cdef extern from "common/decimal.h" nogil:
    bint convert_decimal(Text start, Text end, double* value)

# The powers of ten that a double holds exactly.
cdef double[23] POWERS_OF_TEN = [float(f"1e{power}") for power in range(23)]


cdef int convert_in_python(Text start, Text end, double* value) except -1 with gil:
    cdef bytes terminated = PyBytes_FromStringAndSize(<const char*>start, end - start)
    value[0] = PyOS_string_to_double(terminated, NULL, NULL)
    return 0


cdef inline bint is_digit(uint8_t byte) noexcept nogil:
    return <uint8_t>(byte - c"0") < 10


cdef inline Text read_digits(Text text, Text end, uint64_t* number) noexcept nogil:
    """Append digits to `number`, which may wrap around. Return where they stop."""
    while text < end and is_digit(text[0]):
        number[0] = number[0] * 10 + (text[0] - c"0")
        text += 1
    return text


cdef inline Text skip_sign(Text text, Text end) noexcept nogil:
    return text + (text < end and (text[0] == c"+" or text[0] == c"-"))


cdef int read_unsigned(Text start, Text end, double* value) except -1 nogil:
    cdef uint64_t digits = 0, exponent = 0
    cdef Text mark, text = read_digits(start, end, &digits)
    cdef Py_ssize_t n_digits = text - start, n_exponent_digits = 0
    cdef int64_t power = 0
    cdef bint shrinks = False
    if text < end and text[0] == c".":
        mark = text + 1
        text = read_digits(mark, end, &digits)
        n_digits += text - mark
        power = mark - text
    if text < end and text[0] | 0x20 == c"e":
        mark = skip_sign(text + 1, end)
        shrinks = mark > text + 1 and text[1] == c"-"
        text = read_digits(mark, end, &exponent)
        n_exponent_digits = text - mark
        if not n_exponent_digits:
            return False
    if text != end or not n_digits:
        return False
    if n_digits <= 19 and digits <= <uint64_t>1 << 53 and n_exponent_digits <= 4:
        power += -<int64_t>exponent if shrinks else <int64_t>exponent
        # Both operands are exact, so the one rounding is the right one (Clinger, 1990).
        if -22 <= power < 0:
            value[0] = <double>digits / POWERS_OF_TEN[-power]
            return True
        if 0 <= power <= 22:
            value[0] = <double>digits * POWERS_OF_TEN[power]
            return True
    if not convert_decimal(start, end, value):
        convert_in_python(start, end, value)
    return isfinite(value[0]) != 0


cdef inline int read_number(Text start, Text end, double* value) except -1 nogil:
    """Return whether the bytes are a finite decimal number, and if so set `value`."""
    if end - start == 1 and is_digit(start[0]):
        value[0] = start[0] - c"0"
        return True
    if not read_unsigned(skip_sign(start, end), end, value):
        return False
    if start[0] == c"-":
        value[0] = -value[0]
    return True
