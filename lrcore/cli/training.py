"""`cv` and `train`."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import click
import numpy as np

from lrcore import pure
from lrcore.api.estimator import LogisticRegression, load
from lrcore.api.pure_backend import PureTrainer
from lrcore.api.validation import cross_validate
from lrcore.cli import cluster
from lrcore.cli.fit_summary import print_fit
from lrcore.cli.inputs import read_arguments, read_valid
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
    comma_list,
)
from lrcore.cli.paths import FOLDER, INPUT, OUTPUT
from lrcore.cli.printing import plain_lines, print_blocks, print_json, tell, truth_counts
from lrcore.core.errors import UsageError
from lrcore.core.sizes import size_text
from lrcore.core.task import SeveralLabels, one_label_task
from lrcore.data.holdout import Folding
from lrcore.io.dataset import Dataset
from lrcore.io.read import input_rows, read
from lrcore.metrics.scores import metrics_tables, rank_table
from lrcore.metrics.sweep import sweep_table
from lrcore.model.file import check_replaceable, file_size
from lrcore.report.folder import check_folder, write_results
from lrcore.report.records import Evaluation, FoldSummary, fold_table
from lrcore.storage.place import Place

__all__ = ["FITTING", "cv", "prepare", "train", "training_data"]

_LARGE_MODEL = 10**7  # bytes
_FEW_CLASSES = 12
_ONE_MACHINE = ("group", "time", "keep", "valid", "learning_curve", "write_folds")
_WITH_OUT = ("write_folds", "write_models", "keep")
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
)
_RUNNING = Group(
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
    "--out",
    type=FOLDER,
    help="Write each fold's model, the predictions, plots and a report into this folder.",
)
@click.option("--write-folds", is_flag=True, help="With --out, also write each fold's rows.")
@click.option(
    "--write-models", is_flag=True, help="With --out, write each fold's model however large it is."
)
@click.option(
    "--keep",
    metavar="A,B,...",
    callback=lambda _context, _option, text: comma_list(text or ""),
    help="With --out, copy these columns of a table into the predictions.",
)
@click.option(
    "--learning-curve",
    is_flag=True,
    help="Also fit on parts of the training rows, to show whether more labelled rows would help.",
)
@click.option(
    "--plain", is_flag=True, help="Print only each fold's accuracy, precision, recall and F1."
)
@FITTING
@_RUNNING
def cv(out: str | None, plain: bool, **values: Any) -> None:
    """Estimate how well a model will do on new rows.

    The rows are cut into parts, called folds. Each fold is scored by a model that was trained on
    the others, and its accuracy, precision, recall and F1 are printed.

    DATA is one or more files of labelled text or features, a table, or a folder with a folder
    for each class.

    \b
    lrcore cv reviews.csv --out results
    lrcore cv --pos good.txt --neg bad.txt --penalty auto
    """
    write_folds, learning_curve = values["write_folds"], values["learning_curve"]
    if not out and (used := next(filter(values.get, _WITH_OUT), None)):
        raise click.UsageError(f"--{used.replace('_', '-')} needs --out DIR")
    if plain and (values["as_json"] or learning_curve):
        other = "learning-curve" if learning_curve else "json"
        raise click.UsageError(f"give --plain or --{other}, not both")
    model, paths, keywords = prepare(values)
    if out:
        check_folder(out, "cv", *["split"] * write_folds)
    folds, models = FOLDS.given(values), values["write_models"]
    result: FoldSummary
    if values["scheduler"]:
        result = cluster.cross_validate(
            values["scheduler"], model, paths, keywords, folds, out, models
        )
    else:
        with training_data(model, paths, keywords) as data:
            result = found = cross_validate(model, data, learning_curve=learning_curve, **folds)
            if out:
                assert found._folds
                rows = (
                    (input_rows(*paths, of=data, **keywords), found._folds) if write_folds else None
                )
                write_results(found, out, found._data, rows, models)

    if values["as_json"] or plain:
        tell("\n".join([result.description, *result.notes]))
    if values["as_json"]:
        print_json(result.to_dict())
    elif plain:
        click.echo("\n".join(plain_lines(fold.metrics) for fold in result.folds))
    else:
        _print_folds(result)
    if out:
        tell(f"wrote {out}")


@click.command()
@click.option(
    "-o", "--output", required=True, type=OUTPUT, metavar="MODEL", help="The model file to write."
)
@click.option(
    "--valid",
    type=INPUT,
    help="Labelled rows that are not trained on. The penalty, unless you give one, and any "
    "threshold that you ask for are chosen on them, in place of folds.",
)
@FITTING
@_RUNNING
def train(output: str, **values: Any) -> None:
    """Fit a model on all of DATA, and save it.

    DATA is as for `lrcore cv`. The options about folds matter only when a penalty or a threshold
    has to be chosen by cross-validation.

    \b
    lrcore train reviews.csv -o reviews.lrc
    lrcore train mail.tsv -o spam.lrc --penalty auto --min-precision 0.99
    """
    model, paths, keywords = prepare(values)
    if output == "-":
        raise UsageError("a model cannot go to stdout; give -o the name of a file")
    check_replaceable(output)
    folds = FOLDS.given(values)
    if values["scheduler"]:
        fitted = cluster.fit(values["scheduler"], model, paths, keywords, folds)
    elif isinstance(model, pure.LogisticRegression):
        with training_data(model, paths, keywords) as data:
            fitted = LogisticRegression()._train(PureTrainer(model, data, Folding()))
    else:
        valid = partial(read_valid, values["valid"], keywords) if values["valid"] else None
        with training_data(model, paths, keywords) as data:
            fitted = model.fit(data, valid=valid, **folds)
    fitted.save(output)
    print_fit(fitted, values["as_json"], bool(values["valid"]))
    size = file.size if (file := Place.of(output).stored()) else file_size(fitted._model)
    tell(f"wrote {output} ({size_text(size)})")
    if size > _LARGE_MODEL and not values["max_size"]:
        tell("--max-size 1MB would give a model that scores faster and is often as accurate")


def prepare(values: Values) -> tuple[Any, list[str], Values]:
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
        settings["init"] = init = load(settings["init"])
        keywords.setdefault("features", init.features)
        keywords.setdefault("positive", init._model.task.positive)
    if not values.get("scheduler"):
        keywords["threads"] = values["threads"]
    return LogisticRegression(**settings, threads=values["threads"]), paths, keywords


@contextmanager
def training_data(model: object, paths: list[str], keywords: Values) -> Iterator[Any]:
    """Read the rows and say what they are. If the block runs out of memory, say why it may have."""
    reader = pure.read if isinstance(model, pure.LogisticRegression) else read
    n_classes = 0
    try:
        data: Dataset | pure.Dataset = reader(*paths, **keywords)
        task = data.task if isinstance(data, Dataset) else one_label_task(data.classes)
        tell(truth_counts(task, np.asarray(data.codes)))
        n_classes = len(task.classes)
        yield data
    except MemoryError:
        if n_classes <= _FEW_CLASSES:
            raise OSError("out of memory; try --min-count 2, --ngrams 1 or fewer rows") from None
        raise OSError(
            f"out of memory with {n_classes:,} classes; check that --label names the right "
            "column, or try --min-count 2 or --ngrams 1"
        ) from None


def _print_folds(result: FoldSummary) -> None:
    blocks: list[object] = [result.penalty_curve, f"{result.description}\n{fold_table(result)}"]
    if result.task.positive is None:
        first, *others = (fold.metrics._tally for fold in result.folds)
        pooled = sum(others, first).metrics()
        if isinstance(result.task, SeveralLabels):
            blocks.append(rank_table(pooled))
        blocks += metrics_tables(pooled)
    if isinstance(result, Evaluation) and len(result.classes) <= _FEW_CLASSES:
        blocks.append(sweep_table(result._outcomes.curves.every))
    print_blocks(*blocks, result.learning_curve, "\n".join(result.notes))
