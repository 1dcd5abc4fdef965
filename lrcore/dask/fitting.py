"""From training rows on a cluster to Models. The twin of lrcore.train.fitting."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from lrcore.core.fit_report import FitReport
from lrcore.core.types import Floats
from lrcore.dask.blend import fit_blends
from lrcore.dask.dataset import Dataset
from lrcore.dask.graph import Parts
from lrcore.dask.loss import margins
from lrcore.dask.rows import TrainingRows
from lrcore.model.model import Model
from lrcore.solvers.problem import SolverOptions
from lrcore.train.blend import BLEND_ROWS
from lrcore.train.fitting import DEFAULT_PENALTY, Recipe, build_model, weighting_named

__all__ = ["ClusterFit", "fit_penalties"]


@dataclass(frozen=True, eq=False)
class ClusterFit:
    """One fitted model. `margins` cover the held-out rows too."""

    margins: Parts[Floats]
    report: FitReport
    penalty: float
    model: Callable[[], Model]


def fit_penalties(
    data: Dataset,
    rows: TrainingRows,
    penalties: Sequence[float | None],
    recipe: Recipe,
    options: SolverOptions,
) -> list[ClusterFit]:
    """Learn the weighting from the training rows, and fit them at each penalty."""
    strengths = [DEFAULT_PENALTY if penalty is None else penalty for penalty in penalties]
    weighting = weighting_named(recipe.weighting)
    unscaled = rows.presence() if weighting.presence else rows
    statistics = unscaled.statistics()
    kept = statistics.kept(recipe.min_count)
    scale = weighting.column_scale(statistics, kept)
    # A feature that no training row has keeps a weight of 0, with no need for a scaled copy.
    plain = not weighting.learn_scale and not weighting.unit_rows and recipe.min_count == 1
    rows = unscaled if plain else unscaled.scaled(scale, weighting.unit_rows)
    if weighting is BLEND_ROWS:
        solved = fit_blends(data, unscaled, statistics, recipe.min_count, strengths, options)
    else:
        solved = rows.solve(statistics, strengths, options)
    return [
        ClusterFit(
            margins(rows.partitions, parameters[:-1], parameters[-1]),
            report,
            penalty,
            partial(
                build_model, data._header, weighting, parameters[:-1], parameters[-1], scale, report
            ),
        )
        for (parameters, report), penalty in zip(solved, strengths, strict=True)
    ]
