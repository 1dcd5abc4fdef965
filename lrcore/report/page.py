"""report.html: one page that needs nothing else, and whose size does not grow with the rows."""

import base64
import hashlib
import json
from collections.abc import Callable, Sequence
from functools import partial
from html import escape
from importlib import resources
from statistics import median_low
from string import Template
from typing import TYPE_CHECKING, Any

import numpy as np

from lrcore.core.table import figure_text
from lrcore.core.types import Label
from lrcore.io.dataset import Dataset
from lrcore.metrics.calibration import calibration
from lrcore.metrics.intervals import intervals
from lrcore.metrics.scores import Metrics
from lrcore.metrics.sweep import Sweep, counts_above, threshold_text
from lrcore.report import plots
from lrcore.report.findings import Mistake, confident_mistakes, strongest_features, word_shares
from lrcore.report.markup import Markup, join, table, tag
from lrcore.report.records import Evaluation

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["report_page"]

_HEADLINES = {"accuracy": "Accuracy", "precision": "Precision", "recall": "Recall", "f1": "F1"}
_SLIDER_STEPS = 1000
# The page's limits, which keep it small whatever the data.
_CLASSES, _TABLE_CLASSES, _FOLDS = 10, 20, 30
_FEATURES, _MISTAKES, _SHARES = 15, 12, 6
_NAME_LENGTH, _HEADER_LENGTH, _TEXT_LENGTH = 60, 80, 1200


def report_page(
    result: Evaluation, data: Dataset, sweeps: Sequence[Sweep], folds: Sequence[Sweep]
) -> str:
    """Build the page from the result and its sweeps, those of the classes and of the folds."""
    codes = _commonest(result.pooled, _CLASSES)
    script = _asset("report.js")
    swept = [sweeps[0]] if len(sweeps) == 1 else [sweeps[code] for code in codes]
    bins = calibration(result.task, result.truth, result.probabilities)
    return Template(_asset("report.html")).substitute(
        style=_asset("report.css"),
        script=script,
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
        slider_data=_slider_data(result, swept),
        summary=_summary(result, data),
        headlines=_headlines(result.pooled),
        folds=_fold_table(result),
        threshold_plot=_plot(partial(plots.plot_threshold, sweeps), "threshold-plot"),
        recall_plot=_plot(partial(plots.plot_precision_recall, sweeps, folds), "recall-plot"),
        penalty=_penalty_section(result),
        calibration_plot=_plot(partial(plots.plot_calibration, bins), "calibration-plot"),
        calibration_error=f"{bins.error:.3f}",
        classes=_class_tables(result.pooled),
        features=_feature_lists(result, codes),
        mistakes=_mistakes(result, data),
    )


def _summary(result: Evaluation, data: Dataset) -> Markup:
    kinds = f"{len(result.classes):,} classes, with macro averages"
    if len(result.classes) == 2:
        kinds = f"positive class {_clip(result.classes[1])}"
    facts = f"{len(data):,} rows, {len(data.vocabulary):,} features, {kinds}; {result.description}."
    return join([tag("p", facts), *(tag("p.note", note) for note in result.notes)])


def _headlines(pooled: Metrics) -> Markup:
    bounds = intervals(pooled)
    cards = [
        (title, getattr(pooled, name), "{:.3f} to {:.3f}".format(*bounds[name]))
        for name, title in _HEADLINES.items()
    ]
    cards.append(("ROC AUC", pooled.roc_auc, "0.5 is chance"))
    cards.append(("Log loss", pooled.log_loss, "lower is better"))
    return join(
        tag("div.card", tag("span", title), tag("b", f"{value:.3f}"), tag("small", remark))
        for title, value, remark in cards
    )


