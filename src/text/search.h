// Searching a perfect table: one probe for each key, and no branch. perfect.h builds the tables.
//
// A key's hash puts it in a small bucket. Each bucket has an odd multiplier, chosen so that the
// hashes of its keys, times it, point at slots that no other key has. A search still compares the
// key in the slot, so it is exact.
//
// A search takes a whole batch through one step at a time. The steps that compute are plain loops
// that the compiler vectorises, and the steps between them only move memory.
#pragma once

#include "common/prefetch.h"
#include "text/keys.h"

struct Hash {
    uint32_t coarse, fine;  // one chooses the bucket, and the other the slot
};

// While ids are small, an n-gram is packed into half a Slot, so that twice as many stay in the
// cache: the id of its prefix, that of its last word, and its own.
constexpr int PACKED_BITS = 21;
constexpr uint64_t PACKED_ABSENT = (1 << PACKED_BITS) - 1;
constexpr uint64_t PACKED_KEY = (uint64_t{1} << 2 * PACKED_BITS) - 1;

inline uint64_t packed_key(int32_t prefix, int32_t last) {
    return (prefix & PACKED_ABSENT) | (last & PACKED_ABSENT) << PACKED_BITS;
}

inline uint64_t pack_ngram(Slot ngram) {
    const uint64_t key = packed_key(int32_t(ngram.head), int32_t(ngram.head >> 32));
    return key | uint64_t(ngram.id) << 2 * PACKED_BITS;
}

// What a search needs, as a plain value that the compiler can keep in registers.
struct PerfectView {
    const void* slots;
    bool is_packed;
    const uint16_t* multipliers;
    uint32_t n_slots, n_buckets;
    uint64_t secrets[3];  // all odd

    Hash word_hash(uint64_t head, uint64_t tail) const {
        const uint64_t first = (head ^ secrets[0]) * secrets[1];
        const uint64_t both = ((first ^ first >> 32) + tail) * secrets[2];
        return {uint32_t(both >> 32), uint32_t(both)};
    }
    Hash ngram_hash(uint32_t prefix, uint32_t last) const {
        const uint32_t sum = prefix * uint32_t(secrets[0]) + last * uint32_t(secrets[1]);
        const uint32_t coarse = (sum ^ sum >> 15) * 0x846CA68B + uint32_t(secrets[0] >> 32);
        return {coarse, (coarse ^ coarse >> 16) + last * uint32_t(secrets[2])};
    }
    uint32_t bucket(Hash hash) const { return uint32_t(uint64_t{hash.coarse} * n_buckets >> 32); }
    uint64_t place(uint32_t fine, uint32_t multiplier) const {
        return uint64_t{fine * multiplier} * n_slots >> 32;
    }
};

// The hashes of a batch of keys.
struct Aims {
    alignas(64) uint32_t buckets[BATCH_ROOM], fines[BATCH_ROOM];

    void set(ptrdiff_t i, const PerfectView& table, Hash hash) {
        buckets[i] = table.bucket(hash);
        fines[i] = hash.fine;
    }

    // Copies out the one slot in which each key could be.
    template <class Entry>
    void fetch(const PerfectView& table, ptrdiff_t count, Entry* __restrict found) const {
        constexpr uint32_t CACHED_BUCKETS = 1 << 17;
        if (table.n_buckets > CACHED_BUCKETS) {
            LRCORE_UNROLL for (ptrdiff_t i = 0; i < count; ++i) {
                prefetch_far(table.multipliers + buckets[i]);
            }
        }
        const Entry* slots[BATCH_ROOM];
        LRCORE_UNROLL for (ptrdiff_t i = 0; i < count; ++i) {
            slots[i] = static_cast<const Entry*>(table.slots) +
                       table.place(fines[i], table.multipliers[buckets[i]]);
            prefetch(slots[i]);
        }
        LRCORE_UNROLL for (ptrdiff_t i = 0; i < count; ++i) {
            std::memcpy(found + i, slots[i], sizeof(Entry));
        }
    }
};

// A Slot, or any 16 bytes, in the form that vectorises best.
struct Halves {
    uint64_t low, high;
};

// Arithmetic, because a compiler would branch, and nothing predicts which keys are known.
inline int32_t id_if_same(int64_t id, uint64_t difference) {
    return int32_t(id | -int64_t(difference != 0));
}

// Up to all 8 bytes. Each shift is made in two, as one of 64 bits would be undefined.
inline uint64_t first_bytes(uint64_t bytes, uint64_t count) {
    const uint64_t half = 4 * count;
    return bytes ^ (bytes >> half >> half << half << half);
}

// Writes the id of each word, or ABSENT. Words that are too long to be their own key are left to
// the caller: their positions go to `long_ones`, and their number is returned.
inline ptrdiff_t find_words(const PerfectView* view, const Tokens* words, int32_t* __restrict ids,
                            int32_t* __restrict long_ones) {
    const PerfectView table = *view;
    const int32_t count = int32_t(words->count);
    alignas(64) Halves bytes[BATCH_ROOM];
    alignas(64) uint64_t heads[BATCH_ROOM];
    alignas(64) uint32_t tails[BATCH_ROOM];
    Aims aims;
    LRCORE_UNROLL for (ptrdiff_t i = 0; i < count; ++i) {
        std::memcpy(bytes + i, words->starts[i], sizeof(Halves));
    }
    for (int32_t i = 0; i < count; ++i) {
        const int64_t length = std::min(words->ends[i] - words->starts[i], SHORT_WORD + 1);
        const int64_t in_head = std::min<int64_t>(length, 8);
        const uint64_t tail = first_bytes(bytes[i].high, length - in_head) & 0xFFFFFF;
        heads[i] = first_bytes(bytes[i].low, in_head);
        tails[i] = uint32_t(tail | (length + 1) << 24);
        aims.set(i, table, table.word_hash(heads[i], tail | (length + 1) << 24));
    }
    aims.fetch(table, count, bytes);
    for (int32_t i = 0; i < count; ++i) {
        const uint64_t difference = (bytes[i].low ^ heads[i]) | uint32_t(bytes[i].high ^ tails[i]);
        ids[i] = id_if_same(bytes[i].high >> 32, difference);
        long_ones[i] = tails[i] >= KEY_MASKS.back().marker ? i : ABSENT;
    }
    return keep_below(long_ones, count, count, long_ones);
}

// Writes the id of each n-gram, or ABSENT.
inline void find_ngrams(const PerfectView* view, const int32_t* prefixes, const int32_t* lasts,
                        ptrdiff_t count, int32_t* __restrict ids) {
    const PerfectView table = *view;
    Aims aims;
    for (ptrdiff_t i = 0; i < count; ++i) {
        aims.set(i, table, table.ngram_hash(prefixes[i], lasts[i]));
    }
    if (table.is_packed) {
        alignas(64) uint64_t found[BATCH_ROOM];
        aims.fetch(table, count, found);
        for (ptrdiff_t i = 0; i < count; ++i) {
            const uint64_t difference = found[i] ^ packed_key(prefixes[i], lasts[i]);
            ids[i] = id_if_same(int64_t(found[i]) >> 2 * PACKED_BITS, difference & PACKED_KEY);
        }
    } else {
        alignas(64) Halves found[BATCH_ROOM];
        aims.fetch(table, count, found);
        for (ptrdiff_t i = 0; i < count; ++i) {
            const uint64_t difference = found[i].low ^ ngram_head(prefixes[i], lasts[i]);
            ids[i] = id_if_same(found[i].high >> 32, difference);
        }
    }
}
