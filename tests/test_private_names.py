"""A module's `__all__` is all that others may use. import-linter checks who may import whom."""

import ast
import re
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
MODULES = sorted(str(path.relative_to(ROOT)) for path in (ROOT / "lrcore").rglob("*.py"))
# The standard library, IPython, Dask and fsspec offer these, in spite of the underscore.
OTHERS_OWN = {"_asdict", "_exit", "_fields", "_make", "_meta", "_replace", "_repr_html_"}
OTHERS_OWN |= {"_strip_protocol"}


@cache
def offered(module):
    """Return the names in a module's `__all__`, or None if it is a folder or is compiled."""
    path = ROOT / f"{module.replace('.', '/')}.py"
    if not module.startswith("lrcore.") or not path.exists():
        return None
    return ast.literal_eval(re.search(r"(?ms)^__all__ = (\[.*?\])", path.read_text("utf-8"))[1])


def private_uses(source):
    nodes = list(ast.walk(ast.parse(source)))
    imported = [
        (node.module, alias.name)
        for node in nodes
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    ]
    homes = {name: f"{module}.{name}" for module, name in imported}
    defined = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    for node in (node for node in nodes if isinstance(node, ast.Attribute)):
        owner = ast.unparse(node.value)
        if owner in homes:
            imported.append((homes[owner], node.attr))
        is_own = owner in ("self", "cls", "super()") or f"self.{node.attr}" in source
        if re.match("_[^_]", node.attr) and not is_own and node.attr not in defined | OTHERS_OWN:
            yield node.attr
    yield from (name for module, name in imported if name not in (offered(module) or [name]))


@pytest.mark.parametrize("path", MODULES)
def test_no_module_uses_the_private_names_of_another(path):
    source = (ROOT / path).read_text("utf-8")
    assert re.search(r"^__all__", source, re.MULTILINE)
    assert list(private_uses(source)) == []


@pytest.mark.parametrize(
    "source",
    [
        "from lrcore.core.matrix import _table",
        "from lrcore.core.matrix import kernels",
        "from lrcore.core import matrix\nmatrix.kernels",
        "model._state",
    ],
)
def test_each_kind_of_use_is_seen(source):
    assert list(private_uses(source))


@pytest.mark.parametrize("path", sorted(ROOT.glob("src/*/*.*")), ids=lambda path: path.name)
def test_native_code_includes_only_its_own_folder_and_common(path):
    included = re.findall(r'(?:include|extern from) "(.+?)"', path.read_text("utf-8"))
    others = (name for name in included if not (path.parent / name).is_file() or "/" in name)
    folders = {name.partition("/")[0] for name in others if not name.startswith("<")}
    assert folders - {"Python.h"} <= {path.parent.name, "common"}
