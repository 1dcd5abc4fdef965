"""Writes a Dataset as a `pairs` or `svmlight` file."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from lrcore.core.errors import InputError
from lrcore.core.matrix import Matrix, row_blocks
from lrcore.core.notes import note
from lrcore.core.spans import CELLS_AT_ONCE, Spans, joined_rows
from lrcore.core.types import Ids, Label, Offsets, PathLike
from lrcore.data.dataset import Dataset
from lrcore.storage.stdout import open_bytes
from lrcore.targets.labels import Labels
from lrcore.targets.names import class_names
from lrcore.targets.task import one_label_task

__all__ = ["write_features"]

_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


def write_features(
    data: Dataset,
    path: PathLike | None,
    format: Literal["pairs", "svmlight"] = "pairs",
    presence: bool = False,
) -> None:
    """Write each row's label and features, to standard output if there is no path."""
    if data.task.is_number:  # each is written as a class that is named by it would be
        of_row, targets, _ = data.task.decode(data.codes)
        data = replace(data, codes=of_row, task=one_label_task(targets))
    matrix = (data.matrix.presence() if presence else data.matrix).loaded()
    names = data.vocabulary.spans()
    several = data.task.is_multi_label
    if format == "svmlight":
        labels = _numeric_labels(data.classes, several)
        names, ranks = _svmlight_ids(data, names)
    else:
        labels, ranks = _one_word_labels(data.classes, several), None
    codes = data.codes
    if several:
        codes, labels = _label_lists(data, labels, format)
    words = names.followed_by(Spans.of(labels))
    n_blocks = 1 + len(matrix.indices) // CELLS_AT_ONCE
    with open_bytes(path) as write:
        for first, last in row_blocks(matrix.indptr, n_blocks):
            rows = matrix.take(slice(first, last))
            label_words = codes[first:last].astype(np.int64) + names.n_rows
            if ranks is None:
                write(_feature_lines(rows, label_words, words, b" "))
            else:
                write(_feature_lines(_sorted(rows, ranks), label_words, words, b":"))


def _feature_lines(rows: Matrix, label_words: Offsets, words: Spans, link: bytes) -> bytes:
    """Spell the rows as one run of items: a line end and a label, or a blank, name and value."""
    row_starts = rows.indptr[:-1]
    is_label = np.insert(np.zeros(len(rows.indices), np.bool_), row_starts, True)
    items = np.insert(rows.indices.astype(np.int64), row_starts, label_words)
    values = np.ones(len(items)) if rows.values is None else np.insert(rows.values, row_starts, 0)
    kinds = is_label.astype(np.int32)
    columns = [
        Spans.of_bytes([b" ", b"\n"]).take(kinds),
        words.take(items),
        Spans.of_bytes([link, b""]).take(kinds),
        Spans.of_numbers(values).emptied(is_label),
    ]
    return joined_rows(columns, b"", end=b"")[1:] + b"\n"


def _label_lists(data: Dataset, labels: list[str], format: str) -> tuple[Ids, list[str]]:
    """Return each row's index into the ways in which rows start, such as `a,b`."""
    note("commas join a row's labels; read them with --multi-label")
    lists = Labels.of_mask(data.codes, labels)
    words = [",".join(each) for each in lists.spellings]
    if format == "pairs":  # its first word is always the label
        return lists.of_row, [word or "," for word in words]
    # A row with neither labels nor features would be a blank line, which readers pass over.
    bare = ~data.codes.any(axis=1) & (np.diff(data.matrix.indptr) == 0)
    return np.where(bare, len(words), lists.of_row), [*words, " 1:0"]


def _one_word_labels(classes: Sequence[Label], several: bool) -> list[str]:
    labels = ["_".join(label.split()) for label in class_names(classes)]
    labels = [label.replace(",", "_") for label in labels] if several else labels
    if len(set(labels)) < len(labels):
        raise InputError("two labels are the same once their blanks become _; rename one")
    return labels


def _numeric_labels(classes: Sequence[Label], several: bool) -> list[str]:
    labels = class_names(classes)
    if all(map(_NUMBER.fullmatch, labels)):
        return labels
    signed = len(labels) == 2 and not several
    numbers = ["-1", "+1"] if signed else [str(code) for code in range(len(labels))]
    meanings = ", ".join(map("{} = {}".format, numbers, labels))
    note(f"svmlight labels are numbers: {meanings}")
    return numbers


def _svmlight_ids(data: Dataset, names: Spans) -> tuple[Spans, Ids]:
    """Return each column's id and its rank among them. Names that are ids already are kept."""
    columns = np.arange(names.n_rows, dtype=np.int32)
    if data.schema.from_text or not bytes(names.data).isdigit():
        return Spans.of(map(str, range(1, names.n_rows + 1))), columns
    digits = [name.lstrip(b"0") for name in names.to_bytes()]
    rising = sorted(range(len(digits)), key=lambda column: (len(digits[column]), digits[column]))
    ranks = np.empty_like(columns)
    ranks[rising] = columns
    return names, ranks


def _sorted(rows: Matrix, ranks: Ids) -> Matrix:
    """Order each row's entries by rank: other readers of svmlight insist on rising ids."""
    order = np.argsort(rows.entry_rows * len(ranks) + ranks[rows.indices])
    values = None if rows.values is None else rows.values[order]
    return Matrix(rows.indptr, rows.indices[order], values, rows.n_features)
