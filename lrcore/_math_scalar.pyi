"""The interface of every _math_<target> module. The docstrings are in src/math/."""

from typing import final

import numpy as np
from numpy.typing import NDArray

from lrcore._matrix import _Rows
from lrcore.core.types import Floats, Ids, Offsets

def times(matrix: _Rows, first: int, last: int, weights: Floats, out: Floats) -> None: ...
def add_transposed(matrix: _Rows, first: int, last: int, per_row: Floats, out: Floats) -> None: ...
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
