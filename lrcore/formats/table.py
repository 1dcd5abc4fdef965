"""What all formats with columns have in common: a table is opened, and some columns are read."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from lrcore.core.cells import KINDS, Cells, Column, NumberSample, WrittenNumbers
from lrcore.core.errors import InputError
from lrcore.core.spans import Spans
from lrcore.core.types import Mask
from lrcore.core.wording import shown
from lrcore.formats.base import Batch, Job, Reader, Request
from lrcore.formats.columns import Chosen, Sample
from lrcore.formats.source import BLOCK_SIZE, Source

__all__ = ["OpenTable", "Part", "PartJob", "first_texts", "lacks", "table_reader"]

_NO_TEXT = "this record lacks the text field {}; add it, even null, or name another with --text"


class Part(NamedTuple):
    """Consecutive rows: all that is known of them, and the wanted columns by index."""

    batch: Batch
    columns: dict[int, Column]
    absent: Mapping[int, Mask] = {}
    """For each column, the records that do not have it."""


PartJob: TypeAlias = Callable[[], Part]


@dataclass
class OpenTable:
    description: str
    sample: Sample
    read: Callable[[Sequence[int], Sequence[int]], Iterator[PartJob]]
    """Takes the wanted columns in rising order, and those of them that every row needs."""
    suffix: str
    header: bytes = b""
    format: str | None = None
    is_empty: bool = field(kw_only=True, default=False)
    decimal_marks: str = field(kw_only=True, default="")
    """Those that its numbers are likely to have, where their own cells do not show it."""


def first_texts(cells: Spans) -> list[str]:
    """Return the start of each cell that is not empty, for a Sample."""
    data, starts, ends = cells
    return [*filter(None, Spans(data, starts, np.minimum(ends, starts + BLOCK_SIZE)).to_texts())]


def table_reader(source: Source, request: Request, table: OpenTable) -> Reader:
    """Choose the columns, and state them."""
    own = table.sample
    given = {name: value for name, value in source.partition.items() if name not in own.names}
    n_rows = max(map(len, own.values), default=1)
    values = [*own.values, *([value] * n_rows for value in given.values())]
    sample = replace(own, names=[*own.names, *given], values=values)
    try:
        chosen, *others = map(sample.choose, request.for_each_model())
    except InputError:
        # With no rows there are no values to tell the columns by, and nothing to lose.
        if table.is_empty and not (own.names and request.names_columns):
            return Reader("an empty table", request.labelled, iter(()))
        raise
    fields = {name: at for name in request.fields if (at := sample.field(name)) is not None}
    constants = dict(enumerate(given.values(), len(own.names)))
    further = {*fields.values(), *(index for other in others for index in other.cells)}
    wanted, needed = (sorted({*some, *further} - {*constants}) for some in chosen.indices())
    numbers = {
        index: NumberSample(tuple(sample.values[index]), table.decimal_marks)
        for index in (*chosen.numbers, *further, *chosen.labels[: request.is_number])
    }
    reading = _Reading(sample.names, [chosen, *others], fields, numbers, constants)
    jobs: Iterator[Job] = (
        partial(reading.batch, job, request.needs_text) for job in table.read(wanted, needed)
    )
    roles = zip((*KINDS, request.label_option, "weight"), chosen, strict=False)
    names = {role: [sample.names[index] for index in some] for role, some in roles if some}
    spell = shown if sample.has_header else "column {}".format
    facts = [table.description]
    facts += (f"{role} in {' and '.join(map(spell, some))}" for role, some in names.items())
    found = dict(chosen.names(sample.names) if chosen.cells else {})
    if not own.has_header and len(found) == 1:
        found = {}
    if own.has_header and chosen.labels:
        found["label"] = ",".join(names[request.label_option])
    seen = (name for index, name in enumerate(sample.names) if index not in own.unseen)
    return Reader(
        ", ".join(facts),
        bool(chosen.labels),
        jobs,
        table.header,
        table.suffix,
        found,
        own.names,
        table.format,
        sample.unused(chosen) if own.has_header else (),
        fields=[
            *dict.fromkeys([*seen, *own.inner, *(n for n in fields if fields[n] not in own.unseen)])
        ],
    )


class _Reading(NamedTuple):
    """How the columns of a table make a Batch."""

    names: Sequence[str]
    chosen: Sequence[Chosen]
    """For each model. The first also has the labels and all else that was asked for."""
    fields: dict[str, int]
    numbers: dict[int, NumberSample]
    constants: dict[int, str]

    def batch(self, job: PartJob, needs_text: bool) -> Batch:
        (batch, columns, absent), first = job(), self.chosen[0]
        columns |= {i: _constant(value, len(batch.lines)) for i, value in self.constants.items()}

        def written(index: int) -> WrittenNumbers:
            return columns[index].as_numbers(self.numbers[index], batch.path)

        def cells(chosen: Chosen) -> Cells:
            texts, categories = ([columns[index].cells for index in own] for own in chosen[:2])
            return Cells(texts, categories, list(map(written, chosen.numbers)))

        for chosen in self.chosen if needs_text else ():
            self._check(Part(batch, columns, absent), chosen)
        for name, index in self.fields.items():
            batch.fields[name] = written(index)
            if index in absent:
                batch.add_faults(dict.fromkeys(np.flatnonzero(absent[index]).tolist(), lacks(name)))
        if first.cells:
            batch.cells, *batch.other_cells = map(cells, self.chosen)
        batch.labels = {self.names[index]: columns[index] for index in first.labels}
        for index in self.numbers.keys() & first.labels:
            batch.target_sample = self.numbers[index]
        batch.kept = [columns[index] for index in first.keep]
        batch.weights = columns[first.weights[0]].cells if first.weights else None
        return batch

    def _check(self, part: Part, chosen: Chosen) -> None:
        batch, columns, absent = part
        for index in (*chosen.cells, *chosen.weights):
            reason = f"{shown(self.names[index])} must be one string or number in each row"
            batch.add_faults(dict.fromkeys(_nested_rows(columns[index]), reason))
        # Such a record would be scored, and could pass a filter, with nothing of it read.
        if chosen.texts and all(index in absent for index in chosen.texts):
            lacking = np.logical_and.reduce([absent[index] for index in chosen.texts])
            reason = _NO_TEXT.format(shown(self.names[chosen.texts[0]]))
            batch.add_faults(dict.fromkeys(np.flatnonzero(lacking).tolist(), reason))


def lacks(field: str) -> str:
    """Word the fault of a row that a rule cannot judge."""
    return f"this row lacks the field {shown(field)}; give it one, or add --on-error skip"


def _constant(value: str, n_rows: int) -> Column:
    is_literal = not value or (value.isascii() and value.isdigit() and str(int(value)) == value)
    return Column(Spans.repeated(value, n_rows), np.full(n_rows, is_literal))


def _nested_rows(column: Column) -> list[int]:
    """Return the rows that hold a JSON list or object."""
    if column.literal is None:
        return []
    data, starts, ends = column.cells
    rows = np.flatnonzero(column.literal & (ends > starts))
    firsts = np.frombuffer(data, np.uint8)[starts[rows]]
    nested: list[int] = rows[(firsts == ord("[")) | (firsts == ord("{"))].tolist()
    return nested
