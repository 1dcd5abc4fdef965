// Bit tricks for the text kernels. Each has a plain version, which LRCORE_PORTABLE selects on any
// compiler so that it can be tested.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#if !defined(LRCORE_PORTABLE) && defined(__GNUC__) && defined(__SIZEOF_INT128__)
#define TEXT_BUILTINS
#endif
#if defined(TEXT_BUILTINS) && defined(__SSE2__)
#define TEXT_VECTORS
#include <immintrin.h>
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

// For a loop of a few independent steps. Left as a loop, it becomes vector instructions.
#if defined(__GNUC__) && !defined(__clang__)
#define LRCORE_AS_VECTOR _Pragma("GCC ivdep") _Pragma("GCC unroll 1")
#else
#define LRCORE_AS_VECTOR
#endif

// Prefetches into the second level of the cache only, which can wait for more lines at once.
inline void prefetch_far([[maybe_unused]] const void* address) {
#ifdef __GNUC__
    __builtin_prefetch(address, 0, 2);
#endif
}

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
constexpr uint64_t GOLDEN = 0x9E3779B97F4A7C15;  // an odd number whose bits have no pattern

// A mask of the lowest bytes. Their number may be under 0 or over 8.
constexpr uint64_t low_bytes(ptrdiff_t count) {
    return count >= 8 ? ~uint64_t{0} : count <= 0 ? 0 : (uint64_t{1} << 8 * count) - 1;
}

// The number of set bits, in steps that all kinds of vector have.
inline uint32_t count_by_halves(uint32_t bits) {
    bits -= bits >> 1 & 0x55555555;
    bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
    bits = (bits + (bits >> 4)) & 0x0F0F0F0F;
    bits += bits >> 8;
    return (bits + (bits >> 16)) & 63;
}

inline int count_bits(uint64_t bits) {
#if defined(TEXT_VECTORS) && (defined(__POPCNT__) || defined(__aarch64__))
    return __builtin_popcountll(bits);
#else
    return count_by_halves(uint32_t(bits)) + count_by_halves(uint32_t(bits >> 32));
#endif
}

#ifdef TEXT_BUILTINS

// The position of the lowest set bit. There must be one.
inline unsigned lowest_bit(uint64_t bits) { return __builtin_ctzll(bits); }

// The upper half of the 128-bit product.
inline uint64_t high_product(uint64_t a, uint64_t b) {
    return static_cast<uint64_t>(static_cast<unsigned __int128>(a) * b >> 64);
}

