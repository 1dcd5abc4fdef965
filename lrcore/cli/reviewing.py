"""`review`."""

from typing import Any

import click

from lrcore.api.base import state_of
from lrcore.api.review import suspects, to_label
from lrcore.cli.options import ENCODING, FOLDS, keep_option
from lrcore.cli.paths import INPUT, OUTPUT
from lrcore.cli.printing import tell
from lrcore.cli.training import FITTING, prepare, training_data
from lrcore.data.holdout import Folding
from lrcore.formats.sheet import check_sheet_name, write_sheet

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
        if unlabelled:
            model.fit(data, **FOLDS.given(values))
            sheet = to_label(
                state_of(model), data, unlabelled, top, keep=keep, **ENCODING.given(values)
            )
        else:
            sheet = suspects(state_of(model), data, top, Folding(**FOLDS.given(values)))
    write_sheet(sheet, output)
    if unlabelled and len(sheet["line"]) < top:
        tell("the other rows are blank, or too like a row that is labelled or listed")
    if output:
        tell(f"wrote {len(sheet['line']):,} rows to {output}")
