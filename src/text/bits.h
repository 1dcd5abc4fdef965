// Bit tricks for the text kernels. Each has a plain version, which LRCORE_PORTABLE selects on any
// compiler so that it can be tested.
#pragma once

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <cstring>

#if !defined(LRCORE_PORTABLE) && defined(__GNUC__) && defined(__SIZEOF_INT128__)
#define TEXT_BUILTINS
#endif
#if defined(TEXT_BUILTINS) && defined(__SSE2__)
#define TEXT_VECTORS
#include <emmintrin.h>
#elif defined(TEXT_BUILTINS) && defined(__aarch64__)
#define TEXT_VECTORS
#include <arm_neon.h>
#endif
#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "lrcore needs a little-endian CPU"
#endif

// For short loops over a batch, in which counting and branching would be much of the work.
#ifdef __GNUC__
#define LRCORE_UNROLL _Pragma("GCC unroll 4")
#else
#define LRCORE_UNROLL
#endif

inline uint64_t load64(const uint8_t* bytes) {
    uint64_t value;
    std::memcpy(&value, bytes, sizeof value);
    return value;
}

inline uint32_t load32(const uint8_t* bytes) {
    uint32_t value;
    std::memcpy(&value, bytes, sizeof value);
    return value;
}

inline void store64(uint8_t* bytes, uint64_t value) { std::memcpy(bytes, &value, sizeof value); }

constexpr uint64_t EACH_BYTE = 0x0101010101010101;

inline int count_bits(uint64_t bits) {
    bits -= (bits >> 1) & (0x55 * EACH_BYTE);
    bits = (bits & (0x33 * EACH_BYTE)) + ((bits >> 2) & (0x33 * EACH_BYTE));
    return static_cast<int>((((bits + (bits >> 4)) & (0x0F * EACH_BYTE)) * EACH_BYTE) >> 56);
}

#ifdef TEXT_BUILTINS

// The position of the lowest set bit. There must be one.
inline unsigned lowest_bit(uint64_t bits) { return __builtin_ctzll(bits); }

