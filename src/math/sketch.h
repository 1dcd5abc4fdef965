// Weighted MinHash: a few bytes for each row, of which two rows share about as many as they share
// weight.
#pragma once

#include <array>

#include "common/rows.h"

namespace lrcore {
namespace {

constexpr int SKETCH_BYTES = 64;

constexpr uint64_t scrambled(uint64_t bits) {
    bits = (bits ^ bits >> 32) * 0x9E3779B97F4A7C15u;
    bits = (bits ^ bits >> 32) * 0x9E3779B97F4A7C15u;
    return bits ^ bits >> 32;
}

// The same on every machine, so that folds are.
inline uint64_t hash_of(const uint8_t* name, int64_t length, uint64_t seed) {
    uint64_t hash = seed << 32 | length;
    for (int64_t i = 0; i < length; i++) hash = (hash << 9 | hash >> 55) * 5 + name[i];
    return scrambled(hash);
}

constexpr std::array<uint32_t, SKETCH_BYTES> odd_factors() {
    std::array<uint32_t, SKETCH_BYTES> factors{};
    for (int lane = 0; lane < SKETCH_BYTES; lane++) factors[lane] = scrambled(lane + 1) | 1;
    return factors;
}

// In each lane every feature draws a number, which is its hash times the lane's factor, and
// multiplies that by its handicap. The lowest result wins, and one byte stands for it.
inline void sketch_row(
    const int32_t* columns, int64_t count, const uint32_t* hashes, const float* handicaps,
    uint8_t* sketch
) {
    static constexpr auto factors = odd_factors();
    // The bits of floats that are not negative order as the floats do.
    int32_t lowest[SKETCH_BYTES];
    std::fill_n(lowest, SKETCH_BYTES, INT32_MAX);
    for (int64_t k = 0; k < count; k++) {
        const uint32_t hash = hashes[columns[k]];
        const float handicap = handicaps[columns[k]];
        for (int lane = 0; lane < SKETCH_BYTES; lane++) {
            const float result = float(int32_t(hash * factors[lane] >> 1)) * handicap;
            int32_t bits;
            std::memcpy(&bits, &result, sizeof bits);
            lowest[lane] = std::min(lowest[lane], bits);
        }
    }
    for (int lane = 0; lane < SKETCH_BYTES; lane++) {
        sketch[lane] = uint32_t(lowest[lane]) * factors[0] >> 24;
    }
}

}  // namespace
}  // namespace lrcore
