"""The labels of rows as the input spells them, before it is known what the classes are."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from lrcore.core.cells import Column
from lrcore.core.errors import InputError, RowError
from lrcore.core.frames import column_names, is_table, library_of
from lrcore.core.spans import Spans
from lrcore.core.types import Ids, Label, Mask, Offsets
from lrcore.core.values import is_missing, label_key, trimmed
from lrcore.core.wording import shown

__all__ = ["Labels", "Spelling", "plain"]

Spelling: TypeAlias = Any
"""One row's label or, if it has a list of them, a tuple. Either may be something unusable."""

_TICKS = {label_key(0): False, label_key(1): True, "": False}
_TICKS |= {"false": False, "true": True, "no": False, "yes": True}
_LIST_ITEM = re.compile(r""""([^"]*)"|'([^']*)'|([^\s,]+)""")


class Labels(NamedTuple):
    """Rows that are labelled alike share a spelling, so work on labels does not grow with rows."""

    of_row: Ids
    spellings: list[Spelling]
    columns: tuple[Label, ...] = ()
    """Where each label is a column of 0 and 1, all of them, in order."""

    @classmethod
    def of_cells(cls, cells: Spans, parse: Callable[[str], Spelling] = str) -> "Labels":
        of_row, texts = cells.distinct()
        return cls(of_row, list(map(parse, texts)))

    @classmethod
    def of_columns(cls, columns: Mapping[str, Column]) -> tuple["Labels", dict[int, str]]:
        """Take a file's column of labels, or its columns of 0 and 1. Say why bad rows are bad."""
        if len(columns) == 1:
            return _of_column(*next(iter(columns.items())))
        marks, faults = [], dict[int, str]()
        for name, (cells, *_) in columns.items():
            ticked, unclear = _ticks(cells)
            marks.append(ticked)
            for row in np.flatnonzero(unclear).tolist():
                found = f"{shown(name)} is {shown(cells.row(row).decode())}"
                faults.setdefault(row, f"{found}, but several --label columns must hold 0 or 1")
        return cls.of_mask(np.column_stack(marks), list(columns)), faults

    @classmethod
    def of_mask(cls, mask: Mask, columns: Sequence[Label]) -> "Labels":
        """Take a row for each row and a column for each label."""
        packed = np.ascontiguousarray(np.packbits(mask, axis=1))
        starts = np.arange(len(mask), dtype=np.int64) * packed.shape[1]
        of_row, _ = Spans(packed.tobytes(), starts, starts + packed.shape[1]).distinct()
        distinct = mask[np.unique(of_row, return_index=True)[1]]
        spellings = [tuple(columns[i] for i in np.flatnonzero(row).tolist()) for row in distinct]
        return cls(of_row, spellings, tuple(columns))

    @classmethod
    def of(cls, y: Any) -> "Labels":
        """Take a label for each row, a list or set for each row, or a matrix of 0 and 1."""
        if isinstance(y, str | bytes) or not hasattr(y, "__iter__"):
            raise InputError(f"the labels must be a list or a column, not {shown(y)}")
        if is_table(y):
            names = column_names(y)
            if len(names) == 1:
                return cls.of(y[names[0]])
            return cls._of_matrix(np.array([np.asarray(y[name]) for name in names]).T, names)
        if hasattr(y, "toarray"):
            return cls._of_matrix(y.toarray())
        if library_of(y) == "pyarrow":
            y = y.to_pylist()
        elif hasattr(y, "__array__"):
            y = np.asarray(y)
            if y.ndim != 1 and y.shape[1:] != (1,):
                return cls._of_matrix(y)
            if y.dtype.kind in "biuf":
                values, of_row = np.unique(y.ravel(), return_inverse=True)
                return cls(of_row.astype(np.int32), values.tolist())
            y = y.ravel().tolist()
        return cls._of_list(list(y))

    @classmethod
    def _of_list(cls, rows: list[Any]) -> "Labels":
        if any(issubclass(kind, list | tuple | Set | np.ndarray) for kind in set(map(type, rows))):
            if _is_matrix(rows):
                return cls._of_matrix(np.array(rows))
            rows = list(map(_as_tuple, rows))
        try:
            seen = {label: code for code, label in enumerate(dict.fromkeys(rows))}
        except TypeError as error:
            raise InputError(f"a label must be a string or a number: {error}") from None
        return cls(np.fromiter(map(seen.__getitem__, rows), np.int32), list(map(plain, seen)))

    @classmethod
    def _of_matrix(cls, matrix: Any, names: Sequence[Label] | None = None) -> "Labels":
        if matrix.ndim != 2:
            raise InputError(
                f"the labels must be a column or a matrix, not of shape {matrix.shape}"
            )
        try:
            mask = matrix == 1
            neither = np.argwhere(~mask & (matrix != 0))
        except TypeError:  # pandas' NA is neither equal nor unequal
            raise InputError("a matrix of labels holds only 0 and 1, with none missing") from None
        if len(neither):
            value, row = shown(matrix[tuple(neither[0])]), int(neither[0][0])
            remedy = "give one column of labels, or a list of labels for each row"
            raise RowError(f"a matrix of labels holds only 0 and 1, not {value}; {remedy}", row)
        return cls.of_mask(mask, names or range(matrix.shape[1]))

    @classmethod
    def joined(cls, parts: Sequence["Labels"]) -> "Labels":
        """Put the rows of several inputs one after another."""
        seen: dict[Spelling, int] = {}
        of_row = [np.empty(0, np.int32)]
        for part in parts:
            numbers = [seen.setdefault(spelling, len(seen)) for spelling in part.spellings]
            of_row.append(np.array(numbers, np.int32)[part.of_row])
        columns = dict.fromkeys(name for part in parts for name in part.columns)
        return cls(np.concatenate(of_row), list(seen), tuple(columns))

    @property
    def are_lists(self) -> bool:
        return any(isinstance(spelling, tuple) for spelling in self.spellings)

    def take(self, rows: slice | Offsets | Mask) -> "Labels":
        """Return some rows, with only the spellings that they use."""
        of_row = self.of_row[rows]
        used = np.bincount(of_row, minlength=len(self.spellings)) > 0
        numbers = np.cumsum(used, dtype=np.int32) - 1
        spellings = [self.spellings[index] for index in np.flatnonzero(used).tolist()]
        return Labels(numbers[of_row], spellings, self.columns)

    def distinct(self) -> tuple[Ids, list[Spelling]]:
        return self.of_row, self.spellings

    def split(self, whole: Iterable[Label] = ()) -> "Labels":
        """Give each row a tuple, by cutting `a,b` at its commas unless it is one of `whole`."""
        kept = set(map(label_key, whole))
        return self._replace(spellings=[_split(spelling, kept) for spelling in self.spellings])