// The two halves of the 128-bit product, folded together.
inline uint64_t mix(uint64_t a, uint64_t b) {
    const unsigned __int128 product = static_cast<unsigned __int128>(a) * b;
    return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

#else

inline unsigned lowest_bit(uint64_t bits) { return count_bits(~bits & (bits - 1)); }

inline uint64_t mix(uint64_t a, uint64_t b) {
    const uint64_t half = 0xFFFFFFFF;
    const uint64_t middle = (a >> 32) * (b & half) + ((a & half) * (b & half) >> 32);
    const uint64_t carry = ((middle & half) + (a & half) * (b >> 32)) >> 32;
    return (a * b) ^ ((a >> 32) * (b >> 32) + (middle >> 32) + carry);
}

#endif

// Sixteen bytes, and the few things done to all of them at once. A comparison marks a byte by
// setting its high bit, and bytes from 0x80 up are within no range.
#ifdef TEXT_VECTORS

// The compiler turns these into SSE2 or NEON. Only `high_bits` is written for each.
struct Bytes16 {
    typedef uint8_t Unsigned __attribute__((vector_size(16)));
    typedef int8_t Signed __attribute__((vector_size(16)));
    Unsigned bytes;

    static Bytes16 load(const uint8_t* from) {
        Bytes16 loaded;
        std::memcpy(&loaded.bytes, from, 16);
        return loaded;
    }
    void store(uint8_t* to) const { std::memcpy(to, &bytes, 16); }
    Bytes16 operator|(Bytes16 other) const { return {bytes | other.bytes}; }
    Bytes16 equal(uint8_t byte) const { return {Unsigned(bytes == byte)}; }
    Bytes16 within(uint8_t low, uint8_t high) const {
        return {Unsigned(Signed(bytes + uint8_t(127 - high)) > int8_t(126 - high + low))};
    }
    Bytes16 lower() const { return {bytes | (within('A', 'Z').bytes & 0x20)}; }
    uint64_t high_bits() const {
#ifdef __SSE2__
        return static_cast<unsigned>(_mm_movemask_epi8(__m128i(bytes)));
#else
        const Unsigned places = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
        const uint8x16_t bits = uint8x16_t(Unsigned(Signed(bytes) >> 7) & places);
        // Each byte of the upper half goes beside its twin, so that one sum gives both masks.
        return vaddvq_u16(vreinterpretq_u16_u8(vzip1q_u8(bits, vextq_u8(bits, bits, 8))));
#endif
    }
};

#else

struct Bytes16 {
    uint64_t first, second;

    static Bytes16 load(const uint8_t* from) { return {load64(from), load64(from + 8)}; }
    void store(uint8_t* to) const {
        store64(to, first);
        store64(to + 8, second);
    }
    Bytes16 operator|(Bytes16 other) const { return {first | other.first, second | other.second}; }
    Bytes16 equal(char byte) const { return within(byte, byte); }
    Bytes16 within(char low, char high) const {
        const auto mark = [=](uint64_t bytes) {
            const uint64_t ascii = bytes & (0x7F * EACH_BYTE);
            const uint64_t from_low = ascii + (128 - low) * EACH_BYTE;
            const uint64_t past_high = ascii + (127 - high) * EACH_BYTE;
            return from_low & ~past_high & ~bytes & (0x80 * EACH_BYTE);
        };
        return {mark(first), mark(second)};
    }
    Bytes16 lower() const {
        const Bytes16 capitals = within('A', 'Z');
        return *this | Bytes16{capitals.first >> 2, capitals.second >> 2};
    }
    uint64_t high_bits() const {
        const auto gather = [](uint64_t bytes) {
            return (bytes & (0x80 * EACH_BYTE)) * 0x0002040810204081 >> 56;
        };
        return gather(first) | gather(second) << 8;
    }
};

#endif

// Copies 16 bytes with A to Z lower-cased. Returns how many of them, from the first, are ASCII.
inline int lower_ascii16(const uint8_t* from, uint8_t* to) {
    const Bytes16 bytes = Bytes16::load(from);
    bytes.lower().store(to);
    return lowest_bit(bytes.high_bits() | 1 << 16);
}

// One bit for each of 64 bytes of folded text, in which all bytes from 0x80 up belong to words.
struct ByteKinds {
    uint64_t word, space, apostrophe;
};

inline ByteKinds classify64(const uint8_t* text) {
    ByteKinds kinds{};
    for (int at = 0; at < 64; at += 16) {
        const Bytes16 bytes = Bytes16::load(text + at);
        kinds.word |= (bytes | bytes.within('a', 'z') | bytes.within('0', '9')).high_bits() << at;
        kinds.space |= (bytes.within('\t', '\r') | bytes.within(0x1C, ' ')).high_bits() << at;
        kinds.apostrophe |= bytes.equal('\'').high_bits() << at;
    }
    return kinds;
}

// One bit for each of 64 bytes, set for the ASCII blanks.
inline uint64_t blanks64(const uint8_t* text) {
    uint64_t blanks = 0;
    for (int at = 0; at < 64; at += 16) {
        const Bytes16 bytes = Bytes16::load(text + at);
        blanks |= (bytes.within('\t', '\r') | bytes.equal(' ')).high_bits() << at;
    }
    return blanks;
}

// How many of 16 bytes, from the first, are digits.
inline int leading_digits16(const uint8_t* text) {
    return lowest_bit(~Bytes16::load(text).within('0', '9').high_bits());
}

// How many of 16 bytes come before the first that is `byte`.
inline int bytes_before16(const uint8_t* text, char byte) {
    return lowest_bit(Bytes16::load(text).equal(byte).high_bits() | 1 << 16);
}

// Tested on the bits, so that the loop vectorises: only a full exponent carries into the sign.
inline bool all_finite(const double* values, ptrdiff_t count) {
    constexpr uint64_t EXPONENT = uint64_t{0x7FF} << 52;
    uint64_t carries = 0;
    for (ptrdiff_t i = 0; i < count; ++i) {
        const uint64_t bits = load64(reinterpret_cast<const uint8_t*>(values + i));
        carries |= (bits & EXPONENT) + (uint64_t{1} << 52);
    }
    return !(carries >> 63);
}

// Writes `base + position` for each set bit; returns their number. It fills `usual` entries (4 to
// 16) even if there are fewer bits: fixed work is cheaper than a mispredicted branch.
inline int list_bits(uint64_t bits, int usual, const uint8_t* base, const uint8_t** out) {
    const int count = count_bits(bits);
    const auto list = [&](int how_many) {
        for (int i = 0; i < how_many; ++i, bits &= bits - 1) {
            *out++ = base + lowest_bit(bits | uint64_t{1} << 63);
        }
    };
    list(usual);
    while (bits) list(4);
    return count;
}

// Converts an unsigned decimal number exactly. False if it is out of range, or if this C++ library
// cannot do it.
inline bool convert_decimal([[maybe_unused]] const uint8_t* start,
                            [[maybe_unused]] const uint8_t* end, [[maybe_unused]] double* value) {
#if defined(__cpp_lib_to_chars) && !defined(LRCORE_PORTABLE)
    const char* first = reinterpret_cast<const char*>(start);
    return std::from_chars(first, first + (end - start), *value).ec == std::errc();
#else
    return false;
#endif
}
