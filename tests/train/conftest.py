"""Fits with any row weights, whose margins are plain arrays."""

from types import SimpleNamespace

import numpy as np
import pytest

from lrcore.data.holdout import Holdout
from lrcore.data.rows import Rows
from lrcore.model.settings import Settings
from lrcore.train.fitting import Fitter


@pytest.fixture(scope="session")
def fit_grid():
    """fit_grid(data, row_weights, penalties, **settings) is indexed [fold][penalty]."""

    def grid(data, row_weights, penalties, init=None, threads=1, **settings):
        fitter = Fitter(Holdout(Rows.of(data)), Settings(**settings), init, threads)
        rows = fitter.rows
        weights = [rows.cut(np.ones(len(rows)) if own is None else own) for own in row_weights]

        def plain(fit):
            margins = fit.margins(rows.shards.only, slice(None))
            return SimpleNamespace(**{**vars(fit), "margins": margins})

        return [list(map(plain, fold)) for fold in fitter.grid(weights, penalties)]

    return grid
