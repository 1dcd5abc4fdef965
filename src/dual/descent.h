// Dual coordinate descent for N models at once, one in each lane.
//
// With reach = sign * row weight / penalty, a model's weights are sum(reach * excess * row), and an
// unpenalised bias demands that its `imbalance`, sum(reach * excess), be zero. A row's excess is its
// share less its `doubt`, the part of a soft label that is not of the row's class.
//
// Each lane may have its own column and row scales. Its weights then have the column scale in them,
// so that a margin needs none, and a step moves each by the square of that scale. Those squares lie
// beside the weights, in the same cache line.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "common/prefetch.h"
#include "common/rows.h"
#include "dual/step.h"

namespace lrcore {

struct Descent {
    Rows rows;
    int lanes;
    bool scaled;
    // One number a row or, if scaled, one a lane for each row.
    const float* squares;      // of its entries in the matrix
    const float* own_squares;  // of the features that only this row has
    const float* row_scales;   // only if scaled
    const double* doubts;      // one a row, or null if all are 0
    // One number a lane, for each row or column.
    float* reach;  // has the sign of the row's class, even where it is 0
    float* logits;
    float* shares;
    float* weights;  // if scaled, a column's weights are followed by its squared scales
    // One number a lane.
    float* bias;
    float* imbalance;
    const float* bias_square;  // of the constant feature that stands for the bias in a step
};

namespace {

template <int LANES, bool HAS_SCALES>
struct Shape {
    static constexpr int N = LANES;
    static constexpr bool SCALED = HAS_SCALES;
    static constexpr int COLUMN = SCALED ? 2 * N : N;  // the numbers kept for each column
    static constexpr int ROW = SCALED ? N : 1;         // the squares kept for each row
};

LRCORE_INLINE double doubt_of(const Descent& d, int64_t row) {
    return d.doubts ? d.doubts[row] : 0.0;
}

// Call `visit` with the number of lanes as a type.
template <class Visit>
LRCORE_INLINE void with_lanes(const Descent& d, Visit visit) {
    if (d.lanes == 1) return visit(std::integral_constant<int, 1>{});
    if (d.lanes == 4) return visit(std::integral_constant<int, 4>{});
    return visit(std::integral_constant<int, 8>{});
}

// Call `visit` with a Shape.
template <class Visit>
LRCORE_INLINE void with_shape(const Descent& d, Visit visit) {
    with_lanes(d, [&](auto lanes) {
        constexpr int N = decltype(lanes)::value;
        d.scaled ? visit(Shape<N, true>{}) : visit(Shape<N, false>{});
    });
}

// The product of entries k to end with float32 weights, summed in T.
template <class T, class S, class E, int N = S::N>
LRCORE_INLINE Lanes<T, N> product(E entries, int64_t k, int64_t end, const float* weights) {
    auto term = [&](int64_t at) {
        const float* column = weights + int64_t(entries.index[at]) * S::COLUMN;
        if constexpr (std::is_same_v<T, float>) {
            return Lanes<T, N>::load(column) * T(entries.value(at));
        } else {
            T widened[N];
            for (int lane = 0; lane < N; lane++) widened[lane] = column[lane];
            return Lanes<T, N>::load(widened) * entries.value(at);
        }
    };
    Lanes<T, N> even{}, odd{};
    for (; k + 4 <= end; k += 4) {
        keep_loop_plain();
        even = even + (term(k) + term(k + 1));
        odd = odd + (term(k + 2) + term(k + 3));
    }
    for (; k < end; k++) even = even + term(k);
    return even + odd;
}

// Rows come in random order, which the processor cannot foresee, so they are fetched ahead.
template <class S, int N = S::N>
LRCORE_INLINE void fetch_row_state(const Descent& d, int64_t row) {
    prefetch(d.rows.indptr + row);
    prefetch(d.squares + row * S::ROW), prefetch(d.own_squares + row * S::ROW);
    if (S::SCALED) prefetch(d.row_scales + row * N);
    if (d.doubts) prefetch(d.doubts + row);
    prefetch(d.reach + row * N), prefetch(d.logits + row * N), prefetch(d.shares + row * N);
}

constexpr int FETCHED = 16;

template <class E>
LRCORE_INLINE void fetch_entries(E entries, int64_t k) {
    prefetch(entries.index + k);
    if (entries.values) prefetch(entries.values + k), prefetch(entries.values + k + FETCHED / 2);
}

// Add a multiple of entries k to end to the weights.
template <class S, class E, int N = S::N>
LRCORE_INLINE void move_weights(E entries, int64_t k, int64_t end, Lanes<float, N> move,
                                float* weights) {
    if constexpr (S::SCALED) {
        using Group = Lanes<float, N>;
        auto add = [&](int64_t at) {
            float* column = weights + int64_t(entries.index[at]) * S::COLUMN;
            Group step = move * float(entries.value(at));
            (Group::load(column) + Group::load(column + N) * step).store(column);
        };
        for (; k + 4 <= end; k += 4) add(k), add(k + 1), add(k + 2), add(k + 3);
        for (; k < end; k++) add(k);
    } else {
        scatter(entries, k, end, move, weights, N);
    }
}

// Add a multiple of a row to the weights while fetching another row, a little at a time so that
// neither waits for the other.
template <class S, class E, int N = S::N>
LRCORE_INLINE void scatter_and_fetch(const Descent& d, E entries, int64_t row, const float* moves,
                                     int64_t later_row) {
    auto scale = Lanes<float, N>::load(moves);
    int64_t k = d.rows.indptr[row], end = d.rows.indptr[row + 1];
    int64_t ahead = d.rows.indptr[later_row], ahead_end = d.rows.indptr[later_row + 1];
    for (; k + FETCHED <= end && ahead < ahead_end; k += FETCHED, ahead += FETCHED) {
        fetch_entries(entries, ahead);
        move_weights<S>(entries, k, k + FETCHED, scale, d.weights);
    }
    for (; ahead < ahead_end; ahead += FETCHED) fetch_entries(entries, ahead);
    move_weights<S>(entries, k, end, scale, d.weights);
}

template <class S, int N = S::N>
void sweep_lanes(const Descent d, const int64_t* order, int64_t count, float damping,
                 double* gaps) {
    constexpr int STEP = register_lanes<float>(N);
    using V = typename Register<float, STEP>::type;
    V bias[N / STEP], imbalance[N / STEP], gap[N / STEP] = {};
    std::memcpy(bias, d.bias, sizeof bias);
    std::memcpy(imbalance, d.imbalance, sizeof imbalance);

    for (int64_t i = 0; i < count; i++) {
        fetch_row_state<S>(d, order[std::min(i + 12, count - 1)]);
        int64_t row = order[i], k = d.rows.indptr[row], end = d.rows.indptr[row + 1];
        float products[N], moves[N], doubt = float(doubt_of(d, row));
        with_entries(d.rows, [&](auto entries) {
            product<float, S>(entries, k, end, d.weights).store(products);
        });

        for (int part = 0; part < N / STEP; part++) {
            int64_t lane = part * STEP, at = row * N + lane;
            Coordinate<V> old{load<V>(d.logits + at), load<V>(d.shares + at)};
            auto of_row = [&](const float* numbers) {
                return S::SCALED ? load<V>(numbers + at) : numbers[row] - V{};
            };
            V square = of_row(d.squares), own = of_row(d.own_squares);
            V row_scale = S::SCALED ? of_row(d.row_scales) : 1.f - V{};
            V reach = load<V>(d.reach + at), size = times_sign(reach, reach);
            V bias_square = load<V>(d.bias_square + lane);
            V score = load<V>(products + lane) * row_scale + bias[part];
            V margin = times_sign(score, reach) + own * size * (old.share - doubt);
            V stiffness = size * ((square + bias_square) * damping + own);

            Coordinate<V> next = improve(old, margin, stiffness);
            store(next.logit, d.logits + at);
            store(next.share, d.shares + at);
            V move = reach * (next.share - old.share);
            store(move * row_scale, moves + lane);
            imbalance[part] += move;
            bias[part] += move * bias_square;

            V residual = old.logit + margin;
            V bend = larger(old.share * (1.f - old.share), next.share * (1.f - next.share));
            gap[part] += size * bend * residual * residual;
        }
        with_entries(d.rows, [&](auto entries) {
            scatter_and_fetch<S>(d, entries, row, moves, order[std::min(i + 2, count - 1)]);
        });
    }

    std::memcpy(d.bias, bias, sizeof bias);
    std::memcpy(d.imbalance, imbalance, sizeof imbalance);
    float sums[N];
    std::memcpy(sums, gap, sizeof sums);
    for (int lane = 0; lane < N; lane++) gaps[lane] += 0.5 * sums[lane];
}

// Improve each row of `order` in turn. A `damping` below 1 lengthens the steps; above 1/2 they
// still ascend. Adds to `gaps` an estimate of these rows' duality gap, over the penalty.
inline void sweep(const Descent& d, const int64_t* order, int64_t count, float damping,
                  double* gaps) {
    with_shape(d, [&](auto shape) { sweep_lanes<decltype(shape)>(d, order, count, damping, gaps); });
}

template <int N>
double survey_lanes(const Descent d, int64_t n_rows, const float* attention, float* importance,
                    double* curvatures, double* costs) {
    constexpr int STEP = register_lanes<float>(N);
    constexpr int64_t RUN = 1024;  // float32 sums are emptied before they lose accuracy
    using V = typename Register<float, STEP>::type;
    for (int64_t row = 0; row < n_rows; row++) importance[row] = 0;
    double total = 0;
    for (int64_t first = 0; first < n_rows; first += RUN) {
        int64_t last = first + RUN < n_rows ? first + RUN : n_rows;
        for (int lane = 0; lane < N; lane += STEP) {
            V curvature{}, cost{}, heed = load<V>(attention + lane);
            for (int64_t row = first; row < last; row++) {
                int64_t at = row * N + lane;
                V logit = load<V>(d.logits + at), share = load<V>(d.shares + at);
                V reach = load<V>(d.reach + at), size = times_sign(reach, reach);
                V bend = size * share * (1.f - share);
                curvature += bend;
                // At the optimum a row's log loss is softplus(logit) - doubt * logit, here to
                // within 0.0001, and the penalty comes to the sum of -excess * logit / 2.
                V least = smaller(share, 1.f - share), s = least / (2.f - least);
                V loss = larger(logit, V{}) + s * (2.f + s * s * (0.6625f + s * s * 0.4689f));
                cost += size * (loss - 0.5f * (share + float(doubt_of(d, row))) * logit);
                importance[row] += sum_of(bend * heed);
            }
            float sums[2][STEP];
            store(curvature, sums[0]), store(cost, sums[1]);
            for (int i = 0; i < STEP; i++) {
                curvatures[lane + i] += sums[0][i];
                costs[lane + i] += sums[1][i];
                total += double(sums[0][i]) * attention[lane + i];
            }
        }
    }
    return total;
}

// Add up each lane's curvature and estimated cost, both over the penalty. A row's importance is its
// curvature, summed over the lanes in proportion to `attention`. Returns the total importance.
inline double survey(const Descent& d, int64_t n_rows, const float* attention, float* importance,
                     double* curvatures, double* costs) {
    double total = 0;
    with_lanes(d, [&](auto lanes) {
        constexpr int N = decltype(lanes)::value;
        total = survey_lanes<N>(d, n_rows, attention, importance, curvatures, costs);
    });
    return total;
}

}  // namespace
}  // namespace lrcore
