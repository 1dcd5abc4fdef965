"""Training and cross-validation on a cluster."""

from dataclasses import dataclass, replace

from lrcore.api.estimator import LogisticRegression, state_of, with_state
from lrcore.api.fitting import trained
from lrcore.api.validation import Fold, validate
from lrcore.core.errors import UsageError
from lrcore.core.notes import held_notes
from lrcore.core.types import PathLike
from lrcore.dask.dataset import Dataset
from lrcore.data.folds import FoldChoice
from lrcore.data.holdout import Folding, Holdout
from lrcore.evaluate.records import FoldSummary
from lrcore.schema.schema import Schema
from lrcore.schema.text import WITH_CHARACTERS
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
    trainer = _trainer(model, data, Folding(folds, shuffle, stratify, seed))
    return with_state(model, trained(state_of(model), trainer))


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
    require_summable(state_of(model).settings, state_of(model).init)


def _trainer(model: LogisticRegression, data: Dataset, folding: Folding) -> Trainer:
    require_supported(model)
    if not isinstance(data, Dataset):
        raise UsageError(f"expected data from lrcore.dask.read, not {type(data).__name__}")
    state = state_of(model)
    features = state.features
    if features is None and needs_characters(data.rows, state.settings):
        features = WITH_CHARACTERS
        say_characters_are_used()
    rows = data.rows
    if features is not None:
        if schema := rows.header.schema_for(Schema.given(features)):
            with held_notes():  # they were given the first time
                rows = data.read_again(schema.for_users).rows
        schema = replace(rows.header.schema, features=Schema.given(features).features)
        rows = replace(rows, header=replace(rows.header, schema=schema))
    at_once = min(_MOST_FITS_AT_ONCE, 1 + _MOST_ENTRIES_AT_ONCE // (1 + data.n_entries))
    return Trainer(Holdout(rows, folding), state.settings, None, at_once)
