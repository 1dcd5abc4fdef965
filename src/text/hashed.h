// fastText's features: the mean of the rows of a text's words, runs of characters and n-grams.
// lrcore/model/hashed.py has the rules.
//
// All that a word adds is worked out once, and remembered. Sums are made in an order that depends
// on the text alone, so neither that memory nor a row's neighbours change a score.
#pragma once

#include "text/buckets.h"
#include "text/prints.h"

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
        runs.set_up(view);
        bucket = Remainder(view.n_buckets);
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
    Remainder bucket;
    ptrdiff_t stride, n_slots, most_slots = 1, n_learnt;
    Buffer<uint8_t> slots, fresh;  // `fresh` has a Word for each missed one
    Buffer<float> piece_sums;
    Buffer<int32_t> hashes;  // of the current text's latest words
    Runs runs;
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

    void learn(const int32_t* ids) {
        const ptrdiff_t width = model.width;
        int64_t n_rows[BATCH_ROOM];
        for (ptrdiff_t j = 0; j < missed.count; ++j) {
            prefetch(model.table + std::clamp(ids[j], 0, model.n_words) * width);
            const uint8_t *start = missed.starts[j], *end = missed.ends[j];
            Word* word = words[places[j]] = reinterpret_cast<Word*>(fresh.data + j * stride);
            word->bits = prints[places[j]] >> Word::LOW_BITS << Word::LOW_BITS;
            n_rows[j] = 0;
            std::fill_n(word->sums(), width, 0.0f);
            const bool is_marked = !std::memcmp(start, "__label__", 9) && end - start >= 9;
            if (ids[j] >= model.n_words || (is_marked && ids[j] == ABSENT)) {
                word->bits |= Word::IS_LABEL;
                continue;
            }
            uint32_t hash = FNV_START;
            for (const uint8_t* at = start; model.ngrams > 1 && at < end; ++at) {
                hash = fnv_step(hash, int8_t(*at));
            }
            word->hash = int32_t(hash);
            if (!std::memcmp(start, "</s>", 4) && end - start == 4) {
                word->bits |= Word::ENDS_TEXT;
            } else if (model.longest_run) {
                runs.add(start, end, word->sums(), n_rows + j);
            }
        }
        runs.finish();
        for (ptrdiff_t j = 0; j < missed.count; ++j) {
            Word* word = words[places[j]];
            if (uint32_t(ids[j]) < uint32_t(model.n_words)) {
                const float* row = model.table + ids[j] * width;
                for (ptrdiff_t k = 0; k < width; ++k) word->sums()[k] += row[k];
                ++n_rows[j];
            }
            word->bits |= uint16_t(n_rows[j] * Word::A_ROW);
            uncounted[places[j]] = n_rows[j] - word->n_rows();
            has_uncounted |= uncounted[places[j]] != 0;
        }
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

        const HashedView view = model;
        const Remainder remainder = bucket;
        uint64_t grams[BATCH_ROOM], power = 1;
        std::copy_n(own, count, grams);
        for (ptrdiff_t back = 1; back < model.ngrams; ++back) {
            const ptrdiff_t from = std::clamp<ptrdiff_t>(back - n_earlier, 0, count);
            power *= NGRAM_FACTOR;
            const float** found = queue.rows.room(count);
            ptrdiff_t n_found = 0;
            LRCORE_UNROLL for (ptrdiff_t at = from; at < count; ++at) {
                grams[at] += uint64_t(own[at - back]) * power;
                const bool has_row = view.find_row(remainder.of(grams[at]), found + n_found);
                prefetch_far(found[n_found]);
                n_found += has_row;
            }
            queue.rows.size += n_found;
        }
        hashes.size = ends_text ? 0 : std::min<ptrdiff_t>(n_earlier + count, model.ngrams - 1);
        std::memmove(hashes.data, own + count - hashes.size, hashes.size * sizeof(int32_t));
        *has_ended = ends_text;
        return n_rows + queue.group(queue.rows.size, sums) - count;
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
