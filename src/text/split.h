// Token bounds from bit masks, 64 bytes at a time.
#pragma once

#include "text/keys.h"

struct Splitter {
    Tokens tokens;  // the current batch
    ptrdiff_t n_starts;  // one more than tokens.count while a token is open
    const uint8_t *next, *end;
    uint64_t after_word, after_symbol;  // 1 if the byte before `next` is one
};

// One bit for each of 64 bytes. A run of `word` bits is a token, and so is each `symbol` bit.
struct TokenBytes {
    uint64_t word, symbol;
};

// Lists tokens until there are enough, or the text ends. It is fastest when there are just under
// `usual` of them in 64 bytes.
template <class Classify>
inline void list_tokens(Splitter* self, ptrdiff_t enough, int usual, Classify classify) {
    // Marking and listing are loops of their own, so that each has its constants in registers.
    constexpr ptrdiff_t MOST_STEPS = 64;
    uint64_t starts[MOST_STEPS], ends[MOST_STEPS];
    // The position `end` itself is scanned too: it closes the last token.
    while (self->tokens.count < enough && self->next <= self->end) {
        const uint8_t* first = self->next;
        const ptrdiff_t most = std::min((self->end - first) / 64 + 1, MOST_STEPS);
        uint64_t after_word = self->after_word, after_symbol = self->after_symbol;
        ptrdiff_t n_steps = 0;
        for (ptrdiff_t count = self->tokens.count; count < enough && n_steps < most; ++n_steps) {
            const auto [word, symbol] = classify(first + 64 * n_steps, after_word);
            after_word |= word << 1, after_symbol |= symbol << 1;
            starts[n_steps] = (word & ~after_word) | symbol;
            count += count_bits(ends[n_steps] = (after_word & ~word) | after_symbol);
            after_word = word >> 63, after_symbol = symbol >> 63;
        }
        self->next += 64 * n_steps;
        self->after_word = after_word, self->after_symbol = after_symbol;
        Tokens& tokens = self->tokens;
        ptrdiff_t n_starts = self->n_starts, n_ends = tokens.count;
        for (ptrdiff_t step = 0; step < n_steps; ++step) {
            n_starts += list_bits(starts[step], usual, first + 64 * step, tokens.starts + n_starts);
            n_ends += list_bits(ends[step], usual, first + 64 * step, tokens.ends + n_ends);
        }
        self->n_starts = n_starts, tokens.count = n_ends;
    }
}

// Lists the runs between ASCII blanks, until there are enough. NUL may count as one.
template <bool PARTS_AT_NUL>
inline void split_at_blanks(Splitter* self, ptrdiff_t enough) {
    list_tokens(self, enough, 12, [end = self->end](const uint8_t* text, uint64_t) {
        const uint64_t inside = end - text < 64 ? (uint64_t{1} << (end - text)) - 1 : ~uint64_t{0};
        const uint64_t blank = marks64(text, [](Widest bytes) {
            const Widest blanks = bytes.within('\t', '\r') | bytes.equal(' ');
            return PARTS_AT_NUL ? blanks | bytes.equal(0) : blanks;
        });
        return TokenBytes{~blank & inside, 0};
    });
}

// Lists the tokens of folded text, until there are enough. In it, all bytes from 0x80 up belong to
// words, and the padding is spaces.
inline void split_words(Splitter* self, ptrdiff_t enough) {
    list_tokens(self, enough, 16, [](const uint8_t* text, uint64_t after_word) {
        const uint64_t letter = marks64(text, [](Widest bytes) {
            return bytes | bytes.within('a', 'z') | bytes.within('0', '9');
        });
        const uint64_t space = marks64(text, [](Widest bytes) {
            return bytes.within('\t', '\r') | bytes.within(0x1C, ' ');
        });
        const uint64_t apostrophe = marks64(text, [](Widest bytes) { return bytes.equal('\''); });
        const uint8_t later = text[64];
        const uint64_t later_letter =
            (later >= 0x80) | (uint8_t(later - 'a') < 26) | (uint8_t(later - '0') < 10);
        // `after_word` may stand for an inner apostrophe, but then this byte is a letter.
        const uint64_t between = (letter << 1 | after_word) & (letter >> 1 | later_letter << 63);
        const uint64_t word = letter | (apostrophe & between);
        return TokenBytes{word, ~(word | space)};
    });
}

// Copies text in lower case for as long as that is simple, and returns how many bytes that was.
// Simple are ASCII, and the characters of two bytes that have an entry in `pairs` by those bytes.
// It stops just before `limit`, which is how far it may read. It may scribble on 65 more bytes.
inline ptrdiff_t fold_simple(const uint8_t* text, const uint8_t* end, const uint8_t* limit,
                             const uint16_t* pairs, uint8_t* out) {
    const ptrdiff_t length = end - text - (end[-1] >= 0xC0);  // it may be cut inside a character
    ptrdiff_t done = 0;
    for (; done < length && limit - text - done > 64; done += 64) {
        const uint8_t* from = text + done;
        uint64_t others = 0;
        for (size_t at = 0; at < 64; at += sizeof(Widest)) {
            const Widest bytes = Widest::load(from + at);
            bytes.lower().store(out + done + at);
            others |= bytes.high_bits() << at;
        }
        if (!others) continue;
        for (; others; others &= others - 1, others &= others - 1) {
            const ptrdiff_t at = lowest_bit(others);
            uint16_t pair;
            std::memcpy(&pair, from + at, 2);
            const uint16_t folded = pairs[pair];
            if (!folded) return std::min(done + at, length);
            std::memcpy(out + done + at, &folded, 2);
        }
        done += from[63] >= 0xC0;
    }
    return std::min(done, length);
}
