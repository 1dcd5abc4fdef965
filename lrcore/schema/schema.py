"""The Schema: which columns a row has, and how their cells become features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from lrcore.core.cached import cached_property
from lrcore.core.cells import KINDS, Cells
from lrcore.core.errors import UsageError
from lrcore.core.matrix import Matrix
from lrcore.core.spans import Spans
from lrcore.core.types import Offsets, Picked
from lrcore.core.values import name_key
from lrcore.core.vocabulary import Vocabulary
from lrcore.core.wording import shown
from lrcore.schema.columns import Category, Number, Text
from lrcore.schema.curves import Curve
from lrcore.schema.text import TextFeatures, require_same_features

__all__ = ["Layout", "Schema", "TableFeatures"]


class Layout(NamedTuple):
    """Where the features of a schema's columns are in a vocabulary."""

    texts: list[tuple[Picked, Vocabulary]]
    """For each of the schema's `prefixes`, the ids of its features and their names without it."""
    categories: list[tuple[Offsets, Vocabulary]]
    numbers: list[int]
    """The id of each number, or -1 if no row has it."""
    others: Offsets
    """The ids of all the features that are of no text."""

    @property
    def written(self) -> list[tuple[Picked, Vocabulary]]:
        """The columns whose features are named by what a row says."""
        return [*self.texts, *self.categories]


