"""A list of rows for a person to work through, as a frame or as a sheet."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lrcore.core.frames import frame_of, with_kept
from lrcore.core.pickling import Pickled
from lrcore.core.table import Table, Tabular
from lrcore.core.types import Codes, Floats, Kept, Offsets, PathLike
from lrcore.core.wording import amount
from lrcore.data.batches import Positions
from lrcore.evaluate.prediction_files import results_table
from lrcore.formats.sheet import check_sheet_name, write_sheet
from lrcore.storage.inputs import reading
from lrcore.targets.names import class_names
from lrcore.targets.number import OneNumber
from lrcore.targets.task import Task

__all__ = ["Review"]

_SHOWN_LETTERS = 60


@dataclass(frozen=True, eq=False, repr=False)
class Review(Pickled, Tabular):
    """Rows for a person to work through, the most worthwhile first. `rows` counts them from 0."""

    task: Task
    rows: Offsets
    truth: Codes | None
    predicted: Codes
    figures: Floats
    """The probability of each row's label, or else of its prediction. For a target, the error."""
    texts: list[str]
    kept: Kept
    positions: Positions | None
    sources: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.rows)

    def to_frame(self, library: str | None = None) -> Any:
        """Return the rows as a table of "pandas" if that is installed, "polars" or "pyarrow"."""
        labels = results_table(self.task, "frame").label_array
        truth = self.task.unanswered(len(self)) if self.truth is None else self.truth
        figures = np.ma.masked_invalid(self.figures)
        columns = self._columns(labels(truth), labels(self.predicted), figures, lambda own: own)
        return frame_of(with_kept({"row": self.rows, **columns}, self.kept), library)

    def write(self, path: PathLike | None = None) -> None:
        """Write the CSV file of `lrcore review`, by default to standard output."""
        check_sheet_name(path)
        with reading(self.sources):
            write_sheet(self._sheet(), path)

    def tables(self) -> list[Table]:
        sheet = self._sheet()
        rows = zip(
            *([own[:_SHOWN_LETTERS] for own in cells] for cells in sheet.values()), strict=True
        )
        return [Table(list(sheet), list(rows))]

    def _sheet(self) -> dict[str, Sequence[str]]:
        truth = [""] * len(self) if self.truth is None else _names(self.task, self.truth)
        predicted = _names(self.task, self.predicted, are_exact=False)
        figures = [f"{own:.4g}" if own == own else "" for own in self.figures.tolist()]
        columns = self._columns(truth, predicted, figures, lambda line: str(line or ""))
        numbers = {} if self.positions else {"row": list(map(str, self.rows))}
        return with_kept(numbers | columns, self.kept)

    def _columns(
        self, truth: Any, predicted: Any, figures: Any, as_line: Callable[[int | None], object]
    ) -> dict[str, Any]:
        label, figure = ("target", "error") if self.task.is_number else ("label", "probability")
        columns = {label: truth, "predicted": predicted, figure: figures, "text": self.texts}
        if not self.positions:
            return columns
        found = list(map(self.positions.of_row, self.rows.tolist()))
        files = {} if self.positions.is_one_file else {"file": [path for path, _ in found]}
        return {"line": [as_line(line) for _, line in found], **columns, **files}


def _names(task: Task, codes: Codes, are_exact: bool = True) -> list[str]:
    if isinstance(task, OneNumber):
        spread = 0 if are_exact else task.scale.xs[-1] - task.scale.xs[0]
        return [amount(number, spread / 10) for number in codes.tolist()]
    named = replace(task, classes=tuple(class_names(task.classes)))
    return [",".join(own) for own in named.decode(codes).as_lists().to_list()]
