"""What `train` says when it is done: what was fitted, how it answers, and how well it does."""

from collections.abc import Iterator
from dataclasses import asdict

from lrcore.api.base import Estimator, state_of
from lrcore.cli.printing import print_blocks, print_json
from lrcore.core.table import figure_text
from lrcore.core.wording import from_to
from lrcore.evaluate.scores import Metrics
from lrcore.model.model import Model
from lrcore.train.trainer import TOO_GOOD

__all__ = ["print_fit"]


def print_fit(fitted: Estimator, as_json: bool, has_valid: bool) -> None:
    trained = state_of(fitted).trained
    assert trained is not None
    model, curve = trained.model, trained.penalty_curve
    sums = trained.held_out, trained.without_copies
    held_out, without_copies = (None if own is None else Metrics(own) for own in sums)
    assert model.report is not None
    if not as_json:
        quality = _quality(model, held_out, without_copies, has_valid)
        caveat = [TOO_GOOD] if held_out and state_of(fitted).init else []
        print_blocks(curve, "\n".join([_fit(model), *_answers(model), *quality, *caveat]))
        return
    print_json(
        {
            "classes": model.classes,
            "features": len(model.vocabulary),
            "weighting": model.settings["weighting"],
            "penalty": fitted.penalty,
            "threshold": model.threshold if model.task.has_threshold else None,
            "min_probability": model.min_probability,
            **asdict(model.report),
            "penalty_curve": curve and curve.to_dict(),
            "held_out": held_out and held_out.to_dict(),
            "out_of_scope": held_out and _out_of_scope(model, held_out),
            "without_copies": without_copies and without_copies.to_dict(),
        }
    )


def _fit(model: Model) -> str:
    return (
        f"The model has {len(model.vocabulary):,} features. Its weighting is "
        f"{model.settings['weighting']} and its penalty is {model.settings['penalty']:g}."
    )


def _answers(model: Model) -> Iterator[str]:
    threshold = model.threshold
    if isinstance(threshold, tuple):
        yield f"The labels' thresholds run from {min(threshold):.3g} to {max(threshold):.3g}."
    elif model.task.has_threshold:
        what = model.classes[1] if model.task.is_binary else "a label"
        yield f"It predicts {what} when its probability is above {threshold:.4g}."
    elif model.calibration:
        least, *_, most = model.calibration.ys
        yield f"It predicts a number {from_to(least, most)}."
    if model.min_probability:
        yield f"It answers NA when its answer has a probability under {model.min_probability:.4g}."


def _quality(
    model: Model, held_out: Metrics | None, without_copies: Metrics | None, has_valid: bool
) -> Iterator[str]:
    if held_out is None:
        yield "To see how well it does on new rows, run `lrcore cv` with the same options."
        return
    rows = "training rows, each held out from the fit that scored it"
    if has_valid:
        rows = "validation rows, which any choices were made on"
    yield f"On {'the ' * has_valid}{held_out.rows:,} {rows}, {_figures(model, held_out)}."
    if without_copies:
        copies = f"the {held_out.rows - without_copies.rows:,} that are copies of training rows"
        yield f"Without {copies}, {_figures(model, without_copies)}."
    if outside := _out_of_scope(model, held_out):
        rows = f"the {outside['rows']:,} rows with a label that the model lacks"
        if model.min_probability:
            yield f"Of {rows}, {outside['declined']:,} were declined, which is their right answer."
            yield f"So, with other declined rows as misses, accuracy was {outside['accuracy']:.1%}."
        else:
            yield f"All of {rows} are misses. To decline such rows, give --min-accuracy."


def _out_of_scope(model: Model, metrics: Metrics) -> dict[str, float] | None:
    """Count the validation rows of classes that the model lacks, which come after its own."""
    sums, known = metrics.tally, len(model.classes)
    if model.task.is_multi_label or len(metrics.classes) == known:
        return None
    declined = sum(metrics.declined[known:])
    accuracy = (sums.right + declined) / metrics.rows
    return {"rows": int(sums.class_rows[known:].sum()), "declined": declined, "accuracy": accuracy}


def _figures(model: Model, metrics: Metrics) -> str:
    figures = metrics.to_dict()
    if model.task.is_number:
        return f"RMSE was {metrics.rmse:.4g} and R squared {figure_text(metrics.r2)}"
    if model.task.is_multi_label:
        return f"micro F1 was {figures['micro_f1']:.3f} and macro F1 {metrics.f1:.3f}"
    if "answered" in figures:
        answered = f"{metrics.answered:.1%} got an answer"
        return f"{answered}, and {metrics.accuracy:.1%} of those were right"
    if model.task.is_binary and model.threshold != 0.5:
        return (
            f"precision was {metrics.precision:.1%}, recall {metrics.recall:.1%} "
            f"and accuracy {metrics.accuracy:.1%}"
        )
    return f"accuracy was {metrics.accuracy:.1%}"
