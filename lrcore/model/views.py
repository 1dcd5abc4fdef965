"""Views of a model for people: weights by name, the strongest features, and explanations."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from lrcore.core.errors import UsageError
from lrcore.core.spans import Spans
from lrcore.core.table import Table
from lrcore.core.task import SeveralLabels, Task
from lrcore.core.types import Label
from lrcore.core.vocabulary import Vocabulary
from lrcore.features.builder import MatrixBuilder
from lrcore.model.model import Model
from lrcore.model.rows import aligned, shares
from lrcore.model.weights import Weights

__all__ = ["ByName", "Explanation", "explain", "top_features"]


class ByName(Mapping[str, Any]):
    """A read-only mapping from feature name to a float, or to a tuple with one for each class."""

    def __init__(self, vocabulary: Vocabulary, values: Weights, task: Task):
        self._vocabulary = vocabulary
        self._values = values
        self._task = task

    def __getitem__(self, name: str) -> Any:
        column = self._vocabulary.find(name) if isinstance(name, str) else -1
        if column < 0:
            raise KeyError(name)
        return self._task.for_users(self._values.of_features([column])[0])

    def __iter__(self) -> Iterator[str]:
        return iter(self._vocabulary)

    def __len__(self) -> int:
        return len(self._vocabulary)

    def __repr__(self) -> str:
        return f"<mapping of {len(self):,} features>"


@dataclass(frozen=True, repr=False)
class Explanation:
    """Why one row got its `label`: `bias` and the `shares` add up to its margin.

    With two classes, the probability and the margin are those of the positive class. With more,
    they are those of `label`, which among several labels is the likeliest. The shares are ordered
    by falling size.
    """

    label: Label
    probability: float
    bias: float
    shares: dict[str, float]

    def _table(self) -> Table:
        parts = [*self.shares.items(), ("(bias)", self.bias)]
        return Table(["feature", "share"], [[name, f"{share:+.4f}"] for name, share in parts])

    def _verdict(self) -> Table:
        return Table(["label", "probability"], [[str(self.label), f"{self.probability:.4f}"]])

    def __repr__(self) -> str:
        return f"{self._verdict()}\n\n{self._table()}"

    def _repr_html_(self) -> str:
        return self._verdict().html() + self._table().html()


def top_features(model: Model, n: int) -> dict[Label, list[tuple[str, float]]]:
    """List for each class the `n` features whose weights favour it most."""
    if n < 0:
        raise UsageError(f"the number of features cannot be negative, as {n} is")
    found = {}
    for code, label in enumerate(model.classes):
        favour = model.toward(code)
        columns = np.flatnonzero(favour > 0)
        best = columns[np.argsort(-favour[columns], kind="stable")[:n]].tolist()
        weights = model.weights.take(best).column(model.margin_of(code)).tolist()
        found[label] = [(model.vocabulary[j], w) for j, w in zip(best, weights, strict=True)]
    return found


def explain(model: Model, row: str | Mapping[str, float]) -> Explanation:
    """Explain the prediction for one text or mapping."""
    if isinstance(row, Mapping):
        builder = MatrixBuilder("pairs", None)
        builder.add_dicts([row])
    else:
        builder = MatrixBuilder("text", model.features)
        builder.add(Spans.of([row]))
    names, parts = shares(model, aligned(model, *builder.finish()), 0)
    chances = model.task.probabilities(parts.sum(axis=0, keepdims=True) + model.bias)
    decided = model.task.decide(chances, model.threshold)[0]
    code = int(chances.argmax() if isinstance(model.task, SeveralLabels) else decided)
    column = model.margin_of(code)
    ranked = sorted(zip(names, parts[:, column].tolist(), strict=True), key=lambda p: -abs(p[1]))
    return Explanation(
        model.classes[code], float(chances[0, column]), float(model.bias[column]), dict(ranked)
    )
