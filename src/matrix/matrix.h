// The loops of layout.pxi that are compiled for each way that rows are stored.
#pragma once

#include <algorithm>
#include <cstdint>

#include "common/prefetch.h"
#include "common/rows.h"

namespace lrcore {
namespace {

// The squared length of a row whose columns are scaled.
inline double scaled_square(const Rows& rows, int64_t row, const double* column_scale) {
    return with_entries(rows, [&](auto entries) {
        auto term = [&](int64_t at) {
            double value = entries.value(at) * column_scale[entries.index[at]];
            return value * value;
        };
        double even = 0, odd = 0;
        int64_t k = rows.indptr[row], end = rows.indptr[row + 1];
        for (; k + 4 <= end; k += 4) {
            keep_loop_plain();
            even += term(k) + term(k + 1);
            odd += term(k + 2) + term(k + 3);
        }
        for (; k < end; k++) even += term(k);
        return even + odd;
    });
}

// Copy a row of 32-bit indices to row `place` of `kept` and, if `has_others`, of `others`.
//
// Each entry is written to both, and only the one that it belongs to advances, which needs no
// branch. A full row is written to no more, because the next may belong to another thread.
inline void split_row(const Rows& rows, int64_t row, int64_t n_entries, const int32_t* columns,
                      const Rows& kept, const Rows& others, int64_t place, bool has_others) {
    constexpr int64_t AHEAD = 64;
    const auto* index = static_cast<const int32_t*>(rows.indices);
    const double* values = rows.values;
    auto* other_index = static_cast<int32_t*>(const_cast<void*>(others.indices));
    auto* other_values = const_cast<double*>(others.values);
    int64_t k = rows.indptr[row], at = kept.indptr[place], end = kept.indptr[place + 1];
    int64_t other = has_others ? others.indptr[place] : 0;
    int64_t other_end = has_others ? others.indptr[place + 1] : 0;

    with_entries(kept, [&](auto out) {
        using Index = std::remove_const_t<std::remove_pointer_t<decltype(out.index)>>;
        auto write_kept = [&] {
            prefetch(columns + index[std::min(k + AHEAD, n_entries - 1)]);
            int32_t column = columns[index[k]];
            const_cast<Index*>(out.index)[at] = Index(column);
            if (out.values) const_cast<double*>(out.values)[at] = values[k];
            at += column >= 0;
            return column >= 0;
        };
        auto write_other = [&] {
            other_index[other] = index[k];
            if (out.values) other_values[other] = values[k];
        };
        for (; at < end && other < other_end; k++) write_other(), other += !write_kept();
        for (; at < end; k++) write_kept();
        for (; other < other_end; k++, other++) write_other();
    });
}

}  // namespace
}  // namespace lrcore
