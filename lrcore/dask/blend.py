"""The `blend` weighting on a cluster. The twin of lrcore.train.blend.

The regressions are fitted where the rows are. One worker chooses the inner folds and fits the
mix, from a few numbers for each row.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from lrcore.core.fit_report import FitReport
from lrcore.core.threads import Workers
from lrcore.core.types import Floats, Ids, Mask, Offsets
from lrcore.dask.dataset import Dataset, Partition
from lrcore.dask.graph import Parts, Remote, each, run, share
from lrcore.dask.rows import TrainingRows
from lrcore.solvers.problem import SolverOptions
from lrcore.train.blend import inner_folds, inner_options, row_signatures
from lrcore.train.components import (
    N_COMPONENTS,
    Bayes,
    base_margins,
    blended_parameters,
    mix_of,
    single_words,
)
from lrcore.train.mixing import Mix
from lrcore.train.weighting import ColumnStatistics

__all__ = ["fit_blends"]


@dataclass(frozen=True, eq=False)
class _Trained:
    """The components as trained on one set of rows, with a regression for each penalty."""

    kept: Mask
    bayes: Bayes
    base: Floats
    regressions: list[tuple[Floats, FitReport]]


@dataclass(frozen=True, eq=False)
class _Blender:
    words: Mask
    min_count: int
    penalties: Sequence[float]

    def train(
        self, rows: TrainingRows, statistics: ColumnStatistics, options: SolverOptions
    ) -> _Trained:
        kept = statistics.kept(self.min_count)
        bayes = Bayes.of(statistics, kept, self.words)
        scales = (share(scale, rows.partitions) for scale in (kept, bayes.scale))
        scaled = replace(rows, partitions=each(_regression_rows, rows.partitions, *scales))
        base = base_margins(statistics.class_rows) * options.bias
        return _Trained(kept, bayes, base, scaled.solve(statistics, self.penalties, options))

    def score(
        self, rows: TrainingRows, of_row: Parts[Ids], fold: int, options: SolverOptions
    ) -> Remote[Floats]:
        """Train without an inner fold, and give its rows' component margins at each penalty."""
        others = rows.without(of_row, fold)
        trained = share(self.train(others, others.statistics(), options), rows.partitions)
        return each(_component_margins, rows.partitions, of_row, fold, trained).joined()


def fit_blends(
    data: Dataset,
    presence: TrainingRows,
    statistics: ColumnStatistics,
    min_count: int,
    penalties: Sequence[float],
    options: SolverOptions,
) -> list[tuple[Floats, FitReport]]:
    """Return parameters for `BLEND_ROWS`, with the bias last, and a report for each penalty."""
    partitions = presence.partitions
    signatures = each(_signatures, partitions, share(statistics, partitions)).joined()
    gathered = data._gathered_codes(), presence.row_weights.joined(), signatures
    folds = run(_inner_folds, *gathered)
    of_row = run(_fold_of_row, folds, len(data)).split(data._bounds)

    blender = _Blender(single_words(data._header.vocabulary), min_count, penalties)
    tasks: list[Callable[[], Any]] = [partial(blender.train, presence, statistics, options)]
    tasks += [
        partial(blender.score, presence, of_row, fold, inner_options(options))
        for fold in range(run(len, folds).fetch())
    ]
    with Workers(options.threads) as workers:
        whole, *scored = workers.map(lambda task: task(), tasks)

    blends = []
    for index, (parameters, report) in enumerate(whole.regressions):
        mix = run(_mix, index, whole.base, options.bias, folds, *gathered, *scored).fetch()
        blended = blended_parameters(parameters[:-1], parameters[-1], whole.bayes, whole.base, mix)
        blends.append((np.vstack(blended), report))
    return blends


def _signatures(partition: Partition, statistics: ColumnStatistics) -> Offsets:
    return row_signatures(partition.matrix, statistics)


def _inner_folds(codes: Ids, weights: Floats, signatures: Offsets) -> list[Offsets]:
    return inner_folds(signatures, codes, weights > 0)


def _fold_of_row(folds: Sequence[Offsets], n_rows: int) -> Ids:
    of_row = np.full(n_rows, -1, np.int32)
    for fold, rows in enumerate(folds):
        of_row[rows] = fold
    return of_row


def _regression_rows(partition: Partition, kept: Mask, scale: Floats) -> Partition:
    unit_rows = partition.matrix.scaled(kept.astype(np.float64), unit_rows=True)
    return replace(partition, matrix=unit_rows.scaled(scale))


def _component_margins(partition: Partition, of_row: Ids, fold: int, trained: _Trained) -> Floats:
    """(n_rows, n_penalties, width, N_COMPONENTS), for the rows of one inner fold."""
    rows = partition.matrix.take(of_row == fold).scaled(trained.kept.astype(np.float64), True)
    scaled, bayes = rows.scaled(trained.bayes.scale), trained.bayes.margins(rows)
    regressions = (scaled.times(p[:-1]) + p[-1] - trained.base for p, _ in trained.regressions)
    return np.stack([np.dstack([regression, bayes]) for regression in regressions], axis=1)


def _mix(
    index: int,
    base: Floats,
    bias: bool,
    folds: Sequence[Offsets],
    codes: Ids,
    weights: Floats,
    signatures: Offsets,
    *scored: Floats,
) -> Mix:
    """Fit the mix at the penalty with this index."""
    rows = np.concatenate([np.empty(0, np.int64), *folds])
    no_rows = np.empty((0, len(base), N_COMPONENTS))
    components = np.concatenate([no_rows, *(fold[:, index] for fold in scored)])
    return mix_of(components, base, codes[rows], weights[rows], signatures[rows], bias)
