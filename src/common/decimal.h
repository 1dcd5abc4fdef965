// The slow cases of numbers.pxi.
#pragma once

#include <charconv>
#include <cstdint>
#include <system_error>

// Converts an unsigned decimal number exactly. False if it is out of range, or if this C++ library
// cannot do it, as Apple's cannot.
inline bool convert_decimal([[maybe_unused]] const uint8_t* start,
                            [[maybe_unused]] const uint8_t* end, [[maybe_unused]] double* value) {
#if defined(__cpp_lib_to_chars) && !defined(LRCORE_PORTABLE)
    const char* first = reinterpret_cast<const char*>(start);
    return std::from_chars(first, first + (end - start), *value).ec == std::errc();
#else
    return false;
#endif
}
