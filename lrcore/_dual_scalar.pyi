from typing import final

import numpy as np
from numpy.typing import NDArray

from lrcore.core.matrix import Matrix
from lrcore.core.types import Floats, Ids, Offsets
from lrcore.solvers.dual import CoordinateDescent

@final
class Loops:
    def __init__(self, indptr: Offsets, state: CoordinateDescent, seed: int) -> None: ...
    def weigh(
        self, lane: int, source: Floats, codes: Ids, penalty: float, row_weights: Floats
    ) -> None: ...
    def survey(
        self,
        attention: NDArray[np.float32],
        importance: NDArray[np.float32],
        curvatures: Floats,
        costs: Floats,
    ) -> float: ...
    def schedule(
        self,
        importance: NDArray[np.float32],
        scale: float,
        least: float,
        credit: NDArray[np.float32],
        run: int,
        order: Offsets,
    ) -> tuple[int, int]: ...
    def sweep(self, window: Matrix, order: Offsets, damping: float, gaps: Floats) -> None: ...
    def measure_imbalance(self, row_weights: Floats, sums: Floats, slopes: Floats) -> None: ...
    def certify(
        self,
        window: Matrix,
        first: int,
        last: int,
        own_squares: Floats,
        row_scales: Floats,
        row_weights: Floats,
        penalties: Floats,
        corrections: Floats,
        margins: Floats,
        coefficients: Floats,
        dual_weights: Floats,
        sums: Floats,
    ) -> None: ...
    def add_norms(
        self, dual_weights: Floats, column_scales: Floats, primal: Floats, dual: Floats
    ) -> None: ...
