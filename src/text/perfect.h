// A table for keys that never change, in which a search is one probe and takes no branch.
//
// A key's hash puts it in a small bucket. Each bucket has an odd multiplier, chosen so that the
// hashes of its keys, times it, point at slots that no other key has. A search still compares the
// key in the slot, so it is exact.
//
// Searches go in steps over a whole batch. One step asks for the memory that the next will read.
#pragma once

#include "common/buffer.h"
#include "common/prefetch.h"
#include "text/keys.h"

// What a search needs, as a plain value that the compiler can keep in registers.
struct PerfectView {
    const Slot* slots;
    const uint16_t* multipliers;
    uint64_t n_slots, n_buckets, head_secret, tail_secret;

    uint64_t hash(uint64_t head, uint32_t tail) const {
        return mix(head ^ head_secret, tail ^ tail_secret);
    }
    uint64_t bucket(uint64_t hash) const { return uint32_t(hash) * n_buckets >> 32; }
    uint64_t place(uint64_t hash, uint64_t multiplier) const {
        return (hash * multiplier >> 32) * n_slots >> 32;
    }
    const Slot* slot(uint64_t hash) const { return slots + place(hash, multipliers[bucket(hash)]); }
};

class PerfectTable {
  public:
    // Of equal keys, the first is kept. `secret` must be random.
    void build(const Slot* keys, ptrdiff_t count, uint64_t secret) {
        const auto next_secret = [&] { return secret = mix(secret + 1, 0x9E3779B97F4A7C15); };
        view.n_buckets = count / KEYS_PER_BUCKET + 1;
        view.n_slots = count + count / 4 + 8;
        do {
            view.head_secret = next_secret();
            view.tail_secret = next_secret();
        } while (!try_to_build(keys, count));
    }

    // Writes the id of each word, or ABSENT. Words that are too long to be their own key are left
    // to the caller: their positions go to `long_ones`, and their number is returned.
    ptrdiff_t find_words(const uint8_t* const* starts, const uint8_t* const* ends, ptrdiff_t count,
                         int32_t* ids, int32_t* long_ones) const {
        const PerfectView table = view;
        const Slot* found[BATCH_ROOM];
        Slot keys[BATCH_ROOM];
        LRCORE_UNROLL for (ptrdiff_t i = 0; i < count; ++i) {
            const Slot key = short_key(starts[i], ends[i] - starts[i]);
            keys[i].head = key.head;
            keys[i].tail = key.tail;
            found[i] = table.slot(table.hash(key.head, key.tail));
            prefetch(found[i]);
        }
        ptrdiff_t n_long = 0;
        LRCORE_UNROLL for (ptrdiff_t i = 0; i < count; ++i) {
            const Slot slot = *found[i], key = keys[i];
            ids[i] = id_if_same(slot.id, (slot.head ^ key.head) | (slot.tail ^ key.tail));
            long_ones[n_long] = int32_t(i);
            n_long += key.tail >= KEY_MASKS.back().marker;
        }
        return n_long;
    }

    // Writes the id of each n-gram, or ABSENT.
    void find_ngrams(const int32_t* prefixes, const int32_t* lasts, ptrdiff_t count,
                     int32_t* ids) const {
        const PerfectView table = view;
        const Slot* found[BATCH_ROOM];
        uint64_t heads[BATCH_ROOM], hashes[BATCH_ROOM];
        for (ptrdiff_t i = 0; i < count; ++i) heads[i] = ngram_head(prefixes[i], lasts[i]);
        LRCORE_UNROLL for (ptrdiff_t i = 0; i < count; ++i) {
            hashes[i] = table.hash(heads[i], NGRAM);
            prefetch(table.multipliers + table.bucket(hashes[i]));
        }
        LRCORE_UNROLL for (ptrdiff_t i = 0; i < count; ++i) {
            found[i] = table.slot(hashes[i]);
            prefetch(found[i]);
        }
        LRCORE_UNROLL for (ptrdiff_t i = 0; i < count; ++i) {
            ids[i] = id_if_same(found[i]->id, found[i]->head ^ heads[i]);
        }
    }

  private:
    static constexpr ptrdiff_t KEYS_PER_BUCKET = 3;
    static constexpr ptrdiff_t AHEAD = 16;

    PerfectView view{};
    Buffer<Slot> slots;
    Buffer<uint16_t> multipliers;

    // Arithmetic, because a compiler would branch, and nothing predicts which keys are known.
    static int32_t id_if_same(int32_t id, uint64_t difference) {
        return id | -int32_t(difference != 0);
    }

