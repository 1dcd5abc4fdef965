"""A model's pickle: the bytes of its file and plain values, which name no private module."""

from dataclasses import asdict
from typing import Any

from lrcore.api.estimator import LogisticRegression
from lrcore.model.file import model_bytes, model_of_bytes
from lrcore.model.model import Model
from lrcore.schema.text import Tokenizer, features_from_json, features_to_json

__all__ = ["reduced"]

# The attributes that a pickle holds in a form of its own, or does without.
_REPLACED = {"_settings", "_features", "_threads", "_init", "_fitted", "_penalty_curve"}
_REPLACED |= {"_columns"}
_DROPPED = {"_scorer", "_trained"}


def reduced(model: LogisticRegression) -> tuple[Any, ...]:
    """Serve `__reduce__`. Attributes that a user has added are pickled in the usual way."""
    features, curve = model._features, model._penalty_curve
    state = {
        "model": _file(model._fitted),
        "init": _file(model._init),
        "settings": vars(model._settings)
        | {k: v for k, v in model._columns.items() if v is not None},
        "features": features and (features_to_json(features), features.tokenizer),
        "threads": model._threads,
        "penalty_curve": curve and asdict(curve),
    }
    subclass = None if type(model) is LogisticRegression else type(model)
    added = {k: v for k, v in vars(model).items() if k not in _REPLACED | _DROPPED}
    return _unpickle, (state, subclass), added or None


def _unpickle(
    state: dict[str, Any], subclass: type[LogisticRegression] | None
) -> LogisticRegression:
    """Pickles name this as `lrcore._unpickle`, so it must keep taking every earlier `state`."""
    model = object.__new__(subclass or LogisticRegression)
    features = state["features"] and features_from_json(*state["features"])
    LogisticRegression.__init__(
        model, **state["settings"], features=features, threads=state["threads"]
    )
    if state["init"]:
        model._init = _model(*state["init"])
    if state["model"]:
        model._adopt(_model(*state["model"]))
    if state["penalty_curve"]:
        from lrcore.model.penalty_curve import PenaltyCurve

        model._penalty_curve = PenaltyCurve(**state["penalty_curve"])
    return model


_unpickle.__module__ = "lrcore"


def _file(model: Model | None) -> tuple[bytes, Tokenizer | None] | None:
    if model is None:
        return None
    return model_bytes(model), None if model.features is None else model.features.tokenizer


def _model(data: bytes, tokenizer: Tokenizer | None) -> Model:
    return model_of_bytes(data, tokenizer, "the pickle")
