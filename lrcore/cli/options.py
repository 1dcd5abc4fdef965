"""The options that several commands share. Each is named as its Python keyword is."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import click

from lrcore.core.labels import shown
from lrcore.core.notes import note
from lrcore.io.formats.choose import FORMATS
from lrcore.model.settings import WEIGHTINGS

__all__ = [
    "ENCODING",
    "FOLDER",
    "FOLDS",
    "JSON",
    "LABELS",
    "LAYOUT",
    "PAIR",
    "SCHEDULER",
    "SOURCE",
    "TEXT",
    "THREADS",
    "TRAINING",
    "Group",
    "Values",
    "comma_list",
]

Command = TypeVar("Command", bound=Callable[..., Any])
Values = dict[str, Any]


class Group:
    """Options that go together: a decorator that adds them, and a way to pick their values."""

    def __init__(self, *decorators: Callable[[Any], Any]):
        self._decorators = decorators
        self.names = [str(option.name) for option in click.command()(self(lambda: None)).params]

    def __call__(self, command: Command) -> Command:
        for decorate in reversed(self._decorators):
            command = decorate(command)
        return command

    def given(self, values: Values) -> Values:
        """Return what the user set. The rest is left to the library, where the defaults live."""
        return {name: values[name] for name in self.names if values[name] is not None}


def comma_list(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _parsed(form: str, parse: Callable[[str], Any], words: Iterable[str] = ()) -> Values:
    """Describe an option whose value is one of `words`, or else whatever `parse` makes of it."""

    def convert(_context: click.Context, _option: click.Parameter, text: str | None) -> Any:
        if text is None or text.lower() in words:
            return text and text.lower()
        try:
            return parse(text)
        except ValueError:
            raise click.BadParameter(f"expected {form}, not {text!r}") from None

    return {"metavar": form, "callback": convert}


def _penalties(text: str) -> float | list[float]:
    return [float(item) for item in comma_list(text)] if "," in text else float(text)


def _class_weights(text: str) -> dict[str, float]:
    return {label: float(w) for label, w in (item.rsplit("=", 1) for item in comma_list(text))}


def _last(_context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> str | None:
    if len(set(values)) > 1:
        note(f"--{option.name} is given more than once; only {shown(values[-1])} is used", True)
    return values[-1] if values else None


option = click.option

PAIR = Group(
    option("--pos", metavar="FILE", help="Positive texts, one a line. Use with --neg, for DATA."),
    option("--neg", metavar="FILE", help="Negative texts, one a line."),
)

SOURCE = Group(
    click.argument("data", nargs=-1),
    PAIR,
    option(
        "--example",
        is_flag=True,
        help="Use the built-in sample of model-written, model-labelled review sentences.",
    ),
    option(
        "--multi-label",
        is_flag=True,
        help="Read a label such as a,b as several labels. JSON and Parquet lists, and several "
        "__label__ words on a line, need no flag.",
    ),
)

ENCODING = Group(
    option("--encoding", metavar="NAME", help="The input's encoding.  [default: utf-8]")
)

LAYOUT = Group(
    option(
        "--format",
        type=click.Choice(list(FORMATS), case_sensitive=False),
        help="The input's format.  [default: from the extension and the first rows]",
    ),
    ENCODING,
    option(
        "--text", metavar="COLUMN", multiple=True, callback=_last, help="A table's text column."
    ),
    option(
        "--label",
        metavar="COLUMN",
        multiple=True,
        callback=_last,
        help="A table's label column, or several columns of 0 and 1, as in a,b,c.",
    ),
)

LABELS = Group(
    option("--positive", metavar="LABEL", help="The positive class of two."),
    option(
        "--classes",
        **_parsed("A,B,...", comma_list),
        help="Every class. A very rare label is taken for a mistake unless it is listed.",
    ),
)

TEXT = Group(
    option("--ngrams", type=int, metavar="N", help="Use runs of up to N words.  [default: 2]"),
    option(
        "--char-ngrams",
        type=int,
        metavar="N",
        help="Also use runs of up to N characters.  [default: 3 for text without spaces, else 0]",
    ),
    option(
        "--stem",
        is_flag=False,
        flag_value="english",
        metavar="[LANGUAGE]",
        help="Stem the words, as English unless a language is given.",
    ),
    option(
        "--stop-words",
        is_flag=False,
        flag_value="english",
        metavar="[FILE]",
        help="Drop common English words, or those in FILE, one a line.",
    ),
)

TRAINING = Group(
    option(
        "--penalty",
        **_parsed("X[,Y,...]|auto", _penalties, ["auto"]),
        help="The L2 strength, 1/C. Of several, the best is chosen.  [default: 1]",
    ),
    option("--l1", type=float, metavar="X", help="The L1 strength, for a small model."),
    option(
        "--solver",
        type=click.Choice(["auto", "gd"]),
        help="The fastest way to the optimum, or plain gradient descent.  [default: auto]",
    ),
    option("--rate", type=float, metavar="X", help="The step size of gd.  [default: 1e-4]"),
    option(
        "--tol",
        type=float,
        metavar="X",
        help="For auto, the relative distance from the optimum. For gd, the least fall of the "
        "cost in a step.  [default: 1e-6; 1e-2 for gd]",
    ),
    option("--max-passes", type=int, metavar="N", help="The most trips through the data."),
    option(
        "--class-weight",
        **_parsed("balanced|LABEL=X,...", _class_weights, ["balanced"]),
        help="Weigh the rows by their class.",
    ),
    option("--no-bias", "bias", flag_value=False, default=None, help="Fit no bias."),
    option(
        "--max-size",
        metavar="SIZE",
        help="Keep only the weights that matter most, so that the model file is no larger than "
        "this, such as 1MB.",
    ),
    option("--min-count", type=int, metavar="N", help="Drop features on fewer than N rows."),
    option(
        "--weighting",
        type=click.Choice(WEIGHTINGS),
        help="How counts become values.  [default: blend for raw text, else count]",
    ),
    option(
        "--threshold",
        **_parsed("X|f1", float, ["f1"]),
        help="Predict positive when p > X, or choose the X of the best F1.  [default: 0.5]",
    ),
    option(
        "--min-precision",
        type=float,
        metavar="X",
        help="Choose the threshold of the best recall at this precision.",
    ),
    option(
        "--min-recall",
        type=float,
        metavar="X",
        help="Choose the threshold of the best precision at this recall.",
    ),
    option(
        "--min-accuracy",
        type=float,
        metavar="X",
        help="Answer NA for the least sure rows, so that the rest are right this often.",
    ),
    option("--init", metavar="MODEL", help="Continue from a saved model."),
)

FOLDS = Group(
    option("--folds", type=int, metavar="K", help="The number of folds.  [default: 5]"),
    option(
        "--shuffle/--no-shuffle",
        default=None,
        help="Shuffle the rows.  [default: only if the labels come in runs]",
    ),
    option(
        "--stratify/--no-stratify",
        default=None,
        help="Keep the class shares in each fold.  [default: only if the labels come in runs]",
    ),
    option("--seed", type=int, metavar="N", help="The seed of the shuffle.  [default: 0]"),
)

FOLDER = click.Path(file_okay=False)

THREADS = option("--threads", type=int, metavar="N", help="Threads to use.  [default: every core]")
JSON = option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
SCHEDULER = option(
    "--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address."
)
