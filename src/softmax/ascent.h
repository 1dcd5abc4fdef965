// Dual ascent for softmax: rounds of steps, a row at a time.
//
// An unpenalised bias demands that each class's `imbalance`, sum(reach * residual), be zero. Within
// a round the bias acts as the weight of a constant feature.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "softmax/model.h"
#include "softmax/sampler.h"
#include "softmax/step.h"

namespace lrcore {

// Each row reads its variates from one of this many places, the same in every round.
constexpr int VARIATE_SHIFTS = 4096;

struct Round {
    float* bias;
    float* imbalance;
    float bias_square;  // of the constant feature
    float damping;      // below 1 it lengthens the steps; above 1/2 they still ascend
    float least_share;  // that a row lists; smaller ones are sampled
    const float* variates;  // width + VARIATE_SHIFTS exponential ones, for listed classes
    float* gaps;        // each row's estimated part of the duality gap, over the penalty
    float* costs;       // and of the cost
};

namespace {

// Count the rows that have each feature, and write each row's squared length. One trip.
inline void tally(const Design& d, const int64_t* rows, int64_t count, int32_t* counts,
                  double* squares) {
    for (int64_t i = 0; i < count; i++) {
        const int64_t row = rows[i];
        double square = 0;
        for (int64_t k = d.rows.indptr[row]; k < d.rows.indptr[row + 1]; k++) {
            const double value = value_at(d, row, k);
            counts[index_at(d.rows, k)] += value != 0;
            square += value * value;
        }
        squares[row] = square;
    }
}

// Append value * reach for each entry to its column, at cursors[feature], unless that is negative.
inline void transpose(const Design& d, const int64_t* rows, int64_t count, int64_t* cursors,
                      int32_t* out_rows, double* out_values) {
    for (int64_t i = 0; i < count; i++) {
        const int64_t row = rows[i];
        for (int64_t k = d.rows.indptr[row]; k < d.rows.indptr[row + 1]; k++) {
            int64_t& at = cursors[index_at(d.rows, k)];
            if (at < 0) continue;
            const double value = value_at(d, row, k);
            if (value != 0) out_rows[at] = int32_t(row), out_values[at++] = value * d.reach[row];
        }
    }
}

class Sweep {
  public:
    Sweep(const Design& d, const Model& model, const Round& round)
        : d_(d), model_(model), round_(round), step_(d.width), sampler_(d.width),
          margins_(d.width), changes_(d.width), listed_(3 * model.residuals.slots),
          moves_(2 * model.residuals.slots) {}

    // Improve each row of `order` in turn. One trip through them.
    void run(const int64_t* order, int64_t count) {
        if (count) next_.read<true>(d_, order[0]);
        for (int64_t i = 0; i < count; i++) {
            std::swap(terms_, next_);
            // Rows come in random order, so each stage of reading one starts some rows ahead.
            auto later = [&](int ahead) { return order[std::min(i + ahead, count - 1)]; };
            fetch_row(later(6)), fetch_entries(later(4)), fetch_features(later(2));
            next_.read<true>(d_, later(1));
            improve(order[i]);
        }
    }

  private:
    struct Move {
        int c;
        float change;
    };

    LRCORE_INLINE void fetch_row(int64_t row) const {
        prefetch(d_.rows.indptr + row), prefetch(d_.reach + row), prefetch(d_.codes + row);
        prefetch(d_.row_scale + row);
    }

    LRCORE_INLINE void fetch_entries(int64_t row) const {
        const int64_t first = d_.rows.indptr[row];
        for (int64_t k = first; k < std::min(d_.rows.indptr[row + 1], first + 64); k += 8) {
            prefetch(static_cast<const int32_t*>(d_.rows.indices) + k);
            if (d_.rows.values) prefetch(d_.rows.values + k);
        }
        const Residuals<float>& r = model_.residuals;
        for (int c = 0; c < r.slots; c += 16) prefetch(r.values + row * r.slots + c);
    }

    LRCORE_INLINE void fetch_features(int64_t row) const {
        const int64_t first = d_.rows.indptr[row];
        for (int64_t k = first; k < std::min(d_.rows.indptr[row + 1], first + 32); k++) {
            const int32_t feature = index_at(d_.rows, k);
            prefetch(d_.places + feature), prefetch(d_.column_scale + feature);
        }
    }

    LRCORE_INLINE void improve(int64_t row) {
        const float reach = float(d_.reach[row]), lone = terms_.lone_square;
        const float shared = terms_.square - lone + round_.bias_square;
        const float stiffness = std::max(reach * (shared * round_.damping + lone), 1e-12f);
        float* margins = margins_.data();
        fetch_rare(terms_, model_);
        gather_table(terms_, model_.table, d_.width, round_.bias, margins);
        add_rare(terms_, model_, margins);
        add_residuals(model_.residuals, row, reach * lone, margins);
        Estimate estimate = model_.residuals.classes ? improve_listed(row, reach, stiffness)
                                                     : improve_all(row, reach, stiffness);
        round_.gaps[row] = float(reach * estimate.gap);
        round_.costs[row] = float(reach * estimate.cost);
    }

