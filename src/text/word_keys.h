// The keys of words in tables that keep no names: a model's, and a scorer's memory of words.
//
// A short word is its own key, as in keys.h. A long one is stood for by a fingerprint of 95 bits,
// which is keyed by a secret. So whoever chose the words, an unknown one is taken for one of even
// 2^31 others less than once in 10^18 searches.
#pragma once

#include "text/keys.h"

struct Secrets {
    uint64_t odd[4];

    // `seed` must be random. Returns the next one.
    uint64_t draw(uint64_t seed) {
        for (uint64_t& each : odd) each = (seed = mix(seed + 1, GOLDEN)) | 1;
        return seed;
    }

    uint64_t word_hash(uint64_t head, uint64_t tail) const {
        const uint64_t first = (head ^ odd[0]) * odd[1];
        return ((first ^ first >> 32) + tail) * odd[2];
    }

    Slot long_key(const uint8_t* start, const uint8_t* end) const {
        uint64_t one = odd[0] * (end - start), other = odd[1] * (end - start);
        const auto take = [&](uint64_t first, uint64_t second) {
            one = mix(first ^ one, second ^ odd[2]), other = mix(second ^ other, first ^ odd[3]);
        };
        // Few words are longer than two steps, so that the loop's end is predicted.
        take(load64(start), load64(std::min(start + 8, end - 8)));
        for (ptrdiff_t at = 16; end - start - at > 16; at += 16) {
            take(load64(start + at), load64(start + at + 8));
        }
        take(load64(std::max(start, end - 16)), load64(end - 8));
        return {one, uint32_t(other) | LONG_WORD, ABSENT};
    }

    Slot key(const uint8_t* start, const uint8_t* end) const {
        const ptrdiff_t length = end - start;
        return length > SHORT_WORD ? long_key(start, end) : unpadded_short_key(start, length);
    }
};

// A Slot, or any 16 bytes, in the form that vectorises best.
struct Halves {
    uint64_t low, high;
};

// Up to all 8 bytes. Each shift is made in two, as one of 64 bits would be undefined.
inline uint64_t first_bytes(uint64_t bytes, uint64_t count) {
    const uint64_t half = 4 * count;
    return bytes ^ (bytes >> half >> half << half << half);
}

// The keys of a batch of words.
struct WordKeys {
    uint64_t heads[BATCH_ROOM], tails[BATCH_ROOM];

    // The words must have padding after them.
    void make(const Tokens& words, const Secrets& secrets) {
        const ptrdiff_t count = words.count;
        alignas(64) int32_t long_ones[BATCH_ROOM];
        ptrdiff_t n_long = 0;
#ifdef TEXT_AVX512
        alignas(64) Halves bytes[BATCH_ROOM];
        LRCORE_UNROLL for (ptrdiff_t i = 0; i < count; ++i) {
            std::memcpy(bytes + i, words.starts[i], sizeof(Halves));
        }
        in_whole_vectors(count, [&](ptrdiff_t i) {
            const int64_t size = intptr_t(words.ends[i]) - intptr_t(words.starts[i]);
            const int64_t length = std::min<int64_t>(size & INT64_MAX, SHORT_WORD);
            const int64_t in_head = std::min<int64_t>(length, 8);
            heads[i] = first_bytes(bytes[i].low, in_head);
            tails[i] = first_bytes(bytes[i].high, length - in_head) | (length + 1) << 24;
            long_ones[i] = int32_t(i | (size - SHORT_WORD - 1) >> 63);
        });
        n_long = keep_below(long_ones, count, uint32_t(count), long_ones);
#else
        // Narrower vectors are slower than this.
        LRCORE_UNROLL for (ptrdiff_t i = 0; i < count; ++i) {
            const ptrdiff_t length = words.ends[i] - words.starts[i];
            const Slot key = short_key(words.starts[i], length);
            heads[i] = key.head, tails[i] = key.tail;
            long_ones[n_long] = int32_t(i);
            n_long += length > SHORT_WORD;
        }
#endif
        for (ptrdiff_t j = 0; j < n_long; ++j) {
            const int32_t i = long_ones[j];
            const Slot key = secrets.long_key(words.starts[i], words.ends[i]);
            heads[i] = key.head, tails[i] = key.tail;
        }
    }
};
