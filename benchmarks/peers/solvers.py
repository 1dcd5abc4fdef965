"""The peers' solvers behind one interface: build one on the rows, untimed, then call `fit`."""

import ctypes
import warnings
from typing import NamedTuple

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from benchmarks.workloads import Rows


class Liblinear:
    def __init__(self, rows: Rows, solver: "Solver"):
        self.library = pytest.importorskip("liblinear.liblinearutil")
        self.solver = solver
        self.n_features = rows.matrix.shape[1]
        self.problem = self.library.problem(rows.labels, rows.matrix, 1 if solver.bias else -1)
        # LIBLINEAR's weights favour the label that it meets first.
        self.sign = 1 if rows.labels[0] else -1

    def fit(self, strength: float, tol: float, threads: int = 1, start=None):
        """The weights and the bias. Only the Newton solver can use a `start`."""
        options = f"-q -s {self.solver.option} -c {1 / strength} -e {tol}"
        options += " -B 1 -R" * self.solver.bias + f" -m {threads}" * (threads > 1)
        parameters = self.library.parameter(options)
        if start is not None and self.solver.option == "0":
            initial = self.sign * np.append(*start)
            parameters.init_sol = initial.ctypes.data_as(ctypes.POINTER(ctypes.c_double))
        model = self.library.train(self.problem, parameters)
        found = self.sign * np.ctypeslib.as_array(model.w, (self.problem.n,))
        return found[: self.n_features], found[-1] if self.solver.bias else 0.0


class ScikitLearn:
    def __init__(self, rows: Rows, solver: "Solver"):
        self.rows = rows
        self.solver = solver

    def fit(self, strength: float, tol: float, threads: int = 1):
        """The weights and the bias."""
        model = LogisticRegression(
            C=1 / strength, solver=self.solver.option, tol=tol, max_iter=100_000
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            model.fit(*self.rows)
        return model.coef_[0], model.intercept_[0]


class Solver(NamedTuple):
    name: str
    tool: type[Liblinear | ScikitLearn]
    option: str
    loose_tol: float
    """Where the search for its tolerance starts."""
    bias: bool = True
    """Whether it can leave a bias unpenalised. If not, it is timed without one."""
    threaded: bool = False

    def __str__(self) -> str:
        return self.name

    def on(self, rows: Rows) -> Liblinear | ScikitLearn:
        return self.tool(rows, self)


DUAL = Solver("LIBLINEAR -s 7", Liblinear, "7", 1.0, bias=False)
NEWTON = Solver("LIBLINEAR -s 0", Liblinear, "0", 1e-3, threaded=True)
LASSO = Solver("LIBLINEAR -s 6", Liblinear, "6", 1e-3, threaded=True)
NEWTON_CG = Solver("scikit-learn newton-cg", ScikitLearn, "newton-cg", 1e-4)
LBFGS = Solver("scikit-learn lbfgs", ScikitLearn, "lbfgs", 1e-4)
