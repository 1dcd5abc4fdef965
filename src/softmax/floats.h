// The widest register of float32, with the arithmetic that a step needs.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "common/lanes.h"

namespace lrcore {
namespace {

constexpr int LANES = register_lanes<float>(16);
using Floats = Register<float, LANES>::type;
using Bits = Register<uint32_t, LANES>::type;

// The margin of a class that is not there, or of a lane that only fills a register.
constexpr float ABSENT = -1e6f;

template <class To, class From>
LRCORE_INLINE To bits_as(From from) {
    static_assert(sizeof(To) == sizeof(From));
    To to;
    std::memcpy(&to, &from, sizeof to);
    return to;
}

LRCORE_INLINE Floats load(const float* source) { return Lanes<float, LANES>::load(source).all; }
LRCORE_INLINE void store(Floats lanes, float* target) { Lanes<float, LANES>{lanes}.store(target); }
LRCORE_INLINE Floats each(float value) { return value - Floats{}; }
LRCORE_INLINE Floats larger(Floats a, Floats b) { return a > b ? a : b; }
LRCORE_INLINE Floats smaller(Floats a, Floats b) { return a < b ? a : b; }

// N float32 numbers, as T.
template <class T, int N>
LRCORE_INLINE Lanes<T, N> widened(const float* source) {
    if constexpr (std::is_same_v<T, float>) {
        return Lanes<T, N>::load(source);
    } else if constexpr (N == 1) {
        return {*source};
    } else {
        using Wide = typename Register<T, N>::type;
        return {__builtin_convertvector(Lanes<float, N>::load(source).all, Wide)};
    }
}

// Adding 1.5 * 2^23 rounds to an integer and leaves it in the low bits.
constexpr float ROUNDER = 12582912.f;
constexpr float LOG_OF_TWO = 0.69314718f;

// exp(x) for x from -87 to 88.
LRCORE_INLINE Floats exp_of(Floats x) {
    Floats shifted = x * (1 / LOG_OF_TWO) + ROUNDER;
    Floats r = x * (1 / LOG_OF_TWO) - (shifted - ROUNDER), r2 = r * r;
    // 2^r for |r| <= 1/2, in pairs of terms that run side by side.
    Floats high = (0.0096180567f + r * 0.0013400428f) + r2 * 0.00015461445f;
    Floats power = (1.f + r * 0.69314721f) + r2 * ((0.24022651f + r * 0.055503272f) + r2 * high);
    return bits_as<Floats>(bits_as<Bits>(power) + (bits_as<Bits>(shifted) << 23));
}

// x = 2^exponent * fraction, with the fraction from sqrt(1/2) to sqrt(2).
struct Split {
    Floats exponent, fraction;
};

LRCORE_INLINE Split split(Floats x) {
    constexpr uint32_t ROOT_HALF = 0x3f3504f3, ONE = 0x3f800000, ROUNDER_BITS = 0x4b400000;
    Bits moved = bits_as<Bits>(x) + (ONE - ROOT_HALF);
    return {bits_as<Floats>((moved >> 23) + ROUNDER_BITS) - (ROUNDER + 127),
            bits_as<Floats>((moved & 0x7fffff) + ROOT_HALF)};
}

// log(x) for normal x > 0, as 2 atanh(s).
LRCORE_INLINE Floats log_of(Floats x) {
    auto [exponent, fraction] = split(x);
    Floats s = (fraction - 1.f) / (fraction + 1.f), s2 = s * s;
    return exponent * LOG_OF_TWO + s * (2.f + s2 * (2.f / 3 + s2 * (2.f / 5 + s2 * (2.f / 7))));
}

// At least log(x), and at most 0.07 more.
LRCORE_INLINE Floats log_ceiling(Floats x) {
    auto [exponent, fraction] = split(x);
    return exponent * LOG_OF_TWO + (fraction - 1.f);
}

}  // namespace
}  // namespace lrcore
