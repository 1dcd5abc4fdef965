"""An estimator's State as the plain values that its pickle holds: a model is its file's bytes."""

from dataclasses import asdict
from typing import Any

from lrcore.api.state import State
from lrcore.formats.base import KINDS
from lrcore.model.file import model_bytes, model_of_bytes
from lrcore.model.model import Model
from lrcore.model.penalty_curve import PenaltyCurve
from lrcore.model.settings import Settings
from lrcore.schema.schema import Schema
from lrcore.schema.stored import schema_to_json, text_from_json
from lrcore.schema.text import Tokenizer

__all__ = ["plain_state", "state_of_plain"]


def plain_state(state: State) -> dict[str, Any]:
    features, curve = state.features, state.penalty_curve
    named = {kind: names for kind, names in state.columns.items() if names is not None}
    return {
        "model": _file(state.fitted),
        "init": _file(state.init),
        "settings": vars(state.settings) | named,
        "features": features
        and (schema_to_json(Schema.given(features))["text"], features.tokenizer),
        "threads": state.threads,
        "penalty_curve": curve and asdict(curve),
    }


def state_of_plain(plain: dict[str, Any]) -> State:
    """This must keep taking what every earlier release gave."""
    return State(
        Settings.among(plain["settings"]),
        plain["features"] and text_from_json(*plain["features"]).for_users,
        {kind: plain["settings"].get(kind) for kind in KINDS},
        _model(plain["init"]),
        plain["threads"],
        _model(plain["model"]),
        plain["penalty_curve"] and PenaltyCurve(**plain["penalty_curve"]),
    )


def _file(model: Model | None) -> tuple[bytes, Tokenizer | None] | None:
    if model is None:
        return None
    features = model.schema.features
    return model_bytes(model), None if features is None else features.tokenizer


def _model(file: tuple[bytes, Tokenizer | None] | None) -> Model | None:
    return None if file is None else model_of_bytes(*file, "the pickle")
