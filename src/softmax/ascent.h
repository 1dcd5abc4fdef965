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
#include "softmax/step.h"

namespace lrcore {

struct Round {
    float* bias;
    float* imbalance;
    float bias_square;  // of the constant feature
    float damping;      // below 1 it lengthens the steps; above 1/2 they still ascend
    float least_share;  // that a row keeps, where rows list their classes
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
        : d_(d), model_(model), round_(round), step_(d.width), margins_(d.width),
          changes_(d.width), listed_(2 * model.residuals.slots), candidates_(d.width),
          moves_(2 * model.residuals.slots) {}

    // Improve each row of `order` in turn. One trip through them.
    void run(const int64_t* order, int64_t count) {
        if (count) next_.read<true>(d_, order[0]);
        for (int64_t i = 0; i < count; i++) {
            std::swap(terms_, next_);
            // Rows come in random order, so each stage of reading one starts some rows ahead.
            auto later = [&](int ahead) { return order[std::min(i + ahead, count - 1)]; };
            fetch_row(later(6)), fetch_entries(later(3));
            next_.read<true>(d_, later(1));
            improve(order[i]);
        }
    }

  private:
    struct Pair {
        int c;
        float value;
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
        Estimate estimate = step_.take(margins_.data(), width, d_.codes[row], stiffness,
                                       model_.residuals.values + row * width, changes);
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
                add(table + term->at, term->value);
            }
        });
        return estimate;
    }

    // The same step, among the few classes that will get the largest shares.
    Estimate improve_listed(int64_t row, float reach, float stiffness) {
        const Residuals<float>& r = model_.residuals;
        float *values = r.values + row * r.slots, *margins = margins_.data();
        uint16_t* classes = r.classes + row * r.slots;
        const int truth = d_.codes[row], old_length = r.lengths[row];
        // Rank by the margins that the row would have without its own pull.
        const float true_margin = margins[truth];
        for (int i = 1; i < old_length; i++) margins[classes[i]] -= stiffness * values[i];
        margins[truth] = ABSENT;
        const float unpulled = true_margin - stiffness * values[0];
        const int length = 1 + choose(r.slots - 1, unpulled + std::log(round_.least_share));

        // The old residuals pass through a table by class, which is left as it was found.
        float* by_class = old_by_class();
        for (int i = 1; i < old_length; i++) by_class[classes[i]] = values[i];
        float *chosen = listed_.data(), *residuals = chosen + r.slots;
        std::fill_n(chosen, r.slots, ABSENT), std::fill_n(residuals, r.slots, 0.f);
        chosen[0] = true_margin, residuals[0] = values[0];
        for (int i = 1; i < length; i++) {
            residuals[i] = std::exchange(by_class[candidates_[i - 1].c], 0.f);
            chosen[i] = candidates_[i - 1].value + stiffness * residuals[i];
        }
        int n_moves = 0;
        for (int i = 1; i < old_length; i++) {
            moves_[n_moves] = {classes[i], -std::exchange(by_class[classes[i]], 0.f)};
            n_moves += moves_[n_moves].value != 0;
        }

        const int count = (length + LANES - 1) / LANES * LANES;
        Estimate estimate = step_.take(chosen, count, 0, stiffness, residuals, changes_.data());
        r.lengths[row] = length;
        for (int i = 0; i < length; i++) {
            classes[i] = uint16_t(i ? candidates_[i - 1].c : truth), values[i] = residuals[i];
            moves_[n_moves++] = {classes[i], changes_[i]};
        }
        auto add = [&](float* target, float factor) {
            for (int i = 0; i < n_moves; i++) target[moves_[i].c] += factor * moves_[i].value;
        };
        add(round_.imbalance, reach), add(round_.bias, reach * round_.bias_square);
        for (int i = 0; i < terms_.n_tabled; i++) {
            add(model_.table + terms_.tabled[i].at, reach * terms_.tabled[i].value);
        }
        return estimate;
    }

    float* old_by_class() {
        by_class_.resize(d_.width);
        return by_class_.data();
    }

    // List the `most` largest margins that are at least `least`. Returns how many there are.
    int choose(int most, float least) {
        const float* margins = margins_.data();
        // Of groups that have one maximum each, `most` maxima are a floor for the `most` largest.
        constexpr int GROUPS = 64;
        float maxima[GROUPS];
        std::fill_n(maxima, GROUPS, ABSENT);
        for (int c = 0; c < d_.width; c += LANES) {
            store(larger(load(maxima + c % GROUPS), load(margins + c)), maxima + c % GROUPS);
        }
        for (int i = 0; i < GROUPS; i++) {
            int as_large = 0;
            for (int j = 0; j < GROUPS; j++) as_large += maxima[j] >= maxima[i];
            least = std::max(least, as_large >= most ? maxima[i] : ABSENT / 2);
        }
        int count = 0;
        for (int first = 0; first < d_.width; first += LANES) {
            if (!any(load(margins + first) >= least)) continue;
            for (int c = first; c < first + LANES; c++) {
                candidates_[count] = {c, margins[c]};
                count += margins[c] >= least;
            }
        }
        if (count <= most) return count;
        std::nth_element(
            candidates_.begin(), candidates_.begin() + most, candidates_.begin() + count,
            [](const Pair& a, const Pair& b) { return a.value > b.value; });
        return most;
    }

    const Design d_;
    const Model model_;
    const Round round_;
    Step step_;
    Terms<float> terms_, next_;
    std::vector<float> margins_, changes_, listed_, by_class_;
    std::vector<Pair> candidates_, moves_;
};

inline void sweep(const Design& d, const Model& model, const Round& round, const int64_t* order,
                  int64_t count) {
    Sweep(d, model, round).run(order, count);
}

}  // namespace
}  // namespace lrcore
