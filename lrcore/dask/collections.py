"""Scores for Dask dataframes and bags. They are lazy, like any other step on a collection."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from dask.bag import Bag
from dask.base import is_dask_collection

from lrcore.api.estimator import LogisticRegression
from lrcore.core.errors import UsageError
from lrcore.dask.graph import broadcast

__all__ = ["predict", "predict_proba"]


def predict_proba(model: LogisticRegression, X: Any) -> Any:
    """Return each row's probabilities, in the order of `model.classes`.

    A Dask series or dataframe gives a dataframe with the same index and a column for each class.
    A bag of texts or dicts gives a bag of tuples.
    """
    if isinstance(X, Bag):
        return X.map_partitions(_bag_probabilities, _on_workers(model))
    return _map_frame(_frame_probabilities, model, X, np.empty((0, len(model.classes))))


def predict(model: LogisticRegression, X: Any) -> Any:
    """Return each row's label: a series for a Dask series or dataframe, or a bag for a bag."""
    if isinstance(X, Bag):
        return X.map_partitions(_bag_labels, _on_workers(model))
    return _map_frame(_frame_labels, model, X, np.array(model.classes)[:0])


def _on_workers(model: LogisticRegression) -> Any:
    """Send a copy of the model as it is now, on one thread, as a worker has threads of its own."""
    return broadcast(LogisticRegression._of(model._model, threads=1)).future


def _map_frame(score: Callable[..., Any], model: LogisticRegression, X: Any, empty: Any) -> Any:
    if not (is_dask_collection(X) and hasattr(X, "divisions")):
        raise UsageError(f"expected a Dask series, dataframe or bag, not {type(X).__name__}")
    return X.map_partitions(score, _on_workers(model), meta=_indexed(empty, X._meta, model))


def _indexed(scores: Any, rows: Any, model: LogisticRegression) -> Any:
    import pandas as pd

    if scores.ndim == 1:
        return pd.Series(scores, rows.index, name="predicted")
    return pd.DataFrame(scores, rows.index, list(model.classes))


def _frame_probabilities(rows: Any, model: LogisticRegression) -> Any:
    return _indexed(model.predict_proba(rows if len(rows) else []), rows, model)


def _frame_labels(rows: Any, model: LogisticRegression) -> Any:
    return _indexed(model.predict(rows if len(rows) else []), rows, model)


def _bag_probabilities(rows: Iterable[Any], model: LogisticRegression) -> list[tuple[float, ...]]:
    return list(map(tuple, model.predict_proba(list(rows)).tolist()))


def _bag_labels(rows: Iterable[Any], model: LogisticRegression) -> Any:
    return model.predict(list(rows)).tolist()
