// Hashing and sorting names, which lie end to end with padding after the last.
#pragma once

#include <string_view>

#include "common/buffer.h"
#include "common/prefetch.h"
#include "text/keys.h"

// Up to eight bytes of a name that has `left` more, and then zeros.
inline uint64_t next_bytes(const uint8_t* at, int64_t left) {
    return load64(at) & KEY_MASKS[std::clamp<int64_t>(left, 0, 8)].head;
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

// A radix sort from the first byte on. Twelve bytes of each name travel with its id, so that few
// names are fetched twice.
class NameSorter {
    static constexpr int64_t FEW = 32, CARRIED = 12, DEEPEST = 4 * CARRIED, AHEAD = 16;
    // As one number of 128 bits, an item orders as its bytes do, and then by its id.
    struct Item {
        uint64_t high, low;

        int64_t id() const { return uint32_t(low); }
        bool has_bytes_of(Item it) const { return !((high ^ it.high) | (low ^ it.low) >> 32); }
        // The sum cannot overflow, as UTF-8 has no byte 0xFF.
        bool is_before(Item other) const { return high < other.high + (low < other.low); }
    };
    const uint8_t* letters;
    const int64_t* offsets;

    static uint64_t reversed(uint64_t bytes) {
        bytes = (bytes & 0x00FF00FF00FF00FF) << 8 | (bytes >> 8 & 0x00FF00FF00FF00FF);
        bytes = (bytes & 0x0000FFFF0000FFFF) << 16 | (bytes >> 16 & 0x0000FFFF0000FFFF);
        return bytes << 32 | bytes >> 32;
    }

    std::string_view name(int64_t id) const {
        return {reinterpret_cast<const char*>(letters) + offsets[id],
                size_t(offsets[id + 1] - offsets[id])};
    }

    // Sorts ids whose names agree in their first `depth` bytes. The items are room to work in.
    void sort(int64_t* ids, int64_t count, int64_t depth, Item* items, Item* spare) const {
        if (depth == DEEPEST) {
            return std::sort(ids, ids + count, [&](auto a, auto b) { return name(a) < name(b); });
        }
        for (int64_t i = 0; i < count; i++) {
            if (i + 2 * AHEAD < count) prefetch(offsets + ids[i + 2 * AHEAD]);
            if (i + AHEAD < count) prefetch(letters + offsets[ids[i + AHEAD]]);
            const int64_t start = offsets[ids[i]] + depth, left = offsets[ids[i] + 1] - start;
            const uint8_t* at = letters + std::min(start, offsets[ids[i] + 1]);
            items[i] = {reversed(next_bytes(at, left)),
                        reversed(uint32_t(next_bytes(at + 8, left - 8))) | ids[i]};
        }
        deal(ids, count, depth, items, spare);
    }

    // Deals the items by the first byte in which any differ.
    void deal(int64_t* ids, int64_t count, int64_t depth, Item* items, Item* spare) const {
        if (count <= FEW) return rank(ids, count, depth, items, spare);
        uint64_t high = 0, low = 0;
        for (int64_t i = 0; i < count; i++) {
            high |= items[i].high ^ items[0].high, low |= items[i].low ^ items[0].low;
        }
        if (!(high | low >> 32)) {
            for (int64_t i = 0; i < count; i++) ids[i] = items[i].id();
            return sort(ids, count, depth + CARRIED, items, spare);
        }
        const auto half = high ? &Item::high : &Item::low;
        const unsigned shift = 56 - (lowest_bit(reversed(high ? high : low)) & 56);
        auto byte_of = [&](const Item& item) { return uint8_t(item.*half >> shift); };
        uint32_t ends[257] = {};
        for (int64_t i = 0; i < count; i++) ends[1 + byte_of(items[i])]++;
        for (int byte = 0; byte < 256; byte++) ends[byte + 1] += ends[byte];
        for (int64_t i = 0; i < count; i++) spare[ends[byte_of(items[i])]++] = items[i];
        for (int64_t at = 0, end; at < count; at = end) {
            end = ends[byte_of(spare[at])];
            deal(ids + at, end - at, depth, spare + at, items);
        }
    }

    // Places each of a few items by counting those before it, which needs no branch.
    void rank(int64_t* ids, int64_t count, int64_t depth, Item* items, Item* spare) const {
        for (int64_t i = 0; i < count; i++) {
            int64_t place = 0;
            for (int64_t j = 0; j < count; j++) place += items[j].is_before(items[i]);
            spare[place] = items[i], ids[place] = items[i].id();
        }
        for (int64_t at = 0, end = 1; at < count; at = end++) {
            while (end < count && spare[end].has_bytes_of(spare[at])) end++;
            if (end - at > 1) sort(ids + at, end - at, depth + CARRIED, spare + at, items);
        }
    }

public:
    // Puts `count` ids in the order of their names' bytes.
    static void order(const uint8_t* letters, const int64_t* offsets, int64_t count, int64_t* ids) {
        NameSorter sorter;
        sorter.letters = letters, sorter.offsets = offsets;
        Buffer<Item> room;
        Item* items = room.room(2 * count);
        sorter.sort(ids, count, 0, items, items + count);
    }
};
