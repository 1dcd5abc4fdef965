// Finds some fields of a JSON object and checks the rest of it, in one trip and building nothing.
//
// It accepts what Python's `json` does with strict=False: control characters in strings, Infinity,
// and NaN, which counts as null. Whether the bytes are UTF-8 is checked elsewhere.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace json {

using Cursor = const uint8_t*;

// These have the values of JsonKind and JsonLine in json.pxi.
enum Kind : uint8_t { ABSENT, NOTHING, STRING, NUMBER, BOOLEAN, ARRAY, OBJECT };
enum Line : uint8_t { WHOLE, EMPTY, NO_OBJECT, MALFORMED, UNFINISHED, TOO_DEEP };

constexpr int MAX_DEPTH = 500;
// A copy may write this far past the end of a value.
constexpr int SLACK = 16;

// A wanted field. Each row's value is written at `start`, where there is room for the whole line.
struct Field {
    std::string_view path;
    uint8_t* start;
    uint8_t* end;
    uint8_t kind;
    Cursor after;  // the byte of the line that follows the value
    uint64_t entered;  // that of the Finder, when the value was found
};

// Moves `at` to the next quote or backslash, or to `end`. Under COPY, what it passes goes to `to`.
template <bool COPY>
inline void pass_plain(Cursor& at, Cursor end, uint8_t*& to) {
#ifdef __SSE2__
    while (end - at >= 16) {
        const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(at));
        const int stops = _mm_movemask_epi8(_mm_or_si128(
            _mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')), _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\'))));
        if (COPY) _mm_storeu_si128(reinterpret_cast<__m128i*>(to), bytes);
        if (stops) {
            at += __builtin_ctz(stops);
            if (COPY) to += __builtin_ctz(stops);
            return;
        }
        at += 16;
        if (COPY) to += 16;
    }
#endif
    constexpr uint64_t ONES = 0x0101010101010101;
    for (uint64_t word; end - at >= 8; at += 8) {
        std::memcpy(&word, at, 8);
        const uint64_t quotes = word ^ ONES * '"', slashes = word ^ ONES * '\\';
        if ((((quotes - ONES) & ~quotes) | ((slashes - ONES) & ~slashes)) & ONES * 0x80) break;
        if (COPY) std::memcpy(to, &word, 8), to += 8;
    }
    for (; at < end && *at != '"' && *at != '\\'; ++at)
        if (COPY) *to++ = *at;
}

struct Escapes {
    uint8_t meaning[256] = {};  // of the letter after a backslash, or 0
    uint32_t digit[256] = {};   // in hexadecimal; any other byte spoils the number that it is in

    constexpr Escapes() {
        for (const char* pair = "\"\"\\\\//b\bf\fn\nr\rt\t"; *pair; pair += 2)
            meaning[int(pair[0])] = pair[1];
        for (uint32_t& value : digit) value = 0x10000;
        for (int i = 0; i < 10; ++i) digit['0' + i] = i;
        for (int i = 0; i < 6; ++i) digit['a' + i] = digit['A' + i] = 10 + i;
    }
};

inline constexpr Escapes ESCAPES;

// The number in the \uXXXX at `at`, or more than 0xFFFF if there is no such escape.
inline uint32_t code_unit(Cursor at, Cursor end) {
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u') return 0x10000;
    const uint32_t* digit = ESCAPES.digit;
    return digit[at[2]] << 12 | digit[at[3]] << 8 | digit[at[4]] << 4 | digit[at[5]];
}

// Half of a surrogate pair has no UTF-8, and becomes a question mark.
inline uint8_t* write_utf8(uint8_t* to, uint32_t code) {
    if (code >> 11 == 0xD800 >> 11) code = '?';
    if (code < 0x80) {
        *to++ = code;
        return to;
    }
    if (code < 0x800) {
        *to++ = 0xC0 | code >> 6;
    } else {
        if (code < 0x10000) {
            *to++ = 0xE0 | code >> 12;
        } else {
            *to++ = 0xF0 | code >> 18;
            *to++ = 0x80 | (code >> 12 & 63);
        }
        *to++ = 0x80 | (code >> 6 & 63);
    }
    *to++ = 0x80 | (code & 63);
    return to;
}

// A method that returns a bool reads one thing, and on failure leaves `at` on the offending byte.
class Finder {
  public:
    std::vector<Field> fields;
    Cursor at = nullptr;

    Line read(Cursor start, Cursor line_end) {
        at = start, end = line_end, depth = 0;
        word("\xEF\xBB\xBF");  // files that were joined have byte order marks in the middle
        if (std::all_of(at, end, [](uint8_t byte) { return byte <= ' '; })) return EMPTY;
        if (next() != '{') return NO_OBJECT;
        path.clear(), entered = 0;
        if (object(true) && next() == END) return WHOLE;
        for (Field& field : fields) field.end = field.start, field.kind = ABSENT;
        return depth > MAX_DEPTH ? TOO_DEEP : at == end ? UNFINISHED : MALFORMED;
    }

  private:
    static constexpr int END = -1;
    Cursor end = nullptr;
    int depth = 0;
    std::string path;  // the keys that lead to the value being read, with dots between them
    uint64_t entered = 0;  // a bit for each dot in `path` that is no part of a key

    // Skips blanks, and returns the byte after them.
    int next() {
        while (at < end && (*at == ' ' || *at == '\t' || *at == '\r' || *at == '\n')) ++at;
        return at < end ? *at : END;
    }

    bool mark(uint8_t byte) { return next() == byte && ++at; }

    bool word(std::string_view spelling) {
        if (size_t(end - at) < spelling.size()) return false;
        return !std::memcmp(at, spelling.data(), spelling.size()) && (at += spelling.size());
    }

    bool digits() {
        const Cursor first = at;
        while (at < end && uint8_t(*at - '0') < 10) ++at;
        return at > first;
    }

    bool number() {
        word("-");
        if (!word("0") && !digits()) return false;
        if (word(".") && !digits()) return false;
        if (!word("e") && !word("E")) return true;
        if (!word("+")) word("-");
        return digits();
    }

    // Reads from an opening quote. Under COPY, writes the text at `written`, and moves that on.
    template <bool COPY>
    bool string(uint8_t** written = nullptr) {
        // Locals stay in registers, whereas a member could be changed by any byte that is stored.
        Cursor from = at + 1, last = end;
        uint8_t* to = COPY ? *written : nullptr;
        while (true) {
            if (from < last && *from != '\\') pass_plain<COPY>(from, last, to);
            if (from < last && *from == '"') break;
            if (uint32_t code = code_unit(from, last); code <= 0xFFFF) {
                from += 6;
                if (COPY && code >> 10 == 0xD800 >> 10) {
                    if (uint32_t low = code_unit(from, last); low >> 10 == 0xDC00 >> 10)
                        code = 0x10000 + ((code & 1023) << 10 | (low & 1023)), from += 6;
                }
                if (COPY) to = write_utf8(to, code);
            } else if (last - from >= 2 && ESCAPES.meaning[from[1]]) {
                if (COPY) *to++ = ESCAPES.meaning[from[1]];
                from += 2;
            } else {
                at = last - from < 6 && std::find(from, last, '"') == last ? last : from;
                return false;
            }
        }
        at = from + 1;
        if (COPY) *written = to;
        return true;
    }

    // Returns ABSENT on failure. `searched` is whether a wanted field may lie inside the value.
    Kind value(bool searched) {
        switch (next()) {
            case '"': return string<false>() ? STRING : ABSENT;
            case '{': return object(searched) ? OBJECT : ABSENT;
            case '[': return (searched ? searched_array() : array()) ? ARRAY : ABSENT;
        }
        if (word("true") || word("false")) return BOOLEAN;
        if (word("null") || word("NaN")) return NOTHING;
        return word("Infinity") || word("-Infinity") || number() ? NUMBER : ABSENT;
    }

    // Reads from an opening bracket: any number of items, with commas between them.
    template <typename ReadItem>
    bool items(uint8_t closing, ReadItem item) {
        if (++depth > MAX_DEPTH) return false;
        ++at;
        if (!mark(closing)) {
            do {
                if (!item()) return false;
            } while (mark(','));
            if (!mark(closing)) return false;
        }
        --depth;
        return true;
    }

    bool array() {
        return items(']', [&] { return value(false) != ABSENT; });
    }

    // A position may count from the end, so the wanted items are read again once that is known.
    [[gnu::noinline]] bool searched_array() {
        std::vector<Cursor> starts;
        if (!items(']', [&] { return starts.push_back(at), value(false) != ABSENT; })) return false;
        const Cursor after = at;
        const std::string outer = path;
        std::vector<std::string_view> done;
        for (const Field& field : fields) {
            if (field.path.substr(0, outer.size()) != outer) continue;
            const std::string_view item = field.path.substr(0, field.path.find('.', outer.size()));
            const char* const last = item.data() + item.size();
            int64_t position = 0, count = starts.size();
            const auto parsed = std::from_chars(item.data() + outer.size(), last, position);
            if (parsed.ec != std::errc() || parsed.ptr != last) continue;
            if (position < -count || position >= count) continue;
            if (std::find(done.begin(), done.end(), item) != done.end()) continue;
            done.push_back(item);
            at = starts[position < 0 ? position + count : position], path = item;
            member();
        }
        at = after;
        return true;
    }

    bool object(bool searched) {
        const size_t outer = path.size();
        return items('}', [&] {
            if (next() != '"') return false;
            const Cursor key = at;
            if (!string<false>()) return false;
            if (searched) set_key(outer, key);
            return mark(':') && (searched ? member() : value(false) != ABSENT);
        });
    }

    // Decodes the key that was just read, and puts it after the first `outer` bytes of the path.
    void set_key(size_t outer, Cursor key) {
        path.resize(outer + (at - key) + SLACK);
        uint8_t* const first = reinterpret_cast<uint8_t*>(path.data());
        uint8_t* to = first + outer;
        at = key;
        string<true>(&to);
        path.resize(to - first);
    }

    // Reads the value at `path`.
    [[gnu::always_inline]] bool member() {
        Field* wanted = nullptr;
        bool searched = false, repeated = false;
        for (Field& field : fields) {
            if (field.path.substr(0, path.size()) != path) continue;
            if (field.path.size() == path.size()) wanted = &field;
            else if (field.path[path.size()] == '.') searched = true, repeated |= !!field.kind;
        }
        if (searched) {
            const bool is_null = next() == 'n' || next() == 'N';
            if (is_null || repeated) clear_inside(is_null ? NOTHING : ABSENT);
        }
        if (!wanted) return (searched ? parent() : value(false)) != ABSENT;
        wanted->end = wanted->start, wanted->entered = entered;
        if (next() == '"') {
            wanted->kind = STRING;
            const bool is_whole = string<true>(&wanted->end);
            return wanted->after = at, is_whole;
        }
        const Cursor first = at;
        wanted->kind = searched ? parent() : value(false), wanted->after = at;
        if (wanted->kind != NOTHING) wanted->end = std::copy(first, at, wanted->start);
        return wanted->kind != ABSENT;
    }

    // Reads the value at `path`, when wanted fields may lie inside it.
    Kind parent() {
        const uint64_t outer = entered;
        entered |= next_dot();
        path += '.';
        const Kind kind = value(true);
        entered = outer;
        return kind;
    }

    // Gives the fields inside `path` no value. That undoes an earlier key of the same name, but
    // spares a key with a dot in it, as "a.b" beside "a".
    [[gnu::noinline]] void clear_inside(Kind kind) {
        for (Field& field : fields) {
            if (field.path.size() <= path.size() || field.path[path.size()] != '.') continue;
            if (field.path.substr(0, path.size()) != path) continue;
            if (field.kind == ABSENT || field.entered & next_dot())
                field.end = field.start, field.kind = kind, field.entered = entered | next_dot();
        }
    }

    uint64_t next_dot() const { return uint64_t(1) << path.size() % 64; }
};

}  // namespace json
