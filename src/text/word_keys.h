// The keys of words in tables that keep no names: a model's, and a scorer's memory of words.
//
// A short word is its own key, as in keys.h. A long one is stood for by a fingerprint of 95 bits,
// which is keyed by a secret. So whoever chose the words, an unknown one is taken for one of even
// 2^31 others less than once in 10^18 searches.
#pragma once

#include "text/records.h"

struct Hash {
    uint32_t coarse, fine;  // in a perfect table, one chooses the bucket, and the other the slot
};

struct Secrets {
    uint64_t odd[4];

    // `seed` must be random. Returns the next one.
    uint64_t draw(uint64_t seed) {
        for (uint64_t& each : odd) each = (seed = mix(seed + 1, GOLDEN)) | 1;
        return seed;
    }

    // These two take only steps of 32 bits, which all kinds of vector have.
    Hash word_hash(uint32_t first, uint32_t second, uint32_t tail) const {
        const uint32_t one = first * uint32_t(odd[0]);
        const uint32_t two = (second ^ one >> 15) * uint32_t(odd[1]);
        const uint32_t three = (one + (tail ^ two >> 16)) * uint32_t(odd[2]);
        const uint32_t fine = two + (tail ^ (three >> 15 | three << 17));
        return {three ^ fine << 7, fine};
    }
    Hash ngram_hash(uint32_t prefix, uint32_t last) const {
        const uint32_t sum = prefix * uint32_t(odd[0]) + last * uint32_t(odd[1]);
        const uint32_t coarse = (sum ^ sum >> 15) * 0x846CA68B + uint32_t(odd[3]);
        return {coarse, (coarse ^ coarse >> 16) + last * uint32_t(odd[2])};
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

// The lowest of 32 bits. Their number may be under 0 or over 32.
inline uint32_t low_bits(uint32_t bits, int32_t count) {
    return bits & ((uint32_t{count < 32} << (std::max(count, 0) & 31)) - 1);
}

// The keys of a batch of words: `a` and `b` are the halves of the head, and `c` is the tail.
struct WordKeys : Quads {
    // The words must have padding after them.
    void make(const Tokens& words, const Secrets& secrets) {
        const ptrdiff_t count = words.count;
        alignas(64) int32_t long_ones[BATCH_ROOM];
        fetch(count, [&](ptrdiff_t i) { return words.starts[i]; });
        in_whole_vectors(count, [&](ptrdiff_t i) {
            const uint32_t length = words.length_up_to(i, SHORT_WORD + 1);
            a[i] = low_bits(a[i], 8 * length), b[i] = low_bits(b[i], 8 * length - 32);
            c[i] = low_bits(c[i], 8 * length - 64) | (length + 1) << 24;
            long_ones[i] = int32_t(i) | -int32_t{int32_t(length) <= SHORT_WORD};
        });
        const ptrdiff_t n_long = keep_below(long_ones, count, uint32_t(count), long_ones);
        for (ptrdiff_t j = 0; j < n_long; ++j) {
            const int32_t i = long_ones[j];
            const Slot key = secrets.long_key(words.starts[i], words.ends[i]);
            a[i] = uint32_t(key.head), b[i] = uint32_t(key.head >> 32), c[i] = key.tail;
        }
    }

    uint64_t head(ptrdiff_t i) const { return uint64_t{b[i]} << 32 | a[i]; }
    // It is 0 if record i of `found` starts with key i.
    uint32_t difference(const Quads& found, ptrdiff_t i) const {
        return (found.a[i] ^ a[i]) | (found.b[i] ^ b[i]) | (found.c[i] ^ c[i]);
    }
};
