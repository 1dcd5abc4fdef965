// Byte-level helpers for _lines.pyx that need C++: UTF-8 checking and locale-free numbers.
#pragma once

#include <array>
#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstring>

namespace lines {

// UTF-8 is checked by an automaton without branches. A state is a bit offset, and the entry for
// a byte holds, at each state's offset, the six bits of the state that follows.
enum State : uint64_t {
    BAD = 0, START = 6, NEED_1 = 12, NEED_2 = 18, NEED_3 = 24,
    AFTER_E0 = 30, AFTER_ED = 36, AFTER_F0 = 42, AFTER_F4 = 48,
};

constexpr std::array<uint64_t, 256> make_transitions() {
    struct Rule { State from; int low, high; State to; };
    // The well-formed sequences: no overlong forms, no surrogates, nothing past U+10FFFF.
    constexpr Rule rules[] = {
        {START, 0x00, 0x7F, START},     {START, 0xC2, 0xDF, NEED_1},
        {START, 0xE0, 0xE0, AFTER_E0},  {START, 0xE1, 0xEC, NEED_2},
        {START, 0xED, 0xED, AFTER_ED},  {START, 0xEE, 0xEF, NEED_2},
        {START, 0xF0, 0xF0, AFTER_F0},  {START, 0xF1, 0xF3, NEED_3},
        {START, 0xF4, 0xF4, AFTER_F4},  {NEED_1, 0x80, 0xBF, START},
        {NEED_2, 0x80, 0xBF, NEED_1},   {NEED_3, 0x80, 0xBF, NEED_2},
        {AFTER_E0, 0xA0, 0xBF, NEED_1}, {AFTER_ED, 0x80, 0x9F, NEED_1},
        {AFTER_F0, 0x90, 0xBF, NEED_2}, {AFTER_F4, 0x80, 0x8F, NEED_2},
    };
    std::array<uint64_t, 256> table{};
    for (const Rule& rule : rules)
        for (int byte = rule.low; byte <= rule.high; ++byte) table[byte] |= rule.to << rule.from;
    return table;
}

inline constexpr std::array<uint64_t, 256> TRANSITIONS = make_transitions();

inline bool is_utf8(const uint8_t* at, const uint8_t* end) {
    uint64_t state = START;
    for (; end - at >= 32; at += 32) {
        uint64_t words[4];
        std::memcpy(words, at, 32);
        bool ascii = !((words[0] | words[1] | words[2] | words[3]) & 0x8080808080808080);
        if (ascii && (state & 63) == START) continue;
        for (int i = 0; i < 32; ++i) state = TRANSITIONS[at[i]] >> (state & 63);
    }
    for (; at < end; ++at) state = TRANSITIONS[*at] >> (state & 63);
    return (state & 63) == START;
}

// Counting in runs that fit a byte lets the compiler use the narrowest vector lanes.
inline int64_t count_byte(const uint8_t* at, const uint8_t* end, uint8_t byte) {
    int64_t total = 0;
    for (; end - at >= 192; at += 192) {
        uint8_t run = 0;
        for (int i = 0; i < 192; ++i) run += at[i] == byte;
        total += run;
    }
    for (; at < end; ++at) total += *at == byte;
    return total;
}

// The first `byte` in [at, end), or `end`.
inline const uint8_t* find_byte(const uint8_t* at, const uint8_t* end, uint8_t byte) {
    const void* found = at < end ? std::memchr(at, byte, end - at) : nullptr;
    return found ? static_cast<const uint8_t*>(found) : end;
}

// The bytes that start a character, but for blanks, U+0080 to U+00BF and U+0300 to U+037F.
inline int64_t printed(const uint8_t* at, const uint8_t* end) {
    int64_t count = 0;
    while (at < end) {  // in runs that fit a byte, as above
        const int size = int(std::min<ptrdiff_t>(end - at, 240));
        uint8_t run = 0;
        for (int i = 0; i < size; ++i)
            run += (at[i] > ' ') & ((at[i] < 0x80) | (at[i] > 0xC2)) & ((at[i] | 1) != 0xCD);
        count += run;
        at += size;
    }
    return count;
}

constexpr int NUMBER_ROOM = 32;

// Write `digits` decimal places, or, if that is negative or too long, the shortest exact form.
inline int write_number(uint8_t* to, double value, int digits) {
    char* first = reinterpret_cast<char*>(to);
    char* last = first + NUMBER_ROOM;
    if (digits >= 0) {
        auto fixed = std::to_chars(first, last, value, std::chars_format::fixed, digits);
        if (fixed.ec == std::errc()) return static_cast<int>(fixed.ptr - first);
    }
    return static_cast<int>(std::to_chars(first, last, value).ptr - first);
}

}  // namespace lines
