"""Labels that look like mistakes: titles, identifiers, scores, or several labels in one cell."""

import math
import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence
from enum import Enum, auto
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lrcore.core.errors import InputError
from lrcore.core.notes import note
from lrcore.core.types import Label, Mask, Offsets
from lrcore.core.values import is_number, label_key, trimmed
from lrcore.core.wording import listed, shown
from lrcore.targets.labels import Blame, Labels, RowLabel
from lrcore.targets.names import match_labels

__all__ = [
    "COLOUR_CODE",
    "MOST_CLASSES",
    "LabelCounts",
    "Origin",
    "check_classes",
    "check_label_lists",
    "misread",
    "note_merges",
    "refuse_scores",
    "require_few_classes",
    "require_usable",
]

MOST_CLASSES = 10_000
# A line's first word starts after the escape character. A label such as [5m,10m) is a range.
COLOUR_CODE = re.compile(r"\x1b\[[\d;:]*m(\x1b\[K)?|^\[[\d;:]+m(?!.*[])])")
_STRAY_SHARE = 0.001
_MOST_NOTES = 10
# Half stars, or the shares of ten raters, may be meant as classes. More fractions seldom are.
_MOST_SCORES = 12
_INTEGER = re.compile(r"[+\N{MINUS SIGN}-]?([1-9]\d*|0)(\.0*)?")
_FRACTION = re.compile(r"[+\N{MINUS SIGN}-]?\d*[.,]\d*[1-9]\d*([eE][+-]?\d+| ?%)?")
_SIGNS = "+-\N{MINUS SIGN}"
# What is left on a label that was cut out of a sentence or a list. C#, A+ and .NET are names.
_STRAY_MARKS = re.compile(r"""^[\s'"\[{]+|[\s'"\]}.,;:!?]+$""")
_AMOUNTS = re.compile(r"\d,000|^\(.*\]$|^\[.*\)$")  # as in "under 1,000" and "(0,5]"
_DIVIDER = re.compile(r"([^\w\s]|_)\1{2,}", re.ASCII)
_LIST_THEM = "list every class with --classes"
_REMOVE = f"if this is a title, a header or a note, remove it, or else {_LIST_THEM}"


class Origin(Enum):
    """Where labels come from, which decides what a mistake looks like."""

    MEMORY = auto()
    LINES = auto()
    TABLE = auto()
    RESULTS = auto()
    """Predictions. Their labels were checked when the model was trained."""


class LabelCounts(NamedTuple):
    """All that choosing the classes needs to know. It does not grow with the rows."""

    spellings: list[RowLabel]
    counts: Offsets
    first_rows: Offsets
    blame: Blame
    origin: Origin
    columns: tuple[Label, ...] = ()
    """As in `Labels`."""

    @classmethod
    def of(cls, labels: Labels, blame: Blame, origin: Origin) -> "LabelCounts":
        n_rows, n_spellings = len(labels.of_row), len(labels.spellings)
        first_rows = np.full(n_spellings, n_rows, np.int64)
        np.minimum.at(first_rows, labels.of_row, np.arange(n_rows))
        counts = np.bincount(labels.of_row, minlength=n_spellings)
        return cls(labels.spellings, counts, first_rows, blame, origin, labels.columns)

    def regrouped(self, labels: Labels, owners: Offsets) -> "LabelCounts":
        """Count `labels`, whose row `i` stands for all rows of the spelling `owners[i]`."""
        size = len(labels.spellings)
        counts = np.bincount(labels.of_row, self.counts[owners], size).astype(np.int64)
        first_rows = np.full(size, np.iinfo(np.int64).max)
        np.minimum.at(first_rows, labels.of_row, self.first_rows[owners])
        return self._replace(spellings=labels.spellings, counts=counts, first_rows=first_rows)

    def earliest(self, marked: Mask) -> int:
        """Return the first to occur of the marked spellings."""
        return int(np.flatnonzero(marked)[self.first_rows[marked].argmin()])

    def error(self, index: int, reason: str) -> InputError:
        """Blame the first row that has one of the spellings."""
        return self.blame(int(self.first_rows[index]), reason)

    def refuse(self, fault_of: Callable[[RowLabel], str | None], remedy: str = "") -> None:
        """Blame the first row whose spelling has a fault."""
        faults = list(map(fault_of, self.spellings))
        if any(faults):
            index = self.earliest(np.array(list(map(bool, faults))))
            raise self.error(index, f"{faults[index]}{remedy}")

    def warn(self, index: int, reason: str) -> None:
        note(str(self.error(index, reason)), is_warning=True)


