"""The front door: LogisticRegression, and `load`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from numpy.typing import ArrayLike, NDArray

from lrcore.api.scikit import ScikitProtocol
from lrcore.api.state import State
from lrcore.core.cells import KINDS
from lrcore.core.errors import UsageError
from lrcore.core.fit_report import FitReport
from lrcore.core.pickling import rebuilding
from lrcore.core.threads import thread_count
from lrcore.core.types import Floats, Label, PathLike, Threshold
from lrcore.core.values import checked_number
from lrcore.data.dataset import Dataset
from lrcore.data.memory import as_dataset
from lrcore.formats.base import Columns
from lrcore.formats.choose import Paths
from lrcore.model import views
from lrcore.model.file import load_model, save_model
from lrcore.model.model import Model
from lrcore.model.settings import ClassWeight, Penalty, Settings
from lrcore.schema.text import TextFeatures
from lrcore.score import answers, batch, stream

if TYPE_CHECKING:
    from lrcore.api.testing import ModelTest
    from lrcore.data.folds import FoldChoice
    from lrcore.model.penalty_curve import PenaltyCurve
    from lrcore.score.filtering.run import FilterSummary

__all__ = [
    "LogisticRegression",
    "estimator_of",
    "estimator_of_plain",
    "load",
    "state_of",
    "with_state",
]

_SETTINGS = {field.name for field in fields(Settings)}


class LogisticRegression(ScikitProtocol):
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
        init: A fitted model to continue from.
        threads: By default, every core. The results do not depend on it.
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
    ):
        settings = Settings.among(locals())
        if init is not None and not isinstance(init, LogisticRegression):
            raise UsageError("init must be a fitted model, such as lrcore.load(path) returns")
        if init is not None:
            state_of(init).model.require_named_features()
        thread_count(threads)
        self._state = State(
            settings,
            features or (None if init is None else init.features),
            {"text": text, "category": category, "number": number},
            None if init is None else state_of(init).model,
            threads,
        )

    def fit(
        self,
        X: Any,
        y: Iterable[Label] | None = None,
        *,
        weight: ArrayLike | None = None,
        folds: "FoldChoice" = 5,
        shuffle: bool | None = None,
        stratify: bool | None = None,
        seed: int = 0,
        group: ArrayLike | None = None,
        time: ArrayLike | None = None,
        date_format: str | None = None,
        valid: Any = None,
        positive: Label | None = None,
    ) -> "LogisticRegression":
        """Fit a Dataset, or texts, dicts or a matrix with their labels `y`.

        The arguments about folds matter only when a penalty or a threshold has to be chosen.

        Args:
            folds: A number of folds, a scikit-learn splitter, or pairs of (training, test) rows.
            group: A value for each row, or the name of a column of `X`. Rows with the same value
                stay in one fold.
            time: A date or a number for each row, or the name of a column of `X`. Each fold
                trains on earlier rows than it tests.
            date_format: How the dates of `time` and `number` are written, such as "%d/%m/%Y".
            valid: A Dataset or a pair `(X, y)` that is not trained on. The penalty, unless one is
                given, and any threshold that is asked for are chosen on it, in place of folds.
            positive: Of two classes, the one that is looked for, if their names do not say.
        """
        from lrcore.api.fitting import trained, trainer_for
        from lrcore.data.holdout import Folding

        trainer = trainer_for(
            self._state,
            Folding(folds, shuffle, stratify, seed),
            X,
            y,
            weight=weight,
            group=group,
            time=time,
            date_format=date_format,
            valid=valid,
            positive=positive,
        )
        self._state = trained(self._state, trainer)
        return self

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the arguments that would make this estimator again."""
        state = self._state
        init = state.init and estimator_of(state.init)
        others = {"features": state.features, "init": init, "threads": state.threads}
        return {**vars(state.settings), **state.columns, **others}

    # What a fit found

    @property
    def classes(self) -> tuple[Label, ...]:
        """The labels, in the order of `predict_proba`'s columns. A positive class comes last."""
        return self._model.classes

    @property
    def weights(self) -> Mapping[str, Any]:
        """Each feature's weight: a float, or with more than two classes a tuple of them."""
        return views.ByName(self._model.vocabulary, self._model.weights, self._model.task)

    @property
    def bias(self) -> Any:
        """The bias: a float, or with more than two classes a tuple of them."""
        return self._model.task.for_users(self._model.bias)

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

    @property
    def penalty(self) -> float:
        """The L2 strength that the model was fitted with."""
        return float(self._model.settings.get("penalty", 1.0))

    @property
    def penalty_curve(self) -> "PenaltyCurve | None":
        """The scores of the penalties that `fit` tried, if it tried several."""
        return self._state.penalty_curve

    @property
    def features(self) -> TextFeatures | None:
        """How the model turns raw text into features, if it can."""
        state = self._state
        return state.features if state.fitted is None else state.fitted.schema.for_users

    @property
    def report(self) -> FitReport | None:
        """How the fit ended. A model read from a text file has none."""
        return self._model.report

    def top_features(self, n: int = 10) -> dict[Label, list[tuple[str, float]]]:
        """List for each class the `n` features that favour it most, with their weights."""
        return views.top_features(self._model, n)

    # Scoring

    def hypothesis(self, row: str | Mapping[str, Any]) -> Any:
        """Return one row's probability of the positive class; with more classes, of each."""
        return self._state.scorer.hypothesis(row)

    def explain(self, row: str | Mapping[str, Any]) -> views.Explanation:
        """Return one row's label and probability, and each feature's share of its margin."""
        self.hypothesis(row)  # Refuses a row of the wrong kind.
        return self._state.scorer.explain(row)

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

    def predict(self, X: Any) -> Any:
        """Return each row's label, or None where its probability is under `min_probability`.

        With several labels a row, return a list of labels for each row.
        """
        return answers.labels(self._state.scorer, X, self._state.threads)

    def predict_top(self, X: Any, k: int) -> tuple[NDArray[Any], Floats]:
        """Return the `k` likeliest labels and their probabilities, best first: (n_rows, k)."""
        return answers.top_labels(self._state.scorer, X, k, self._state.threads)

    def score_file(
        self,
        source: Paths = None,
        output: PathLike | None = None,
        *,
        pos: Paths = None,
        neg: Paths = None,
        format: str | None = None,
        encoding: str | None = None,
        text: Columns = None,
        label: str | int | None = None,
        labelled: bool = False,
        keep: Sequence[str] = (),
        margins: bool = False,
        all_classes: bool = False,
        digits: int | None = None,
        on_error: Literal["stop", "skip"] = "stop",
        top: int | None = None,
        min_probability: float | None = None,
        prefix: str | None = None,
    ) -> stream.ScoreSummary:
        """Stream files (or "-", for stdin) to `output` (or stdout), a row out for each row in."""
        options = _keywords(locals(), "source", "output")
        return stream.score_file(self._state.scorer, source, output, self._threads, **options)

    def test(
        self, X: Any, y: Any = None, *, against: "LogisticRegression | None" = None
    ) -> "ModelTest":
        """Measure the model on a Dataset, or on rows with their labels `y`.

        With `against`, that model scores the same rows, and the result has the `difference`.
        """
        from lrcore.api.testing import measure_rows

        if against is not None and not isinstance(against, LogisticRegression):
            raise UsageError("against must be a fitted model, such as lrcore.load(path) returns")
        return measure_rows(self._state, X, y, None if against is None else state_of(against))

    def score(self, X: Any, y: Any = None) -> float:
        """Return the share of the rows that get the right answer. A declined row does not."""
        sums = (tested := self.test(X, y)).tally
        return sums.right / tested.rows

    def filter(
        self,
        sources: Paths,
        out: PathLike,
        *,
        classes: Label | Iterable[Label] | None = None,
        min_probability: float | None = None,
        max_probability: float | None = None,
        top: float | str | None = None,
        rejected: PathLike | None = None,
        score_field: str | None = None,
        format: str | None = None,
        encoding: str | None = None,
        text: Columns = None,
        on_error: Literal["stop", "skip"] = "stop",
        overwrite: bool = False,
        part: str | tuple[int, int] | None = None,
    ) -> "FilterSummary":
        """Copy the rows that score well from files, folders, globs or URLs to the folder `out`.

        A row's score is the probability of `classes`, by default the positive class. The rows
        from `min_probability` to `max_probability` are kept, if they are in the `top` share of
        all the rows, such as 0.1 or "10%". With none of these, the model's threshold decides.

        Each file gives one with the same name and format. Files that an earlier call finished
        are not read again. The result has the counts `rows`, `kept` and `skipped`. This is the
        form of `lrcore.curate` for one model, and the other options are the same.
        """
        options = _keywords(locals(), "sources", "out")
        from lrcore.api.filtering import filter_on
        from lrcore.score.filtering.run import on_threads

        runner = partial(on_threads, self._threads)
        return filter_on(runner, self._state.scorer, sources, out, **options)

    # The objective

    def cost(self, data: Dataset) -> float:
        """Return the rows' summed log loss, plus the penalties on `weights`."""
        from lrcore.api.cost import cost

        data = as_dataset(data, None, self._model.schema)
        return cost(self._model, self._state.settings, self.penalty, data)

    def gradient(self, data: Dataset) -> tuple[Mapping[str, Any], Any]:
        """Return the derivatives of `cost` by each weight, and by the bias."""
        from lrcore.api.cost import gradient

        data = as_dataset(data, None, self._model.schema)
        return gradient(self._model, self._state.settings, self.penalty, data, self._threads)

    def save(self, path: PathLike) -> None:
        """Write the model to one file, which appears whole or not at all."""
        save_model(self._model.to_store(self._threads), path)

    def __reduce__(self) -> tuple[Any, ...]:
        from lrcore.api.pickling import plain_state

        subclass = None if type(self) is LogisticRegression else type(self)
        added = {name: value for name, value in vars(self).items() if name != "_state"}
        return *rebuilding(plain_state(self._state), subclass), added or None

    def __setattr__(self, name: str, value: object) -> None:
        if name != "threshold" and name in (*_SETTINGS, *KINDS, "features", "init", "threads"):
            raise AttributeError(f"{name} cannot be changed; pass it to LogisticRegression(...)")
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        if self._state.fitted is None:
            return "<LogisticRegression: not fitted>"
        size = len(self._model.vocabulary)
        return f"<LogisticRegression: {size:,} features, classes {list(self.classes)}>"

    @property
    def _model(self) -> Model:
        return self._state.model

    @property
    def _threads(self) -> int:
        return thread_count(self._state.threads)

    def _change(self, **decision: float) -> None:
        self._state = replace(self._state, fitted=replace(self._model, **decision))  # type: ignore[arg-type]


