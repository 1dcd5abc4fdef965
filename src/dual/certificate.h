// The cost of a Descent's models and a lower bound on their optimum, both in float64.
// Neither relies on the float32 steps: any weights have a cost, and any balanced shares a bound.
#pragma once

#include <cmath>
#include <cstdint>

#include "dual/descent.h"
#include "common/logistic.h"

namespace lrcore {

struct Certificate {
    int64_t n_rows;
    const double* own_squares;  // laid out as the Descent's are
    const double* row_scales;
    const double* row_weights;  // (n_rows, lanes), with the sign of the row's class
    // Given, one number a lane.
    const double* penalties;
    const double* corrections;  // share - sign * correction * share * (1 - share) is balanced
    // Written, (lanes, n_rows).
    double* margins;
    double* coefficients;  // sign * row weight * balanced excess / penalty
    // Added to.
    double* dual_weights;  // (n_columns, lanes): the sum of coefficient * row scale * row
    double* losses;
    double* entropies;
    double* own_norms;  // the sum of the squared weights of one-row features
};

namespace {

// Add up sign * row weight * excess, and its slope as every logit moves by its sign.
inline void measure_imbalance(const Descent& d, const Certificate& c, double* sums,
                              double* slopes) {
    with_lanes(d, [&](auto lanes) {
        constexpr int N = decltype(lanes)::value;
        double sum[N] = {}, slope[N] = {};
        for (int64_t row = 0; row < c.n_rows; row++) {
            for (int lane = 0; lane < N; lane++) {
                double share = d.shares[row * N + lane], weight = c.row_weights[row * N + lane];
                sum[lane] += weight * (share - doubt_of(d, row));
                slope[lane] += std::fabs(weight * share) * (1 - share);
            }
        }
        for (int lane = 0; lane < N; lane++) sums[lane] += sum[lane], slopes[lane] += slope[lane];
    });
}

// A lower bound on the entropy of `share` that is tight when its logit is near `logit`.
// With p = sigmoid(logit), entropy = softplus(logit) - share * logit - KL(share, p), and
// KL is at most (share - p)^2 / (p (1 - p)).
LRCORE_INLINE double entropy_at_least(double share, double logit) {
    double distance = std::fabs(logit) < LOGIT_LIMIT ? std::fabs(logit) : LOGIT_LIMIT;
    double least = logit > 0 ? 1 - share : share;
    double odds = exp_negative(-distance);
    double excess = least * (1 + odds) - odds;
    return log1p_unit(odds) + least * distance - excess * excess / odds;
}

// Rows go in tiles, so that exp and log run in one flat loop, whatever the number of lanes.
struct Tile {
    static constexpr int CELLS = 256;
    int64_t first;
    int count;
    double shares[CELLS], margins[CELLS], coefficients[CELLS], errors[CELLS];
};

template <class S, int N = S::N>
void visit_tile(const Descent d, const Certificate c, Tile& tile) {
    double own_norm[N] = {};
    for (int i = 0; i < tile.count; i++) {
        int64_t row = tile.first + i, k = d.rows.indptr[row], end = d.rows.indptr[row + 1];
        double moves[N], doubt = doubt_of(d, row);
        with_entries(d.rows, [&](auto entries) {
            product<double, S>(entries, k, end, d.weights).store(tile.margins + i * N);
        });
        for (int lane = 0; lane < N; lane++) {
            int at = i * N + lane;
            double share = d.shares[row * N + lane], weight = c.row_weights[row * N + lane];
            double sign = std::copysign(1.0, weight);
            double own = c.own_squares[S::SCALED ? row * N + lane : row];
            double row_scale = S::SCALED ? c.row_scales[row * N + lane] : 1.0;
            tile.shares[at] = share - sign * c.corrections[lane] * share * (1 - share);
            double coefficient = (tile.shares[at] - doubt) * (weight / c.penalties[lane]);
            tile.coefficients[at] = coefficient;
            moves[lane] = coefficient * row_scale;
            tile.margins[at] = tile.margins[at] * row_scale + (d.bias[lane] + own * coefficient);
            tile.errors[at] = -sign * tile.margins[at];
            own_norm[lane] += own * coefficient * coefficient;
        }
        lanes_add(d.rows, row, Lanes<double, N>::load(moves), c.dual_weights);
    }
    for (int lane = 0; lane < N; lane++) c.own_norms[lane] += own_norm[lane];
}

inline void add_tile(const Descent d, const Certificate c, const Tile& tile) {
    const int lanes = d.lanes, cells = tile.count * lanes;
    const double* row_weights = c.row_weights + tile.first * lanes;
    const float* logits = d.logits + tile.first * lanes;
    double losses[Tile::CELLS], entropies[Tile::CELLS];
    for (int at = 0; at < cells; at++) {
        losses[at] = std::fabs(row_weights[at]) * softplus(tile.errors[at]);
        entropies[at] = std::fabs(row_weights[at]) * entropy_at_least(tile.shares[at], logits[at]);
    }
    for (int lane = 0; lane < lanes; lane++) {
        double loss = 0, entropy = 0;
        for (int64_t at = lane, row = tile.first; at < cells; at += lanes, row++) {
            loss += losses[at] - std::fabs(row_weights[at]) * doubt_of(d, row) * tile.errors[at];
            entropy += entropies[at];
            c.margins[lane * c.n_rows + row] = tile.margins[at];
            c.coefficients[lane * c.n_rows + row] = tile.coefficients[at];
        }
        c.losses[lane] += loss;
        c.entropies[lane] += entropy;
    }
}

// Add rows `first` to `last` to the certificate. One trip through them.
inline void certify(const Descent& d, const Certificate& c, int64_t first, int64_t last) {
    Tile tile;
    for (tile.first = first; tile.first < last; tile.first += tile.count) {
        tile.count = int(std::min<int64_t>(last - tile.first, Tile::CELLS / d.lanes));
        with_shape(d, [&](auto shape) { visit_tile<decltype(shape)>(d, c, tile); });
        add_tile(d, c, tile);
    }
}

}  // namespace
}  // namespace lrcore
