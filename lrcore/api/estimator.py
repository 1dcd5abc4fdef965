"""The front door: LogisticRegression, and `load`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, Literal, cast

from numpy.typing import NDArray

from lrcore.api.base import Estimator, with_state
from lrcore.api.regression import Regression
from lrcore.api.state import State
from lrcore.core.threads import thread_count
from lrcore.core.types import Floats, Label, PathLike, Threshold
from lrcore.core.values import checked_number
from lrcore.data.dataset import Dataset
from lrcore.data.memory import as_dataset
from lrcore.formats.base import Columns
from lrcore.model import views
from lrcore.model.file import load_model
from lrcore.model.model import Model
from lrcore.model.settings import ClassWeight, Penalty, Settings
from lrcore.schema.text import TextFeatures
from lrcore.score import answers, batch

__all__ = ["LogisticRegression", "estimator_of", "estimator_of_plain", "load"]


class LogisticRegression(Estimator):
    """Logistic regression on sparse named features, with an unpenalised bias.

    Args:
        penalty: The L2 strength, which is scikit-learn's `1 / C`; by default 1. A list or "auto"
            is searched by cross-validation.
        solver: "auto" finds the optimum as fast as it can. "gd" is plain gradient descent.
        rate: The step size of "gd".
        tol: For "auto", the cost's relative distance from the optimum: 1e-6, or up to 1e-2 for the
            blend on many rows. For "gd", the least fall of the cost in a step (1e-2).
        max_passes: The most trips through the data.
        l1: The L1 strength, which sets weights to exactly zero.
        class_weight: "balanced", or a mapping from label to weight.
        bias: Whether to fit a bias.
        min_count: Leave out the features of fewer training rows than this.
        weighting: "count", "binary", "tfidf", "nb" or "blend". By default "blend" for raw text
            and "count" for anything else.
        threshold: Predict positive when `p > threshold`; by default 0.5. "f1" chooses the best,
            which is the default with several labels a row.
        min_precision: Choose the threshold of the best recall at this precision.
        min_recall: Choose the threshold of the best precision at this recall.
        min_accuracy: Decline to answer the least sure rows, so that the rest are right this
            often. `predict` gives None for a declined row.
        max_size: The most that the saved model may take, in bytes or as a text such as "1MB".
            The weights that matter most are kept, in 8 bits each.
        prior: Pretrained word vectors, which help most when labelled rows are few: the name of a
            Hugging Face model, a folder that holds one, or a .vec or GloVe text file.
        text, category, number: The columns to learn from, when `fit` is given a pandas, Polars or
            Arrow table: each a name or a list of names.
        features: How `fit` turns raw texts into features.
        init: A fitted model to update with the new rows.
        threads: By default, every core. The results do not depend on it.
        memory: How much training may use, such as "2GB": by default half of what the process may
            have. Rows beyond it go to temporary files. The results do not depend on it.
    """

    def __init__(
        self,
        penalty: Penalty = None,
        *,
        solver: Literal["auto", "gd"] = "auto",
        rate: float = 1e-4,
        tol: float | None = None,
        max_passes: int | None = None,
        l1: float = 0.0,
        class_weight: ClassWeight = None,
        bias: bool = True,
        min_count: int = 1,
        weighting: str | None = None,
        threshold: float | Literal["f1"] | None = None,
        min_precision: float | None = None,
        min_recall: float | None = None,
        min_accuracy: float | None = None,
        max_size: int | str | None = None,
        prior: PathLike | None = None,
        text: Columns = None,
        category: Columns = None,
        number: Columns = None,
        features: TextFeatures | None = None,
        init: "LogisticRegression | None" = None,
        threads: int | None = None,
        memory: int | str | None = None,
    ):
        self._begin(locals())

    # What a fit found

    @property
    def classes(self) -> tuple[Label, ...]:
        """The labels, in the order of `predict_proba`'s columns. A positive class comes last."""
        return self._model.classes

    @property
    def threshold(self) -> Threshold:
        """`predict` gives the positive class when `p > threshold`. It can be set."""
        return self._model.threshold

    @threshold.setter
    def threshold(self, threshold: float) -> None:
        Settings(threshold=float(threshold)).require_task(self._model.task)
        self._change(threshold=float(threshold))

    @property
    def min_probability(self) -> float:
        """`predict` gives None where the label's probability is lower than this. It can be set."""
        return self._model.min_probability

    @min_probability.setter
    def min_probability(self, least: float) -> None:
        self._change(min_probability=checked_number("min_probability", least, most=1))

    # Scoring

    def hypothesis(self, row: str | Mapping[str, Any]) -> Any:
        """Return one row's probability of the positive class; with more classes, of each."""
        return self._state.scorer.hypothesis(row)

    def explain(self, row: str | Mapping[str, Any]) -> views.Explanation:
        """Return one row's label and probability, and each feature's share of its margin."""
        self.hypothesis(row)  # Refuses a row of the wrong kind.
        return cast(views.Explanation, self._state.scorer.explain(row))

    def margins(self, X: Any) -> Floats:
        """Return the log odds, (n_rows,), or with more than two classes (n_rows, n_classes)."""
        margins = batch.margins(self._state.scorer, X, self._state.threads)
        return margins[:, 0] if margins.shape[1] == 1 else margins

    def predict_proba(self, X: Any) -> Floats:
        """Return (n_rows, n_classes) probabilities for a Dataset, texts, dicts or a matrix."""
        return self._in_order(
            self._model.task.class_probabilities(
                batch.margins(self._state.scorer, X, self._state.threads)
            )
        )

    def predict_top(self, X: Any, k: int) -> tuple[NDArray[Any], Floats]:
        """Return the `k` likeliest labels and their probabilities, best first: (n_rows, k)."""
        return answers.top_labels(self._state.scorer, X, k, self._state.threads)

    def score(self, X: Any, y: Any = None) -> float:
        """Return the share of the rows that get the right answer. A declined row does not."""
        sums = (tested := self.test(X, y)).tally
        return sums.right / tested.rows

    # The objective

    def cost(self, data: Dataset) -> float:
        """Return the rows' summed log loss, plus the penalties on `weights`."""
        from lrcore.api.cost import cost

        data = as_dataset(data, None, self._model.schema).whole()
        return cost(self._model, self._state.settings, self.penalty, data)

    def gradient(self, data: Dataset) -> tuple[Mapping[str, Any], Any]:
        """Return the derivatives of `cost` by each weight, and by the bias."""
        from lrcore.api.cost import gradient

        data = as_dataset(data, None, self._model.schema).whole()
        return gradient(self._model, self._state.settings, self.penalty, data, self._threads)

    def _change(self, **decision: float) -> None:
        self._state = replace(self._state, fitted=self._model.deciding(**decision))


def load(
    path: PathLike,
    *,
    tokenizer: Callable[[str], Iterable[str]] | None = None,
    positive: Label | None = None,
    threads: int | None = None,
) -> Any:
    """Open a model file of lrcore's, or a classifier of fastText's.

    The result is a Regression if the model predicts a number, and otherwise a LogisticRegression.

    Args:
        tokenizer: The user's own, if the model was made with one.
        positive: Of two classes, the one that is looked for, in place of what the file says.
        threads: By default, every core.
    """
    model = load_model(path, tokenizer)
    return estimator_of(model if positive is None else model.with_positive(positive), threads)


def estimator_of(model: Model, threads: int | None = None) -> Any:
    """Wrap a fitted record, with the settings that it was trained under."""
    thread_count(threads)
    return _wrapped(State.of(model, threads))


def estimator_of_plain(plain: dict[str, Any], subclass: type[Estimator] | None) -> Estimator:
    from lrcore.api.pickling import state_of_plain

    return _wrapped(state_of_plain(plain), subclass)


def _wrapped(state: State, subclass: type[Estimator] | None = None) -> Estimator:
    kind = subclass or (Regression if state.is_number else LogisticRegression)
    return with_state(object.__new__(kind), state)
