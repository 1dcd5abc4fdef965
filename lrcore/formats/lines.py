"""What the formats with one row a line have in common."""

import json
import re
from collections.abc import Sequence
from functools import partial

import numpy as np

from lrcore import _lines
from lrcore._lines import LabelStyle, RowKind
from lrcore.core.cells import Cells, Column
from lrcore.core.errors import UsageError
from lrcore.core.spans import Spans
from lrcore.core.wording import listed, shown
from lrcore.formats.base import Batch, Reader, Request, checked_batch
from lrcore.formats.source import Block, Records, Source

__all__ = [
    "NUMBER",
    "OWN_COLUMNS",
    "SAMPLE_ROWS",
    "label_style",
    "line_reader",
    "own_columns",
    "require_no_columns",
    "sample_lines",
]

SAMPLE_ROWS = 100
OWN_COLUMNS = ("text", "label", "line", "file")
NUMBER = re.compile(rb"[+-]?(?:[\d.,]*\d[.]?(?:e[+-]?\d+)?|nan|inf(?:inity)?)", re.IGNORECASE)
"""Looser than the parsers, so that a feature file with bad values is still known for one."""
_MARKED = re.compile("(?<![^\0- \xa0\u3000\ufeff])__label__([^\0- \xa0\u3000]*)")


def sample_lines(source: Source) -> list[bytes]:
    """Return the first lines that are not blank."""
    lines = Spans.of_lines(source.head)
    return lines.take(np.flatnonzero(~_lines.blank_rows(lines))[:SAMPLE_ROWS]).to_bytes()


def label_style(sample: Sequence[bytes]) -> LabelStyle:
    """Choose between `label words` and `label<TAB>words`, where the label may hold spaces."""
    split = [line.strip().split(b"\t")[0].split() for line in sample if b"\t" in line.strip()]
    if not split or 2 * len(split) < len(sample):
        return LabelStyle.FIRST_WORD
    n_labels = len({tuple(words) for words in split})
    as_few = n_labels <= max(len(split) // 2, len({words[0] for words in split}))
    short = all(len(words) <= 3 and not NUMBER.fullmatch(words[0]) for words in split)
    return LabelStyle.BEFORE_TAB if as_few or short else LabelStyle.FIRST_WORD


def require_no_columns(source: Source, request: Request, name: str) -> None:
    """Refuse the options that name a table's columns."""
    if request.is_for_table:
        raise UsageError(f"this model reads a table's columns, but {source.name} is read as {name}")
    for option in request.naming_options:
        raise UsageError(
            f"--{option} names a column, but {source.name} is read as {name}, not as a table"
        )
    for column in request.keep:
        if column not in OWN_COLUMNS:
            raise UsageError(
                f"cannot keep {shown(column)}: {source.name} is read as {name}, which has only "
                f"{listed(OWN_COLUMNS)}; for a table, give --format csv"
            )


def line_reader(
    source: Source, request: Request, name: str, syntax: str, style: LabelStyle | None
) -> Reader:
    """Open a source whose lines have labels in the given style, or none."""
    require_no_columns(source, request, name)
    jobs = (
        partial(_parse, source, block, syntax, style, request.keep) for block in source.blocks()
    )
    return Reader(name, style is not None, jobs)


def _parse(
    source: Source, block: Block, syntax: str, style: LabelStyle | None, keep: Sequence[str]
) -> Batch:
    batch = checked_batch(source, Records.of_lines(block))
    [lines] = batch.cells.texts
    batch.cells = Cells([lines], syntax=syntax)
    if style is not None:
        bounds, kinds = _lines.cut_labels(lines, style)
        labels, rows = Spans(lines.data, *bounds[:2]), Spans(lines.data, *bounds[2:])
        if (scattered := np.flatnonzero(kinds == RowKind.SCATTERED_LABELS)).size:
            texts = [_MARKED.sub(" ", text) for text in rows.take(scattered).to_texts()]
            rows = rows.replaced(scattered, Spans.of(texts))
        batch.cells = Cells([rows], syntax=syntax)
        batch.labels = {
            "label": _marked(labels) if style == LabelStyle.FASTTEXT else Column(labels)
        }
        batch.blank = kinds == RowKind.BLANK
        batch.comments = kinds == RowKind.COMMENT
    batch.kept = own_columns(batch, keep)
    return batch


def _marked(words: Spans) -> Column:
    """Return the labels among some words. Those of a row that has several are a JSON list."""
    of_row, texts = words.distinct()
    lists = [list(dict.fromkeys(filter(None, _MARKED.findall(text)))) for text in texts]
    cells = Spans.of(json.dumps(own) if own[1:] else "".join(own) for own in lists)
    return Column(cells.take(of_row), np.array([len(own) > 1 for own in lists], np.bool_)[of_row])


def own_columns(batch: Batch, names: Sequence[str]) -> list[Column]:
    """Return some of OWN_COLUMNS, which stand in for a table's where the input has none."""
    return [_own_column(batch, name) for name in names]


def _own_column(batch: Batch, name: str) -> Column:
    n_rows = len(batch.lines)
    if name == "line":
        spelt = Spans.of_numbers(batch.lines.astype(np.float64), digits=0)
        return Column(spelt, np.ones(n_rows, np.bool_), batch.lines)
    if name == "file":
        return Column(Spans.of(batch.files) if batch.files else Spans.repeated(batch.path, n_rows))
    if name == "label":
        return _with_commas(batch.labels.get("label") or Column(Spans.repeated("", n_rows)))
    return Column(batch.cells.texts[0])


def _with_commas(labels: Column) -> Column:
    if labels.literal is None:
        return labels
    rows = np.flatnonzero(labels.literal)
    lists = (",".join(json.loads(cell)) for cell in labels.cells.take(rows).to_bytes())
    return Column(labels.cells.replaced(rows, Spans.of(lists)))
