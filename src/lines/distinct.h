// Numbers the distinct rows of a column, such as its labels or its categories.
#pragma once

#include <cstdint>
#include <cstring>
#include <random>
#include <vector>

namespace lines {

// Drawn anew in each process, so that no input can be made to collide.
inline const uint64_t HASH_SEED = uint64_t{std::random_device{}()} << 32 | std::random_device{}();

template <typename Word>
inline uint64_t load(const uint8_t* at) {
    Word word;
    std::memcpy(&word, at, sizeof word);
    return word;
}

inline uint64_t mixed(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9E3779B97F4A7C15;
    hash = (hash ^ hash >> 32) * 0xD6E8FEB86659FD93;
    return hash ^ hash >> 32;
}

// Reads no byte outside the row. Its last word overlaps the one before.
inline uint64_t row_hash(const uint8_t* at, int64_t size) {
    uint64_t hash = HASH_SEED * (2 * size + 1);
    if (size < 4) return mixed(hash, size ? at[0] | at[size / 2] << 8 | at[size - 1] << 16 : 0);
    if (size < 8) return mixed(hash, load<uint32_t>(at) << 32 | load<uint32_t>(at + size - 4));
    for (int64_t i = 0; i < size - 8; i += 8) hash = mixed(hash, load<uint64_t>(at + i));
    return mixed(hash, load<uint64_t>(at + size - 8));
}

// A hash that is the same in every process. Its four parts do not wait for each other.
inline uint64_t stable_row_hash(const uint8_t* at, int64_t size) {
    uint64_t parts[4] = {uint64_t(size), 1, 2, 3};
    uint8_t rest[32] = {};
    if (size % 32) std::memcpy(rest, at + size - size % 32, size % 32);
    for (int64_t done = 0; done <= size; done += 32) {
        const uint8_t* words = done + 32 <= size ? at + done : rest;
        for (int i = 0; i < 4; i++) parts[i] = mixed(parts[i], load<uint64_t>(words + 8 * i));
    }
    return mixed(mixed(mixed(mixed(1, parts[0]), parts[1]), parts[2]), parts[3]);
}

// Writes each row's code, and each code's first row. Returns the number of codes.
inline int64_t number_distinct(const uint8_t* data, const int64_t* starts, const int64_t* ends,
                               int64_t n_rows, int32_t* codes, int64_t* firsts) {
    std::vector<int32_t> slots(1024, -1);
    std::vector<uint64_t> hashes;  // by code
    auto slot_of = [&](uint64_t hash, auto is_same) -> int32_t& {
        for (size_t at = hash;; ++at) {
            int32_t& code = slots[at & (slots.size() - 1)];
            if (code < 0 || (hashes[code] == hash && is_same(firsts[code]))) return code;
        }
    };
    for (int64_t row = 0; row < n_rows; ++row) {
        if (4 * hashes.size() > slots.size()) {
            slots.assign(4 * slots.size(), -1);
            for (size_t code = 0; code < hashes.size(); ++code)
                slot_of(hashes[code], [](int64_t) { return false; }) = int32_t(code);
        }
        const uint8_t* text = data + starts[row];
        const int64_t size = ends[row] - starts[row];
        const uint64_t hash = row_hash(text, size);
        int32_t& code = slot_of(hash, [&](int64_t first) {
            return ends[first] - starts[first] == size &&
                   !std::memcmp(data + starts[first], text, size);
        });
        if (code < 0) {
            code = int32_t(hashes.size());
            firsts[code] = row;
            hashes.push_back(hash);
        }
        codes[row] = code;
    }
    return int64_t(hashes.size());
}

}  // namespace lines
