// Adding up the weights of a row's features, in the form in which the model stores them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "common/prefetch.h"
#include "text/bits.h"

// A row for each feature. Without `indptr`, each row has all `width` margins.
struct StoredWeights {
    const void* numbers;
    bool in_8_bits;  // int8, and not double
    const int64_t* indptr;
    const int32_t* indices;
    ptrdiff_t width;
};

// Asks for the first thing that `add_weights` will read of each feature, and for its stamp.
inline void prefetch_features(const StoredWeights& weights, const uint16_t* stamps,
                              const int32_t* ids, ptrdiff_t count) {
    const auto rows = weights.indptr ? uintptr_t(weights.indptr) : uintptr_t(weights.numbers);
    const ptrdiff_t step = weights.indptr ? 8 : weights.width * (weights.in_8_bits ? 1 : 8);
    // As integers, because unknown ids point outside the arrays.
    LRCORE_UNROLL for (ptrdiff_t i = 0; i < count; ++i) {
        prefetch(reinterpret_cast<const void*>(uintptr_t(stamps) + ids[i] * sizeof *stamps));
        prefetch(reinterpret_cast<const void*>(rows + ids[i] * step));
    }
}

// Stamps the ids, and lists those that did not have this stamp. Returns their number. Ids that
// are not below `unknown` share its stamp.
inline ptrdiff_t list_fresh(const int32_t* ids, ptrdiff_t count, uint32_t unknown,
                            uint16_t* stamps, uint16_t stamp, int32_t* fresh) {
    ptrdiff_t n_fresh = 0;
    LRCORE_UNROLL for (ptrdiff_t i = 0; i < count; ++i) {
        const uint32_t feature = std::min(uint32_t(ids[i]), unknown);
        fresh[n_fresh] = feature;
        n_fresh += stamps[feature] != stamp;
        stamps[feature] = stamp;
    }
    return n_fresh;
}

// Stands for an array of values that are all 1.
struct Ones {
    int operator[](ptrdiff_t) const { return 1; }
};

template <class Number, class Values>
auto add_to_one_margin(const Number* numbers, const int32_t* ids, Values values, ptrdiff_t count) {
    // Two sums, so that each addition need not wait for the last.
    decltype(numbers[0] * values[0] + int64_t{}) even = 0, odd = 0;
    ptrdiff_t i = 0;
    LRCORE_UNROLL for (; i + 1 < count; i += 2) {
        even += numbers[ids[i]] * values[i];
        odd += numbers[ids[i + 1]] * values[i + 1];
    }
    return even + odd + (i < count ? numbers[ids[i]] * values[i] : 0);
}

template <class Number, class Values, class Sum>
void add_to_margins(const StoredWeights& weights, const int32_t* ids, Values values,
                    ptrdiff_t count, Sum* __restrict sums) {
    const Number* __restrict numbers = static_cast<const Number*>(weights.numbers);
    const int64_t* indptr = weights.indptr;
    const int32_t* indices = weights.indices;
    const ptrdiff_t width = weights.width;
    for (ptrdiff_t i = 0; i < count; ++i) {
        prefetch(numbers + (indptr ? indptr[ids[i]] : ids[i] * width));
        if (indptr) prefetch(indices + indptr[ids[i]]);
    }
    for (ptrdiff_t i = 0; i < count; ++i) {
        const auto value = values[i];
        const ptrdiff_t first = indptr ? indptr[ids[i]] : ids[i] * width;
        const ptrdiff_t last = indptr ? indptr[ids[i] + 1] : first + width;
        if (!indptr) {
            for (ptrdiff_t k = 0; k < width; ++k) sums[k] += numbers[first + k] * value;
        } else {
            for (ptrdiff_t at = first; at < last; ++at) sums[indices[at]] += numbers[at] * value;
        }
    }
}

template <class Number, class Values>
void add_numbers(const StoredWeights& weights, const int32_t* ids, Values values, ptrdiff_t count,
                 double* sums) {
    if (weights.width == 1 && !weights.indptr) {
        *sums += add_to_one_margin(static_cast<const Number*>(weights.numbers), ids, values, count);
    } else {
        add_to_margins<Number>(weights, ids, values, count, sums);
    }
}

// Adds to `sums` the stored numbers of some features, each times its value. `values` is null if
// they are all 1. `scratch` has room for `width` integers.
inline void add_weights(const StoredWeights& weights, const int32_t* ids, const double* values,
                        ptrdiff_t count, double* sums, int16_t* scratch) {
    if (!weights.in_8_bits) {
        if (values) return add_numbers<double>(weights, ids, values, count, sums);
        return add_numbers<double>(weights, ids, Ones{}, count, sums);
    }
    if (values) return add_numbers<int8_t>(weights, ids, values, count, sums);
    if (weights.width == 1) return add_numbers<int8_t>(weights, ids, Ones{}, count, sums);
    // Narrow sums fit four times as many margins in a vector register.
    constexpr ptrdiff_t NO_OVERFLOW = INT16_MAX / 128;
    for (ptrdiff_t first = 0; first < count; first += NO_OVERFLOW) {
        std::fill_n(scratch, weights.width, 0);
        const ptrdiff_t n_ids = std::min(count - first, NO_OVERFLOW);
        add_to_margins<int8_t>(weights, ids + first, Ones{}, n_ids, scratch);
        for (ptrdiff_t k = 0; k < weights.width; ++k) sums[k] += scratch[k];
    }
}
