"""Puts the pure Python model behind the Trainer, so that folds and writers serve it too."""

import copy
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from lrcore import pure
from lrcore.core.errors import ConvergenceWarning, UsageError
from lrcore.core.progress import progress
from lrcore.core.shards import InMemory
from lrcore.core.types import Mask
from lrcore.core.vocabulary import Vocabulary
from lrcore.data.dataset import Dataset
from lrcore.data.holdout import Folding, Holdout, Split
from lrcore.data.rows import Rows
from lrcore.data.side_columns import with_side_columns
from lrcore.model.model import Model
from lrcore.model.settings import Settings
from lrcore.model.weights import DenseWeights
from lrcore.train.fitting import Fit
from lrcore.train.numbers import fitted_task
from lrcore.train.trainer import FoldFits, Trained, Trainer

__all__ = ["PureTrainer"]


class PureTrainer(Trainer):
    """Every weight and margin comes from the pure model, or from the user's subclass of it."""

    def __init__(
        self,
        model: pure.LogisticRegression,
        data: pure.Dataset,
        folding: Folding,
        group: Any = None,
        time: Any = None,
    ):
        if not isinstance(data, pure.Dataset):
            raise UsageError("a pure model needs a lrcore.pure.Dataset; see lrcore.pure.read")
        settings = Settings(model.penalty, "gd", model.rate, model.tol, model.max_passes)
        rows = Dataset.of_dicts(data.rows)
        if data.classes and set(data.codes) <= {0, 1}:
            rows = rows.labelled([data.classes[int(code)] for code in data.codes], data.classes[1])
        else:
            rows = rows.with_targets(data.codes)
        rows = with_side_columns(rows, group, time)
        super().__init__(Holdout(Rows.of(rows), folding), settings, init=None, threads=1)
        self._pure = model
        self._pure_data = data

    def train(self) -> Trained:
        decision = self._search()[2][0] if self.chooses_decision else self.decider.decision()
        return Trained(self.model(self._fit(np.ones(len(self.rows), np.bool_)), decision), None)

    def fit_folds(self, split: Split) -> FoldFits:
        (folds,), fits = split.folds.gather(), []
        with progress("cross-validating", folds.count, "fold") as bar:
            for fold in range(folds.count):
                fits.append(self._fit(folds.training(fold)))
                bar.update()
        return FoldFits(self.rows, split, fits)

    def _fit(self, marked: Mask) -> Fit:
        task = fitted_task(self.rows, InMemory([marked.astype(np.float64)]))
        codes = task.for_solvers(self.rows.truth()).tolist()
        training = replace(self._pure_data, codes=codes).take(np.flatnonzero(marked).tolist())
        # The caller warns once for all the fits, from their reports.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            fitted = copy.copy(self._pure).fit(training)
        assert fitted.report is not None
        margins = np.array([[fitted.margin(row)] for row in self._pure_data.rows])
        weights = DenseWeights(np.array(list(fitted.weights.values())).reshape(-1, 1))
        names, bias = Vocabulary(fitted.weights), np.array([fitted.bias])
        model = Model(names, weights, bias, task, report=fitted.report)
        return Fit(lambda _, rows: margins[rows], fitted.report, fitted.penalty, lambda: model)
