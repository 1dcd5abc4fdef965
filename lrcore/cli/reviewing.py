"""`review`."""

from typing import Any

import click

from lrcore.api.review import review as reviewed
from lrcore.cli.options import ENCODING, FOLDS, keep_option
from lrcore.cli.paths import INPUT, OUTPUT
from lrcore.cli.printing import tell
from lrcore.cli.training import FITTING, prepare, training_data
from lrcore.formats.sheet import check_sheet_name

__all__ = ["review"]


@click.command()
@click.option("-o", "--output", type=OUTPUT, help="The CSV file to write.  [default: stdout]")
@click.option(
    "--top",
    type=click.IntRange(1),
    default=100,
    metavar="N",
    help="How many rows to list.  [default: 100]",
)
@click.option(
    "--unlabelled",
    type=INPUT,
    help="List the rows of this file that are most worth labelling next, without near-duplicates.",
)
@keep_option("Copy these columns of a table into the list.")
@FITTING
def review(output: str | None, top: int, unlabelled: str | None, **values: Any) -> None:
    """List the labels that are likeliest to be wrong, or the rows to label next.

    Each row of DATA is scored by a model that was fitted without it. The rows whose own label gets
    the lowest probability come first, each with its line, its label, the predicted label and
    that probability. With --target, the largest errors come first. DATA and the training options
    are as for `lrcore cv`.

    \b
    lrcore review reviews.csv -o suspects.csv --keep id
    lrcore review reviews.csv --unlabelled new.txt --top 200 -o next.csv
    """
    output = None if output == "-" else output
    check_sheet_name(output)
    keep = values.pop("keep") if unlabelled else ()
    model, paths, keywords = prepare(values, validates=True)
    with training_data(model, paths, keywords) as data:
        options = FOLDS.given(values) | (ENCODING.given(values) if unlabelled else {})
        found = reviewed(model, data, top=top, unlabelled=unlabelled, keep=keep, **options)
    found.write(output)
    if unlabelled and len(found) < top:
        tell("the other rows are blank, or too like a row that is labelled or listed")
    if output:
        tell(f"wrote {len(found):,} rows to {output}")
