"""A small CSV file that a person works through in a spreadsheet."""

import codecs
from collections.abc import Mapping, Sequence

from lrcore._lines import Escape
from lrcore.core.errors import UsageError
from lrcore.core.spans import Spans, joined_rows
from lrcore.core.types import PathLike
from lrcore.formats.output_columns import TextCells, style_of
from lrcore.storage.stdout import open_bytes

__all__ = ["check_sheet_name", "write_sheet"]

# Excel spills what is past 32,767 UTF-16 units into a new row, which could start a formula.
_LONGEST_CELL = 32_000


def check_sheet_name(path: PathLike | None) -> None:
    if path is not None and style_of(path) not in ("csv", "tsv"):
        raise UsageError(f"{path}: this command writes CSV; end the name in .csv")


def write_sheet(columns: Mapping[str, Sequence[str]], path: PathLike | None) -> None:
    """Write columns so that no cell is taken for a formula, to `path` or to standard output."""
    cells = (Spans.of(map(_clipped, [name, *own])) for name, own in columns.items())
    content = joined_rows(list(map(TextCells(Escape.CSV).escaped, cells)), b",")
    with open_bytes(path) as write:
        # Without this mark, Excel takes UTF-8 for the system's own code page.
        write(codecs.BOM_UTF8 + content if path and not content.isascii() else content)


def _clipped(cell: str) -> str:
    units = cell.encode("utf-16-le", "replace")
    if len(units) <= 2 * _LONGEST_CELL:
        return cell
    return units[: 2 * _LONGEST_CELL].decode("utf-16-le", "ignore") + "…"
