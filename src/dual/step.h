// One step of dual coordinate descent, in float32, written once for a number or a register of them.
//
// A row's dual variable is its `share` in (0, 1). At the optimum that is the probability which the
// model gives to the row's wrong class. It is kept beside its logit, so that no step needs a log.
#pragma once

#include <cstdint>
#include <cstring>

#include "common/lanes.h"

namespace lrcore {
namespace {

template <class To, class From>
LRCORE_INLINE To bits_as(From from) {
    static_assert(sizeof(To) == sizeof(From));
    To to;
    std::memcpy(&to, &from, sizeof to);
    return to;
}

template <class V>
LRCORE_INLINE V load(const float* source) {
    V value;
    std::memcpy(&value, source, sizeof value);
    return value;
}

template <class V>
LRCORE_INLINE void store(V value, float* target) {
    std::memcpy(target, &value, sizeof value);
}

template <class V>
LRCORE_INLINE V larger(V a, V b) {
    return a > b ? a : b;
}

template <class V>
LRCORE_INLINE V smaller(V a, V b) {
    return a < b ? a : b;
}

// `value`, negated in the lanes where `sign` is negative or -0.
template <class V>
LRCORE_INLINE V times_sign(V value, V sign) {
    using Bits = typename Register<uint32_t, sizeof(V) / sizeof(float)>::type;
    return bits_as<V>(bits_as<Bits>(value) ^ (bits_as<Bits>(sign) & 0x80000000u));
}

// Whether a comparison held in any lane.
template <class Mask>
LRCORE_INLINE bool any(Mask mask) {
    if constexpr (sizeof(Mask) < 8) {
        return mask;
    } else {
        uint64_t words[sizeof(Mask) / 8], joined = 0;
        std::memcpy(words, &mask, sizeof mask);
        for (uint64_t word : words) joined |= word;
        return joined != 0;
    }
}

// Shares stay this far from 0, where their products would be denormal and slow.
constexpr float LOGIT_LIMIT = 36;

// 1 / (1 + exp(-logit)), to float32 accuracy.
template <class V>
LRCORE_INLINE V share_of(V logit) {
    using Bits = typename Register<uint32_t, sizeof(V) / sizeof(float)>::type;
    // Adding 1.5 * 2^23 rounds to an integer n and leaves it in the low bits.
    constexpr float ROUNDER = 12582912.f;
    V x = smaller(larger(logit, V{} - LOGIT_LIMIT), V{} + LOGIT_LIMIT) * -1.44269504f;
    V shifted = x + ROUNDER;
    V r = x - (shifted - ROUNDER);
    // 2^r for |r| <= 1/2, in pairs of terms that run side by side.
    V r2 = r * r;
    V high = (0.0096180567f + r * 0.0013400428f) + r2 * 0.00015461445f;
    V power = (1.f + r * 0.69314721f) + r2 * ((0.24022651f + r * 0.055503272f) + r2 * high);
    V two_to_n = bits_as<V>((bits_as<Bits>(shifted) + 127) << 23);
    return 1.f / (1.f + power * two_to_n);
}

template <class V>
struct Coordinate {
    V logit, share;
};

// Move towards the root of  logit + margin + stiffness * (share - old share),  which is the best
// value of this coordinate. `margin` is signed so that positive means correct.
//
// One Newton step nearly always removes enough of the residual. The function is convex below a
// logit of 0 and concave above it, so further steps converge as long as they stop there on the way.
template <class V>
LRCORE_INLINE Coordinate<V> improve(Coordinate<V> old, V margin, V stiffness) {
    constexpr int MOST_STEPS = 40;
    auto slope = [&](V share) { return 1.f + stiffness * share * (1.f - share); };
    V residual = old.logit + margin;
    V rounding = 1e-3f + 1e-6f * stiffness * old.share;
    V allowed = smaller(0.0625f * residual * residual, V{} + 0.25f) + rounding * rounding;

    V logit = old.logit - residual * (1.f / slope(old.share));
    V share = share_of(logit);
    for (int step = 1; step < MOST_STEPS; step++) {
        residual = logit + margin + stiffness * (share - old.share);
        if (!any(residual * residual > allowed)) break;
        V next = logit - residual / slope(share);
        logit = next * logit < 0.f ? V{} : next;
        share = share_of(logit);
    }
    return {logit, share};
}

}  // namespace
}  // namespace lrcore
