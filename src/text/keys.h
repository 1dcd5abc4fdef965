// Batches of tokens and of ids, and the keys by which words and n-grams are looked up.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

#include "text/bits.h"

constexpr int32_t ABSENT = -1;  // the id of something that is not in a table
constexpr ptrdiff_t BATCH = 256;  // a batch is passed on once it has this many tokens
// A last short row may have almost as many again, and listing tokens scribbles past the end.
constexpr ptrdiff_t BATCH_ROOM = 2 * BATCH + 32;
constexpr ptrdiff_t SHORT_WORD = 11;  // a word up to this long is its own key
constexpr uint32_t NGRAM = 0x40000000, LONG_WORD = 0x80000000;

// Calls `step` with each number under `count`, and on to a multiple of 16. That spares the
// compiler's slow ending of a loop. The further steps work on leftovers, and nothing uses them.
template <class Step>
inline void in_whole_vectors(ptrdiff_t count, Step step) {
    for (ptrdiff_t first = 0; first < count; first += 16) {
        LRCORE_AS_VECTOR for (ptrdiff_t lane = 0; lane < 16; ++lane) step(first + lane);
    }
}

struct Tokens {
    ptrdiff_t count;
    const uint8_t *starts[BATCH_ROOM], *ends[BATCH_ROOM];

    // As integers, because a loop over whole vectors also takes what is left past `count`.
    uint32_t length_up_to(ptrdiff_t i, int64_t most) const {
        return uint32_t(std::min<int64_t>(uintptr_t(ends[i]) - uintptr_t(starts[i]), most));
    }
};

// A key is `head` and `tail`. The top byte of `tail` tells the kinds apart:
//   empty slot   0
//   short word   1 + its length; the other 11 bytes are the word, padded with zeros
//   n-gram       0x40; `head` is the id of its prefix and that of its last word
//   long word    0x80 and up; `tail` holds 31 bits of its hash, and `head` where its bytes are,
//                or else more of its hash: see word_keys.h
struct Slot {
    uint64_t head;
    uint32_t tail;
    int32_t id;
};

constexpr Slot EMPTY_SLOT{0, 0, ABSENT};

struct KeyMask {
    uint64_t head;
    uint32_t tail, marker;
};

// By the length of the word. The last is for all longer words, and gives a key that none has.
constexpr auto KEY_MASKS = [] {
    std::array<KeyMask, SHORT_WORD + 2> masks{};
    for (ptrdiff_t length = 0; length <= SHORT_WORD + 1; ++length) {
        masks[length] = {low_bytes(length), uint32_t(low_bytes(length - 8)) & 0xFFFFFF,
                         uint32_t(length + 1) << 24};
    }
    return masks;
}();

// The key of a short word that has padding after it.
inline Slot short_key(const uint8_t* start, ptrdiff_t length) {
    const KeyMask& mask = KEY_MASKS[std::min(length, SHORT_WORD + 1)];
    return {load64(start) & mask.head, (load32(start + 8) & mask.tail) | mask.marker, ABSENT};
}

// The same key by overlapping loads, which read nothing outside the word.
inline Slot unpadded_short_key(const uint8_t* start, ptrdiff_t length) {
    Slot key{0, KEY_MASKS[length].marker, ABSENT};
    if (length >= 8) {
        key.head = load64(start);
        key.tail |= uint32_t(uint64_t{load32(start + length - 4)} >> 8 * (12 - length));
    } else if (length >= 4) {
        key.head = load32(start) | uint64_t{load32(start + length - 4)} << 8 * (length - 4);
    } else if (length) {
        const ptrdiff_t middle = length / 2, last = length - 1;
        key.head = start[0] | start[middle] << 8 * middle | start[last] << 8 * last;
    }
    return key;
}

inline uint64_t ngram_head(int32_t prefix, int32_t last) {
    return uint64_t(uint32_t(last)) << 32 | uint32_t(prefix);
}
