"""The interface of every _math_<target> module. The docstrings are in src/math/."""

from typing import Any, Protocol, final, type_check_only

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

def times(matrix: _Rows, first: int, last: int, weights: Floats, out: Floats) -> None: ...
def add_times_sparse(matrix: _Rows, first: int, last: int, weights: _Rows, out: Floats) -> None: ...
def add_transposed(matrix: _Rows, first: int, last: int, per_row: Floats, out: Floats) -> None: ...
def count_entries(
    matrix: _Rows, first: int, last: int, marked: NDArray[np.uint8], counts: Ids
) -> None: ...
def renumber_rows(matrix: _Rows, first: int, last: int, columns: Ids, out: _Rows) -> None: ...
def tally_columns(matrix: _Rows, first: int, last: int, tally: Ids) -> None: ...
def add_tally(tally: Ids, total: Ids) -> None: ...
def count_one_row_columns(tally: Ids, counts: Offsets) -> None: ...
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
def has_repeats(matrix: _Rows, first: int, last: int, seen_until: Offsets) -> bool: ...
def take_rows(
    starts: Offsets,
    out_indptr: Offsets,
    source: NDArray[np.uint8],
    out: NDArray[np.uint8],
    item_size: int,
) -> None: ...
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
def sigmoids(margins: Floats, out: Floats) -> None: ...
def two_class_losses(margins: Floats, codes: Ids, out: Floats) -> None: ...
def softmaxes(margins: Floats, out: Floats) -> None: ...
def best_columns(scores: Floats, out: Offsets) -> None: ...
def add_outer_products(rows: Floats, row_weights: Floats, out: Floats) -> None: ...

@final
class Trips:
    def __new__(cls, matrix: _Rows, n_columns: int, lone: Floats, width: int) -> Trips: ...
    def margins(self, first: int, last: int, parameters: Floats, out: Floats) -> None: ...
    def two_class(
        self,
        first: int,
        last: int,
        parameters: Floats,
        signed_weights: Floats,
        doubts: Floats | None,
        loss: Floats,
        gradient: Floats,
        curvatures: Floats | None,
        moments: Floats | None,
    ) -> None: ...
    def multinomial(
        self,
        first: int,
        last: int,
        parameters: Floats,
        codes: Ids,
        row_weights: Floats,
        loss: Floats,
        gradient: Floats,
        probabilities: Floats | None,
        moments: Floats | None,
    ) -> None: ...
    def two_class_hessian(
        self, first: int, last: int, direction: Floats, curvatures: Floats, out: Floats
    ) -> None: ...
    def multinomial_hessian(
        self,
        first: int,
        last: int,
        direction: Floats,
        probabilities: Floats,
        row_weights: Floats,
        out: Floats,
    ) -> None: ...

def inner(a: Floats, b: Floats) -> float: ...
def combine(target: Floats, keep: float, source: Floats, scale: float) -> None: ...
def centre_classes(parameters: Floats) -> None: ...
def precondition(residual: Floats, means: Floats, scales: Floats, out: Floats) -> None: ...
def gradient_step(
    parameters: Floats,
    gradient: Floats,
    rate: float,
    bias_rate: float,
    penalties: Floats,
    squares: Floats,
) -> None: ...
def sweep_columns(
    columns: _Rows,
    chosen: Offsets,
    gradient: Floats,
    means: Floats,
    diagonal: Floats,
    curvatures: Floats,
    penalty: float,
    l1: float,
    weights: Floats,
    residuals: Floats,
    bias_slope: float,
) -> tuple[float, float]: ...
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
def sketch_rows(
    matrix: _Rows,
    first: int,
    last: int,
    handicaps: NDArray[np.float32],
    own: NDArray[np.float32],
    out: NDArray[np.uint8],
) -> None: ...

PANEL_COLUMNS: int

def project(rows: NDArray[np.float32], panels: NDArray[np.float32], out: Floats) -> None: ...
def leaf_logs(odds: Floats, children: Ids, out: Floats) -> None: ...
