// Finding a row's distinct features, and adding up their weights as the model stores them.
#pragma once

#include <type_traits>

#include "common/prefetch.h"
#include "text/keys.h"

// Which features a row has had. Each number of `seen` has a bit for each of 32 ids, and above those
// the `stamp` of the row that last set one. Stamps rise, so no bit has to be cleared for a new row.
constexpr uint64_t STAMP_STEP = uint64_t{1} << 32;

// Sets the bit of each id, and keeps only the ids whose bit was clear. Returns their number. There
// must be room for 16 more ids.
inline ptrdiff_t keep_unseen(int32_t* __restrict ids, ptrdiff_t count, uint64_t* __restrict seen,
                             uint64_t stamp) {
    for (ptrdiff_t first = 0; first < count; first += BATCH) {
        alignas(64) uint32_t words[BATCH], bits[BATCH];
        int32_t* some = ids + first;
        const ptrdiff_t n_ids = std::min(count - first, BATCH);
        in_whole_vectors(n_ids, [&](ptrdiff_t i) {
            words[i] = uint32_t(some[i]) / 32, bits[i] = 1u << (some[i] & 31);
        });
        // Ids are dropped later, as a store to a place that depends on a load stalls later loads.
        LRCORE_UNROLL for (ptrdiff_t i = 0; i < n_ids; ++i) {
            const uint64_t before = std::max(seen[words[i]], stamp);
            seen[words[i]] = before | bits[i];
            words[i] = uint32_t(before);
        }
        in_whole_vectors(n_ids, [&](ptrdiff_t i) {
            some[i] |= -int32_t{(words[i] & bits[i]) != 0};
        });
    }
    return keep_below(ids, count, INT32_MAX, ids);
}

// A feature's weights are either a row of `table`, which has all `width` margins, or sparse.
struct StoredWeights {
    bool in_8_bits;  // the numbers are int8, and not double
    ptrdiff_t width;
    const void* table;
    const int32_t* table_rows;  // by feature, or ABSENT. If null, feature i has row i.
    const int64_t* indptr;
    const int32_t* indices;
    const void* entries;
};

// Asks for the first thing that `add_weights` will read of each feature.
inline void prefetch_weights(const StoredWeights& weights, const int32_t* ids, ptrdiff_t count) {
    // As integers, because unknown ids point outside the arrays.
    const auto rows = weights.table_rows ? uintptr_t(weights.table_rows) : uintptr_t(weights.table);
    const ptrdiff_t step = weights.table_rows ? 4 : weights.width * (weights.in_8_bits ? 1 : 8);
    LRCORE_UNROLL for (ptrdiff_t i = 0; i < count; ++i) {
        prefetch_far(reinterpret_cast<const void*>(rows + ids[i] * step));
    }
}

// Stands for an array of values that are all 1.
struct Ones {
    int8_t operator[](ptrdiff_t) const { return 1; }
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

// So many 8-bit numbers add up in 16 bits, which fit four times as many margins in a register.
constexpr ptrdiff_t MOST_ROWS = INT16_MAX / 128;

// Adds up rows from margin `first` on: N margins at a time in a register, then half as many.
template <class Sum, int N = sizeof(Widest) / sizeof(Sum), class Rows, class Values, class Total>
void add_rows(Rows rows, Values values, ptrdiff_t count, ptrdiff_t first, ptrdiff_t width,
              Total* __restrict sums) {
    if constexpr (N > 1) {
#ifdef TEXT_VECTORS
        using Number = std::decay_t<decltype(*rows[0])>;
        using Sums = typename VectorOf<Sum, N * sizeof(Sum)>::type;
        for (; first + N <= width; first += N) {
            Sums block = {};
            LRCORE_UNROLL for (ptrdiff_t i = 0; i < count; ++i) {
                typename VectorOf<Number, N * sizeof(Number)>::type numbers;
                std::memcpy(&numbers, rows[i] + first, sizeof numbers);
                block += __builtin_convertvector(numbers, Sums) * Sum(values[i]);
            }
            Sum totals[N];
            std::memcpy(totals, &block, sizeof block);
            for (int k = 0; k < N; ++k) sums[first + k] += totals[k];
        }
#endif
        add_rows<Sum, N / 2>(rows, values, count, first, width, sums);
    } else {
        for (; first < width; ++first) {
            Sum total = 0;
            for (ptrdiff_t i = 0; i < count; ++i) total += rows[i][first] * values[i];
            sums[first] += total;
        }
    }
}

template <class Rows>
void add_dense(Rows rows, const double* values, ptrdiff_t count, ptrdiff_t width, double* sums) {
    if (values) return add_rows<double>(rows, values, count, 0, width, sums);
    using Sum = std::conditional_t<sizeof(*rows[0]) == 1, int16_t, double>;
    add_rows<Sum>(rows, Ones{}, count, 0, width, sums);
}

// Stands for the addresses of some features' rows, where each feature has one.
template <class Number>
struct RowsOf {
    const Number* table;
    const int32_t* ids;
    ptrdiff_t width;

