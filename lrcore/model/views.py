"""Views of a model for people: weights by name, the strongest features, and explanations."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lrcore.core.errors import UsageError
from lrcore.core.frames import frame_of
from lrcore.core.pickling import Pickled
from lrcore.core.table import Table, Tabular, figure_text
from lrcore.core.types import Floats, Label
from lrcore.core.vocabulary import Vocabulary
from lrcore.model.model import Model
from lrcore.model.weights import Weights
from lrcore.targets.task import DECLINED, Task

__all__ = ["ByName", "Explanation", "NumberExplanation", "explanation", "in_units", "top_features"]

_LEAST_LEAD = 1e-6  # of a margin over the bias, for their difference to give a slope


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

    def to_frame(self, library: str | None = None) -> Any:
        """Return a row for each label's features, and one for its bias, whose feature is null.

        The table is of "pandas" if that is installed, "polars" or "pyarrow".
        """
        every = (self, *self.others)
        labels = [own.label for own in every for _ in range(len(own.shares) + 1)]
        return frame_of({"label": labels, **_share_columns(*every)}, library)

    def tables(self) -> list[Table]:
        label = str(self.label) + " (too unlikely to be predicted)" * (not self.is_predicted)
        return [
            Table(["label", "probability"], [[label, f"{self.probability:.4f}"]]),
            _share_table(self.shares, self.bias, "{:+.4f}".format),
            *(table for other in self.others for table in other.tables()),
        ]


@dataclass(frozen=True, repr=False)
class NumberExplanation(Pickled, Tabular):
    """Why one row got its number: `bias` and the `shares` add up to `predicted`.

    All are in the target's units. The bias is what a row with no known feature gets, and the shares
    are ordered by falling size.
    """

    predicted: float
    bias: float
    shares: dict[str, float]

    def to_frame(self, library: str | None = None) -> Any:
        """Return the shares as `Explanation.to_frame` does, but with no label."""
        return frame_of(_share_columns(self), library)

    def tables(self) -> list[Table]:
        shares = _share_table(self.shares, self.bias, lambda share: figure_text(share, "+"))
        return [Table(shares.header, [*shares.rows, ["(predicted)", figure_text(self.predicted)]])]


def _share_columns(*found: Explanation | NumberExplanation) -> dict[str, list[Any]]:
    return {
        "feature": [name for own in found for name in (*own.shares, None)],
        "share": [share for own in found for share in (*own.shares.values(), own.bias)],
    }


def _share_table(shares: Mapping[str, float], bias: float, spell: Callable[[float], str]) -> Table:
    parts = [*shares.items(), ("(bias)", bias)]
    return Table(["feature", "share"], [[name, spell(share)] for name, share in parts])


def top_features(model: Model, n: int) -> dict[Label, list[tuple[str, float]]]:
    """List for each class the `n` features whose weights favour it most."""
    if n < 0:
        raise UsageError(f"the number of features cannot be negative, as {n} is")
    found = {}
    for code, label in enumerate(model.task.sides):
        favour = model.toward(code)
        columns = np.flatnonzero(favour > 0)
        best = columns[np.argsort(-favour[columns], kind="stable")[:n]].tolist()
        weights = model.weights.take(best).column(model.task.margin_of(code)[0]).tolist()
        found[label] = [(model.vocabulary[j], w) for j, w in zip(best, weights, strict=True)]
    return found


def in_units(model: Model, shares: Floats) -> Floats:
    """Restate what the features and the bias add to a number's margin, in the target's units."""
    bias, lead = shares[-1, 0], shares[:-1].sum()
    step = lead if abs(lead) > _LEAST_LEAD else _LEAST_LEAD
    base, moved = model.answer(np.array([[bias], [bias + step]]))
    return np.append(shares[:-1] * ((moved - base) / step), base)


def _ranked(names: list[str], shares: Floats) -> dict[str, float]:
    return dict(sorted(zip(names, shares.tolist(), strict=True), key=lambda pair: -abs(pair[1])))


def explanation(model: Model, names: list[str], shares: Floats) -> Explanation | NumberExplanation:
    """Explain a prediction by what each feature, and then the bias, adds to each margin."""
    if model.task.is_number:
        own, [predicted] = in_units(model, shares), model.answer(shares.sum(0, keepdims=True))
        return NumberExplanation(float(predicted), float(own[-1]), _ranked(names, own[:-1]))
    parts, bias = shares[:-1], shares[-1]
    chances = model.task.probabilities(parts.sum(axis=0, keepdims=True) + bias)
    answer = model.task.answer(chances, *model.decision)[0]
    if model.task.is_multi_label:
        likeliest = np.argsort(-chances[0], kind="stable")
        codes, is_predicted = likeliest[answer[likeliest]].tolist(), bool(answer.any())
        codes = codes or [likeliest[0]]
    else:
        codes = model.task.decide(chances, model.threshold).tolist()
        is_predicted = bool(answer != DECLINED)

    def explained(code: int) -> Explanation:
        column = model.task.margin_of(code)[0]
        ranked = _ranked(names, parts[:, column])
        figures = float(chances[0, column]), float(bias[column])
        return Explanation(model.classes[code], *figures, ranked, is_predicted)

    return replace(explained(codes[0]), others=tuple(map(explained, codes[1:])))
