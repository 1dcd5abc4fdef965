"""`features` and `split`: files for other tools, or for later."""

from typing import Any

import click

from lrcore.cli.inputs import read_arguments
from lrcore.cli.options import FOLDS, GROUPING, LABELS, LAYOUT, SOURCE, TEXT
from lrcore.cli.paths import FOLDER, OUTPUT
from lrcore.cli.printing import tell
from lrcore.data.feature_files import write_features
from lrcore.data.holdout import Folding, Holdout
from lrcore.data.reading import Reading, read
from lrcore.data.rows import Rows
from lrcore.evaluate.folder import check_folder, write_folds

__all__ = ["features", "split"]


@click.command()
@click.option("-o", "--output", type=OUTPUT, help="The file to write.  [default: stdout]")
@click.option(
    "--weighting",
    type=click.Choice(["count", "binary"]),
    default="count",
    help="Counts or presence. A learnt weighting would leak labels.  [default: count]",
)
@click.option(
    "--to",
    type=click.Choice(["pairs", "svmlight"]),
    default="pairs",
    help="The format to write. svmlight numbers the features.  [default: pairs]",
)
@SOURCE
@LAYOUT
@LABELS
@TEXT
def features(output: str | None, weighting: str, to: Any, **values: Any) -> None:
    """Turn labelled text into a feature file.

    Its lines are "+1 word count word count ...".

    \b
    lrcore features reviews.csv --ngrams 1 --stem --stop-words -o feature.txt
    """
    paths, keywords = read_arguments(values)
    data = read(*paths, **keywords).whole(None)
    write_features(data, None if output == "-" else output, to, presence=weighting == "binary")
    tell(f"wrote {len(data):,} rows with {len(data.vocabulary):,} features")


@click.command()
@click.option("--out", required=True, type=FOLDER, help="The folder to write to.")
@SOURCE
@LAYOUT
@LABELS
@FOLDS
@GROUPING
def split(out: str, **values: Any) -> None:
    """Write each fold's rows as train{i} and test{i}.

    The folds are those that `cv` makes with the same options.
    """
    paths, keywords = read_arguments(values)
    check_folder(out, "split")
    data = read(*paths, **keywords)
    (folds,) = Holdout(Rows.of(data), Folding(**FOLDS.given(values))).split.folds.gather()
    write_folds(Reading(paths, **keywords).records(data), folds, out)
    tell(f"wrote {out}: {folds.description}")
