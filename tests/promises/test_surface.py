"""A program written against a release keeps working.

Each released-*.txt lists the names, signatures and flags that a release's docs show, and is never
edited. Run this file in the folder of a new release to print its list, and strike out the names
that the docs show only in another sense.
"""

import ast
import inspect
import re
from functools import cache
from pathlib import Path

import click
import pytest

import lrcore
import lrcore.dask
import lrcore.sklearn
from lrcore.cli.commands import lrcore as command_group

RELEASED = sorted(
    {
        line
        for path in Path(__file__).parent.glob("released-*.txt")
        for line in path.read_text().splitlines()
    }
)
MODULES = (lrcore, lrcore.pure, lrcore.sklearn, lrcore.dask)
POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


@cache
def results():
    """The objects that users are handed, and never construct."""
    texts, labels = ["good", "bad"] * 10, [1, 0] * 10
    result = lrcore.cross_validate(lrcore.LogisticRegression(), texts, labels, learning_curve=True)
    fold = result.folds[0]
    return {
        "result": result,
        "fold": fold,
        "metrics": fold.metrics,
        "report": fold.report,
        "sweep": result.sweep(),
        "learning_curve": result.learning_curve,
        "point": result.sweep().choose(),
        "tested": fold.model.test(texts, labels, against=fold.model),
        "explanation": fold.model.explain("good"),
    }


# The lists have whole signatures. No doc showed these keywords, which took a private class.
UNDOCUMENTED = {"lrcore.TextFeatures": ["fields is no longer a keyword"]}


def command_named(name):
    return command_group.get_command(click.Context(command_group), name)


def commands():
    names = command_group.list_commands(click.Context(command_group))
    return {name: command_named(name) for name in names}


def flags_of(command):
    return [flag for option in command.params for flag in option.opts + option.secondary_opts]


def bare_signature(function):
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return inspect.Signature(bare)


def parsed_signature(text):
    names = {}
    exec(compile(ast.parse(f"def released{text}: ..."), "released", "exec"), names)
    return inspect.signature(names["released"])


def breaks(released, current):
    """List the ways in which a call that `released` took could fail, or mean something else."""
    old, new = released.parameters, current.parameters
    places = [name for name, p in new.items() if p.kind in POSITIONAL]
    found = []
    for place, (name, was) in enumerate(old.items()):
        if was.kind in (was.VAR_POSITIONAL, was.VAR_KEYWORD):
            if not any(p.kind == was.kind for p in new.values()):
                found.append(f"{was} is gone")
        elif name not in new or new[name].kind == was.POSITIONAL_ONLY != was.kind:
            found.append(f"{name} is no longer a keyword")
        elif was.kind in POSITIONAL and places[place : place + 1] != [name]:
            found.append(f"{name} is no longer in place {place}")
        elif was.default is not was.empty and new[name].default != was.default:
            found.append(f"the default of {name} has changed")
    for name, now in new.items():
        gathers = now.kind in (now.VAR_POSITIONAL, now.VAR_KEYWORD)
        if name not in old and now.default is now.empty and not gathers:
            found.append(f"{name} is new and required")
    return found


@pytest.mark.parametrize("line", [line for line in RELEASED if not line.startswith("$")])
def test_a_released_name_takes_every_call_that_it_took(line):
    path, bracket, arguments = line.partition("(")
    first, *rest = path.split(".")
    value = lrcore if first == "lrcore" else results()[first]
    for name in rest:
        value = getattr(value, name)
    if bracket:
        found = breaks(parsed_signature(bracket + arguments), bare_signature(value))
        assert found == UNDOCUMENTED.get(path, [])


@pytest.mark.parametrize("line", [line for line in RELEASED if line.startswith("$")])
def test_a_released_flag_is_still_there(line):
    *_, command, flag = line.split()
    assert flag in flags_of(command_named(command))


@pytest.mark.parametrize(
    ("current", "n_breaks"),
    [
        ("(a, b=1, *, c=2, d=3)", 0),
        ("(a, b=1, c=2)", 0),
        ("(a, new=0, b=1, *, c=2)", 1),
        ("(a, *, b=1, c=2)", 1),
        ("(a, b=1, *, renamed=2)", 1),
        ("(a, b=5, *, c=2)", 1),
        ("(a, b=1, *, c=2, needed)", 1),
        ("(a, /, b=1, *, c=2)", 1),
    ],
)
def test_the_check_tells_an_addition_from_a_break(current, n_breaks):
    assert len(breaks(parsed_signature("(a, b=1, *, c=2)"), parsed_signature(current))) == n_breaks


def test_every_option_is_in_the_reference():
    reference = (Path(__file__).parents[2] / "docs" / "commands.md").read_text("utf-8")
    flags = {flag for command in commands().values() for flag in flags_of(command)}
    assert {f for f in flags if f.startswith("-")} <= set(re.findall(r"-[-\w]+", reference))


def members(name, kind):
    for member in dir(kind):
        value = getattr(kind, member)
        function = getattr(value, "fget", None) or getattr(value, "func", value)
        own = getattr(function, "__module__", None) or ""
        if not member.startswith("_") and own.startswith("lrcore"):
            yield f"{name}.{member}{bare_signature(value) if callable(value) else ''}"


def surface():
    for module in MODULES:
        for short in module.__all__:
            name, value = f"{module.__name__}.{short}", getattr(module, short)
            is_error = inspect.isclass(value) and issubclass(value, Exception)
            constructed = callable(value) and short != "Dataset" and not is_error
            yield name + (str(bare_signature(value)) if constructed else "")
            if inspect.isclass(value):
                yield from members(name, value)
    for name, value in results().items():
        yield from members(name, type(value))
        own = value._fields if isinstance(value, tuple) else vars(value)
        yield from (f"{name}.{member}" for member in own if not member.startswith("_"))
    for name, command in commands().items():
        yield from (f"$ lrcore {name} {flag}" for flag in flags_of(command))


def is_documented(line, words):
    name = line.split()[-1] if line.startswith("$") else line.partition("(")[0].split(".")[-1]
    return name in words


if __name__ == "__main__":
    pages = [path.read_text("utf-8") for path in (Path("README.md"), *Path("docs").glob("*.md"))]
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", "\n".join(pages), re.DOTALL))
    words = set(re.findall(r"-[-\w]+|\w+", code))
    print(*sorted(line for line in set(surface()) if is_documented(line, words)), sep="\n")
