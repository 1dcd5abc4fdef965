"""A cross-validated search over penalties with LIBLINEAR, spread over two processes."""

import multiprocessing
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np

from benchmarks.peers.solvers import DUAL, NEWTON
from benchmarks.peers.tuning import contenders
from benchmarks.workloads import contiguous_folds, workload


class Search:
    """Each penalty gets the faster of the two solvers, and Newton starts from the last answer.

    The tolerances are those found on all rows. Splitting and converting the folds is not timed.
    """

    def __init__(self, name: str, penalties: Sequence[float], n_folds: int):
        self.penalties = sorted(penalties, reverse=True)
        self.tuned = {p: contenders(name, p, (DUAL, NEWTON))[0] for p in penalties}
        solvers = {tuned.solver for tuned in self.tuned.values()}
        self.folds = [
            ({solver: solver.on(train) for solver in solvers}, test)
            for train, test in contiguous_folds(workload(name), n_folds)
        ]

    def run(self) -> list[list[float]]:
        # Half a fold's penalties a task keeps both cores busy to the end; the slow half goes first.
        middle = len(self.penalties) // 2
        tasks = product((self.penalties[middle:], self.penalties[:middle]), range(len(self.folds)))
        context = multiprocessing.get_context("fork")
        with ProcessPoolExecutor(2, context, initializer=_adopt, initargs=(self,)) as pool:
            return list(pool.map(_accuracies, tasks))


_search: Search


def _adopt(search: Search) -> None:
    """Keep the search that a worker inherits, since LIBLINEAR's structures do not pickle."""
    global _search
    _search = search


def _accuracies(task: tuple[Sequence[float], int]) -> list[float]:
    penalties, fold = task
    peers, test = _search.folds[fold]
    accuracies, start = [], None
    for penalty in penalties:
        solver, tol, _ = _search.tuned[penalty]
        weights, bias = start = peers[solver].fit(penalty, tol, start=start)
        accuracies.append(np.mean((test.matrix @ weights + bias > 0) == test.labels))
    return accuracies
