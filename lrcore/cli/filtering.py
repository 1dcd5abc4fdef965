"""`filter`."""

from typing import Any

import click

from lrcore.api.estimator import load
from lrcore.cli import cluster
from lrcore.cli.options import ENCODING, SCHEDULER, THREADS, Group
from lrcore.cli.paths import FOLDER, INPUT
from lrcore.cli.printing import tell
from lrcore.formats.choose import FORMATS
from lrcore.formats.copying import NOT_COPIED

__all__ = ["filter_corpus"]

_FILTERING = Group(
    click.option(
        "--class",
        "classes",
        metavar="A,B,...",
        multiple=True,
        callback=lambda _context, _option, given: ",".join(given) or None,
        help="A row's score is the probability that it has one of these classes.  "
        "[default: the positive class of two]",
    ),
    click.option(
        "--min-probability",
        type=float,
        metavar="P",
        help="Keep the rows that score P or more.  "
        "[default: the model's threshold, if no other rule is given]",
    ),
    click.option(
        "--max-probability", type=float, metavar="P", help="Keep the rows that score P or less."
    ),
    click.option(
        "--top", metavar="X%", help="Keep this share of the corpus: the rows that score highest."
    ),
    click.option("--rejected", type=FOLDER, help="Write the rows that are not kept to DIR."),
    click.option("--score-field", metavar="NAME", help="Add each row's score under this name."),
    click.option(
        "--text",
        metavar="FIELD",
        help="The field or column that holds the text. Dots lead into objects, as in doc.body.",
    ),
    click.option(
        "--format",
        type=click.Choice(
            [name for name in FORMATS if name not in NOT_COPIED], case_sensitive=False
        ),
        help="The shards' format.  [default: from the extension and the first rows]",
    ),
    ENCODING,
    click.option(
        "--on-error",
        type=click.Choice(["stop", "skip"]),
        help="Stop at a bad row or a cut shard, or count it and go on.  [default: stop]",
    ),
    click.option(
        "--overwrite", is_flag=True, help="Remove the shards of an earlier run, and start again."
    ),
)


@click.command("filter")
@click.argument("model", type=INPUT)
@click.argument("sources", nargs=-1, required=True, type=INPUT)
@click.option("--out", type=FOLDER, required=True, help="The folder or URL for the kept rows.")
@_FILTERING
@THREADS
@SCHEDULER
def filter_corpus(model: str, sources: tuple[str, ...], out: str, **values: Any) -> None:
    """Copy the rows of SOURCES that MODEL scores well.

    SOURCES are files, folders, globs or URLs of JSON Lines, Parquet, CSV or plain lines. Each file,
    called a shard, gives one in --out with the same name, format and compression. If a run is
    interrupted, give the same command again: it skips the shards that are finished.

    \b
    lrcore filter quality.lrc crawl/ --out kept/ --min-probability 0.9
    lrcore filter language.lrc 'crawl/*.parquet' --out kept/ --class de,nl
    lrcore filter quality.lrc s3://bucket/crawl/ --out s3://bucket/kept/ --top 10%
    """
    fitted, keywords = load(model, threads=values["threads"]), _FILTERING.given(values)
    if values["scheduler"]:
        with cluster.connected(values["scheduler"]) as dask:
            rows, kept, skipped = dask.filter(fitted, sources, out, **keywords)
    else:
        rows, kept, skipped = fitted.filter(sources, out, **keywords)
    tell(f"kept {kept:,} of {rows:,} rows ({kept / max(rows, 1):.1%}) in {out}")
    if skipped:
        tell(f"skipped {skipped:,} bad rows; _lrcore/summary.json there names the shards")
