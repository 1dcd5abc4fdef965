"""`info`, `weights` and `explain`: a look inside a model."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from itertools import repeat
from typing import Any

import click

from lrcore.api.base import state_of
from lrcore.api.estimator import load
from lrcore.cli.options import JSON
from lrcore.cli.paths import INPUT
from lrcore.cli.printing import print_blocks, print_json
from lrcore.core.errors import InputError
from lrcore.core.sizes import size_text
from lrcore.core.spans import Spans
from lrcore.core.table import Table
from lrcore.core.wording import from_to, some_of
from lrcore.model.file import file_size, open_model
from lrcore.model.header import header_of
from lrcore.model.weights import SparseWeights
from lrcore.schema.schema import Schema
from lrcore.schema.tokens import tokenised
from lrcore.storage.place import Place

__all__ = ["explain", "info", "weights"]

_MOST_LISTED = 10
_OF_COLUMNS = ("fields", "exact_codes", "spellings")


@click.command()
@click.argument("model", type=INPUT)
@JSON
def info(model: str, as_json: bool) -> None:
    """Describe MODEL: its task, classes, features, settings, training and size."""
    found, version = open_model(model)
    header, stored = header_of(found), found.weights
    facts = {
        "task": header["task"],
        "classes": header["classes"],
        "range": found.calibration and [found.calibration.ys[0], found.calibration.ys[-1]],
        "threshold": found.threshold if found.task.has_threshold else None,
        "min_probability": found.min_probability,
        "input": "raw text" if found.schema.from_text else "features",
        "text": header.get("hashing") or header["text"],
        "columns": found.schema.names,
        "features": len(found.vocabulary),
        "weights": stored.stored.size,
        "sparse": isinstance(stored, SparseWeights),
        "bits": 8 * stored.stored.itemsize,
        "settings": header["settings"],
        "training": header.get("training"),
        "size": file.size if (file := Place.of(model).stored()) else file_size(found),
        "format_version": version,
    }
    if as_json:
        print_json(facts)
    else:
        print_blocks(_description(facts))


def _description(facts: dict[str, Any]) -> str:
    form = "sparse" if facts["sparse"] else "dense"
    lines = {
        "task": facts["task"],
        "classes": facts["classes"] and f"{len(facts['classes']):,}: {_shown(facts['classes'])}",
        "predicts": facts["range"] and from_to(*facts["range"]),
        "threshold": _shown(facts["threshold"]),
        "declines under": _shown(facts["min_probability"] or None),
        "input": facts["input"],
        "text settings": _shown(
            facts["text"] and {k: v for k, v in facts["text"].items() if v and k not in _OF_COLUMNS}
        ),
        "columns": _shown(facts["columns"]),
        "features": f"{facts['features']:,}",
        "weights": f"{facts['weights']:,}, {form}, of {facts['bits']} bits each",
        "settings": _shown(facts["settings"]),
        **_training(facts["training"]),
        "size": f"{size_text(facts['size'])} ({facts['size']:,} bytes)",
        "format version": facts["format_version"],
    }
    return "\n".join(f"{name:<16}{text}" for name, text in lines.items() if text)


def _training(record: dict[str, Any] | None) -> dict[str, str]:
    if record is None:
        return {}
    unknown = record["unknown_words"]
    return {
        "training rows": f"{record['rows']:,}",
        "held out": _shown(record["held_out"])
        + " (the figures are of the answered rows)" * ("answered" in record["held_out"]),
        "unknown words": "" if unknown is None else f"{unknown:.1%} in held-out rows",
        "trained by": f"lrcore {_shown(record['lrcore'])}",
    }


def _shown(value: Any) -> str:
    """Put a JSON value on one line, with a long list cut short and no control characters."""
    if isinstance(value, dict):
        return ", ".join(f"{_shown(k)}={_shown(v)}" for k, v in value.items() if v is not None)
    if isinstance(value, list | tuple):
        return some_of(value, _MOST_LISTED, _shown)
    text = "" if value is None else str(value)
    return text if text.isprintable() else repr(text)


@click.command()
@click.argument("model", type=INPUT)
@click.option("--top", default=10, metavar="N", help="Features for each class.  [default: 10]")
@JSON
def weights(model: str, top: int, as_json: bool) -> None:
    """List the features of MODEL that speak most for each class, or for a high or low number."""
    fitted = load(model)
    strongest = fitted.top_features(top)
    if as_json:
        by_label = {str(label): dict(found) for label, found in strongest.items()}
        print_json({"bias": fitted.bias, "top_features": by_label})
        return
    task = state_of(fitted).model.task
    labels = reversed(task.sides) if task.width < len(task.sides) else task.sides
    print_blocks(
        *(
            Table([f"for {label}", "weight"], [[n, f"{w:+.4f}"] for n, w in strongest[label]])
            for label in labels
        )
    )


@click.command()
@click.argument("model", type=INPUT)
@click.argument("text", nargs=-1, required=True)
@JSON
def explain(model: str, text: tuple[str, ...], as_json: bool) -> None:
    """Show why TEXT gets its label or its number, feature by feature.

    A model trained on a feature file takes features, as in "good 1 film 2" or "3:0.5 7:1".
    A model of several columns takes a word for each, as in title="Good film" party=green.
    """
    fitted = load(model)
    row = " ".join(text)
    if (schema := state_of(fitted).model.schema).is_table:
        found = fitted.explain(_cells(schema, text))
    else:
        found = fitted.explain(row if fitted.features else _features(row) or row)
    if as_json:
        print_json(asdict(found))
    else:
        print_blocks(found)


def _cells(schema: Schema, words: Sequence[str]) -> dict[str, str]:
    """Read words such as party=green. Any others are the first text, and the rest is blank."""
    cells = {own.name: "" for own in schema.columns}
    for word in words:
        name, equals, value = word.partition("=")
        if equals and name in cells:
            cells[name] = value
        elif schema.texts and not (equals and name.isidentifier()):
            cells[schema.texts[0].name] += f" {word}"
        else:
            raise click.UsageError(f"expected COLUMN=VALUE, not {word!r}; the model reads {schema}")
    return cells


def _features(row: str) -> dict[str, float] | None:
    """Read a row of `pairs` or `svmlight`, or return None if it is neither."""
    for syntax in ("pairs", "svmlight"):
        with suppress(InputError):
            matrix, vocabulary = tokenised(Spans.of([row]), None, syntax)
            values = repeat(1.0) if matrix.values is None else matrix.values.tolist()
            return dict(zip((vocabulary[i] for i in matrix.indices), values, strict=False))
    return None
