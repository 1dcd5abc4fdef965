// Hashing and sorting names, which lie end to end with padding after the last.
#pragma once

#include <string_view>

#include "common/buffer.h"
#include "common/prefetch.h"
#include "text/bits.h"

// Up to eight bytes of a name that has `left` more, and then zeros.
inline uint64_t next_bytes(const uint8_t* at, int64_t left) {
    return left >= 8 ? load64(at) : left > 0 ? load64(at) & ((uint64_t{1} << 8 * left) - 1) : 0;
}

// The same in every process, unlike the hashes of the tables, so that folds are.
inline uint64_t stable_hash(const uint8_t* name, int64_t length, uint64_t seed) {
    constexpr uint64_t ODD = 0x9E3779B97F4A7C15u;
    uint64_t hash = mix(seed << 32 ^ length ^ ODD, ODD);
    for (int64_t at = 0; at < length; at += 8) {
        hash = mix(hash ^ next_bytes(name + at, length - at), ODD);
    }
    return mix(hash, ODD);
}

// A radix sort from the first byte on. Each name's next eight bytes travel with its id.
class NameSorter {
    static constexpr int64_t FEW = 48, DEEPEST = 32, AHEAD = 16;
    struct Item {
        uint64_t bytes;
        int64_t id;
    };
    const uint8_t* letters;
    const int64_t* offsets;

    std::string_view name(int64_t id) const {
        return {reinterpret_cast<const char*>(letters) + offsets[id],
                size_t(offsets[id + 1] - offsets[id])};
    }

    bool is_before(const Item& one, const Item& other) const {
        const uint64_t differing = one.bytes ^ other.bytes;
        if (!differing) return name(one.id) < name(other.id);
        const uint64_t first = uint64_t{0xFF} << (lowest_bit(differing) & 56);
        return (one.bytes & first) < (other.bytes & first);
    }

    // The items agree in their first `depth` bytes. `spare` has room for as many.
    void sort(Item* items, Item* spare, int64_t count, int64_t depth, int64_t* out) const {
        for (int64_t i = 0; i < count && depth % 8 == 0; i++) {
            if (i + 2 * AHEAD < count) prefetch(offsets + items[i + 2 * AHEAD].id);
            if (i + AHEAD < count) prefetch(letters + offsets[items[i + AHEAD].id]);
            const int64_t start = offsets[items[i].id] + depth;
            items[i].bytes = next_bytes(letters + start, offsets[items[i].id + 1] - start);
        }
        if (count <= FEW || depth == DEEPEST) {
            std::sort(items, items + count, [&](auto& a, auto& b) { return is_before(a, b); });
            for (int64_t i = 0; i < count; i++) out[i] = items[i].id;
            return;
        }
        const int shift = depth % 8 * 8;
        int64_t ends[257] = {};
        for (int64_t i = 0; i < count; i++) ends[1 + uint8_t(items[i].bytes >> shift)]++;
        for (int byte = 0; byte < 256; byte++) ends[byte + 1] += ends[byte];
        for (int64_t i = 0; i < count; i++) {
            spare[ends[uint8_t(items[i].bytes >> shift)]++] = items[i];
        }
        for (int64_t byte = 0, at = 0; at < count; at = ends[byte++]) {
            if (ends[byte] > at) sort(spare + at, items + at, ends[byte] - at, depth + 1, out + at);
        }
    }

public:
    // Writes the ids of `count` names in the order of their bytes.
    static void order(const uint8_t* letters, const int64_t* offsets, int64_t count, int64_t* out) {
        NameSorter sorter;
        sorter.letters = letters, sorter.offsets = offsets;
        Buffer<Item> room;
        Item* items = room.room(2 * count);
        for (int64_t i = 0; i < count; i++) items[i].id = i;
        sorter.sort(items, items + count, count, 0, out);
    }
};