    const Number* operator[](ptrdiff_t i) const { return table + ids[i] * width; }
};

template <class Number>
void add_to_margins(const StoredWeights& weights, const int32_t* ids, const double* values,
                    ptrdiff_t count, double* __restrict sums) {
    const Number* rows[MOST_ROWS];
    double row_values[MOST_ROWS];
    ptrdiff_t sparse[MOST_ROWS], n_rows = 0, n_sparse = 0;
    const ptrdiff_t width = weights.width;
    for (ptrdiff_t i = 0; i < count; ++i) {
        const ptrdiff_t row = weights.table_rows ? weights.table_rows[ids[i]] : ids[i];
        rows[n_rows] = static_cast<const Number*>(weights.table) + (row < 0 ? 0 : row * width);
        if (values) row_values[n_rows] = values[i];
        sparse[n_sparse] = i;
        n_rows += row >= 0;
        n_sparse += row < 0;
    }
    constexpr ptrdiff_t LINE = 64 / sizeof(Number);
    for (ptrdiff_t at = 0; at < std::min(width, 4 * LINE); at += LINE) {
        for (ptrdiff_t i = 0; i < n_rows; ++i) prefetch(rows[i] + at);
    }
    const Number* entries = static_cast<const Number*>(weights.entries);
    for (ptrdiff_t i = 0; i < n_sparse; ++i) {
        prefetch(entries + weights.indptr[ids[sparse[i]]]);
        prefetch(weights.indices + weights.indptr[ids[sparse[i]]]);
    }
    add_dense(rows, values ? row_values : nullptr, n_rows, width, sums);
    for (ptrdiff_t i = 0; i < n_sparse; ++i) {
        const double value = values ? values[sparse[i]] : 1;
        const int64_t* bounds = weights.indptr + ids[sparse[i]];
        for (ptrdiff_t at = bounds[0]; at < bounds[1]; ++at) {
            sums[weights.indices[at]] += entries[at] * value;
        }
    }
}

template <class Number>
void add_numbers(const StoredWeights& weights, const int32_t* ids, const double* values,
                 ptrdiff_t count, double* sums) {
    const Number* numbers = static_cast<const Number*>(weights.table);
    const ptrdiff_t width = weights.width;
    if (width == 1 && !weights.table_rows) {
        *sums += values ? add_to_one_margin(numbers, ids, values, count)
                        : double(add_to_one_margin(numbers, ids, Ones{}, count));
        return;
    }
    for (ptrdiff_t first = 0; first < count; first += MOST_ROWS) {
        const ptrdiff_t n_ids = std::min(count - first, MOST_ROWS);
        const double* own = values ? values + first : values;
        // A narrow row is read sooner than its address is listed and asked for.
        if (!weights.table_rows && width * sizeof(Number) <= sizeof(Bytes16)) {
            add_dense(RowsOf<Number>{numbers, ids + first, width}, own, n_ids, width, sums);
        } else {
            add_to_margins<Number>(weights, ids + first, own, n_ids, sums);
        }
    }
}

// Adds to `sums` the stored numbers of some features, each times its value. `values` is null if
// they are all 1.
inline void add_weights(const StoredWeights* weights, const int32_t* ids, const double* values,
                        ptrdiff_t count, double* sums) {
    if (weights->in_8_bits) return add_numbers<int8_t>(*weights, ids, values, count, sums);
    add_numbers<double>(*weights, ids, values, count, sums);
}
