// fastText's features: the mean of the rows of a text's words, runs of characters and n-grams.
// lrcore/model/hashed.py has the rules.
//
// All that a word adds is worked out once, and remembered. Sums are made in an order that depends
// on the text alone, so neither that memory nor a row's neighbours change a score.
#pragma once

#include "common/buffer.h"
#include "text/prints.h"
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
};

// Rows that wait to be added up, so that they come from memory together.
class RowQueue {
  public:
    Buffer<const float*> rows;

    // The rows since the last call are for `sums`. Returns their number.
    ptrdiff_t close(float* sums) {
        const ptrdiff_t count = rows.size - (groups.size ? groups.data[groups.size - 1].end : 0);
        groups.push({rows.size, sums});
        return count;
    }

    void add_up(ptrdiff_t width) {
        constexpr ptrdiff_t LINE = 16, LINES_AHEAD = 64;
        const ptrdiff_t ahead = 1 + LINES_AHEAD * LINE / std::max(width, LINE);
        ptrdiff_t first = 0, fetched = 0;
        for (ptrdiff_t g = 0; g < groups.size; ++g) {
            const auto [end, sums] = groups.data[g];
            // A row of one number needs no prefetch: nothing else would fill the wait for it.
            for (; width > 1 && fetched < std::min(end + ahead, rows.size); ++fetched) {
                const float* row = rows.data[fetched];
                for (ptrdiff_t at = 0; at < width; at += LINE) prefetch_far(row + at);
            }
            add_rows<float>(rows.data + first, Ones{}, end - first, 0, width, sums);
            first = end;
        }
        rows.size = groups.size = 0;
    }

  private:
    struct Group {
        ptrdiff_t end;
        float* sums;
    };
    Buffer<Group> groups;
};

// Takes a batch of tokens through `recall`, and then `average`. In between, the caller looks up
// the `missed` words.
class Averager {
  public:
    Tokens missed;
    double* out;  // the mean of the current text

    // It remembers up to about `budget` bytes of words.
    void set_up(const HashedView& view, ptrdiff_t budget, uint64_t secret) {
        model = view;
        printer.seed(secret);
        inverse = UINT64_MAX / std::max(model.n_buckets, 1u);
        stride = (sizeof(Word) + model.width * sizeof(float) + 15) / 16 * 16;
        while (2 * most_slots * stride <= budget && most_slots < MOST_SLOTS) most_slots *= 2;
        fresh.room(BATCH_ROOM * stride);
        piece_sums.room(BATCH_ROOM * model.width);
        hashes.room(model.ngrams + BATCH_ROOM);
        forget(std::min(FEWEST_SLOTS, most_slots));
    }

    void recall(const Tokens& tokens) {
        // A few texts need little memory, and would spend most of their time on clearing more.
        if (n_learnt > n_slots / 4 && n_slots < most_slots) forget(std::min(8 * n_slots, most_slots));
        printer.print(tokens, prints);
        const ptrdiff_t count = tokens.count;
        LRCORE_UNROLL for (ptrdiff_t i = 0; i < count; ++i) prefetch(words[i] = slot_of(prints[i]));
        ptrdiff_t n_missed = 0;
        LRCORE_UNROLL for (ptrdiff_t i = 0; i < count; ++i) {
            places[n_missed] = int32_t(i);
            n_missed += words[i]->print() != prints[i] >> Word::LOW_BITS;
        }
        for (ptrdiff_t j = 0; j < n_missed; ++j) {
            missed.starts[j] = tokens.starts[places[j]];
            missed.ends[j] = tokens.ends[places[j]];
        }
        missed.count = n_missed;
    }

    // `ids` are those of the missed words. Piece j has the tokens up to ends[j], and all but the
    // last end their texts. Returns whether the last does too.
    bool average(const int32_t* ids, const ptrdiff_t* ends, ptrdiff_t n_pieces) {
        const ptrdiff_t width = model.width;
        int64_t counts[BATCH_ROOM];
        bool has_ended = true;
        learn(ids);
        std::fill_n(piece_sums.data, n_pieces * width, 0.0f);
        for (ptrdiff_t j = 0; j < n_pieces; ++j) {
            float* sums = piece_sums.data + j * width;
            counts[j] = queue_piece(j ? ends[j - 1] : 0, ends[j], sums, &has_ended);
        }
        queue.add_up(width);
        for (ptrdiff_t j = 0; j < n_pieces; ++j) {
            add_piece(piece_sums.data + j * width, counts[j], j + 1 < n_pieces || has_ended);
        }
        remember();
        return has_ended;
    }

