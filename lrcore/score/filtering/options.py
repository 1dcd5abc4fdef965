"""From the options of `curate`, or of `filter`, to the Selection that they stand for."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import permutations
from numbers import Real
from typing import Any

import numpy as np

from lrcore.core.errors import UsageError
from lrcore.core.values import checked_number
from lrcore.core.wording import listed, shown
from lrcore.model.file import model_bytes
from lrcore.model.model import Model
from lrcore.score.filtering.fields import NamedModel
from lrcore.score.filtering.folder import digest
from lrcore.score.filtering.rules import Bound, Step, Top, class_codes, parsed_rule, share_of
from lrcore.score.filtering.selection import Selection
from lrcore.score.filtering.summary import Outcome, summary_of
from lrcore.score.scorer import Scorer
from lrcore.targets.names import class_names

__all__ = ["OneModel", "curation"]

_NAME = re.compile(r"[^.<>=!~\s](?:[^.<>=!~]*[^.<>=!~\s])?")


def curation(
    scorers: Mapping[str, Scorer],
    classes: Mapping[str, Any],
    where: Iterable[str],
    top: float | str | None,
    by: str | None,
    per: str | None,
) -> Selection:
    """Check the options of `curate`."""
    if unknown := [name for name in classes if name not in scorers]:
        known = f"the models are {listed(list(scorers))}" if scorers else "give it with --model"
        raise UsageError(f"--class: no model is named {shown(unknown[0])}; {known}")
    models = [_named(name, scorer, classes.get(name)) for name, scorer in scorers.items()]
    names = [field for model in models for field in model.fields]
    for one, other in permutations(names, 2):
        if f"{other}.".startswith(f"{one}."):
            raise UsageError(f"two models would add the field {shown(one)}; rename one of them")
    owners = {field: model for model in models for field in model.fields}
    rules = [*dict.fromkeys(parsed_rule(text, owners) for text in where)]
    # The rules on stored fields come first, as they need no model.
    places = {field: place for place, model in enumerate(models) for field in model.fields}
    steps: list[Step] = [*sorted(rules, key=lambda rule: places.get(rule.field, -1))]
    if top is not None:
        steps.append(_top(top, by, per, owners))
    elif by is not None or per is not None:
        raise UsageError("--by and --per go with --top, as in --top 10% --by quality --per lang")
    plan = {
        "model": digest([(own.name, own.codes, _model_digest(own.scorer.model)) for own in models]),
        "rule": digest([[step.text for step in steps], top is not None and share_of(top)]),
    }
    written = {tuple(name.split(".")): name for name in names}
    return Selection(models, steps, written, plan, needs_fields=not steps)


def _named(name: str, scorer: Scorer, classes: Any) -> NamedModel:
    if not isinstance(name, str) or not all(map(_NAME.fullmatch, name.split("."))):
        raise UsageError(f"{shown(name)} cannot name a model; use a word such as lang or meta.lang")
    return _with_classes(name, scorer, classes)


def _with_classes(name: str, scorer: Scorer, classes: Any) -> NamedModel:
    if classes is None:
        return NamedModel(name, scorer, () if scorer.model.task.positive is None else (1,))
    scorer.model.task.require_classes("--class")
    return NamedModel(name, scorer, class_codes(classes, scorer.model.classes))


def _top(
    top: float | str, by: str | None, per: str | None, owners: Mapping[str, NamedModel]
) -> Top:
    if not all(name is None or (isinstance(name, str) and name) for name in (by, per)):
        raise UsageError("--by and --per each take the name of one field")
    scores = [name for name, model in owners.items() if name == model.score_field]
    lone = [name for name in scores if not owners[name].has_label]
    if by is None and len(lone) != 1:
        new = f": one of {listed(scores)}, or one that the rows have" if scores else ""
        raise UsageError(f"say with --by which field ranks the rows for --top{new}")
    by = lone[0] if by is None else by
    if by in owners and by not in scores:
        raise UsageError(f"--by: {by} is a label; give a number, such as {owners[by].score_field}")
    if per in scores:
        kind = "a number" if owners[per].is_number else "a probability"
        raise UsageError(f"--per: {per} is {kind}; give a label, or a field of few values")
    return Top(share_of(top), by, per, by_odds=by in lone and bool(owners[by].codes))


def _model_digest(model: Model) -> str:
    return digest(model_bytes(model, deflate=False))


@dataclass(frozen=True)
class OneModel:
    """The options of `filter`. A row's score must be from `least` to `most`, and in the `top`."""

    model: NamedModel
    least: float
    most: float
    top: float | None
    is_written: bool

    @classmethod
    def of(
        cls,
        scorer: Scorer,
        classes: Any = None,
        min_probability: float | None = None,
        max_probability: float | None = None,
        top: float | str | None = None,
        score_field: str | None = None,
        min_score: float | None = None,
        max_score: float | None = None,
    ) -> "OneModel":
        """Check a user's choices. With no bound and no `top`, the model's threshold decides."""
        if score_field == "":
            raise UsageError("--score-field needs a name")
        model = scorer.model
        if classes is None and not model.task.is_number:
            classes = [] if model.task.positive is None else [model.task.positive]
        named = _with_classes(score_field or "score", scorer, classes)
        given = {"probability": (min_probability, max_probability), "score": (min_score, max_score)}
        word, other = ("score", "probability") if named.is_number else given
        if given[other] != (None, None):
            raise UsageError(
                f"this model predicts {model.task.name}; give --min-{word} or --max-{word}"
            )
        check = _checked_score if named.is_number else partial(checked_number, most=1)
        ends = zip(("min", "max"), given[word], _range_of(named), strict=True)
        least, most = (
            end if own is None else check(f"--{side}-{word}", own) for side, own, end in ends
        )
        if least > most:
            raise UsageError(f"--min-{word} is above --max-{word}, so no row would be kept")
        named.require_reach(least, most)
        if given[word] == (None, None) and top is None:
            least = _threshold(model, named.codes)
        return cls(named, least, most, None if top is None else share_of(top), bool(score_field))

    def selection(self) -> Selection:
        """Unlike that of `curate`, its top share is of all the rows, and so comes first."""
        name, by_odds = self.model.name, not self.model.is_number
        lowest, highest = _range_of(self.model)
        steps: list[Step] = [] if self.top is None else [Top(self.top, name, by_odds=by_odds)]
        for order, limit, is_set in (
            (">=", self.least, self.least > lowest),
            ("<=", self.most, self.most < highest),
        ):
            if is_set:
                steps.append(Bound(f"{name}{order}{limit:g}", name, order, limit))
        # An unfinished folder of any release is known by just these digests.
        rule = {"codes": self.model.codes, "least": self.least, "most": self.most, "top": self.top}
        plan = {
            "model": _model_digest(self.model.scorer.model),
            "rule": digest([rule, name if self.is_written else None]),
        }
        written: dict[tuple[str, ...], str] = {(name,): name} if self.is_written else {}
        return Selection([self.model], steps, written, plan, needs_fields=True)

    def summary(self, outcome: Outcome) -> dict[str, Any]:
        """Add the keys that only make sense for one score."""
        found, names = summary_of(outcome), class_names(self.model.scorer.model.classes)
        rows, _, totals = outcome.whole.bands
        for band, mean in zip(found["by_length"], totals[rows > 0] / rows[rows > 0], strict=True):
            band["mean_score"] = float(mean)
        lowest, highest = _range_of(self.model)
        cut = lowest if self.top is None else highest if found["cut"] is None else found["cut"]
        cut, most = (
            own if math.isfinite(own) else None for own in (max(self.least, cut), self.most)
        )
        return found | {
            "cut": cut,
            "classes": [names[code] for code in self.model.codes],
            "max_score" if self.model.is_number else "max_probability": most,
            "histogram": found["histograms"][self.model.name],
        }


def _range_of(model: NamedModel) -> tuple[float, float]:
    return (-math.inf, math.inf) if model.is_number else (0.0, 1.0)


def _checked_score(option: str, value: object) -> float:
    if not isinstance(value, Real) or not math.isfinite(value):
        raise UsageError(f"{option} must be a number, not {value!r}")
    return float(value)


def _threshold(model: Model, codes: tuple[int, ...]) -> float:
    """Return the least score that the model itself accepts. It must be above a threshold."""
    if model.task.is_number:
        raise UsageError("say which rows to keep, with --min-score, --max-score or --top")
    thresholds = np.broadcast_to(model.threshold, len(model.classes))[list(codes)]
    if not model.task.has_threshold:
        return model.min_probability or math.nextafter(0.5, 1)
    if len(set(thresholds)) > 1:
        raise UsageError("these labels have different thresholds; give --min-probability or --top")
    is_negative = model.task.is_binary and codes == (0,)
    least = 1 - thresholds[0] if is_negative else math.nextafter(thresholds[0], 2)
    return max(float(least), model.min_probability)
