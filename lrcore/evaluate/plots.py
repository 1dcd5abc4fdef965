"""The plots. Each draws on a matplotlib `ax`, or on a new pyplot figure, and returns the axes."""

import io
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from lrcore.core.errors import UsageError
from lrcore.core.types import Floats, Offsets
from lrcore.evaluate.answering import AnswerCurve
from lrcore.evaluate.calibration import Calibration, calibration
from lrcore.evaluate.learning_curve import LearningCurve
from lrcore.evaluate.records import Evaluation
from lrcore.evaluate.scores import Metrics
from lrcore.evaluate.sweep import Curves, Sweep, class_sweeps, threshold_text
from lrcore.model.penalty_curve import PenaltyCurve
from lrcore.score.predictions import Predictions

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

__all__ = [
    "fold_sweeps",
    "plot_answered",
    "plot_claims",
    "plot_learning_curve",
    "plot_penalty",
    "plot_precision_recall",
    "plot_threshold",
    "render",
]

_BLUE, _ORANGE, _INK, _GREY, _RULE = "#2563b0", "#d9701a", "#1f2933", "#7b8794", "#e4e7eb"
_CLASS_COLOURS = (
    *(_BLUE, _ORANGE, "#1b9470", "#c53a56", "#7d5bb8"),
    *("#8c6239", "#d36fb4", "#52606d", "#9a9a1c", "#1aa3bd"),
)
_POINTS = 300  # of each kind that _outline keeps
_LEAST_ANSWERED = 0.03
_MAX_FOLD_CURVES = 20
_MOST_DOTS, _UNSHOWN = 4000, 0.003
_LONGEST_LABEL = 24
_LEGEND_CHARACTERS = 110  # that fit inside a plot
_INCHES, _DPI = (6.4, 4.6), 150
_AXES_BOX = (0.105, 0.115, 0.865, 0.79)


class Picture(NamedTuple):
    """An image of a plot.

    `unit_box` is where the square from 0 to 1 on linear axes lies, in shares of the image's size:
    left, bottom, width and height.
    """

    data: bytes
    title: str
    unit_box: tuple[float, ...]


def render(draw: Callable[["Axes"], object], format: Literal["png", "svg"]) -> Picture:
    """Draw into an image without pyplot, whatever backend and style the user has set."""
    import matplotlib.style
    from matplotlib.figure import Figure

    image = io.BytesIO()
    # A fixed salt and no date make the same results give the same bytes.
    with matplotlib.style.context(["default", {"svg.hashsalt": "lrcore"}]):
        figure = Figure(figsize=_INCHES, dpi=_DPI)
        ax = figure.add_axes(_AXES_BOX)
        draw(ax)
        _make_room_for_legend(figure, ax)
        figure.savefig(image, format=format, metadata={"Date": None})
    to_image = ax.transLimits + ax.transAxes + figure.transFigure.inverted()
    start, end = to_image.transform([(0, 0), (1, 1)])
    return Picture(image.getvalue(), ax.get_title("left"), (*start, *(end - start)))


def fold_sweeps(result: Evaluation) -> list[Sweep]:
    """Sweep each fold's rows. Many classes or folds would crowd a plot, so they give none."""
    if result.task.positive is None or len(result.folds) > _MAX_FOLD_CURVES:
        return []
    parts = (result.every_row.take(fold.rows) for fold in result.folds)
    return [next(class_sweeps(part)) for part in parts if part.truth.any()]


