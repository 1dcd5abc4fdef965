// The sums that a duality gap is made of, in float64. Each is over the penalty.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "common/logistic.h"
#include "softmax/model.h"

namespace lrcore {

// How shares are moved to where every class is balanced. Each array has a number for each class.
struct Balancing {
    // A wrong class's share grows by the factor 1 + true share * (its tilt - the true class's).
    const double* tilts;
    // Then each share puts this part of itself in the row's pool.
    const double* outflows;
    // The pool goes to the classes in these parts, which add up to 1.
    const double* inflows;
};

namespace {

// The order of these additions is fixed, and lets them run side by side.
inline double total_of(const double* values, int count) {
    Lanes<double, 4> sums{};
    int i = 0;
    for (; i + 4 <= count; i += 4) sums = sums + Lanes<double, 4>::load(values + i);
    double parts[4];
    sums.store(parts);
    for (; i < count; i++) parts[0] += values[i];
    return (parts[0] + parts[1]) + (parts[2] + parts[3]);
}

// `count` is a multiple of LANES.
inline double largest_of(const double* values, int count) {
    constexpr int STEP = register_lanes<double>(LANES);
    auto largest = Lanes<double, STEP>::load(values);
    for (int i = STEP; i < count; i += STEP) {
        auto next = Lanes<double, STEP>::load(values + i);
        largest.all = largest.all > next.all ? largest.all : next.all;
    }
    double lanes[STEP];
    largest.store(lanes);
    return *std::max_element(lanes, lanes + STEP);
}

// -x log(x) for 0 <= x, free of branches and calls so that loops vectorise.
LRCORE_INLINE double entropy_term(double x) {
    constexpr uint64_t ONE = uint64_t{1023} << 52, TWO_TO_52 = uint64_t{1023 + 52} << 52;
    const uint64_t bits = bits_as<uint64_t>(x);
    const double exponent = bits_as<double>(bits >> 52 | TWO_TO_52) - (0x1p52 + 1023);
    const double fraction = bits_as<double>((bits & ((uint64_t{1} << 52) - 1)) | ONE);
    return -x * (exponent * LN2 + log1p_unit(fraction - 1));
}

// The sum of reach * loss over some rows. One trip.
inline double sum_losses(const Design& d, const Model& model, const double* bias,
                         const int64_t* rows, int64_t count) {
    double sum = 0;
    with_margins<true>(d, model, bias, rows, count, [&](int64_t i, double* margins) {
        const int code = d.codes[rows[i]], width = d.width;
        const double largest = largest_of(margins, width), lead = largest - margins[code];
        for (int c = 0; c < width; c++) margins[c] = exp_negative(margins[c] - largest);
        // This is exactly 0 for a row that is right, whose small loss then keeps its digits.
        margins[code] -= 1;
        sum += d.reach[rows[i]] * (lead + std::log1p(total_of(margins, width)));
    });
    return sum;
}

// One row's shares in float64, where they add up to 1.
class Shares {
  public:
    explicit Shares(const Residuals<float>& r) : r_(r), values_(r.slots) {}

    // Leaves 0 in the true class's slot, and its share in `right`. Listed classes that were drawn
    // by chance get 0 too. They stand for many others, so their `sampled` share goes to the pool.
    double* read(int64_t row, int code) {
        double* values = values_.data();
        classes = r_.classes ? r_.classes + row * r_.slots : nullptr;
        length = classes ? r_.lengths[row] : r_.slots;
        truth = classes ? 0 : code;
        for (int i = 0; i < length; i++) values[i] = std::fabs(r_.values[row * r_.slots + i]);
        values[truth] = 0;
        wrong = total_of(values, length);
        if (wrong > 1) {
            for (int i = 0; i < length; i++) values[i] /= wrong;
            wrong = 1;
        }
        right = 1 - wrong, sampled = 0;
        if (classes && length > 1) {
            // Those were all raised to one bar, so they have the least share.
            const double bar = 1.25 * *std::min_element(values + 1, values + length);
            for (int i = 1; i < length; i++) {
                sampled += values[i] < bar ? std::exchange(values[i], 0) : 0;
            }
        }
        return values;
    }

