"""The order in which the dual methods visit a large matrix: one block of rows at a time."""

from collections.abc import Iterator

import numpy as np

from lrcore.core.matrix import Matrix, row_blocks, short_runs
from lrcore.core.types import Offsets, Picked

__all__ = ["in_blocks"]

_STRETCHES = 128


def in_blocks(matrix: Matrix, rows: Offsets) -> Iterator[tuple[Matrix, Picked]]:
    """Yield a window for each block, and the rising places in `rows` of those that it has.

    A block has one short run of rows from every stretch of the matrix, so rows that are sorted by
    label do no harm. The first of the `rows` seed the deal, so shuffled rows get a new one. It is
    the same in memory as on disk. A matrix that is not large is one block.
    """
    if not matrix.is_large:
        yield matrix, slice(None)
        return
    count = len(short_runs(matrix.indptr))
    runs = np.array(row_blocks(matrix.indptr, count * _STRETCHES))
    stretches = np.tile(np.arange(count, dtype=np.uint16), (_STRETCHES, 1))
    block_of = np.random.default_rng(rows[:4]).permuted(stretches, axis=1).ravel()[: len(runs)]
    run_of = np.repeat(np.arange(len(runs), dtype=np.int32), runs[:, 1] - runs[:, 0]).take(rows)
    is_needed, blocks = np.bincount(run_of, minlength=len(runs)) > 0, block_of.take(run_of)
    del run_of
    ends = np.bincount(blocks).cumsum()
    in_turn = blocks.argsort(kind="stable").astype(np.uint32)
    del blocks
    window_of = matrix.windows()
    for block, places in enumerate(np.split(in_turn, ends)):
        if len(places):
            yield window_of(runs[is_needed & (block_of == block)]), places.astype(np.int64)
