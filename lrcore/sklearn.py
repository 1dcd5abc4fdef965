"""scikit-learn adapters, for Pipeline, GridSearchCV and the rest. They need `lrcore[sklearn]`."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_matrix
from sklearn import exceptions
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.extmath import safe_sparse_dot
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from lrcore.core.cached import cached_property
from lrcore.core.errors import ConvergenceWarning, InputError, UsageError
from lrcore.core.fit_report import warn_of_stops
from lrcore.core.matrix import Matrix
from lrcore.core.types import Floats
from lrcore.core.vocabulary import Vocabulary
from lrcore.data.dataset import Dataset, checked_row_weights
from lrcore.data.raw_rows import text_rows
from lrcore.model.settings import ClassWeight, Settings
from lrcore.schema.schema import Schema
from lrcore.schema.text import TextFeatures
from lrcore.solvers.problem import Problem
from lrcore.solvers.solve import solve
from lrcore.targets.task import one_label_task
from lrcore.train.fitting import solver_options
from lrcore.train.weighting import PLAIN_WEIGHTINGS, ColumnStatistics

__all__ = ["LogisticRegression", "TextVectorizer"]


class _ConvergenceWarning(ConvergenceWarning, exceptions.ConvergenceWarning):  # type: ignore[misc]
    """A filter on either library's warning catches this one."""


