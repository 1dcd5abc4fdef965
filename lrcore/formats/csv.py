"""CSV and TSV: tables with commas, semicolons, tabs or bars between the cells."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import BinaryIO

import numpy as np

from lrcore._lines import Escape
from lrcore.core.cells import Column
from lrcore.core.errors import InputError
from lrcore.core.spans import Spans
from lrcore.core.types import Mask, Offsets
from lrcore.core.wording import shown
from lrcore.formats.base import Batch, Copy, NewFields, Reader, Request, checked_batch
from lrcore.formats.columns import Sample, name_test
from lrcore.formats.copying import Edit, copy_lines, edited, past
from lrcore.formats.delimited import (
    SINGLE_QUOTES,
    cut_cells,
    has_single_quotes,
    record_blocks,
    row_faults,
)
from lrcore.formats.headers import NO_DELIMITER, ColumnProfiles, Heading, Layout, find_layout
from lrcore.formats.output_columns import TextCells
from lrcore.formats.source import Records, Source
from lrcore.formats.stray_quotes import StrayQuotes
from lrcore.formats.table import OpenTable, Part, PartJob, table_reader
from lrcore.storage.compression import content_suffix

__all__ = ["fits", "has_known_header", "open_reader", "open_table", "spelt_cell"]

_HEADER_LINES = 40
# A quoted cell with a doubled quote or a line break in it: a program wrote this, not a person.
_ESCAPED_CELL = re.compile(rb'\t"[^\t"\n]*(""|\n)')


def _labelled_layout(source: Source) -> Layout:
    return find_layout(source, name_test(Request(labelled=True)), one_column=False)


def _is_regular(heading: Heading) -> bool:
    return len(heading.names) > 1 and heading.regularity >= 0.9


def has_known_header(source: Source) -> bool:
    """Whether a file without a table's extension starts as a table all the same."""
    # Trying each delimiter on lines of prose takes as long as scoring many megabytes of them.
    start = b"\n".join(source.head.split(b"\n", _HEADER_LINES)[:_HEADER_LINES])
    cells = re.split(r"[\t;,|\n]", start.decode(errors="replace"))
    if not any(map(name_test(Request(labelled=True)), cells)):
        return False
    heading = _labelled_layout(source).heading
    if not heading.header or not heading.n_known or not _is_regular(heading):
        return False
    # "Question, is it good" is a sentence, unless many lines like it follow.
    return len(heading.rows) >= 5 or not re.search(rb"[,;] ", heading.header.record)


