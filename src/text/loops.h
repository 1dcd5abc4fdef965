// The loops that gain from wider vectors. Each _scan module compiles them for one target, and
// lends them to _text, which is compiled only once.
#pragma once

#include "text/hashed.h"
#include "text/search.h"
#include "text/split.h"
#include "text/sums.h"

struct Loops {
    decltype(&::fold_simple) fold_simple = ::fold_simple;
    decltype(&::split_words) split_words = ::split_words;
    decltype(&::split_words) split_fields = ::split_at_blanks<false>;
    decltype(&::split_words) split_blanks = ::split_at_blanks<true>;
    decltype(&::find_words) find_words = ::find_words;
    decltype(&::find_ngrams) find_ngrams = ::find_ngrams;
    decltype(&::keep_below) keep_below = ::keep_below;
    decltype(&::keep_unseen) keep_unseen = ::keep_unseen;
    decltype(&::add_weights) add_weights = ::add_weights;
    decltype(&::recall_words) recall_words = ::recall_words;
    decltype(&::average_rows) average_rows = ::average_rows;
};