def _fold_table(result: Evaluation) -> Markup:
    header = ["Fold", "Rows", "Training accuracy", *_HEADLINES.values(), "Log loss"]
    rows = [
        [str(index), *_fold_cells(fold.metrics, figure_text(fold.train_metrics.accuracy))]
        for index, fold in enumerate(result.folds[:_FOLDS])
    ]
    if len(result.folds) > _FOLDS:
        rows.append([f"{len(result.folds) - _FOLDS:,} more", *[""] * (len(header) - 1)])
    footer = [
        [title, "", "", *(figure_text(getattr(scores, name)) for name in [*_HEADLINES, "log_loss"])]
        for title, scores in (("Mean", result.mean), ("Spread", result.spread))
    ]
    return table(header, rows, footer)


def _fold_cells(metrics: Metrics, train_accuracy: str) -> list[str]:
    bounded = (
        join([figure_text(getattr(metrics, name)), tag("small", f"{low:.3f} to {high:.3f}")])
        for name, (low, high) in intervals(metrics).items()
    )
    return [f"{metrics.confusion.sum():,}", train_accuracy, *bounded, figure_text(metrics.log_loss)]


def _slider_data(result: Evaluation, sweeps: Sequence[Sweep]) -> str:
    """Give the script exact counts at each step of the slider, and at its two named points."""
    used = median_low(fold.threshold for fold in result.folds)
    classes = [
        {
            "label": _clip(curve.label),
            "other": _clip(result.classes[0]) if len(sweeps) == 1 else "another class",
            "totals": counts_above(curve, np.array([-1.0]))[0].tolist(),
            "steps": counts_above(curve, np.arange(_SLIDER_STEPS + 1) / _SLIDER_STEPS).tolist(),
            "start": _named_point(curve, used),
            "best": _named_point(curve, curve.best_threshold),
        }
        for curve in sweeps
    ]
    # With no "<" left, no label can end the script element that holds this.
    return json.dumps(classes, separators=(",", ":")).replace("<", "\\u003c")


def _named_point(curve: Sweep, threshold: float) -> dict[str, Any]:
    counts = counts_above(curve, np.array([threshold]))[0].tolist()
    return {"threshold": threshold, "text": threshold_text(curve, threshold, 3), "counts": counts}


def _penalty_section(result: Evaluation) -> Markup:
    curve = result.penalty_curve
    if curve is None:
        return Markup()
    pictures = (
        _plot(partial(plots.plot_penalty, curve), "penalty-accuracy-plot"),
        _plot(partial(plots.plot_penalty, curve, metric="log_loss"), "penalty-loss-plot"),
    )
    lead = "Where the training curve pulls away from the held-out one, the model is overfitting."
    return tag("section", tag("h2", "Penalty"), tag("p", lead), tag("div.pair", *pictures))


def _class_tables(pooled: Metrics) -> Markup:
    codes = _commonest(pooled, _TABLE_CLASSES)
    names = [_name(pooled.classes[code]) for code in codes]
    own = list(pooled.per_class.values())
    by_class = [
        [name, *map(figure_text, own[code][:3]), f"{own[code].rows:,}"]
        for name, code in zip(names, codes, strict=True)
    ]
    confusion = [
        [
            name,
            *(_heat(pooled.confusion[code, said], own[code].rows, said == code) for said in codes),
        ]
        for name, code in zip(names, codes, strict=True)
    ]
    is_wide = sum(len(str(pooled.classes[code])) for code in codes) > _HEADER_LENGTH
    parts = [
        table(["Class", "Precision", "Recall", "F1", "Rows"], by_class),
        tag(
            "div.heat.wide" if is_wide else "div.heat",
            table(["True ↓ predicted →", *names], confusion),
        ),
    ]
    if len(codes) < len(own):
        parts.append(tag("p", f"These are the {len(codes)} commonest; metrics.json has them all."))
    return join(parts)


def _heat(count: int, rows: int, is_right: bool) -> Markup:
    strength = f"--strength:{(count / max(rows, 1)) ** 0.5:.2f}"
    return tag("span.right" if is_right else "span.wrong", f"{count:,}", style=strength)


