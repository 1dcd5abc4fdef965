"""Each folder imports only from those that docs/architecture.md allows it."""

import ast
import re
from pathlib import Path

import pytest

import lrcore

PACKAGE = Path(lrcore.__file__).parent
SOURCES = Path(__file__).parents[1] / "src"

BELOW_API = "core storage features solvers metrics io data model score train report pure"
MAY_IMPORT = {
    "core": "",
    "storage": "core",
    "features": "core",
    "solvers": "core",
    "metrics": "core",
    "pure": "core features io",
    "io": "core storage features",
    "data": "core features io",
    "model": "core storage features",
    "score": "core storage features io model",
    "train": "core storage features solvers metrics io data model",
    "report": "core storage features metrics io data model",
    "api": BELOW_API,
    "sklearn": f"{BELOW_API} api",
    "dask": f"{BELOW_API} api",
    "_old_pickles": f"{BELOW_API} api",
    "__init__": f"{BELOW_API} api _old_pickles",
    "cli": f"{BELOW_API} api dask __init__",
    "__main__": "cli",
}


def layer_of(name):
    """Return the layer that `lrcore.<name>` belongs to. Compiled modules are under all of them."""
    if any(SOURCES.glob(f"*/{name}.pyx")):
        return None
    return name if (PACKAGE / name).is_dir() or (PACKAGE / f"{name}.py").exists() else "__init__"


def imported_layers(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), "imports are absolute"
            start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            paths = ((start + alias.name).split(".") for alias in node.names)
            yield from (layer_of(path[1]) for path in paths if path[0] == "lrcore" and path[1:])


@pytest.mark.parametrize(
    "path", sorted(PACKAGE.rglob("*.py")), ids=lambda path: str(path.relative_to(PACKAGE))
)
def test_a_module_is_in_a_known_layer_and_imports_only_what_that_may(path):
    own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
    assert own in MAY_IMPORT, "give this new module or folder a row in MAY_IMPORT"
    source = path.read_text("utf-8")
    assert re.search(r"^__all__", source, re.MULTILINE)
    assert set(imported_layers(source)) <= {None, own, *MAY_IMPORT[own].split()}


def test_every_form_of_import_is_seen():
    source = "import lrcore.train.search\nfrom lrcore import io, _text\nfrom lrcore.api import cost"
    assert set(imported_layers(source)) == {"train", "io", None, "api"}


@pytest.mark.parametrize("path", sorted(SOURCES.glob("*/*.*")), ids=lambda path: path.name)
def test_native_code_includes_only_its_own_folder_and_common(path):
    included = re.findall(r'(?:include|extern from) "(.+?)"', path.read_text("utf-8"))
    others = (name for name in included if not (path.parent / name).is_file() or "/" in name)
    folders = {name.partition("/")[0] for name in others if not name.startswith("<")}
    assert folders - {"Python.h"} <= {path.parent.name, "common"}
