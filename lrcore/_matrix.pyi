"""The docstrings are in src/matrix/."""

from typing import Any, Protocol, type_check_only

import numpy as np
from numpy.typing import NDArray

from lrcore.core.types import Floats, Ids, Offsets

@type_check_only
class _Rows(Protocol):
    @property
    def indptr(self) -> Offsets: ...
    @property
    def indices(self) -> NDArray[Any]: ...
    @property
    def values(self) -> Floats | None: ...

def add_times_sparse(matrix: _Rows, first: int, last: int, weights: _Rows, out: Floats) -> None: ...
def row_squares(
    matrix: _Rows, first: int, last: int, column_scale: Floats | None, out: Floats
) -> None: ...
def count_marked(
    matrix: _Rows, first: int, last: int, bits: NDArray[np.uint8], out: Offsets
) -> None: ...
def scale_entries(
    matrix: _Rows,
    first: int,
    last: int,
    column_scale: Floats | None,
    row_scale: Floats | None,
    out: Floats,
) -> None: ...
def unit_rows(matrix: _Rows, first: int, last: int, lengths: Floats, out: Floats) -> None: ...
def count_entries(
    matrix: _Rows, first: int, last: int, marked: NDArray[np.uint8], counts: Ids
) -> None: ...
def tally_columns(matrix: _Rows, first: int, last: int, tally: Ids) -> None: ...
def add_tally(tally: Ids, total: Ids) -> None: ...
def count_one_row_columns(tally: Ids, counts: Offsets) -> None: ...
def has_repeats(matrix: _Rows, first: int, last: int, seen_until: Offsets) -> bool: ...
def take_rows(
    starts: Offsets,
    out_indptr: Offsets,
    source: NDArray[np.uint8],
    out: NDArray[np.uint8],
    item_size: int,
) -> None: ...
def renumber_rows(matrix: _Rows, first: int, last: int, columns: Ids, out: _Rows) -> None: ...
def split_rows(
    matrix: _Rows,
    first: int,
    last: int,
    columns: Ids,
    places: Offsets,
    kept: _Rows,
    others: _Rows,
) -> None: ...
def transpose_rows(
    matrix: _Rows,
    first: int,
    last: int,
    places: Offsets,
    out_indices: NDArray[Any],
    out_values: Floats | None,
) -> None: ...
def count_columns(
    groups: _Rows,
    matrix: _Rows,
    sums: Floats,
    out_indptr: Offsets,
    out_indices: Ids,
    out_values: Floats,
) -> None: ...
def add_rows(
    one: _Rows, other: _Rows, out_indptr: Offsets, out_indices: Ids, out_values: Floats
) -> None: ...
