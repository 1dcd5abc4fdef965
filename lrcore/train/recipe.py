"""The Recipe: which learners a fit mixes, and the rows that they see.

Three choices make one, and any of them goes with any other. The *weighting* says what value a
feature has in a row. The *learners* are one regression, or those of the blend. A prior adds one
more learner to either.
"""

from dataclasses import dataclass
from functools import partial
from operator import attrgetter

import numpy as np

from lrcore.core.errors import UsageError
from lrcore.core.types import Mask
from lrcore.data.rows import Rows
from lrcore.model.model import Model
from lrcore.model.settings import Settings
from lrcore.train import by_column
from lrcore.train.bayes import NaiveBayes, telling_scale
from lrcore.train.learner import Learner
from lrcore.train.mixing import Prior
from lrcore.train.prior import WordVectors, with_vectors
from lrcore.train.regression import Regression
from lrcore.train.weighting import PLAIN_WEIGHTINGS, Weighting

__all__ = ["Recipe", "counts_words"]

_WEIGHTINGS = PLAIN_WEIGHTINGS | {"blend": Weighting(presence=True, unit_rows=True)}

# The bounds keep a few contrary rows from turning a model over.
_IN_A_BLEND = Regression(telling_scale, Prior(0.7, 4.0, least=0.1))
_PLAIN = Regression(attrgetter("column_scale"), Prior(1.0, 4.0, least=0.1))


@dataclass(frozen=True, eq=False)
class Recipe:
    name: str
    """That of the weighting, as users give it."""
    rows: Rows
    """With a column for each word of a prior, and under presence with no values."""
    weighting: Weighting
    texts: list[by_column.TextPart]
    """The texts of a table, each apart."""
    vectors: WordVectors | None

    @classmethod
    def of(cls, rows: Rows, settings: Settings, init: Model | None) -> "Recipe":
        schema, vectors = rows.header.schema, None
        name = _weighting_name(settings, schema.from_text, init)
        if name == "blend" and settings.l1:
            raise UsageError(
                "l1 cannot make a blend small, as naive Bayes gives every feature a weight; "
                "use the weighting nb, or max_size"
            )
        if settings.prior is not None:
            rows, vectors = with_vectors(rows, str(settings.prior))
        weighting, texts = _WEIGHTINGS[name], []
        if schema.is_table:
            # A table's values are set by its schema, so a weighting can only scale its words.
            texts = [by_column.TextPart.of(rows, *own) for own in rows.header.layout.texts]
            scale = None if name == "blend" else partial(by_column.plain_scale, weighting, texts)
            weighting = Weighting(presence=False, learn_scale=scale)
        return cls(name, rows.presence() if weighting.presence else rows, weighting, texts, vectors)

    @property
    def mixes(self) -> bool:
        """Whether there are several learners, whose amounts inner folds have to find."""
        return self.name == "blend" or self.vectors is not None

    @property
    def pretrained(self) -> Mask | None:
        """Marks the features that a learner knows without seeing them in a training row."""
        return None if self.vectors is None else self.vectors.own

    def learners(self, rows: Rows) -> list[Learner]:
        """Return the learners for these rows, whose numbers are scaled. The first regresses."""
        schema, own = rows.header.schema, list[Learner]([_PLAIN])
        if self.name == "blend" and not schema.is_table:
            own = [_IN_A_BLEND, NaiveBayes()]
        elif self.name == "blend":
            header = self.rows.header
            bounds = np.cumsum(
                [len(header.vocabulary), *(len(curve.knots) for curve in schema.curves)]
            )
            groups = [ids for ids, _ in header.layout.categories]
            own = by_column.learners(
                self.texts, [*groups, *map(np.arange, bounds[:-1], bounds[1:])]
            )
        return own if self.vectors is None else [*own, self.vectors]


def _weighting_name(settings: Settings, from_text: bool, init: Model | None) -> str:
    """Return the weighting that the user named, or else choose one."""
    if settings.weighting:
        return settings.weighting
    if init is not None:
        # That which the model records, or else the first that gives its kind of rows.
        is_table, recorded = init.schema.is_table, init.settings.get("weighting")
        alike = [name for name, own in _WEIGHTINGS.items() if is_table or own.gives_rows_of(init)]
        return str(recorded) if recorded in alike else alike[0]
    if not from_text or settings.solver == "gd":
        return "count"
    return "nb" if settings.l1 else "blend"


def counts_words(settings: Settings, init: Model | None) -> bool:
    """Whether a fit to raw text has any use for how often a row says a word."""
    return not _WEIGHTINGS[_weighting_name(settings, True, init)].presence
