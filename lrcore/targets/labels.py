"""The labels of rows as the input spells them, before it is known what the classes are."""

import ast
import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from itertools import compress, pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from lrcore.core.cells import Column
from lrcore.core.errors import InputError, RowError
from lrcore.core.frames import column_names, is_table, library_of
from lrcore.core.matrix import marked_cells
from lrcore.core.spans import Spans
from lrcore.core.types import Ids, Label, Mask, Offsets
from lrcore.core.values import is_missing, label_key, trimmed
from lrcore.core.wording import shown

__all__ = ["Blame", "Labels", "RowLabel", "blame_row", "is_blank", "marked_lists", "plain"]

Blame = Callable[[int, str], InputError]
"""Makes the error for a row, counted from 0, and a reason."""
RowLabel: TypeAlias = Any
"""One row's label or, if it has a list of them, a tuple. Either may be something unusable."""

_BITS = {label_key(0): False, label_key(1): True, "false": False, "true": True}
_TICKS = _BITS | {"": False, "no": False, "yes": True}
_QUOTED = r""""([^"]*)"|'([^']*)'"""
_BETWEEN_BLANKS = re.compile(rf"{_QUOTED}|([^\s,]+)")
_BETWEEN_COMMAS = re.compile(rf"{_QUOTED}|([^\s,](?:[^,]*[^\s,])?)")
_SEVERAL = (list, tuple, Set, Mapping, np.ndarray)
_BAD_OBJECT = (
    "an object of labels must give each label 0 or 1, or hold one list of them; name the field "
    "that has the labels with --label"
)


class Labels(NamedTuple):
    """Rows that are labelled alike share a spelling, so work on labels does not grow with rows."""

    of_row: Ids
    spellings: list[RowLabel]
    columns: tuple[Label, ...] = ()
    """Where each label is a column of 0 and 1, all of them, in order."""

    @classmethod
    def of_cells(cls, cells: Spans, parse: Callable[[str], RowLabel] = str) -> "Labels":
        of_row, texts = cells.distinct()
        return cls(of_row, list(map(parse, texts)))

    @classmethod
    def of_columns(cls, columns: Mapping[str, Column]) -> tuple["Labels", dict[int, str]]:
        """Take a file's column of labels, or its columns of 0 and 1. Say why bad rows are bad."""
        if len(columns) == 1:
            return _of_column(*columns.values())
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
        return cls(of_row, list(map(tuple, marked_lists(distinct, columns))), tuple(columns))

    @classmethod
    def of(cls, y: Any) -> "Labels":
        """Take a label for each row, a list, set or dict for each row, or a matrix of 0 and 1."""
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
        if any(issubclass(kind, _SEVERAL) for kind in set(map(type, rows))):
            rows = list(map(_as_tuple, rows))
            if wrong := [row for row, own in enumerate(rows) if isinstance(own, Mapping)]:
                raise RowError(_BAD_OBJECT, wrong[0])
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
        seen: dict[RowLabel, int] = {}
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

    def to_list(self) -> list[Any]:
        """Return each row's label, or its list of them."""
        rows = map(self.spellings.__getitem__, self.of_row.tolist())
        return [list(own) if isinstance(own, tuple) else own for own in rows]

    def as_lists(self) -> "Labels":
        """Give each row a tuple, which is empty if it has no label."""
        return self._replace(spellings=list(map(_alone, self.spellings)))

    def split(self, whole: Iterable[Label] = ()) -> "Labels":
        """Give each row a tuple, by cutting `a,b` at its commas unless it is one of `whole`."""
        kept = set(map(label_key, whole))
        return self._replace(spellings=[_split(spelling, kept) for spelling in self.spellings])

    def by_position(self, classes: Sequence[Label] = ()) -> "Labels":
        """Take lists of one length that hold only 0 and 1 to have a label for each position.

        The labels are the positions from 0, or else `classes` in order, if they are as many.
        """
        lists, columns = self.spellings, self.columns
        if not columns and (width := _vector_width(lists, classes)):
            columns = tuple(range(width))
            lists = [tuple(compress(columns, (_BITS[label_key(x)] for x in own))) for own in lists]
        are_positions = columns == tuple(range(len(classes)))
        if are_positions and set(map(label_key, classes)) != set(map(label_key, columns)):
            lists, columns = [tuple(classes[i] for i in own) for own in lists], tuple(classes)
        return Labels(self.of_row, lists, columns)

    def flattened(self) -> tuple[Offsets, "Labels"]:
        """Lay the spellings' tuples end to end. Return each item's spelling, and the items."""
        seen: dict[Any, int] = {}
        items = [seen.setdefault(item, len(seen)) for own in self.spellings for item in own]
        owners = np.repeat(np.arange(len(self.spellings)), list(map(len, self.spellings)))
        return owners, Labels(np.array(items, np.int32), list(seen))

    def rows_with(self, faults: Mapping[int, str]) -> dict[int, str]:
        """Given why some spellings are bad, say why rows are."""
        rows = np.flatnonzero(np.isin(self.of_row, list(faults))).tolist() if faults else ()
        return {row: faults[int(self.of_row[row])] for row in rows}

    def refuse(self, faults: Mapping[int, str], blame: Blame) -> None:
        """Given why some spellings are bad, blame the first row that has one."""
        for row, reason in self.rows_with(faults).items():
            raise blame(row, reason)


