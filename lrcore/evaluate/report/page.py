"""report.html: one page that needs nothing else, and whose size does not grow with the data."""

import base64
import hashlib
import json
import math
from collections.abc import Callable, Sequence
from functools import partial
from html import escape
from string import Template
from typing import TYPE_CHECKING, Any

import numpy as np

from lrcore.core.table import figure_text
from lrcore.core.types import Offsets
from lrcore.data.dataset import Dataset
from lrcore.evaluate import plots
from lrcore.evaluate.calibration import calibration
from lrcore.evaluate.intervals import intervals
from lrcore.evaluate.records import Evaluation, FoldResult, Measurement, RowResults
from lrcore.evaluate.report.findings import confident_mistakes
from lrcore.evaluate.report.markup import Markup, asset, card, clipped, join, section, table, tag
from lrcore.evaluate.report.sections import class_tables, feature_lists, mistake_cards, named_table
from lrcore.evaluate.scores import Metrics, headline_titles
from lrcore.evaluate.sweep import Sweep, counts_above, threshold_text
from lrcore.model.model import Model
from lrcore.score.predictions import Predictions
from lrcore.targets.task import Task

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["measurement_page", "report_page"]

_SLIDER_STEPS = 1000
_FOLDS, _MISTAKES = 30, 12


def report_page(result: Evaluation, data: Dataset) -> str:
    """Build the page of a cross-validation."""
    return _page(
        result,
        result.pooled,
        data,
        [(fold.rows, fold.fitted) for fold in result.folds],
        plots.fold_sweeps(result),
        title="Cross-validation report",
        summary=_summary(result.pooled, data, result.description, result.notes),
        first=join([_fold_section(result), _learning_section(result)]),
        penalty=_penalty_section(result),
    )


def measurement_page(result: Measurement, data: Dataset) -> str:
    """Build the page of a model's test."""
    return _page(
        result,
        result,
        data,
        [(np.arange(len(data)), result.fitted)],
        (),
        title="Test report",
        summary=_summary(result, data, "a saved model, on labelled rows", ()),
        first=_comparison_section(result),
        penalty="",
    )


def _page(
    result: RowResults,
    metrics: Metrics,
    data: Dataset,
    models: Sequence[tuple[Offsets, Model]],
    folds: Sequence[Sweep],
    penalty: str,
    **sections: str,
) -> str:
    """`models` pairs each model with the rows of `data` that it predicted."""
    script, found, fitted = asset("report.js"), result.predictions, [own for _, own in models]
    parts = {
        "penalty": penalty,
        "calibration_plot": _plot(partial(plots.plot_claims, found), "calibration-plot"),
        "calibration_error": _short(calibration(found).error),
        "mistakes": mistake_cards(confident_mistakes(found, data, models, _MISTAKES), data.schema),
    }
    if found.task.is_number:
        template, parts["features"] = "numbers.html", feature_lists(fitted, ())
    else:
        template, curves = "classes.html", result.curves
        parts |= {
            "script": script,
            "slider_data": _slider_data(found.task, curves.shown, fitted),
            "chosen": f"{curves.caption} are shown." if curves.caption else "",
            "threshold_plot": _plot(partial(plots.plot_threshold, curves), "threshold-plot"),
            "recall_plot": _plot(
                partial(plots.plot_precision_recall, curves, folds), "recall-plot"
            ),
            "classes": class_tables(metrics),
            "declining": _declining_section(result, metrics),
            "features": feature_lists(fitted, [curve.label for curve in curves.shown]),
        }
    return Template(asset("report.html")).substitute(
        **sections,
        style=asset("report.css"),
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
        headlines=_headlines(metrics, found),
        findings=Template(asset(template)).substitute(parts),
    )


def _short(value: float) -> str:
    """Show a figure to three places, unless its units make that too many or too few."""
    is_plain = 0.001 <= abs(value) < 100 or not value
    return "-" if math.isnan(value) else format(value, ".3f" if is_plain else ".4g")


def _summary(metrics: Metrics, data: Dataset, description: str, notes: Sequence[str]) -> Markup:
    task = metrics.tally.task
    kinds = f"{len(task.classes):,} classes"
    remark = "Precision, recall and F1 are means over the classes."
    if task.is_number:
        kinds = "a number as the target"
        remark = (
            "RMSE is the root of the mean squared error, and MAE the mean size of an error. R "
            "squared is the share of the targets' variance that is explained. Spearman's "
            "correlation says how well the rows are ranked, and Pearson's how near they lie to "
            "a line."
        )
    elif task.positive is not None:
        kinds, remark = f"positive class {clipped(task.positive)}", ""
    elif task.is_multi_label:
        kinds = f"{len(task.classes):,} labels, any number a row"
        remark = (
            "Accuracy is the share of rows whose labels are all right. Precision, recall and "
            "macro F1 are means over the labels; micro F1 counts all the labels together."
        )
    if metrics.tally.missed:
        remark += " The model declines some rows, which count as misses."
    elif metrics.answered < 1:
        remark += " The model declines some rows; the figures are those of the rows it answered."
    facts = f"{len(data):,} rows with {len(data.vocabulary):,} features, {kinds}; {description}."
    return join([tag("p", f"{facts} {remark}"), *(tag("p.note", note) for note in notes if note)])


def _titles(metrics: Metrics) -> dict[str, str]:
    return {name: title[0].upper() + title[1:] for name, title in headline_titles(metrics).items()}


def _ranges(metrics: Metrics, found: Predictions) -> dict[str, str]:
    return {
        name: " to ".join(map(_short, ends)) for name, ends in intervals(metrics, found).items()
    }


