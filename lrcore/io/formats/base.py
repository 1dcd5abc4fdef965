"""What every format is asked for, and what it gives back."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from lrcore import _lines
from lrcore.core.errors import InputError
from lrcore.core.labels import shown
from lrcore.core.spans import Spans
from lrcore.core.types import Mask, Offsets
from lrcore.io.labels import Labels, ticks
from lrcore.io.source import TOO_LONG, Block, Source

__all__ = ["Batch", "Chosen", "Column", "Job", "LabelColumns", "Reader", "Request", "checked_lines"]


LabelColumns: TypeAlias = str | int | Sequence[str | int] | None
"""One column, or several of 0 and 1, as a list or as "a,b,c"."""


@dataclass(frozen=True)
class Request:
    """Which parts of each row are wanted."""

    labelled: bool
    text: str | int | None = None
    label: LabelColumns = None
    weight: str | int | None = None
    keep: Sequence[str] = ()
    folders: Sequence[str] | None = None
    """The only class folders to read."""
    skip_faults: bool = False
    records: bool = False
    """Whether formats that have no lines of their own should make some up."""
    trained_on: Mapping[str, str] = field(default_factory=dict)
    """A model's `columns`, which stand in for `text` and `label` in a table that has them."""
    prompt: bool = False
    """Whether rows from a pipe are wanted as they come, even if few then decide the format."""


class Chosen(NamedTuple):
    """The columns of a table that a Request comes to, by index from 0."""

    text: int
    labels: dict[int, str]
    """The label's column and its name or, if there are several, those of 0 and 1."""
    weight: int | None
    keep: list[int]

    def needed(self) -> list[int]:
        return [index for index in (self.text, *self.labels, self.weight) if index is not None]

    def wanted(self) -> list[int]:
        return sorted({*self.needed(), *self.keep})


class Column(NamedTuple):
    """Values to carry from the input to the output."""

    spelt: Spans
    literal: Mask | None = None
    """The rows that are JSON as they are spelt, such as numbers, and not strings."""
    arrow: Any = None
    """The same values with their own type, if they have one."""


@dataclass
class Batch:
    """Consecutive rows of one input. Every array has an entry for every row, even a bad one."""

    path: str
    lines: Offsets
    rows: Spans
    """The text or the features."""
    records: Spans
    """The rows as the input has them."""
    labels: Labels | None = None
    weights: Spans | None = None
    kept: list[Column] = field(default_factory=list)
    blank: Mask | None = None
    """Rows that training skips, and that scoring gives the bias."""
    comments: Mask | None = None
    """Rows that training skips, and that scoring gives NA."""
    faults: dict[int, str] = field(default_factory=dict)
    """Why each bad row is bad. Whatever is left of such a row is valid UTF-8."""
    files: list[str] | None = None
    """The path of each row, where each is a file."""

    @classmethod
    def of_table(
        cls,
        path: str,
        lines: Offsets,
        records: Spans,
        columns: Mapping[int, Column],
        chosen: Chosen,
        blank: Mask | None,
        faults: dict[int, str],
    ) -> "Batch":
        labels = _table_labels(columns, chosen.labels, faults) if chosen.labels else None
        weights = None if chosen.weight is None else columns[chosen.weight].spelt
        kept = [columns[index] for index in chosen.keep]
        texts = columns[chosen.text].spelt
        return cls(path, lines, texts, records, labels, weights, kept, blank, faults=faults)

    def place(self, row: int) -> tuple[str, int | None]:
        return (self.files[row], None) if self.files else (self.path, int(self.lines[row]))

    def error(self, row: int, reason: str) -> InputError:
        return InputError(reason, *self.place(row))

    def raise_first_fault(self) -> None:
        if self.faults:
            row = min(self.faults)
            raise self.error(row, self.faults[row])

    def data_rows(self) -> Offsets:
        """Return the rows that are neither blank nor comments."""
        wanted = np.ones(len(self.lines), np.bool_)
        for skipped in (self.blank, self.comments):
            if skipped is not None:
                wanted &= ~skipped
        return np.flatnonzero(wanted)


def _table_labels(
    columns: Mapping[int, Column], names: dict[int, str], faults: dict[int, str]
) -> Labels:
    if len(names) == 1:
        return _column_labels(columns[next(iter(names))])
    marks = []
    for index, name in names.items():
        ticked, unclear = ticks(columns[index].spelt)
        marks.append(ticked)
        for row in np.flatnonzero(unclear).tolist():
            value = shown(columns[index].spelt.row(row).decode())
            reason = f"{shown(name)} is {value}, but several --label columns must hold 0 or 1"
            faults.setdefault(row, reason)
    return Labels.of_mask(np.column_stack(marks), list(names.values()))


def _column_labels(column: Column) -> Labels:
    """A cell that is a JSON list holds several labels. A string that looks like one does not."""
    of_row, texts = column.spelt.distinct()
    if column.literal is None or not any(text.startswith(("[", "{")) for text in texts):
        return Labels(of_row, texts)
    kinds, of_kind = np.unique(2 * of_row + column.literal, return_inverse=True)
    spellings = [_json_labels(texts[k // 2]) if k % 2 else texts[k // 2] for k in kinds.tolist()]
    return Labels(of_kind.astype(np.int32), spellings)


def _json_labels(text: str) -> str | tuple[str, ...]:
    if not text.startswith("["):
        return text
    items = json.loads(text, parse_int=str, parse_float=str, strict=False)
    return tuple(
        item if isinstance(item, str) else json.dumps(item)
        for item in items
        if item != "" and item is not None
    )


Job: TypeAlias = Callable[[], Batch]
"""Makes a Batch from bytes that were already read. Any thread may run it."""


@dataclass
class Reader:
    """One input, opened in one format."""

    description: str
    syntax: str
    """What `Batch.rows` holds: "text", "pairs" or "svmlight"."""
    labelled: bool
    jobs: Iterator[Job]
    """Does the reading, which must be in order, and leaves the parsing to the jobs."""
    header: bytes = b""
    suffix: str = ".txt"
    """The extension for a file of the header and some of the records."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """The header's names for the "text" and "label" columns, where the request chose them."""
    is_table: bool = False
    format: str | None = None


def checked_lines(source: Source, block: Block, lines: Spans) -> tuple[Spans, dict[int, str]]:
    """Return a block's lines or records with the undecodable ones emptied, and their faults."""
    if block.too_long:
        return lines, {0: TOO_LONG}
    if _lines.all_utf8(block.data):
        return lines, {}
    invalid = _lines.invalid_rows(lines)
    faults = dict.fromkeys(np.flatnonzero(invalid).tolist(), source.undecodable())
    return lines.emptied(invalid), faults
