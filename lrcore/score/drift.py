"""Whether the rows that are being scored look like those that the model was trained on."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from lrcore.core.cells import Cells
from lrcore.core.shards import evenly_spread
from lrcore.formats.base import Batch
from lrcore.model.model import Model
from lrcore.schema.builder import MatrixBuilder
from lrcore.schema.schema import Schema

__all__ = ["Drift"]

# The bytes of text that are sampled from one batch, and in all.
_OF_A_BATCH, _MOST_SAMPLED = 1 << 15, 1 << 18


@dataclass
class Drift:
    """Counts the declined rows, and keeps an evenly spread sample of the texts."""

    scored: int = 0
    declined: int = 0
    _parts: list[Cells] = field(default_factory=list)
    _size: int = 0
    _n_offered: int = 0
    _stride: int = 1

    def sample(self, batch: Batch) -> None:
        if batch.cells.syntax == "text" and self._is_turn():
            rows, sizes = batch.data_rows(), batch.cells.text_sizes
            rows = rows[~np.isin(rows, list(batch.faults))] if batch.faults else rows
            rows = rows[sizes[rows] < _MOST_SAMPLED]
            rows = rows[evenly_spread(self._n_offered, len(rows)) * sizes[rows].sum() < _OF_A_BATCH]
            self._keep(Cells(batch.cells.texts).take(rows).copied())

    def add(self, other: "Drift") -> None:
        self.scored += other.scored
        self.declined += other.declined
        for part in other._parts:
            if self._is_turn():
                self._keep(part)

    def remarks(self, model: Model, least: float | None) -> Iterator[str]:
        """Say how the rows compare with the held-out ones. `least` overrides the model's cut."""
        record = model.record
        may_decline = model.min_probability if least is None else least
        if self.scored and may_decline and not model.task.is_multi_label:
            usual = ""
            if record and record.held_out and least is None:
                usual = _beside(1 - record.held_out.get("answered", 1))
            yield f"{self.declined / self.scored:.1%} of the rows were declined{usual}"
        if record and record.unknown_words is not None and (found := self._unknown(model)):
            share = f"about {found[0] / found[1]:.1%} of the words are unknown to the model"
            yield share + _beside(record.unknown_words)

    def _is_turn(self) -> bool:
        self._n_offered += 1
        return (self._n_offered - 1) % self._stride == 0

    def _keep(self, part: Cells) -> None:
        self._parts.append(part)
        self._size += _size(part)
        if self._size > _MOST_SAMPLED:
            self._parts, self._stride = self._parts[::2], 2 * self._stride
            self._size = sum(map(_size, self._parts))

    def _unknown(self, model: Model) -> tuple[int, int] | None:
        """Count the unknown words and all words, each once a row. A table's texts count as one."""
        builder = MatrixBuilder(Schema.named({}, model.schema.features), presence=True)
        for part in self._parts:
            if part.texts:
                builder.add(part)
        matrix, names = builder.finish()
        counts = matrix.column_counts() * names.single_words
        known = names.locate(model.schema.layout(model.vocabulary).texts[0][1])
        total = int(counts.sum())
        return (total - int(counts[known[known >= 0]].sum()), total) if total else None


def _size(part: Cells) -> int:
    return 256 + sum(len(own.data) + 16 * own.n_rows for own in part.texts)


def _beside(share: float) -> str:
    return f", against {share:.1%} in the held-out training rows"
