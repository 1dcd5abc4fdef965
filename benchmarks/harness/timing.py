"""Timing several sides in turn, so that a busy moment falls on all of them."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import median

from benchmarks.harness.cache import QUICK

BUDGET = 0.05 if QUICK else 2.5
"""Seconds after which a side gets no more rounds."""

MAX_ROUNDS = 25


@dataclass(frozen=True)
class Side:
    """One contestant. Its figure is (seconds for `run` - `startup`) / `units`."""

    run: Callable[[], object]
    units: float = 1.0
    """How much work one run does: calls, steps or megabytes."""
    startup: float = 0.0
    """Seconds not to count, which would weigh too much on a peer's smaller share of the work."""
    prepare: Callable[[], object] = int
    """What lrcore's side does before each run, untimed."""


def seconds(run: Callable[[], object]) -> float:
    started = time.perf_counter()
    run()
    return time.perf_counter() - started


def alternate(benchmark, ours: Side, others: Mapping[str, Side]) -> tuple[float, dict[str, float]]:
    """Median seconds a unit of each side. pytest-benchmark times ours, with the rest in between."""
    times: dict[str, list[float]] = {name: [] for name in others}

    def time_others() -> None:
        for name, side in others.items():
            if sum(times[name]) < BUDGET:
                times[name].append(seconds(side.run))
        ours.prepare()

    ours.prepare()
    warm_up = seconds(ours.run)
    rounds = min(MAX_ROUNDS, max(2, round(BUDGET / warm_up)))
    benchmark.pedantic(ours.run, setup=time_others, rounds=rounds)
    return benchmark.stats["median"] / ours.units, {
        name: (median(times[name]) - side.startup) / side.units for name, side in others.items()
    }
