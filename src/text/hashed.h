// fastText's features: the mean of the rows of a text's words, runs of characters and n-grams.
// lrcore/model/hashed.py has the rules.
//
// All that a word adds is worked out once, and remembered. Sums are made in an order that depends
// on the text alone, so neither that memory nor a row's neighbours change a score.
#pragma once

#include "text/buckets.h"
#include "text/word_keys.h"

// Takes a batch of tokens through `recall`, and then `average`. In between, the caller looks up
// the `missed` words.
class Averager {
  public:
    Tokens missed;
    double* out;  // the mean of the current text

    // It remembers up to about `budget` bytes of words.
    void set_up(const HashedView& view, ptrdiff_t budget, uint64_t secret) {
        model = view;
        secrets.draw(secret);
        runs.set_up(view);
        bucket = Remainder(view.n_buckets);
        stride = (offsetof(Word, first_sum) + model.width * sizeof(float) + 31) / 32 * 32;
        // A word without runs is quick to work out again, so fewer of them repay their memory.
        const ptrdiff_t limit = model.longest_run ? MOST_SLOTS : MOST_SLOTS / 4;
        while (2 * most_slots * stride <= budget && most_slots < limit) most_slots *= 2;
        fresh.room(BATCH_ROOM * stride);
        piece_sums.room(BATCH_ROOM * model.width);
        hashes.room(model.ngrams + BATCH_ROOM);
        forget(std::min(FEWEST_SLOTS, most_slots));
    }

