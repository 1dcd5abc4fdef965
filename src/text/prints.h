// Fingerprints: 64 bits that stand for a word. They are keyed by a secret, so that two given words
// agree in any n of the bits about once in 2^n processes, whoever chose them.
#pragma once

#include "text/keys.h"

class Printer {
  public:
    static constexpr ptrdiff_t STEP = 16;

    // `secret` must be random.
    void seed(uint64_t secret) {
        const auto draw = [&] { return secret += GOLDEN, mix(secret, mix(secret, GOLDEN) | 1); };
        for (ptrdiff_t length = 0; length <= STEP + 1; ++length) {
            by_length[length] = {{low_bytes(length), low_bytes(length - 8)}, {draw(), draw()}};
        }
    }

    // The words must have padding after them.
    void print(const Tokens& words, uint64_t* __restrict prints) const {
        int32_t long_ones[BATCH_ROOM];
        ptrdiff_t n_long = 0;
        LRCORE_UNROLL for (ptrdiff_t i = 0, count = words.count; i < count; ++i) {
            const uint8_t* start = words.starts[i];
            const ptrdiff_t length = words.ends[i] - start;
            const Key& key = by_length[std::min(length, STEP + 1)];
            prints[i] = mix((load64(start) & key.masks[0]) ^ key.secrets[0],
                            (load64(start + 8) & key.masks[1]) ^ key.secrets[1]);
            // Nothing predicts which words are long, so they are listed and not branched on.
            long_ones[n_long] = int32_t(i);
            n_long += length > STEP;
        }
        for (ptrdiff_t j = 0; j < n_long; ++j) {
            const ptrdiff_t i = long_ones[j];
            prints[i] = with_rest(prints[i], words.starts[i] + STEP, words.ends[i]);
        }
    }

  private:
    struct Key {
        uint64_t masks[2], secrets[2];
    };
    Key by_length[STEP + 2];

    uint64_t with_rest(uint64_t print, const uint8_t* rest, const uint8_t* end) const {
        const uint64_t* secrets = by_length[0].secrets;
        print = mix(print ^ secrets[0], uint64_t(end - rest) ^ secrets[1]);
        do {
            const uint8_t* at = std::min(rest, end - STEP);
            print = mix(load64(at) ^ print, load64(at + 8) ^ secrets[1]);
        } while ((rest += STEP) < end);
        return print;
    }
};
