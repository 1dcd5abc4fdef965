"""`predict`."""

from typing import Any

import click

from lrcore.api.estimator import load
from lrcore.cli.options import LAYOUT, PAIR, SCHEDULER, THREADS, Group, keep_option
from lrcore.cli.paths import INPUT, OUTPUT
from lrcore.cli.printing import tell

__all__ = ["predict"]

_SCORING = Group(
    PAIR,
    LAYOUT,
    click.option(
        "--labelled", is_flag=True, help="The rows have labels: copy them out, for eval and sweep."
    ),
    keep_option("Columns of a table to carry through."),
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
        help="Write NA for a label whose probability is under P.  "
        "[default: the model's, or with --top, 0]",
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


@click.command()
@click.argument("model", type=INPUT)
@click.argument("data", nargs=-1, type=INPUT)
@click.option(
    "-o",
    "--output",
    type=OUTPUT,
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
        from lrcore.cli import cluster

        with cluster.connected(values["scheduler"]) as dask:
            summary = dask.score_file(fitted, paths, output, **keywords)
    else:
        summary = fitted.score_file(paths, output, **keywords)
    if output:
        tell(f"wrote {summary.rows:,} rows to {output}")
    if summary.skipped:
        tell(f"{summary.skipped:,} of {summary.rows:,} rows were skipped and are NA")
