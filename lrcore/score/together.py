"""Several models as one, so that a text is split and its terms are looked up only once.

Their weights become columns of one table over all their features. Where a model divides by a norm,
the squares of that are one more column, since under presence they add up as weights do.
"""

from collections.abc import Hashable, Sequence
from dataclasses import fields, replace

import numpy as np

from lrcore.core.cached import cached_property
from lrcore.core.types import Floats
from lrcore.core.vocabulary import Vocabulary
from lrcore.model.model import Model
from lrcore.model.weights import DenseWeights
from lrcore.score.scorer import Scorer
from lrcore.targets.task import SeveralLabels

__all__ = ["Panel", "panels"]

_ROW_BYTES = 64  # a wider table would cost more in cache misses and memory than sharing saves


class Panel:
    """Some models that one scorer serves."""

    def __init__(self, members: dict[int, Scorer]):
        self.members = members
        """Each one's own scorer, by its place among all the models."""

    @cached_property
    def scorer(self) -> Scorer:
        first, *others = self.members.values()
        return Scorer(_joined([own.model for own in self.members.values()])) if others else first

    def apart(self, sums: Floats) -> dict[int, Floats]:
        """Turn the margins that `scorer` gives into each member's own."""
        if len(self.members) == 1:
            return dict.fromkeys(self.members, sums)
        margins, start = {}, 0
        for place, own in self.members.items():
            model, found = own.model, sums[:, start : start + _n_columns(own.model)]
            if model.norm_scale is not None:
                found, squares = found[:, :-1], found[:, -1:]
                found = found * (1 / np.sqrt(np.where(squares == 0, 1, squares)))
            margins[place], start = found + model.bias, start + _n_columns(model)
        return margins


def panels(scorers: Sequence[Scorer], columns: Sequence[Hashable]) -> list[Panel]:
    """Return each model's panel. Those in one have the same text settings and `columns`."""
    found: list[Panel] = []
    latest: dict[Hashable, Panel] = {}
    for place, (scorer, own) in enumerate(zip(scorers, columns, strict=True)):
        kind = _kind(scorer.model)
        panel = latest.get((kind, own)) if kind else None
        if panel is None or not _fit([scorer, *panel.members.values()]):
            panel = latest[kind, own] = Panel({})
        panel.members[place] = scorer
        found.append(panel)
    return found


def _kind(model: Model) -> Hashable:
    """Return what models must share to be joined, or None if this one cannot be."""
    weights, scale, features = model.weights, model.norm_scale, model.schema.features
    if not isinstance(weights, DenseWeights) or model.schema.is_table:
        return None
    # The squares of counts do not add up as weights do, and 8 bits hold only the square of 1.
    if scale is not None and not (model.presence and (weights.steps is None or (scale == 1).all())):
        return None
    settings = features and tuple(getattr(features, own.name) for own in fields(features))
    return settings, model.presence, weights.table.dtype


def _fit(scorers: list[Scorer]) -> bool:
    models = [scorer.model for scorer in scorers]
    return sum(map(_n_columns, models)) * models[0].weights.stored.itemsize <= _ROW_BYTES


def _n_columns(model: Model) -> int:
    return model.task.width + (model.norm_scale is not None)


def _joined(models: list[Model]) -> Model:
    names = Vocabulary()
    places = [names.extend(model.vocabulary) for model in models]
    # A power of two of columns is added up in one vector.
    width, start = 1 << (sum(map(_n_columns, models)) - 1).bit_length(), 0
    table, steps = np.zeros((len(names), width), models[0].weights.stored.dtype), np.ones(width)
    for model, rows in zip(models, places, strict=True):
        own = slice(start, start + model.task.width)
        table[rows, own] = model.weights.stored
        steps[own] = 1 if model.weights.steps is None else model.weights.steps
        if model.norm_scale is not None:
            table[rows, own.stop] = model.norm_scale**2
        start += _n_columns(model)
    return replace(
        models[0],
        vocabulary=Vocabulary.joined([names]),  # without the index that extending it built
        weights=DenseWeights(table, None if table.dtype == np.float64 else steps),
        bias=np.zeros(width),
        task=SeveralLabels(tuple(range(width))),
        norm_scale=None,
        counts=None,
    )