def plain(label: Any) -> Any:
    """Return a NumPy scalar as Python's own."""
    return label.item() if isinstance(label, np.generic) else label


def _ticks(cells: Spans) -> tuple[Mask, Mask]:
    """Return the cells of a column of 0 and 1 that say 1, and those that say neither."""
    of_row, texts = cells.distinct()
    meanings = np.array([_TICKS.get(label_key(text), -1) for text in texts], np.int8)[of_row]
    return meanings == 1, meanings < 0


def _is_matrix(rows: list[Any]) -> bool:
    """Lists of one length that hold only 0 and 1 would make no sense as lists of labels."""
    width = len(rows[0]) if isinstance(rows[0], list | tuple | np.ndarray) else 0
    return width > 1 and all(
        isinstance(row, list | tuple | np.ndarray)
        and len(row) == width
        and all(isinstance(cell, int | float | np.generic) and cell in (0, 1) for cell in row)
        for row in rows
    )


def _as_tuple(row: Any) -> Spelling:
    if isinstance(row, Set):
        row = sorted(row, key=str)
    return tuple(map(plain, row)) if isinstance(row, list | tuple | np.ndarray) else row


def _split(spelling: Spelling, whole: Set[object]) -> tuple[Any, ...]:
    if isinstance(spelling, tuple):
        return spelling
    if not isinstance(spelling, str) or label_key(spelling) in whole:
        return () if is_missing(spelling) else (spelling,)
    cell = trimmed(spelling)
    if cell.startswith("[") and cell.endswith("]"):  # a list, as pandas and NumPy print one
        return tuple(map("".join, _LIST_ITEM.findall(cell[1:-1])))
    return tuple(filter(None, map(str.strip, cell.split(","))))


def _of_column(name: str, column: Column) -> tuple[Labels, dict[int, str]]:
    """A JSON list holds several labels. A string that only looks like one does not."""
    of_row, texts = column.cells.distinct()
    if column.literal is None or not any(text.startswith(("[", "{")) for text in texts):
        return Labels(of_row, texts), {}
    kinds, of_kind = np.unique(2 * of_row + column.literal, return_inverse=True)
    spellings = [_json_labels(texts[k // 2]) if k % 2 else texts[k // 2] for k in kinds.tolist()]
    objects = np.array([text.startswith("{") for text in texts])[of_row] & column.literal
    reason = f"{shown(name)} must be a string, a number or a list of them in each row"
    faults = dict.fromkeys(np.flatnonzero(objects).tolist(), reason)
    return Labels(of_kind.astype(np.int32), spellings), faults


def _json_labels(text: str) -> str | tuple[str, ...]:
    if not text.startswith("["):
        return text
    items = json.loads(text, parse_int=str, parse_float=str, strict=False)
    present = (item for item in items if item not in ("", None))
    return tuple(item if isinstance(item, str) else json.dumps(item) for item in present)
