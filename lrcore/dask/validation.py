"""Training and cross-validation on a cluster."""

from dataclasses import dataclass, replace

from lrcore.api.estimator import LogisticRegression
from lrcore.api.validation import Fold, validate
from lrcore.core.errors import UsageError
from lrcore.core.notes import held_notes
from lrcore.core.types import PathLike
from lrcore.dask.dataset import Dataset
from lrcore.data.dataset import needs_tokenising
from lrcore.data.folds import FoldChoice
from lrcore.data.holdout import Folding, Holdout
from lrcore.data.rows import Rows
from lrcore.evaluate.records import FoldSummary
from lrcore.schema.text import WITH_CHARACTERS, require_same_features
from lrcore.train.characters import needs_characters, say_characters_are_used
from lrcore.train.trainer import FoldFits, Trainer, require_summable

__all__ = ["CrossValidation", "cross_validate", "fit", "require_supported"]

# On small data a pass is mostly waiting for the scheduler, so several fits run at once. On large
# data one keeps the workers busy, and each further one might need its own copy of the values.
_MOST_FITS_AT_ONCE = 6
_MOST_ENTRIES_AT_ONCE = 2**28


def fit(
    model: LogisticRegression,
    data: Dataset,
    *,
    folds: FoldChoice = 5,
    shuffle: bool | None = None,
    stratify: bool | None = None,
    seed: int = 0,
) -> LogisticRegression:
    """Fit `model` on the cluster and return it, as `model.fit` does on one machine.

    The fold arguments matter only when a penalty or a threshold has to be chosen.
    """
    return model._train(_trainer(model, data, Folding(folds, shuffle, stratify, seed)))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CrossValidation(FoldSummary):
    """The folds' figures and models. The rows' predictions stay on the workers."""

    folds: tuple[Fold, ...]
    _found: FoldFits

    def write(self, directory: PathLike, *, models: bool = False) -> None:
        """Write the models, predictions and metrics into a folder. It needs the cluster."""
        from lrcore.dask.results import write_results

        write_results(self, directory, self._found, models)


def cross_validate(
    model: LogisticRegression,
    data: Dataset,
    *,
    folds: FoldChoice = 5,
    shuffle: bool | None = None,
    stratify: bool | None = None,
    seed: int = 0,
) -> CrossValidation:
    """Fit a copy of `model` on all but each fold, and score it on that fold.

    The folds are those of `lrcore.cross_validate`, wherever the partitions begin and end.
    """
    found, summary = validate(_trainer(model, data, Folding(folds, shuffle, stratify, seed)))
    return CrossValidation(**summary, _found=found)


def require_supported(model: LogisticRegression) -> None:
    """Refuse what a cluster cannot train, before any rows are read."""
    if not isinstance(model, LogisticRegression):
        raise UsageError("a cluster trains an lrcore.LogisticRegression, and no other model")
    require_summable(model._settings, model._init)


def _trainer(model: LogisticRegression, data: Dataset, folding: Folding) -> Trainer:
    require_supported(model)
    if not isinstance(data, Dataset):
        raise UsageError(f"expected data from lrcore.dask.read, not {type(data).__name__}")
    words = Rows(data._header, data._partitions, data._bounds)
    features = model._features
    if features is None and needs_characters(words, model._settings):
        features = WITH_CHARACTERS
        say_characters_are_used()
    if features and needs_tokenising(data._header, features):
        with held_notes():  # they were given the first time
            data = data._read_again(features)
    require_same_features(features, data.features)
    header = replace(data._header, features=data.features or model._features)
    at_once = min(_MOST_FITS_AT_ONCE, 1 + _MOST_ENTRIES_AT_ONCE // (1 + data._n_entries))
    holdout = Holdout(Rows(header, data._partitions, data._bounds), folding)
    return Trainer(holdout, model._settings, None, at_once)
