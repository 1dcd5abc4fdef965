// Weighted MinHash: a few bytes for each row, of which two rows share about as many as they share
// weight.
#pragma once

#include <array>

#include "common/prefetch.h"
#include "common/rows.h"

namespace lrcore {
namespace {

constexpr int SKETCH_BYTES = 64, SKETCH_AHEAD = 32;

LRCORE_INLINE uint32_t bits_of(float number) {
    uint32_t bits;
    std::memcpy(&bits, &number, sizeof bits);
    return bits;
}

constexpr uint64_t scrambled(uint64_t bits) {
    bits = (bits ^ bits >> 32) * 0x9E3779B97F4A7C15u;
    bits = (bits ^ bits >> 32) * 0x9E3779B97F4A7C15u;
    return bits ^ bits >> 32;
}

constexpr std::array<uint32_t, SKETCH_BYTES> odd_factors() {
    std::array<uint32_t, SKETCH_BYTES> factors{};
    for (int lane = 0; lane < SKETCH_BYTES; lane++) factors[lane] = scrambled(lane + 1) | 1;
    return factors;
}

// In each lane every feature draws a number, which is the bits of its handicap times the lane's
// factor, and multiplies that by the handicap. The lowest result wins, and one byte stands for it.
inline void sketch_row(const Rows& rows, int64_t row, const float* handicaps, float own,
                       int64_t n_entries, uint8_t* sketch) {
    static constexpr auto factors = odd_factors();
    // The bits of floats that are not negative order as the floats do.
    int32_t lowest[SKETCH_BYTES];
    std::fill_n(lowest, SKETCH_BYTES, INT32_MAX);
    auto enter = [&](float handicap) {
        for (int lane = 0; lane < SKETCH_BYTES; lane++) {
            const auto draw = int32_t(bits_of(handicap) * factors[lane] >> 1);
            lowest[lane] = std::min(lowest[lane], int32_t(bits_of(float(draw) * handicap)));
        }
    };
    enter(own);
    const auto* columns = static_cast<const int32_t*>(rows.indices);
    for (int64_t k = rows.indptr[row]; k < rows.indptr[row + 1]; k++) {
        prefetch(handicaps + columns[std::min(k + SKETCH_AHEAD, n_entries - 1)]);
        enter(handicaps[columns[k]]);
    }
    for (int lane = 0; lane < SKETCH_BYTES; lane++) {
        sketch[lane] = uint32_t(lowest[lane]) * factors[0] >> 24;
    }
}

}  // namespace
}  // namespace lrcore
