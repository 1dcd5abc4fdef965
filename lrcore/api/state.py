"""All that an estimator holds. The rest of the package works on this, and not on the estimator."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from lrcore.core.cached import cached_property
from lrcore.core.cells import KINDS
from lrcore.core.errors import UsageError
from lrcore.formats.base import ColumnNames
from lrcore.model.model import Model
from lrcore.model.penalty_curve import PenaltyCurve
from lrcore.model.settings import Settings
from lrcore.schema.text import TextFeatures
from lrcore.score.frames import FrameScorer
from lrcore.score.scorer import Scorer

if TYPE_CHECKING:
    from lrcore.train.trainer import Trained

__all__ = ["State"]


@dataclass(frozen=True, eq=False)
class State:
    settings: Settings
    features: TextFeatures | None = None
    columns: ColumnNames = field(default_factory=lambda: dict.fromkeys(KINDS))
    """What the user gave as `text`, `category` and `number`."""
    init: Model | None = None
    threads: int | None = None
    fitted: Model | None = None
    penalty_curve: PenaltyCurve | None = None
    trained: "Trained | None" = None
    """What `fit` found out, which only the process that ran it has."""
    is_number: bool = False
    """Whether the labels of rows are targets."""
    memory: int | str | None = None

    @classmethod
    def of(cls, model: Model, threads: int | None = None) -> "State":
        settings, features = Settings.among(model.settings), model.schema.for_users
        return cls(
            settings, features, threads=threads, fitted=model, is_number=model.task.is_number
        )

    @property
    def model(self) -> Model:
        if self.fitted is None:
            raise UsageError("this model is not fitted; call fit, or use lrcore.load")
        return self.fitted

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.model)

    @cached_property
    def frames(self) -> FrameScorer:
        return FrameScorer(self.scorer)
