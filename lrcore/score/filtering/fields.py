"""The fields of a batch that rules read: those that models add, and those that the rows have."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from lrcore.core.errors import InputError, UsageError
from lrcore.core.spans import Spans
from lrcore.core.types import Codes, Floats, Mask, Offsets
from lrcore.core.values import Key, label_key
from lrcore.core.wording import from_to, shown
from lrcore.formats.base import Batch
from lrcore.formats.output_columns import Coded, Lists, OutputColumn, unescaped
from lrcore.formats.table import lacks
from lrcore.schema.numbers import Spelling, spelling_of
from lrcore.score.scorer import Scorer
from lrcore.targets.names import class_names

__all__ = ["Answers", "Fields", "Labels", "NamedModel", "value_key"]

Answers: TypeAlias = NDArray[np.void]
"""A record for each row, with the `parts` of each model. Its score is NaN until it has answered."""


class Labels(NamedTuple):
    """A field's distinct values, each as the labels in it, and the value of each row."""

    kinds: Sequence[Sequence[str]]
    codes: Codes


@dataclass(frozen=True)
class NamedModel:
    """A model, and the fields that it adds to a row."""

    name: str
    scorer: Scorer
    codes: tuple[int, ...]
    """The classes whose probability is the field `name`. With none, it is the model's answer."""

    @property
    def is_number(self) -> bool:
        """Whether its field is a predicted number, and not a probability."""
        return self.scorer.model.task.is_number

    @property
    def ends(self) -> tuple[float, float]:
        """The least and the most that its `score_field` can be."""
        curve = self.scorer.model.calibration
        return (curve.ys[0], curve.ys[-1]) if curve else (0.0, 1.0)

    def require_reach(self, least: float, most: float) -> None:
        """Refuse bounds within which no predicted number lies."""
        low, high = self.ends
        if self.is_number and (least > high or most < low):
            raise UsageError(
                f"{self.name} is only ever predicted {from_to(low, high)}, so no row would be "
                "kept; give a bound between those, or keep a share with --top"
            )

    @property
    def has_label(self) -> bool:
        return not (self.codes or self.is_number)

    @property
    def score_field(self) -> str:
        return f"{self.name}_score" if self.has_label else self.name

    @property
    def fields(self) -> list[str]:
        return [*dict.fromkeys([self.name, self.score_field])]

    @property
    def parts(self) -> list[tuple[Any, ...]]:
        """Its fields in Answers. Several labels are a bit each."""
        task = self.scorer.model.task
        label = ("u1", (-(-task.width // 8),)) if task.is_multi_label else ("<i4",)
        return [(self.score_field, "<f8"), *[(self.name, *label)] * self.has_label]

    def answer(self, answers: Answers, rows: Offsets, margins: Floats) -> None:
        """Fill in its fields of some rows."""
        model, task = self.scorer.model, self.scorer.model.task
        if self.codes:
            answers[self.name][rows] = task.probability_of_any(self.codes, margins)
            return
        chances = task.probabilities(margins)
        labels = task.answer(chances, *model.decision)
        if self.is_number:
            answers[self.name][rows] = labels
            return
        by_class = task.by_class(chances)
        if task.is_multi_label:
            labels, likeliest = np.packbits(labels, axis=1), by_class.argmax(axis=1)
        else:
            likeliest = task.decide(chances, model.threshold)
        answers[self.name][rows] = labels
        answers[self.score_field][rows] = by_class[np.arange(len(rows)), likeliest]

    def column(self, field: str, answers: Answers) -> OutputColumn:
        """Return one of its fields, to be written."""
        if field == self.score_field:
            return np.ascontiguousarray(answers[field])
        names = class_names(self.scorer.model.classes)
        if answers[field].ndim == 1:
            return Coded(np.ascontiguousarray(answers[field]), names)
        return Lists.of_mask(self._marks(answers[field]), names, np.zeros(len(answers), np.bool_))

    def labels(self, answers: Answers) -> Labels:
        names, given = class_names(self.scorer.model.classes), answers[self.name]
        kinds, codes = np.unique(given, return_inverse=True, axis=0 if given.ndim > 1 else None)
        lists = map(np.flatnonzero, self._marks(kinds)) if given.ndim > 1 else kinds[:, np.newaxis]
        return Labels([[names[code] for code in own if code >= 0] for own in lists], codes.ravel())

    def _marks(self, bits: NDArray[np.uint8]) -> Mask:
        return np.unpackbits(bits, axis=1, count=self.scorer.model.task.width).view(np.bool_)


class Fields:
    """The values of a batch's fields, by name. A model's are read only once it has answered."""

    def __init__(self, batch: Batch, answers: Answers, owners: Mapping[str, NamedModel]):
        self.batch, self.answers, self._owners = batch, answers, owners
        self._numbers: dict[str, Floats] = {}
        self._labels: dict[str, Labels] = {}

    def numbers(self, name: str, are_dates: bool | None = None) -> Floats:
        """Return a field as numbers. A row that has none there becomes a bad row."""
        if name in self._owners:
            scores: Floats = self.answers[name]
            return scores
        if name not in self.batch.fields:
            return np.full(self._lacking(name), np.nan)
        column = self.batch.fields[name]
        spelling = spelling_of(column.sample, Spelling())
        if name not in self._numbers:
            self._numbers[name] = numbers = spelling.read(column)[0]
            rows = np.flatnonzero(np.isnan(numbers))
            reasons = (_no_number(name, cell) for cell in column.cells.take(rows).to_texts())
            self.batch.add_faults(dict(zip(rows.tolist(), reasons, strict=True)))
        if are_dates not in (None, spelling.holds_dates) and (self._numbers[name] > -np.inf).any():
            kind = (
                "dates; write one as 2024-05-31" if spelling.holds_dates else "numbers, not dates"
            )
            raise InputError(f"--where: {shown(name)} holds {kind}", self.batch.path)
        return self._numbers[name]

    def labels(self, name: str) -> Labels:
        """Return a field as labels. A null has none, and a JSON list may have several."""
        if name not in self._labels:
            owner = self._owners.get(name)
            if owner and name != owner.score_field:
                self._labels[name] = owner.labels(self.answers)
            else:
                codes, cells = self._spelt(name).distinct()
                self._labels[name] = Labels(list(map(_labels_in, cells)), codes)
        return self._labels[name]

    def shown(self, name: str, row: int) -> str:
        """Return one value, for a person to read."""
        owner = self._owners.get(name)
        if owner is None:
            return self._spelt(name).row(row).decode(errors="replace")
        if name == owner.score_field:
            return f"{self.answers[name][row]:.6g}"
        kinds, codes = self.labels(name)
        return ",".join(kinds[codes[row]])

    def _spelt(self, name: str) -> Spans:
        if name in self._owners:
            return Spans.of_numbers(self.answers[name])
        if name not in self.batch.fields:
            return Spans.repeated("", self._lacking(name))
        return self.batch.fields[name].cells

    def _lacking(self, name: str) -> int:
        """Make every row a bad one, and return their number."""
        self.batch.add_faults(dict.fromkeys(self.batch.data_rows().tolist(), lacks(name)))
        return len(self.answers)


def value_key(value: str) -> Key:
    """Return what all spellings of a stored value share, as "News." and "news" do."""
    return label_key(value.rstrip(". ") or value)


def _no_number(name: str, cell: str) -> str:
    return (
        f"{shown(name)} is {shown(cell) if cell else 'empty'} in this row, and not a number or a "
        "date; correct it, compare it by = or !=, or add --on-error skip"
    )


def _labels_in(cell: str) -> list[str]:
    if cell.startswith("["):
        with suppress(ValueError, RecursionError):
            return [str(item) for item in json.loads(cell) if item is not None]
    return [unescaped("csv", cell)] if cell.strip() else []
