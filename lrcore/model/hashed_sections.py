"""The part of a .lrc file that only a HashedModel has."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from lrcore.core.vocabulary import Vocabulary
from lrcore.model.hashed import HashedModel, Hashing, hashed_model
from lrcore.model.header import decision_of, field, task_of
from lrcore.model.layers import Layers
from lrcore.model.sections import Arrays, narrowed, section

__all__ = ["hashed_sections", "model_of_sections"]


def hashed_sections(model: HashedModel) -> Arrays:
    layers, kept = model.layers, model.hashing.kept
    found = {
        "table": layers.table,
        "projection": layers.projection,
        "tree": None if layers.tree is None else narrowed(layers.tree),
        "buckets": None if kept is None else narrowed(kept),
    }
    return {name: array for name, array in found.items() if array is not None}


def model_of_sections(header: Mapping[str, Any], words: Vocabulary, arrays: Arrays) -> HashedModel:
    """Undo `hashed_sections` and `header_of`, trusting nothing."""
    stored = field(header, "hashing", dict)
    width = field(stored, "width", int)
    if width < 1:
        raise ValueError("its table has no columns")

    def optional(name: str, type_code: str, kind: type, *shape: int) -> Any:
        if name not in arrays:
            return None
        return section(arrays, name, type_code).astype(kind, copy=False).reshape(shape)

    numbers = (stored[name] for name in ("ngrams", "shortest_run", "longest_run", "buckets"))
    labels, kept = tuple(field(stored, "labels", list)), optional("buckets", "u", np.int32, -1)
    layers = Layers(
        section(arrays, "table", "f4").reshape(-1, width),
        optional("projection", "f4", np.float32, width, -1),
        optional("tree", "u", np.int32, -1, 2),
    )
    task, settings = task_of(header), field(header, "settings", dict)
    hashing = Hashing(*numbers, labels=labels, kept=kept)  # type: ignore[misc]
    model = hashed_model(words, hashing, layers, task, settings)
    return replace(model, **decision_of(header, task))
