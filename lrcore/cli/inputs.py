"""From a command's data options to the arguments of `read`."""

from importlib.resources import files

import click

from lrcore.cli.options import LABELS, LAYOUT, PAIR, TEXT, Values
from lrcore.core.errors import InputError
from lrcore.schema.text import TextFeatures
from lrcore.storage.place import Place

__all__ = [
    "read_arguments",
]


def read_arguments(values: Values) -> tuple[list[str], Values]:
    """Return the paths and the keywords that say what to read, and how."""
    paths = list(values["data"])
    pair = PAIR.given(values)
    if sum(map(bool, (paths, pair, values["example"]))) != 1:
        wanted = "give DATA, or --pos and --neg, or --example"
        if values.get("stem") or values.get("stop_words"):
            wanted += "; DATA must not come right after --stem or --stop-words"
        raise click.UsageError(wanted)
    if values["example"]:
        paths = [str(files("lrcore.cli") / "example.txt")]
        click.echo("the built-in sample is model-written and model-labelled", err=True)
    keywords = {**pair, **LAYOUT.given(values), **LABELS.given(values)}
    further = (
        "weight",
        "multi_label",
        "group",
        "time",
        "date_format",
        "keep",
        "category",
        "number",
    )
    keywords |= {name: values[name] for name in further if values.get(name)}
    if "ngrams" in values and (settings := TEXT.given(values)):
        if "stop_words" in settings:
            settings["stop_words"] = _stop_words(settings["stop_words"])
        keywords["features"] = TextFeatures(**settings)
    return paths, keywords


def _stop_words(choice: str) -> bool | list[str]:
    if choice == "english":
        return True
    try:
        with Place.of(choice).open() as file:
            lines = file.read().decode("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InputError("a list of stop words must be UTF-8", choice) from None
    for number, line in enumerate(lines, start=1):
        if len(line.split()) > 1:
            remedy = "for the built-in list, put --stop-words after DATA"
            raise InputError(f"a list of stop words has one word a line; {remedy}", choice, number)
    return [line.strip() for line in lines if line.strip()]
