"""The steps that remove rows: rules on a field, and taking the top share."""

import math
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from lrcore.core.cells import NumberSample, WrittenNumbers
from lrcore.core.errors import UsageError
from lrcore.core.spans import Spans
from lrcore.core.types import Label, Mask
from lrcore.core.values import is_number
from lrcore.core.wording import listed, shown
from lrcore.schema.numbers import Spelling, spelling_of
from lrcore.score.filtering.fields import Fields, NamedModel, value_key
from lrcore.targets.names import class_names, find_class

__all__ = ["Bound", "Match", "Rule", "Step", "Top", "class_codes", "parsed_rule", "share_of"]

_ORDERS: dict[str, Callable[[Any, float], Mask]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_RULE = re.compile(r"\s*([^<>=!~]*?)\s*(!?=(?=<.+>)|[<>=!~]+)\s*(.*?)\s*", re.DOTALL)
# A second rule, or brackets around a list, would be taken for values that no row has.
_NOT_A_LIST = re.compile(r"[\s,;&|][\w.]+\s*(!?=|[<>])|^[\[({].*[])}]$")
_IN_QUOTES = re.compile("\"[^\"]*\"|'[^']*'")
_QUOTED = re.compile(r"^(['\"])(.*)\1$")


@dataclass(frozen=True)
class Bound:
    """A field's number must lie on one side of a `limit`."""

    text: str
    field: str
    order: str
    limit: float
    is_date: bool = False

    def holds(self, fields: Fields) -> Mask:
        return _ORDERS[self.order](fields.numbers(self.field, self.is_date), self.limit)


@dataclass(frozen=True)
class Match:
    """A field must have one of some values, or if that is not `wanted`, none of them."""

    text: str
    field: str
    wanted: bool
    values: tuple[str, ...]
    are_classes: bool = False
    """Whether they are spelt just as a model does, which may have both US and us."""

    def holds(self, fields: Fields) -> Mask:
        key = str if self.are_classes else value_key
        (kinds, codes), keys = fields.labels(self.field), set(map(key, self.values))
        found = [keys.isdisjoint(map(key, labels or [""])) != self.wanted for labels in kinds]
        return np.array(found, np.bool_)[codes]


@dataclass(frozen=True)
class Top:
    """A row must be in the best `share` by one field, of those that have its value of `per`."""

    share: float
    field: str
    per: str | None = None
    by_odds: bool = False
    """Whether a model's log odds rank the rows. They still differ where the field rounds to 1."""

    @property
    def text(self) -> str:
        groups = f" for each {self.per}" if self.per else ""
        return f"top {100 * self.share:g}% by {self.field}{groups}"

    def value_at(self, rank: float) -> float:
        return math.exp(min(rank, 0)) / (1 + math.exp(-abs(rank))) if self.by_odds else rank


Rule: TypeAlias = Bound | Match
Step: TypeAlias = Rule | Top


def parsed_rule(text: str, owners: Mapping[str, NamedModel]) -> Rule:
    """Check a rule such as `lang=de,nl`, given the model that adds each new field."""
    try:
        found = _RULE.fullmatch(text) if isinstance(text, str) else None
        field, order, value = found.groups() if found else ("", "", "")
        if not (field and value and order in ("=", "!=", *_ORDERS)):
            raise UsageError(
                "write a field, then one of =, !=, <, <=, > and >=, and then a value, and put it "
                "all in quotes, as in 'quality>=0.5'"
            )
        if _NOT_A_LIST.search(_IN_QUOTES.sub("", value)):
            raise UsageError(
                "give each rule a --where of its own, and list values as in lang=de,nl; if this "
                "is one value, put it in quotes of its own"
            )
        kind = _bound if order in _ORDERS else _match
        return kind(f"{field}{order}{value}", field, order, value, owners.get(field))
    except UsageError as error:
        raise UsageError(f"--where {shown(text)}: {error}") from None


def _bound(text: str, field: str, order: str, value: str, owner: NamedModel | None) -> Bound:
    if owner and field != owner.score_field:
        raise UsageError(f"{field} is a label; compare it by = or !=, or use {owner.score_field}")
    sample = NumberSample((_QUOTED.sub(r"\2", value),))
    spelling = spelling_of(sample, Spelling())
    [limit], _ = spelling.read(WrittenNumbers(Spans.of(sample.values), None, sample))
    if owner and not owner.is_number and not 0 <= limit <= 1:
        raise UsageError(f"{field} is a probability; compare it with one number from 0 to 1")
    if math.isnan(limit):
        raise UsageError(f"{order} takes one number, or one date such as 2024-05-31")
    if owner:
        owner.require_reach(*((limit, math.inf) if ">" in order else (-math.inf, limit)))
    return Bound(text, field, order, float(limit), spelling.holds_dates)


def _match(text: str, field: str, order: str, value: str, owner: NamedModel | None) -> Match:
    if owner and field != owner.score_field:
        known = owner.scorer.model.classes
        names, codes = class_names(known), class_codes(_QUOTED.sub(r"\2", value), known)
        return Match(text, field, order == "=", tuple(names[code] for code in codes), True)
    values = _items(value)
    if owner and not all(map(is_number, values)):
        kind = "a number" if owner.is_number else "a probability"
        raise UsageError(f"{field} is {kind}; compare it as in '{field}>=0.5'")
    return Match(text, field, order == "=", tuple(values))


def _items(text: str) -> list[str]:
    """Split a list at its commas, but for those in quotes."""
    items = re.findall(r"""\s*("[^"]*"|'[^']*'|[^,]*?)\s*(?:,|$)""", text)
    return [_QUOTED.sub(r"\2", item) for item in items if item]


def class_codes(classes: Any, known: tuple[Label, ...]) -> tuple[int, ...]:
    """Return the codes of one class, of a list of them, or of those in "a,b"."""
    if isinstance(classes, str) and find_class(classes, known) is None:
        classes = _items(classes)
    elif isinstance(classes, str) or not hasattr(classes, "__iter__"):
        classes = [classes]
    codes = set()
    for label in classes:
        code = known.index(label) if label in known else find_class(label, known)
        if code is None:
            raise UsageError(f"the model has no class {shown(label)}; it has {listed(known, 200)}")
        codes.add(code)
    if not codes:
        raise UsageError(f"say with --class which to keep of the classes {listed(known)}")
    return tuple(sorted(codes))


def share_of(top: float | str) -> float:
    try:
        spelt = str(top).strip()
        share = float(spelt.removesuffix("%")) / (100 if spelt.endswith("%") else 1)
    except ValueError:
        share = math.nan
    # On a command line, 1 might be meant as one row or as 1%.
    if not 0 < share <= 1 or top == "1":
        raise UsageError(f"--top takes a share of the rows, such as 10% or 0.1, not {shown(top)}")
    return share