def require_usable(tally: LabelCounts) -> None:
    tally.refuse(_unusable)
    if tally.origin in (Origin.LINES, Origin.TABLE):
        tally.refuse(_colour_codes)


def _unusable(value: object) -> str | None:
    if isinstance(value, str):
        return None if trimmed(value) else "this row has no label; give it one, or remove it"
    if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return None
    return f"the label {shown(value)} is not a string or a finite number"


def refuse_scores(tally: LabelCounts) -> None:
    """Refuse a file's labels if they are many numbers with fractions. A few may be anything."""
    if tally.origin not in (Origin.LINES, Origin.TABLE):
        return
    fractions = [own for own in tally.spellings if _FRACTION.fullmatch(trimmed(str(own)))]
    if len(fractions) > _MOST_SCORES and 2 * len(fractions) > len(tally.spellings):
        column = "in place of --label" if tally.origin == Origin.TABLE else "1"
        raise tally.error(
            tally.spellings.index(fractions[0]),
            f"the labels look like scores, not classes: {_how_many(tally, fractions)}; to predict "
            f"the number, give --target {column}, or if they are classes, list them with --classes",
        )


def require_few_classes(tally: LabelCounts, classes: Sequence[Label]) -> None:
    if len(classes) > MOST_CLASSES:
        reason = f"there are {len(classes):,} different labels, such as {listed(classes, 3)}"
        remedy = "merge or drop the rarest ones"
        if 2 * len(classes) > tally.counts.sum() > 0:
            remedy = "they look like identifiers, not classes, so check --label and --format"
        raise tally.blame(0, f"{reason}, but the limit is {MOST_CLASSES:,}; {remedy}")


def note_merges(tally: LabelCounts, groups: Iterable[list[int]]) -> None:
    """Say which spellings count as one class. Each group starts with its commonest."""
    merged = []
    for group in groups:
        counts: Counter[str] = Counter()
        for index in group:
            counts[trimmed(str(tally.spellings[index]))] += int(tally.counts[index])
        if len(counts) == 1:
            continue
        merged.append(" = ".join(map(shown, list(counts)[:4])))
        first, *others = counts
        for other in others:
            if reason := _other_code(other, first):
                index = next(i for i in group if trimmed(str(tally.spellings[i])) == other)
                raise tally.error(index, f"{reason}, or to keep them apart {_LIST_THEM}")
    if merged:
        more = f" and {len(merged) - 5:,} more" if len(merged) > 5 else ""
        note(
            f"these spellings are merged into one class each: {'; '.join(merged[:5])}{more}; "
            f"to keep them apart, {_LIST_THEM}"
        )


# These return why a label is a mistake, or None.


def _colour_codes(label: RowLabel) -> str | None:
    if not COLOUR_CODE.search(str(label)):
        return None
    return f"the label {shown(label)} has a terminal's colour codes; save the rows without them"


def _other_code(label: str, known: str) -> str | None:
    """Two spellings of a number may be two codes, as the sections 1.1 and 1.10 are."""
    are_integers = _INTEGER.fullmatch(label) and _INTEGER.fullmatch(known)
    if are_integers or not is_number(label) or label.lstrip(_SIGNS) == known.lstrip(_SIGNS):
        return None
    return f"the labels {shown(known)} and {shown(label)} are the same number; spell them alike"


def _made_of(keys: Container[object], separators: str, label: RowLabel) -> str | None:
    """Say so if a label is other labels that were joined, or one with a stray mark."""
    bare = _STRAY_MARKS.sub("", str(label))
    parts = [_STRAY_MARKS.sub("", part) for part in re.split(f"[{separators}]+", bare)]
    if not all(part and label_key(part) in keys for part in parts):
        return None
    if len(parts) > 1:
        return f"{_joined(label)}; give several labels as a list, or with commas between them"
    if label_key(bare) == label_key(label) or is_number(label):
        return None
    return f"the label {shown(label)} is {shown(bare)} with a stray mark; spell them alike"


def _joined(label: RowLabel) -> str:
    return f"only commas part a cell's labels, so {shown(label)} would be one"


def _uneven_vector(labels: tuple[Any, ...]) -> str | None:
    if len(set(labels)) == len(labels) or not all(str(own) in ("0", "1") for own in labels):
        return None
    return "lists of 0 and 1 have a label for each position, so they must all have one length"


