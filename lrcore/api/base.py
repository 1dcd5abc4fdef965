"""What LogisticRegression and Regression have in common."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeVar

from numpy.typing import ArrayLike

from lrcore.api.scikit import ScikitProtocol
from lrcore.api.state import State
from lrcore.core.budget import Budget
from lrcore.core.cells import KINDS
from lrcore.core.errors import UsageError
from lrcore.core.fit_report import FitReport
from lrcore.core.pickling import rebuilding
from lrcore.core.threads import thread_count
from lrcore.core.types import Label, PathLike
from lrcore.data.dataset import task_summary
from lrcore.formats.base import Columns
from lrcore.formats.choose import Paths
from lrcore.model import views
from lrcore.model.file import save_model
from lrcore.model.model import Model
from lrcore.model.settings import OF_CLASSES, Settings
from lrcore.schema.text import TextFeatures
from lrcore.score import answers, stream

if TYPE_CHECKING:
    from lrcore.api.testing import ModelTest
    from lrcore.data.folds import FoldChoice
    from lrcore.model.penalty_curve import PenaltyCurve
    from lrcore.score.filtering.run import FilterSummary

__all__ = ["Estimator", "state_of", "with_state"]

Own = TypeVar("Own", bound="Estimator")

_SETTINGS = {field.name for field in fields(Settings)}
_OTHERS = ("features", "init", "threads", "memory")


class Estimator(ScikitProtocol):
    """A model's settings and, once it is fitted, the model."""

    _predicts_number: ClassVar[bool] = False

    def _begin(self, arguments: dict[str, Any]) -> None:
        """Take the arguments of a constructor."""
        settings, init = Settings.among(arguments), arguments["init"]
        if init is not None and not isinstance(init, Estimator):
            raise UsageError("init must be a fitted model, such as lrcore.load(path) returns")
        if init is not None:
            state_of(init).model.require_named_features()
        thread_count(arguments["threads"])
        Budget.of(arguments["memory"])
        self._state = State(
            settings,
            arguments["features"] or (None if init is None else init.features),
            {kind: arguments[kind] for kind in KINDS},
            None if init is None else state_of(init).model,
            arguments["threads"],
            is_number=self._predicts_number,
            memory=arguments["memory"],
        )

    def fit(
        self: Own,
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
    ) -> Own:
        """Fit a Dataset, or texts, dicts or a matrix with their labels or targets `y`.

        The arguments about folds matter only when a penalty, a threshold or the calibration of
        numbers has to be chosen.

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
        init = state.init and with_state(object.__new__(type(self)), State.of(state.init))
        others = {name: getattr(state, name) for name in _OTHERS} | {"init": init}
        unused = OF_CLASSES if self._predicts_number else ()
        settings = {name: own for name, own in vars(state.settings).items() if name not in unused}
        return {**settings, **state.columns, **others}

    # What a fit found

    @property
    def weights(self) -> Mapping[str, Any]:
        """Each feature's weight: a float, or with more than two classes a tuple of them."""
        return views.ByName(self._model.vocabulary, self._model.weights, self._model.task)

    @property
    def bias(self) -> Any:
        """The bias: a float, or with more than two classes a tuple of them."""
        return self._model.task.for_users(self._model.bias)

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
        """List for each class the `n` features that favour it most, with their weights.

        A model of numbers lists them for "low" and for "high".
        """
        return views.top_features(self._model, n)

    # Scoring

    def predict(self, X: Any) -> Any:
        """Return each row's number, or its label, which is None under `min_probability`.

        With several labels a row, return a list of labels for each row.
        """
        return answers.labels(self._state.scorer, X, self._state.threads)

    def predict_frame(self, X: Any, top: int | None = None, all_classes: bool = False) -> Any:
        """Return the columns of `lrcore predict`, with a null where a row is declined.

        The table is of pandas for rows of pandas, with their index, of Polars for those of Polars,
        and otherwise of Arrow.

        Args:
            top: Give this many of the likeliest labels, each with its probability. None of
                them is declined.
            all_classes: Give a column of probabilities for each class.
        """
        return self._state.frames.predict(X, self._state.threads, top, all_classes)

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
        target: str | int | None = None,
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

    def test(self, X: Any, y: Any = None, *, against: "Estimator | None" = None) -> "ModelTest":
        """Measure the model on a Dataset, or on rows with their labels or targets `y`.

        With `against`, that model scores the same rows, and the result has the `difference`.
        """
        from lrcore.api.testing import measure_rows

        if against is not None and not isinstance(against, Estimator):
            raise UsageError("against must be a fitted model, such as lrcore.load(path) returns")
        return measure_rows(self._state, X, y, None if against is None else state_of(against))

    def filter(
        self,
        sources: Paths,
        out: PathLike,
        *,
        classes: Label | Iterable[Label] | None = None,
        min_probability: float | None = None,
        max_probability: float | None = None,
        min_score: float | None = None,
        max_score: float | None = None,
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
        The score of a model of numbers is its prediction, and lies from `min_score` to `max_score`.

        Each file gives one with the same name and format. Files that an earlier call finished
        are not read again. The result has the counts `rows`, `kept` and `skipped`. This is the
        form of `lrcore.curate` for one model, and the other options are the same.
        """
        options = _keywords(locals(), "sources", "out")
        from lrcore.api.filtering import filter_on
        from lrcore.score.filtering.run import on_threads

        runner = partial(on_threads, self._threads)
        return filter_on(runner, self._state.scorer, sources, out, **options)

    def save(self, path: PathLike) -> None:
        """Write the model to one file, which appears whole or not at all."""
        save_model(self._model.to_store(self._threads), path)

    def __reduce__(self) -> tuple[Any, ...]:
        from lrcore.api.pickling import plain_state

        subclass = None if type(self).__module__.startswith("lrcore.api.") else type(self)
        added = {name: value for name, value in vars(self).items() if name != "_state"}
        return *rebuilding(plain_state(self._state), subclass), added or None

    def __setattr__(self, name: str, value: object) -> None:
        if name != "threshold" and name in (*_SETTINGS, *KINDS, *_OTHERS):
            raise AttributeError(f"{name} cannot be changed; pass it to {type(self).__name__}(...)")
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        if self._state.fitted is None:
            return f"<{type(self).__name__}: not fitted>"
        size = len(self._model.vocabulary)
        return f"<{type(self).__name__}: {size:,} features, {task_summary(self._model.task)}>"

    @property
    def _model(self) -> Model:
        return self._state.model

    @property
    def _threads(self) -> int:
        return thread_count(self._state.threads)


def state_of(estimator: Estimator) -> State:
    if not isinstance(estimator, Estimator):
        raise UsageError(
            f"expected a model, such as LogisticRegression(), not {type(estimator).__name__}"
        )
    return estimator._state


def with_state(estimator: Own, state: State) -> Own:
    estimator._state = state
    return estimator


def _keywords(arguments: dict[str, Any], *others: str) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if name not in ("self", *others)}
