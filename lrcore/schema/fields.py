"""Rows that have several columns: of text, of categories and of numbers.

Such a row travels as one text, with tabs between its cells, so whatever moves texts about moves
it too. Each feature's name starts with that of its column:

    title:word        a word or n-gram of one text column
    title+body:word   the same, of all the text columns together
    party=green       a category
    price             a number
    price~missing     a number that is not there
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from lrcore import _lines
from lrcore.core.errors import UsageError
from lrcore.core.matrix import Matrix, offsets
from lrcore.core.spans import Spans
from lrcore.core.types import Floats, Ids, Offsets
from lrcore.core.vocabulary import Vocabulary
from lrcore.core.wording import shown

__all__ = [
    "KINDS",
    "Cells",
    "Fields",
    "is_no_value",
    "joined_cells",
    "word_values",
    "written_names",
]

KINDS = ("text", "category", "number")

# What spreadsheets, R, databases and pandas write in place of a value.
_NO_VALUE = {"", "na", "n/a", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "none", "\\n"}
_DECIMAL = re.compile(r"[+-]?\d{1,30}(\.\d{0,30}|,\d\d?)?", re.ASCII)
# UTF-8 never has the byte 0xFF, so it can stand for the tabs while those inside cells are replaced.
_TO_TABS = bytes.maketrans(b"\t\xff", b" \t")
_USUAL_LENGTH = 100
_LARGEST_NUMBER = 1e300  # so that the difference of two is finite


class Cells(NamedTuple):
    """Some rows, taken apart."""

    texts: list[Spans]
    """One for each of `Fields.prefixes`."""
    others: Matrix
    """The categories and the numbers. Every cell is one entry, even a number that is 0."""
    names: Vocabulary
    """The names of the columns of `others`."""


@dataclass(frozen=True)
class Fields:
    """The names of the columns that a model reads, in the order of a row's cells."""

    text: tuple[str, ...] = ()
    category: tuple[str, ...] = ()
    number: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not any(vars(self).values()):
            raise UsageError("name at least one column of text, categories or numbers")
        if not all(isinstance(name, str) for names in vars(self).values() for name in names):
            raise UsageError("the name of a column must be a string")
        starts = [*self.prefixes, *(f"{name}=" for name in self.category)]
        starts += [*(f"{name}~" for name in self.number), *(f"{name}\0" for name in self.number)]
        for one, other in pairwise(sorted(starts)):
            if other.startswith(one):
                both = f"{shown(one[:-1])} and {shown(other[:-1])}"
                raise UsageError(f"the features of {both} would have the same names; rename one")

    def __str__(self) -> str:
        return ", ".join(
            f"{kind} in {' and '.join(map(shown, names))}"
            for kind, names in vars(self).items()
            if names
        )

    @property
    def prefixes(self) -> list[str]:
        """How the features of each text start. Several texts together are one more, the first."""
        together = ["+".join(self.text)] if len(self.text) > 1 else []
        return [f"{name}:" for name in (*together, *self.text)]

    def by_kind(self) -> dict[str, list[str]]:
        return {kind: list(getattr(self, kind)) for kind in KINDS}

    def by_word(self, shares: Mapping[str, float]) -> dict[str, float]:
        """Add up what each word or n-gram has in all the texts, and leave out the other columns."""
        sums: dict[str, float] = defaultdict(float)
        for prefix, (name, share) in product(self.prefixes, shares.items()):
            if name.startswith(prefix):
                sums[name.removeprefix(prefix)] += share
        return sums

    def cut(self, rows: Spans) -> Cells:
        """Undo `joined_cells`. Cells that a row lacks are blank."""
        n_texts, n_words = len(self.text), len(self.text) + len(self.category)
        quoting = np.full(rows.n_rows, _lines.Quoting.IGNORED, np.uint8)
        wanted = np.arange(n_words + len(self.number), dtype=np.int64)
        data, bounds, _, _ = _lines.split_cells(rows, quoting, ord("\t"), wanted)
        cells = [Spans(data, starts, ends) for starts, ends in zip(*bounds, strict=True)]
        texts = cells[:n_texts]
        if n_texts > 1:
            sizes = (bounds[1, :n_texts] - bounds[0, :n_texts]).sum(axis=0) + n_texts - 1
            texts.insert(0, rows._replace(ends=np.minimum(rows.starts + sizes, rows.ends)))
        return Cells(texts, *self._others(cells[n_texts:], rows.n_rows))

    def _others(self, cells: Sequence[Spans], n_rows: int) -> tuple[Matrix, Vocabulary]:
        names: dict[str, int] = {}

        def ids(found: list[str]) -> Ids:
            return np.array([names.setdefault(name, len(names)) for name in found], np.int32)

        indices, values = np.empty((n_rows, len(cells)), np.int32), np.ones((n_rows, len(cells)))
        for place, name in enumerate(self.category):
            of_row, spellings = cells[place].distinct()
            indices[:, place] = ids([f"{name}={_category(each)}" for each in spellings])[of_row]
        for place, name in enumerate(self.number, len(self.category)):
            numbers = _lines.parse_numbers(cells[place]).clip(-_LARGEST_NUMBER, _LARGEST_NUMBER)
            missing = np.isnan(numbers)
            indices[:, place] = np.where(missing, *ids([f"{name}~missing", name]))
            values[:, place] = np.where(missing, 1.0, numbers)
        indptr = offsets(np.full(n_rows, len(cells)))
        return Matrix(indptr, indices.ravel(), values.ravel(), len(names)), Vocabulary(names)


def written_names(
    names: Vocabulary, fields: Fields | None
) -> list[tuple[Offsets | slice, Vocabulary]]:
    """For each text and category, return its features' ids and their names, less the column's."""
    if fields is None:
        return [(slice(None), names)]
    return list(map(names.under, (*fields.prefixes, *(f"{name}=" for name in fields.category))))


def joined_cells(columns: Sequence[Spans]) -> Spans:
    """Make one text of each row's cells, which must be valid UTF-8."""
    glue = Spans.of_bytes([b"", *[b"\xff"] * (len(columns) - 1), b""])
    bounds = offsets(np.sum([each.ends - each.starts for each in columns], 0) + len(columns) - 1)
    return Spans(_lines.join_rows([*columns], glue).translate(_TO_TABS), bounds[:-1], bounds[1:])


def word_values(texts: Spans) -> Floats:
    """Return the value that each word or n-gram of a text has: less, the longer the text is.

    Unlike a row norm, this leaves the row's other columns alone. It also falls more slowly, so
    that a text of a few words has less say against those columns than a long one.
    """
    values: Floats = np.sqrt(np.sqrt(_USUAL_LENGTH / np.maximum(_lines.count_printed(texts), 1)))
    return values


def is_no_value(cell: str) -> bool:
    return cell.strip().lower() in _NO_VALUE


@lru_cache(1 << 14)
def _category(cell: str) -> str:
    """Spell a category the same, whichever program saved it: 3.0 as 3, and TRUE as true."""
    cell = " ".join(cell.split())
    if (lowered := cell.lower()) in _NO_VALUE:
        return "(missing)"
    if _DECIMAL.fullmatch(cell):
        plain = format(Decimal(cell.replace(",", ".")), "f")
        return plain.rstrip("0").rstrip(".") if "." in plain else plain
    return lowered if lowered in ("true", "false") else cell