// The two halves of the 128-bit product, folded together.
inline uint64_t mix(uint64_t a, uint64_t b) {
    const unsigned __int128 product = static_cast<unsigned __int128>(a) * b;
    return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

#else

inline unsigned lowest_bit(uint64_t bits) { return count_bits(~bits & (bits - 1)); }

inline uint64_t high_product(uint64_t a, uint64_t b) {
    const uint64_t half = 0xFFFFFFFF;
    const uint64_t middle = (a >> 32) * (b & half) + ((a & half) * (b & half) >> 32);
    const uint64_t carry = ((middle & half) + (a & half) * (b >> 32)) >> 32;
    return (a >> 32) * (b >> 32) + (middle >> 32) + carry;
}

inline uint64_t mix(uint64_t a, uint64_t b) { return (a * b) ^ high_product(a, b); }

#endif

// Like `lowest_bit`, but if there is none it returns some number up to 64.
inline uint64_t any_lowest_bit(uint64_t bits) {
#if defined(TEXT_VECTORS) && defined(__BMI__)
    return _tzcnt_u64(bits);
#else
    return lowest_bit(bits | uint64_t{1} << 63);
#endif
}

// A vector of bytes, and the few things done to all of them at once. A comparison marks a byte by
// setting its high bit, and bytes from 0x80 up are within no range.
#ifdef TEXT_VECTORS

template <class T, int N>
struct VectorOf {
    typedef T type __attribute__((vector_size(N)));
};

// The compiler turns these into SSE2, AVX2, AVX-512 or NEON. Only `high_bits` is written for each.
template <int N>
struct Bytes {
    using Unsigned = typename VectorOf<uint8_t, N>::type;
    using Signed = typename VectorOf<int8_t, N>::type;
    Unsigned bytes;

    static Bytes load(const uint8_t* from) {
        Bytes loaded;
        std::memcpy(&loaded.bytes, from, N);
        return loaded;
    }
    void store(uint8_t* to) const { std::memcpy(to, &bytes, N); }
    Bytes operator|(Bytes other) const { return {bytes | other.bytes}; }
    Bytes equal(uint8_t byte) const { return {Unsigned(bytes == byte)}; }
    Bytes within(uint8_t low, uint8_t high) const {
        return {Unsigned(Signed(bytes + uint8_t(127 - high)) > int8_t(126 - high + low))};
    }
    Bytes lower() const { return {bytes | (within('A', 'Z').bytes & 0x20)}; }
    uint64_t high_bits() const {
#ifdef __SSE2__
        if constexpr (N == 64) {
            return _mm512_movepi8_mask(__m512i(bytes));
        } else if constexpr (N == 32) {
            return uint32_t(_mm256_movemask_epi8(__m256i(bytes)));
        } else {
            return uint32_t(_mm_movemask_epi8(__m128i(bytes)));
        }
#else
        const Unsigned places = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
        const uint8x16_t bits = uint8x16_t(Unsigned(Signed(bytes) >> 7) & places);
        // Each byte of the upper half goes beside its twin, so that one sum gives both masks.
        return vaddvq_u16(vreinterpretq_u16_u8(vzip1q_u8(bits, vextq_u8(bits, bits, 8))));
#endif
    }
};

using Bytes16 = Bytes<16>;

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

#if defined(TEXT_VECTORS) && defined(__AVX2__)
#define TEXT_AVX2  // or wider
#endif
#if defined(TEXT_AVX2) && defined(__AVX512BW__)
#define TEXT_AVX512
using Widest = Bytes<64>;
#elif defined(TEXT_AVX2)
using Widest = Bytes<32>;
#else
using Widest = Bytes16;
#endif

// Copies 16 bytes with A to Z lower-cased. Returns how many of them, from the first, are ASCII.
inline int lower_ascii16(const uint8_t* from, uint8_t* to) {
    const Bytes16 bytes = Bytes16::load(from);
    bytes.lower().store(to);
    return lowest_bit(bytes.high_bits() | 1 << 16);
}

// One bit for each of 64 bytes, set for those that `mark` marks.
template <class Mark>
inline uint64_t marks64(const uint8_t* text, Mark mark) {
    uint64_t marks = 0;
    for (size_t at = 0; at < 64; at += sizeof(Widest)) {
        marks |= mark(Widest::load(text + at)).high_bits() << at;
    }
    return marks;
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

// `list_bits` writes `base + position` for each set bit, and returns their number. It fills up to
// 24 entries even if there are fewer bits: fixed work is cheaper than a mispredicted branch.
//
// `keep_below` copies the ids that are from 0 to `limit - 1`, perhaps in place, and returns their
// number. `out` must have room for all of them, in whole vectors of 16.
#ifdef TEXT_AVX512

inline int list_bits(uint64_t bits, int, const uint8_t* base, const uint8_t** out) {
    // Plane b has the positions whose binary digit b is 1. So this spells them digit by digit.
    constexpr uint64_t PLANES[] = {0xAAAAAAAAAAAAAAAA, 0xCCCCCCCCCCCCCCCC, 0xF0F0F0F0F0F0F0F0,
                                   0xFF00FF00FF00FF00, 0xFFFF0000FFFF0000, 0xFFFFFFFF00000000};
    __m512i sums = _mm512_setzero_si512();
    for (int b = 0; b < 6; ++b) {
        const __m512i digit = _mm512_set1_epi8(char(1 << b));
        sums = _mm512_mask_add_epi8(sums, _pext_u64(PLANES[b], bits), sums, digit);
    }
    alignas(64) uint8_t positions[64];
    _mm512_store_si512(positions, sums);
    const auto list_eight = [&](int first) {
        const __m512i wide = _mm512_cvtepu8_epi64(_mm_loadu_si64(positions + first));
        _mm512_storeu_si512(out + first, wide + _mm512_set1_epi64(int64_t(base)));
    };
    const int count = count_bits(bits);
    for (int first = 0; first < 24; first += 8) list_eight(first);
    for (int first = 24; first < count; first += 8) list_eight(first);
    return count;
}

inline ptrdiff_t keep_below(const int32_t* ids, ptrdiff_t count, uint32_t limit, int32_t* out) {
    ptrdiff_t n_kept = 0;
    for (ptrdiff_t i = 0; i < count; i += 16) {
        const __mmask16 inside = _bzhi_u32(0xFFFF, std::min<ptrdiff_t>(count - i, 16));
        const __m512i some = _mm512_maskz_loadu_epi32(inside, ids + i);
        const __mmask16 kept = _mm512_mask_cmplt_epu32_mask(inside, some, _mm512_set1_epi32(limit));
        // Later loads would have to wait for a masked store to reach the cache.
        _mm512_storeu_si512(out + n_kept, _mm512_maskz_compress_epi32(kept, some));
        n_kept += count_bits(kept);
    }
    return n_kept;
}

#else

inline int list_bits(uint64_t bits, int usual, const uint8_t* base, const uint8_t** out) {
    const int count = count_bits(bits);
    const auto list = [&](int how_many) {
        for (int i = 0; i < how_many; ++i, bits &= bits - 1) *out++ = base + any_lowest_bit(bits);
    };
    list(usual);
    while (bits) list(4);
    return count;
}

// For each byte, the positions of its set bits, as a byte each.
constexpr auto SET_BITS = [] {
    std::array<uint64_t, 256> positions{};
    for (int byte = 0; byte < 256; ++byte) {
        for (int bit = 7; bit >= 0; --bit) {
            if (byte >> bit & 1) positions[byte] = positions[byte] << 8 | bit;
        }
    }
    return positions;
}();

inline ptrdiff_t keep_below(const int32_t* ids, ptrdiff_t count, uint32_t limit, int32_t* out) {
    ptrdiff_t n_kept = 0, i = 0;
#ifdef TEXT_AVX2
    for (; i + 8 <= count; i += 8) {
        VectorOf<uint32_t, 32>::type some;
        std::memcpy(&some, ids + i, sizeof some);
        const int kept = _mm256_movemask_ps(__m256(some < limit));
        const __m256i order = _mm256_cvtepu8_epi32(_mm_loadu_si64(&SET_BITS[kept]));
        const __m256i packed = _mm256_permutevar8x32_epi32(__m256i(some), order);
        std::memcpy(out + n_kept, &packed, sizeof packed);
        n_kept += count_bits(kept);
    }
#endif
    LRCORE_UNROLL for (; i < count; ++i) {
        const int32_t id = ids[i];
        out[n_kept] = id;
        n_kept += uint32_t(id) < limit;
    }
    return n_kept;
}

#endif
