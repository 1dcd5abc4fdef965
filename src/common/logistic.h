// exp, log1p and the logistic functions, free of branches and calls so that loops vectorise.
// Each is accurate to a few units in the last place.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#include "common/lanes.h"

namespace lrcore {
namespace {

constexpr double LN2 = 0.6931471805599453;

// c0 + c1 x + c2 x^2 + ...
template <class... Rest>
LRCORE_INLINE double polynomial(double x, double c0, Rest... rest) {
    if constexpr (sizeof...(rest) == 0) {
        return c0;
    } else {
        return c0 + x * polynomial(x, rest...);
    }
}

// exp(x) for x <= 0. Results too small for a normal double are 0.
LRCORE_INLINE double exp_negative(double x) {
    // Adding 1.5 * 2^52 rounds to an integer n and leaves it in the low bits.
    constexpr double ROUNDER = 6755399441055744.0;
    constexpr double LN2_HIGH = 0.6931471803691238, LN2_LOW = 1.9082149292705877e-10;
    double shifted = x * (1 / LN2) + ROUNDER;
    double n = shifted - ROUNDER;
    double r = (x - n * LN2_HIGH) - n * LN2_LOW;

    // Taylor's series for |r| <= ln(2) / 2, in even and odd halves that run side by side.
    double r2 = r * r;
    double even = polynomial(r2, 1. / 2, 1. / 24, 1. / 720, 1. / 40320, 1. / 3628800,
                             1. / 479001600);
    double odd = polynomial(r2, 1. / 6, 1. / 120, 1. / 5040, 1. / 362880, 1. / 39916800);
    double series = 1 + (r + r2 * (even + r * odd));

    uint64_t bits;
    std::memcpy(&bits, &shifted, sizeof bits);
    bits = (bits + 1023) << 52;
    double two_to_n;
    std::memcpy(&two_to_n, &bits, sizeof bits);
    return x < -708 ? 0.0 : series * two_to_n;
}

// log(1 + x) for 0 <= x <= 1, as 2 atanh(s), of half the argument when that is nearer to 1.
LRCORE_INLINE double log1p_unit(double x) {
    bool halve = x > 0.41421356237309503;
    double s = (x - (halve ? 1.0 : 0.0)) / (x + (halve ? 3.0 : 2.0));
    double series = polynomial(s * s, 2., 2. / 3, 2. / 5, 2. / 7, 2. / 9, 2. / 11, 2. / 13, 2. / 15,
                               2. / 17, 2. / 19);
    return s * series + (halve ? LN2 : 0.0);
}

LRCORE_INLINE double sigmoid(double z) {
    double small = exp_negative(-std::fabs(z));
    return (z >= 0 ? 1.0 : small) / (1 + small);
}

// log(1 + exp(z))
LRCORE_INLINE double softplus(double z) {
    return (z > 0 ? z : 0.0) + log1p_unit(exp_negative(-std::fabs(z)));
}

}  // namespace
}  // namespace lrcore