def load(
    path: PathLike,
    *,
    tokenizer: Callable[[str], Iterable[str]] | None = None,
    positive: Label | None = None,
    threads: int | None = None,
) -> LogisticRegression:
    """Open a model file of lrcore's, or a classifier of fastText's.

    Args:
        tokenizer: The user's own, if the model was made with one.
        positive: Of two classes, the one that is looked for, in place of what the file says.
        threads: By default, every core.
    """
    model = load_model(path, tokenizer)
    return estimator_of(model if positive is None else model.with_positive(positive), threads)


def estimator_of(model: Model, threads: int | None = None) -> LogisticRegression:
    """Wrap a fitted record, with the settings that it was trained under."""
    thread_count(threads)
    state = State(Settings.among(model.settings), model.schema.for_users, threads=threads)
    return with_state(LogisticRegression(), replace(state, fitted=model))


def state_of(estimator: LogisticRegression) -> State:
    return estimator._state


def with_state(estimator: LogisticRegression, state: State) -> LogisticRegression:
    estimator._state = state
    return estimator


def _keywords(arguments: dict[str, Any], *others: str) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if name not in ("self", *others)}


def estimator_of_plain(plain: dict[str, Any], subclass: type[LogisticRegression] | None) -> Any:
    from lrcore.api.pickling import state_of_plain

    return with_state(object.__new__(subclass or LogisticRegression), state_of_plain(plain))
