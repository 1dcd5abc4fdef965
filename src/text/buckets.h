// From the hashes of a fastText model's n-grams to rows of its table, and on to their sums.
#pragma once

#include <functional>
#include <numeric>

#include "common/buffer.h"
#include "text/records.h"
#include "text/sums.h"

// Says which of 32 buckets a pruned model has kept, and how many it has kept before them.
struct KeptBuckets {
    uint32_t bits, before;
};

struct HashedView {
    const float* table;  // `width` numbers for each word, and then for each bucket that was kept
    ptrdiff_t width;
    int32_t n_words;  // a name with a later id is a label
    uint32_t n_buckets;
    const KeptBuckets* kept;  // null if all were
    int ngrams, shortest_run, longest_run;

    const float* row(ptrdiff_t place) const { return table + (n_words + place) * width; }

    // Turns buckets, or ABSENT, into their places among those that have a row, or ABSENT. There
    // must be room for whole vectors.
    void find_places(int32_t* buckets, ptrdiff_t count) const {
        if (!kept) return;
        const HashedView view = *this;
        for (; count > 0; buckets += BATCH, count -= BATCH) {
            alignas(64) uint32_t own[BATCH];
            alignas(64) KeptBuckets groups[BATCH];
            const ptrdiff_t some = std::min(count, BATCH);
            in_whole_vectors(some, [&](ptrdiff_t i) {
                own[i] = std::min(uint32_t(buckets[i]), view.n_buckets);
            });
            fetch_pairs(some, [&](ptrdiff_t i) { return view.kept + own[i] / 32; }, groups);
            in_whole_vectors(some, [&](ptrdiff_t i) {
                const uint32_t up_to = groups[i].bits << (~own[i] % 32);
                buckets[i] = (groups[i].before + count_by_halves(up_to) - 1) | ((up_to >> 31) - 1);
            });
        }
    }
};

// Remainders by one number, by multiplying. The quotient that this finds may be one short.
struct Remainder {
    uint32_t divisor, short_inverse;
    uint64_t inverse;

    explicit Remainder(uint32_t by = 1)
        : divisor(std::max(by, 1u)), short_inverse(UINT32_MAX / divisor),
          inverse(UINT64_MAX / divisor) {}

    uint32_t of(uint64_t number) const {
        return corrected(uint32_t(number - high_product(number, inverse) * divisor));
    }
    uint32_t of(uint32_t number) const {
        const auto quotient = uint32_t(uint64_t{number} * short_inverse >> 32);
        return corrected(number - quotient * divisor);
    }
    uint32_t corrected(uint32_t rest) const { return std::min(rest, rest - divisor); }
};

// fastText's hash is FNV-1a, but of signed bytes.
constexpr uint32_t FNV_START = 2166136261u;
inline uint32_t fnv_step(uint32_t hash, int32_t signed_byte) {
    return (hash ^ uint32_t(signed_byte)) * 16777619u;
}

// The first 16 bytes of all the words are hashed together, in vector lanes.
inline void hash_words(const Tokens& words, uint32_t* hashes) {
    alignas(64) Quads heads;
    heads.fetch(words.count, [&](ptrdiff_t i) { return words.starts[i]; });
    in_whole_vectors(words.count, [&](ptrdiff_t i) {
        const int32_t length = words.length_up_to(i, 16);
        uint32_t hash = FNV_START;
        const auto take = [&](uint32_t four, int first) {
            for (int at = 0; at < 4; ++at) {
                const uint32_t after = fnv_step(hash, int32_t(four << (24 - 8 * at)) >> 24);
                hash ^= (hash ^ after) & (first + at - length) >> 31;  // if the word has that byte
            }
        };
        take(heads.a[i], 0), take(heads.b[i], 4), take(heads.c[i], 8), take(heads.d[i], 12);
        hashes[i] = hash;
    });
    for (ptrdiff_t i = 0; i < words.count; ++i) {
        for (const uint8_t* at = words.starts[i] + 16; at < words.ends[i]; ++at) {
            hashes[i] = fnv_step(hashes[i], int8_t(*at));
        }
    }
}

// Rows that wait to be added up, so that they come from memory together.
class RowQueue {
  public:
    Buffer<const float*> rows;

    void add(HashedView model, const int32_t* places, ptrdiff_t count) {
        const float** __restrict added = rows.room(count);
        for (ptrdiff_t i = 0; i < count; ++i) added[i] = model.row(places[i]);
        rows.size += count;
    }

    // The rows that are in no group yet, up to `end`, are for `sums`. Returns their number.
    ptrdiff_t group(ptrdiff_t end, float* sums) {
        const ptrdiff_t first = groups.size ? groups.data[groups.size - 1].end : 0;
        groups.push({end, sums});
        return end - first;
    }

    void add_up(ptrdiff_t width) {
        constexpr ptrdiff_t LINE = 16, LINES_AHEAD = 64;
        const ptrdiff_t ahead = 1 + LINES_AHEAD * LINE / std::max(width, LINE);
        ptrdiff_t first = 0, fetched = 0;
        for (ptrdiff_t g = 0; g < groups.size; first = groups.data[g++].end) {
            const auto [end, sums] = groups.data[g];
            if (width == 1) {
                *sums += sum_of_firsts(rows.data + first, end - first);
                continue;
            }
            for (; fetched < std::min(end + ahead, rows.size); ++fetched) {
                const float* row = rows.data[fetched];
                for (ptrdiff_t at = 0; at < width; at += LINE) prefetch_far(row + at);
                prefetch_far(row + width - 1);
            }
            add_rows<float>(rows.data + first, Ones{}, end - first, 0, width, sums);
        }
        rows.size = groups.size = 0;
    }

