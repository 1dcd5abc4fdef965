// Searching a perfect table: one probe for each key, and no branch. perfect.h builds the tables.
//
// A key's hash puts it in a small bucket. Each bucket has an odd multiplier, chosen so that the
// hashes of its keys, times it, point at slots that no other key has. A search still compares the
// key in the slot.
//
// A search takes a whole batch through one step at a time. The steps that compute are plain loops
// that the compiler vectorises, and the steps between them only move memory.
#pragma once

#include "common/prefetch.h"
#include "text/word_keys.h"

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
    Secrets secrets, of_long_words;

    Hash word_hash(uint64_t head, uint64_t tail) const {
        const uint64_t both = secrets.word_hash(head, tail);
        return {uint32_t(both >> 32), uint32_t(both)};
    }
    Hash ngram_hash(uint32_t prefix, uint32_t last) const {
        const uint64_t* odd = secrets.odd;
        const uint32_t sum = prefix * uint32_t(odd[0]) + last * uint32_t(odd[1]);
        const uint32_t coarse = (sum ^ sum >> 15) * 0x846CA68B + uint32_t(odd[3]);
        return {coarse, (coarse ^ coarse >> 16) + last * uint32_t(odd[2])};
    }
    uint32_t bucket(Hash hash) const { return uint32_t(uint64_t{hash.coarse} * n_buckets >> 32); }
    uint64_t place(uint32_t fine, uint32_t multiplier) const {
        return uint64_t{fine * multiplier} * n_slots >> 32;
    }

    // Copies out the one slot in which each key of a batch could be.
    template <class Entry, class HashOf>
    void fetch(ptrdiff_t count, HashOf hash_of, Entry* __restrict found) const {
        constexpr uint32_t CACHED_BUCKETS = 1 << 17;
        alignas(64) uint32_t buckets[BATCH_ROOM], fines[BATCH_ROOM];
        const Entry *first = static_cast<const Entry*>(slots), *entries[BATCH_ROOM];
        in_whole_vectors(count, [&](ptrdiff_t i) {
            const Hash hash = hash_of(i);
            buckets[i] = bucket(hash), fines[i] = hash.fine;
        });
        if (n_buckets > CACHED_BUCKETS) {
            LRCORE_UNROLL for (ptrdiff_t i = 0; i < count; ++i) {
                prefetch_far(multipliers + buckets[i]);
            }
        }
        LRCORE_UNROLL for (ptrdiff_t i = 0; i < count; ++i) {
            entries[i] = first + place(fines[i], multipliers[buckets[i]]);
            prefetch(entries[i]);
        }
        LRCORE_UNROLL for (ptrdiff_t i = 0; i < count; ++i) {
            std::memcpy(found + i, entries[i], sizeof(Entry));
        }
    }
};

// Arithmetic, because a compiler would branch, and nothing predicts which keys are known.
inline int32_t id_if_same(int64_t id, uint64_t difference) {
    return int32_t(id | -int64_t(difference != 0));
}

// Writes the id of each word, or ABSENT. `ids` must have room for whole vectors.
inline void find_words(const PerfectView* view, const Tokens* words, int32_t* ids) {
    const PerfectView table = *view;
    alignas(64) Halves found[BATCH_ROOM];
    alignas(64) WordKeys keys;
    keys.make(*words, table.of_long_words);
    const auto hash_of = [&](ptrdiff_t i) { return table.word_hash(keys.heads[i], keys.tails[i]); };
    table.fetch(words->count, hash_of, found);
    in_whole_vectors(words->count, [&](ptrdiff_t i) {
        const uint64_t of_tail = (found[i].high ^ keys.tails[i]) << 32;
        ids[i] = id_if_same(found[i].high >> 32, (found[i].low ^ keys.heads[i]) | of_tail);
    });
}

// Writes the id of each n-gram, or ABSENT. All the arrays must have room for whole vectors.
inline void find_ngrams(const PerfectView* view, const int32_t* prefixes, const int32_t* lasts,
                        ptrdiff_t count, int32_t* ids) {
    const PerfectView table = *view;
    const auto hash_of = [&](ptrdiff_t i) { return table.ngram_hash(prefixes[i], lasts[i]); };
    if (table.is_packed) {
        alignas(64) uint64_t found[BATCH_ROOM];
        table.fetch(count, hash_of, found);
        in_whole_vectors(count, [&](ptrdiff_t i) {
            const uint64_t difference = found[i] ^ packed_key(prefixes[i], lasts[i]);
            ids[i] = id_if_same(int64_t(found[i]) >> 2 * PACKED_BITS, difference & PACKED_KEY);
        });
    } else {
        alignas(64) Halves found[BATCH_ROOM];
        table.fetch(count, hash_of, found);
        in_whole_vectors(count, [&](ptrdiff_t i) {
            const uint64_t difference = found[i].low ^ ngram_head(prefixes[i], lasts[i]);
            ids[i] = id_if_same(found[i].high >> 32, difference);
        });
    }
}