def plot_threshold(curves: Curves, ax: "Axes | None" = None) -> "Axes":
    """Plot precision, recall and F1 against the threshold, for one class or several."""
    ax = _unit_axes(ax, "Precision, recall and F1 by threshold", "Threshold", "Score")
    if len(curves.shown) == 1:
        (curve,) = curves.shown
        for name, colour in (("Precision", _BLUE), ("Recall", _ORANGE), ("F1", _INK)):
            _threshold_line(ax, curve, name, color=colour, label=name)
        best = curve.choose()
        label = f"Best F1 {best.f1:.3f} at {threshold_text(curve, best.threshold, digits=3)}"
        _dot(ax, best.threshold, best.f1, _INK, label)
        _legend(ax)
        return ax
    faint = {"linewidth": 0.9, "alpha": 0.55}
    for curve, name, colour in _shown_classes(curves):
        _threshold_line(ax, curve, "F1", color=colour, label=f"{name}: F1")
        _threshold_line(ax, curve, "Precision", color=colour, linestyle="--", **faint)
        _threshold_line(ax, curve, "Recall", color=colour, linestyle=":", **faint)
        _dot(ax, curve.best_threshold, curve.best_f1, colour)
    ax.plot([], [], "--", color=_GREY, label="Precision")
    ax.plot([], [], ":", color=_GREY, label="Recall")
    _dot(ax, np.nan, np.nan, _GREY, "Best F1")
    _legend(ax, curves.caption, columns=3)
    return ax


def plot_precision_recall(
    curves: Curves, folds: Sequence[Sweep] = (), ax: "Axes | None" = None
) -> "Axes":
    """Plot precision against recall with the best-F1 point, over the curves of the `folds`."""
    ax = _unit_axes(ax, "Precision and recall", "Recall", "Precision")
    for index, curve in enumerate(folds):
        label = None if index else "Each fold"
        _recall_line(ax, curve, color=_GREY, linewidth=0.8, alpha=0.6, label=label)
    for curve, name, colour in _shown_classes(curves):
        best = curve.choose()
        if len(curves.shown) > 1:
            _recall_line(ax, curve, color=colour, label=f"{name}: AP {curve.average_precision:.3f}")
            _dot(ax, best.recall, best.precision, colour)
            continue
        label = f"All rows: average precision {curve.average_precision:.3f}"
        _recall_line(ax, curve, color=colour, label=label)
        ax.axhline(curve.precision[-1], color=_GREY, linewidth=1, linestyle=":", label="Chance")
        _dot(ax, best.recall, best.precision, _INK, f"Best F1 {best.f1:.3f}")
    if len(curves.shown) > 1:
        _dot(ax, np.nan, np.nan, _GREY, "Best F1")
    _legend(ax, curves.caption)
    return ax


def plot_answered(curve: AnswerCurve, now: Metrics | None, ax: "Axes | None" = None) -> "Axes":
    """Plot the accuracy against the share answered, with a dot where the model is `now`."""
    ax = _axes(ax, "Accuracy by the share answered", "Share of the rows answered", "Accuracy")
    # A handful of rows would swing the curve, and flatten the rest of it.
    places = curve.answered.searchsorted(np.linspace(_LEAST_ANSWERED, 1, _POINTS))
    places = np.unique(places.clip(max=len(curve.answered) - 1))
    ax.plot(curve.answered[places], curve.accuracy[places], color=_BLUE, lw=2, label="Surest first")
    if now and (sums := now.tally).rows > sums.missed:
        accuracy = sums.right / (sums.rows - sums.missed)
        _dot(ax, now.answered, accuracy, _INK, f"This model: {accuracy:.3f} on {now.answered:.1%}")
    ax.set_xlim(0, 1.015)
    _legend(ax)
    return ax


def plot_penalty(
    curve: PenaltyCurve,
    ax: "Axes | None" = None,
    metric: Literal["accuracy", "log_loss"] = "accuracy",
) -> "Axes":
    """Plot the training and held-out score against the penalty. Bands span the folds."""
    if metric not in ("accuracy", "log_loss"):
        raise UsageError(f'metric must be "accuracy" or "log_loss", not {metric!r}')
    metric = metric if metric in curve.titles else "log_loss"
    title = curve.titles[metric].capitalize()
    ax = _axes(ax, f"{title} by penalty", "Penalty (stronger to the right)", title)
    penalties = curve.penalties
    if min(penalties) > 0:
        ax.set_xscale("log")
    else:
        ax.set_xscale("symlog", linthresh=min(filter(None, penalties), default=1), linscale=0.5)
    ax.xaxis.set_major_formatter("{x:g}")
    if len(penalties) <= 10:
        ax.set_xticks(penalties)
        ax.set_xticks([], minor=True)
    for label, name, colour in (
        ("Training", f"train_{metric}", _ORANGE),
        ("Held out", metric, _BLUE),
    ):
        _band(ax, penalties, getattr(curve, name), colour, label)
    chosen = getattr(curve, metric)[:, penalties.index(curve.best)].mean()
    _dot(ax, curve.best, chosen, _INK, f"Chosen by log loss: {curve.best:g}")
    _legend(ax)
    return ax


