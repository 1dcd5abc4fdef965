"""Training and cross-validation on a cluster."""

from dataclasses import dataclass, replace
from typing import Any, TypeVar

from lrcore.api.base import Estimator, state_of, with_state
from lrcore.api.fitting import holdout_of, require_kind, trained
from lrcore.api.validation import Fold, validate
from lrcore.core.errors import UsageError
from lrcore.core.shards import Shard
from lrcore.core.types import PathLike
from lrcore.dask.dataset import Dataset
from lrcore.data.folds import FoldChoice
from lrcore.data.holdout import Folding
from lrcore.data.rows import Rows
from lrcore.evaluate.records import FoldSummary
from lrcore.schema.schema import Schema
from lrcore.schema.text import WITH_CHARACTERS
from lrcore.train.characters import needs_characters, say_characters_are_used
from lrcore.train.trainer import FoldFits, Trainer, require_summable

__all__ = ["CrossValidation", "cross_validate", "fit", "require_supported"]

Own = TypeVar("Own", bound=Estimator)

# On small data a pass is mostly waiting for the scheduler, so several fits run at once. On large
# data one keeps the workers busy, and each further one might need its own copy of the values.
_MOST_FITS_AT_ONCE = 6
_MOST_ENTRIES_AT_ONCE = 2**28


def fit(
    model: Own,
    data: Dataset,
    *,
    folds: FoldChoice = 5,
    shuffle: bool | None = None,
    stratify: bool | None = None,
    seed: int = 0,
    valid: Any = None,
) -> Own:
    """Fit `model` on the cluster and return it, as `model.fit` does on one machine.

    The fold arguments matter only when a penalty or a threshold has to be chosen. `valid` is as
    on one machine, or from `lrcore.dask.read`. Its rows pass through the client.
    """
    trainer = _trainer(model, data, Folding(folds, shuffle, stratify, seed), valid)
    return with_state(model, trained(state_of(model), trainer))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CrossValidation(FoldSummary):
    """The folds' figures and models. The rows' predictions stay on the workers."""

    folds: tuple[Fold, ...]
    _found: FoldFits
    _data: Dataset

    def write(self, directory: PathLike, *, models: bool = False) -> None:
        """Write the models, predictions and metrics into a folder. It needs the cluster."""
        from lrcore.dask.results import write_results

        write_results(self, directory, self._found, self._data, models)


def cross_validate(
    model: Estimator,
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
    return CrossValidation(**summary, _found=found, _data=data)


def require_supported(model: Estimator) -> None:
    """Refuse what a cluster cannot train, before any rows are read."""
    if not isinstance(model, Estimator):
        raise UsageError(
            "a cluster trains a LogisticRegression or a Regression, and no other model"
        )
    require_summable(state_of(model).settings)


def _trainer(model: Estimator, data: Dataset, folding: Folding, valid: Any = None) -> Trainer:
    require_supported(model)
    if not isinstance(data, Dataset):
        raise UsageError(f"expected data from lrcore.dask.read, not {type(data).__name__}")
    state = state_of(model)
    require_kind(state, data.rows.task)
    features = state.features
    if features is None and needs_characters(data.rows, state.settings):
        features = WITH_CHARACTERS
        say_characters_are_used()
    rows = data.rows if features is None else data.under(Schema.given(features))
    if isinstance(valid, Dataset):
        valid = _gathered(valid.under(rows.header.schema, is_whole=True))
    at_once = min(_MOST_FITS_AT_ONCE, 1 + _MOST_ENTRIES_AT_ONCE // (1 + data.n_entries))
    holdout = holdout_of(rows, folding, valid, state)
    return Trainer(holdout, state.settings, state.init, at_once)


def _gathered(rows: Rows) -> Any:
    whole = Shard.joined(rows.shards.gather(), len(rows.header.vocabulary))
    return replace(
        rows.header, matrix=whole.matrix, codes=whole.codes, row_weights=whole.row_weights
    )
