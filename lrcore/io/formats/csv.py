"""CSV and TSV: tables with commas, semicolons, tabs or bars between the cells."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from lrcore import _lines
from lrcore.core.errors import InputError
from lrcore.core.spans import Spans
from lrcore.core.types import Mask
from lrcore.io.formats.base import Batch, Chosen, Column, Job, Reader, Request
from lrcore.io.formats.delimited import Records, read_cells, record_blocks
from lrcore.io.formats.headers import Sample, name_test
from lrcore.io.formats.layout import Layout, find_layout
from lrcore.io.source import Source

__all__ = ["data_records", "fits", "has_known_header", "open_reader", "repeated_headers"]

# A quoted cell with a doubled quote or a line break in it: a program wrote this, not a person.
_ESCAPED_CELL = re.compile(rb'\t"[^\t"\n]*(""|\n)')


def has_known_header(source: Source) -> bool:
    """Whether a file without a table's extension starts as a table all the same."""
    layout = find_layout(source, name_test(Request(labelled=True)), one_column=False)
    return len(layout.names) > 1 and layout.n_known > 0 and layout.regularity >= 0.9


def fits(source: Source, sample: Sequence[bytes]) -> bool:
    """Whether labelled lines make more sense as a table than as a label and a sentence each."""
    if not sample:
        return False
    if has_known_header(source):
        return True
    request = Request(labelled=True)
    layout = find_layout(source, name_test(request), one_column=False)
    if len(layout.names) < 2 or layout.regularity < 0.9:
        return False
    first_words = {line.decode(errors="replace").strip().partition(" ")[0] for line in sample}
    labels = {word.partition("\t")[0] for word in first_words}
    glued = sum(any(mark in label for mark in ',;|"') for label in labels)
    could_be_labels = len(labels) <= max(3, len(sample) // 2) and 2 * glued < len(labels)
    try:
        chosen = _sample(source, layout).choose(request)
    except InputError:
        return not could_be_labels and len(layout.names) > 2 and len(layout.rows) >= 10
    if layout.dialect.delimiter == "\t":
        escaped = layout.dialect.quoted and bool(_ESCAPED_CELL.search(source.head))
        return (*chosen.labels, len(layout.names)) != (0, 2) or glued == len(labels) or escaped
    # Labels with spaces in them, such as "very good,...", can all start with the same word.
    classes = set(layout.values()[min(chosen.labels)])
    return not could_be_labels or (len(labels) == 1 and len(classes) > 1)


def _sample(source: Source, layout: Layout) -> Sample:
    return Sample(source.name, layout.names, layout.values(), bool(layout.header))


def open_reader(source: Source, request: Request) -> Reader:
    if not source.head.strip():
        return Reader("an empty table", "text", request.labelled, iter(()))
    layout = find_layout(source, name_test(request), one_column=not request.labelled)
    sample = _sample(source, layout)
    chosen = sample.choose(request)
    jobs: Iterator[Job] = (
        partial(_parse, source, records, layout, chosen) for records in data_records(source, layout)
    )
    suffix = ".tsv" if layout.dialect.delimiter == "\t" else ".csv"
    header = layout.header and layout.header + b"\n"
    return sample.reader(f"csv ({layout.describe()})", request, chosen, jobs, suffix, header)


def data_records(source: Source, layout: Layout) -> Iterator[Records]:
    """Yield the records below the header."""
    for records in record_blocks(source.blocks(), layout.dialect):
        if records.lines[-1] > layout.header_line:
            yield records.after(layout.header_line)


def _parse(source: Source, records: Records, layout: Layout, chosen: Chosen) -> Batch:
    least = max(chosen.needed()) + 1
    cells, faults = read_cells(
        source, records, layout.dialect, len(layout.names), chosen.wanted(), least
    )
    columns = {index: Column(spans) for index, spans in cells.items()}
    blank = _lines.blank_rows(records.spans, f'{layout.dialect.delimiter}"'.encode())
    batch = Batch.of_table(
        source.name, records.lines, records.spans, columns, chosen, blank, faults
    )
    batch.comments = repeated_headers(records.spans, layout.header)
    return batch


def repeated_headers(records: Spans, header: bytes) -> Mask:
    """Find the header among the records, as in tables that were joined with `cat`."""
    repeated = np.zeros(records.n_rows, np.bool_)
    if header:
        sizes = records.ends - records.starts
        for spelling in (header, b"\xef\xbb\xbf" + header):
            rows = np.flatnonzero(sizes == len(spelling))
            repeated[rows] = [record == spelling for record in records.take(rows).to_bytes()]
    return repeated
