"""Scores for Dask dataframes and bags. They are lazy, like any other step on a collection."""

from collections.abc import Callable, Iterable
from typing import Any

from dask.bag import Bag
from dask.base import is_dask_collection

from lrcore.api.base import Estimator, state_of
from lrcore.api.estimator import LogisticRegression, estimator_of
from lrcore.core.errors import UsageError
from lrcore.dask.graph import broadcast

__all__ = ["predict", "predict_proba"]

_Method = Callable[[Any, Any], Any]


def predict_proba(model: LogisticRegression, X: Any) -> Any:
    """Return each row's probabilities, in the order of `model.classes`.

    A Dask series or dataframe gives a dataframe with the same index and a column for each class.
    A bag of texts or dicts gives a bag of tuples.
    """
    state_of(model).model.task.require_classes("predict_proba")
    return _scored(LogisticRegression.predict_proba, model, X)


def predict(model: Estimator, X: Any) -> Any:
    """Return each row's answer: a series for a Dask series or dataframe, or a bag for a bag."""
    return _scored(Estimator.predict, model, X)


def _scored(method: _Method, model: Estimator, X: Any) -> Any:
    if not isinstance(X, Bag) and not (is_dask_collection(X) and hasattr(X, "divisions")):
        raise UsageError(f"expected a Dask series, dataframe or bag, not {type(X).__name__}")
    # This is a copy of the model as it is now, on one thread, as a worker has threads of its own.
    shared = broadcast(estimator_of(state_of(model).model, threads=1)).future
    if isinstance(X, Bag):
        return X.map_partitions(_of_bag, shared, method)
    return X.map_partitions(_of_frame, shared, method, meta=_of_frame(X._meta, model, method))


def _of_frame(rows: Any, model: Any, method: _Method) -> Any:
    import pandas as pd

    scores = method(model, rows if len(rows) else [])
    if getattr(scores, "ndim", 1) == 2:
        return pd.DataFrame(scores, rows.index, list(model.classes))
    # Left to itself, pandas would choose a type by the labels that each partition happens to have.
    is_mixed = isinstance(scores, list) or scores.dtype == object
    return pd.Series(scores, rows.index, object if is_mixed else None, "predicted")


def _of_bag(rows: Iterable[Any], model: Estimator, method: _Method) -> Any:
    scores = method(model, list(rows))
    if isinstance(scores, list):
        return scores
    return list(map(tuple, scores.tolist())) if scores.ndim == 2 else scores.tolist()