    // Fails, rarely, when a bucket has no multiplier that fits.
    bool try_to_build(const Slot* keys, ptrdiff_t count) {
        multipliers.size = slots.size = 0;
        multipliers.fill_to(view.n_buckets, 1);
        view.multipliers = multipliers.data;
        if (!choose_multipliers(keys, count)) return false;
        slots.fill_to(view.n_slots, EMPTY_SLOT);
        view.slots = slots.data;
        const auto slot_of = [&](const Slot& key) {
            return slots.data + (view.slot(view.hash(key.head, key.tail)) - view.slots);
        };
        for (ptrdiff_t i = count - 1; i >= 0; --i) {
            if (i >= AHEAD) prefetch(slot_of(keys[i - AHEAD]));
            Slot* slot = slot_of(keys[i]);
            const bool is_other = slot->head != keys[i].head || slot->tail != keys[i].tail;
            if (slot->tail && is_other) return false;  // two keys with all 64 bits of hash alike
            *slot = keys[i];
        }
        return true;
    }

    // Writes the hashes bucket by bucket. Those of bucket b run from starts[b] to starts[b + 1].
    void sort_hashes(const Slot* keys, ptrdiff_t count, uint32_t* starts, uint64_t* hashes) const {
        const auto hash_of = [&](ptrdiff_t i) { return view.hash(keys[i].head, keys[i].tail); };
        for (ptrdiff_t i = 0; i < count; ++i) ++starts[view.bucket(hash_of(i))];
        for (uint64_t b = 0; b < view.n_buckets; ++b) starts[b + 1] += starts[b];
        for (ptrdiff_t i = 0; i < count; ++i) {
            if (i + AHEAD < count) prefetch(hashes + starts[view.bucket(hash_of(i + AHEAD))]);
            hashes[--starts[view.bucket(hash_of(i))]] = hash_of(i);
        }
    }

    bool choose_multipliers(const Slot* keys, ptrdiff_t count) {
        Buffer<uint32_t> starts, chosen;
        Buffer<uint64_t> hashes, taken;
        starts.fill_to(view.n_buckets + 1, 0);
        taken.fill_to(view.n_slots / 64 + 1, 0);
        sort_hashes(keys, count, starts.data, hashes.room(count));
        chosen.room(view.n_buckets + 1);
        // Large buckets go first, while most slots are free. All from LARGE up go together.
        constexpr uint32_t LARGE = 8;
        for (uint32_t size = LARGE; size; --size) {
            ptrdiff_t n_chosen = 0;
            for (uint32_t b = 0; b < view.n_buckets; ++b) {
                chosen.data[n_chosen] = b;
                n_chosen += std::min(starts.data[b + 1] - starts.data[b], LARGE) == size;
            }
            for (ptrdiff_t i = 0; i < n_chosen; ++i) {
                const uint32_t later = chosen.data[std::min(i + AHEAD, n_chosen - 1)];
                prefetch(hashes.data + starts.data[later]);
                const uint32_t b = chosen.data[i];
                multipliers.data[b] = settle(hashes.data + starts.data[b],
                                             hashes.data + starts.data[b + 1], taken.data);
                if (!multipliers.data[b]) return false;
            }
        }
        return true;
    }

    // Takes slots for the hashes of one bucket. Returns its multiplier, or 0 if there is none.
    uint16_t settle(uint64_t* first, uint64_t* last, uint64_t* taken) const {
        const PerfectView table = view;
        for (uint64_t multiplier = 1; multiplier <= UINT16_MAX; multiplier += 2) {
            const auto is_taken = [&](uint64_t hash) {
                const uint64_t place = table.place(hash, multiplier);
                return taken[place / 64] >> place % 64 & 1;
            };
            const auto flip = [&](uint64_t hash) {
                const uint64_t place = table.place(hash, multiplier);
                taken[place / 64] ^= uint64_t{1} << place % 64;
            };
            uint64_t clashes = 0;
            for (uint64_t* hash = first; hash < last; ++hash) clashes |= is_taken(*hash);
            if (clashes) continue;
            uint64_t* hash = first;
            while (hash < last && !is_taken(*hash)) flip(*hash++);
            if (hash == last) return uint16_t(multiplier);
            // Two of the bucket's own keys met. If they are equal, they always will.
            std::for_each(first, hash, flip);
            std::sort(first, last);
            last = std::unique(first, last);
        }
        return 0;
    }
};
