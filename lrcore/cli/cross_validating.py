"""`cv`."""

from typing import Any

import click

from lrcore.api.validation import cross_validate
from lrcore.cli import cluster
from lrcore.cli.options import FOLDS, keep_option
from lrcore.cli.paths import FOLDER
from lrcore.cli.printing import plain_lines, print_blocks, print_json, tell
from lrcore.cli.training import FEW_CLASSES, FITTING, RUNNING, prepare, training_data
from lrcore.data.reading import Reading
from lrcore.evaluate.folder import check_folder, write_results
from lrcore.evaluate.records import Evaluation, FoldSummary, fold_table
from lrcore.evaluate.scores import Metrics, metrics_tables, rank_table
from lrcore.evaluate.sweep import sweep_table

__all__ = ["cv"]

_WITH_OUT = ("write_folds", "write_models", "keep")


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
@keep_option("With --out, copy these columns of a table into the predictions.")
@click.option(
    "--learning-curve",
    is_flag=True,
    help="Also fit on parts of the training rows, to show whether more labelled rows would help.",
)
@click.option("--plain", is_flag=True, help="Print only each fold's main figures, one a line.")
@FITTING
@RUNNING
def cv(out: str | None, plain: bool, **values: Any) -> None:
    """Estimate how well a model will do on new rows.

    The rows are cut into parts, called folds. Each fold is scored by a model that was trained on
    the others, and its accuracy, precision, recall and F1 are printed. With --target, its errors
    and correlations are.

    DATA is one or more files of labelled text or features, a table, or a folder with a folder
    for each class.

    \b
    lrcore cv reviews.csv --out results
    lrcore cv rated.jsonl --target score --out results
    lrcore cv --pos good.txt --neg bad.txt --penalty auto
    """
    write_folds, learning_curve = values["write_folds"], values["learning_curve"]
    if not out and (used := next(filter(values.get, _WITH_OUT), None)):
        raise click.UsageError(f"--{used.replace('_', '-')} needs --out DIR")
    if plain and (values["as_json"] or learning_curve):
        other = "learning-curve" if learning_curve else "json"
        raise click.UsageError(f"give --plain or --{other}, not both")
    model, paths, keywords = prepare(values, validates=True)
    if out:
        check_folder(out, "cv", *["split"] * write_folds)
    folds, models = FOLDS.given(values), values["write_models"]
    result: FoldSummary
    if values["scheduler"]:
        with cluster.cluster_data(values["scheduler"], model, paths, keywords) as (dask, data):
            result = found = dask.cross_validate(model, data, **folds)
            if out:
                found.write(out, models=models)
    else:
        with training_data(model, paths, keywords) as data:
            result = found = cross_validate(model, data, learning_curve=learning_curve, **folds)
            if out:
                assert found.assignment
                records = Reading(paths, **keywords).records(data) if write_folds else None
                write_results(
                    found, out, found.data, records and (records, found.assignment), models
                )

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


def _print_folds(result: FoldSummary) -> None:
    blocks: list[object] = [result.penalty_curve, f"{result.description}\n{fold_table(result)}"]
    if result.task.positive is None:
        first, *others = (fold.metrics.tally for fold in result.folds)
        pooled = Metrics(sum(others, first))
        if result.task.is_multi_label:
            blocks.append(rank_table(pooled))
        blocks += metrics_tables(pooled)
    if isinstance(result, Evaluation) and 0 < len(result.classes) <= FEW_CLASSES:
        blocks.append(sweep_table(result.curves.every))
    print_blocks(*blocks, result.learning_curve, "\n".join(result.notes))
