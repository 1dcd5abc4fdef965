"""The order in which the dual methods visit a large matrix: one block of rows at a time."""

from collections.abc import Iterator

import numpy as np

from lrcore.core.matrix import Matrix, row_blocks, short_runs
from lrcore.core.types import Offsets, Picked

__all__ = ["Blocks"]

_RUNS_A_BLOCK = 128


class Blocks:
    """Short runs of rows, dealt so that each block has one from every stretch of the matrix.

    So rows that are sorted by label do no harm. The deal depends on the rows' lengths alone, and
    is the same whether they are in memory or on disk. A matrix that is not large is one block.
    """

    def __init__(self, matrix: Matrix):
        self._matrix = matrix
        if matrix.is_large:
            count = len(short_runs(matrix.indptr))
            self._runs = np.array(row_blocks(matrix.indptr, count * _RUNS_A_BLOCK))
            stretches = np.tile(np.arange(count, dtype=np.uint16), (_RUNS_A_BLOCK, 1))
            dealt = np.random.default_rng(0).permuted(stretches, axis=1)
            self._of_row = np.repeat(dealt.ravel()[: len(self._runs)], np.diff(self._runs)[:, 0])

    def visit(self, rows: Offsets) -> Iterator[tuple[Matrix, Picked]]:
        """Yield a window for each block, and the rising places in `rows` of those that it has.

        The blocks come in the order of their first rows, so shuffled rows shuffle them too.
        """
        if not self._matrix.is_large:
            yield self._matrix, slice(None)
            return
        blocks = self._of_row[rows]
        places = np.split(blocks.argsort(kind="stable"), np.bincount(blocks).cumsum())
        for own in sorted(filter(len, places), key=lambda own: own[0]):
            yield self._window(rows[own]), own

    def _window(self, rows: Offsets) -> Matrix:
        if not self._matrix.is_on_disk:
            return self._matrix
        needed = np.unique(self._runs[:, 1].searchsorted(np.sort(rows), "right"))
        return self._matrix.window(*self._runs[needed].tolist())
