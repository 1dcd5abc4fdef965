"""The Scorer: Cells in, margins out."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from lrcore.core.cached import cached_property
from lrcore.core.cells import Cells
from lrcore.core.errors import RowError, UsageError
from lrcore.core.spans import Spans
from lrcore.core.types import Floats
from lrcore.data.dataset import Dataset
from lrcore.data.memory import one_row
from lrcore.data.raw_rows import RawRows
from lrcore.model.hashed import HashedModel
from lrcore.model.model import Model
from lrcore.model.rows import table_margins
from lrcore.model.views import Explanation, NumberExplanation, explanation
from lrcore.schema.columns import word_values
from lrcore.schema.schema import Schema
from lrcore.score.fused import FusedScorer
from lrcore.score.hashed import HashedScorer

__all__ = ["Scorer"]


class Scorer:
    """Scores rows with one model, for any number of threads at once.

    Each text of the schema goes to a fused scorer of its own. In a table, their margins and those
    of the other columns add up.
    """

    def __init__(self, model: Model):
        self.model = model
        self.whole = HashedScorer(model) if isinstance(model, HashedModel) else FusedScorer(model)
        """Scores the model's features by their whole names, as one text or a dict gives them."""
        if not model.schema.is_table:
            self.hypothesis = self.whole.hypothesis  # type: ignore[method-assign]

    def __reduce__(self) -> tuple[type["Scorer"], tuple[Model]]:
        return Scorer, (self.model,)

    def margins(self, cells: Cells, skip: bool = False) -> Floats:
        """Return a row of margins for each row. A bad row raises RowError, or is NaN if `skip`."""
        schema = self.model.schema
        if not schema.is_table:
            return self.whole.margins(schema.text_parts(cells)[0], cells.syntax, skip)
        if cells.syntax != "text":
            raise UsageError(f"this model reads {schema}, not a file of features")
        entries, names, faults = schema.other_entries(cells)
        if faults and not skip:
            raise RowError(faults[min(faults)], min(faults))
        texts, others = self._parts
        margins = table_margins(others, entries, names)
        for scorer, part in zip(texts, schema.text_parts(cells), strict=True):
            margins += scorer.margins(part, "text") * word_values(part)[:, np.newaxis]
        margins[list(faults)] = np.nan
        return margins

    def hypothesis(self, row: str | Mapping[str, Any]) -> Any:
        """Return one row's probability: a float for two classes, and otherwise an array."""
        margins = self.margins(one_row(row, self.model.schema))
        chances = self.model.task.probabilities(margins)[0]
        return chances if len(chances) > 1 else float(chances[0])

    def explain(self, row: str | Mapping[str, Any]) -> Explanation | NumberExplanation:
        """Return one row's answer, and each feature's share in it."""
        schema = self.model.schema
        if schema.is_table:
            data = Dataset.of_raw(RawRows([one_row(row, schema)]), schema).whole()
        elif isinstance(row, Mapping):
            data = Dataset.of_dicts([row])
        else:
            data = Dataset.of_raw(RawRows([Cells([Spans.of([row])])]), schema).whole()
        [found] = self.whole.shares(data, np.arange(1))
        return explanation(self.model, *found)

    @cached_property
    def _parts(self) -> tuple[list[FusedScorer], Model]:
        """A scorer for the words of each text, and a model of all the other features."""
        model = self.model
        lone_text = Schema.named({}, model.schema.features)
        words = replace(model, schema=lone_text, presence=True, bias=np.zeros(model.task.width))
        layout = model.schema.layout(model.vocabulary)
        parts = (
            replace(words, vocabulary=own, weights=model.weights.take(ids))
            for ids, own in layout.texts
        )
        return list(map(FusedScorer, parts)), model.take(layout.others)