  private:
    static constexpr ptrdiff_t FEWEST_SLOTS = 1 << 9, MOST_SLOTS = 1 << 18;
    static constexpr ptrdiff_t RUNS_AT_ONCE = 1024;
    static constexpr uint32_t FNV_START = 2166136261u, FNV_PRIME = 16777619u;
    static constexpr uint64_t NGRAM_FACTOR = 116049371;

    // The sum of the word's rows follows this.
#pragma pack(push, 4)
    struct Word {
        static constexpr uint64_t LOW_BITS = 16, IS_LABEL = 1, ENDS_TEXT = 2, A_ROW = 4;
        uint64_t bits;  // the top of its fingerprint, and then its number of rows and its flags
        int32_t hash;

        uint64_t print() const { return bits >> LOW_BITS; }
        int64_t n_rows() const { return uint16_t(bits) / A_ROW; }
        float* sums() { return reinterpret_cast<float*>(this + 1); }
    };
#pragma pack(pop)

    HashedView model;
    Printer printer;
    uint64_t inverse;
    ptrdiff_t stride, n_slots, most_slots = 1, n_learnt;
    Buffer<uint8_t> slots, fresh, marked;  // `fresh` has a Word for each missed one
    Buffer<float> piece_sums;
    Buffer<int32_t> hashes;  // of the current text's latest words
    Buffer<uint64_t> runs;
    RowQueue queue;
    uint64_t prints[BATCH_ROOM];
    Word* words[BATCH_ROOM];
    int32_t places[BATCH_ROOM];  // of the missed words
    int64_t uncounted[BATCH_ROOM] = {};  // the rows of a word that has too many for its bits
    bool has_uncounted = false;
    int64_t rows_of_text = 0;
    bool is_inside_text = false;

    Word* slot_of(uint64_t print) const {
        return reinterpret_cast<Word*>(slots.data + (print & (n_slots - 1)) * stride);
    }

    void forget(ptrdiff_t count) {
        Buffer<uint8_t>().swap(slots);
        slots.fill_to(count * stride, 0);
        n_slots = count, n_learnt = 0;
    }

    static uint32_t hashed(uint32_t hash, uint8_t byte) {
        return (hash ^ uint32_t(int8_t(byte))) * FNV_PRIME;
    }

    // Queues the rows of the buckets that these hashes fall into.
    void queue_buckets(const uint64_t* found, ptrdiff_t count) {
        const ptrdiff_t width = model.width;
        const float* table = model.table + model.n_words * width;
        const float** rows = queue.rows.room(count);
        const auto bucket_of = [inverse = inverse, n = uint64_t{model.n_buckets}](uint64_t hash) {
            const uint64_t rest = hash - high_product(hash, inverse) * n;
            return std::min(rest, rest - n);
        };
        if (const KeptBuckets* kept = model.kept) {
            ptrdiff_t n_kept = 0;
            LRCORE_UNROLL for (ptrdiff_t i = 0; i < count; ++i) {
                const uint64_t bucket = bucket_of(found[i]);
                const auto [bits, before] = kept[bucket / 32];
                const uint32_t bit = 1u << bucket % 32;
                rows[n_kept] = table + (before + count_bits(bits & (bit - 1))) * width;
                n_kept += (bits & bit) != 0;
            }
            queue.rows.size += n_kept;
            return;
        }
        LRCORE_UNROLL for (ptrdiff_t i = 0; i < count; ++i) {
            rows[i] = table + bucket_of(found[i]) * width;
        }
        queue.rows.size += count;
    }

    // Queues the runs of characters of `<word>`, and returns their number of rows.
    int64_t queue_runs(const uint8_t* word, ptrdiff_t length, float* sums) {
        uint8_t* first = marked.room(length + 3);
        first[0] = '<';
        std::memcpy(first + 1, word, length);
        first[length + 1] = '>', first[length + 2] = 0;
        const uint8_t *start = first, *end = first + length + 2;
        const auto goes_on = [](const uint8_t* at) { return (*at & 0xC0) == 0x80; };
        const int shortest = model.shortest_run, longest = model.longest_run;
        int64_t n_rows = 0;
        for (uint64_t* found = runs.room(RUNS_AT_ONCE + longest);;) {
            ptrdiff_t count = 0;
            while (start < end && count < RUNS_AT_ONCE) {
                uint32_t hash = FNV_START;
                const uint8_t* at = start;
                for (int n = 1; n <= longest && at < end; ++n) {
                    do hash = hashed(hash, *at++);
                    while (goes_on(at));
                    found[count] = hash;
                    count += (n >= shortest) & ((n > 1) | ((start > first) & (at < end)));
                }
                while (goes_on(++start)) continue;
            }
            queue_buckets(found, count);
            n_rows += queue.close(sums);
            if (queue.rows.size >= RUNS_AT_ONCE) queue.add_up(model.width);
            if (start == end) return n_rows;
        }
    }

