"""How probabilities become answers, as the settings ask and as held-out rows show."""

from collections.abc import Sequence
from typing import NamedTuple

from lrcore.core.types import Threshold
from lrcore.model.settings import Settings
from lrcore.score.predictions import Predictions
from lrcore.targets.tally import Tally
from lrcore.targets.task import Task
from lrcore.targets.thresholds import choose_min_probability, choose_threshold
from lrcore.train.learner import Unseen

__all__ = ["Decider", "Decision", "tally_of"]


class Decision(NamedTuple):
    """These are fields of a Model."""

    threshold: Threshold
    min_probability: float


class Decider(NamedTuple):
    task: Task
    settings: Settings
    rows_a_text: float
    """So many rows are one piece of evidence."""

    def decision(self, parts: Sequence[Unseen] = ()) -> Decision:
        """Return the given threshold, or choose what the settings ask for on these rows."""
        task, settings, rows_a_text = self
        given = settings.threshold
        threshold: Threshold = 0.5 if given is None or given == "f1" else float(given)
        if not settings.chooses_decision:
            return Decision(threshold, 0.0)
        truth, chances = Unseen.joined(parts)
        if settings.searches_threshold:
            limits = {"min_precision": settings.min_precision, "min_recall": settings.min_recall}
            threshold = choose_threshold(task, truth, chances, **limits, rows_a_text=rows_a_text)
        if (wanted := settings.min_accuracy) is None:
            return Decision(threshold, 0.0)
        least = choose_min_probability(truth, chances, task, wanted, threshold, rows_a_text)
        return Decision(threshold, least)

    def judged(self, parts: Sequence[Unseen]) -> tuple[Decision, Tally]:
        """Return the decision, and how it does on these rows.

        Thresholds of the best F1 flatter the rows that chose them, so each half of the rows is
        measured under those of the other half.
        """
        decision, rows = self.decision(parts), Unseen.joined(parts)
        if self.settings.threshold != "f1" or self.settings.min_accuracy or len(rows.truth) < 2:
            return decision, tally_of(rows, self.task, decision)
        even, odd = (Unseen(*(column[first::2] for column in rows)) for first in (0, 1))
        sums = tally_of(even, self.task, self.decision([odd]))
        return decision, sums + tally_of(odd, self.task, self.decision([even]))


def tally_of(rows: Unseen, task: Task, decision: Decision) -> Tally:
    return Predictions.decided(task, *rows, decision).tally()
