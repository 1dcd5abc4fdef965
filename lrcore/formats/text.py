"""`+1 the sentence`, `label<TAB>the sentence`, or the sentence alone."""

from dataclasses import replace
from functools import partial

from lrcore import _lines
from lrcore.core.cells import Column
from lrcore.core.spans import Spans
from lrcore.formats.base import Batch, Job, Reader, Request
from lrcore.formats.lines import label_style, line_reader, own_columns, sample_lines
from lrcore.formats.source import Source

__all__ = ["labelled_lines", "open_one_class", "open_reader"]


def open_reader(source: Source, request: Request) -> Reader:
    style = label_style(sample_lines(source)) if request.labelled else None
    return line_reader(source, request, "text", "text", style)


def open_one_class(source: Source, request: Request, label: str) -> Reader:
    """Open a file of unlabelled sentences that all belong to one class."""
    reader = line_reader(source, request, f"text of the class {label}", "text", None)
    jobs = (partial(_with_label, job, label, request) for job in reader.jobs)
    return replace(reader, labelled=True, jobs=jobs)


def _with_label(job: Job, label: str, request: Request) -> Batch:
    batch = job()
    (texts,), labels = batch.cells.texts, Spans.repeated(label, batch.cells.n_rows)
    batch.labels, batch.blank = {"label": Column(labels)}, _lines.blank_rows(texts)
    batch.kept = own_columns(batch, request.keep)
    if request.records:
        batch.records = labelled_lines(labels, b" ", texts)
    return batch


def labelled_lines(labels: Spans, separator: bytes, texts: Spans) -> Spans:
    """Return rows in this format, for input that keeps its labels elsewhere."""
    pairs = zip(labels.to_bytes(), texts.to_bytes(), strict=True)
    return Spans.of_bytes([label + separator + text.replace(b"\n", b" ") for label, text in pairs])
