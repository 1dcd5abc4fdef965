"""The plain record of a fitted model: all that scoring needs, and no behaviour."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from lrcore._types import Floats, Label
from lrcore.data.text import TextFeatures
from lrcore.data.vocabulary import Vocabulary
from lrcore.train.problem import FitReport

__all__ = ["Model"]


@dataclass(frozen=True, eq=False)
class Model:
    """A linear model over named features, with any weighting folded into its weights.

    With `x` a row's values over the vocabulary (under `presence`, 1 where they are not 0):

        margins = x @ weights / norm + bias

    `norm` is the Euclidean length of `x * norm_scale`, or 1 if that is 0 or there is no scale.
    Two classes have one column of weights, for `classes[1]`. More have a column each.
    """

    vocabulary: Vocabulary
    weights: Floats
    bias: Floats
    classes: tuple[Label, ...]
    features: TextFeatures | None = None
    """How to turn raw text into features, if that is known."""
    from_text: bool = False
    """Whether the training input was raw text, which is then what scoring expects."""
    presence: bool = False
    norm_scale: Floats | None = None
    threshold: float = 0.5
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The training settings, as JSON values. Scoring does not use them."""
    report: FitReport | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    """The "text" and "label" columns that training was told to use, and scoring looks for."""

    @property
    def width(self) -> int:
        return len(self.bias)