@dataclass(frozen=True)
class Schema:
    """Raw text is a schema of one column, and ready-made features are one of none."""

    texts: tuple[Text, ...] = ()
    categories: tuple[Category, ...] = ()
    numbers: tuple[Number, ...] = ()
    features: TextFeatures | None = None
    """How text is tokenised. With no columns, how the features were made, if that is known."""
    label: str | None = None
    """The column of the labels, if the user had to choose it."""
    width: int | None = None
    """The number of columns of a dense matrix that has no names for them."""

    def __post_init__(self) -> None:
        starts = [*self.prefixes, *(category.prefix for category in self.categories)]
        starts += [number.name + mark for number in self.numbers for mark in "~\0"]
        for one, other in pairwise(sorted(starts)):
            if other.startswith(one):
                both = f"{shown(one[:-1])} and {shown(other[:-1])}"
                raise UsageError(f"the features of {both} would have the same names; rename one")

    @classmethod
    def named(cls, names: Mapping[str, Any], features: TextFeatures | None = None) -> "Schema":
        """Return the schema of raw text, or of a table, that has these `names`."""
        texts = names.get("text", "")
        return cls(
            tuple(map(Text, [texts] if isinstance(texts, str) else texts)),
            tuple(map(Category, names.get("category", ()))),
            tuple(map(Number, names.get("number", ()))),
            features or TextFeatures(),
            names.get("label"),
        )

    @classmethod
    def given(cls, features: TextFeatures | None) -> "Schema":
        """Return what a user's `features` settle: those of a table's model bring its columns."""
        return features.schema if isinstance(features, TableFeatures) else cls(features=features)

    @property
    def for_users(self) -> TextFeatures | None:
        """The `features` that `given` takes."""
        return TableFeatures(self.with_curves(())) if self.is_table else self.features

    @property
    def columns(self) -> list[Text | Category | Number]:
        return [*self.texts, *self.categories, *self.numbers]

    @property
    def from_text(self) -> bool:
        return bool(self.columns)

    @property
    def is_table(self) -> bool:
        """Whether the name of a feature has to say which column it is from."""
        return bool(self.texts[1:] or self.categories or self.numbers)

    @property
    def names(self) -> dict[str, Any]:
        """The columns that scoring looks for, by their roles. A table has a list for each kind."""
        found: dict[str, Any] = {
            "text": [own.name for own in self.texts],
            "category": [own.name for own in self.categories],
            "number": [own.name for own in self.numbers],
        }
        if not self.is_table:
            found = {"text": self.texts[0].name} if any(found["text"]) else {}
        others = {"label": self.label, "count": self.width}
        return found | {role: value for role, value in others.items() if value is not None}

    def __str__(self) -> str:
        if not self.is_table:
            return "one text" if self.from_text else "ready-made features"
        kinds = ((kind, self.names[kind]) for kind in KINDS)
        return ", ".join(f"{kind} in {' and '.join(map(shown, own))}" for kind, own in kinds if own)

    @cached_property
    def prefixes(self) -> list[str]:
        """How the features of each text start. Several texts together are one more, the first."""
        names = [text.name for text in self.texts]
        together = ["+".join(names)] if len(names) > 1 else []
        return [f"{name}:" for name in (*together, *names)] if self.is_table else [""]

    @property
    def curves(self) -> list[Curve]:
        return [number.curve for number in self.numbers if number.curve]

    def with_curves(self, curves: Sequence[Curve]) -> "Schema":
        """Give each number its curve, or none."""
        by_name = {curve.name: curve for curve in curves}
        numbers = (replace(number, curve=by_name.get(number.name)) for number in self.numbers)
        return replace(self, numbers=tuple(numbers))

    def spelt_as(self, first: Cells, date_format: str | None = None) -> "Schema":
        """Learn how the columns are written from the first training rows."""
        pairs = zip(self.numbers, first.numbers, strict=True)
        return replace(
            self, numbers=tuple(own.spelt_as(cells, date_format) for own, cells in pairs)
        )

    def has_columns_of(self, other: "Schema") -> bool:
        """Whether the columns are the same, though two files may spell their names differently."""

        def keys(schema: Schema) -> list[list[str]]:
            kinds = schema.texts, schema.categories, schema.numbers
            return [[name_key(own.name) for own in kind] for kind in kinds if schema.is_table]

        return keys(self) == keys(other)

    def require_rows(self, data: "Schema") -> None:
        """Refuse rows that have other columns or text settings than a model with this schema."""
        if not self.has_columns_of(data):
            raise UsageError(
                f"the data has {data}, but the model reads {self}; "
                "in Python use read(..., features=model.features)"
            )
        require_same_features(self.features, data.features)

    def layout(self, names: Vocabulary) -> Layout:
        """Find out which column each feature is from."""
        if not self.is_table:
            return Layout([(slice(None), names)], [], [], np.empty(0, np.int64))
        texts = [(_as_run(ids), own) for ids, own in map(names.under, self.prefixes)]
        is_other = np.ones(len(names), np.bool_)
        for ids, _ in texts:
            is_other[ids] = False
        others = np.flatnonzero(is_other)
        few = names.take(others)
        categories = (few.under(category.prefix) for category in self.categories)
        numbers = np.append(others, -1)[[few.find(number.name) for number in self.numbers]]
        found = [(others[ids], own) for ids, own in categories]
        return Layout(texts, found, numbers.tolist(), others)

    def text_parts(self, cells: Cells) -> Sequence[Spans]:
        """Return the text for each of the `prefixes`. A schema of one text joins several."""
        if len(cells.texts) < 2:
            return cells.texts
        return [Spans.joined(cells.texts), *(cells.texts if self.is_table else ())]

    def other_entries(self, cells: Cells) -> tuple[Matrix, Vocabulary, dict[int, str]]:
        """Return an entry for every category and number, their names, and the rows' faults."""
        found: list[str] = []
        shape, faults = (cells.n_rows, len(self.categories) + len(self.numbers)), dict[int, str]()
        indices, values = np.empty(shape, np.int32), np.ones(shape)
        for place, category in enumerate(self.categories):
            of_row, own = category.features(cells.categories[place])
            indices[:, place] = of_row + len(found)
            found += own
        pairs = zip(self.numbers, cells.numbers, strict=True)
        for place, (number, column) in enumerate(pairs, len(self.categories)):
            numbers, bad = number.values(column)
            missing, faults = np.isnan(numbers), bad | faults
            indices[:, place] = missing + len(found)
            found += [number.name, number.missing]
            values[:, place] = np.where(missing, 1.0, numbers)
        indptr = np.arange(shape[0] + 1, dtype=np.int64) * shape[1]
        names = Vocabulary(found)
        if len(names) < len(found):  # a category was spelt in two ways
            indices = np.array(list(map(names.find, found)), np.int32)[indices]
        return Matrix(indptr, indices.ravel(), values.ravel(), len(names)), names, faults


def _as_run(ids: Offsets) -> Picked:
    """The features of a text usually lie together, and a slice takes them with no copy."""
    is_run = len(ids) and ids[-1] - ids[0] == len(ids) - 1
    return slice(int(ids[0]), int(ids[-1]) + 1) if is_run else ids


@dataclass(frozen=True, init=False, repr=False)
class TableFeatures(TextFeatures):
    """The `features` of a model of several columns. They bring those columns to `read` or `fit`."""

    schema: Schema = field(default=Schema(), compare=False)
    columns: str = ""

    def __init__(self, schema: Schema):
        vars(self).update(vars(schema.features), schema=schema, columns=str(schema))