    LRCORE_INLINE Estimate improve_all(int64_t row, float reach, float stiffness) {
        const int width = d_.width;
        float* changes = changes_.data();
        Fetcher fetch(next_, model_.table, width);
        Estimate estimate = step_.take(margins_.data(), width, d_.codes[row], stiffness,
                                       model_.residuals.values + row * width, changes, fetch);
        with_runs<LANES>(width, [&](auto length, int first) {
            constexpr int COUNT = decltype(length)::value / LANES;
            Floats moves[COUNT];
            for (int j = 0; j < COUNT; j++) moves[j] = load(changes + first + j * LANES) * reach;
            auto add = [&](float* target, float value) {
                for (int j = 0; j < COUNT; j++, target += LANES) {
                    store(load(target) + moves[j] * value, target);
                }
            };
            add(round_.imbalance + first, 1), add(round_.bias + first, round_.bias_square);
            const auto* term = terms_.tabled.data();
            float* table = model_.table + first;
            for (const auto* end = term + terms_.n_tabled; term < end; term++) {
                add(table + term->at, term->value), fetch();
            }
        });
        return estimate;
    }

    // The same step, among the classes that the row lists after it.
    Estimate improve_listed(int64_t row, float reach, float stiffness) {
        const Residuals<float>& r = model_.residuals;
        float *values = r.values + row * r.slots, *margins = margins_.data();
        uint16_t* classes = r.classes + row * r.slots;
        const int truth = d_.codes[row], old_length = r.lengths[row];
        // The old residuals pass through a table by class, which is left all zeros.
        float* old = changes_.data();
        // Classes are drawn by the margins that the row would have without its own pull.
        const float true_margin = std::exchange(margins[truth], ABSENT);
        for (int i = 1; i < old_length; i++) {
            margins[classes[i]] -= stiffness * values[i], old[classes[i]] = values[i];
        }
        const float least = true_margin - stiffness * values[0] + std::log(round_.least_share);
        const float* variates = round_.variates + uint32_t(row * 2654435761u) % VARIATE_SHIFTS;
        const auto [drawn, n_drawn, bar] = sampler_.draw(margins, variates, r.slots - 1, least);

        const int length = 1 + n_drawn;
        float *chosen = listed_.data(), *residuals = chosen + r.slots;
        float* changes = residuals + r.slots;
        std::fill_n(chosen, r.slots, ABSENT), std::fill_n(residuals, r.slots, 0.f);
        chosen[0] = true_margin, residuals[0] = values[0];
        for (int i = 1; i < length; i++) {
            residuals[i] = std::exchange(old[drawn[i - 1]], 0.f);
            chosen[i] = std::max(margins[drawn[i - 1]], bar) + stiffness * residuals[i];
        }
        int n_moves = 0;
        for (int i = 1; i < old_length; i++) {
            moves_[n_moves] = {classes[i], -std::exchange(old[classes[i]], 0.f)};
            n_moves += moves_[n_moves].change != 0;
        }

        const int count = (length + LANES - 1) / LANES * LANES;
        Fetcher fetch(next_, model_.table, d_.width);
        Estimate estimate = step_.take(chosen, count, 0, stiffness, residuals, changes, fetch);
        r.lengths[row] = length;
        for (int i = 0; i < length; i++) {
            classes[i] = uint16_t(i ? drawn[i - 1] : truth), values[i] = residuals[i];
            moves_[n_moves++] = {classes[i], changes[i]};
        }
        auto add = [&](float* target, float factor) {
            for (int i = 0; i < n_moves; i++) target[moves_[i].c] += factor * moves_[i].change;
        };
        add(round_.imbalance, reach), add(round_.bias, reach * round_.bias_square);
        for (int i = 0; i < terms_.n_tabled; i++) {
            add(model_.table + terms_.tabled[i].at, reach * terms_.tabled[i].value), fetch();
        }
        return estimate;
    }

    const Design d_;
    const Model model_;
    const Round round_;
    Step step_;
    Sampler sampler_;
    Terms<float> terms_, next_;
    std::vector<float> margins_, changes_, listed_;
    std::vector<Move> moves_;
};

inline void sweep(const Design& d, const Model& model, const Round& round, const int64_t* order,
                  int64_t count) {
    Sweep(d, model, round).run(order, count);
}

}  // namespace
}  // namespace lrcore
