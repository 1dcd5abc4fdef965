"""The part of a Model that is not an array, as the JSON that both model formats hold."""

import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any, TypeVar

import numpy as np

from lrcore.core.errors import InputError
from lrcore.core.fit_report import FitReport
from lrcore.core.types import Floats, Label, PathLike, Threshold
from lrcore.core.vocabulary import Vocabulary
from lrcore.model.hashed import HashedModel
from lrcore.model.model import Model
from lrcore.model.record import TrainingRecord
from lrcore.model.weights import Weights
from lrcore.schema.stored import schema_from_json, schema_to_json
from lrcore.targets.number import OneNumber
from lrcore.targets.scales import Polyline
from lrcore.targets.task import OneOfManySigmoids, Task, one_label_task, task_named

__all__ = [
    "assemble",
    "compact_json",
    "decision_of",
    "field",
    "header_of",
    "refusing_damage",
    "require_version",
    "task_of",
    "upgraded",
    "version_of",
]

_LATEST_VERSION = 5
_NEW_IN_VERSION_3 = {"unspaced_ngrams", "fold_widths", "exact_codes", "spellings"}


Value = TypeVar("Value")


def header_of(model: Model) -> dict[str, Any]:
    """Describe the model. `norm` says whether a scale for each feature must be stored too."""
    scale = model.norm_scale
    if not _all_finite(model.weights, model.bias, scale):
        raise InputError("the model has a weight that is not finite; scale the features down")
    return {
        "task": model.task.name,
        "classes": list(model.classes),
        **({"positive": False} if model.task.lacks_positive else {}),
        **({"sigmoids": True} if isinstance(model.task, OneOfManySigmoids) else {}),
        **(_curves(model, model.task) if isinstance(model.task, OneNumber) else {}),
        "threshold": model.threshold,
        "min_probability": model.min_probability,
        "presence": model.presence,
        "norm": "none" if scale is None else "unit" if (scale == 1).all() else "scaled",
        **(_hashing(model) if isinstance(model, HashedModel) else schema_to_json(model.schema)),
        "settings": dict(model.settings),
        "fit": model.report and asdict(model.report),
        **({} if model.rows is None else {"rows": float(f"{model.rows:.6g}")}),
        **({} if model.record is None else {"training": model.record._asdict()}),
    }


def _curves(model: Model, task: OneNumber) -> dict[str, Any]:
    return {"scale": task.scale, "calibration": model.calibration or task.scale.inverse()}


def _hashing(model: HashedModel) -> dict[str, Any]:
    own = model.hashing
    lengths = {name: getattr(own, name) for name in ("ngrams", "shortest_run", "longest_run")}
    sizes = {"buckets": own.n_buckets, "width": model.layers.table.shape[1]}
    return {"hashing": {**lengths, **sizes, "labels": list(own.labels)}}


def compact_json(header: Mapping[str, Any]) -> bytes:
    """Encode as ASCII without a blank, so that a text model can hold it as one word."""
    text = json.dumps(header, separators=(",", ":"), default=lambda scalar: scalar.item())
    return text.replace(" ", "\\u0020").encode()


def version_of(model: Model) -> int:
    """Return the first format version that holds the model.

    So a stored model is written again as the same bytes, which is how `filter` recognises it.
    """
    if model.task.is_number:
        return 5
    if isinstance(model, HashedModel):
        return 4
    text = schema_to_json(model.schema)["text"] or {}
    return 3 if _NEW_IN_VERSION_3 & text.keys() else 2


def require_version(version: int, path: PathLike) -> None:
    if version > _LATEST_VERSION:
        raise InputError(
            f"this model has format version {version}, and this lrcore reads up to "
            f"{_LATEST_VERSION}; upgrade lrcore",
            path,
        )
    if version < 1:
        raise ValueError(f"there is no format version {version}")


@contextmanager
def refusing_damage(path: PathLike) -> Iterator[None]:
    """Turn whatever is wrong with a file's contents into one error that names the file."""
    try:
        yield
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, OverflowError, RecursionError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(
            f"the model file is damaged ({reason:.200}); copy or train it again", path
        ) from None


