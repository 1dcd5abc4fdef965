"""What all formats with columns have in common: a table is opened, and some columns are read."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from lrcore.core.errors import InputError
from lrcore.core.spans import Spans
from lrcore.core.types import Mask
from lrcore.core.wording import shown
from lrcore.formats.base import Batch, Column, Job, Reader, Request
from lrcore.formats.headers import Sample
from lrcore.formats.joining import Joiner
from lrcore.formats.source import Source
from lrcore.schema.fields import KINDS
from lrcore.targets.labels import Labels, ticks

__all__ = ["OpenTable", "Part", "PartJob", "table_reader"]


class Part(NamedTuple):
    """Consecutive rows: all that is known of them, and the wanted columns by index."""

    batch: Batch
    columns: dict[int, Column]
    absent: Mapping[int, Mask] = {}
    """For each column, the JSON records that do not have it."""


PartJob: TypeAlias = Callable[[], Part]


@dataclass
class OpenTable:
    description: str
    sample: Sample
    read: Callable[[Sequence[int], Sequence[int]], Iterator[PartJob]]
    """Takes the wanted columns in rising order, and those of them that every row needs."""
    suffix: str
    header: bytes = b""
    delimiter: str | None = None
    format: str | None = None
    is_empty: bool = field(kw_only=True, default=False)


def table_reader(source: Source, request: Request, table: OpenTable) -> Reader:
    """Choose the columns, and state them."""
    own = table.sample
    given = {name: value for name, value in source.partition.items() if name not in own.names}
    n_rows = max(map(len, own.values), default=1)
    values = [*own.values, *([value] * n_rows for value in given.values())]
    sample = replace(own, names=[*own.names, *given], values=values)
    try:
        chosen = sample.choose(request)
    except InputError:
        # With no rows there are no values to tell the columns by, and nothing to lose.
        if table.is_empty and not (own.names and request.names_columns):
            return Reader("an empty table", "text", request.labelled, iter(()))
        raise
    constants = dict(enumerate(given.values(), len(own.names)))
    wanted, needed = ([i for i in some if i not in constants] for some in chosen.indices())
    joiner = Joiner.of(sample, chosen, table.delimiter)
    jobs: Iterator[Job] = (
        partial(_batch, job, sample.names, joiner, constants) for job in table.read(wanted, needed)
    )
    roles = zip((*KINDS, "label", "weight"), chosen, strict=False)
    names = {role: [sample.names[index] for index in some] for role, some in roles if some}
    spell = shown if sample.has_header else "column {}".format
    facts = [table.description]
    facts += (f"{role} in {' and '.join(map(spell, some))}" for role, some in names.items())
    found = dict(joiner.columns) if own.has_header or joiner.fields else {}
    if own.has_header and chosen.labels:
        found["label"] = ",".join(names["label"])
    return Reader(
        ", ".join(facts),
        "text",
        bool(chosen.labels),
        jobs,
        table.header,
        table.suffix,
        found,
        own.names,
        table.delimiter,
        table.format,
        joiner.fields,
        sample.unused(chosen) if own.has_header else (),
    )


def _batch(job: PartJob, names: Sequence[str], joiner: Joiner, constants: dict[int, str]) -> Batch:
    (batch, columns, absent), chosen = job(), joiner.chosen
    columns |= {index: _constant(value, len(batch.lines)) for index, value in constants.items()}
    for index in chosen.indices()[1]:
        is_list = chosen.labels == [index]
        for row in _nested_rows(columns[index], b"{" if is_list else b"[{"):
            allowed = "a string, a number or a list of them" if is_list else "one string or number"
            batch.faults.setdefault(row, f"{shown(names[index])} must be {allowed} in each row")
    batch.rows, faults = joiner({index: columns[index].cells for index in chosen.cells})
    for row, fault in faults.items():
        if batch.comments is None or not batch.comments[row]:
            batch.faults.setdefault(row, fault)
    batch.textless = None if joiner.fields else absent.get(chosen.texts[0])
    batch.kept = [columns[index] for index in chosen.keep]
    if chosen.weights:
        batch.weights = columns[chosen.weights[0]].cells
    if len(chosen.labels) == 1:
        batch.labels = _labels(columns[chosen.labels[0]])
    elif chosen.labels:
        batch.labels = _ticked({names[i]: columns[i].cells for i in chosen.labels}, batch)
    return batch


def _constant(value: str, n_rows: int) -> Column:
    is_literal = not value or (value.isascii() and value.isdigit() and str(int(value)) == value)
    return Column(Spans.repeated(value, n_rows), np.full(n_rows, is_literal))


def _nested_rows(column: Column, openings: bytes) -> list[int]:
    """Return the rows that hold a JSON list or object."""
    if column.literal is None:
        return []
    data, starts, ends = column.cells
    rows = np.flatnonzero(column.literal & (ends > starts))
    nested: list[int] = rows[
        np.isin(np.frombuffer(data, np.uint8)[starts[rows]], [*openings])
    ].tolist()
    return nested


def _labels(column: Column) -> Labels:
    """A JSON list holds several labels. A string that only looks like one does not."""
    of_row, texts = column.cells.distinct()
    if column.literal is None or not any(text.startswith("[") for text in texts):
        return Labels(of_row, texts)
    kinds, of_kind = np.unique(2 * of_row + column.literal, return_inverse=True)
    spellings = [_json_labels(texts[k // 2]) if k % 2 else texts[k // 2] for k in kinds.tolist()]
    return Labels(of_kind.astype(np.int32), spellings)


def _json_labels(text: str) -> str | tuple[str, ...]:
    if not text.startswith("["):
        return text
    items = json.loads(text, parse_int=str, parse_float=str, strict=False)
    present = (item for item in items if item not in ("", None))
    return tuple(item if isinstance(item, str) else json.dumps(item) for item in present)


def _ticked(columns: dict[str, Spans], batch: Batch) -> Labels:
    marks = []
    for name, cells in columns.items():
        ticked, unclear = ticks(cells)
        marks.append(ticked)
        if batch.comments is not None:
            unclear &= ~batch.comments
        for row in np.flatnonzero(unclear).tolist():
            found = f"{shown(name)} is {shown(cells.row(row).decode())}"
            batch.faults.setdefault(row, f"{found}, but several --label columns must hold 0 or 1")
    return Labels.of_mask(np.column_stack(marks), list(columns))
