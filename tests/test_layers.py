import ast
import re
from pathlib import Path

import pytest

import lrcore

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
