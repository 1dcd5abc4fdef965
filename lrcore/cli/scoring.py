"""`predict`, and `eval` and `sweep` of what it wrote."""

import math
from typing import Any

import click
import numpy as np

from lrcore.api.estimator import load
from lrcore.cli import cluster
from lrcore.cli.options import (
    ENCODING,
    FOLDER,
    JSON,
    LABELS,
    LAYOUT,
    PAIR,
    SCHEDULER,
    THREADS,
    Group,
    Values,
    comma_list,
)
from lrcore.cli.printing import class_counts, plain_lines, print_blocks, print_json, tell
from lrcore.core.errors import InputError
from lrcore.core.table import Table, figure_text
from lrcore.io.predictions import Predictions, read_predictions
from lrcore.metrics.scores import measure, warn_of_unpredicted
from lrcore.metrics.sweep import class_sweeps, sweep_table
from lrcore.report.folder import write_sweeps

__all__ = ["evaluate", "predict", "sweep"]

_SCORING = Group(
    PAIR,
    LAYOUT,
    click.option(
        "--labelled", is_flag=True, help="The rows have labels: copy them out, for eval and sweep."
    ),
    click.option(
        "--keep",
        metavar="A,B,...",
        callback=lambda _context, _option, text: comma_list(text or ""),
        help="Columns of a table to carry through.",
    ),
    click.option(
        "--prefix", metavar="TEXT", help="Start the names of the new columns with this text."
    ),
    click.option(
        "--top", type=int, metavar="K", help="Write the K likeliest labels, each with its score."
    ),
    click.option(
        "--min-probability",
        type=float,
        metavar="P",
        help="Write NA for a label whose probability is under P.  [default: the model's, or 0]",
    ),
    click.option("--margins", is_flag=True, help="Write log odds in place of probabilities."),
    click.option("--all-classes", is_flag=True, help="Write a header and a column for each class."),
    click.option("--digits", type=int, metavar="N", help="Round the scores.  [default: exact]"),
    click.option(
        "--on-error",
        type=click.Choice(["stop", "skip"]),
        help="Stop at a bad row, or write NA for it.  [default: stop]",
    ),
)

_PREDICTIONS = Group(click.argument("predictions", nargs=-1, required=True), LABELS, ENCODING, JSON)


@click.command()
@click.argument("model")
@click.argument("data", nargs=-1)
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="TSV, or by its extension .csv, .jsonl or .parquet.  [default: stdout]",
)
@_SCORING
@THREADS
@SCHEDULER
def predict(model: str, data: tuple[str, ...], output: str | None, **values: Any) -> None:
    """Score DATA with MODEL: a row out for each row in.

    DATA is any number of files, which may be compressed. Without it, or for -, read stdin.

    \b
    lrcore predict reviews.lrc new.txt.gz -o scores.tsv
    lrcore predict reviews.lrc new.csv --keep id -o scores.parquet
    """
    fitted = load(model, threads=values["threads"])
    keywords = _SCORING.given(values)
    paths = list(data) if data or PAIR.given(values) else ["-"]
    if values["scheduler"]:
        summary = cluster.score_file(values["scheduler"], fitted, paths, output, keywords)
    else:
        summary = fitted.score_file(paths, output, **keywords)
    if output:
        tell(f"wrote {summary.rows:,} rows to {output}")
    if summary.skipped:
        tell(f"{summary.skipped:,} of {summary.rows:,} rows were skipped and are NA")


@click.command("eval")
@click.option("--plain", is_flag=True, help="Print only accuracy, precision, recall and F1.")
@_PREDICTIONS
def evaluate(plain: bool, **values: Any) -> None:
    """Measure PREDICTIONS, from `predict --labelled` or `cv --out`."""
    found = _read(values)
    metrics = measure(found.task, found.truth, found.predicted, found.probabilities)
    warn_of_unpredicted(metrics)
    if values["as_json"]:
        print_json({**metrics.to_dict(), "skipped": found.skipped})
    else:
        print_blocks(plain_lines(metrics) if plain else metrics)


@click.command()
@click.option("--out", type=FOLDER, help="Write sweep.csv and the two plots.")
@click.option("--min-precision", type=float, metavar="X", help="Find the best recall at this.")
@click.option("--min-recall", type=float, metavar="X", help="Find the best precision at this.")
@_PREDICTIONS
def sweep(out: str | None, **values: Any) -> None:
    """Sweep PREDICTIONS into a precision-recall curve."""
    found = _read(values)
    if found.probabilities is None:
        remedy = "run predict with --all-classes, and without --margins"
        raise InputError(
            f"a sweep needs each class's probability; {remedy}", values["predictions"][0]
        )
    curves = list(class_sweeps(found.task, found.truth, found.probabilities))
    wanted = {name: values[name] for name in ("min_precision", "min_recall")}
    points = {str(curve.label): curve.choose(**wanted) for curve in curves}
    if out:
        write_sweeps(curves, out)
        tell(f"wrote {out}")
    if values["as_json"]:
        print_json(
            {
                label: {
                    **point._asdict(),
                    "average_precision": _defined(curve.average_precision),
                    "roc_auc": _defined(curve.roc_auc),
                }
                for curve, (label, point) in zip(curves, points.items(), strict=True)
            }
        )
    elif any(value is not None for value in wanted.values()):
        rows = [[name, repr(p.threshold), *map(figure_text, p[1:])] for name, p in points.items()]
        print_blocks(Table(["class", "threshold", "precision", "recall", "F1"], rows))
    else:
        print_blocks(sweep_table(curves))


def _defined(value: float) -> float | None:
    return None if math.isnan(value) else value


def _read(values: Values) -> Predictions:
    found = read_predictions(
        values["predictions"], **LABELS.given(values), **ENCODING.given(values)
    )
    tell(class_counts(found.classes, np.bincount(found.truth, minlength=len(found.classes))))
    if found.skipped:
        tell(f"skipped {found.skipped:,} rows that are NA")
    return found
