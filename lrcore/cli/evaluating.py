"""`test`, `eval` and `sweep`: how good predictions are."""

import math
from typing import Any

import click

from lrcore.api.base import state_of
from lrcore.api.estimator import load
from lrcore.api.testing import measure_files
from lrcore.cli.options import ENCODING, JSON, LABELS, LAYOUT, PAIR, THREADS, Group, Values
from lrcore.cli.paths import FOLDER, INPUT
from lrcore.cli.printing import plain_lines, print_blocks, print_json, tell, truth_counts
from lrcore.core.errors import InputError
from lrcore.core.table import Table, figure_text
from lrcore.evaluate.answering import AnswerCurve
from lrcore.evaluate.folder import check_folder, write_answered, write_sweeps
from lrcore.evaluate.scores import measure, warn_of_unpredicted
from lrcore.evaluate.sweep import Curves, Sweep, sweep_table
from lrcore.score.prediction_reader import ReadPredictions, read_predictions
from lrcore.targets.hit_curve import OperatingPoint

__all__ = ["evaluate", "sweep", "test"]

_PREDICTIONS = Group(
    click.argument("predictions", nargs=-1, required=True, type=INPUT),
    LABELS,
    click.option(
        "--multi-label",
        is_flag=True,
        help="Take a,b for a list of labels.  [default: if some prediction is a list]",
    ),
    ENCODING,
    JSON,
)


@click.command()
@click.argument("model", type=INPUT)
@click.argument("data", nargs=-1, type=INPUT)
@click.option(
    "--against",
    type=INPUT,
    metavar="MODEL",
    help="Score this model on the same rows, and show each difference with its 95% interval.",
)
@click.option("--out", type=FOLDER, help="Write predictions, metrics, plots and a report here.")
@PAIR
@LAYOUT
@THREADS
@JSON
def test(
    model: str, data: tuple[str, ...], against: str | None, out: str | None, **values: Any
) -> None:
    """Measure a saved MODEL on labelled DATA.

    DATA is laid out as for `train`, and should hold rows that the model was not trained on.

    \b
    lrcore test reviews.lrc held-out.csv --out results
    lrcore test new.lrc held-out.csv --against old.lrc
    """
    if bool(data) == bool(PAIR.given(values)):
        raise click.UsageError("give DATA, or --pos and --neg")
    if out:
        check_folder(out, "test")
    fitted = state_of(load(model, threads=values["threads"]))
    other = None if against is None else state_of(load(against, threads=values["threads"]))
    options = {**PAIR.given(values), **LAYOUT.given(values)}
    result = measure_files(fitted, list(data), other, keep_rows=bool(out), **options)
    tell(truth_counts(result.tally.task, result.truth))
    if out:
        result.write(out)
    if values["as_json"]:
        print_json(result.to_dict())
    else:
        print_blocks(result)
    if out:
        tell(f"wrote {out}")


@click.command("eval")
@click.option("--plain", is_flag=True, help="Print only the main figures, one a line.")
@_PREDICTIONS
def evaluate(plain: bool, **values: Any) -> None:
    """Measure a file of PREDICTIONS.

    The file has a true label beside each prediction, as `predict --labelled` and `cv --out` write
    it. Several files are pooled into one figure. To compare two models, use `test --against`.

    \b
    lrcore predict reviews.lrc held-out.csv --labelled -o scores.tsv
    lrcore eval scores.tsv
    """
    found, skipped, _ = _read(values)
    metrics = measure(found)
    warn_of_unpredicted(metrics)
    if values["as_json"]:
        print_json({**metrics.to_dict(), "skipped": skipped})
    else:
        print_blocks(plain_lines(metrics) if plain else metrics)


@click.command()
@click.option("--out", type=FOLDER, help="Write the curve here, as sweep.csv and two plots.")
@click.option(
    "--min-precision",
    type=float,
    metavar="X",
    help="Find the threshold with the best recall among those with a precision of X or more.",
)
@click.option(
    "--min-recall",
    type=float,
    metavar="X",
    help="Find the threshold with the best precision among those with a recall of X or more.",
)
@click.option(
    "--min-accuracy",
    type=float,
    metavar="X",
    help="Find the least probability from which X or more of the answers are right, for predict "
    "--min-probability. --out then gets answered.csv and its plot.",
)
@_PREDICTIONS
def sweep(out: str | None, min_accuracy: float | None, **values: Any) -> None:
    """Try every threshold on a file of PREDICTIONS.

    A row is predicted positive when its probability is above the threshold. This prints the
    threshold with the best F1. PREDICTIONS is as for `eval`; with more than two classes, write it
    with `predict --labelled --all-classes`.

    \b
    lrcore sweep scores.tsv --min-precision 0.95
    """
    wanted = {name: values[name] for name in ("min_precision", "min_recall")}
    if min_accuracy is not None:
        if any(value is not None for value in wanted.values()):
            raise click.UsageError("give one of --min-precision, --min-recall and --min-accuracy")
        _sweep_declining(min_accuracy, out, values)
        return
    found = _read(values).found
    found.task.require_classes("a sweep")
    if found.probabilities is None:
        reason = "a sweep needs each class's probability; run predict with --all-classes"
        raise InputError(reason, values["predictions"][0])
    curves = Curves.of(found)
    points = _points(curves.every, wanted)
    if out:
        write_sweeps(curves, out)
        tell(f"wrote {out}")
    if values["as_json"]:
        print_json({str(curve.label): _figures(curve, point) for curve, point in points.items()})
    elif any(value is not None for value in wanted.values()):
        rows = [
            [str(curve.label), *([repr(p[0]), *map(figure_text, p[1:])] if p else ["-"] * 4)]
            for curve, p in points.items()
        ]
        print_blocks(Table(["class", "threshold", "precision", "recall", "F1"], rows))
    else:
        print_blocks(sweep_table(curves.every))


def _sweep_declining(min_accuracy: float, out: str | None, values: Values) -> None:
    found, _, scores = _read(values)
    curve = AnswerCurve.of(found, best=scores)
    point = curve.choose(min_accuracy=min_accuracy)
    if out:
        write_answered(curve, out)
        tell(f"wrote {out}")
    if values["as_json"]:
        print_json(point._asdict())
    else:
        print_blocks(curve.table(point))


def _points(curves: list[Sweep], wanted: Values) -> dict[Sweep, OperatingPoint | None]:
    """A class that cannot meet the requirement has no point. If none can, that is an error."""
    points: dict[Sweep, OperatingPoint | None] = dict.fromkeys(curves)
    errors = []
    for curve in curves:
        try:
            points[curve] = curve.choose(**wanted)
        except InputError as error:
            errors.append(error)
    if len(errors) == len(curves):
        raise errors[0]
    if errors:
        tell(f"no threshold meets this for {len(errors):,} of the {len(curves):,} classes")
    return points


def _figures(curve: Sweep, point: OperatingPoint | None) -> dict[str, float | None]:
    areas = {"average_precision": curve.average_precision, "roc_auc": curve.roc_auc}
    found = point._asdict() if point else dict.fromkeys(OperatingPoint._fields)
    return found | {name: None if math.isnan(area) else area for name, area in areas.items()}


def _read(values: Values) -> ReadPredictions:
    options = {**LABELS.given(values), **ENCODING.given(values)}
    paths, multi_label = values["predictions"], values["multi_label"]
    found, skipped, _ = read = read_predictions(paths, multi_label=multi_label, **options)
    tell(truth_counts(found.task, found.truth))
    if skipped:
        tell(f"skipped {skipped:,} rows that are NA")
    return read
