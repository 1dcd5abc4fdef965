// One step of dual ascent: the best class shares for one row, while all other rows stay put.
//
// A row's dual variables are its `shares`, one for each class, which add up to 1. At the optimum
// they are the model's probabilities. Its `residuals` are its 0/1 targets less its shares.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "softmax/floats.h"

namespace lrcore {

// What the steps of a round say of the whole problem, as sums over rows.
struct Estimate {
    double gap, cost;
};

namespace {

// Smaller shares count as 0. Their products would be denormal, and slow.
constexpr float LEAST_LOG = -40, LEAST_SHARE = 4.25e-18f;

class Step {
  public:
    explicit Step(int capacity) : old_(capacity), shares_(capacity), logs_(capacity) {}

    // Solve  log(share) + stiffness * (share - old share) = margin - level  for every class, at
    // the one level where the shares add up to 1. `count` is a multiple of LANES. Overwrites the
    // residuals, and writes to `changes` how each moved. The step itself leaves memory idle, so it
    // calls `meanwhile` now and then.
    template <class Meanwhile>
    LRCORE_INLINE Estimate take(const float* margins, int count, int truth, float stiffness,
                                float* residuals, float* changes, Meanwhile& meanwhile) {
        constexpr int MOST_STEPS = 40;
        float *old = old_.data(), *shares = shares_.data(), *logs = logs_.data();
        const float old_residual = residuals[truth];
        residuals[truth] -= 1;
        for (int c = 0; c < count; c += LANES) {
            Floats share = larger(-load(residuals + c), each(LEAST_SHARE));
            store(share, old + c), store(share, shares + c), store(log_of(share), logs + c);
            meanwhile();
        }
        // Newton's method converges fast enough that the first step nearly always suffices.
        Outcome outcome = newton(margins, count, stiffness, changes, meanwhile);
        const float allowed = 0.25f / (1 + stiffness) + 1e-6f;
        for (int step = 1; step < MOST_STEPS && outcome.error > allowed; step++) {
            outcome = newton(margins, count, stiffness, changes, meanwhile);
        }

        const float scale = 1 / outcome.total;
        Floats entropy{}, spread{}, drift{};
        for (int c = 0; c < count; c += LANES) {
            Floats before = load(old + c), after = load(shares + c) * scale;
            Floats move = after - before, size = larger(before, after);
            // How far the old share was from the model's probability, in logs.
            Floats miss = move * (stiffness + 1.f / size);
            spread += size * miss * miss, drift += size * miss;
            entropy -= after * load(logs + c);
            Floats residual = after > 2 * LEAST_SHARE ? -after : Floats{};
            store(residual - load(residuals + c), changes + c), store(residual, residuals + c);
        }
        // The sum of the wrong classes' shares keeps digits that 1 - share would lose.
        residuals[truth] = 0;
        Floats wrong{};
        for (int c = 0; c < count; c += LANES) wrong -= load(residuals + c);
        residuals[truth] = sum_of(wrong);
        changes[truth] = residuals[truth] - old_residual;
        // At the optimum the penalty comes to half of the entropy less the loss.
        const float mean = sum_of(drift);
        return {0.5 * std::max(sum_of(spread) - mean * mean, 0.f),
                0.5 * (sum_of(entropy) - logs[truth])};
    }

  private:
    struct Outcome {
        float total, error;
    };

    // One Newton step on the logs and the level together.
    template <class Meanwhile>
    LRCORE_INLINE Outcome newton(const float* margins, int count, float stiffness, float* yields,
                                 Meanwhile& meanwhile) {
        float *old = old_.data(), *shares = shares_.data(), *logs = logs_.data();
        auto target = [&](int c) { return load(margins + c) + stiffness * load(old + c); };
        Floats slope{}, excess{};
        for (int c = 0; c < count; c += LANES) {
            Floats share = load(shares + c), yield = 1.f / (1.f + stiffness * share);
            Floats miss = load(margins + c) + stiffness * (load(old + c) - share) - load(logs + c);
            store(yield, yields + c);
            slope += share * yield, excess += share + share * yield * miss;
        }
        const float level = (sum_of(excess) - 1) / sum_of(slope);
        const Floats log_stiffness = log_of(each(stiffness));
        Floats total{}, error{};
        for (int c = 0; c < count; c += LANES) {
            Floats share = load(shares + c), log = load(logs + c);
            Floats miss = load(margins + c) + stiffness * (load(old + c) - share) - log;
            Floats rise = (miss - level) * load(yields + c);
            // A rise can overshoot by far. But x + log(x) = t has no root above max(t, 1).
            Floats most = log_ceiling(larger(target(c) - level + log_stiffness, each(1)));
            log = smaller(log + rise, smaller(most - log_stiffness, Floats{}));
            log = larger(log, each(LEAST_LOG));
            Floats next = exp_of(log), surprise = next - (share + share * rise);
            store(log, logs + c), store(next, shares + c);
            total += next, error += larger(surprise, -surprise);
            meanwhile();
        }
        return {sum_of(total), sum_of(error)};
    }

    std::vector<float> old_, shares_, logs_;
};

}  // namespace
}  // namespace lrcore