def plot_learning_curve(curve: LearningCurve, ax: "Axes | None" = None) -> "Axes":
    """Plot the held-out scores against the number of training rows. Bands span the folds."""
    ax = _axes(ax, "Learning curve", "Training rows", "Held-out score")
    ax.set_xscale("log")
    ax.set_xticks(curve.rows, [f"{count:,}" for count in curve.rows])
    ax.set_xticks([], minor=True)
    second = "f1" if "f1" in curve.scores else "spearman"
    for name, colour in ((curve.headline, _BLUE), (second, _ORANGE)):
        _band(ax, curve.rows, curve.scores[name], colour, curve.titles[name])
    _legend(ax)
    return ax


def plot_claims(found: Predictions, ax: "Axes | None" = None) -> "Axes":
    """Plot what came true against what was predicted."""
    bins = calibration(found)
    return _plot_targets(found, bins, ax) if found.task.is_number else _plot_calibration(bins, ax)


def _plot_targets(found: Predictions, bins: Calibration, ax: "Axes | None") -> "Axes":
    """The axes leave out the few most extreme rows, which would flatten the rest."""
    ax = _axes(ax, "Targets and predictions", "Predicted", "Target")
    rows = found.take(slice(None, None, 1 + len(found.truth) // _MOST_DOTS))
    dots = rows.predicted, rows.truth
    ax.scatter(*dots, 10, _GREY, alpha=0.35, linewidths=0, label="A row", rasterized=True)
    ax.axline((bins.predicted[0],) * 2, slope=1, color=_INK, ls=":", lw=1, label="Perfect")
    ax.plot(*bins[:2], "o-", color=_BLUE, lw=2, markersize=5, label="Mean of each tenth")
    for limits, values, means in zip(("xlim", "ylim"), dots, bins, strict=False):
        shown = np.append(np.quantile(values, [_UNSHOWN, 1 - _UNSHOWN], method="nearest"), means)
        if room := 0.05 * np.ptp(shown):
            ax.update({limits: (shown.min() - room, shown.max() + room)})
    ax.legend(loc="upper left", fontsize=9, edgecolor=_RULE, framealpha=0.92)
    return ax


def _plot_calibration(bins: Calibration, ax: "Axes | None") -> "Axes":
    ax = _unit_axes(ax, "Calibration", "Predicted probability", "Share that came true")
    ax.plot([0, 1], [0, 1], ":", color=_GREY, linewidth=1, label="Perfect")
    label = f"This model: mean gap {bins.error:.3f}"
    ax.plot(bins.predicted, bins.observed, color=_BLUE, linewidth=2, label=label)
    areas = 10 + 150 * bins.rows / bins.rows.max()
    ax.scatter(bins.predicted, bins.observed, areas, color=_BLUE, edgecolors="white", zorder=3)
    _legend(ax)
    return ax


def _axes(ax: "Axes | None", title: str, x_label: str, y_label: str) -> "Axes":
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=_INCHES, layout="constrained").add_subplot()
    ax.set_title(title, loc="left", fontweight="bold", pad=10)
    ax.set(xlabel=x_label, ylabel=y_label, axisbelow=True)
    ax.grid(color=_RULE, linewidth=0.8)
    ax.tick_params(which="both", length=0, pad=6)
    for spine in ax.spines.values():
        spine.set_visible(False)
    return ax


def _unit_axes(ax: "Axes | None", title: str, x_label: str, y_label: str) -> "Axes":
    ax = _axes(ax, title, x_label, y_label)
    ax.set(xlim=(-0.015, 1.015), ylim=(-0.02, 1.02))
    return ax


def _threshold_line(ax: "Axes", curve: Sweep, name: str, **style: Any) -> None:
    kept = _outline(curve)
    scores = getattr(curve, name.lower())[kept]
    # Every threshold under the lowest probability takes all the rows.
    thresholds, scores = np.append(curve.probability[kept], 0), np.append(scores, scores[-1])
    ax.plot(thresholds, scores, drawstyle="steps-post", **{"linewidth": 2, **style})


def _recall_line(ax: "Axes", curve: Sweep, **style: Any) -> None:
    kept = _outline(curve)
    recall, precision = np.append(0, curve.recall[kept]), curve.precision[np.append(0, kept)]
    ax.plot(recall, precision, drawstyle="steps-pre", **{"linewidth": 2, **style})


def _outline(curve: Sweep) -> Offsets:
    """Pick enough points to draw: evenly in recall and in probability, and densely at the top."""
    count = len(curve.probability)
    if count <= 3 * _POINTS:
        return np.arange(count)
    grid = np.linspace(0, 1, _POINTS)
    picks = [
        curve.recall.searchsorted(grid),
        count - 1 - curve.probability[::-1].searchsorted(grid),
        np.geomspace(1, count, _POINTS).astype(np.int64) - 1,
        np.array([curve.f1.argmax(), count - 1]),
    ]
    return np.unique(np.concatenate(picks).clip(0, count - 1))


def _band(ax: "Axes", xs: Sequence[float], scores: Floats, colour: str, label: str) -> None:
    """Draw the mean of the folds' scores over their range."""
    ax.fill_between(xs, scores.min(0), scores.max(0), color=colour, alpha=0.15, lw=0)
    ax.plot(xs, scores.mean(0), "o-", color=colour, lw=2, markersize=4, label=label)


def _dot(ax: "Axes", x: float, y: float, colour: str, label: str | None = None) -> None:
    ax.plot(x, y, "o", color=colour, markersize=8, markeredgecolor="white", zorder=4, label=label)


def _shown_classes(curves: Curves) -> list[tuple[Sweep, str, str]]:
    """Give a name and a colour to each curve that is shown."""
    labels = [curve.label for curve in curves.every]
    return [
        (curve, _drawable(str(curve.label)) or f"class {labels.index(curve.label)}", colour)
        for curve, colour in zip(curves.shown, _CLASS_COLOURS, strict=False)
    ]


def _drawable(label: str) -> str | None:
    """Shorten a label for a legend, or return None if the fonts would draw it as empty boxes."""
    from matplotlib import font_manager, rcParams

    label = " ".join(label.split())
    if len(label) > _LONGEST_LABEL:
        label = label[: _LONGEST_LABEL - 1] + "…"
    families = (font_manager.FontProperties(family=[name]) for name in rcParams["font.family"])
    fonts = [font_manager.get_font(font_manager.findfont(family)) for family in families]
    if not all(any(font.get_char_index(ord(c)) for font in fonts) for c in label):
        return None
    # matplotlib leaves a name that starts with an underscore out of the legend.
    return f" {label}" if label.startswith("_") else label


def _legend(ax: "Axes", title: str | None = None, columns: int = 1) -> None:
    """Put the legend where it hides least, or under the plot if it would hide much anywhere."""
    lengths = [len(label) for label in ax.get_legend_handles_labels()[1]]
    place: dict[str, Any] = {"loc": "best", "ncols": columns}
    if sum(lengths) > _LEGEND_CHARACTERS:
        columns = 2 if max(lengths) > 20 else 3
        place = {"loc": "upper center", "bbox_to_anchor": (0.46, -0.15), "ncols": columns}
    legend = ax.legend(title=title, fontsize=9, edgecolor=_RULE, framealpha=0.92, **place)
    for text in legend.get_texts():
        text.set_parse_math(False)
        text.set_usetex(False)


def _make_room_for_legend(figure: "Figure", ax: "Axes") -> None:
    """Lengthen the figure if the legend hangs below it. A layout engine would draw it all twice."""
    legend = ax.get_legend()
    overhang = 0.1 - legend.get_window_extent().y0 / _DPI if legend else 0.0
    if overhang > 0:
        left, bottom, width, height = _AXES_BOX
        old, new = _INCHES[1], _INCHES[1] + overhang
        figure.set_figheight(new)
        ax.set_position((left, (bottom * old + overhang) / new, width, height * old / new))
