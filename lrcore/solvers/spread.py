"""The one entry to the solvers, for rows that are spread over workers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lrcore.core.cached import cached_property
from lrcore.core.fit_report import summed_report
from lrcore.core.shards import Shard, Shards
from lrcore.core.types import Codes, Floats
from lrcore.solvers.choice import too_tall
from lrcore.solvers.mixed import Mixed
from lrcore.solvers.primal import finished
from lrcore.solvers.problem import Fitted, Outputs, SolverOptions
from lrcore.solvers.rounds import Spread, solve_in_rounds
from lrcore.solvers.summed import SummedLoss, codes_of_label, solve_summed

__all__ = ["SpreadRows"]

# Rounds close a gap quickly at first and slowly later, so a smaller `tol` is left to Newton's
# method. Two classes give it a start. The rounds of a softmax prove nothing, and so cannot.
_LEAST_TOL, _LEAST_SOFTMAX_TOL, _TOL_OF_A_START = 1e-2, 1e-3, 0.1


@dataclass(frozen=True, eq=False)
class SpreadRows:
    """The rows of one training, as `Spread` describes them. Rounds of the dual fit them if that
    suits, and Newton's method does the rest.
    """

    shards: Shards[Shard]
    bounds: Sequence[int]
    codes: Shards[Codes]
    row_weights: Shards[Floats]
    column_scale: Floats
    norm_scale: Floats | None
    certify: bool

    def solve(
        self, task: Outputs, penalties: Sequence[float], options: SolverOptions
    ) -> list[Fitted]:
        """Return for each penalty the parameters of the scaled columns, with the bias last."""
        if not task.is_multi_label:
            return self._path(self.codes, task.width, penalties, options)
        labels = (self.codes.map(codes_of_label, label) for label in range(task.width))
        paths = [self._path(codes, 1, penalties, options) for codes in labels]
        return [
            Fitted(
                np.hstack([own.parameters for own in fits]),
                summed_report([own.report for own in fits]),
            )
            for fits in zip(*paths, strict=True)
        ]

    def _path(
        self, codes: Shards[Codes], width: int, penalties: Sequence[float], options: SolverOptions
    ) -> list[Fitted]:
        """Fit by falling penalty, as each answer is a good start for Newton's next."""
        found: dict[float, Fitted] = {}
        start = None
        for penalty in sorted(penalties, reverse=True):
            fit = self._by_dual(codes, width, penalty, options)
            if fit is None or fit.report.reason == "stalled":
                # Without a penalty the answer can depend on the start.
                fit = self._by_newton(
                    codes, width, penalty, fit, start if penalty else None, options
                )
            found[penalty], start = fit, fit.parameters
        return [found[penalty] for penalty in penalties]

    def _by_dual(
        self, codes: Shards[Codes], width: int, penalty: float, options: SolverOptions
    ) -> Fitted | None:
        is_start = options.tol < (_LEAST_TOL if width == 1 else _LEAST_SOFTMAX_TOL)
        is_tall = too_tall(self.bounds[-1], len(self.column_scale), 1)
        if not penalty or is_tall or (is_start and width > 1):
            return None
        rows, scales = Mixed.of(self.shards, self.bounds), (self.column_scale, self.norm_scale)
        problem = Spread(rows, codes, self.row_weights, *scales, penalty, self.certify or is_start)
        if not is_start:
            return solve_in_rounds(problem, width, options)
        fit = solve_in_rounds(problem, width, replace(options, tol=_TOL_OF_A_START))
        if fit is None or fit.report.reason != "tol":
            return fit
        return fit._replace(report=replace(fit.report, reason="stalled"))

    def _by_newton(
        self,
        codes: Shards[Codes],
        width: int,
        penalty: float,
        begun: Fitted | None,
        start: Floats | None,
        options: SolverOptions,
    ) -> Fitted:
        loss = SummedLoss(self._scaled.map(_with_codes, codes), self.row_weights)
        shape = len(self.column_scale) + 1, width
        return finished(partial(solve_summed, loss, shape, penalty), begun, start, options)

    @cached_property
    def _scaled(self) -> Shards[Shard]:
        if self.norm_scale is None and (self.column_scale == 1).all():
            return self.shards
        return self.shards.map(_scaled, self.shards.share((self.column_scale, self.norm_scale)))


def _with_codes(shard: Shard, codes: Codes) -> Shard:
    return replace(shard, codes=codes)


def _scaled(shard: Shard, scales: tuple[Floats, Floats | None]) -> Shard:
    columns, norm_scale = scales
    factors = None if norm_scale is None else shard.matrix.unit_factors(norm_scale)
    return replace(shard, matrix=shard.matrix.scaled(columns, row_scale=factors))
