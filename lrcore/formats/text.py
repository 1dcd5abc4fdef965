"""`+1 the sentence`, `label<TAB>the sentence`, or the sentence alone."""

from dataclasses import replace
from functools import partial

import numpy as np

from lrcore import _lines
from lrcore.core.spans import Spans
from lrcore.formats.base import Batch, Job, Reader, Request
from lrcore.formats.lines import label_style, line_reader, own_columns, sample_lines
from lrcore.formats.source import Source
from lrcore.targets.labels import Labels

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
    batch.labels = Labels(np.zeros(batch.rows.n_rows, np.int32), [label])
    batch.blank = _lines.blank_rows(batch.rows)
    batch.kept = own_columns(batch, request.keep)
    if request.records:
        batch.records = labelled_lines(batch.labels.cells(), b" ", batch.rows)
    return batch


def labelled_lines(labels: Spans, separator: bytes, texts: Spans) -> Spans:
    """Return rows in this format, for input that keeps its labels elsewhere."""
    pairs = zip(labels.to_bytes(), texts.to_bytes(), strict=True)
    return Spans.of_bytes([label + separator + text.replace(b"\n", b" ") for label, text in pairs])