  private:
    struct Group {
        ptrdiff_t end;
        float* sums;
    };
    Buffer<Group> groups;

    // Four sums, so that each addition need not wait for the last.
    static float sum_of_firsts(const float* const* rows, ptrdiff_t count) {
        float a = 0, b = 0, c = 0, d = 0;
        for (; count >= 4; rows += 4, count -= 4) {
            a += *rows[0], b += *rows[1], c += *rows[2], d += *rows[3];
        }
        while (count) a += *rows[--count];
        return (a + b) + (c + d);
    }
};

// Adds up the rows of the runs of characters in some words. The words lie end to end, as `<word>`
// and a 0, so that the runs from all their characters are hashed together in vector lanes.
class Runs {
  public:
    void set_up(const HashedView& view) {
        model = view, bucket = Remainder(view.n_buckets);
        letters.fill_to(ROOM + model.longest_run, 0);
        buckets.room(ROOM * model.longest_run);
    }

    // By the time that `finish` returns, the word's rows are added to `sums` and to `n_rows`.
    void add(const uint8_t* start, const uint8_t* end, float* sums, int64_t* n_rows) {
        // A long word is cut at the same places, whatever came before it.
        if (size > CHUNK || end - start > CHUNK) finish();
        uint32_t letter = letters.data[size] = '<';
        while (true) {
            ptrdiff_t last = size;
            const uint8_t* stop = start + std::min(end - start, CHUNK);
            for (; start < stop; ++start) {
                const bool goes_on = (*start & 0xC0) == 0x80;
                last += !goes_on;
                letters.data[last] = letter = (letter << 8 & -uint32_t{goes_on}) | *start;
            }
            size = last;
            if (start == end) break;
            words.push({std::max<ptrdiff_t>(size - model.longest_run, 1), sums, n_rows});
            finish();
        }
        letters.data[size + 1] = '>', letters.data[size + 2] = 0;
        words.push({size += 3, sums, n_rows});
    }

    void finish() {
        if (!words.size) return;
        const ptrdiff_t end = words.data[words.size - 1].end;
        queue_rows(hash_runs(end), end);
        queue.add_up(model.width);
        std::copy(letters.data + end - 1, letters.data + size + 1, letters.data);
        size -= end - 1, words.size = 0;
    }

  private:
    static constexpr ptrdiff_t CHUNK = 512, ROOM = 2 * CHUNK + 128;
    struct Word {
        ptrdiff_t end;
        float* sums;
        int64_t* n_rows;
    };

    HashedView model;
    Remainder bucket;
    Buffer<uint32_t> letters;  // each character's bytes, as one number; the first is already done
    ptrdiff_t size = 1;
    Buffer<int32_t> buckets;  // for each length of run, by its first character
    Buffer<int32_t> places;  // of those that have a row, word by word
    Buffer<Word> words;
    RowQueue queue;

    // Returns how many lengths there are.
    int hash_runs(ptrdiff_t end) {
        alignas(64) uint32_t hashes[ROOM], lives[ROOM];  // a run that has met a 0 is dead
        const uint32_t* own = letters.data;
        const Remainder remainder = bucket;
        const uint32_t widest = std::accumulate(own, own + size + 1, 0u, std::bit_or());
        std::fill_n(hashes, end, FNV_START);
        std::fill_n(lives, end, UINT32_MAX);
        int n_lengths = 0;
        for (int n = 1; n <= model.longest_run; ++n) {
            const uint32_t* lasts = own + n - 1;
            for (int shift = 24; shift >= 0; shift -= 8) {
                if (widest >> shift) hash_byte(lasts, shift, end, hashes);
            }
            for (ptrdiff_t i = 1; i < end; ++i) lives[i] &= -uint32_t{lasts[i] != 0};
            if (n < model.shortest_run) continue;
            int32_t* found = buckets.data + ROOM * n_lengths++;
            for (ptrdiff_t i = 1; i < end; ++i) found[i] = remainder.of(hashes[i]) | ~lives[i];
            if (n == 1) {  // a mark by itself is no run
                for (ptrdiff_t i = 1; i < end; ++i) found[i] |= -(!own[i - 1] | !own[i + 1]);
            }
            model.find_places(found + 1, end - 1);
        }
        return n_lengths;
    }

    // Takes in one byte of each character, unless it is too short to have that one.
    static void hash_byte(const uint32_t* letters, int shift, ptrdiff_t count,
                          uint32_t* __restrict hashes) {
        for (ptrdiff_t i = 0; i < count; ++i) {
            const int32_t byte = int32_t(letters[i] << (24 - shift)) >> 24;
            const uint32_t before = hashes[i], after = fnv_step(before, byte);
            hashes[i] = byte ? after : before;
        }
    }

    void queue_rows(int n_lengths, ptrdiff_t end) {
        int32_t* own = places.room(end * n_lengths + 16);
        ptrdiff_t first = 1, count = 0;
        for (const Word* word = words.data; word < words.data + words.size; first = word++->end) {
            for (int n = 0; n < n_lengths; ++n) {
                const int32_t* found = buckets.data + ROOM * n + first;
                count += keep_below(found, word->end - first, model.n_buckets, own + count);
            }
            *word->n_rows += queue.group(count, word->sums);
        }
        queue.add(model, own, count);
    }
};
