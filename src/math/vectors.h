// The solvers' arithmetic on whole parameter arrays: `count` rows of `width` lanes.
// Sums have a fixed order, which a BLAS does not promise.
#pragma once

#include <algorithm>
#include <cmath>

#include "math/design.h"

namespace lrcore {
namespace {

inline double inner_product(const double* a, const double* b, int64_t count) {
    constexpr int WAYS = 16;
    using Group = Lanes<double, WAYS>;
    Group sums{};
    int64_t i = 0;
    for (; i + WAYS <= count; i += WAYS) sums = sums + Group::load(a + i) * Group::load(b + i);
    double parts[WAYS], total = 0;
    sums.store(parts);
    for (double part : parts) total += part;
    for (; i < count; i++) total += a[i] * b[i];
    return total;
}

// totals[lane] += the inner product of that lane of a with that of b
inline void add_lane_products(const double* a, const double* b, int64_t count, int64_t width,
                              double* totals) {
    if (width == 1) {
        *totals += inner_product(a, b, count);
        return;
    }
    with_groups(width, [=](auto size, int64_t lane, auto stride) {
        using Group = Lanes<double, decltype(size)::value>;
        Group sum = Group::load(totals + lane);
        for (int64_t at = lane; at < count * stride; at += stride) {
            sum = sum + Group::load(a + at) * Group::load(b + at);
        }
        sum.store(totals + lane);
    });
}

// out = (residual + means * shift) * scales, with one shift a lane
inline void centre_and_scale(const double* residual, const double* means, const double* shift,
                             const double* scales, int64_t count, int64_t width, double* out) {
    with_groups(width, [=](auto size, int64_t lane, auto stride) {
        using Group = Lanes<double, decltype(size)::value>;
        Group amount = Group::load(shift + lane);
        for (int64_t at = lane; at < count * stride; at += stride) {
            Group centred = Group::load(residual + at) + Group::load(means + at) * amount;
            (centred * Group::load(scales + at)).store(out + at);
        }
    });
}

// Take from each row its mean.
inline void centre_rows(double* rows, int64_t count, int64_t width) {
    for (double* row = rows; row < rows + count * width; row += width) {
        double sum = 0;
        for (int64_t lane = 0; lane < width; lane++) sum += row[lane];
        double mean = sum / double(width);
        for (int64_t lane = 0; lane < width; lane++) row[lane] -= mean;
    }
}

// x moved toward 0 by `amount`, and no further.
LRCORE_INLINE double shrink(double x, double amount) {
    return x - std::min(std::max(x, -amount), amount);
}

// weights -= rate * (gradient + penalties * weights), with one penalty a lane.
// Clears the gradient, and adds the squares of the new weights to `squares`.
inline void descend(double* weights, double* gradient, double rate, const double* penalties,
                    int64_t count, int64_t width, double* squares) {
    with_groups(width, [=](auto size, int64_t lane, auto stride) {
        using Group = Lanes<double, decltype(size)::value>;
        Group penalty = Group::load(penalties + lane), sum{};
        auto move = [=](int64_t row) {
            const int64_t at = row * stride + lane;
            Group weight = Group::load(weights + at);
            weight = weight + (Group::load(gradient + at) + penalty * weight) * -rate;
            weight.store(weights + at);
            Group{}.store(gradient + at);
            return weight * weight;
        };
        // Four rows at a time, so that an addition need not wait for the one before.
        int64_t row = 0;
        for (; row + 4 <= count; row += 4) {
            sum = sum + ((move(row) + move(row + 1)) + (move(row + 2) + move(row + 3)));
        }
        for (; row < count; row++) sum = sum + move(row);
        (Group::load(squares + lane) + sum).store(squares + lane);
    });
}

}  // namespace
}  // namespace lrcore
