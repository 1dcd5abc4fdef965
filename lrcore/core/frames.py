"""The tables and columns of pandas, Polars and Arrow. Recognising one imports none of those."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

from lrcore.core.cached import NO_FORK
from lrcore.core.errors import InputError, UsageError

__all__ = [
    "arrow_strings",
    "column_names",
    "frame_like",
    "frame_of",
    "import_arrow",
    "is_table",
    "library_of",
    "with_kept",
]


def library_of(value: object) -> str:
    """Name the package that defines the value's type, without importing anything."""
    return type(value).__module__.partition(".")[0]


def is_table(value: object) -> bool:
    if type(value).__name__ == "LazyFrame":
        raise InputError("a LazyFrame has no rows yet; give its .collect()")
    return hasattr(value, "columns") and library_of(value) in ("pandas", "polars", "pyarrow")


def column_names(table: Any) -> list[Any]:
    names = list(table.column_names if library_of(table) == "pyarrow" else table.columns)
    if len(set(map(str, names))) < len(names):
        raise InputError("the table has two columns of the same name")
    return names


def import_arrow(with_pandas: bool) -> None:
    """Do now what Arrow would import on first use, so that no fork comes in the middle of it."""
    with NO_FORK:
        import pyarrow.compute

        if with_pandas:  # which Arrow looks for when it first meets Python's or NumPy's values
            pyarrow.array([])


def arrow_strings(array: Any) -> Any:
    """Return an Arrow array as plain strings, which copies nothing if that is what it holds."""
    import pyarrow as pa

    plain = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
    if str(array.type).endswith("binary_view"):
        return array.cast(pa.large_binary())
    return array if array.type in plain else array.cast(pa.large_string())


def frame_of(columns: Mapping[str, Any], library: str | None) -> Any:
    """Make a table of lists or arrays: by default one of pandas, or without that, of Arrow."""
    import pyarrow as pa

    library = library or ("pandas" if find_spec("pandas") else "pyarrow")
    if library not in ("pandas", "polars", "pyarrow"):
        raise UsageError(f'library must be "pandas", "polars" or "pyarrow", not {library!r}')
    if not find_spec(library):
        raise UsageError(f"such a table needs: pip install {library}")
    return _converted(pa.table(dict(columns)), library)


def with_kept(columns: Mapping[str, Any], kept: Mapping[str, Any] | None) -> dict[str, Any]:
    """Add the input's columns. One whose name is taken starts with "kept_"."""
    others = (kept or {}).items()
    return {**columns, **{"kept_" * (name in columns) + name: own for name, own in others}}


def frame_like(source: Any, table: Any) -> Any:
    """Return an Arrow table as the kind of frame that `source` is, and with its index if any."""
    if library_of(source) in ("builtins", "numpy", "pyarrow"):
        return table
    with NO_FORK:
        import narwhals as nw

    given = nw.from_native(source, allow_series=True, pass_through=True)
    if not isinstance(given, nw.DataFrame | nw.Series):
        return table
    frame, index = _converted(table, given.implementation.value), nw.maybe_get_index(given)
    return frame if index is None else frame.set_axis(index)


def _converted(table: Any, library: Any) -> Any:
    import narwhals as nw
    import pyarrow as pa

    if library != "pandas":
        return nw.from_arrow(table, backend=library).to_native()
    import pandas as pd

    # Left to itself, pandas would make floats of whole labels beside a null.
    nullable = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
    return table.to_pandas(types_mapper=nullable.get)