def _headlines(metrics: Metrics, found: Predictions) -> Markup:
    remarks = _ranges(metrics, found) | {
        "roc_auc": "0.5 is chance",
        "log_loss": "lower is better",
        "answered": "of the rows",
    }
    titles = _titles(metrics) | ({"roc_auc": "ROC AUC"} if "roc_auc" in metrics.ranked else {})
    return join(
        card(own, _short(getattr(metrics, name)), remarks[name]) for name, own in titles.items()
    )


def _fold_section(result: Evaluation) -> Markup:
    titles = _titles(result.pooled)
    header = [
        "Fold",
        "Rows",
        f"Training {headline_titles(result.pooled)[result.pooled.lead]}",
        *titles.values(),
    ]
    rows = [
        [str(index), *_fold_cells(result, fold, list(titles))]
        for index, fold in enumerate(result.folds[:_FOLDS])
    ]
    if len(result.folds) > _FOLDS:
        rows.append([f"{len(result.folds) - _FOLDS:,} more", *[""] * (len(header) - 1)])
    footer = [
        [title, "", "", *(figure_text(getattr(scores, name)) for name in titles)]
        for title, scores in (("Mean", result.mean), ("Spread", result.spread))
    ]
    lead = (
        "Each row is scored by a model that was fitted without it. The ranges are 95% confidence "
        "intervals; the spread is the standard deviation between folds."
    )
    return section("folds", "Folds", lead, table(header, rows, footer))


def _fold_cells(result: Evaluation, fold: FoldResult, names: list[str]) -> list[str]:
    found = _ranges(fold.metrics, result.every_row.take(fold.rows))
    ranges = {name: tag("small", text) for name, text in found.items()}
    cells = (join([figure_text(getattr(fold.metrics, n)), ranges.get(n, "")]) for n in names)
    trained = getattr(fold.train_metrics, fold.metrics.lead)
    return [f"{fold.metrics.rows:,}", figure_text(trained), *cells]


def _learning_section(result: Evaluation) -> Markup:
    curve = result.learning_curve
    if curve is None:
        return Markup()
    found = curve.table()
    picture = _plot(partial(plots.plot_learning_curve, curve), "learning-plot")
    lead = f"Each fold was also fitted on parts of its training rows. {curve.verdict}"
    content = tag("div.pair", picture, table(found.header, found.rows))
    return section("learning", "Learning curve", lead, content)


def _comparison_section(result: Measurement) -> Markup:
    if result.against is None:
        return Markup()
    found = result.comparison_table()
    lead = (
        "Both models scored the same rows. Where an interval includes 0, these rows do not show "
        "which of the two is better."
    )
    tables = [table(found.header, found.rows), *map(named_table, result.change_tables())]
    return section("against", "Against the other model", lead, join(tables))


def _declining_section(result: RowResults, metrics: Metrics) -> Markup:
    if not result.may_decline:
        return Markup()
    curve = result.answer_curve()
    picture = _plot(partial(plots.plot_answered, curve, metrics), "answered-plot")
    lead = (
        "A row is declined when its predicted class has less than the min probability. The higher "
        "that is, the fewer rows are answered, and the more of those are right."
    )
    content = tag("div.pair", picture, *map(named_table, curve.tables()))
    return section("declining", "Declining", lead, content)


def _penalty_section(result: Evaluation) -> Markup:
    curve = result.penalty_curve
    if curve is None:
        return Markup()
    pictures = [_plot(partial(plots.plot_penalty, curve, metric="log_loss"), "penalty-loss-plot")]
    if "accuracy" in curve.titles:
        pictures.insert(0, _plot(partial(plots.plot_penalty, curve), "penalty-accuracy-plot"))
    lead = "Where the training curve pulls away from the held-out one, the model is overfitting."
    return section("penalty", "Penalty", lead, tag("div.pair", *pictures))


def _slider_data(task: Task, sweeps: Sequence[Sweep], models: Sequence[Model]) -> str:
    """Give the script exact counts at each step of the slider, and at its two named points."""
    known = models[0].classes
    thresholds = np.sort([np.broadcast_to(model.threshold, len(known)) for model in models], axis=0)
    used = dict(zip(known, thresholds[(len(models) - 1) // 2].tolist(), strict=True))
    other = "without it" if task.is_multi_label else "another class"
    classes = [
        {
            "label": clipped(curve.label),
            "other": other if task.positive is None else clipped(task.classes[0]),
            "totals": counts_above(curve, np.array([-1.0]))[0].tolist(),
            "steps": counts_above(curve, np.arange(_SLIDER_STEPS + 1) / _SLIDER_STEPS).tolist(),
            "start": _named_point(curve, used.get(curve.label, 0.5)),
            "best": _named_point(curve, curve.best_threshold),
        }
        for curve in sweeps
    ]
    # With no "<" left, no label can end the script element that holds this.
    return json.dumps(classes, separators=(",", ":")).replace("<", "\\u003c")


def _named_point(curve: Sweep, threshold: float) -> dict[str, Any]:
    counts = counts_above(curve, np.array([threshold]))[0].tolist()
    return {"threshold": threshold, "text": threshold_text(curve, threshold, 3), "counts": counts}


def _plot(draw: Callable[["Axes"], object], name: str) -> Markup:
    """Embed a plot, under an empty frame whose edges are 0 and 1 on its axes."""
    picture = plots.render(draw, "svg")
    source = f"data:image/svg+xml;base64,{_base64(picture.data)}"
    image = Markup(f'<img alt="{escape(picture.title)}" src="{source}">')
    frame = "left:{:.2%};bottom:{:.2%};width:{:.2%};height:{:.2%}".format(*picture.unit_box)
    return tag("figure", image, tag("div.frame", style=frame), id=name)


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
