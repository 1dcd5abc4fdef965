// The rows of a matrix together with their private features and the bias.
#pragma once

#include <algorithm>

#include "common/rows.h"

namespace lrcore {

// Parameters are `width` lanes for each column, then for each private feature, then the bias.
struct Design {
    Rows rows;
    const double* lone;  // the value of the private feature of each of the first n_lone rows
    int64_t n_lone;
    int64_t n_columns;
    int64_t width;
};

namespace {

// out[row - first] = the margins of the row
inline void design_dot(const Design& design, int64_t first, int64_t last, const double* parameters,
                       double* out) {
    rows_dot(design.rows, first, last, parameters, design.width, out);
    const double* own = parameters + design.n_columns * design.width;
    with_groups(design.width, [=](auto size, int64_t lane, auto stride) {
        using Group = Lanes<double, decltype(size)::value>;
        Group bias = Group::load(own + design.n_lone * stride + lane);
        for (int64_t row = first; row < last; row++) {
            double* place = out + (row - first) * stride + lane;
            Group sum = Group::load(place) + bias;
            if (row < design.n_lone) {
                sum = sum + Group::load(own + row * stride + lane) * design.lone[row];
            }
            sum.store(place);
        }
    });
}

// totals += the sum of `count` rows of `width` numbers
inline void add_lanes(const double* rows, int64_t count, int64_t width, double* totals) {
    with_groups(width, [=](auto size, int64_t lane, auto stride) {
        using Group = Lanes<double, decltype(size)::value>;
        auto at = [=](int64_t row) { return Group::load(rows + row * stride + lane); };
        Group sum{};
        int64_t row = 0;
        for (; row + 4 <= count; row += 4) {
            sum = sum + ((at(row) + at(row + 1)) + (at(row + 2) + at(row + 3)));
        }
        for (; row < count; row++) sum = sum + at(row);
        (Group::load(totals + lane) + sum).store(totals + lane);
    });
}

// target += each row times scales[row - first], with the values or with their squares.
inline void design_add(const Design& design, int64_t first, int64_t last, const double* scales,
                       double* target, bool squared) {
    rows_add(design.rows, first, last, scales, design.width, target, squared);
    double* own = target + design.n_columns * design.width;
    with_groups(design.width, [=](auto size, int64_t lane, auto stride) {
        using Group = Lanes<double, decltype(size)::value>;
        for (int64_t row = first, end = std::min(last, design.n_lone); row < end; row++) {
            double value = design.lone[row], *place = own + row * stride + lane;
            Group scale = Group::load(scales + (row - first) * stride + lane);
            (Group::load(place) + scale * (squared ? value * value : value)).store(place);
        }
    });
    add_lanes(scales, last - first, design.width, own + design.n_lone * design.width);
}

}  // namespace
}  // namespace lrcore
