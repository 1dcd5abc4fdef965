"""Puts the pure twin behind the Trainer, so that folds, writers and the command serve it too."""

import copy
import warnings

import numpy as np

from lrcore import pure
from lrcore.core.errors import ConvergenceWarning, UsageError
from lrcore.core.fit_report import warn_of_stops
from lrcore.core.progress import progress
from lrcore.core.vocabulary import Vocabulary
from lrcore.io.dataset import Dataset
from lrcore.metrics.folds import Folds
from lrcore.model.model import Model
from lrcore.model.weights import DenseWeights
from lrcore.train.fitting import Fit
from lrcore.train.search import FoldFits, Trainer
from lrcore.train.settings import Settings

__all__ = ["TwinTrainer", "fit_twin"]


class TwinTrainer(Trainer):
    """Every weight and margin comes from the pure model, or from the user's subclass of it."""

    def __init__(self, model: pure.LogisticRegression, data: pure.Dataset):
        if not isinstance(data, pure.Dataset):
            raise UsageError("a pure model needs a lrcore.pure.Dataset; see lrcore.pure.read")
        labels = [data.classes[code] for code in data.codes]
        settings = Settings(model.penalty, "gd", model.rate, model.tol, model.max_passes)
        rows = Dataset.from_dicts(data.rows, labels, positive=data.classes[1])
        super().__init__(rows, settings, init=None, threads=1)
        self._twin = model
        self._twin_data = data

    def fit(self, search: FoldFits | None) -> Fit:
        return self._fit(self._twin_data)

    def fit_folds(self, folds: Folds) -> FoldFits:
        fits = []
        with progress("cross-validating", folds.count, "fold") as bar:
            for fold in range(folds.count):
                training = np.flatnonzero(folds.of_row != fold).tolist()
                fits.append(self._fit(self._twin_data.take(training)))
                bar.update()
        return FoldFits(self.data.task, folds, fits)

    def _fit(self, training: pure.Dataset) -> Fit:
        # The caller warns once for all the fits, from their reports.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            twin = copy.copy(self._twin).fit(training)
        assert twin.report is not None
        margins = np.array([[twin.margin(row)] for row in self._twin_data.rows])
        weights = np.array(list(twin.weights.values())).reshape(-1, 1)
        bias = np.array([twin.bias])
        model = Model(
            Vocabulary(twin.weights),
            DenseWeights(weights),
            bias,
            self.data.task,
            report=twin.report,
        )
        return Fit(margins, twin.report, twin.penalty, lambda: model)


def fit_twin(model: pure.LogisticRegression, data: pure.Dataset) -> Model:
    """Fit the pure model on all the rows, and return the record that the writers take."""
    trainer = TwinTrainer(model, data)
    fit = trainer.fit(None)
    warn_of_stops([fit.report])
    return trainer.model(fit, trainer.threshold(None))
