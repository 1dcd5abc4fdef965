"""What the pickled Datasets of format versions 1 and 2 hold in place of RawRows."""

from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from lrcore.core.cached import cached_property
from lrcore.core.errors import Error, InputError
from lrcore.core.matrix import Matrix
from lrcore.core.notes import held_notes
from lrcore.core.pickling import reduced
from lrcore.core.vocabulary import Vocabulary
from lrcore.data.frames import frame_rows
from lrcore.data.raw_rows import RawRows, text_rows
from lrcore.data.reading import Reading
from lrcore.formats.base import Request
from lrcore.schema.schema import Schema

__all__ = ["Attributes", "FileTexts", "FrameColumns", "TextColumn"]


class Attributes:
    """Stands for a class that is gone."""


def _become(old: Any, rows: RawRows) -> None:
    old.__class__, old.__dict__ = RawRows, vars(rows)


class TextColumn:
    def __setstate__(self, state: dict[str, Any]) -> None:
        texts = state["_list"] if state["_arrow"] is None else state["_arrow"]
        _become(self, text_rows(texts))


class FrameColumns:
    def __setstate__(self, state: dict[str, Any]) -> None:
        import pyarrow as pa

        names = state["columns"]
        in_order = [names["text"]] if len(names) == 1 else [*chain(*names.values())]
        arrays = (state["_arrays"][index] for index in state["_joiner"].chosen.cells)
        table = pa.table(dict(zip(in_order, arrays, strict=True)))
        _become(self, frame_rows(table, Request(False, trained_on=names)).rows)


class FileTexts(RawRows):
    """Where the rows were. It is false if the files no longer hold them."""

    inputs: Any
    request: Request

    def point_at(self, matrix: Matrix, vocabulary: Vocabulary, schema: Schema) -> None:
        self._rows = matrix, vocabulary, schema

    def __bool__(self) -> bool:
        return self._read_again is not None

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(self._read_again or RawRows())

    def __getattr__(self, name: str) -> Any:
        if name not in vars(RawRows()):
            raise AttributeError(name)
        if self._read_again is None:
            reason = "this Dataset needs its texts, but its files changed or went; read it again"
            raise InputError(reason, ", ".join(self.inputs.all_paths))
        return getattr(self._read_again, name)

    @cached_property
    def _read_again(self) -> RawRows | None:
        matrix, vocabulary, schema = self._rows
        text, label = None if schema.is_table else self.request.text, self.request.label
        reading = Reading(
            text=text, label=label, classes=self.request.folders, features=schema.for_users
        )
        with suppress(Error), held_notes():
            new = reading.unclassified(self.inputs).rows.whole()
            # A random number for each name gives rows of equal features equal sums.
            numbers = np.random.default_rng(0).random((len(vocabulary) + 1, 1))
            found = new.matrix.times(numbers[vocabulary.locate(new.vocabulary)])
            if len(new) == matrix.n_rows and np.allclose(found, matrix.times(numbers[:-1]), 1e-12):
                return new.texts
        return None
