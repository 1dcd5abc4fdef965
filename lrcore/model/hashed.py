"""A model whose features are hashed, as fastText's are. docs/fasttext.md has the rules."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, NoReturn

import numpy as np

from lrcore.core.errors import UsageError
from lrcore.core.types import Ids
from lrcore.core.vocabulary import Vocabulary
from lrcore.model.layers import Layers, WordWeights
from lrcore.model.model import Model
from lrcore.schema.schema import Schema
from lrcore.schema.text import MAX_NGRAM, TextFeatures
from lrcore.targets.task import Task

__all__ = ["LABEL_PREFIX", "HashedModel", "Hashing", "hashed_model"]

LABEL_PREFIX = "__label__"
_END = "</s>"
_TOKEN = re.compile("[^\0\t-\r ]+")
_LONGEST = 64


@dataclass(frozen=True, eq=False)
class Hashing:
    """Which rows of a table a text has. Those of the words come first, and then the buckets'."""

    ngrams: int
    shortest_run: int
    longest_run: int
    """Of characters. If it is 0, a word gives no runs."""
    n_buckets: int
    labels: tuple[str, ...]
    """The tokens that are passed over, besides unknown ones that start with LABEL_PREFIX."""
    kept: Ids | None = None
    """In a pruned model, the buckets that have a row, rising."""

    def __post_init__(self) -> None:
        numbers = self.ngrams, self.shortest_run, self.longest_run, self.n_buckets
        if any(type(number) is not int or not 0 <= number < 2**31 for number in numbers):
            raise ValueError("a setting of its hashing is impossible")
        if not 1 <= self.ngrams <= _LONGEST or self.longest_run > _LONGEST:
            raise ValueError(f"its n-grams are not from 1 to {_LONGEST} long")
        if not self.n_buckets and (self.ngrams > 1 or self.longest_run):
            raise ValueError("it has n-grams, but no buckets for them")
        if not all(isinstance(label, str) for label in self.labels):
            raise ValueError("a label is not text")
        if self.kept is not None and (np.diff(np.r_[-1, self.kept, self.n_buckets]) <= 0).any():
            raise ValueError("its list of buckets is impossible")

    @property
    def n_rows(self) -> int:
        """The number of buckets that have a row."""
        return self.n_buckets if self.kept is None else len(self.kept)

    def features(self, text: str, words: Vocabulary) -> Iterator[tuple[str, list[int]]]:
        """Yield each word of a text with its rows, and then each n-gram, as `not_good`."""
        tokens = [*_TOKEN.findall(text.encode(errors="replace").decode()), _END]
        tokens = [
            token
            for token in tokens[: tokens.index(_END) + 1]
            if token in words or not (token.startswith(LABEL_PREFIX) or token in self.labels)
        ]
        for token in tokens:
            own = [words.find(token)] * (token in words)
            yield token, own + self._rows([_hash(run) % 2**32 for run in self._runs(token)], words)
        hashes = list(map(_hash, tokens))
        for n in range(2, self.ngrams + 1):
            for first in range(len(tokens) - n + 1):
                joined = reduce(lambda a, b: a * 116049371 + b, hashes[first : first + n])
                yield "_".join(tokens[first : first + n]), self._rows([joined % 2**64], words)

    def _runs(self, token: str) -> list[str]:
        marked = "" if token == _END else f"<{token}>"
        lengths = range(max(self.shortest_run, 1), self.longest_run + 1)
        return [
            marked[i : i + n] for n in lengths for i in range(n == 1, len(marked) - max(n - 1, 1))
        ]

    def _rows(self, hashes: list[int], words: Vocabulary) -> list[int]:
        buckets = np.array([each % self.n_buckets for each in hashes], np.int32)
        if self.kept is not None:
            places = self.kept.searchsorted(buckets).astype(np.int32)
            buckets = places[self.kept.searchsorted(buckets, "right") > places]
        return [len(words) + bucket for bucket in buckets.tolist()]


def _hash(token: str) -> int:
    """Return FNV-1a of signed bytes, as a signed number."""
    found = 2166136261
    for byte in memoryview(token.encode()).cast("b"):
        found = (found ^ byte) * 16777619 % 2**32
    return found - 2**32 * (found >= 2**31)


@dataclass(frozen=True, eq=False)
class HashedModel(Model):
    """Its vocabulary and weights are only those of whole words, and are for people to read."""

    hashing: Hashing = field(kw_only=True)
    layers: Layers = field(kw_only=True)

    has_marked_labels = True

    def require_named_features(self) -> NoReturn:
        raise UsageError(
            "this is a fastText model, which scores only raw texts and cannot be trained further; "
            "give it texts, or train a model with lrcore"
        )

    def negated(self) -> "HashedModel":
        layers = replace(self.layers, table=-self.layers.table)
        return replace(self, layers=layers, weights=WordWeights(layers, len(self.vocabulary)))


def hashed_model(
    words: Vocabulary, hashing: Hashing, layers: Layers, task: Task, settings: Mapping[str, Any]
) -> HashedModel:
    """Put together parts that come from a file, or raise ValueError."""
    layers.require_width(task.width)
    if len(layers.table) != len(words) + hashing.n_rows:
        raise ValueError("its weights do not fit its words and buckets")
    if len(set(task.classes)) < len(task.classes):
        raise ValueError("it has a class twice")
    # Scoring does not use these settings. By them, a report counts and colours a text's words.
    features = TextFeatures(min(hashing.ngrams, MAX_NGRAM), tokenizer=str.split)
    return HashedModel(
        words,
        WordWeights(layers, len(words)),
        np.zeros(task.width),
        task,
        Schema.named({}, features),
        settings=settings,
        is_stored=True,
        hashing=hashing,
        layers=layers,
    )
