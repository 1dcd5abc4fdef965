// Searching a perfect table: one probe for each key, and no branch. perfect.h builds the tables.
//
// A key's hash puts it in a small bucket. Each bucket has an odd multiplier, chosen so that the
// hashes of its keys, times it, point at slots that no other key has. A search still compares the
// key in the slot.
//
// A search takes a whole batch through one step at a time. The steps that compute are plain loops
// over 32-bit numbers, which the compiler vectorises, and the steps between them move memory.
#pragma once

#include "common/prefetch.h"
#include "text/word_keys.h"

// While ids are small, an n-gram is packed into half a Slot, so that twice as many stay in the
// cache: the id of its prefix, that of its last word, and its own.
struct Packed {
    static constexpr int ID_BITS = 21, OVER = 2 * ID_BITS - 32;  // of the key, in `high`
    static constexpr uint32_t MOST_IDS = (1 << ID_BITS) - 1;
    uint32_t low, high;

    static Packed of(uint32_t prefix, uint32_t last, uint32_t id = 0) {
        const uint32_t rest_of_last = (last & MOST_IDS) >> (32 - ID_BITS);
        return {(prefix & MOST_IDS) | last << ID_BITS, rest_of_last | id << OVER};
    }
    int32_t id() const { return int32_t(high) >> OVER; }
    // It is 0 if the two have the same key.
    uint32_t difference(Packed other) const {
        return (low ^ other.low) | (high ^ other.high) << (32 - OVER);
    }
};

// A number of buckets that is a small factor times a power of two, so that a hash chooses among
// them with no product of 64 bits.
struct Buckets {
    static constexpr uint32_t FACTOR_BITS = 4, HASH_BITS = 32 - FACTOR_BITS;
    uint32_t factor, shift;

    static Buckets about(uint32_t count) {
        uint32_t shift = HASH_BITS;
        for (; count > 1 << FACTOR_BITS && shift; --shift) count -= count / 2;
        return {std::min(count, 1u << FACTOR_BITS), shift};
    }
    uint64_t count() const { return uint64_t{factor} << (HASH_BITS - shift); }
    uint32_t of(Hash hash) const { return (hash.coarse >> FACTOR_BITS) * factor >> shift; }
};

// What a search needs, as a plain value that the compiler can keep in registers.
struct PerfectView {
    const void* slots;
    bool is_packed;
    const uint16_t* multipliers;
    uint32_t n_slots;
    Buckets buckets;
    Secrets secrets, of_long_words;

    uint64_t place(uint32_t fine, uint32_t multiplier) const {
        return uint64_t{fine * multiplier} * n_slots >> 32;
    }
};

// Finds the one slot in which each key of a batch could be, and does so on to a multiple of 16.
class Probes {
  public:
    template <class HashOf>
    LRCORE_INLINE Probes(const PerfectView& view, ptrdiff_t count, HashOf hash_of) : table(view) {
        constexpr uint32_t CACHED_BUCKETS = 1 << 17;
        in_whole_vectors(count, [&](ptrdiff_t i) {
            const Hash hash = hash_of(i, table.secrets);
            buckets[i] = table.buckets.of(hash), fines[i] = hash.fine;
        });
        if (table.buckets.count() <= CACHED_BUCKETS) return;
        LRCORE_UNROLL for (ptrdiff_t i = 0; i < count; ++i) {
            prefetch_far(table.multipliers + buckets[i]);
        }
    }

    template <class Entry>
    const Entry* slot(ptrdiff_t i) const {
        const uint64_t place = table.place(fines[i], table.multipliers[buckets[i]]);
        return static_cast<const Entry*>(table.slots) + place;
    }

  private:
    const PerfectView table;
    alignas(64) uint32_t buckets[BATCH_ROOM], fines[BATCH_ROOM];
};

// Arithmetic, because a compiler would branch, and nothing predicts which keys are known.
inline int32_t id_if_same(int32_t id, uint32_t difference) {
    return id | -int32_t{difference != 0};
}

// Writes the id of each word, or ABSENT. `ids` must have room for whole vectors.
inline void find_words(const PerfectView* view, const Tokens* words, int32_t* ids) {
    const ptrdiff_t count = words->count;
    alignas(64) WordKeys keys;
    alignas(64) Quads found;
    keys.make(*words, view->of_long_words);
    const Probes probes(*view, count, [&](ptrdiff_t i, const Secrets& secrets) {
        return secrets.word_hash(keys.a[i], keys.b[i], keys.c[i]);
    });
    found.fetch(count, [&](ptrdiff_t i) { return probes.slot<Slot>(i); });
    in_whole_vectors(count, [&](ptrdiff_t i) {
        ids[i] = id_if_same(found.d[i], keys.difference(found, i));
    });
}

// Writes the id of each n-gram, or ABSENT. All the arrays must have room for whole vectors.
inline void find_ngrams(const PerfectView* view, const int32_t* prefixes, const int32_t* lasts,
                        ptrdiff_t count, int32_t* ids) {
    const Probes probes(*view, count, [&](ptrdiff_t i, const Secrets& secrets) {
        return secrets.ngram_hash(prefixes[i], lasts[i]);
    });
    if (view->is_packed) {
        alignas(64) Packed found[BATCH_ROOM];
        fetch_pairs(count, [&](ptrdiff_t i) { return probes.slot<Packed>(i); }, found);
        in_whole_vectors(count, [&](ptrdiff_t i) {
            const Packed key = Packed::of(prefixes[i], lasts[i]);
            ids[i] = id_if_same(found[i].id(), found[i].difference(key));
        });
    } else {
        alignas(64) Quads found;
        found.fetch(count, [&](ptrdiff_t i) { return probes.slot<Slot>(i); });
        in_whole_vectors(count, [&](ptrdiff_t i) {
            ids[i] = id_if_same(found.d[i], (found.a[i] ^ prefixes[i]) | (found.b[i] ^ lasts[i]));
        });
    }
}
