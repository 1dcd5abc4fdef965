"""The plain values of what is not pickled as its attributes. A model is its file's bytes."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from lrcore.api.state import State
from lrcore.core.cells import KINDS, Cells, NumberSample, WrittenNumbers
from lrcore.core.spans import Spans
from lrcore.core.vocabulary import Vocabulary
from lrcore.data.raw_rows import RawRows
from lrcore.model.file import model_bytes, model_of_bytes
from lrcore.model.model import Model
from lrcore.model.penalty_curve import PenaltyCurve
from lrcore.model.settings import Settings
from lrcore.schema.schema import Schema
from lrcore.schema.stored import schema_from_json, schema_to_json, text_from_json
from lrcore.schema.text import Tokenizer

__all__ = ["CONVERSIONS", "plain_state", "state_of_plain"]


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
        "memory": state.memory,
        "penalty_curve": curve and asdict(curve),
        "is_number": state.is_number,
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
        is_number=plain.get("is_number", False),
        memory=plain.get("memory"),
    )


def _file(model: Model | None) -> tuple[bytes, Tokenizer | None] | None:
    return None if model is None else (model_bytes(model), _tokenizer(model.schema))


def _model(file: tuple[bytes, Tokenizer | None] | None) -> Model | None:
    return None if file is None else model_of_bytes(*file, "the pickle")


def _tokenizer(schema: Schema) -> Tokenizer | None:
    return schema.features.tokenizer if schema.features else None


def _plain_cells(cells: Cells) -> tuple[Any, ...]:
    texts, categories, numbers, syntax = cells.copied()
    plain_numbers = [
        ((*own.cells,), own.literal, (*own.sample,)) if isinstance(own, WrittenNumbers) else own
        for own in numbers
    ]
    return [*map(tuple, texts)], [*map(tuple, categories)], plain_numbers, syntax


def _cells(texts: Any, categories: Any, numbers: Any, syntax: str) -> Cells:
    def written(cells: Any, literal: Any, sample: Any) -> WrittenNumbers:
        return WrittenNumbers(Spans(*cells), literal, NumberSample(*sample))

    numbers = [written(*own) if isinstance(own, tuple) else own for own in numbers]
    return Cells([*map(Spans._make, texts)], [*map(Spans._make, categories)], numbers, syntax)


CONVERSIONS: dict[str, tuple[Callable[[Any], dict[str, Any]], Callable[..., Any]]] = {
    **dict.fromkeys(("Model", "HashedModel"), (lambda model: {"file": _file(model)}, _model)),
    "RawRows": (
        lambda rows: {"pieces": [job() for job in rows.jobs(_plain_cells)]},
        lambda pieces: RawRows(_cells(*piece) for piece in pieces),
    ),
    "Schema": (
        lambda schema: {"stored": schema_to_json(schema), "tokenizer": _tokenizer(schema)},
        schema_from_json,
    ),
    "Vocabulary": (
        lambda names: dict(zip(("data", "lengths"), names.to_buffers(), strict=True)),
        Vocabulary.from_buffers,
    ),
}
"""By kind, what gives an object's values, and what takes them as keywords to make it again."""
