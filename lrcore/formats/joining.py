"""The chosen cells of each row of a table, as the one text that a model reads."""

from collections.abc import Mapping
from dataclasses import dataclass

from lrcore.core.spans import Spans
from lrcore.formats.base import ColumnNames
from lrcore.formats.headers import Chosen, Sample
from lrcore.schema.fields import Fields, joined_cells
from lrcore.schema.numbers import NumberStyle

__all__ = ["Joiner"]


@dataclass(frozen=True)
class Joiner:
    chosen: Chosen
    fields: Fields | None
    """None where the model reads a single text."""
    columns: ColumnNames
    styles: list[NumberStyle]

    @classmethod
    def of(cls, sample: Sample, chosen: Chosen, delimiter: str | None = None) -> "Joiner":
        names = sample.names
        if len(chosen.cells) == len(chosen.texts) == 1:
            return cls(chosen, None, {"text": names[chosen.texts[0]]}, [])
        kinds = chosen.texts, chosen.categories, chosen.numbers
        fields = Fields(*(tuple(names[index] for index in kind) for kind in kinds))
        styles = [NumberStyle.of(names[i], sample.values[i], delimiter) for i in chosen.numbers]
        return cls(chosen, fields, fields.by_kind(), styles)

    def __call__(self, columns: Mapping[int, Spans]) -> tuple[Spans, dict[int, str]]:
        """Return the rows' texts, and why each bad row is bad."""
        cells = [columns[index] for index in (*self.chosen.texts, *self.chosen.categories)]
        faults: dict[int, str] = {}
        for index, style in zip(self.chosen.numbers, self.styles, strict=True):
            numbers, bad = style.plain(columns[index])
            cells.append(numbers)
            faults = bad | faults
        return joined_cells(cells) if self.fields else cells[0], faults
