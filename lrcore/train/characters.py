"""Whether words carry too little of some texts, so that the default recipe should add characters.

The share of words that only one row has estimates how many of a new row's words will be unknown
(Good and Turing). The labels play no part, so one choice can serve every fold.
"""

from dataclasses import replace

import numpy as np

from lrcore.core.budget import Budget
from lrcore.core.notes import note
from lrcore.core.shards import Shard
from lrcore.core.types import Floats, Ids
from lrcore.data.census import unknown_words
from lrcore.data.dataset import Dataset
from lrcore.data.rows import Rows
from lrcore.model.settings import Settings
from lrcore.schema.text import WITH_CHARACTERS, TextFeatures

__all__ = ["needs_characters", "say_characters_are_used", "suited"]

_FEWEST_ROWS = 50
# A row with more words and pairs than this has known ones enough, and characters would be slow.
_LONGEST_MEAN_ROW = 100
# In n sentences of English, about 1.2 / n ** 0.25 of the words are in one row only, and characters
# gain little. They are worth their time from half as many again, but never under the least share.
_UNUSUAL_SHARE = 1.8
_LEAST_SHARE = 0.15


def suited(data: Dataset, settings: Settings, threads: int | None, budget: Budget) -> Dataset:
    """Return the rows to train on: with character n-grams if they need them, or as they are."""
    if needs_characters(Rows.of(data), settings):
        schema = replace(data.schema, features=WITH_CHARACTERS)
        data = replace(data, schema=schema).tokenised(threads, True, budget)
        say_characters_are_used()
    return data


def needs_characters(rows: Rows, settings: Settings) -> bool:
    """Judge the rows. Text settings that the user gave stand, as do those of other recipes."""
    schema = rows.header.schema
    if not rows.header.default_features or schema.is_table or schema.features != TextFeatures():
        return False
    if settings.weighting not in (None, "blend") or settings.l1 or settings.solver == "gd":
        return False
    n_rows, n_entries = rows.shards.map(_sizes).sum()
    if n_rows < _FEWEST_ROWS or n_entries > _LONGEST_MEAN_ROW * n_rows:
        return False
    if (share := rows.header.unknown_words) is None:
        share = unknown_words(rows.header.vocabulary, rows.shards.map(_feature_rows).sum())
    return bool(share > max(_UNUSUAL_SHARE / n_rows**0.25, _LEAST_SHARE))


def say_characters_are_used() -> None:
    note(
        "these texts have few words in common, so the features include character n-grams "
        f"(--char-ngrams {WITH_CHARACTERS.char_ngrams} --word-edges); --char-ngrams 0 uses "
        "words alone"
    )


def _sizes(shard: Shard) -> Floats:
    used = shard.row_weights > 0
    return np.array([used.sum(), np.diff(shard.matrix.indptr)[used].sum()], np.float64)


def _feature_rows(shard: Shard) -> Ids:
    return shard.rows_with(shard.row_weights)
