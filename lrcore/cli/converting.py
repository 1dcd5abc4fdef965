"""`convert`."""

import click

from lrcore.api.estimator import load
from lrcore.cli.paths import INPUT, OUTPUT
from lrcore.cli.saving import check_model_output, tell_saved

__all__ = ["convert"]


@click.command()
@click.argument("model", type=INPUT)
@click.option("-o", "--output", type=OUTPUT, required=True, help="The .lrc file to write.")
@click.option(
    "--positive",
    metavar="LABEL",
    help="Of two classes, the one that is looked for.  [default: by their names, or neither]",
)
def convert(model: str, output: str, positive: str | None) -> None:
    """Save fastText's classifier MODEL, or a text model, as a .lrc file.

    The new file gives the same answers, opens sooner, and is often far smaller.

    \b
    lrcore convert quality.bin -o quality.lrc --positive hq
    """
    check_model_output(output)
    fitted = load(model, positive=positive)
    fitted.save(output)
    tell_saved(fitted, output)