class LogisticRegression(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """scikit-learn's LogisticRegression objective, on lrcore's solvers.

    `C`, `l1_ratio`, `class_weight` and `fit_intercept` mean what they do there. `tol` bounds the
    cost's relative distance from the optimum. `max_passes` and `threads` are lrcore's own.
    """

    def __init__(
        self,
        C: float = 1.0,
        *,
        l1_ratio: float = 0.0,
        class_weight: ClassWeight = None,
        fit_intercept: bool = True,
        tol: float = 1e-6,
        max_passes: int | None = None,
        threads: int | None = None,
    ):
        self.C = C
        self.l1_ratio = l1_ratio
        self.class_weight = class_weight
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_passes = max_passes
        self.threads = threads

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Any:
        """Fit a dense or sparse matrix."""
        if not (0 < self.C <= math.inf and 0 <= self.l1_ratio <= 1):
            raise UsageError("C must be above 0, and l1_ratio from 0 to 1")
        settings = Settings(tol=self.tol, max_passes=self.max_passes, bias=self.fit_intercept)
        X, y = validate_data(self, X, y, accept_sparse="csr")
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("training needs two classes or more, but there is only one class")

        csr = csr_matrix(X)
        matrix = Matrix.checked(csr.indptr, csr.indices, csr.data, csr.shape[1])
        row_weights = self._row_weights(y, codes, sample_weight)
        problem = Problem((1 - self.l1_ratio) / self.C, self.l1_ratio / self.C, row_weights)
        options = solver_options(settings, self.threads)
        task = one_label_task(range(len(self.classes_)))
        (solution,) = solve(matrix, codes.astype(np.int32), task, [problem], options)
        warn_of_stops([solution.report], _ConvergenceWarning)

        weights, bias = solution.parameters()
        # A model too large to keep whole has sparse coefficients, as after `sparsify`.
        self.coef_ = (weights.to_scipy() if isinstance(weights, Matrix) else weights).T.copy()
        self.intercept_ = bias - bias.mean() if len(bias) > 1 else bias
        self.n_iter_ = np.array([solution.report.passes])
        return self

    def decision_function(self, X: Any) -> Floats:
        """Return the margins: (n_rows,), or with more than two classes (n_rows, n_classes)."""
        margins = self._margins(X)
        return margins[:, 0] if margins.shape[1] == 1 else margins

    def predict_proba(self, X: Any) -> Floats:
        margins = self._margins(X)
        return one_label_task(self.classes_).class_probabilities(margins)

    def predict_log_proba(self, X: Any) -> Floats:
        return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> Any:
        margins = self.decision_function(X)
        return self.classes_[margins.argmax(axis=1) if margins.ndim > 1 else (margins > 0) * 1]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _margins(self, X: Any) -> Floats:
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", reset=False)
        return np.asarray(safe_sparse_dot(X, self.coef_.T, dense_output=True) + self.intercept_)

    def _row_weights(self, y: Any, codes: NDArray[Any], own: ArrayLike | None) -> Floats | None:
        weights = checked_row_weights(np.full(len(y), own) if np.isscalar(own) else own, len(y))
        if weights is not None and not weights.any():
            raise InputError("every sample weight is zero")
        if self.class_weight is None:
            return weights
        factors: Floats = compute_class_weight(
            self.class_weight, classes=self.classes_, y=y, sample_weight=weights
        )
        # A class whose rows all weigh 0 has an infinite balancing factor.
        factors[np.isinf(factors)] = 0
        by_class: Floats = factors[codes]
        return by_class if weights is None else by_class * weights


class TextVectorizer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Raw texts to a sparse matrix.

    The first five arguments are those of `lrcore.TextFeatures`. `weighting` is "count", "binary",
    "tfidf" or "nb"; the last learns from the labels.
    """

    def __init__(
        self,
        ngrams: int = 2,
        char_ngrams: int = 0,
        stem: bool | str | None = None,
        stop_words: bool | Iterable[str] | None = None,
        tokenizer: Callable[[str], Iterable[str]] | None = None,
        *,
        min_count: int = 1,
        weighting: str = "count",
    ):
        self.ngrams = ngrams
        self.char_ngrams = char_ngrams
        self.stem = stem
        self.stop_words = stop_words
        self.tokenizer = tokenizer
        self.min_count = min_count
        self.weighting = weighting

    def fit(self, X: Iterable[str], y: ArrayLike | None = None) -> Any:
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Iterable[str], y: ArrayLike | None = None) -> Any:
        if self.weighting not in PLAIN_WEIGHTINGS:
            raise UsageError(f"weighting must be one of {', '.join(PLAIN_WEIGHTINGS)}")
        if self.weighting == "nb" and y is None:
            raise UsageError('the weighting "nb" learns from the labels; pass y')
        self._fold_widths = True
        matrix, self._names = self._count(X)
        self.__dict__.pop("vocabulary_", None)
        self.scale_ = None
        weighting = PLAIN_WEIGHTINGS[self.weighting]
        if weighting.learn_scale is None and self.min_count == 1:
            return self._weighted(matrix)

        labels = np.asarray(y) if self.weighting == "nb" else np.zeros(matrix.n_rows)
        classes, codes = np.unique(labels, return_inverse=True)
        task, weights = one_label_task(range(len(classes))), np.ones(matrix.n_rows)
        counts = ColumnStatistics.of(matrix.presence(), codes.astype(np.int32), task, weights)
        kept = counts.kept(self.min_count)
        self.scale_ = weighting.column_scale(counts, kept)[kept]
        self._names = self._names.take(np.flatnonzero(kept))
        columns = np.where(kept, np.cumsum(kept) - 1, -1).astype(np.int32)
        return self._weighted(matrix.renumber(columns, len(self._names)))

    def transform(self, X: Iterable[str]) -> Any:
        check_is_fitted(self)
        matrix, names = self._count(X)
        return self._weighted(self._names.adopted(matrix, names))

    @cached_property
    def vocabulary_(self) -> dict[str, int]:
        """Each feature's column. It is built when first used, as that is slow."""
        check_is_fitted(self)
        return {name: column for column, name in enumerate(self._names)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Earlier releases kept the names themselves in `vocabulary_`.
        if isinstance(state.get("vocabulary_"), Vocabulary):
            state["_names"] = state.pop("vocabulary_")
        super().__setstate__(state)

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        check_is_fitted(self)
        return np.array(list(self._names), dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags

    def _count(self, texts: Iterable[str]) -> tuple[Matrix, Vocabulary]:
        if isinstance(texts, str) or getattr(texts, "ndim", 1) != 1:
            raise InputError("expected a list or a single column of texts")
        features = TextFeatures(
            self.ngrams,
            self.char_ngrams,
            self.stem,
            self.stop_words,
            self.tokenizer,
            fold_widths=vars(self).get("_fold_widths", False),  # an older pickle has it off
        )
        data = Dataset.of_raw(text_rows(texts), Schema.named({}, features)).whole()
        return data.matrix, data.vocabulary

    def _weighted(self, matrix: Matrix) -> Any:
        weighting = PLAIN_WEIGHTINGS[self.weighting]
        if weighting.presence:
            matrix = matrix.presence()
        if self.scale_ is not None:
            matrix = matrix.scaled(self.scale_, weighting.unit_rows)
        return matrix.to_scipy()