def marked_lists(mask: Mask, columns: Sequence[Label]) -> list[list[Label]]:
    """Return, for each row of the mask, the labels of the columns that it marks."""
    rows, places = marked_cells(mask)
    labels = [columns[place] for place in places.tolist()]
    bounds = np.searchsorted(rows, np.arange(len(mask) + 1)).tolist()
    return [labels[start:end] for start, end in pairwise(bounds)]


def blame_row(row: int, reason: str) -> InputError:
    return RowError(reason, row)


def is_blank(label: Any) -> bool:
    return is_missing(label) or (isinstance(label, str) and not trimmed(label))


def plain(label: Any) -> Any:
    """Return a NumPy scalar as Python's own."""
    return label.item() if isinstance(label, np.generic) else label


def _ticks(cells: Spans) -> tuple[Mask, Mask]:
    """Return the cells of a column of 0 and 1 that say 1, and those that say neither."""
    of_row, texts = cells.distinct()
    meanings = np.array([_TICKS.get(label_key(text), -1) for text in texts], np.int8)[of_row]
    return meanings == 1, meanings < 0


def _vector_width(lists: Sequence[tuple[Any, ...]], classes: Sequence[Label]) -> int:
    """Return the one length of lists of only 0 and 1, or 0 if they are lists of labels."""
    widths = {len(own) for own in lists if own}
    if len(widths) != 1 or not set(map(label_key, set().union(*lists))) <= _BITS.keys():
        return 0
    (width,) = widths
    if any(len(set(own)) < len(own) for own in lists):
        return width
    # [0, 1] may also be two labels, to a model that has such names or more than two classes.
    could_be_positions = not classes or (len(classes) == 2 and set(classes) != {"0", "1"})
    return width if width == 2 and could_be_positions else 0


def _alone(spelling: RowLabel) -> tuple[Any, ...]:
    if isinstance(spelling, tuple):
        return spelling
    return () if is_blank(spelling) else (spelling,)


def _as_tuple(row: Any) -> RowLabel:
    """An object that names no labels is returned as it is."""
    if isinstance(row, list | tuple | np.ndarray):
        return tuple(map(plain, row))
    if isinstance(row, Mapping):
        values = list(row.values())
        if len(values) == 1 and isinstance(values[0], _SEVERAL):
            return _as_tuple(values[0])
        ticks = [not is_missing(value) and _TICKS.get(label_key(value)) for value in values]
        return row if None in ticks else tuple(map(plain, compress(row, ticks)))
    return _as_tuple(sorted(row, key=str)) if isinstance(row, Set) else row


def _split(spelling: RowLabel, whole: Set[object]) -> tuple[Any, ...]:
    if not isinstance(spelling, str) or label_key(spelling) in whole:
        return _alone(spelling)
    cell = trimmed(spelling)
    if (brackets := cell[:1] + cell[-1:]) not in ("[]", "{}") and not re.match(r"\(['\"]", cell):
        return () if cell == "set()" else tuple(filter(None, map(str.strip, cell.split(","))))
    for parse in (json.loads, ast.literal_eval) if '"' in cell or ":" in cell else ():
        with suppress(ValueError, SyntaxError, TypeError, RecursionError):
            found = _parsed_labels(parse(cell))
            return found if isinstance(found, tuple) else (cell,)
    # A list as pandas or a database prints one, or as NumPy does, with blanks for commas.
    items = _BETWEEN_BLANKS if brackets == "[]" and "," not in cell else _BETWEEN_COMMAS
    return tuple(map("".join, items.findall(cell[1:-1])))


def _of_column(column: Column) -> tuple[Labels, dict[int, str]]:
    """A JSON list or object holds several labels. A string that only looks like one does not."""
    of_row, texts = column.cells.distinct()
    if column.literal is None or not any(text.startswith(("[", "{")) for text in texts):
        return Labels(of_row, texts), {}
    kinds, of_kind = np.unique(2 * of_row + column.literal, return_inverse=True)
    found = [_json_labels(texts[k // 2]) if k % 2 else texts[k // 2] for k in kinds.tolist()]
    labels = Labels(of_kind.astype(np.int32), ["" if own is None else own for own in found])
    return labels, labels.rows_with({i: _BAD_OBJECT for i, own in enumerate(found) if own is None})


def _json_labels(text: str) -> str | tuple[str, ...] | None:
    if not text.startswith(("[", "{")):
        return text
    return _parsed_labels(json.loads(text, parse_int=str, parse_float=str, strict=False))


def _parsed_labels(value: Any) -> tuple[str, ...] | None:
    if not isinstance(items := _as_tuple(value), tuple):
        return None
    present = (item for item in items if item not in ("", None))
    return tuple(own if isinstance(own, str) else json.dumps(own) for own in present)
