"""`train`, and what the other commands that fit share with it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, cast

import click
import numpy as np

from lrcore import pure
from lrcore.api.base import Estimator, state_of, with_state
from lrcore.api.estimator import LogisticRegression, load
from lrcore.api.fitting import trained
from lrcore.api.pure_backend import PureTrainer
from lrcore.api.regression import Regression
from lrcore.cli import cluster
from lrcore.cli.fit_summary import print_fit
from lrcore.cli.inputs import read_arguments
from lrcore.cli.options import (
    FOLDS,
    GROUPING,
    JSON,
    LABELS,
    LAYOUT,
    MORE_COLUMNS,
    SCHEDULER,
    SOURCE,
    TEXT,
    THREADS,
    TRAINING,
    Group,
    Values,
)
from lrcore.cli.paths import INPUT, OUTPUT
from lrcore.cli.printing import tell, truth_counts
from lrcore.cli.saving import check_model_output, tell_saved
from lrcore.core import heap
from lrcore.core.errors import UsageError
from lrcore.data.dataset import Dataset
from lrcore.data.holdout import Folding
from lrcore.data.reading import Reading
from lrcore.model.settings import Settings
from lrcore.targets.number import OneNumber
from lrcore.targets.task import one_label_task
from lrcore.train.recipe import counts_words
from lrcore.train.search import planned

__all__ = ["FEW_CLASSES", "FITTING", "RUNNING", "prepare", "train", "training_data"]

_LARGE_MODEL = 10**7  # bytes
_LARGEST_IN_HEAP = 4 << 20  # larger arrays would leave holes that outlast them
FEW_CLASSES = 12
_ONE_MACHINE = ("learning_curve", "write_folds", "memory")
FITTING = Group(
    SOURCE,
    LAYOUT,
    MORE_COLUMNS,
    LABELS,
    click.option(
        "--weight",
        metavar="COLUMN",
        help="A table's column that says how much each row counts in training.",
    ),
    TEXT,
    TRAINING,
    FOLDS,
    GROUPING,
    THREADS,
    click.option(
        "--memory",
        metavar="SIZE",
        help="How much memory training may use, such as 2GB. Rows beyond it go to temporary "
        "files. The model is the same.  [default: half of what the process may have]",
    ),
)
RUNNING = Group(
    click.option(
        "--backend",
        type=click.Choice(["compiled", "pure"]),
        default="compiled",
        help="pure runs a short, slow version in plain Python, to read or to check results "
        "against. It does only gradient descent, on feature files.  [default: compiled]",
    ),
    SCHEDULER,
    JSON,
)


@click.command()
@click.option(
    "-o", "--output", required=True, type=OUTPUT, metavar="MODEL", help="The model file to write."
)
@click.option(
    "--valid",
    type=INPUT,
    multiple=True,
    help="Labelled rows that are not trained on. The penalty, unless you give one, and any "
    "threshold that you ask for are chosen on them, in place of folds.",
)
@FITTING
@RUNNING
def train(output: str, **values: Any) -> None:
    """Fit a model on all of DATA, and save it.

    DATA is as for `lrcore cv`. The options about folds matter only when a penalty, a threshold or
    the calibration of a --target has to be chosen by cross-validation.

    \b
    lrcore train reviews.csv -o reviews.lrc
    lrcore train rated.jsonl --target score -o quality.lrc
    lrcore train mail.tsv -o spam.lrc --penalty auto --min-precision 0.99
    """
    model, paths, keywords = prepare(values)
    check_model_output(output)
    fitted = _fitted(model, paths, keywords, values)
    fitted.save(output)
    print_fit(fitted, values["as_json"], bool(values["valid"]))
    if tell_saved(fitted, output) > _LARGE_MODEL and not values["max_size"]:
        tell("--max-size 1MB would give a model that scores faster and is often as accurate")


def _fitted(model: Any, paths: list[str], keywords: Values, values: Values) -> Estimator:
    """The rows are freed on return, so that saving can use their memory."""
    folds = FOLDS.given(values)
    valid = _validation(values["valid"], keywords) if values["valid"] else None
    if values["scheduler"]:
        with cluster.cluster_data(values["scheduler"], model, paths, keywords) as (dask, data):
            return cast(Estimator, dask.fit(model, data, valid=valid, **folds))
    with training_data(model, paths, keywords) as data:
        if isinstance(model, pure.LogisticRegression):
            blank = LogisticRegression()
            return with_state(blank, trained(state_of(blank), PureTrainer(model, data, Folding())))
        return cast(Estimator, model.fit(data, valid=valid, **folds))


def _validation(paths: tuple[str, ...], keywords: Values) -> Reading:
    """Validation rows are laid out as the training rows are, but need no side columns."""
    return replace(Reading(paths, **keywords), pos=None, neg=None, group=None, time=None, keep=())


def prepare(values: Values, validates: bool = False) -> tuple[Any, list[str], Values]:
    """Return the unfitted model and the arguments of `read`. Bad settings fail before reading."""
    paths, keywords = read_arguments(values)
    settings = TRAINING.given(values)
    if values.get("scheduler") and (used := next(filter(values.get, _ONE_MACHINE), None)):
        raise UsageError(f"--{used.replace('_', '-')} is for one machine; leave out --scheduler")
    if values.get("backend") == "pure":
        if values["scheduler"]:
            raise UsageError("the pure backend runs on one machine; leave out --scheduler")
        if values.get("valid"):
            raise UsageError("the pure backend has no --valid; use the compiled one")
        return pure.LogisticRegression(**settings), paths, keywords
    if "rate" in settings and settings.get("solver") != "gd":
        raise UsageError("--rate is the step size of gradient descent; add --solver gd")
    if "init" in settings:
        settings["init"] = init = load(settings["init"], positive=keywords.pop("positive", None))
        old = state_of(init).model
        keywords.setdefault("features", init.features)
        keywords |= {"earlier": old.schema, "known": old.classes}
        if old.task.is_number and not keywords.keys() & {"target", "label"}:
            if old.schema.label is None:
                raise UsageError("the model to update predicts a number; name its --target")
            keywords["target"] = old.schema.label
    kind: type[LogisticRegression | Regression] = LogisticRegression
    if "target" in keywords:
        Settings.among(settings).require_task(OneNumber())
        kind = Regression
    model = kind(**settings, threads=values["threads"], memory=values["memory"])
    if not values.get("scheduler"):
        own = values["memory"], state_of(model).settings, values["folds"], validates
        keywords |= {"threads": values["threads"], "memory": planned(*own)}
    return model, paths, keywords


@contextmanager
def training_data(model: Any, paths: list[str], keywords: Values) -> Iterator[Any]:
    """Read the rows and say what they are. If the block runs out of memory, say why it may have."""
    n_classes = 0
    # These hold for the whole process, so it is for the command to ask, and not the library.
    heap.share_one_heap()
    heap.set_thresholds(_LARGEST_IN_HEAP, 8 * _LARGEST_IN_HEAP)
    try:
        data: Dataset | pure.Dataset
        if isinstance(model, pure.LogisticRegression):
            data = pure.read(*paths, **keywords)
        else:
            state, reading = state_of(model), Reading(paths, **keywords, borrows=True)
            data = reading.dataset(not counts_words(state.settings, state.init))
        task = OneNumber() if "target" in keywords else one_label_task(data.classes)
        task = data.task if isinstance(data, Dataset) else task
        tell(truth_counts(task, np.asarray(data.codes)))
        n_classes = len(task.classes)
        yield data
    except MemoryError:
        if n_classes <= FEW_CLASSES:
            raise OSError("out of memory; try --min-count 2, --ngrams 1 or fewer rows") from None
        raise OSError(
            f"out of memory with {n_classes:,} classes; check that --label names the right "
            "column, or try --min-count 2 or --ngrams 1"
        ) from None
