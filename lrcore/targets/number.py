"""The task of predicting a number, such as a rating or a teacher's grade.

A row's code is its target itself. To a learner, that is a *soft label*: the row is partly of a low
class and partly of a high one. So the one margin and its probability are those of two classes, and
only the answer is in the target's units.
"""

from dataclasses import dataclass

import numpy as np

from lrcore.core.matrix import marked_cells
from lrcore.core.types import Codes, Floats, Label, Mask, Offsets, Threshold
from lrcore.targets.labels import Labels
from lrcore.targets.scales import Polyline
from lrcore.targets.task import OneMargin, OneOfMany, Task

__all__ = ["OneNumber", "ranks"]

_BANDS = 5
# Soft labels are multiples of this, so that their sums are exact in any order.
_GRAIN = 2.0**-32


@dataclass(frozen=True)
class OneNumber(OneMargin):
    """It has no classes. Each fit gives it the `scale` of its own training rows."""

    classes: tuple[Label, ...] = ()
    scale: Polyline = Polyline((0.0, 1.0), (0.0, 1.0))  # noqa: RUF009

    name = "a number"
    is_number = True

    @property
    def has_threshold(self) -> bool:
        return False

    @property
    def sides(self) -> tuple[Label, ...]:
        return "low", "high"

    # Codes

    def decode(self, codes: Codes) -> Labels:
        return Labels.of(codes)

    def unanswered(self, n_rows: int) -> Codes:
        return np.full(n_rows, np.nan)

    def answered(self, predicted: Codes) -> Mask:
        given: Mask = ~np.isnan(predicted)
        return given

    def narrowed(self, wide: Codes) -> tuple[Codes, Mask]:
        return wide, np.ones(len(wide), np.bool_)

    def strata(self, truth: Codes) -> tuple[Task, Codes]:
        bands = (ranks(truth) * _BANDS).astype(np.int32)
        return OneOfMany(tuple(range(_BANDS))), bands

    # What a learner sees

    def for_solvers(self, truth: Codes) -> Floats:
        soft_labels: Floats = np.rint(self.scale(truth) / _GRAIN) * _GRAIN
        return soft_labels

    def memberships(self, truth: Codes) -> tuple[Offsets, Codes]:
        return marked_cells(self.by_class(self.targets(truth)) > 0)

    def totals(self, truth: Codes, row_weights: Floats) -> Floats:
        totals: Floats = np.einsum("r,rs->s", row_weights, self.by_class(self.targets(truth)))
        return totals

    def row_losses(self, truth: Codes, margins: Floats) -> Floats:
        """As in the solvers, a perfect estimate of a soft label costs 0."""
        shares = self.by_class(self.targets(truth))
        logs = np.log(shares + (shares == 0)) + np.logaddexp(0, -self.class_margins(margins))
        losses: Floats = (shares * logs).sum(axis=1)
        return losses

    # Answers

    def decide(self, probabilities: Floats, threshold: Threshold = 0.5) -> Codes:
        return self.scale.inverse()(probabilities[:, 0])

    def answer(
        self,
        probabilities: Floats,
        threshold: Threshold,
        min_probability: float,
        calibration: Polyline | None = None,
    ) -> Codes:
        return (calibration or self.scale.inverse())(probabilities[:, 0])

    def sureness(self, probabilities: Floats, threshold: Threshold) -> Floats:
        """A number has no border to be near. The least sure rows are a draw, by their variance."""
        chances = probabilities[:, 0]
        return np.asarray(chances / _GRAIN % 1 / (chances * (1 - chances) + _GRAIN))


def ranks(values: Floats) -> Floats:
    """Return the share of the values that are below each, where an equal one counts for half."""
    _, of_row, counts = np.unique(values, return_inverse=True, return_counts=True)
    shares: Floats = (np.cumsum(counts) - counts / 2)[of_row] / len(values)
    return shares
