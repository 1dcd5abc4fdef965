"""Small random problems, a dense objective to judge fits by, and each vector target in turn."""

import sys
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import sparse
from scipy.special import logsumexp

from lrcore.core import simd as _simd
from lrcore.core.matrix import Matrix


@pytest.fixture(params=_simd.available())
def math_target(request, monkeypatch):
    """Make every module use one target's math kernels."""
    default, chosen = _simd.kernels, _simd.load("math", request.param)
    for name, module in list(sys.modules.items()):
        if name.startswith("lrcore.") and getattr(module, "kernels", None) is default:
            monkeypatch.setattr(module, "kernels", chosen)


@dataclass
class DenseCase:
    x: np.ndarray
    codes: np.ndarray
    n_classes: int = 2
    row_weights: np.ndarray | None = None

    @classmethod
    def draw(cls, seed, n_classes=2, kind="real", n_rows=70, n_features=30):
        """Some rows are empty, and the later columns are in few rows or none."""
        random = np.random.default_rng(seed)
        x = random.normal(size=(n_rows, n_features))
        x *= random.random(x.shape) < np.geomspace(0.7, 0.01, n_features)
        x[::9] = 0
        scores = x @ random.normal(size=(n_features, n_classes))
        codes = (scores + random.gumbel(size=scores.shape)).argmax(axis=1).astype(np.int32)
        codes[:n_classes] = range(n_classes)
        row_weights = None
        if kind == "ones":
            x = (x != 0) * 1.0
        elif kind == "weighted":
            row_weights = random.choice([0, 1, 2.5], n_rows)
            row_weights[:n_classes] = 1
        elif kind == "unbalanced":
            row_weights = np.where(codes == 0, 1000.0, 1.0)
        elif kind == "repeated":
            x = np.hstack([x, x[:, :3], np.ones((n_rows, 1))])
        elif kind == "scales":
            x *= 10.0 ** random.integers(-3, 4, n_features)
        else:
            assert kind == "real"
        return cls(x, codes, n_classes, row_weights)

    @property
    def width(self):
        return 1 if self.n_classes == 2 else self.n_classes

    @property
    def matrix(self):
        rows = sparse.csr_matrix(self.x)
        values = None if (rows.data == 1).all() else rows.data
        return Matrix.checked(rows.indptr, rows.indices, values, self.x.shape[1])

    def cost(self, weights, bias, penalty=0.0, l1=0.0):
        margins = self.x @ weights + bias
        if margins.shape[1] == 1:
            margins = np.hstack([np.zeros_like(margins), margins])
        losses = logsumexp(margins - margins[np.arange(len(margins)), self.codes, None], axis=1)
        loss = losses.sum() if self.row_weights is None else self.row_weights @ losses
        return loss + penalty * np.square(weights).sum() / 2 + l1 * np.abs(weights).sum()


@pytest.fixture(scope="session")
def dense_case():
    return DenseCase
