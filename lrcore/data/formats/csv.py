"""CSV and TSV: tables with commas, semicolons, tabs or bars between the cells."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from lrcore import _lines
from lrcore._types import Mask
from lrcore.data.formats.base import Batch, Chosen, Column, Job, Reader, Request
from lrcore.data.formats.delimited import Records, read_cells, record_blocks
from lrcore.data.formats.headers import Sample, name_test
from lrcore.data.formats.layout import Layout, find_layout
from lrcore.data.source import Source
from lrcore.data.spans import Spans
from lrcore.errors import InputError

__all__ = ["data_records", "fits", "has_known_header", "open_reader", "repeated_headers"]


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
    first_words = {line.split()[0] for line in sample}
    glued = sum(any(byte in word for byte in b',;|"') for word in first_words)
    if len(first_words) <= max(3, len(sample) // 2) and 2 * glued < len(first_words):
        return _label_comes_last(sample)
    request = Request(labelled=True)
    layout = find_layout(source, name_test(request), one_column=False)
    with suppress(InputError):
        _sample(source, layout).choose(request)
        return layout.regularity >= 0.9
    return len(layout.names) > 2 and layout.regularity == 1 and len(layout.rows) >= 10


def _label_comes_last(sample: Sequence[bytes]) -> bool:
    """Recognise `sentence<TAB>label`, even where many sentences start with the same word."""
    rows = [line.strip().split(b"\t") for line in sample]
    if any(len(cells) != 2 for cells in rows):
        return False
    before, after = ({cells[index] for cells in rows} for index in (0, 1))
    return len(before) > len(after) and all(len(cell.split()) == 1 for cell in after)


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
    return Reader(
        f"csv ({layout.describe()}), {sample.describe(chosen)}",
        "text",
        chosen.label is not None,
        jobs,
        layout.header and layout.header + b"\n",
        ".tsv" if layout.dialect.delimiter == "\t" else ".csv",
    )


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
