"""What every format is asked for, and what it gives back."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any, BinaryIO, TypeAlias

import numpy as np

from lrcore import _lines
from lrcore.core.cells import Cells, Column, NumberSample, WrittenNumbers
from lrcore.core.errors import InputError
from lrcore.core.spans import Spans
from lrcore.core.types import Mask, Offsets
from lrcore.formats.source import TOO_LONG, Records, Source

__all__ = [
    "BY_SUFFIX",
    "ZEROED",
    "Batch",
    "ColumnNames",
    "Columns",
    "Copy",
    "Job",
    "NewFields",
    "Reader",
    "Request",
    "checked_batch",
    "is_zeroed",
]


Columns: TypeAlias = str | int | Sequence[str | int] | None
"""One column, or several, as a list or as "a,b,c"."""
ColumnNames: TypeAlias = Mapping[str, Any]
"""A name under "text" and "label", or a list of them under "text", "category" and "number".

Under "passed" are the columns of a folder's first shard that were not chosen there, and so are not
the text of a later one.
"""

BY_SUFFIX = {
    ".csv": "csv",
    ".tsv": "csv",
    ".tab": "csv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".wet": "wet",
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], "xlsx"),
}
"""The format that each extension declares."""
ZEROED = "this line has NUL bytes in place of text, as a crash leaves; get a whole copy"
_SECTOR = 512


@dataclass(frozen=True)
class Request:
    """Which parts of each row are wanted."""

    labelled: bool
    text: Columns = None
    label: Columns = None
    weight: str | int | None = None
    keep: Sequence[str] = ()
    group: str | None = None
    time: str | None = None
    """This and `group` are among `keep`. Neither is taken for the label."""
    folders: Sequence[str] | None = None
    """The only class folders to read."""
    skip_faults: bool = False
    records: bool = False
    """Whether formats that have no lines of their own should make some up."""
    trained_on: ColumnNames = field(default_factory=dict)
    """A model's `columns`, which stand in for `text` and `label` in a table that has them."""
    prompt: bool = False
    """Whether rows from a pipe are wanted as they come, even if few then decide the format."""
    whole: bool = False
    """Whether Parquet should read every column, into `Batch.table`."""
    category: Columns = None
    number: Columns = None
    others: Sequence[ColumnNames] = ()
    """What stands for `trained_on` for each further model that reads other columns."""
    fields: Sequence[str] = ()
    """Fields that rules read. A record without one is a bad row."""
    needs_text: bool = True
    """Without this, a table's text is read only if its column has a usual name."""
    is_number: bool = False
    """Whether the label is a target: a number to predict."""

    @property
    def label_option(self) -> str:
        return "target" if self.is_number else "label"

    @property
    def naming_options(self) -> list[str]:
        """Those that name a column. A target in column 1 may also be a line's first word."""
        label = None if self.is_number and self.label in (1, "1") else self.label
        named = {"text": self.text, self.label_option: label, "weight": self.weight}
        named |= {"category": self.category, "number": self.number}
        return [option for option, columns in named.items() if columns is not None]

    @property
    def names_columns(self) -> bool:
        """Whether only a table will do."""
        return self.is_for_table or bool(self.naming_options)

    @property
    def is_for_table(self) -> bool:
        """Whether it is for a model of several columns, which needs them all."""
        return any("number" in names for names in (self.trained_on, *self.others))

    def for_each_model(self) -> list["Request"]:
        """Beside a model of one text, `text` is not meant for one of several columns."""
        every = [
            replace(self, trained_on=own, others=()) for own in (self.trained_on, *self.others)
        ]
        if all(own.is_for_table for own in every):
            return every
        return [replace(own, text=None) if own.is_for_table else own for own in every]


