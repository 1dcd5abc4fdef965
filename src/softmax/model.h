// The weights as dual ascent holds them, and the margins that they give.
//
// With reach = row weight / penalty, a feature's weights are sum(value * reach * residuals) over
// the rows that have it. For a common feature that sum is kept up to date in a table. A rare
// feature has no stored weights: its few rows are added up whenever it is met.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "common/prefetch.h"
#include "common/rows.h"
#include "softmax/floats.h"

namespace lrcore {

// The places of features that have no row in the table.
enum Place { UNUSED = -1, LONE = -2, RARE = -3 };

struct Design {
    Rows rows;  // with int32 indices
    const double* column_scale;
    const double* row_scale;
    const double* reach;
    const int32_t* codes;
    const int32_t* places;
    int width;  // the number of classes, rounded up to whole registers
};

// Each row has `slots` numbers. With no `classes` they are one for each class. Otherwise the first
// lengths[row] belong to the listed classes, the true one first, and all other classes have 0.
template <class T>
struct Residuals {
    T* values;
    uint16_t* classes;
    int32_t* lengths;
    int slots;
};

struct Model {
    float* table;
    Rows rare;  // a row for each feature, with value * reach for each of its training rows
    Residuals<float> residuals;
};

namespace {

LRCORE_INLINE int32_t index_at(const Rows& rows, int64_t k) {
    return static_cast<const int32_t*>(rows.indices)[k];
}

// The scaled value of an entry.
LRCORE_INLINE double value_at(const Design& d, int64_t row, int64_t k) {
    double scale = d.column_scale[index_at(d.rows, k)] * d.row_scale[row];
    return d.rows.values ? scale * d.rows.values[k] : scale;
}

// sums[class] += factor * residual, over one row's classes.
template <class Sum, class T>
LRCORE_INLINE void add_residuals(const Residuals<T>& r, int64_t row, Sum factor,
                                 Sum* __restrict sums) {
    const T* values = r.values + row * r.slots;
    if (r.classes) {
        const uint16_t* classes = r.classes + row * r.slots;
        for (int i = 0, end = r.lengths[row]; i < end; i++) sums[classes[i]] += factor * values[i];
    } else {
        for (int c = 0; c < r.slots; c++) sums[c] += factor * values[c];
    }
}

// One row's entries, scaled and sorted by where their weights are.
template <class T>
struct Terms {
    struct Term {
        int64_t at;
        T value;
    };
    std::vector<Term> tabled, rare;  // `at` is an offset in the table, or a feature
    int n_tabled = 0, n_rare = 0;
    T square = 0, lone_square = 0;

    // Lone features are listed as rare ones unless FOLD, which only a training row may ask for.
    template <bool FOLD>
    LRCORE_INLINE void read(const Design& d, int64_t row) {
        const int64_t first = d.rows.indptr[row], end = d.rows.indptr[row + 1];
        if (int64_t(tabled.size()) < end - first) {
            tabled.resize(end - first), rare.resize(end - first);
        }
        Term *next_tabled = tabled.data(), *next_rare = rare.data();
        T squares[2] = {};
        for (int64_t k = first; k < end; k++) {
            const int32_t feature = index_at(d.rows, k), place = d.places[feature];
            const T value = T(value_at(d, row, k));
            // Writing to both lists and advancing one costs less than a branch would.
            *next_tabled = {int64_t(place) * d.width, value}, *next_rare = {feature, value};
            next_tabled += place >= 0;
            next_rare += FOLD ? place == RARE : place < UNUSED;
            squares[0] += value * value, squares[1] += value * value * T(place == LONE);
        }
        n_tabled = int(next_tabled - tabled.data()), n_rare = int(next_rare - rare.data());
        square = squares[0], lone_square = squares[1];
    }
};

// Each call asks for the start of one more of a row's tabled features, ahead of their use.
template <class T>
class Fetcher {
  public:
    Fetcher(const Terms<T>& terms, const float* table, int width)
        : next_(terms.tabled.data()), end_(next_ + terms.n_tabled), table_(table),
          length_(std::min(width, 160)) {}

    LRCORE_INLINE void operator()() {
        if (next_ == end_) return;
        const float* weights = table_ + next_++->at;
        for (int c = 0; c < length_; c += 16) prefetch(weights + c);
    }

