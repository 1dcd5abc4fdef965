// A few classes that stand for all of a row's, by priority sampling (Duffield, Lund and Thorup).
//
// Each class's key is its margin plus an exponential variate, and the classes whose keys pass a bar
// are drawn. Raising a drawn margin to the bar then leaves exp(margin) right on average for every
// class. So likely classes are kept as they are, and the many unlikely ones still count. Keeping
// the likeliest alone would never push those down.
#pragma once

#include <algorithm>
#include <vector>

#include "softmax/floats.h"

namespace lrcore {
namespace {

class Sampler {
  public:
    struct Sample {
        const int* classes;
        int count;
        float bar;
    };

    explicit Sampler(int width)
        : width_(width), keys_(width + LANES + 1), classes_(width + 1) {}

    // Draw at most `most` classes, which is under GROUPS. The bar is at least `least`.
    Sample draw(const float* margins, const float* variates, int most, float least) {
        // The best keys of some groups of classes give a bar that few others pass.
        float tops[GROUPS];
        std::fill_n(tops, GROUPS, ABSENT);
        for (int c = 0; c < width_; c += LANES) {
            Floats keys = load(margins + c) + load(variates + c);
            store(larger(load(tops + c % GROUPS), keys), tops + c % GROUPS);
        }
        const float low = std::max({least, ranked(tops, GROUPS, most), ABSENT / 2});
        int *classes = classes_.data(), count = 0;
        for (int group = 0, end = width_; group < GROUPS; group++) {
            if (tops[group] < low) continue;
            for (int c = group; c < end; c += GROUPS) {
                const bool passes = margins[c] + variates[c] >= low;
                classes[count] = c, count += passes;
            }
        }
        if (count <= most) return {classes, count, low};

        float* keys = keys_.data();
        for (int i = 0; i < count; i++) keys[i] = margins[classes[i]] + variates[classes[i]];
        std::fill_n(keys + count, LANES + 1, ABSENT);
        const float bar = ranked(keys, count, most);
        int drawn = 0;
        for (int i = 0; i < count; i++) classes[drawn] = classes[i], drawn += keys[i] > bar;
        return {classes, drawn, bar};
    }

  private:
    static constexpr int GROUPS = 64;

    // The least of `count` keys that at most `rank` others exceed. Counting beats sorting so few.
    static float ranked(const float* keys, int count, int rank) {
        Floats least = each(-ABSENT);
        for (int first = 0; first < count; first += LANES) {
            Floats own = load(keys + first), above[2] = {};
            for (int i = 0; i < count; i += 2) {
                above[0] += keys[i] > own ? each(1) : Floats{};
                above[1] += keys[i + 1] > own ? each(1) : Floats{};
            }
            least = above[0] + above[1] <= float(rank) ? smaller(least, own) : least;
        }
        float lanes[LANES];
        store(least, lanes);
        return *std::min_element(lanes, lanes + LANES);
    }

    int width_;
    std::vector<float> keys_;
    std::vector<int> classes_;
};

}  // namespace
}  // namespace lrcore
