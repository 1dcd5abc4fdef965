"""The options that several commands share. Each is named as its Python keyword is."""

import os
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import click

from lrcore.cli.paths import INPUT, InputPath
from lrcore.formats.choose import FORMATS
from lrcore.model.settings import WEIGHTINGS

__all__ = [
    "ENCODING",
    "FOLDS",
    "GROUPING",
    "JSON",
    "LABELS",
    "LAYOUT",
    "MORE_COLUMNS",
    "PAIR",
    "SCHEDULER",
    "SOURCE",
    "TEXT",
    "THREADS",
    "TRAINING",
    "Group",
    "Values",
    "keep_option",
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


def keep_option(help: str) -> Callable[[Command], Command]:
    """Declare `--keep`, whose columns go to another place in each command."""
    return click.option(
        "--keep", metavar="A,B,...", callback=lambda _c, _o, text: comma_list(text or ""), help=help
    )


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


def _one(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> str | None:
    if len(set(values)) > 1:
        raise click.BadParameter("give it once; for several columns of 0 and 1, write a,b,c")
    return values[-1] if values else None


def _one_target(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> Any:
    if len(set(values)) > 1:
        raise click.BadParameter("give it once, and train a model for each column")
    return values[-1] if values else None


def _all(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> Any:
    return values[0] if len(values) == 1 else list(values) or None


option = click.option
_COLUMNS: Values = {"metavar": "COLUMNS", "multiple": True, "callback": _all}

PAIR = Group(
    option(
        "--pos",
        type=INPUT,
        help="A file of positive texts, one on each line. With --neg, it takes the place of DATA.",
    ),
    option("--neg", type=INPUT, help="A file of negative texts, one on each line."),
)

SOURCE = Group(
    click.argument("data", nargs=-1, type=INPUT),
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
    option("--text", **_COLUMNS, help="A table's text column, or several, as in title,body."),
    option(
        "--label",
        metavar="COLUMN",
        multiple=True,
        callback=_one,
        help="A table's label column, or several columns of 0 and 1, as in a,b,c.",
    ),
    option(
        "--target",
        metavar="COLUMN",
        multiple=True,
        callback=_one_target,
        help="In place of --label, a table's column of a number to predict, such as a rating. For "
        "lines that start with the number, give 1.",
    ),
)

MORE_COLUMNS = Group(
    option("--category", **_COLUMNS, help="Also learn from these columns of categories."),
    option("--number", **_COLUMNS, help="Also learn from these columns of numbers or dates."),
)

LABELS = Group(
    option(
        "--positive",
        metavar="LABEL",
        help="Of two classes, the one that you look for. Its probability is reported, and "
        "precision and recall are about it. Names such as spam, yes or 1 need no option.",
    ),
    option(
        "--classes",
        **_parsed("A,B,...", comma_list),
        help="List every class. Without the list, a very rare label is taken for a typing mistake.",
    ),
)

TEXT = Group(
    option(
        "--ngrams",
        type=int,
        metavar="N",
        help="Make features of up to N words in a row: 1 for single words, 2 to add pairs.  "
        "[default: 2]",
    ),
    option(
        "--char-ngrams",
        type=int,
        metavar="N",
        help="Also use runs of up to N characters inside each word.  [default: 4 when training on "
        "texts with few words in common, else 0]",
    ),
    option(
        "--unspaced-ngrams",
        type=int,
        metavar="N",
        help="The same, only in scripts without spaces, such as Chinese and Thai.  [default: 3]",
    ),
    option(
        "--word-edges",
        is_flag=True,
        default=None,
        help="With --char-ngrams, tell the runs at a word's start and end from those inside it.",
    ),
    option(
        "--stem",
        is_flag=False,
        flag_value="english",
        metavar="[LANGUAGE]",
        help="Cut words to their stems, so that 'runs' and 'running' are one feature. The "
        "language is English unless you name another.",
    ),
    option(
        "--stop-words",
        is_flag=False,
        flag_value="english",
        type=InputPath("english"),
        metavar="[FILE]",
        help="Leave out common English words, or else the words in FILE, one on each line.",
    ),
)

TRAINING = Group(
    option(
        "--penalty",
        **_parsed("X[,Y,...]|auto", _penalties, ["auto"]),
        help="How strongly large weights are penalised (L2). It is scikit-learn's 1/C. Give a "
        "list, or auto, to choose by cross-validation.  [default: 1]",
    ),
    option(
        "--l1",
        type=float,
        metavar="X",
        help="The strength of an L1 penalty, which sets many weights to exactly zero.",
    ),
    option(
        "--solver",
        type=click.Choice(["auto", "gd"]),
        help="auto finds the best weights by the fastest method for the data. gd is plain "
        "gradient descent, for teaching and comparison.  [default: auto]",
    ),
    option(
        "--rate",
        type=float,
        metavar="X",
        help="The step size of gradient descent (--solver gd).  [default: 1e-4]",
    ),
    option(
        "--tol",
        type=float,
        metavar="X",
        help="Stop once the cost (log loss plus penalty) is proven to be within this share of the "
        "lowest possible. With --solver gd, stop once a step lowers it by less than this."
        "  [default: 1e-6; up to 1e-2 for the blend on many rows; 1e-2 for gd]",
    ),
    option(
        "--max-passes",
        type=int,
        metavar="N",
        help="Stop after reading through the training rows this many times.",
    ),
    option(
        "--class-weight",
        **_parsed("balanced|LABEL=X,...", _class_weights, ["balanced"]),
        help="Make the rows of some classes count more. balanced makes every class count equally.",
    ),
    option(
        "--max-size",
        metavar="SIZE",
        help="Keep only the weights that matter most, so that the model file is no larger than "
        "this, such as 1MB.",
    ),
    option(
        "--no-bias",
        "bias",
        flag_value=False,
        default=None,
        help="Fit no bias, which scikit-learn calls the intercept.",
    ),
    option(
        "--min-count",
        type=int,
        metavar="N",
        help="Leave out the features that occur in fewer than N training rows.",
    ),
    option(
        "--weighting",
        type=click.Choice(WEIGHTINGS),
        help="How word counts become feature values: as they are (count), as 0 or 1 (binary), as "
        "TF-IDF, or scaled by how much naive Bayes says that a word tells (nb). blend mixes a "
        "logistic regression with naive Bayes.  [default: blend for raw text, else count]",
    ),
    option(
        "--prior",
        type=INPUT,
        callback=lambda _context, _option, source: source and os.path.expanduser(source),
        metavar="SOURCE",
        help="Also learn from pretrained word vectors, which helps most when labelled rows are "
        "few. SOURCE is a Hugging Face model, a folder that holds one, or a .vec or GloVe file.",
    ),
    option(
        "--threshold",
        **_parsed("X|f1", float, ["f1"]),
        help="Predict the positive class when its probability is above X. f1 chooses the X with "
        "the best F1 by cross-validation, and with several labels one for each.  [default: 0.5, "
        "or f1 with several labels]",
    ),
    option(
        "--min-precision",
        type=float,
        metavar="X",
        help="Choose the threshold that has the best recall and keeps this precision on new rows.",
    ),
    option(
        "--min-recall",
        type=float,
        metavar="X",
        help="Choose the threshold that has the best precision and keeps this recall on new rows.",
    ),
    option(
        "--min-accuracy",
        type=float,
        metavar="X",
        help="Answer NA for the least sure rows, so that new answers are right this often.",
    ),
    option(
        "--init",
        type=INPUT,
        metavar="MODEL",
        help="Update this saved model with the new rows. It keeps what it has learnt, with its "
        "classes, thresholds and size limit.",
    ),
)

FOLDS = Group(
    option(
        "--folds",
        type=int,
        metavar="K",
        help="Cut the rows into K parts, called folds, and test on each in turn.  [default: 5]",
    ),
    option(
        "--shuffle/--no-shuffle",
        default=None,
        help="Shuffle the rows before cutting folds.  [default: if the file is sorted by label]",
    ),
    option(
        "--stratify/--no-stratify",
        default=None,
        help="Give each fold the same mix of classes.  [default: if the file is sorted by label]",
    ),
    option("--seed", type=int, metavar="N", help="The seed of the shuffle.  [default: 0]"),
)

GROUPING = Group(
    option(
        "--group",
        metavar="COLUMN",
        help="Keep the rows that have the same value in this column, such as an author, in one "
        "fold. The figures are then those for new authors.",
    ),
    option(
        "--time",
        metavar="COLUMN",
        help="Order the rows by this column of dates or numbers, and train each fold on earlier "
        "rows than it tests.",
    ),
    option(
        "--date-format",
        metavar="CODES",
        help="How the dates of --time and --number are written, such as %d/%m/%Y, where their "
        "cells do not show it.",
    ),
)

THREADS = option("--threads", type=int, metavar="N", help="Threads to use.  [default: every core]")
JSON = option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
SCHEDULER = option(
    "--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address."
)
