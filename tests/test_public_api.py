"""The public surface is a promise. To add to it, run this file and review the new lines."""

import ast
import inspect
import re
from pathlib import Path

import click
import pytest

import lrcore
import lrcore.dask
import lrcore.sklearn
from lrcore.cli import lrcore as command_group

PINNED = Path(__file__).with_name("public_api.txt")
PACKAGE = Path(lrcore.__file__).parent
MODULES = sorted(PACKAGE.rglob("*.py"))
# From the bottom up. A module may import from its own layer and those before it.
LAYERS = [
    "data",
    "train",
    "evaluate pure",
    "output",
    "score",
    "tuning views twin",
    "estimator",
    "validation",
    "__init__ sklearn dask",
    "cli __main__",
]


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return str(inspect.Signature(bare))


def members(name, kind):
    for member in dir(kind):
        value = getattr(kind, member)
        function = getattr(value, "fget", None) or getattr(value, "func", value)
        own = getattr(function, "__module__", None) or ""
        if not member.startswith("_") and own.startswith("lrcore"):
            yield f"{name}.{member}{signature(value) if callable(value) else ''}"


def result_members():
    texts, labels = ["good", "bad"] * 10, [1, 0] * 10
    result = lrcore.cross_validate(lrcore.LogisticRegression([1, 2]), texts, labels)
    fold = result.folds[0]
    reachable = {
        "result": result,
        "fold": fold,
        "metrics": fold.metrics,
        "report": fold.report,
        "sweep": result.sweep(),
        "penalty_curve": result.penalty_curve,
        "explanation": fold.model.explain("good"),
    }
    for name, value in reachable.items():
        yield from members(name, type(value))
        yield from (f"{name}.{member}" for member in dir(value) if member in vars(value))


def surface():
    for module in (lrcore, lrcore.pure, lrcore.sklearn, lrcore.dask):
        for short in module.__all__:
            name, value = f"{module.__name__}.{short}", getattr(module, short)
            # Users get these from lrcore, and do not construct them.
            made_for_users = value in (lrcore.Dataset, lrcore.dask.Dataset)
            is_error = inspect.isclass(value) and issubclass(value, Exception)
            constructed = callable(value) and not (made_for_users or is_error)
            yield name + (signature(value) if constructed else "")
            if inspect.isclass(value):
                yield from members(name, value)
    yield from (line for line in result_members() if "._" not in line)
    for name, command in command_group.commands.items():
        for option in command.params:
            yield from (f"$ lrcore {name} {flag}" for flag in option.opts + option.secondary_opts)


def test_the_surface_is_the_pinned_one():
    assert sorted(set(surface())) == PINNED.read_text().splitlines()


def test_every_option_is_in_the_reference():
    reference = (Path(__file__).parents[1] / "docs" / "commands.md").read_text("utf-8")
    options = (p for c in command_group.commands.values() for p in c.params)
    flags = {flag for p in options if isinstance(p, click.Option) for flag in p.opts}
    assert flags <= set(re.findall(r"-[-\w]+", reference))


@pytest.mark.parametrize("path", MODULES, ids=lambda path: str(path.relative_to(PACKAGE)))
def test_a_module_declares_its_names_and_imports_downward(path):
    def layer(name):
        return next((i for i, names in enumerate(LAYERS) if name in names.split()), -1)

    source = path.read_text("utf-8")
    assert re.search(r"^__all__", source, re.MULTILINE)
    own = layer(path.relative_to(PACKAGE).parts[0].removesuffix(".py"))
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "lrcore":
            for name in node.module.split(".")[1:2] or [alias.name for alias in node.names]:
                assert layer(name) <= own, f"imports {name}"


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in sorted(set(surface()))))
