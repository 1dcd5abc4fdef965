// Products with the rows of a sparse matrix, for every way that rows are stored.
#pragma once

#include <algorithm>
#include <cstdint>

#include "common/lanes.h"

namespace lrcore {

// A view of CSR arrays. No row has a column twice, except in gradient descent, which squares no
// values.
struct Rows {
    const int64_t* indptr;
    const void* indices;
    const double* values;  // null when all are 1
    bool narrow;           // whether the indices are uint16 rather than int32
};

namespace {

template <class Index, bool VALUED>
struct Entries {
    static constexpr bool HAS_VALUES = VALUED;
    const Index* index;
    const double* values;

    LRCORE_INLINE double value(int64_t k) const { return VALUED ? values[k] : 1.0; }

    // Safe past the end of the arrays.
    LRCORE_INLINE void prefetch([[maybe_unused]] int64_t k) const {
#if defined(__GNUC__)
        __builtin_prefetch((const void*)(uintptr_t(index) + k * sizeof(Index)), 0, 2);
        if (VALUED) __builtin_prefetch((const void*)(uintptr_t(values) + k * sizeof(double)), 0, 2);
#endif
    }
};

// Call `visit` with the entries in their real types, so that its loops are compiled for each.
template <class Visit>
LRCORE_INLINE auto with_entries(const Rows& rows, Visit visit) {
    const auto* narrow = static_cast<const uint16_t*>(rows.indices);
    const auto* wide = static_cast<const int32_t*>(rows.indices);
    if (rows.values) {
        return rows.narrow ? visit(Entries<uint16_t, true>{narrow, rows.values})
                           : visit(Entries<int32_t, true>{wide, rows.values});
    }
    return rows.narrow ? visit(Entries<uint16_t, false>{narrow, nullptr})
                       : visit(Entries<int32_t, false>{wide, nullptr});
}

// Left alone, GCC vectorises sums over entries by moving numbers one at a time in and out of
// registers, which takes half as long again as the plain loop.
LRCORE_INLINE void keep_loop_plain() {
#if defined(__GNUC__)
    __asm__("");
#endif
}

// The sum of value * weights[column] over entries k to end. A column's lanes are `stride` apart.
template <class T, int N, class E>
LRCORE_INLINE Lanes<T, N> gather(E entries, int64_t k, int64_t end, const T* weights,
                                 int64_t stride) {
    auto term = [&](int64_t at) {
        return Lanes<T, N>::load(weights + entries.index[at] * stride) * T(entries.value(at));
    };
    // Two sums of pairs, so that an addition need not wait for the one before.
    Lanes<T, N> even{}, odd{};
    for (; k + 4 <= end; k += 4) {
        even = even + (term(k) + term(k + 1));
        odd = odd + (term(k + 2) + term(k + 3));
    }
    for (; k < end; k++) even = even + term(k);
    return even + odd;
}

// target[column] += value ** POWER * scale over entries k to end.
// If `ahead` is not 0, the entries that much further on are fetched meanwhile.
template <int POWER = 1, class T, int N, class E>
LRCORE_INLINE void scatter(E entries, int64_t k, int64_t end, Lanes<T, N> scale, T* target,
                           int64_t stride, int64_t ahead = 0) {
    auto add = [&](int64_t at) {
        T* place = target + entries.index[at] * stride;
        T value = T(entries.value(at));
        (Lanes<T, N>::load(place) + (POWER == 2 ? scale * value : scale) * value).store(place);
    };
    for (; k + 4 <= end; k += 4) {
        if (ahead) entries.prefetch(k + ahead);
        add(k), add(k + 1), add(k + 2), add(k + 3);
    }
    for (; k < end; k++) add(k);
}

// One row at a time.

template <class T, int N>
LRCORE_INLINE Lanes<T, N> lanes_dot(const Rows& rows, int64_t row, const T* weights,
                                    int64_t stride = N) {
    return with_entries(rows, [&](auto entries) {
        return gather<T, N>(entries, rows.indptr[row], rows.indptr[row + 1], weights, stride);
    });
}

template <class T, int N>
LRCORE_INLINE void lanes_add(const Rows& rows, int64_t row, Lanes<T, N> scale, T* target,
                             int64_t stride = N) {
    with_entries(rows, [&](auto entries) {
        scatter(entries, rows.indptr[row], rows.indptr[row + 1], scale, target, stride);
    });
}

LRCORE_INLINE double row_dot(const Rows& rows, int64_t row, const double* weights) {
    return lanes_dot<double, 1>(rows, row, weights).all;
}

LRCORE_INLINE void row_add(const Rows& rows, int64_t row, double scale, double* target) {
    lanes_add<double, 1>(rows, row, {scale}, target);
}

// target[column] += scale * value * factors[column]
inline void row_add_weighted(const Rows& rows, int64_t row, double scale, const double* factors,
                             double* target) {
    with_entries(rows, [&](auto entries) {
        for (int64_t k = rows.indptr[row], end = rows.indptr[row + 1]; k < end; k++) {
            target[entries.index[k]] += scale * entries.value(k) * factors[entries.index[k]];
        }
    });
}

inline double row_square(const Rows& rows, int64_t row) {
    int64_t k = rows.indptr[row], end = rows.indptr[row + 1];
    if (!rows.values) return double(end - k);
    double sum = 0;
    for (; k < end; k++) sum += rows.values[k] * rows.values[k];
    return sum;
}

// A run of rows at a time, with any number of lanes.

// Cut `width` lanes into groups of up to 8 and call visit(group size, first lane, stride).
// Sizes arrive as types, and so does the stride of a lone group, to be compiled as constants.
template <int N = 1, class Visit>
LRCORE_INLINE void with_groups(int64_t width, Visit visit) {
    constexpr std::integral_constant<int, N> size;
    if constexpr (N == 8) {
        int64_t lane = 0;
        for (; lane + 8 <= width; lane += 8) visit(size, lane, width);
        for (; lane + 2 <= width; lane += 2) visit(std::integral_constant<int, 2>{}, lane, width);
        if (lane < width) visit(std::integral_constant<int, 1>{}, lane, width);
    } else if (width == N) {
        visit(size, 0, size);
    } else {
        with_groups<N + 1>(width, visit);
    }
}

// out[row - first] = rows[row] . weights
inline void rows_dot(const Rows& rows, int64_t first, int64_t last, const double* weights,
                     int64_t width, double* out) {
    const int64_t* indptr = rows.indptr;
    with_entries(rows, [=](auto entries) {
        with_groups(width, [=](auto size, int64_t lane, auto stride) {
            for (int64_t row = first; row < last; row++) {
                gather<double, decltype(size)::value>(entries, indptr[row], indptr[row + 1],
                                                      weights + lane, stride)
                    .store(out + (row - first) * stride + lane);
            }
        });
    });
}

template <int POWER, class E>
void rows_scatter(E entries, const int64_t* indptr, int64_t first, int64_t last,
                  const double* scales, int64_t width, double* target) {
    // These rows were mostly just read for their margins, so memory is free to bring the next.
    int64_t ahead = 1 + std::min<int64_t>(indptr[last] - indptr[first], 16384);
    with_groups(width, [=](auto size, int64_t lane, auto stride) {
        using Group = Lanes<double, decltype(size)::value>;
        for (int64_t row = first; row < last; row++) {
            Group scale = Group::load(scales + (row - first) * stride + lane);
            scatter<POWER>(entries, indptr[row], indptr[row + 1], scale, target + lane, stride,
                           ahead);
        }
    });
}

// target += rows[row] * scales[row - first], with the values or with their squares.
inline void rows_add(const Rows& rows, int64_t first, int64_t last, const double* scales,
                     int64_t width, double* target, bool squared) {
    with_entries(rows, [=](auto entries) {
        using E = decltype(entries);
        constexpr int SQUARE = E::HAS_VALUES ? 2 : 1;
        (squared ? rows_scatter<SQUARE, E> : rows_scatter<1, E>)(entries, rows.indptr, first, last,
                                                                 scales, width, target);
    });
}

}  // namespace
}  // namespace lrcore
