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

template <class S, class E, int N = S::N>
void certify_lanes(const Descent d, const Certificate c, E entries, int64_t first, int64_t last) {
    // Rows go in tiles, so that exp and log run in one flat loop, whatever the number of lanes.
    constexpr int TILE = 256 / N;
    double loss[N] = {}, entropy[N] = {}, own_norm[N] = {};
    for (; first < last; first += TILE) {
        int count = last - first < TILE ? int(last - first) : TILE;
        double shares[TILE * N], margins[TILE * N], coefficients[TILE * N], errors[TILE * N];

        for (int i = 0; i < count; i++) {
            int64_t row = first + i, k = d.rows.indptr[row], end = d.rows.indptr[row + 1];
            double moves[N], doubt = doubt_of(d, row);
            product<double, S>(entries, k, end, d.weights).store(margins + i * N);
            for (int lane = 0; lane < N; lane++) {
                int at = i * N + lane;
                double share = d.shares[row * N + lane], weight = c.row_weights[row * N + lane];
                double sign = std::copysign(1.0, weight);
                double own = c.own_squares[S::SCALED ? row * N + lane : row];
                double row_scale = S::SCALED ? c.row_scales[row * N + lane] : 1.0;
                shares[at] = share - sign * c.corrections[lane] * share * (1 - share);
                double coefficient = (shares[at] - doubt) * (weight / c.penalties[lane]);
                coefficients[at] = coefficient;
                moves[lane] = coefficient * row_scale;
                margins[at] = margins[at] * row_scale + (d.bias[lane] + own * coefficient);
                errors[at] = -sign * margins[at];
                own_norm[lane] += own * coefficient * coefficient;
            }
            scatter(entries, k, end, Lanes<double, N>::load(moves), c.dual_weights, N);
        }

        double losses[TILE * N], entropies[TILE * N];
        for (int at = 0; at < count * N; at++) {
            double row_weight = std::fabs(c.row_weights[first * N + at]);
            losses[at] = row_weight * softplus(errors[at]);
            entropies[at] = row_weight * entropy_at_least(shares[at], d.logits[first * N + at]);
        }
        for (int at = 0; d.doubts && at < count * N; at++) {
            double row_weight = std::fabs(c.row_weights[first * N + at]);
            losses[at] -= row_weight * d.doubts[first + at / N] * errors[at];
        }
        for (int lane = 0; lane < N; lane++) {
            for (int i = 0; i < count; i++) {
                loss[lane] += losses[i * N + lane];
                entropy[lane] += entropies[i * N + lane];
                c.margins[lane * c.n_rows + first + i] = margins[i * N + lane];
                c.coefficients[lane * c.n_rows + first + i] = coefficients[i * N + lane];
            }
        }
    }
    for (int lane = 0; lane < N; lane++) {
        c.losses[lane] += loss[lane];
        c.entropies[lane] += entropy[lane];
        c.own_norms[lane] += own_norm[lane];
    }
}

// Add rows `first` to `last` to the certificate. One trip through them.
inline void certify(const Descent& d, const Certificate& c, int64_t first, int64_t last) {
    with_shape(d, [&](auto entries, auto shape) {
        certify_lanes<decltype(shape)>(d, c, entries, first, last);
    });
}

}  // namespace
}  // namespace lrcore
