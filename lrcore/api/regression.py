"""Regression: the estimator that predicts a number."""

from collections.abc import Mapping
from typing import Any, Literal, cast

from lrcore.api.base import Estimator
from lrcore.core.types import PathLike
from lrcore.formats.base import Columns
from lrcore.model.settings import Penalty
from lrcore.model.views import NumberExplanation
from lrcore.schema.text import TextFeatures

__all__ = ["Regression"]


class Regression(Estimator):
    """Predicts a number, such as a rating, a share of raters or a teacher's grade.

    The targets are scaled to lie between 0 and 1, and fitted as soft labels. Predictions are in the
    targets' own units, and calibrated on held-out training rows. The arguments are those of
    LogisticRegression, less the ones that are about classes.
    """

    _predicts_number = True

    def __init__(
        self,
        penalty: Penalty = None,
        *,
        solver: Literal["auto", "gd"] = "auto",
        rate: float = 1e-4,
        tol: float | None = None,
        max_passes: int | None = None,
        l1: float = 0.0,
        bias: bool = True,
        min_count: int = 1,
        weighting: str | None = None,
        max_size: int | str | None = None,
        prior: PathLike | None = None,
        text: Columns = None,
        category: Columns = None,
        number: Columns = None,
        features: TextFeatures | None = None,
        init: "Regression | None" = None,
        threads: int | None = None,
        memory: int | str | None = None,
    ):
        self._begin(locals())

    def score(self, X: Any, y: Any = None) -> float:
        """Return R squared: the share of the targets' variance that the predictions explain."""
        return self.test(X, y).r2

    def explain(self, row: str | Mapping[str, Any]) -> NumberExplanation:
        """Return one row's prediction, and each feature's share of it in the target's units."""
        self._state.scorer.hypothesis(row)  # Refuses a row of the wrong kind.
        return cast(NumberExplanation, self._state.scorer.explain(row))
