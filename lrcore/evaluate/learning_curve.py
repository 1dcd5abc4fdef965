"""How the held-out scores grow with the number of training rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

from lrcore.core.pickling import Pickled
from lrcore.core.table import Table, figure_text
from lrcore.core.types import Floats
from lrcore.evaluate.scores import Metrics, headline_titles

__all__ = ["LearningCurve"]


@dataclass(frozen=True, eq=False, repr=False)
class LearningCurve(Pickled):
    """The scores of models that were fitted on more and more of each fold's training rows.

    `rows` has the mean number of training rows at each size. `scores` maps the name of a metric,
    such as "accuracy", to an array with a row for each fold and a column for each size.
    """

    rows: tuple[int, ...]
    scores: dict[str, Floats]
    titles: dict[str, str]

    @classmethod
    def of(cls, rows: Sequence[float], sizes: Sequence[Sequence[Metrics]]) -> "LearningCurve":
        """`sizes` has the held-out metrics of each fold, at each size."""
        titles = {
            n: title for folds in sizes for f in folds for n, title in headline_titles(f).items()
        }
        scores = {
            name: np.array([[getattr(fold, name) for fold in folds] for folds in sizes]).T
            for name in titles
        }
        return cls(tuple(map(round, rows)), scores, titles)

    @property
    def headline(self) -> str:
        """The metric to judge by.

        With several labels a row, few rows are ever wholly right. A model that declines to answer
        keeps its accuracy, and gains by answering more.
        """
        return next(own for own in ("micro_f1", "answered", "accuracy", "r2") if own in self.scores)

    @property
    def verdict(self) -> str:
        """Say what the last step gained, and whether that is more than the folds' noise."""
        if len(self.rows) < 2:
            return "There are too few rows for a learning curve."
        gains = 100 * np.diff(self.scores[self.headline][:, -2:])[:, 0]
        noise = gains.std(ddof=1) / math.sqrt(len(gains)) if len(gains) > 1 else 0.0
        title = self.titles[self.headline].replace("answered", "the share answered")
        advice = "so more labelled rows are unlikely to help much"
        if gains.mean() > max(2 * noise, 0.5):
            advice = "so more labelled rows should help"
        elif gains.mean() + 2 * noise > 1:
            advice = "but the folds disagree too much to tell whether more rows would help"
        return (
            f"Going from {self.rows[-2]:,} to {self.rows[-1]:,} training rows changed "
            f"{title} by {gains.mean():+.1f} points, {advice}."
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the means over the folds as JSON values."""
        means = {name: scores.mean(axis=0).tolist() for name, scores in self.scores.items()}
        found = {
            name: [x if math.isfinite(x) else None for x in own] for name, own in means.items()
        }
        return {"rows": list(self.rows), **found}

    def table(self) -> Table:
        names = [name for name in self.scores if name not in ("precision", "recall")]
        columns = (map(figure_text, self.scores[name].mean(axis=0)) for name in names)
        rows = zip((f"{count:,}" for count in self.rows), *columns, strict=True)
        return Table(["training rows", *(self.titles[name] for name in names)], list(rows))

    def __repr__(self) -> str:
        return f"{self.table()}\n{self.verdict}"

    def _repr_html_(self) -> str:
        return f"{self.table().html()}<p>{escape(self.verdict)}</p>"
