"""Views of a model for people: weights by name, the strongest features, and explanations."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lrcore.core.errors import UsageError
from lrcore.core.pickling import Pickled
from lrcore.core.table import Table, Tabular
from lrcore.core.types import Floats, Label
from lrcore.core.vocabulary import Vocabulary
from lrcore.model.model import Model
from lrcore.model.weights import Weights
from lrcore.targets.task import DECLINED, Task

__all__ = ["ByName", "Explanation", "explanation", "top_features"]


class ByName(Pickled, Mapping[str, Any]):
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
class Explanation(Pickled, Tabular):
    """Why one row got its `label`: `bias` and the `shares` add up to its margin.

    With two classes, the probability and the margin are those of the positive class. With more,
    they are those of `label`. The shares are ordered by falling size.

    With several labels a row, `label` is the likeliest one that is predicted, and `others` explain
    the rest of them. If `predict` would give no label, `label` is the likeliest, and
    `is_predicted` is False.
    """

    label: Label
    probability: float
    bias: float
    shares: dict[str, float]
    is_predicted: bool = True
    others: tuple["Explanation", ...] = ()

    def tables(self) -> list[Table]:
        label = str(self.label) + " (too unlikely to be predicted)" * (not self.is_predicted)
        parts = [*self.shares.items(), ("(bias)", self.bias)]
        return [
            Table(["label", "probability"], [[label, f"{self.probability:.4f}"]]),
            Table(["feature", "share"], [[name, f"{share:+.4f}"] for name, share in parts]),
            *(table for other in self.others for table in other.tables()),
        ]


def top_features(model: Model, n: int) -> dict[Label, list[tuple[str, float]]]:
    """List for each class the `n` features whose weights favour it most."""
    if n < 0:
        raise UsageError(f"the number of features cannot be negative, as {n} is")
    found = {}
    for code, label in enumerate(model.classes):
        favour = model.toward(code)
        columns = np.flatnonzero(favour > 0)
        best = columns[np.argsort(-favour[columns], kind="stable")[:n]].tolist()
        weights = model.weights.take(best).column(model.task.margin_of(code)[0]).tolist()
        found[label] = [(model.vocabulary[j], w) for j, w in zip(best, weights, strict=True)]
    return found


def explanation(model: Model, names: list[str], shares: Floats) -> Explanation:
    """Explain a prediction by what each feature, and then the bias, adds to each margin."""
    parts, bias = shares[:-1], shares[-1]
    chances = model.task.probabilities(parts.sum(axis=0, keepdims=True) + bias)
    answer = model.task.answer(chances, model.threshold, model.min_probability)[0]
    if model.task.is_multi_label:
        likeliest = np.argsort(-chances[0], kind="stable")
        codes, is_predicted = likeliest[answer[likeliest]].tolist(), bool(answer.any())
        codes = codes or [likeliest[0]]
    else:
        codes = model.task.decide(chances, model.threshold).tolist()
        is_predicted = bool(answer != DECLINED)

    def explained(code: int) -> Explanation:
        column = model.task.margin_of(code)[0]
        ranked = sorted(
            zip(names, parts[:, column].tolist(), strict=True), key=lambda p: -abs(p[1])
        )
        figures = float(chances[0, column]), float(bias[column])
        return Explanation(model.classes[code], *figures, dict(ranked), is_predicted)

    return replace(explained(codes[0]), others=tuple(map(explained, codes[1:])))
