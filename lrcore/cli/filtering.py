"""`curate` and `filter`."""

from typing import Any

import click

from lrcore.api.curation import curate
from lrcore.api.estimator import load
from lrcore.cli import cluster
from lrcore.cli.options import ENCODING, SCHEDULER, THREADS, Group, Values
from lrcore.cli.paths import FOLDER, INPUT
from lrcore.cli.printing import tell
from lrcore.core.wording import shown
from lrcore.formats.choose import FORMATS
from lrcore.formats.copying import NOT_COPIED
from lrcore.score.filtering.run import FilterSummary

__all__ = ["curate_corpus", "filter_corpus"]


def _by_name(_context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> Values:
    """Turn each NAME=VALUE into an entry. Classes that are given apart add up."""
    found: dict[str, str] = {}
    for name, _, value in (text.partition("=") for text in given):
        if not (name and value):
            raise click.BadParameter(f"write it as {option.metavar}, not {shown(name or value)}")
        if name in found and option.name == "models":
            raise click.BadParameter(f"two models are named {shown(name)}")
        found[name] = f"{found[name]},{value}" if name in found else value
    return found


def _only(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> str | None:
    if len(set(given)) > 1:
        raise click.BadParameter("give it once")
    return given[0] if given else None


_ONCE: Values = {"multiple": True, "callback": _only}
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
        "--min-score",
        type=float,
        metavar="X",
        help="Keep the rows whose number is predicted as X or more.",
    ),
    click.option(
        "--max-score",
        type=float,
        metavar="X",
        help="Keep the rows whose number is predicted as X or less.",
    ),
    click.option(
        "--top", metavar="X%", help="Keep this share of the corpus: the rows that score highest."
    ),
    click.option("--score-field", metavar="NAME", help="Add each row's score under this name."),
)
_CURATING = Group(
    click.option(
        "--model",
        "models",
        metavar="NAME=FILE",
        multiple=True,
        callback=_by_name,
        help="Run this model, and add its answer to each row as the field NAME: its number, the "
        "probability of its positive class, or else its label, with that label's probability in "
        "NAME_score. Dots nest, as in metadata.lang.",
    ),
    click.option(
        "--class",
        "classes",
        metavar="NAME=A,B,...",
        multiple=True,
        callback=_by_name,
        help="Make the field NAME the probability that a row has one of these classes.",
    ),
    click.option(
        "--where",
        metavar="RULE",
        multiple=True,
        help="Keep only the rows that meet this rule, such as lang=de,nl or 'toxic<0.2'. It "
        "compares a new field, or one that the rows have, by =, !=, <, <=, > or >=.",
    ),
    click.option(
        "--top", metavar="X%", help="Of the rows that meet the rules, keep the best X%.", **_ONCE
    ),
    click.option(
        "--by",
        metavar="FIELD",
        help="The field that ranks the rows for --top, highest first.  "
        "[default: that of the only model whose field is no label]",
        **_ONCE,
    ),
    click.option(
        "--per",
        metavar="FIELD",
        help="Take --top of the rows that have each value of this field.",
        **_ONCE,
    ),
)
_CORPUS = Group(
    click.option("--rejected", type=FOLDER, help="Write the rows that are not kept to DIR."),
    click.option(
        "--part",
        metavar="I/N",
        help="Do only part I, counted from 1, of N fixed parts of the shards. The jobs of all the "
        "parts may write to one --out at once.",
    ),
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
@_CORPUS
@THREADS
@SCHEDULER
def filter_corpus(model: str, sources: tuple[str, ...], out: str, **values: Any) -> None:
    """Copy the rows of SOURCES that MODEL scores well.

    SOURCES are files, folders, globs or URLs of JSON Lines, Parquet, CSV, WET or plain lines. Each
    file, called a shard, gives one in --out with the same name, format and compression. If a run is
    interrupted, give the same command again: it skips the shards that are finished. For several
    models, or rules on other fields, see curate.

    \b
    lrcore filter quality.lrc crawl/ --out kept/ --min-probability 0.9
    lrcore filter language.lrc 'crawl/*.parquet' --out kept/ --class de,nl
    lrcore filter quality.lrc s3://bucket/crawl/ --out s3://bucket/kept/ --top 10%
    """
    fitted = load(model, threads=values["threads"])
    keywords = _FILTERING.given(values) | _CORPUS.given(values)
    if values["scheduler"]:
        with cluster.connected(values["scheduler"]) as dask:
            _tell_of(dask.filter(fitted, sources, out, **keywords), out)
    else:
        _tell_of(fitted.filter(sources, out, **keywords), out)


@click.command("curate")
@click.argument("sources", nargs=-1, required=True, type=INPUT)
@click.option("--out", type=FOLDER, required=True, help="The folder or URL for the kept rows.")
@_CURATING
@_CORPUS
@THREADS
@SCHEDULER
def curate_corpus(sources: tuple[str, ...], out: str, **values: Any) -> None:
    """Run several models over SOURCES, and keep rows by rules.

    SOURCES are files, folders, globs or URLs of JSON Lines, Parquet, CSV or WET. Each file, called
    a shard, gives one in --out with the same name, format and compression; WET gives JSON Lines.
    Give the same command again to finish an interrupted run, or to take up new shards.
    _lrcore/report.html in --out shows what each rule did.

    \b
    lrcore curate crawl/ --out scored/ --model lang=lid.176.ftz --model quality=q.lrc
    lrcore curate scored/ --out kept/ --where lang=de,nl --top 10% --by quality --per lang
    """
    keywords = _CURATING.given(values) | _CORPUS.given(values)
    if values["scheduler"]:
        with cluster.connected(values["scheduler"]) as dask:
            _tell_of(dask.curate(sources, out, **keywords), out)
    else:
        _tell_of(curate(sources, out, threads=values["threads"], **keywords), out)


def _tell_of(result: FilterSummary, out: str) -> None:
    rows, kept, skipped = result
    tell(f"kept {kept:,} of {rows:,} rows ({kept / max(rows, 1):.1%}) in {out}")
    if skipped:
        tell(f"skipped {skipped:,} bad rows; _lrcore/summary.json there names the shards")