def fits(source: Source, lines: Sequence[bytes]) -> bool:
    """Whether labelled lines make more sense as a table than as a label and a sentence each."""
    dialect, heading = _labelled_layout(source)
    if not lines or not _is_regular(heading):
        return False
    if heading.n_known:
        return True
    first_words = {line.decode(errors="replace").strip().partition(" ")[0] for line in lines}
    labels = {word.partition("\t")[0] for word in first_words}
    glued = sum(any(mark in label for mark in ',;|"') for label in labels)
    could_be_labels = len(labels) <= max(3, len(lines) // 2) and 2 * glued < len(labels)
    sample = heading.sample(source.name)
    try:
        [label] = sample.choose(Request(labelled=True)).labels
    except InputError:
        return not could_be_labels and len(heading.names) > 2 and len(heading.rows) >= 10
    if dialect.delimiter == "\t":
        escaped = dialect.quoted and bool(_ESCAPED_CELL.search(source.head))
        return (label, len(heading.names)) != (0, 2) or glued == len(labels) or escaped
    # Labels with spaces in them, such as "very good,...", can all start with the same word.
    return not could_be_labels or (len(labels) == 1 and len(set(sample.values[label])) > 1)


def open_reader(source: Source, request: Request, quoted: bool | None = None) -> Reader:
    """`quoted` is whether quotes enclose cells, if the user has said."""
    layout = find_layout(source, name_test(request), not request.labelled, quoted=quoted)
    if quoted is None:
        _refuse_single_quotes(source, layout)
    reader = table_reader(source, request, open_table(source, layout, may_stray=quoted is None))
    if reader.names:
        reader.open_copy = partial(_open_copy, source, layout)
    return reader


def _refuse_single_quotes(source: Source, layout: Layout) -> None:
    (delimiter, _), heading = layout
    if len(heading.rows) > 1 and all(has_single_quotes(r.record, delimiter) for r in heading.rows):
        reason = f"{SINGLE_QUOTES}, or give --format quoted if they are part of the text"
        raise InputError(reason, source.name, heading.rows[0].line)


def open_table(
    source: Source, layout: Layout, blocks: Iterable[Records] | None = None, may_stray: bool = False
) -> OpenTable:
    """Open the source's own records, or some that stand for it."""
    (delimiter, quoted), heading = layout
    blocks = record_blocks(source.blocks(), layout.dialect) if blocks is None else blocks
    strays = StrayQuotes(source, layout) if may_stray and quoted else None
    if strays:
        strays.check_heading(source.head)
    start = _account_for(source, heading)

    def read(wanted: Sequence[int], needed: Sequence[int]) -> Iterator[PartJob]:
        least = max(needed, default=0) + 1
        for records in _without_heading(heading, start, blocks):
            yield partial(_parse, source, records, layout, wanted, least, strays)

    sample = heading.sample(source.name)
    return OpenTable(
        f"csv ({layout.describe()})",
        sample if heading.rows or heading.header else Sample(source.name, [], []),
        read,
        ".tsv" if delimiter == "\t" else ".csv",
        heading.header.record + b"\n" if heading.header else b"",
        is_empty=not heading.rows,
        # Where semicolons part the cells, 1.234 is as likely to be over a thousand.
        decimal_marks=".," if delimiter == ";" else "",
    )


def _account_for(source: Source, heading: Heading) -> int:
    """Say what stands above the header. Return the last line before the data."""
    _require_titles(source, heading)
    for title in heading.titles:
        place = f"on line {title.line}: {shown(title.record.decode(errors='replace'))}"
        source.account.pass_over("{n} title line{s}", 1, place)
    header_line = heading.header.line if heading.header else 0
    start = max([header_line, *(title.line for title in heading.titles)])
    if above := [row.line for row in heading.rows if row.line < header_line]:
        start = above[0] - 1
        what = "read {n} row{s} above the header as data"
        source.account.remark(what, len(above), f"on line {above[0]}")
    return start


def _require_titles(source: Source, heading: Heading) -> None:
    """Refuse lines above the header that nothing sets apart from the rows of a sorted table."""
    if not heading.titles or not heading.header:
        return
    are_full = all(title.n_filled >= max(len(heading.names), 2) for title in heading.titles)
    is_close = heading.header.line - heading.titles[0].line == len(heading.titles)
    if are_full and is_close and not ColumnProfiles(heading.sample(source.name).values).can_tell:
        raise InputError(
            "this line may be a title or a row; remove it, or move it below the header on line "
            f"{heading.header.line}",
            source.name,
            heading.titles[0].line,
        )


def _without_heading(heading: Heading, start: int, blocks: Iterable[Records]) -> Iterator[Records]:
    header_line = heading.header.line if heading.header else 0
    for records in blocks:
        if records.lines[0] <= max(start, header_line):
            records = records.take((records.lines > start) & (records.lines != header_line))
        if len(records.lines):
            yield records


def _parse(
    source: Source,
    records: Records,
    layout: Layout,
    wanted: Sequence[int],
    least: int,
    strays: StrayQuotes | None,
) -> Part:
    (delimiter, _), heading = layout
    batch = checked_batch(source, records)
    [spans] = batch.cells.texts
    cut = cut_cells(records._replace(spans=spans), delimiter, wanted)
    if strays:
        strays.check(records, cut.n_cells)
    batch.faults = row_faults(records, cut, delimiter, len(heading.names), least) | batch.faults
    batch.blank, batch.n_cells = cut.n_used == 0, cut.n_cells
    batch.comments = _headers_again(spans, layout)
    if len(heading.names) > 1:
        batch.comments |= batch.blank
    return Part(batch, dict(zip(wanted, map(Column, cut.columns), strict=True)))


def _headers_again(records: Spans, layout: Layout) -> Mask:
    """Find the header among the records, as in tables that were joined or sorted."""
    (delimiter, _), heading = layout
    again = np.zeros(records.n_rows, np.bool_)
    usual = [delimiter.join(pair).encode() for pair in (("text", "label"), ("label", "text"))]
    headers = [heading.header.record] if heading.header else usual
    # Another export may have quoted the names, or written them in another case.
    plain = {_plain(header, len(heading.names)) for header in headers}
    least, sizes = min(map(len, plain)), records.ends - records.starts
    rows = np.flatnonzero(
        (sizes >= max(least, 1)) & (sizes <= len(headers[0]) + 3 * len(heading.names) + 3)
    )
    firsts = [*b' "\xef', *b"".join(h[:1].lower() + h[:1].upper() for h in plain)]
    rows = rows[np.isin(np.frombuffer(records.data, np.uint8)[records.starts[rows]], firsts)]
    again[rows] = [
        _plain(row, len(heading.names)) in plain for row in records.take(rows).to_bytes()
    ]
    return again


def _plain(record: bytes, width: int) -> bytes:
    record = record.removeprefix(BOM_UTF8)
    return record.translate(None, b' "').lower() if width > 1 else record


def _open_copy(
    source: Source, layout: Layout, file: BinaryIO, fields: NewFields
) -> AbstractContextManager[Copy]:
    (delimiter, _), heading = layout
    if delimiter == NO_DELIMITER:
        delimiter = "\t" if content_suffix(source.path) in (".tsv", ".tab") else ","
    rewritten = partial(_with_fields, layout, delimiter) if fields else None
    if not heading.header:
        return copy_lines(file, source, rewritten)
    names = heading.header.record
    ending = b"\r\n" if names + b"\r\n" in source.head else b"\n"
    if fields and layout.dialect.delimiter == NO_DELIMITER:
        names = _as_first_cell(names, layout, delimiter)
    for path in fields:
        names += f"{delimiter}{spelt_cell('.'.join(path), delimiter)}".encode()
    # Without its byte order mark, a spreadsheet would misread the table.
    return copy_lines(file, source, rewritten, BOM_UTF8 * source.has_bom + names + ending)


def spelt_cell(text: str, delimiter: str) -> str:
    is_plain = not any(mark in text for mark in f'{delimiter}"\r\n')
    return text if is_plain else '"{}"'.format(text.replace('"', '""'))


def _as_first_cell(record: bytes, layout: Layout, delimiter: str) -> bytes:
    """Quote the record of a table of one column, where a delimiter was just a letter."""
    is_quoted = layout.dialect.quoted and record.startswith(b'"') and record.endswith(b'"')
    return record if is_quoted else spelt_cell(record.decode(), delimiter).encode()


def _with_fields(
    layout: Layout, between: str, batch: Batch, rows: Offsets, fields: NewFields
) -> bytes:
    """A row that stops early gets its empty cells, so that each new one is under its name."""
    records, width = batch.records.take(rows), len(layout.heading.names)
    delimiter = between.encode()
    if layout.dialect.delimiter == NO_DELIMITER:
        cells = [_as_first_cell(record, layout, between) for record in records.to_bytes()]
        data, _, ends = records
        endings = Spans(data, ends, past(data, ends, b"\r", 1) + 1)
        lines = Spans.joined([Spans.of_bytes(cells), endings], b"")
        records = lines._replace(ends=lines.ends - (endings.ends - endings.starts))
    n_cells = np.full(len(rows), width) if batch.n_cells is None else batch.n_cells[rows]
    gaps = np.maximum(width - n_cells, 0).astype(np.int64) + 1
    delimiters = Spans(delimiter * (width + 1), np.zeros_like(gaps), gaps)
    # Cells past the last column are empty, so the new ones can go in front of them.
    ends = records.ends.copy()
    for row in np.flatnonzero(n_cells > width).tolist():
        kept = records.row(row).rsplit(delimiter, n_cells[row] - width)[0]
        ends[row] = records.starts[row] + len(kept)
    spell = TextCells(Escape.SHEET if delimiter == b"\t" else Escape.CSV, is_copy=True)
    added = Spans.joined([spell.of(values) for values in fields.values()], delimiter)
    return edited(records, [Edit(ends, ends, Spans.joined([delimiters, added], b""))])