    // Call visit(slot, class) for each share.
    template <class Visit>
    LRCORE_INLINE void each_slot(Visit visit) const {
        if (classes) {
            for (int i = 0; i < length; i++) visit(i, classes[i]);
        } else {
            for (int c = 0; c < length; c++) visit(c, c);
        }
    }

    const uint16_t* classes;
    int length, truth;
    double right, wrong, sampled;

  private:
    const Residuals<float> r_;
    std::vector<double> values_;
};

// Add up each class's imbalance. If there are `flows`, flows[true class, other class] gets the sum
// of reach * true share * other share.
inline void sum_imbalances(const Design& d, const Model& model, const int64_t* rows, int64_t count,
                           double* imbalances, double* flows) {
    Shares shares(model.residuals);
    for (int64_t i = 0; i < count; i++) {
        const int code = d.codes[rows[i]];
        const double *values = shares.read(rows[i], code), reach = d.reach[rows[i]];
        shares.each_slot([&](int at, int c) { imbalances[c] -= reach * values[at]; });
        imbalances[code] += reach * shares.wrong;
        if (!flows) continue;
        double *flow = flows + int64_t(code) * d.width, factor = reach * shares.right;
        shares.each_slot([&](int at, int c) { flow[c] += factor * values[at]; });
    }
}

// Write each row's balanced residuals without its inflows, and in `pooled` the size of those.
// Returns the sum of reach * entropy.
inline double balance(const Design& d, const Model& model, const Balancing& how,
                      const int64_t* rows, int64_t count, double* residuals, double* pooled) {
    Shares shares(model.residuals);
    std::vector<double> terms(model.residuals.slots);
    double entropy = 0, inflow_entropy = 0;
    for (int c = 0; c < d.width; c++) inflow_entropy += entropy_term(how.inflows[c]);
    for (int64_t i = 0; i < count; i++) {
        const int64_t row = rows[i];
        const int code = d.codes[row];
        double *values = shares.read(row, code), *out = residuals + row * model.residuals.slots;
        const double own_tilt = how.tilts[code], right = shares.right;
        shares.each_slot([&](int at, int c) {
            values[at] *= 1 + right * (how.tilts[c] - own_tilt);
        });
        const double wrong = shares.sampled + total_of(values, shares.length);
        values[shares.truth] = std::max(1 - wrong, 0.0);
        shares.each_slot([&](int at, int c) { terms[at] = values[at] * how.outflows[c]; });
        const double pool = pooled[row] = shares.sampled + total_of(terms.data(), shares.length);
        for (int at = 0; at < shares.length; at++) values[at] -= terms[at], out[at] = -values[at];
        out[shares.truth] = wrong + terms[shares.truth];

        // The entropy of the inflows alone, corrected for the classes that also have a share.
        if (pool > 0) {
            shares.each_slot([&](int at, int c) {
                const double inflow = pool * how.inflows[c];
                terms[at] = entropy_term(values[at] + inflow) - entropy_term(inflow);
            });
        } else {
            for (int at = 0; at < shares.length; at++) terms[at] = entropy_term(values[at]);
        }
        const double of_inflows = pool * inflow_entropy + entropy_term(pool);
        entropy += d.reach[row] * (of_inflows + total_of(terms.data(), shares.length));
    }
    return entropy;
}

// The sum of the squared weights that residuals give a run of features. If there is `pooled`, each
// row's residuals are first lowered by pooled[row] * inflows[class]. One trip through the columns.
template <class T>
double sum_squares(const Rows& columns, int64_t first, int64_t last, const Residuals<T>& residuals,
                   int width, const double* pooled, const double* inflows) {
    std::vector<double> sums(width), squares(width);
    double pool_squares = 0;
    for (int64_t feature = first; feature < last; feature++) {
        double pool = 0;
        for (int64_t k = columns.indptr[feature]; pooled && k < columns.indptr[feature + 1]; k++) {
            pool += columns.values[k] * pooled[index_at(columns, k)];
        }
        pool_squares += pool * pool;
        with_weights(columns, feature, residuals, sums.data(), [&](int c, double weight) {
            squares[c] += weight * (weight - 2 * pool * inflows[c]);
        });
    }
    for (int c = 0; c < width; c++) squares[c] += pool_squares * inflows[c] * inflows[c];
    return total_of(squares.data(), width);
}

}  // namespace
}  // namespace lrcore