  private:
    const typename Terms<T>::Term *next_, *end_;
    const float* table_;
    int length_;
};

// Cut `width` classes into runs that fit the registers, and call visit(run length, first class).
template <int UNIT, int N = 10, class Visit>
LRCORE_INLINE void with_runs(int width, Visit visit, int first = 0) {
    for (; first + N * UNIT <= width; first += N * UNIT) {
        visit(std::integral_constant<int, N * UNIT>{}, first);
    }
    if constexpr (N > 1) with_runs<UNIT, (N > 6 ? N - 2 : N - 1)>(width, visit, first);
}

// margins = bias + the tabled features' part. Sums are in T.
template <class T>
LRCORE_INLINE void gather_table(const Terms<T>& terms, const float* table, int width,
                                const T* bias, T* margins) {
    constexpr int STEP = register_lanes<T>(LANES);
    with_runs<STEP>(width, [&](auto length, int first) {
        constexpr int COUNT = decltype(length)::value / STEP;
        Lanes<T, STEP> sums[COUNT];
        for (int j = 0; j < COUNT; j++) sums[j] = Lanes<T, STEP>::load(bias + first + j * STEP);
        for (int i = 0; i < terms.n_tabled; i++) {
            const float* weights = table + terms.tabled[i].at + first;
            for (int j = 0; j < COUNT; j++) {
                sums[j] = sums[j] + widened<T, STEP>(weights + j * STEP) * terms.tabled[i].value;
            }
        }
        for (int j = 0; j < COUNT; j++) sums[j].store(margins + first + j * STEP);
    });
}

template <class T>
LRCORE_INLINE void add_rare(const Terms<T>& terms, const Model& model, T* margins) {
    for (int i = 0; i < terms.n_rare; i++) {
        const auto [feature, value] = terms.rare[i];
        for (int64_t k = model.rare.indptr[feature]; k < model.rare.indptr[feature + 1]; k++) {
            T factor = value * T(model.rare.values[k]);
            add_residuals(model.residuals, index_at(model.rare, k), factor, margins);
        }
    }
}

// Rare features lead to scattered rows, which the processor cannot foresee.
template <class T>
LRCORE_INLINE void fetch_rare(const Terms<T>& terms, const Model& model) {
    const Residuals<float>& r = model.residuals;
    if (!r.classes) return;
    for (int i = 0; i < terms.n_rare; i++) {
        const int64_t* bounds = model.rare.indptr + terms.rare[i].at;
        for (int64_t k = bounds[0]; k < bounds[1]; k++) {
            const int64_t at = int64_t(index_at(model.rare, k)) * r.slots;
            prefetch(r.values + at), prefetch(r.values + at + 16), prefetch(r.classes + at);
        }
    }
}

// Call visit(position, margins) with the float64 margins of each of the rows. One trip.
template <bool TRAINING, class Visit>
void with_margins(const Design& d, const Model& model, const double* bias, const int64_t* rows,
                  int64_t count, Visit visit) {
    Terms<double> terms;
    std::vector<double> margins(d.width);
    for (int64_t i = 0; i < count; i++) {
        terms.read<TRAINING>(d, rows[i]);
        fetch_rare(terms, model);
        Fetcher fetch(terms, model.table, d.width);
        for (int term = 0; term < terms.n_tabled; term++) fetch();
        gather_table(terms, model.table, d.width, bias, margins.data());
        add_rare(terms, model, margins.data());
        if (TRAINING) {
            const double pull = d.reach[rows[i]] * terms.lone_square;
            add_residuals(model.residuals, rows[i], pull, margins.data());
        }
        visit(i, margins.data());
    }
}

inline void write_margins(const Design& d, const Model& model, const double* bias,
                          const int64_t* rows, int64_t count, int n_classes, double* out) {
    with_margins<false>(d, model, bias, rows, count, [&](int64_t i, const double* margins) {
        std::copy_n(margins, n_classes, out + i * n_classes);
    });
}

// Call visit(class, weight) for a feature's weights, summed from its entries in `columns`. Classes
// whose weight is 0 may be left out. `sums` is all zeros before and after.
template <class T, class Visit>
LRCORE_INLINE void with_weights(const Rows& columns, int64_t feature, const Residuals<T>& r,
                                double* __restrict sums, Visit visit) {
    const int64_t first = columns.indptr[feature], end = columns.indptr[feature + 1];
    if (first == end) return;
    for (int64_t k = first; k < end; k++) {
        add_residuals(r, index_at(columns, k), columns.values[k], sums);
    }
    if (!r.classes) {
        for (int c = 0; c < r.slots; c++) visit(c, sums[c]), sums[c] = 0;
        return;
    }
    for (int64_t k = first; k < end; k++) {
        const int64_t row = index_at(columns, k);
        for (int i = 0; i < r.lengths[row]; i++) {
            const int c = r.classes[row * r.slots + i];
            if (sums[c] != 0) visit(c, sums[c]), sums[c] = 0;
        }
    }
}

// Call visit(feature, class, weight) for a run of features, with the column scale in the weights.
template <class Visit>
void with_all_weights(const Design& d, const Model& model, int64_t first, int64_t last,
                      int n_classes, Visit visit) {
    std::vector<double> sums(d.width);
    for (int64_t feature = first; feature < last; feature++) {
        const double scale = d.column_scale[feature];
        if (d.places[feature] >= 0) {
            const float* weights = model.table + int64_t(d.places[feature]) * d.width;
            for (int c = 0; c < n_classes; c++) visit(feature, c, weights[c] * scale);
        } else {
            with_weights(model.rare, feature, model.residuals, sums.data(), [&](int c, double sum) {
                if (c < n_classes) visit(feature, c, sum * scale);
            });
        }
    }
}

inline void write_dense(const Design& d, const Model& model, int64_t first, int64_t last,
                        int n_classes, double* out) {
    with_all_weights(d, model, first, last, n_classes, [&](int64_t feature, int c, double weight) {
        out[feature * n_classes + c] = weight;
    });
}

// Append the weights that are not 0 by rising class, and count each feature's. Returns their total.
inline int64_t write_sparse(const Design& d, const Model& model, int64_t first, int64_t last,
                            int n_classes, int64_t* lengths, int32_t* classes, double* weights) {
    int64_t count = 0;
    with_all_weights(d, model, first, last, n_classes, [&](int64_t feature, int c, double weight) {
        if (weight == 0) return;
        // Only a rare feature's few classes come out of order.
        int64_t at = count++;
        for (int64_t before = lengths[feature]++; before && classes[at - 1] > c; before--, at--) {
            classes[at] = classes[at - 1], weights[at] = weights[at - 1];
        }
        classes[at] = c, weights[at] = weight;
    });
    return count;
}

}  // namespace
}  // namespace lrcore
