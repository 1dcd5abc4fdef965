"""How probabilities become answers, as the settings ask and as held-out rows show."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lrcore.model.settings import Settings
from lrcore.score.predictions import Predictions
from lrcore.targets.number import OneNumber
from lrcore.targets.scales import calibration_of
from lrcore.targets.tally import Tally
from lrcore.targets.task import Decision, Task
from lrcore.targets.thresholds import choose_min_probability, choose_threshold
from lrcore.train.learner import Unseen

__all__ = ["Decider", "answered", "tally_of"]

# On more rows, the dozen points of a calibration lower their RMSE by under a third of a percent.
_FEW_ROWS = 2000


class Decider(NamedTuple):
    task: Task
    settings: Settings
    rows_a_text: float
    """So many rows are one piece of evidence."""
    earlier: Decision | None = None
    """That of a model which is being updated. It stands, but for what the settings ask."""

    def decision(self, parts: Sequence[Unseen] = ()) -> Decision:
        """Return the given threshold, or choose on these rows what the task and settings need."""
        task, settings, rows_a_text, earlier = self
        if earlier and task.is_number:
            return earlier
        if isinstance(task, OneNumber):
            if not parts:
                return Decision(calibration=task.scale.inverse())
            truth, chances, weights = Unseen.joined(parts)
            found = calibration_of(task.scale, truth, chances[:, 0], weights, rows_a_text)
            return Decision(calibration=found)
        given, (threshold, least, _) = settings.threshold, earlier or Decision()
        threshold = threshold if given is None or given == "f1" else float(given)
        if not settings.chooses_decision:
            return Decision(threshold, least)
        truth, chances, _ = Unseen.joined(parts)
        if settings.searches_threshold:
            limits = {"min_precision": settings.min_precision, "min_recall": settings.min_recall}
            threshold = choose_threshold(task, truth, chances, **limits, rows_a_text=rows_a_text)
        if (wanted := settings.min_accuracy) is not None:
            least = choose_min_probability(truth, chances, task, wanted, threshold, rows_a_text)
        return Decision(threshold, least)

    def judged(self, parts: Sequence[Unseen]) -> tuple[Decision, Tally]:
        """Return the decision, and how it does on these rows.

        Thresholds of the best F1 flatter the rows that chose them, as a calibration does a few. So
        each half of the rows is then measured under those of the other half.
        """
        decision, rows = self.decision(parts), Unseen.joined(parts)
        is_best_f1 = self.settings.threshold == "f1" and not self.settings.min_accuracy
        is_overfitted = decision.calibration and len(rows.truth) < _FEW_ROWS * self.rows_a_text
        if not (is_best_f1 or is_overfitted) or len(rows.truth) < 2:
            return decision, tally_of(rows, self.task, decision)
        order = np.random.RandomState(0).permutation(len(rows.truth))  # classes may alternate
        even, odd = (Unseen(*(column[order[first::2]] for column in rows)) for first in (0, 1))
        sums = tally_of(even, self.task, self.decision([odd]))
        return decision, sums + tally_of(odd, self.task, self.decision([even]))


def answered(rows: Unseen, task: Task, decision: Decision) -> Predictions:
    return Predictions.decided(task, rows.truth, rows.probabilities, decision)


def tally_of(rows: Unseen, task: Task, decision: Decision) -> Tally:
    return answered(rows, task, decision).tally()
