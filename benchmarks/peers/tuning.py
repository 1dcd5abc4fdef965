"""Finding each peer's loosest tolerance that reaches the optimum, and dropping the hopeless."""

import math
import multiprocessing
import signal
import time
from collections.abc import Sequence
from typing import NamedTuple

import lrcore
from benchmarks.harness.cache import cached
from benchmarks.peers import reference
from benchmarks.peers.solvers import DUAL, LASSO, LBFGS, NEWTON, NEWTON_CG, Solver
from benchmarks.workloads import column_weights, workload

GOAL = 1e-6
"""A fit counts when its cost is within this relative distance of the optimum."""

STEP = 10**0.25
"""The ratio of neighbouring tolerances in the search."""


class Tuned(NamedTuple):
    solver: Solver
    tol: float
    seconds: float


@cached
def optimum(name: str, penalty: float, bias: bool) -> float:
    """NumPy decides what is optimal. Starting it from lrcore's answer only saves it steps."""
    rows = workload(name)
    start = lrcore.LogisticRegression(penalty, tol=1e-9, bias=bias, threads=1).fit(*rows)
    return reference.polish(rows, column_weights(start, rows), start.bias, penalty, bias)


@cached
def lasso_optimum(name: str, l1: float) -> float:
    rows = workload(name)
    return reference.cost(rows, *LASSO.on(rows).fit(l1, 1e-7), penalty=0, l1=l1)


def contenders(
    name: str, penalty: float, solvers: Sequence[Solver] = (DUAL, NEWTON, NEWTON_CG, LBFGS)
) -> list[Tuned]:
    """The solvers that could be the fastest on one thread or on two, the fastest on one first."""
    found, best = [], math.inf
    for solver in sorted(solvers, key=lambda solver: solver != _likely_fastest(name)):
        if tuned := tune(name, penalty, solver, cap=best * _allowance(solver)):
            found.append(tuned)
            best = min(best, tuned.seconds)
    close = [tuned for tuned in found if tuned.seconds <= best * _allowance(tuned.solver)]
    return sorted(close, key=lambda tuned: tuned.seconds)


def tune(name: str, strength: float, solver: Solver, cap: float = math.inf) -> Tuned | None:
    """The solver at its loosest tolerance, or None if it needs over `cap` seconds of CPU time."""

    @cached
    def tolerance(*_key):
        return _search(name, strength, solver, cap)

    found = tolerance(name, strength, solver)
    return found and Tuned(solver, *found)


def _likely_fastest(name: str) -> Solver:
    """The solver to try first, since its time caps the others'."""
    n_rows, n_features = workload(name).matrix.shape
    return NEWTON if n_rows > 10 * n_features else DUAL


def _allowance(solver: Solver) -> float:
    """How much slower than the best a solver may be on one thread, and still be raced."""
    return 2.2 if solver.threaded else 1.3


def _search(name: str, strength: float, solver: Solver, cap: float) -> tuple[float, float] | None:
    rows = workload(name)
    peer = solver.on(rows)
    penalty, l1 = (0, strength) if solver == LASSO else (strength, 0)
    best = lasso_optimum(name, l1) if l1 else optimum(name, penalty, solver.bias)

    def attempt(level: int) -> tuple[float, float] | None:
        return _capped(
            lambda: peer.fit(strength, solver.loose_tol / STEP**level),
            lambda fitted: reference.cost(rows, *fitted, penalty, l1) / best - 1,
            cap,
        )

    level, missed = 0, -12
    while (outcome := attempt(level)) and outcome[1] > GOAL:
        if level > 40:
            return None
        # The gap falls about as the square of the tolerance.
        missed, level = level, level + min(4, max(1, int(math.log(outcome[1] / GOAL, STEP) / 2)))
    if not outcome:
        return None
    while level - 1 > missed and (looser := attempt(level - 1)) and looser[1] <= GOAL:
        level, outcome = level - 1, looser
    return solver.loose_tol / STEP**level, outcome[0]


def _capped(fit, judge, cap: float) -> tuple[float, float] | None:
    """The CPU time of `fit` and the verdict on its result, from a child that dies at `cap`."""

    def child():
        signal.setitimer(signal.ITIMER_PROF, min(cap + 0.02, 3600))
        started = time.process_time()
        fitted = fit()
        seconds = time.process_time() - started
        signal.setitimer(signal.ITIMER_PROF, 0)
        sender.send((seconds, judge(fitted)))

    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    if process.exitcode == -signal.SIGPROF:
        return None
    assert process.exitcode == 0, "the peer failed"
    return receiver.recv()