    void recall(const Tokens& tokens) {
        // A few texts need little memory, and would spend most of their time on clearing more.
        const bool grows = n_learnt > n_slots / 4 && n_slots < most_slots;
        if (grows) forget(std::min(8 * n_slots, most_slots));
        const ptrdiff_t count = tokens.count;
        keys.make(tokens, secrets);
        aim(count);
        alignas(64) Quads found;
        found.fetch(count, [&](ptrdiff_t i) { return words[i] = slot_of(i); });
        in_whole_vectors(count, [&](ptrdiff_t i) {
            places[i] = int32_t(i) | -int32_t{!keys.difference(found, i)};
        });
        const ptrdiff_t n_missed = keep_below(places, count, uint32_t(count), places);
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
    static constexpr ptrdiff_t FEWEST_SLOTS = 1 << 9, MOST_SLOTS = 1 << 18, LINE = 64;
    static constexpr uint64_t NGRAM_FACTOR = 116049371;

    // It goes on to hold the whole sum of the word's rows.
    struct Word {
        uint64_t head;
        uint32_t tail;
        int32_t hash;
        int64_t n_rows;
        enum Kind : uint32_t { PLAIN, LABEL, END } kind;
        float first_sum;

        float* sums() { return &first_sum; }
    };

    HashedView model;
    Secrets secrets;
    Remainder bucket;
    ptrdiff_t stride, n_slots, most_slots = 1, n_learnt;
    Buffer<uint8_t> slots, fresh;  // `fresh` has a Word for each missed one
    uint8_t* first_slot;  // at the start of a line of the cache, so that a slot takes few
    Buffer<float> piece_sums;
    Buffer<int32_t> hashes;  // of the current text's latest words
    Runs runs;
    RowQueue queue;
    WordKeys keys;
    uint32_t homes[BATCH_ROOM];
    Word* words[BATCH_ROOM];
    int32_t places[BATCH_ROOM];  // of the missed words
    int64_t rows_of_text = 0;
    bool is_inside_text = false;

    void aim(ptrdiff_t count) {
        const Secrets own = secrets;
        const int shift = 31 - lowest_bit(n_slots);
        in_whole_vectors(count, [&](ptrdiff_t i) {
            homes[i] = own.word_hash(keys.a[i], keys.b[i], keys.c[i]).coarse >> 1 >> shift;
        });
    }

    Word* slot_of(ptrdiff_t token) const {
        return reinterpret_cast<Word*>(first_slot + homes[token] * stride);
    }

    void forget(ptrdiff_t count) {
        Buffer<uint8_t>().swap(slots);
        slots.fill_to(count * stride + LINE, 0);
        first_slot = slots.data + (0 - uintptr_t(slots.data)) % LINE;
        n_slots = count, n_learnt = 0;
    }

    void learn(const int32_t* ids) {
        const ptrdiff_t width = model.width;
        alignas(64) uint32_t own_hashes[BATCH_ROOM];
        if (model.ngrams > 1) hash_words(missed, own_hashes);
        for (ptrdiff_t j = 0; j < missed.count; ++j) {
            prefetch(model.table + std::clamp(ids[j], 0, model.n_words) * width);
            const uint8_t *start = missed.starts[j], *end = missed.ends[j];
            Word* word = words[places[j]] = reinterpret_cast<Word*>(fresh.data + j * stride);
            const uint32_t tail = keys.c[places[j]];
            const int32_t hash = model.ngrams > 1 ? own_hashes[j] : 0;
            *word = {keys.head(places[j]), tail, hash, 0, kind_of(start, end, ids[j]), 0};
            std::fill_n(word->sums() + 1, width - 1, 0.0f);
            if (model.longest_run && word->kind == Word::PLAIN) {
                runs.add(start, end, word->sums(), &word->n_rows);
            }
        }
        runs.finish();
        for (ptrdiff_t j = 0; j < missed.count; ++j) {
            if (uint32_t(ids[j]) >= uint32_t(model.n_words)) continue;
            Word* word = words[places[j]];
            const float* row = model.table + ids[j] * width;
            for (ptrdiff_t k = 0; k < width; ++k) word->sums()[k] += row[k];
            ++word->n_rows;
        }
    }

    Word::Kind kind_of(const uint8_t* start, const uint8_t* end, int32_t id) const {
        const bool is_marked = !std::memcmp(start, "__label__", 9) && end - start >= 9;
        if (id >= model.n_words || (is_marked && id == ABSENT)) return Word::LABEL;
        return !std::memcmp(start, "</s>", 4) && end - start == 4 ? Word::END : Word::PLAIN;
    }

    void remember() {
        for (ptrdiff_t j = 0; j < missed.count; ++j) {
            uint8_t* slot = reinterpret_cast<uint8_t*>(slot_of(places[j]));
            const uint8_t* word = fresh.data + j * stride;
            for (ptrdiff_t at = 0; at < stride; at += 32) std::memcpy(slot + at, word + at, 32);
        }
        n_learnt += missed.count;
    }

    // Queues the words from `first` to `last` and their n-grams, and returns their number of rows.
    int64_t queue_piece(ptrdiff_t first, ptrdiff_t last, float* sums, bool* has_ended) {
        const ptrdiff_t n_earlier = hashes.size;
        const float** rows = queue.rows.room(last - first);
        int32_t* own = hashes.data + n_earlier;
        int64_t n_rows = 0, count = 0;
        bool ends_text = false;
        for (ptrdiff_t i = first; i < last; ++i) {
            Word* word = words[i];
            if (word->kind == Word::LABEL) continue;
            own[count] = word->hash;
            rows[count++] = word->sums();
            n_rows += word->n_rows;
            if ((ends_text = word->kind == Word::END)) break;
        }
        queue.rows.size += count;

        const HashedView view = model;
        const Remainder remainder = bucket;
        uint64_t grams[BATCH_ROOM], power = 1;
        std::copy_n(own, count, grams);
        for (ptrdiff_t back = 1; back < model.ngrams; ++back) {
            const ptrdiff_t from = std::clamp<ptrdiff_t>(back - n_earlier, 0, count);
            power *= NGRAM_FACTOR;
            int32_t found[BATCH_ROOM];
            LRCORE_UNROLL for (ptrdiff_t at = from; at < count; ++at) {
                grams[at] += uint64_t(own[at - back]) * power;
                found[at - from] = int32_t(remainder.of(grams[at]));
            }
            view.find_places(found, count - from);
            queue.add(view, found, keep_below(found, count - from, view.n_buckets, found));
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
