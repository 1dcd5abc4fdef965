"""Feature names and their column numbers."""

import codecs
import operator
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from lrcore import _text
from lrcore.core.cached import cached_property
from lrcore.core.errors import InputError
from lrcore.core.matrix import Matrix
from lrcore.core.pickling import pickled
from lrcore.core.spans import Spans
from lrcore.core.threads import Workers
from lrcore.core.types import Ids, Keys, Mask, Offsets

__all__ = ["Vocabulary", "feature_limit"]

_DECODE_BLOCK = 1 << 16  # Python checks UTF-8 far faster in blocks that stay in the cache
_NAMES_A_SAMPLE = 101
_DIGITS = b"0123456789"
_OTHER_DIGITS_START = bytes.fromhex("d9 db df e0 e1 ea ef f0")  # in UTF-8


@contextmanager
def feature_limit() -> Iterator[None]:
    """Put into words a kernel's report that it has run out of ids."""
    try:
        yield
    except _text.OutOfIds as error:
        raise InputError(f"there are over {error.args[0]:,} features, the limit") from None


@pickled
class Vocabulary:
    """Distinct names, numbered from 0 in order of first appearance.

    They live in native memory, and the hash index is built on the first search. Any number of
    threads may read a vocabulary, as long as none extends it.
    """

    def __init__(self, names: Iterable[str] = ()):
        self.native = _text.Names()
        self._single_words: Mask = np.empty(0, np.bool_)
        given = _text.Names()
        try:
            given.append_strings(names)
        except (TypeError, UnicodeEncodeError):
            raise InputError("feature names must be strings of valid Unicode") from None
        if len(given):
            self._look_up(given, grow=True)

    @classmethod
    def numbered(cls, count: int) -> "Vocabulary":
        """Return the names "0" to `str(count - 1)`."""
        vocabulary = cls()
        vocabulary.native.append_numbers(count)
        return vocabulary

    @classmethod
    def from_buffers(cls, data: bytes | memoryview, lengths: ArrayLike) -> "Vocabulary":
        """Undo `to_buffers`, or raise ValueError. Should a name be repeated, its first id wins."""
        decoder = codecs.getincrementaldecoder("utf-8")()
        for start in range(0, len(data), _DECODE_BLOCK):
            decoder.decode(data[start : start + _DECODE_BLOCK])
        decoder.decode(b"", final=True)
        vocabulary = cls()
        if not vocabulary.native.append_packed(data, np.ascontiguousarray(lengths, np.int64)):
            raise ValueError("the lengths of the names do not fit their text")
        return vocabulary

    def to_buffers(self) -> tuple[bytes, Offsets]:
        """Return the names end to end in UTF-8, and the length of each in bytes."""
        lengths = np.empty(len(self), np.int64)
        return self.native.pack(lengths), lengths

    def spans(self) -> Spans:
        return Spans.end_to_end(*self.to_buffers())

    def __len__(self) -> int:
        return len(self.native)

    def __getitem__(self, column: int) -> str:
        column = operator.index(column)
        return self.native[column + len(self) if column < 0 else column]

    def __iter__(self) -> Iterator[str]:
        return map(self.native.__getitem__, range(len(self)))

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self.find(name) >= 0

    def __repr__(self) -> str:
        return f"<Vocabulary of {len(self):,} names>"

    def find(self, name: str) -> int:
        """Return the name's id, or -1."""
        return self.index.find(name.encode(errors="surrogatepass"))

    def locate(self, other: "Vocabulary") -> Ids:
        """Return the id here of each of the other's names, or -1."""
        return self._look_up(other.native, grow=False)

    def adopted(self, matrix: Matrix, names: "Vocabulary") -> Matrix:
        """Move the columns of a matrix with other names to those here, and drop the rest."""
        return matrix.renumber(self.locate(names), len(self))

    def extend(self, other: "Vocabulary") -> Ids:
        """Add the other's new names at the end, and return the id here of each of its names."""
        return self._look_up(other.native, grow=True)

    def united(self, other: "Vocabulary") -> tuple["Vocabulary", Ids]:
        """Do what `extend` does to a copy, and return that too."""
        both = Vocabulary.joined([self])
        return both, both.extend(other)

    @classmethod
    def union(cls, parts: Sequence["Vocabulary"]) -> "Vocabulary":
        """Return the names of all the parts, each once."""
        whole = cls()
        for part in parts:
            whole.extend(part)
        return whole

    def having(self, letters: bytes) -> Mask:
        """Mark the names that have any of these bytes."""
        marks = np.empty(len(self), np.uint8)
        self.native.mark_having(letters, marks)
        return marks.view(np.bool_)

    @property
    def single_words(self) -> Mask:
        """Marks the names that are no n-grams: those of words have a "_", of characters a "#"."""
        if len(self._single_words) != len(self):
            self._single_words = ~self.having(b"_#")
        return self._single_words

    def having_digits(self) -> Mask:
        """Mark the names that have a decimal digit of any script."""
        marked = self.having(_DIGITS + _OTHER_DIGITS_START)
        ids = np.flatnonzero(marked)
        unsure = ids[~self.take(ids).having(_DIGITS)]
        marked[unsure] = np.fromiter(map(re.compile(r"\d").search, self.take(unsure)), bool)
        return marked

    def hashes(self, seed: int) -> Keys:
        """Return a hash of each name, which is the same on every machine."""
        hashes = np.empty(len(self), np.uint64)
        self.native.hash_each(seed, hashes)
        return hashes

    def order(self, threads: int = 1) -> Offsets:
        """Return the ids in the order of the names' code points."""
        firsts = np.empty(len(self), np.uint8)
        self.native.first_letters(firsts)

        def in_order(letters: tuple[int, int]) -> Offsets:
            ids = np.flatnonzero((firsts >= letters[0]) & (firsts < letters[1]))
            self.native.sort(ids)
            return ids

        # Each thread takes the names that start with a run of letters. UTF-8 has no byte 255.
        sample = np.sort(np.append(firsts[::_NAMES_A_SAMPLE], np.int64(0)))
        bounds = [0, *sample[np.linspace(0, len(sample), threads + 1, dtype=int)[1:-1]], 255]
        with Workers(threads) as workers:
            return np.concatenate(workers.map(in_order, pairwise(bounds)))

    def take(self, ids: ArrayLike) -> "Vocabulary":
        """Return a vocabulary of the names with these distinct ids, in that order."""
        vocabulary = Vocabulary()
        vocabulary.native.append_chosen(self.native, np.ascontiguousarray(ids, np.int64))
        return vocabulary

    @classmethod
    def joined(cls, parts: Sequence["Vocabulary"], prefixes: Sequence[str] = ()) -> "Vocabulary":
        """Return the names of each part in turn, after its prefix. None may come out twice."""
        whole = cls()
        for part, prefix in zip(parts, prefixes or [""] * len(parts), strict=True):
            whole.native.append_prefixed(part.native, prefix.encode())
        return whole

    def under(self, prefix: str) -> tuple[Offsets, "Vocabulary"]:
        """Return the ids of the names that start with `prefix`, and the rest of each."""
        ids, rests = np.empty(len(self), np.int64), Vocabulary()
        rests.native.append_under(self.native, prefix.encode(), ids)
        return ids[: len(rests)], rests

    @cached_property
    def index(self) -> _text.Lexicon:
        return _text.Lexicon.of_names(self.native)

    def _look_up(self, names: _text.Names, grow: bool) -> Ids:
        ids = np.empty(len(names), np.int32)
        with feature_limit():
            self.index.look_up(names, ids, grow)
        return ids
