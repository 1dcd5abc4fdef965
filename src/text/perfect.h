// Building a table for keys that never change. search.h says how it works, and searches it.
#pragma once

#include "common/buffer.h"
#include "text/search.h"

class PerfectTable {
  public:
    PerfectView view{};

    // The keys are all words or all n-grams, and of equal ones the first is kept. Every id that
    // they name is below `n_ids`. `secret` must be random.
    void build(const Slot* keys, ptrdiff_t count, bool ngrams, uint64_t n_ids, uint64_t secret) {
        are_ngrams = ngrams;
        view.is_packed = are_ngrams && n_ids <= Packed::MOST_IDS;
        view.buckets = Buckets::about(uint32_t(count / KEYS_PER_BUCKET + 1));
        n_buckets = view.buckets.count();
        view.n_slots = uint32_t(count + count / 4 + 8);
        do secret = view.secrets.draw(secret);
        while (!try_to_build(keys, count));
    }

  private:
    static constexpr ptrdiff_t KEYS_PER_BUCKET = 3;
    static constexpr ptrdiff_t AHEAD = 16;

    bool are_ngrams = false;
    uint32_t n_buckets = 0;
    Buffer<Slot> slots;
    Buffer<Packed> packed_slots;
    Buffer<uint16_t> multipliers;

    Hash hash_of(const Slot& key) const {
        const auto first = uint32_t(key.head), second = uint32_t(key.head >> 32);
        if (are_ngrams) return view.secrets.ngram_hash(first, second);
        return view.secrets.word_hash(first, second, key.tail);
    }

    // Fails, rarely, when a bucket has no multiplier that fits, or two of its keys hash alike.
    bool try_to_build(const Slot* keys, ptrdiff_t count) {
        multipliers.size = 0;
        multipliers.fill_to(n_buckets, 1);
        view.multipliers = multipliers.data;
        if (!choose_multipliers(keys, count)) return false;
        if (!view.is_packed) {
            return fill(slots, keys, count, [](Slot key) { return key; }, [](Slot old, Slot key) {
                return !old.tail || (old.head == key.head && old.tail == key.tail);
            });
        }
        const auto pack = [](Slot key) { return Packed::of(key.head, key.head >> 32, key.id); };
        return fill(packed_slots, keys, count, pack, [](Packed old, Packed key) {
            return old.id() == ABSENT || !old.difference(key);
        });
    }

    template <class Entry, class Convert, class MayReplace>
    bool fill(Buffer<Entry>& table, const Slot* keys, ptrdiff_t count, Convert entry_of,
              MayReplace may_replace) {
        table.size = 0;
        table.fill_to(view.n_slots, entry_of(EMPTY_SLOT));
        view.slots = table.data;
        const auto slot_of = [&](const Slot& key) {
            const Hash hash = hash_of(key);
            return table.data + view.place(hash.fine, multipliers.data[view.buckets.of(hash)]);
        };
        for (ptrdiff_t i = count - 1; i >= 0; --i) {
            if (i >= AHEAD) prefetch(slot_of(keys[i - AHEAD]));
            Entry* slot = slot_of(keys[i]);
            if (!may_replace(*slot, entry_of(keys[i]))) return false;
            *slot = entry_of(keys[i]);
        }
        return true;
    }

    // Writes the fine hashes bucket by bucket. Those of bucket b run from starts[b] to
    // starts[b + 1].
    void sort_hashes(const Slot* keys, ptrdiff_t count, uint32_t* starts, uint32_t* hashes) const {
        const auto bucket_of = [&](ptrdiff_t i) { return view.buckets.of(hash_of(keys[i])); };
        for (ptrdiff_t i = 0; i < count; ++i) ++starts[bucket_of(i)];
        for (uint64_t b = 0; b < n_buckets; ++b) starts[b + 1] += starts[b];
        for (ptrdiff_t i = 0; i < count; ++i) {
            if (i + AHEAD < count) prefetch(hashes + starts[bucket_of(i + AHEAD)]);
            hashes[--starts[bucket_of(i)]] = hash_of(keys[i]).fine;
        }
    }

    bool choose_multipliers(const Slot* keys, ptrdiff_t count) {
        Buffer<uint32_t> starts, chosen, hashes;
        Buffer<uint64_t> taken;
        starts.fill_to(n_buckets + 1, 0);
        taken.fill_to(view.n_slots / 64 + 1, 0);
        sort_hashes(keys, count, starts.data, hashes.room(count));
        chosen.room(n_buckets + 1);
        // Large buckets go first, while most slots are free. All from LARGE up go together.
        constexpr uint32_t LARGE = 8;
        for (uint32_t size = LARGE; size; --size) {
            ptrdiff_t n_chosen = 0;
            for (uint32_t b = 0; b < n_buckets; ++b) {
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
    uint16_t settle(uint32_t* first, uint32_t* last, uint64_t* taken) const {
        const PerfectView table = view;
        for (uint32_t multiplier = 1; multiplier <= UINT16_MAX; multiplier += 2) {
            const auto is_taken = [&](uint32_t hash) {
                const uint64_t place = table.place(hash, multiplier);
                return taken[place / 64] >> place % 64 & 1;
            };
            const auto flip = [&](uint32_t hash) {
                const uint64_t place = table.place(hash, multiplier);
                taken[place / 64] ^= uint64_t{1} << place % 64;
            };
            uint64_t clashes = 0;
            for (uint32_t* hash = first; hash < last; ++hash) clashes |= is_taken(*hash);
            if (clashes) continue;
            uint32_t* hash = first;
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