    void learn(const int32_t* ids) {
        for (ptrdiff_t j = 0; j < missed.count; ++j) {
            const uint8_t* start = missed.starts[j];
            const ptrdiff_t length = missed.ends[j] - start;
            Word* word = words[places[j]] = reinterpret_cast<Word*>(fresh.data + j * stride);
            word->bits = prints[places[j]] >> Word::LOW_BITS << Word::LOW_BITS;
            std::fill_n(word->sums(), model.width, 0.0f);
            const bool is_marked = length >= 9 && !std::memcmp(start, "__label__", 9);
            if (ids[j] >= model.n_words || (ids[j] == ABSENT && is_marked)) {
                word->bits |= Word::IS_LABEL;
                continue;
            }
            uint32_t hash = FNV_START;
            for (ptrdiff_t at = 0; at < length; ++at) hash = hashed(hash, start[at]);
            word->hash = int32_t(hash);
            *queue.rows.room(1) = model.table + std::max(ids[j], 0) * model.width;
            queue.rows.size += ids[j] != ABSENT;
            const bool ends_text = length == 4 && !std::memcmp(start, "</s>", 4);
            const bool has_runs = model.longest_run && !ends_text;
            const int64_t n_rows =
                has_runs ? queue_runs(start, length, word->sums()) : queue.close(word->sums());
            word->bits |= ends_text * Word::ENDS_TEXT | uint16_t(n_rows * Word::A_ROW);
            uncounted[places[j]] = n_rows - word->n_rows();
            has_uncounted |= uncounted[places[j]] != 0;
        }
        queue.add_up(model.width);
    }

    void remember() {
        for (ptrdiff_t j = 0; j < missed.count; ++j) {
            const ptrdiff_t i = places[j];
            if (!uncounted[i]) std::memcpy(slot_of(prints[i]), words[i], stride);
            uncounted[i] = 0;
        }
        n_learnt += missed.count, has_uncounted = false;
    }

    // Queues the words from `first` to `last` and their n-grams, and returns their number of rows.
    int64_t queue_piece(ptrdiff_t first, ptrdiff_t last, float* sums, bool* has_ended) {
        const ptrdiff_t n_earlier = hashes.size;
        const float** rows = queue.rows.room(last - first);
        int32_t* own = hashes.data + n_earlier;
        int64_t n_rows = 0, count = 0, i = first;
        uint64_t ends_text = 0;
        for (; i < last && !ends_text; ++i) {
            Word* word = words[i];
            if (word->bits & Word::IS_LABEL) continue;
            own[count] = word->hash;
            rows[count++] = word->sums();
            n_rows += word->n_rows();
            ends_text = word->bits & Word::ENDS_TEXT;
        }
        while (has_uncounted && i > first) n_rows += uncounted[--i];
        queue.rows.size += count;

        uint64_t grams[BATCH_ROOM], power = 1;
        std::copy_n(own, count, grams);
        for (ptrdiff_t back = 1; back < model.ngrams; ++back) {
            const ptrdiff_t from = std::clamp<ptrdiff_t>(back - n_earlier, 0, count);
            power *= NGRAM_FACTOR;
            for (ptrdiff_t at = from; at < count; ++at) grams[at] += uint64_t(own[at - back]) * power;
            queue_buckets(grams + from, count - from);
        }
        hashes.size = ends_text ? 0 : std::min<ptrdiff_t>(n_earlier + count, model.ngrams - 1);
        std::memmove(hashes.data, own + count - hashes.size, hashes.size * sizeof(int32_t));
        *has_ended = ends_text;
        return n_rows + queue.close(sums) - count;
    }

    void add_piece(const float* sums, int64_t n_rows, bool ends_text) {
        const ptrdiff_t width = model.width;
        if (!is_inside_text) std::fill_n(out, width, 0.0), rows_of_text = 0;
        rows_of_text += n_rows, is_inside_text = !ends_text;
        const double share = ends_text && rows_of_text ? 1.0 / rows_of_text : 1.0;
        for (ptrdiff_t k = 0; k < width; ++k) out[k] = (out[k] + sums[k]) * share;
        out += ends_text * width;
    }
};

inline void recall_words(Averager* averager, const Tokens* tokens) { averager->recall(*tokens); }

inline bool average_rows(Averager* averager, const int32_t* ids, const ptrdiff_t* ends,
                         ptrdiff_t n_pieces) {
    return averager->average(ids, ends, n_pieces);
}
