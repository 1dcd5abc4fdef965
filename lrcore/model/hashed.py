"""A model whose features are hashed, as fastText's are. docs/fasttext.md has the rules."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from lrcore.core.errors import UsageError
from lrcore.core.types import Floats, Ids
from lrcore.core.vocabulary import Vocabulary
from lrcore.model.model import Model
from lrcore.model.weights import FactoredWeights
from lrcore.schema.schema import Schema
from lrcore.schema.text import MAX_NGRAM, TextFeatures
from lrcore.targets.task import Task

__all__ = ["LABEL_PREFIX", "HashedModel", "Hashing", "Layers", "Singles", "hashed_model"]

Singles = NDArray[np.float32]

LABEL_PREFIX = "__label__"
_END = "</s>"
_TOKEN = re.compile("[^\0\t-\r ]+")
_LONGEST = 64
# No sum or product of such numbers overflows, so scoring need not check.
_LARGEST_WEIGHT = 1e12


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
class Layers:
    """How a text's rows become margins: their mean in `table`, times `projection`, down `tree`."""

    table: Singles
    projection: Singles | None = None
    """None if it has been multiplied into the table."""
    tree: Ids | None = None
    """The left and the right child of each fork. The classes are the first nodes, and the root is
    the last. The product gives each fork's log odds of going right, and a margin is the log of the
    probability of reaching a class.
    """

    def require_width(self, width: int) -> None:
        """Raise ValueError unless these layers give so many margins, all finite."""
        matrices = [own for own in (self.table, self.projection) if own is not None]
        if not self.table.shape[1] or matrices[-1].shape[1] + (self.tree is not None) != width:
            raise ValueError("its weights do not fit its classes")
        bounds = (bound for own in matrices for bound in (own.min(initial=0), own.max(initial=0)))
        if not all(abs(bound) < _LARGEST_WEIGHT for bound in bounds):
            raise ValueError("a weight is not finite, or is impossibly large")
        if self.tree is not None:
            has_each = np.array_equal(np.sort(self.tree, axis=None), np.arange(2 * width - 2))
            if not has_each or (self.tree.max(axis=1) >= width + np.arange(width - 1)).any():
                raise ValueError("its tree does not fit its classes")

    def projected(self, vectors: NDArray[Any]) -> Floats:
        wide = vectors.astype(np.float64)
        return wide if self.projection is None else wide @ self.projection

    def shares(self, vectors: Floats) -> Floats:
        """Return what each part of a text's mean adds to each margin, and last what remains."""
        parts = self.projected(vectors)
        if self.tree is None:
            return np.vstack([parts, np.zeros(parts.shape[1])])
        # At a fork, what the odds add to the log of a half is shared out as the odds are.
        odds = parts.sum(axis=0)
        is_even, halves = abs(odds) < 1e-6, np.full(len(odds), -np.log(2))
        right = np.where(is_even, 0.5, (np.log(2) - np.logaddexp(0, -odds)) / (odds + is_even))
        return self.down(*(np.vstack([parts * slope, halves]) for slope in (right - 1, right)))

    def down(self, left: Floats, right: Floats) -> Floats:
        """Add up, on the way to each class, the column of each fork for the side that is taken."""
        assert self.tree is not None
        n_classes = len(self.tree) + 1
        sums = np.zeros((2 * n_classes - 1, len(left)))
        for fork in reversed(range(len(self.tree))):
            sums[self.tree[fork]] = sums[n_classes + fork] + [left[:, fork], right[:, fork]]
        return sums[:n_classes].T

    def word_weights(self, n_words: int) -> FactoredWeights:
        """Under a tree, they are those of a text for which every fork is even."""
        factor: Any = self.projection
        if self.tree is not None:
            forks = np.eye(len(self.tree)) if factor is None else factor
            factor = self.down(forks / -2, forks / 2)
        return FactoredWeights(self.table, n_words, factor)


@dataclass(frozen=True, eq=False)
class HashedModel(Model):
    """Its vocabulary and weights are only those of whole words, and are for people to read."""

    hashing: Hashing = field(kw_only=True)
    layers: Layers = field(kw_only=True)

    def require_named_features(self) -> NoReturn:
        raise UsageError(
            "this is a fastText model, which scores only raw texts and cannot be trained further; "
            "give it texts, or train a model with lrcore"
        )

    def negated(self) -> "HashedModel":
        layers = replace(self.layers, table=-self.layers.table)
        return replace(self, layers=layers, weights=layers.word_weights(len(self.vocabulary)))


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
        layers.word_weights(len(words)),
        np.zeros(task.width),
        task,
        Schema.named({}, features),
        settings=settings,
        is_stored=True,
        hashing=hashing,
        layers=layers,
    )
