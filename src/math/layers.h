// What follows the mean of a text's rows in a fastText model: a product, and perhaps a tree.
#pragma once

#include <algorithm>
#include <cstdint>

#include "common/logistic.h"

namespace lrcore {
namespace {

// A matrix is kept as panels of so many columns, each of which stays in the cache for many rows.
constexpr int PANEL = 32;
// So many rows of a panel fit in the registers.
#if defined(__AVX512F__)
constexpr int TILE = 8;
#elif defined(__AVX2__) || defined(__aarch64__)
constexpr int TILE = 3;
#else
constexpr int TILE = 1;
#endif

template <int N_ROWS>
void times_panel(const float* __restrict rows, int64_t depth, const float* __restrict panel,
                 int64_t n_columns, int64_t width, double* __restrict out) {
    float sums[N_ROWS][PANEL] = {};
    for (int64_t k = 0; k < depth; k++) {
#ifdef __GNUC__
#pragma GCC unroll 8
#endif
        for (int row = 0; row < N_ROWS; row++) {
            const float factor = rows[row * depth + k];
            for (int j = 0; j < PANEL; j++) sums[row][j] += factor * panel[k * PANEL + j];
        }
    }
    for (int row = 0; row < N_ROWS; row++) std::copy_n(sums[row], n_columns, out + row * width);
}

// out = rows @ matrix. Each sum is made in the same order, whichever tile its row is in.
inline void times_panels(const float* rows, int64_t n_rows, int64_t depth, const float* panels,
                         int64_t width, double* out) {
    for (int64_t first = 0; first < width; first += PANEL) {
        const float* panel = panels + first * depth;
        const int64_t n_columns = std::min<int64_t>(width - first, PANEL);
        int64_t row = 0;
        for (; row + TILE <= n_rows; row += TILE) {
            times_panel<TILE>(rows + row * depth, depth, panel, n_columns, width,
                              out + row * width + first);
        }
        for (; row < n_rows; row++) {
            times_panel<1>(rows + row * depth, depth, panel, n_columns, width,
                           out + row * width + first);
        }
    }
}

// From the log odds of going right at each fork, to the log probability of reaching each leaf.
// `reached` has room for three numbers a leaf, and its first ones are the answer.
inline void descend_tree(const double* __restrict odds, const int32_t* children, int64_t n_forks,
                         double* __restrict reached) {
    double *forks = reached + n_forks + 1, *lefts = forks + n_forks;
    // This is -softplus, in two loops so that more of their long steps run side by side.
    for (int64_t i = 0; i < n_forks; i++) lefts[i] = exp_negative(-std::fabs(odds[i]));
    for (int64_t i = 0; i < n_forks; i++) lefts[i] = -std::max(odds[i], 0.0) - log1p_unit(lefts[i]);
    forks[n_forks - 1] = 0;
    for (int64_t fork = n_forks - 1; fork >= 0; fork--) {
        const double here = forks[fork], left = lefts[fork];
        reached[children[2 * fork]] = here + left;
        reached[children[2 * fork + 1]] = here + (left + odds[fork]);
    }
}

}  // namespace
}  // namespace lrcore