def _feature_lists(result: Evaluation, codes: list[int]) -> Markup:
    models = [fold._model for fold in result.folds]
    lists = {code: strongest_features(models, code, _FEATURES) for code in codes}
    scale = max((found[0].weight for found in lists.values() if found), default=1.0)
    panels = []
    for code in codes:
        bars = [
            _bar(name, weight, scale, "right", f"{low:+.3g} to {high:+.3g} over the folds")
            for name, weight, low, high in lists[code]
        ]
        heading = tag("h3", "For ", _name(result.classes[code]))
        panels.append(tag("div", heading, *bars or [tag("p", "No feature speaks for it.")]))
    return join(panels)


def _mistakes(result: Evaluation, data: Dataset) -> Markup:
    found = confident_mistakes(result, data, _MISTAKES)
    cards = [_mistake(mistake, data) for mistake in found]
    return join(cards or [tag("p", "Every held-out row was predicted rightly.")])


def _mistake(mistake: Mistake, data: Dataset) -> Markup:
    heading = tag(
        "h3",
        tag("span.tag.wrong", "predicted ", _name(data.classes[mistake.predicted])),
        tag("span.tag.right", "labelled ", _name(data.classes[mistake.truth])),
        tag("small", f"probability {mistake.probability:.4f}, row {mistake.row + 1:,}"),
    )
    ranked = sorted(mistake.shares.items(), key=lambda item: -abs(item[1]))
    shown, rest = ranked[:_SHARES], ranked[_SHARES:]
    if rest:
        shown.append((f"({len(rest):,} more)", sum(share for _, share in rest)))
    shown.append(("(bias)", mistake.bias))
    scale = max(abs(share) for _, share in shown)
    bars = (_bar(name, share, scale, _side(share)) for name, share in shown)
    return tag("article", tag("div", heading, _marked_text(mistake, data)), tag("div", *bars))


def _marked_text(mistake: Mistake, data: Dataset) -> Markup:
    if mistake.text is None or data.features is None:
        return Markup()
    words = word_shares(mistake.text[:_TEXT_LENGTH], mistake.shares, data.features)
    scale = max((abs(share) for _, share in words), default=0.0) or 1.0
    marks = (
        tag(
            f"mark.{_side(share)}",
            word,
            title=f"{share:+.3f}",
            style=f"--strength:{abs(share) / scale:.2f}",
        )
        for word, share in words
    )
    cut = "…" if len(mistake.text) > _TEXT_LENGTH else ""
    return tag("blockquote", join(marks, " "), cut, dir="auto")


def _side(share: float) -> str:
    return "wrong" if share > 0 else "right"


def _bar(name: str, value: float, scale: float, side: str, hint: str = "") -> Markup:
    fill = tag(f"i.{side}", style=f"width:{abs(value) / (scale or 1.0):.0%}")
    return tag("div.bar", _name(name), tag("span", fill), tag("data", f"{value:+#.3g}"), title=hint)


def _plot(draw: Callable[["Axes"], object], name: str) -> Markup:
    """Embed a plot, under an empty frame whose edges are 0 and 1 on its axes."""
    picture = plots.render(draw, "svg")
    source = f"data:image/svg+xml;base64,{_base64(picture.data)}"
    image = Markup(f'<img alt="{escape(picture.title)}" src="{source}">')
    frame = "left:{:.2%};bottom:{:.2%};width:{:.2%};height:{:.2%}".format(*picture.unit_box)
    return tag("figure", image, tag("div.frame", style=frame), id=name)


def _commonest(pooled: Metrics, count: int) -> list[int]:
    """Choose the classes to show. Of two, the positive one comes first."""
    if len(pooled.classes) == 2:
        return [1, 0]
    by_size = np.argsort(-pooled.confusion.sum(axis=1), kind="stable")
    return sorted(by_size[:count].tolist())


def _name(name: Label) -> Markup:
    """Show a label or a feature so that its writing direction cannot reorder what is around it."""
    return tag("bdi", _clip(name))


def _clip(name: Label) -> str:
    text = str(name)
    return text if len(text) <= _NAME_LENGTH else text[: _NAME_LENGTH - 1] + "…"


def _asset(name: str) -> str:
    return resources.files("lrcore.report").joinpath(name).read_text("utf-8")


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
