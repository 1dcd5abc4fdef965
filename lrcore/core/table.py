"""A small table that shows itself in a terminal, a notebook or a page."""

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from lrcore.core.wording import on_one_line

__all__ = [
    "Table",
    "Tabular",
    "figure_text",
]


@dataclass(frozen=True)
class Table:
    """Rows of text under a header. The first column names the row; the others hold numbers."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def __str__(self) -> str:
        lines = [list(map(on_one_line, row)) for row in (self.header, *self.rows)]
        widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
        return "\n".join(_align(line, widths) for line in lines)

    def html(self) -> str:
        from html import escape

        header = "".join(f'<th scope="col">{escape(cell)}</th>' for cell in self.header)
        body = "".join(
            f'<tr><th scope="row">{escape(name)}</th>'
            + "".join(f"<td>{escape(cell)}</td>" for cell in cells)
            + "</tr>"
            for name, *cells in self.rows
        )
        # These classes stop a notebook from typesetting a label such as $x$.
        return (
            '<table class="tex2jax_ignore mathjax_ignore">'
            f"<thead><tr>{header}</tr></thead><tbody>{body}</tbody></table>"
        )


class Tabular:
    """A result that shows itself as tables."""

    def tables(self) -> list[Table]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join(map(str, self.tables()))

    def _repr_html_(self) -> str:
        return "".join(table.html() for table in self.tables())


def figure_text(value: float, sign: str = "") -> str:
    """Show a metric to four places, or a dash where it is undefined. A `sign` of + adds that."""
    is_lost = 0 < abs(value) < 5e-5 or abs(value) >= 1e12  # as an error in some units is
    return "-" if math.isnan(value) else format(value, sign + (".2e" if is_lost else ".4f"))


def _width(text: str) -> int:
    """Count terminal columns: two for a wide character, none for a combining one."""
    return sum(
        0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF")
        for c in text
    )


def _align(cells: Sequence[str], widths: Sequence[int]) -> str:
    pads = [" " * (width - _width(cell)) for cell, width in zip(cells, widths, strict=True)]
    numbers = (pad + cell for pad, cell in zip(pads[1:], cells[1:], strict=True))
    return "  ".join([cells[0] + pads[0], *numbers]).rstrip()
