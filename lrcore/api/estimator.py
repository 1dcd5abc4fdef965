"""The front door: LogisticRegression, and `load`."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from numpy.typing import ArrayLike, NDArray

from lrcore.api.scikit import ScikitProtocol
from lrcore.core.cached import cached_property
from lrcore.core.errors import DataWarning, UsageError
from lrcore.core.fit_report import FitReport, warn_of_stops
from lrcore.core.threads import thread_count
from lrcore.core.types import Floats, Label, PathLike, Threshold
from lrcore.data.dataset import Dataset, with_positive
from lrcore.data.frames import FrameRows
from lrcore.data.memory import as_dataset
from lrcore.formats.base import Columns, Request
from lrcore.formats.choose import Paths
from lrcore.model import views
from lrcore.model.file import load_model, save_model
from lrcore.model.model import Model
from lrcore.model.settings import ClassWeight, Penalty, Settings
from lrcore.schema.fields import KINDS
from lrcore.schema.text import TextFeatures
from lrcore.score import answers, batch, stream
from lrcore.score.scorer import Scorer

if TYPE_CHECKING:
    from lrcore.api.testing import ModelTest
    from lrcore.data.folds import FoldChoice
    from lrcore.data.holdout import Folding
    from lrcore.model.penalty_curve import PenaltyCurve
    from lrcore.score.filtering.run import FilterSummary
    from lrcore.train.trainer import Trained, Trainer

__all__ = ["LogisticRegression", "load"]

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

    _columns: dict[str, Columns] = dict.fromkeys(KINDS)  # for the pickles that lack it
    _trained: "Trained | None" = None
    """What `fit` found out, which only the process that ran it has."""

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
        self._settings = Settings.among(locals())
        if init is not None and not isinstance(init, LogisticRegression):
            raise UsageError("init must be a fitted model, such as lrcore.load(path) returns")
        thread_count(threads)
        self._init = None if init is None else init._model
        self._features = features or (None if init is None else init.features)
        self._columns = {"text": text, "category": category, "number": number}
        self._threads = threads
        self._fitted: Model | None = None
        self._penalty_curve: PenaltyCurve | None = None
        self._trained = None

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
            valid: A Dataset or a pair `(X, y)` that is not trained on. The penalty, unless one is
                given, and any threshold that is asked for are chosen on it, in place of folds.
            positive: Of two classes, the one that is looked for, if their names do not say.
        """
        from lrcore.data.holdout import Folding

        folding = Folding(folds, shuffle, stratify, seed)
        return self._train(self._trainer(folding, X, y, weight, group, time, valid, positive))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the arguments that would make this estimator again."""
        init = self._init and LogisticRegression._of(self._init)
        others = {"features": self._features, "init": init, "threads": self._threads}
        return vars(self._settings) | self._columns | others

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
        self._fitted = replace(self._model, threshold=float(threshold))

    @property
    def min_probability(self) -> float:
        """`predict` gives None where the label's probability is lower than this. It can be set."""
        return self._model.min_probability

    @min_probability.setter
    def min_probability(self, least: float) -> None:
        self._fitted = replace(self._model, min_probability=answers.checked_min_probability(least))

    @property
    def penalty(self) -> float:
        """The L2 strength that the model was fitted with."""
        return float(self._model.settings.get("penalty", 1.0))

    @property
    def penalty_curve(self) -> "PenaltyCurve | None":
        """The scores of the penalties that `fit` tried, if it tried several."""
        return self._penalty_curve

    @property
    def features(self) -> TextFeatures | None:
        """How the model turns raw text into features, if it can."""
        return self._features if self._fitted is None else self._fitted.features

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
        scorer = self._scorer
        return scorer.hypothesis(self._one_row(row) if scorer.fields else row)

    def explain(self, row: str | Mapping[str, Any]) -> views.Explanation:
        """Return one row's label and probability, and each feature's share of its margin."""
        self.hypothesis(row)  # Refuses a row of the wrong kind.
        return views.explain(self._model, self._one_row(row) if self._model.fields else row)

    def margins(self, X: Any) -> Floats:
        """Return the log odds, (n_rows,), or with more than two classes (n_rows, n_classes)."""
        margins = self._margins(X)
        return margins[:, 0] if margins.shape[1] == 1 else margins

    def predict_proba(self, X: Any) -> Floats:
        """Return (n_rows, n_classes) probabilities for a Dataset, texts, dicts or a matrix."""
        return self._in_order(self._model.task.class_probabilities(self._margins(X)))

    def predict(self, X: Any) -> Any:
        """Return each row's label, or None where its probability is under `min_probability`.

        With several labels a row, return a list of labels for each row.
        """
        return answers.labels(self._model, self._scorer, X, self._threads)

    def predict_top(self, X: Any, k: int) -> tuple[NDArray[Any], Floats]:
        """Return the `k` likeliest labels and their probabilities, best first: (n_rows, k)."""
        return answers.top_labels(self._model, self._scorer, X, k, self._threads)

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
        return stream.score_file(
            self._model,
            self._scorer,
            source,
            output,
            pos=pos,
            neg=neg,
            format=format,
            encoding=encoding,
            text=text,
            label=label,
            labelled=labelled,
            keep=keep,
            margins=margins,
            all_classes=all_classes,
            digits=digits,
            on_error=on_error,
            top=top,
            min_probability=min_probability,
            prefix=prefix,
            threads=thread_count(self._threads),
        )

    def test(
        self, X: Any, y: Any = None, *, against: "LogisticRegression | None" = None
    ) -> "ModelTest":
        """Measure the model on a Dataset, or on rows with their labels `y`.

        With `against`, that model scores the same rows, and the result has the `difference`.
        """
        from lrcore.api.testing import measure_rows

        return measure_rows(self, X, y, against)

    def score(self, X: Any, y: Any = None) -> float:
        """Return the share of the rows that get the right answer. A declined row does not."""
        sums = (tested := self.test(X, y))._tally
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
    ) -> "FilterSummary":
        """Copy the rows that score well from files, folders, globs or URLs to the folder `out`.

        A row's score is the probability of `classes`, by default the positive class. The rows
        from `min_probability` to `max_probability` are kept, if they are in the `top` share of
        all the rows, such as 0.1 or "10%". With none of these, the model's threshold decides.

        Each file gives one with the same name and format. Files that an earlier call finished
        are not read again. The result has the counts `rows`, `kept` and `skipped`.
        """
        from lrcore.score.filtering.run import filter_corpus, on_threads

        return filter_corpus(
            self._model,
            self._scorer,
            partial(on_threads, thread_count(self._threads)),
            sources,
            out,
            classes=classes,
            min_probability=min_probability,
            max_probability=max_probability,
            top=top,
            rejected=rejected,
            score_field=score_field,
            format=format,
            encoding=encoding,
            text=text,
            on_error=on_error,
            overwrite=overwrite,
        )

    # The objective

    def cost(self, data: Dataset) -> float:
        """Return the rows' summed log loss, plus the penalties on `weights`."""
        from lrcore.api.cost import cost

        data = as_dataset(data, None, self.features, None)
        return cost(self._model, self._settings, self.penalty, data)

    def gradient(self, data: Dataset) -> tuple[Mapping[str, Any], Any]:
        """Return the derivatives of `cost` by each weight, and by the bias."""
        from lrcore.api.cost import gradient

        data, threads = as_dataset(data, None, self.features, None), thread_count(self._threads)
        return gradient(self._model, self._settings, self.penalty, data, threads)

    def save(self, path: PathLike) -> None:
        """Write the model to one file, which appears whole or not at all."""
        save_model(self._model.to_store(thread_count(self._threads)), path)

    def __reduce__(self) -> tuple[Any, ...]:
        from lrcore.api.pickling import reduced

        return reduced(self)

    def __setattr__(self, name: str, value: object) -> None:
        if name != "threshold" and name in (*_SETTINGS, *KINDS, "features", "init", "threads"):
            raise AttributeError(f"{name} cannot be changed; pass it to LogisticRegression(...)")
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        if self._fitted is None:
            return "<LogisticRegression: not fitted>"
        size = len(self._fitted.vocabulary)
        return f"<LogisticRegression: {size:,} features, classes {list(self.classes)}>"

    # For the rest of the package

    @classmethod
    def _of(cls, model: Model, threads: int | None = None) -> "LogisticRegression":
        """Wrap a fitted record, with the settings that it was trained under."""
        settings = {name: value for name, value in model.settings.items() if name in _SETTINGS}
        wrapped = cls(**settings, features=model.features, threads=threads)
        wrapped._adopt(model)
        return wrapped

    @property
    def _model(self) -> Model:
        if self._fitted is None:
            raise UsageError("this model is not fitted; call fit, or use lrcore.load")
        return self._fitted

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self._model)

    def _adopt(self, model: Model) -> None:
        self._fitted, self._scorer = model, Scorer(model)

    @property
    def _sees_only_presence(self) -> bool:
        """Whether a fit to raw text has no use for how often a row says a word."""
        return self._settings.weighting is None and self._settings.solver != "gd" and not self._init

    def _trainer(
        self,
        folding: "Folding",
        X: Any,
        y: Any = None,
        weight: Any = None,
        group: Any = None,
        time: Any = None,
        valid: Any = None,
        positive: Label | None = None,
    ) -> "Trainer":
        # Training is imported on first use, so that scoring a saved model starts quickly.
        from lrcore.data.holdout import Holdout
        from lrcore.data.rows import Rows
        from lrcore.data.side_columns import with_side_columns
        from lrcore.train.characters import suited
        from lrcore.train.trainer import Trainer

        presence = self._sees_only_presence
        data = as_dataset(X, y, self._features, weight, self._threads, self._columns, presence)
        data = data if positive is None else with_positive(data, positive)
        data = suited(with_side_columns(data, group, time, X), self._settings, self._threads)
        threads = thread_count(self._threads)
        if valid is None:
            holdout = Holdout(Rows.of(data), folding, threads)
        else:
            from lrcore.api.valid import validation_rows

            holdout = Holdout.validating(data, validation_rows(data, valid), folding, threads)
        return Trainer(holdout, self._settings, self._init, threads)

    def _train(self, trainer: "Trainer") -> "LogisticRegression":
        self._trained = trainer.train()
        model, self._penalty_curve = self._trained.model, self._trained.penalty_curve
        self._adopt(model)
        assert model.report is not None
        warn_of_stops([model.report])
        if len(trainer.rows.header.vocabulary) and not len(model.vocabulary):
            advice = "no feature has a weight, so every row scores the same; lower l1 or min_count"
            warnings.warn(advice, DataWarning, stacklevel=3)
        return self

    def _one_row(self, cells: Any) -> str:
        """Return a mapping from column to value as the text that a model of several reads."""
        rows = [dict(cells) if hasattr(cells, "keys") else cells]
        return FrameRows(rows, Request(False, trained_on=self._model.columns))([0])[0]

    def _margins(self, X: Any) -> Floats:
        return batch.margins(self._model, self._scorer, X, thread_count(self._threads))


def load(
    path: PathLike,
    *,
    tokenizer: Callable[[str], Iterable[str]] | None = None,
    threads: int | None = None,
) -> LogisticRegression:
    """Open a model file. A model made with the user's own tokenizer needs it again."""
    return LogisticRegression._of(load_model(path, tokenizer), threads)
