"""Recognises the tables and columns of pandas, Polars and Arrow, without importing those."""

from typing import Any

from lrcore.core.cached import NO_FORK
from lrcore.core.errors import InputError

__all__ = ["arrow_strings", "column_names", "import_arrow", "is_table", "library_of"]


def library_of(value: object) -> str:
    """Name the package that defines the value's type, without importing anything."""
    return type(value).__module__.partition(".")[0]


def is_table(value: object) -> bool:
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