def field(header: Mapping[str, Any], name: str, kind: type[Value]) -> Value:
    """Return a field that must have exactly this JSON type."""
    value = header[name]
    if type(value) is not kind:
        raise ValueError(f"{name} is not of type {kind.__name__}")
    return value


def upgraded(header: dict[str, Any], version: int) -> dict[str, Any]:
    """Return the header of any known version as one of the latest."""
    if version == 1:
        task = one_label_task(_classes(header)).name
        return {**header, "task": task, "min_probability": 0.0, "fields": []}
    return header


def task_of(header: Mapping[str, Any]) -> Task:
    if header["task"] == OneNumber.name:
        return OneNumber(scale=Polyline.of_json(header["scale"], "ys"))
    if "sigmoids" in header and len(_classes(header)) > 1:
        return OneOfManySigmoids(_classes(header))
    has_positive = "positive" not in header or field(header, "positive", bool)
    return task_named(field(header, "task", str), _classes(header), has_positive)


def assemble(
    header: Mapping[str, Any],
    vocabulary: Vocabulary,
    weights: Weights,
    bias: Floats,
    norm_scale: Floats | None,
) -> Model:
    """Undo `header_of`, trusting nothing. A user's tokeniser is stood in for by `str.split`."""
    if header["norm"] not in ("none", "unit", "scaled"):
        raise ValueError("its kind of row norm is unknown")
    if header["norm"] == "unit":
        norm_scale = np.ones(len(vocabulary))
    if not _all_finite(weights, bias, norm_scale):
        raise ValueError("a weight is not finite")
    text, task = header["text"], task_of(header)
    schema = schema_from_json(header, str.split if text and text["tokenizer"] else None)
    if len(schema.curves) < len(schema.numbers):
        raise ValueError("its scales do not fit its columns of numbers")
    if schema.is_table and (header["presence"] or norm_scale is not None):
        raise ValueError("its weighting does not fit its columns")
    return Model(
        vocabulary,
        weights,
        bias,
        task,
        schema,
        presence=field(header, "presence", bool),
        norm_scale=norm_scale,
        **decision_of(header, task),
        settings=field(header, "settings", dict),
        report=None if header["fit"] is None else FitReport(**header["fit"]),
        rows=_weight(header["rows"]) if "rows" in header else None,
        record=TrainingRecord.of_json(header["training"]) if "training" in header else None,
        is_stored=True,
    )


def decision_of(header: Mapping[str, Any], task: Task) -> dict[str, Any]:
    """Return the fields of a Model that turn probabilities into answers."""
    return {
        "threshold": _threshold(header["threshold"], task),
        "min_probability": _probability(header["min_probability"]),
        "calibration": Polyline.of_json(header["calibration"], "xs") if task.is_number else None,
    }


def _all_finite(weights: Weights, *arrays: Floats | None) -> bool:
    with np.errstate(over="ignore"):
        largest = weights.stored if weights.steps is None else weights.steps * 128
    given = [array for array in (largest, *arrays) if array is not None]
    return all(np.isfinite([own.min(initial=0), own.max(initial=0)]).all() for own in given)


def _classes(header: Mapping[str, Any]) -> tuple[Label, ...]:
    classes = tuple(field(header, "classes", list))
    if not all(isinstance(label, Label) for label in classes):
        raise ValueError("a label is neither text nor a number")
    if len(set(classes)) < len(classes):
        raise ValueError("it has a class twice")
    return classes


def _weight(value: float) -> float:
    if not 0 < value < math.inf:
        raise ValueError("the weight of its rows is not above 0")
    return float(value)


def _threshold(threshold: Any, task: Task) -> Threshold:
    if not isinstance(threshold, list):
        return _probability(threshold)
    if not task.is_multi_label or len(threshold) != task.width:
        raise ValueError("its thresholds do not fit its labels")
    return tuple(map(_probability, threshold))


def _probability(value: float) -> float:
    # Just below 0 is the one threshold that takes a probability of exactly 0, and just above 1
    # the one that declines a probability of exactly 1.
    if not math.nextafter(0, -1) <= value <= math.nextafter(1, 2):
        raise ValueError("a threshold is not a probability")
    return float(value)