def misread(lists: Labels, classes: Sequence[Label]) -> dict[int, str]:
    """Say which tuples hold a label that is no new class, but a mistake in writing known ones."""
    others = {own for own in set().union(*lists.spellings) - {*classes} if isinstance(own, str)}
    by_key = {label_key(own): own for own in classes} if others else {}

    def fault_of(label: str) -> str | None:
        if trimmed(label) in classes:
            return None
        if (known := by_key.get(label_key(label))) is not None:
            return _other_code(trimmed(label), known) if isinstance(known, str) else None
        if "," in label and _made_of(by_key, ",", label):
            return f"the label {shown(label)} is a list of the model's classes, and not one of them"
        return _colour_codes(label) or _made_of(by_key, ";|#", label)

    faults = {label: fault_of(label) for label in others}
    found = (
        _uneven_vector(own) or next(filter(None, map(faults.get, own)), None)
        for own in lists.spellings
    )
    return {index: reason for index, reason in enumerate(found) if reason}


def check_label_lists(lists: LabelCounts, singles: LabelCounts) -> None:
    """Refuse cells that were cut at commas, but part their labels with something else."""
    lists.refuse(_uneven_vector)
    is_uncut = max(map(len, lists.spellings)) < 2 and singles.origin != Origin.MEMORY
    if is_uncut:
        singles.refuse(
            lambda label: _joined(label) if re.search(r"[;|]|\w#\w", str(label)) else None,
            f"; put commas between them, or {_LIST_THEM}",
        )
    _check_made_of_others(singles, r";|#/+&\s" if is_uncut else ";|#")


def _check_made_of_others(tally: LabelCounts, separators: str) -> None:
    keys = set(map(label_key, tally.spellings))
    remedy = "" if tally.origin == Origin.MEMORY else f", or {_LIST_THEM}"
    tally.refuse(partial(_made_of, keys, separators), remedy)


def check_classes(spelt: LabelCounts, classes: list[Label], known: Sequence[Label]) -> None:
    """Refuse the classes of rows with one label each, or warn, if new ones look like a mistake."""
    if not (is_new := match_labels(classes, known) < 0).any():
        return
    codes = match_labels(spelt.spellings, classes)
    tally = spelt.regrouped(Labels(codes, classes), np.arange(len(codes)))
    if tally.origin != Origin.RESULTS:
        _check_commas(tally)
        _check_made_of_others(tally, ";|#")
    if len(classes) <= 2:
        return
    _check_strays(tally, is_new)
    if tally.origin == Origin.RESULTS:
        return
    if tally.origin == Origin.MEMORY:
        _check_mostly_alone(tally)
    else:
        _check_top_lines(tally)
        _check_lone_labels(tally, is_new)
    if tally.origin == Origin.LINES:
        _check_dividers(tally)
    if _are_scores(classes):
        note(
            f"the labels look like scores, not classes: {listed(sorted(classes, key=label_key), 6)}"
            ". Each is a class of its own, and their order is ignored; to predict the number, use "
            "--target or lrcore.Regression, or else confirm the classes with --classes"
        )


def _are_scores(classes: Sequence[Label]) -> bool:
    return all(map(is_number, classes)) and any(re.search(r"\.\d*[1-9]", str(c)) for c in classes)


def _check_commas(tally: LabelCounts) -> None:
    """A name such as "food, drink" has a blank after its comma, and no part that is a class."""
    alone = set(map(label_key, tally.spellings))

    def is_list(label: str) -> bool:
        if "," not in label or _AMOUNTS.search(label):
            return False
        has_class = any(label_key(part) in alone for part in label.split(","))
        is_tight = ", " not in label and tally.origin != Origin.MEMORY
        return has_class or is_tight or label[0] + label[-1] in ("[]", "{}")

    if not (marked := np.array([is_list(str(label)) for label in tally.spellings], bool)).any():
        return
    index = tally.earliest(marked)
    remedy = f"add --multi-label, and if it is one class, {_LIST_THEM}"
    if tally.origin == Origin.MEMORY:
        remedy = "give each row a list of them, and if it is one class, spell it without a comma"
    elif tally.origin == Origin.LINES:
        remedy += "; if the comma ends the label, put a blank in its place"
    reason = f"the label {shown(tally.spellings[index])} has a comma in it"
    raise tally.error(index, f"{reason}; if these are several labels, {remedy}")


