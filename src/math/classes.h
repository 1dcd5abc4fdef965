// Loops along one row's classes. Each keeps several running values, so that none waits on the last.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace lrcore {
namespace {

constexpr int CLASS_WAYS = 8;

// Folds every eighth score into each of `ways`, and returns how many scores that took.
template <class Fold>
int64_t fold_ways(const double* __restrict scores, int64_t width, double* __restrict ways,
                  Fold fold) {
    int64_t first = 0;
    for (; first + CLASS_WAYS <= width; first += CLASS_WAYS) {
#ifdef __GNUC__
#pragma GCC unroll 1  // left as a loop, it becomes one vector instruction
#endif
        for (int way = 0; way < CLASS_WAYS; way++) ways[way] = fold(ways[way], scores[first + way]);
    }
    return first;
}

template <class Fold>
double fold_row(const double* scores, int64_t width, double start, Fold fold) {
    double ways[CLASS_WAYS], all = start;
    std::fill_n(ways, CLASS_WAYS, start);
    int64_t column = fold_ways(scores, width, ways, fold);
    for (int way = 0; column && way < CLASS_WAYS; way++) all = fold(all, ways[way]);
    for (; column < width; column++) all = fold(all, scores[column]);
    return all;
}

constexpr auto higher = [](double a, double b) { return b > a ? b : a; };

inline double row_sum(const double* scores, int64_t width) {
    return fold_row(scores, width, 0.0, [](double a, double b) { return a + b; });
}

inline double row_max(const double* scores, int64_t width) {
    return fold_row(scores, width, -INFINITY, higher);
}

// Leaves first in `columns`, which has room for `width`, those of the `count` highest scores,
// falling. Of equals, the first wins.
inline void best_of_row(const double* scores, int64_t width, int64_t count, int64_t* columns) {
    // A score that `count` of the ways reach is a floor that few of the others do.
    double ways[CLASS_WAYS], floor = -INFINITY;
    std::fill_n(ways, CLASS_WAYS, floor);
    fold_ways(scores, width, ways, higher);
    for (double way : ways) {
        int64_t reaching = 0;
        for (double other : ways) reaching += other >= way;
        floor = higher(floor, reaching >= count ? way : -INFINITY);
    }
    int64_t n_left = 0;
    for (int64_t column = 0; column < width; column++) {
        columns[n_left] = column;
        n_left += !(scores[column] < floor);
    }
    for (int64_t next = 1; next < n_left; next++) {
        int64_t column = columns[next], place = std::min(next, count);
        for (; place && scores[column] > scores[columns[place - 1]]; place--) {
            columns[place] = columns[place - 1];
        }
        columns[place] = column;
    }
}

}  // namespace
}  // namespace lrcore
