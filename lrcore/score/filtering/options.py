"""From the options of `curate`, or of `filter`, to the Selection that they stand for."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import permutations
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
    if classes is None:
        return NamedModel(name, scorer, () if scorer.model.task.positive is None else (1,))
    return NamedModel(name, scorer, class_codes(classes, scorer.model.classes))


def _top(
    top: float | str, by: str | None, per: str | None, owners: Mapping[str, NamedModel]
) -> Top:
    if not all(name is None or (isinstance(name, str) and name) for name in (by, per)):
        raise UsageError("--by and --per each take the name of one field")
    scores = [name for name, model in owners.items() if name == model.score_field]
    lone = [name for name in scores if owners[name].codes]
    if by is None and len(lone) != 1:
        new = f": one of {listed(scores)}, or one that the rows have" if scores else ""
        raise UsageError(f"say with --by which field ranks the rows for --top{new}")
    by = lone[0] if by is None else by
    if by in owners and by not in scores:
        raise UsageError(f"--by: {by} is a label; give a number, such as {owners[by].score_field}")
    if per in scores:
        raise UsageError(f"--per: {per} is a probability; give a label, or a field of few values")
    return Top(share_of(top), by, per, by_odds=by in lone)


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
    ) -> "OneModel":
        """Check a user's choices. With no bound and no `top`, the model's threshold decides."""
        if score_field == "":
            raise UsageError("--score-field needs a name")
        model = scorer.model
        if classes is None:
            classes = [] if model.task.positive is None else [model.task.positive]
        codes = class_codes(classes, model.classes)
        for name, value in (("min", min_probability), ("max", max_probability)):
            if value is not None:
                checked_number(f"--{name}-probability", value, most=1)
        if min_probability is max_probability is top is None:
            min_probability = _threshold(model, codes)
        least = float(min_probability or 0)
        most = 1.0 if max_probability is None else float(max_probability)
        if max_probability is not None and least > most:
            raise UsageError(
                "--min-probability is above --max-probability, so no row would be kept"
            )
        named = NamedModel(score_field or "score", scorer, codes)
        return cls(named, least, most, None if top is None else share_of(top), bool(score_field))

    def selection(self) -> Selection:
        """Unlike that of `curate`, its top share is of all the rows, and so comes first."""
        name = self.model.name
        steps: list[Step] = [] if self.top is None else [Top(self.top, name, by_odds=True)]
        for order, limit, is_set in (
            (">=", self.least, self.least > 0),
            ("<=", self.most, self.most < 1),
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
        cut = 0.0 if self.top is None else 1.0 if found["cut"] is None else found["cut"]
        return found | {
            "cut": max(self.least, cut),
            "classes": [names[code] for code in self.model.codes],
            "max_probability": self.most,
            "histogram": found["histograms"][self.model.name],
        }


def _threshold(model: Model, codes: tuple[int, ...]) -> float:
    """Return the least score that the model itself accepts. It must be above a threshold."""
    thresholds = np.broadcast_to(model.threshold, len(model.classes))[list(codes)]
    if not model.task.has_threshold:
        return model.min_probability or math.nextafter(0.5, 1)
    if len(set(thresholds)) > 1:
        raise UsageError("these labels have different thresholds; give --min-probability or --top")
    is_negative = model.task.is_binary and codes == (0,)
    least = 1 - thresholds[0] if is_negative else math.nextafter(thresholds[0], 2)
    return max(float(least), model.min_probability)