def _check_strays(tally: LabelCounts, is_new: Mask) -> None:
    classes, counts = tally.spellings, tally.counts
    rare = is_new & (counts < _STRAY_SHARE * counts.sum())
    if np.count_nonzero(~rare) == 2:
        code = tally.earliest(rare)
        raise tally.error(
            code,
            f"the label {shown(classes[code])} is on only {counts[code]:,} of {counts.sum():,} "
            f"rows, beside {listed([classes[common] for common in np.flatnonzero(~rare)])}; "
            f"correct or remove this row, or {_LIST_THEM}",
        )


def _how_many(tally: LabelCounts, examples: Sequence[Label]) -> str:
    counted = f"{tally.counts.sum():,} rows have {len(tally.spellings):,} different labels"
    return f"{counted}, such as {listed(examples, 3)}"


def _check_mostly_alone(tally: LabelCounts) -> None:
    """In memory, labels that mostly occur once are often measurements, or the wrong column."""
    classes = tally.spellings
    if 2 * np.count_nonzero(tally.counts == 1) > max(len(classes), 16):
        found = _how_many(tally, classes)
        if any(isinstance(label, float) and not label.is_integer() for label in classes):
            remedy = "give them as y to lrcore.Regression, or read them with target="
            raise InputError(f"{found}; to predict such numbers, {remedy}")
        note(f"{found}; they look like identifiers, and each is a class of its own", True)


def _check_top_lines(tally: LabelCounts) -> None:
    """A few first lines that start alike, as no later one does, are notes above the data."""
    top, second = np.argsort(tally.first_rows)[:2]
    label, n_top = tally.spellings[top], tally.counts[top]
    if n_top > _MOST_NOTES or is_number(label) or tally.first_rows[second] != n_top:
        return
    common = [tally.spellings[code] for code in np.flatnonzero(tally.counts > _MOST_NOTES)]
    if len(common) > 1 and (str(label).startswith("#") or all(map(is_number, common))):
        reason = f"the label {shown(label)} is only on top of {listed(common, 4)}"
        raise tally.error(top, f"{reason}; {_REMOVE}")


def _check_dividers(tally: LabelCounts) -> None:
    """Beside classes that have names, a line of marks such as --- only frames the rows."""
    named = [label for label in tally.spellings if any(map(str.isalnum, str(label)))]
    marked = np.array([bool(_DIVIDER.fullmatch(str(label))) for label in tally.spellings])
    if len(named) > 1 and marked.any():
        code = tally.earliest(marked)
        reason = f"the label {shown(tally.spellings[code])} is only marks"
        remedy = f"remove such lines, or else {_LIST_THEM}"
        raise tally.error(code, f"{reason}, beside {listed(named, 4)}; {remedy}")


def _check_lone_labels(tally: LabelCounts, is_new: Mask) -> None:
    """In a file, a label that occurs once is often no label: a title, a total or a first word."""
    classes, counts, n_rows = tally.spellings, tally.counts, int(tally.counts.sum())
    is_lone = is_new & (counts == 1)
    codes = [code for code in np.argsort(tally.first_rows).tolist() if is_lone[code]]
    lone = [classes[code] for code in codes]
    if len(lone) >= max(8, len(classes) / 2, n_rows / 20):
        remedy = "if these are the classes, list them with --classes"
        raise tally.error(codes[0], f"{_how_many(tally, lone)}. {_why_alone(tally)}; {remedy}")
    others = [label for label, count in zip(classes, counts, strict=True) if count > 1]
    if not lone or len(others) < 2:
        return
    on_top = tally.first_rows[codes[0]] == 0 and counts[counts > 1].min() >= 3
    reason = f"the label {shown(lone[0])} is on this row only, beside {listed(others, 4)}"
    if not is_number(lone[0]) and (on_top or all(map(is_number, others))):
        raise tally.error(codes[0], f"{reason}; {_REMOVE}")
    if n_rows >= 10 * len(classes):
        tally.warn(codes[0], f"{reason}; it is a class of its own")


def _why_alone(tally: LabelCounts) -> str:
    if _are_scores(tally.spellings):
        return "They look like scores, which --target predicts"
    if tally.origin == Origin.TABLE:
        return "The column looks like an identifier; name the column of classes with --label"
    return (
        "Each line must start with its class and a blank or a tab. For one file a class use "
        "--pos and --neg; for a table, --format csv with --label and --text"
    )
