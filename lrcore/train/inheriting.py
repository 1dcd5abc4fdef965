"""What a fit takes over from an earlier model besides its weights: classes, settings and cuts."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

import numpy as np

from lrcore.core.errors import UsageError
from lrcore.core.notes import note
from lrcore.core.shards import Shard
from lrcore.core.types import Codes, Ids, Label
from lrcore.core.values import is_number, label_key
from lrcore.core.wording import listed
from lrcore.data.rows import Rows
from lrcore.model.model import Model
from lrcore.model.settings import Settings
from lrcore.model.weights import weights_of
from lrcore.schema.schema import Schema
from lrcore.targets.names import match_labels
from lrcore.targets.task import Task, one_label_task

__all__ = ["inherited_settings", "widened", "with_classes_of"]

_INHERITED = ("penalty", "l1", "class_weight", "bias", "min_count", "max_size")


def inherited_settings(settings: Settings, old: Model) -> Settings:
    """Take the earlier model's settings, where these have their defaults."""
    if settings.solver == "gd":
        return settings
    blank = Settings()
    names = (name for name in _INHERITED if getattr(settings, name) == getattr(blank, name))
    return replace(settings, **{name: old.settings[name] for name in names if name in old.settings})


def with_classes_of(old: Model, rows: Rows) -> Rows:
    """Give the rows the model's classes, and after those any new ones that they have."""
    task, own = old.task, rows.task
    if own.is_number != task.is_number or own.is_multi_label > task.is_multi_label:
        raise UsageError(
            f"the model to update predicts {task.name}, but these rows give {own.name}; check "
            "--label or --target, or train a new model"
        )
    rows = _with_names_of(old.schema, rows)
    if task.is_number:
        return rows
    places = match_labels(own.classes, old.classes)
    new = [own.classes[code] for code in np.flatnonzero(places < 0)]
    if len(new) == len(places) >= len(old.classes):
        raise UsageError(
            f"the model to update has the classes {listed(old.classes, 4)}, but these rows only "
            f"{listed(new, 4)}; spell them alike, or train a new model"
        )
    if new:
        advice = "; add some rows of each old class, or it must guess where those end"
        guesses = not (task.is_multi_label or old.counts)
        advice *= guesses and len(places) - len(new) < len(old.classes)
        note(f"the model gains these classes: {listed(new)}{advice}", is_warning=True)
        places[places < 0] = len(old.classes) + np.arange(len(new))
        classes = _of_one_type(old.classes, new)
        task = replace(task, classes=classes) if task.is_multi_label else one_label_task(classes)
    header = replace(rows.header, codes=_recoded(rows.header.codes, places, task), task=task)
    return replace(rows, header=header, shards=rows.shards.map(_recoded_shard, places, task))


def _with_names_of(old: Schema, rows: Rows) -> Rows:
    """Rows that do not name their columns leave the model to look for the same ones as before."""
    own = rows.header.schema
    schema = replace(own, label=own.label or old.label)
    if own.from_text and "text" not in own.names and len(old.columns) == len(old.texts) == 1:
        schema = replace(schema, texts=old.texts)
    return replace(rows, header=replace(rows.header, schema=schema))


def _of_one_type(old: Sequence[Label], new: Sequence[Label]) -> tuple[Label, ...]:
    """A file's labels are texts, but a model of numbers goes on predicting numbers if it can."""
    if type(old[0]) not in (int, float) or not all(map(is_number, new)):
        return tuple(map(str, (*old, *new)))
    numbers = (Decimal(label_key(label)) for label in new)
    return (*old, *(type(old[0])(own) if own == int(own) else float(own) for own in numbers))


def _recoded_shard(shard: Shard, places: Ids, task: Task) -> Shard:
    return replace(shard, codes=_recoded(shard.codes, places, task))


def _recoded(codes: Codes, places: Ids, task: Task) -> Codes:
    if task.is_multi_label and codes.ndim == 1:  # one label a row is a list of one
        codes = codes[:, np.newaxis] == np.arange(len(places))
    return task.recoded(codes, places).astype(codes.dtype)


def widened(old: Model, task: Task) -> Model:
    """Return the model under a task with more classes, which have no weights yet."""
    if len(task.classes) == len(old.classes):
        return old
    weights, bias, threshold = old.weights.matrix(), old.bias, old.threshold
    if old.task.is_binary:
        halves = np.array([-0.5, 0.5])
        weights, bias = weights_of(old.weights.dense() * halves).matrix(), bias * halves
        threshold = 0.5
    more = 0, task.width - len(bias)
    if isinstance(threshold, tuple):
        threshold = tuple(np.pad(threshold, more, "median").tolist())
    return replace(
        old,
        task=task,
        weights=weights_of(replace(weights, n_features=task.width)),
        bias=np.pad(bias, more, "mean"),
        threshold=threshold,
    )
