import numpy as np
from numpy.typing import NDArray

from lrcore.core.matrix import Matrix
from lrcore.core.types import Floats, Ids, Offsets
from lrcore.solvers.softmax import Ascent
from lrcore.solvers.softmax_weights import DualWeights, TrainingRows

LANES: int
ABSENT: float
VARIATE_SHIFTS: int
UNUSED_PLACE: int
LONE_PLACE: int
RARE_PLACE: int

def count_features(
    rows: TrainingRows, window: Matrix, chosen: Offsets, counts: Ids, squares: Floats
) -> None: ...
def fill_columns(
    rows: TrainingRows, window: Matrix, chosen: Offsets, cursors: Offsets, columns: Matrix
) -> None: ...
def improve_rows(weights: DualWeights, window: Matrix, order: Offsets, ascent: Ascent) -> None: ...
def margins(
    weights: DualWeights, bias: Floats, window: Matrix, chosen: Offsets, out: Floats
) -> None: ...
def dense_weights(weights: DualWeights, first: int, last: int, out: Floats) -> None: ...
def sparse_weights(
    weights: DualWeights, first: int, last: int, lengths: Offsets, classes: Ids, values: Floats
) -> int: ...
def losses(weights: DualWeights, bias: Floats, window: Matrix, chosen: Offsets) -> float: ...
def add_imbalances(
    weights: DualWeights, chosen: Offsets, imbalances: Floats, flows: Floats | None
) -> None: ...
def balance_rows(
    weights: DualWeights,
    how: Floats,
    chosen: Offsets,
    residuals: Floats,
    pooled: Floats,
) -> float: ...
def squares(
    weights: DualWeights,
    columns: Matrix,
    first: int,
    last: int,
    residuals: NDArray[np.float32] | Floats,
    pooled: Floats | None,
    inflows: Floats,
) -> float: ...