@dataclass
class Batch:
    """Consecutive rows of one input. Every array has an entry for every row, even a bad one."""

    path: str
    lines: Offsets
    cells: Cells
    records: Spans
    """The rows as the input has them."""
    labels: dict[str, Column] = field(default_factory=dict)
    """One column of labels, or none, or several of 0 and 1 by their names."""
    weights: Spans | None = None
    kept: list[Column] = field(default_factory=list)
    blank: Mask | None = None
    """Rows that training skips, and that scoring gives the bias."""
    comments: Mask | None = None
    """Rows that training skips, and that scoring gives NA: comments, and in a table repeated
    headers and empty rows."""
    faults: dict[int, str] = field(default_factory=dict)
    """Why each bad row is bad. Whatever is left of such a row is valid UTF-8."""
    files: list[str] | None = None
    """The path of each row, where each is a file."""
    n_cells: Offsets | None = None
    """How many cells each record of a delimited table has."""
    table: Any = None
    """The rows of Parquet as an Arrow record batch, or the columns of a WET file's."""
    other_cells: Sequence[Cells] = ()
    """For each of `Request.others`. Where there are no columns to choose, `cells` serves all."""
    fields: dict[str, WrittenNumbers] = field(default_factory=dict)
    """Those of `Request.fields` that the input has. Each may hold numbers, or any other values."""
    target_sample: NumberSample = NumberSample(())  # noqa: RUF009
    """What shows how the input writes its `labels`, if they are targets."""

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
        return np.flatnonzero(~(self.is_blank() | self.is_comment()))

    def add_faults(self, faults: Mapping[int, str]) -> None:
        """Add why rows are bad. A row keeps its first fault, and a comment has none."""
        is_comment = self.is_comment()
        self.faults = {row: why for row, why in faults.items() if not is_comment[row]} | self.faults

    def is_comment(self) -> Mask:
        return np.zeros(len(self.lines), np.bool_) if self.comments is None else self.comments

    def is_blank(self) -> Mask:
        return np.zeros(len(self.lines), np.bool_) if self.blank is None else self.blank


Job: TypeAlias = Callable[[], Batch]
"""Makes a Batch from bytes that were already read. Any thread may run it."""
NewFields: TypeAlias = Mapping[tuple[str, ...], Any]
"""An OutputColumn for each field that is added to some rows, by the keys that lead to it."""
Copy: TypeAlias = Callable[[Batch, Offsets, NewFields], None]
"""Writes the given rows of a batch, with their new fields."""


@dataclass
class Reader:
    """One input, opened in one format."""

    description: str
    labelled: bool
    jobs: Iterator[Job]
    """Does the reading, which must be in order, and leaves the parsing to the jobs."""
    header: bytes = b""
    suffix: str = ".txt"
    """The extension for a file of the header and some of the records."""
    columns: ColumnNames = field(default_factory=dict)
    """The names of the columns that are read, if there is a header or there are several."""
    names: Sequence[str] = ()
    """The names of all of a table's columns."""
    format: str | None = None
    unused: Sequence[str] = ()
    """The names of the columns that nothing reads."""
    open_copy: Callable[[BinaryIO, NewFields], AbstractContextManager[Copy]] | None = None
    """Starts a file for some of the rows, given the new fields of none of them."""
    fields: Sequence[str] = ()
    """The fields that the first rows are seen to have: `names`, inner ones and any of a request."""

    @property
    def settled(self) -> ColumnNames:
        """What the first shard of a folder decides for the others."""
        return {**self.columns, "passed": list(self.unused)}


def checked_batch(source: Source, records: Records) -> Batch:
    """Start a batch whose one text is the whole record. That is empty if it is no valid text."""
    block, spans, lines, _ = records
    faults = {0: TOO_LONG} if block.too_long else {}
    if not _lines.all_utf8(block.data):
        invalid = np.flatnonzero(_lines.invalid_rows(spans)).tolist()
        faults |= dict.fromkeys(invalid, source.undecodable())
    if _may_be_zeroed(spans) and b"\0" in block.data:
        zeroed = (row for row, line in enumerate(spans.to_bytes()) if is_zeroed(line))
        faults |= dict.fromkeys(zeroed, ZEROED)
    texts = spans.emptied(list(faults)) if faults else spans
    return Batch(source.name, lines, Cells([texts]), spans, faults=faults)


def _may_be_zeroed(lines: Spans) -> bool:
    """Look only at each line's first byte and at one byte of every sector, which is quicker."""
    letters = np.frombuffer(lines.data or b" ", np.uint8)
    firsts = letters.take(lines.starts, mode="clip")
    return not letters[::_SECTOR].all() or bool((firsts <= ord(" ")).any())


def is_zeroed(line: bytes) -> bool:
    """A text may hold a stray NUL, but not a whole sector of them."""
    return b"\0" in line and (not line.strip(b"\0 \t\r") or bytes(_SECTOR) in line)
