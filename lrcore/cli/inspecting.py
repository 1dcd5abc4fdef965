"""`weights` and `explain`: a look inside a model."""

from contextlib import suppress
from dataclasses import asdict
from itertools import repeat

import click

from lrcore.api.estimator import load
from lrcore.cli.options import JSON
from lrcore.cli.printing import print_blocks, print_json
from lrcore.core.errors import InputError
from lrcore.core.spans import Spans
from lrcore.core.table import Table
from lrcore.features.builder import MatrixBuilder

__all__ = ["explain", "weights"]


@click.command()
@click.argument("model")
@click.option("--top", default=10, metavar="N", help="Features for each class.  [default: 10]")
@JSON
def weights(model: str, top: int, as_json: bool) -> None:
    """List the highest and lowest weights of MODEL."""
    fitted = load(model)
    strongest = fitted.top_features(top)
    if as_json:
        by_label = {str(label): dict(found) for label, found in strongest.items()}
        print_json({"bias": fitted.bias, "top_features": by_label})
        return
    labels = reversed(fitted.classes) if len(fitted.classes) == 2 else fitted.classes
    print_blocks(
        *(
            Table([f"for {label}", "weight"], [[n, f"{w:+.4f}"] for n, w in strongest[label]])
            for label in labels
        )
    )


@click.command()
@click.argument("model")
@click.argument("text", nargs=-1, required=True)
@JSON
def explain(model: str, text: tuple[str, ...], as_json: bool) -> None:
    """Show why TEXT gets its label, feature by feature.

    A model trained on a feature file takes features, as in "good 1 film 2" or "3:0.5 7:1".
    """
    fitted = load(model)
    row = " ".join(text)
    found = fitted.explain(row if fitted.features else _features(row) or row)
    if as_json:
        print_json(asdict(found))
    else:
        print_blocks(found)


def _features(row: str) -> dict[str, float] | None:
    """Read a row of `pairs` or `svmlight`, or return None if it is neither."""
    for syntax in ("pairs", "svmlight"):
        builder = MatrixBuilder(syntax, None)
        with suppress(InputError):
            builder.add(Spans.of([row]))
            matrix, vocabulary = builder.finish()
            values = repeat(1.0) if matrix.values is None else matrix.values.tolist()
            return dict(zip((vocabulary[i] for i in matrix.indices), values, strict=False))
    return None
