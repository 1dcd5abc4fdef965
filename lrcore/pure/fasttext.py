"""A fastText classifier in plain Python, step by step as fastText itself works it out.

It trusts its file, and multiplies nothing out. The tests compare the kernels with it.
"""

import math
import struct
from collections.abc import Callable, Iterator
from io import BytesIO
from pathlib import Path
from typing import Any

from lrcore.core.types import PathLike

__all__ = ["FastText"]

Matrix = Callable[[int], list[float]]


class FastText:
    """Opens a .bin or .ftz file. Its `labels` keep their prefix."""

    def __init__(self, path: PathLike):
        self._file = BytesIO(Path(path).read_bytes())
        _, version, self.dim, *_, self.ngrams, self.loss, _ = self._read("10i")
        self.n_buckets, self.minn, maxn, *_ = self._read("4id")
        self.maxn = maxn if version > 11 else 0
        n_entries, n_words, _, _, n_kept = self._read("3i2q")
        entries = [(self._name(), self._read("qb")[0]) for _ in range(n_entries)]
        self.words = {name: row for row, (name, _) in enumerate(entries[:n_words])}
        self.labels, self.counts = zip(*entries[n_words:], strict=True)
        self.kept = None if n_kept < 0 else dict(self._read("2i") for _ in range(n_kept))
        (is_quantised,) = self._read("?")
        self.input = self._matrix(is_quantised)
        self.output = self._matrix(self._read("?")[0] and is_quantised)

    def hypothesis(self, text: str) -> list[float]:
        """Return the probability of each label."""
        rows = [self.input(row) for row in self._rows(text.encode())] or [[0.0] * self.dim]
        mean = [sum(column) / len(rows) for column in zip(*rows, strict=True)]
        outputs = map(self.output, range(len(self.labels)))
        margins = [sum(a * b for a, b in zip(mean, own, strict=True)) for own in outputs]
        if self.loss == 3:
            powers = [math.exp(margin - max(margins)) for margin in margins]
            return [power / sum(powers) for power in powers]
        sigmoids = [(1 + math.tanh(margin / 2)) / 2 for margin in margins]
        return self._down_the_tree(sigmoids) if self.loss == 1 else sigmoids

    def _rows(self, text: bytes) -> Iterator[int]:
        hashes = []
        for token in [*text.replace(b"\0", b" ").split(), b"</s>"]:
            if token in self.words:
                yield self.words[token]
            elif token in self.labels or token.startswith(b"__label__"):
                continue
            hashes.append(_hash(token) - 2 * (_hash(token) & 2**31))
            if token == b"</s>":
                break
            marked = f"<{token.decode()}>"
            for start in range(len(marked)):
                for end in range(start + 1, min(start + self.maxn, len(marked)) + 1):
                    is_mark = end - start == 1 and (start == 0 or end == len(marked))
                    if end - start >= self.minn and not is_mark:
                        yield from self._bucket(_hash(marked[start:end].encode()))
        for start, joined in enumerate(hashes):
            for later in hashes[start + 1 : start + self.ngrams]:
                joined = (joined * 116049371 + later) % 2**64
                yield from self._bucket(joined)

    def _bucket(self, hashed: int) -> Iterator[int]:
        bucket = hashed % self.n_buckets
        if self.kept is None or bucket in self.kept:
            yield len(self.words) + (bucket if self.kept is None else self.kept[bucket])

    def _down_the_tree(self, rights: list[float]) -> list[float]:
        """Join the two lightest nodes in turn. Of equals, forks go first, and then later labels."""
        chances = [1.0] * len(self.labels)
        nodes = [(count, 1, -label, [label]) for label, count in enumerate(self.counts)]
        for fork in range(len(self.labels) - 1):
            left, right, *nodes = sorted(nodes)
            for labels, chance in ((left[3], 1 - rights[fork]), (right[3], rights[fork])):
                for label in labels:
                    chances[label] *= chance
            nodes.append((left[0] + right[0], 0, fork, left[3] + right[3]))
        return chances

    def _read(self, layout: str) -> Any:
        return struct.unpack(f"<{layout}", self._file.read(struct.calcsize(f"<{layout}")))

    def _name(self) -> bytes:
        return b"".join(iter(lambda: self._file.read(1), b"\0"))

    def _matrix(self, is_quantised: bool) -> Matrix:
        has_norms = is_quantised and self._read("?")[0]
        n_rows, dim = self._read("2q")
        if not is_quantised:
            numbers = self._read(f"{n_rows * dim}f")
            return lambda row: list(numbers[row * dim : (row + 1) * dim])
        vectors = self._decoded(self._file.read(*self._read("i")))
        norms = self._decoded(self._file.read(n_rows)) if has_norms else lambda _: [1.0]
        return lambda row: [number * norms(row)[0] for number in vectors(row)]

    def _decoded(self, codes: bytes) -> Matrix:
        _, n_parts, width, last = self._read("4i")
        books = [
            [self._read(f"{n}f") for _ in range(256)] for n in [width] * (n_parts - 1) + [last]
        ]
        return lambda row: [x for k, own in enumerate(books) for x in own[codes[row * n_parts + k]]]


def _hash(token: bytes) -> int:
    """32-bit FNV-1a, but with each byte sign-extended."""
    found = 2166136261
    for byte in token:
        found = (found ^ (byte - 2 * (byte & 128))) * 16777619 % 2**32
    return found
