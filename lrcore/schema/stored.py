"""A Schema as the JSON values that model files and pickles hold. See docs/model-file.md."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from lrcore.core.cells import KINDS
from lrcore.schema.columns import Number
from lrcore.schema.curves import Curve
from lrcore.schema.dates import Dates
from lrcore.schema.numbers import Spelling
from lrcore.schema.schema import Schema
from lrcore.schema.text import Tokenizer, features_from_json, features_to_json

__all__ = ["schema_from_json", "schema_to_json", "text_from_json"]

_ROLES = {"text": str, "label": str, "count": int}


def schema_to_json(schema: Schema) -> dict[str, Any]:
    """Of a user's own tokeniser, there is only the fact that there was one."""
    names, text = schema.names, schema.features and features_to_json(schema.features)
    if text and schema.is_table:
        text["fields"] = {kind: names.pop(kind) for kind in KINDS}
        if any(not category.merges_codes for category in schema.categories):
            text["exact_codes"] = True
        if spelt := [number for number in schema.numbers if number.spelling != Spelling()]:
            text["spellings"] = {number.name: asdict(number.spelling) for number in spelt}
    curves = list(map(asdict, schema.curves))
    return {"from_text": schema.from_text, "text": text, "columns": names, "fields": curves}


def schema_from_json(stored: Mapping[str, Any], tokenizer: Tokenizer | None) -> Schema:
    """Undo `schema_to_json`. What is malformed raises KeyError, TypeError or ValueError."""
    names = {role: name for role, name in {**stored["columns"]}.items() if role in _ROLES}
    if any(type(name) is not _ROLES[role] for role, name in names.items()):
        raise ValueError("the name of a column is malformed")
    schema = Schema() if stored["text"] is None else text_from_json(stored["text"], tokenizer)
    if stored["from_text"] is not False and not schema.is_table:
        if stored["from_text"] is not True or schema.features is None:
            raise ValueError("it lacks its text settings")
        schema = Schema.named(names, schema.features)
    curves = list(map(_curve, stored["fields"]))
    if curves and [own.name for own in curves] != [own.name for own in schema.numbers]:
        raise ValueError("its scales do not fit its columns of numbers")
    return replace(schema.with_curves(curves), label=names.get("label"), width=names.get("count"))


def text_from_json(text: Mapping[str, Any], tokenizer: Tokenizer | None) -> Schema:
    """Return what the part "text" holds: the text settings, and the columns of a table."""
    features = features_from_json(text, tokenizer)
    if "fields" not in text:
        return Schema(features=features)
    names = {kind: list(text["fields"][kind]) for kind in KINDS}
    if not all(isinstance(name, str) for own in names.values() for name in own):
        raise ValueError("the name of a column is malformed")
    if not (schema := Schema.named(names, features)).is_table:
        raise ValueError("its list of columns is too short")
    merges, spellings = not text.get("exact_codes"), dict(text.get("spellings", {}))
    return replace(
        schema,
        categories=tuple(replace(own, merges_codes=merges) for own in schema.categories),
        numbers=tuple(Number(name, _spelling(spellings.get(name))) for name in names["number"]),
    )


def _spelling(stored: Mapping[str, Any] | None) -> Spelling:
    if stored is None:
        return Spelling()
    dates = Dates(tuple(stored["dates"]["orders"]), stored["dates"]["format"])
    return Spelling(str(stored["decimal_marks"]), bool(stored["holds_dates"]), dates)


def _curve(stored: Mapping[str, Any]) -> Curve:
    knots, scores = (tuple(map(float, stored[name])) for name in ("knots", "scores"))
    return Curve(stored["name"], knots, scores)
