"""Files, a Dask dataframe or a bag into a Dataset, read by the workers."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
from dask.bag import Bag
from dask.base import is_dask_collection

from lrcore.core.errors import InputError, UsageError
from lrcore.core.labels import listed, shown
from lrcore.core.notes import held_notes
from lrcore.core.types import Label
from lrcore.dask.dataset import Dataset
from lrcore.dask.graph import Remote, current_client, run
from lrcore.dask.pieces import Piece, Reading, assemble
from lrcore.features.text import TextFeatures
from lrcore.io.formats.base import LabelColumns, Request
from lrcore.io.formats.choose import Inputs, Paths, path_list
from lrcore.io.label_checks import Origin
from lrcore.io.labels import Labels
from lrcore.io.memory import as_dataset
from lrcore.io.read import RawRows, class_list, read_raw, training_request

__all__ = ["on_shared_storage", "read"]

Column = str | int | None


def read(
    *paths: Any,
    pos: Paths = None,
    neg: Paths = None,
    format: str | None = None,
    encoding: str | None = None,
    text: Column = None,
    label: LabelColumns = None,
    weight: Column = None,
    positive: Label | None = None,
    classes: Iterable[Label] | None = None,
    features: TextFeatures | None = None,
    multi_label: bool = False,
) -> Dataset:
    """Read labelled rows on the workers. The arguments are those of `lrcore.read`.

    Each file is read by one worker, so they must all find it under the same path. In place of
    paths, give one Dask dataframe and name its `label` column, or one bag of (row, label) or
    (row, label, weight), where a row is a text or a dict of features.
    """
    classes = class_list(classes)
    if any(map(is_dask_collection, paths)):
        if len(paths) > 1 or pos or neg or format or encoding:
            raise UsageError("give a Dask collection alone, with no paths, format or encoding")
        readings = _collection_readings(paths[0], text, label, weight)
        return assemble(readings, features, positive, classes, multi_label)

    inputs = Inputs(path_list(paths), path_list(pos), path_list(neg), format, encoding)
    readings = [
        partial(run, _file_piece, one, training_request(text, label, weight, classes))
        for one in on_shared_storage(inputs).one_by_one()
    ]
    return assemble(readings, features, positive, classes, multi_label)


def on_shared_storage(inputs: Inputs) -> Inputs:
    """Return the inputs under paths that do not depend on a worker's working folder."""
    if not inputs.can_be_read_again():
        raise UsageError("workers cannot read a pipe or standard input; save it to files first")
    return inputs.absolute()


def _file_piece(inputs: Inputs, request: Request, features: TextFeatures | None) -> Piece:
    with held_notes() as notes:
        raw = read_raw(inputs, request, features)
    return Piece.of(inputs.all_paths[0], raw, notes)


def _collection_readings(
    collection: Any, text: Column, label: LabelColumns, weight: Column
) -> list[Reading]:
    if isinstance(collection, Bag):
        if (text, label, weight) != (None, None, None):
            raise UsageError("a bag has no columns; make it a bag of (row, label)")
        split: Any = _bag_rows
    elif hasattr(collection, "columns"):
        if isinstance(label, str) and label not in collection.columns and "," in label:
            label = [name.strip() for name in label.split(",")]
        label = [label] if isinstance(label, str | int) else list(label or ())
        collection = collection[_used_columns(list(collection.columns), text, label, weight)]
        split = partial(_frame_rows, text, label, weight)
    else:
        raise UsageError(f"expected a Dask dataframe or bag, not {type(collection).__name__}")
    # The readings hold these futures only until the pieces are made.
    futures = current_client().compute(collection.to_delayed())
    return [
        partial(run, _collection_piece, f"partition {index}", split, Remote(future))
        for index, future in enumerate(futures)
    ]


def _used_columns(columns: list[Any], text: Column, label: list[Any], weight: Column) -> list[Any]:
    if not label:
        raise UsageError(f"name the column of labels with label=; there are {listed(columns)}")
    named = [name for name in (text, *label, weight) if name is not None]
    for name in named:
        if name not in columns:
            raise UsageError(f"there is no column {shown(name)}; there are {listed(columns)}")
    return columns if text is None else list(dict.fromkeys(named))


def _frame_rows(text: Column, label: list[Any], weight: Column, frame: Any) -> tuple[Any, Any, Any]:
    """Without `text`, the rows are all the other columns: one of texts, or any of numbers."""
    others = [name for name in frame.columns if name not in (*label, weight)]
    rows = frame[others if text is None else text]
    return rows, frame[label], None if weight is None else frame[weight]


def _bag_rows(partition: Iterable[Any]) -> tuple[Any, Any, Any]:
    items = list(partition)
    if not all(isinstance(item, tuple | list) and len(item) in (2, 3) for item in items):
        raise InputError("each item of the bag must be (row, label) or (row, label, weight)")
    weights = [item[2] if len(item) == 3 else 1 for item in items]
    return [item[0] for item in items], [item[1] for item in items], weights


def _collection_piece(
    name: str, split: Any, partition: Any, features: TextFeatures | None
) -> Piece:
    try:
        rows, y, weights = split(partition)
        # What the classes are, and which labels are stray, only all the partitions can tell.
        with held_notes() as notes:
            unlabelled = as_dataset(rows, np.zeros(len(y), np.int8), features, weights)
        labels = Labels.of(y)
    except InputError as error:
        raise InputError(str(error), name) from None
    syntax = "text" if unlabelled.from_text else "features"
    raw = RawRows(
        unlabelled, labels, syntax, Origin.MEMORY, lambda row, _: InputError(f"row {row}: ", name)
    )
    return Piece.of(name, raw, notes)
