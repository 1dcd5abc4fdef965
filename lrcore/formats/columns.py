"""Which of a table's columns hold the text, the label and the rest that is asked for."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from lrcore.core.cells import KINDS
from lrcore.core.errors import InputError
from lrcore.core.notes import note
from lrcore.core.values import is_number, label_key, name_key
from lrcore.core.wording import listed, shown
from lrcore.formats.base import ColumnNames, Columns, Request

__all__ = ["Chosen", "Sample", "asked_names", "count_words", "name_test", "note_unused"]

_KEPT = ("keep", "group", "time", "where")
_TEXT_NAMES = (
    "text", "review", "sentence", "comment", "message", "body", "content", "tweet", "document",
    "phrase", "utterance", "question", "feedback", "description", "sms",
)  # fmt: skip
_IDENTIFIER = re.compile(r"(?i:(^|[\W_])(id|uid|uuid|guid))\s*$|[a-z]I[dD]$")
_LABEL_NAMES = ("label", "class", "sentiment", "target", "category", "polarity", "intent", "y")
_TARGET_NAMES = ("target", "score", "rating", "stars", "grade", "label", "y")


def _listed_columns(columns: Columns) -> list[str | int]:
    if isinstance(columns, str):
        return [name.strip() for name in columns.split(",") if name.strip()]
    return [] if columns is None else [columns] if isinstance(columns, int) else list(columns)


def asked_names(request: Request) -> list[str]:
    """Return everything that the request may mean as the name of a column."""
    asked: list[Any] = [request.weight, *request.keep, *request.fields]
    for role in (*KINDS, "label"):
        known = (names.get(role) for names in (request.trained_on, *request.others))
        for columns in (getattr(request, role), *known):
            for each in [columns] if isinstance(columns, str) else _listed_columns(columns):
                asked += [each, *_listed_columns(each)]
    return [name for name in asked if isinstance(name, str) and not name.isdecimal()]


def name_test(request: Request) -> Callable[[str], bool]:
    """Return a test for the cells that mark a row as the header."""
    keys = {*map(name_key, asked_names(request))} | {*_TEXT_NAMES, *_LABEL_NAMES, "id"} - {"y"}
    keys |= {*_TARGET_NAMES} - {"y"} if request.is_number else set()
    return lambda cell: 0 < len(cell) < 200 and name_key(cell) in keys


class Chosen(NamedTuple):
    """The columns of a table that a Request comes to, by index from 0."""

    texts: list[int]
    categories: list[int]
    numbers: list[int]
    labels: list[int]
    """One column, or none, or several of 0 and 1."""
    weights: list[int]
    keep: list[int]

    @property
    def cells(self) -> list[int]:
        """The columns that give a row its features."""
        return [*self.texts, *self.categories, *self.numbers]

    def names(self, names: Sequence[str]) -> ColumnNames:
        """Return the name of a lone text, or else a list of names for each kind of column."""
        if len(self.cells) == len(self.texts) == 1:
            return {"text": names[self.texts[0]]}
        return {
            kind: [names[index] for index in own] for kind, own in zip(KINDS, self, strict=False)
        }

    def indices(self) -> tuple[list[int], list[int]]:
        """Return all the columns to read, and those that every row needs."""
        needed = {*self.cells, *self.labels, *self.weights}
        return sorted({*needed, *self.keep}), sorted(needed)


def note_unused(names: Sequence[str]) -> None:
    if names:
        remedy = "to learn from more columns, name them with --text, --category and --number"
        note(f"not used: {listed(names, 20)}; {remedy}")


@dataclass(frozen=True)
class Sample:
    """The names of a table's columns, and the first plain values of each that are not blank."""

    path: str | None
    names: Sequence[str]
    values: Sequence[Sequence[str]]
    has_header: bool = True
    lists: Sequence[int] = ()
    """The columns that hold lists."""
    unseen: Sequence[int] = ()
    """Fields that are to be kept, but that the first JSON records do not have."""
    needs_prose: bool = False
    """Whether the text may be missing, so that a column of single words must not stand in."""
    inner: Sequence[str] = ()
    """The dotted paths of some fields that lie inside objects."""

    @classmethod
    def of_names(cls, names: Sequence[object]) -> "Sample":
        return cls(None, list(map(str, names)), [[] for _ in names])

    def choose(self, request: Request) -> Chosen:
        """Find the columns that the request names, and any that it leaves to be obvious."""
        asked: dict[str, Any] = {role: getattr(request, role) for role in (*KINDS, "label")}
        known = request.trained_on
        if request.is_for_table:
            asked |= self._model_columns(request)
        for role in ("text", "label")[: 1 + request.labelled]:
            names = self._several(known.get(role)) if asked[role] is None else []
            is_here = names and self.has_header and all(map(self._has, names))
            if is_here and not (role == "text" and self._has_other_use(names[0], request)):
                asked[role] = names
        option = request.label_option
        asked[option] = asked.pop("label")
        found = {
            role: [*dict.fromkeys(self._named(name, role) for name in self._several(columns))]
            for role, columns in asked.items()
        }
        for kind in KINDS:
            if set(found[kind]) & set(found[option]):
                raise InputError(f"--{kind} and --{option} name the same column", self.path)
        texts, categories, numbers, labels = (found[role] for role in (*KINDS, option))
        if request.is_number and labels[1:]:
            raise InputError("--target takes one column; train a model for each", self.path)
        weights = [] if request.weight is None else [self._named(request.weight, "weight")]
        taken = {*texts, *categories, *numbers, *labels, *weights, *self.unseen}
        options = {request.group: "group", request.time: "time"}
        keep = [self._named(name, options.get(name, "keep")) for name in request.keep]
        free = [index for index in range(len(self.names)) if index not in taken]
        if not (texts or request.needs_text):
            texts = self._by_name(self._of_words(free), _TEXT_NAMES)[:1]
        elif not (texts or categories or numbers) and self.has_header and known.get("text"):
            texts = [self._stand_in(known, free)]
        elif not (texts or categories or numbers):
            texts = [self._only(self._text_candidates(free), "text")]
        elif asked["text"] is None and (prose := self._prose(free)):
            texts = [self._only(self._text_candidates(prose), "text")]
        if not labels and request.labelled:
            others = {*texts, *(i for i, n in zip(keep, request.keep, strict=True) if n in options)}
            obvious = self._obvious_target if request.is_number else self._obvious_label
            labels = [obvious([index for index in free if index not in others])]
        return Chosen(texts, categories, numbers, labels, weights, keep)

    def field(self, name: str) -> int | None:
        """Return the column of a field that a rule names, if there is one."""
        return self._named(name, "where") if name_key(name) in map(name_key, self.names) else None

    def expecting(self, known: ColumnNames) -> "Sample":
        """Add the text column of the other shards if none here is one, so that its rows are bad."""
        text, columns = known["text"], self._not_passed(known, range(len(self.names)))
        if self._has(text) or self._text_candidates(columns):
            return self
        return replace(self, names=[*self.names, text], values=[*self.values, []])

    def unused(self, chosen: Chosen) -> list[str]:
        """Return the names of the columns that are not read, if they have names."""
        used = chosen.indices()[0]
        return [name for index, name in enumerate(self.names) if name and index not in used]

    def _model_columns(self, request: Request) -> dict[str, Any]:
        """Return the columns of a model that reads several. Its texts may have other names here."""
        asked = {kind: request.trained_on[kind] for kind in KINDS}
        if request.text is not None:
            if len(set(self._several(request.text))) != len(asked["text"]):
                reason = (
                    f"--text must name as many columns as the model reads: {len(asked['text'])}"
                )
                raise InputError(reason, self.path)
            del asked["text"]
        for name in (name for names in asked.values() for name in names):
            if not self._has(name) and not name.isdecimal():
                reason = f"the model's column {shown(name)} is missing; {self._columns()}"
                raise InputError(reason, self.path)
        return asked

    def _stand_in(self, known: ColumnNames, free: list[int]) -> int:
        """In place of a missing text, take only what is surely text, or all that there is."""
        others = [index for index in free if name_key(self.names[index]) not in _LABEL_NAMES]
        found = self._text_candidates(self._not_passed(known, free))
        is_sure = self._by_name(found, _TEXT_NAMES) or self._with_over(2, found)
        if is_sure or (found and not others[1:]):
            return self._only(found, "text")
        reason = f"there is no column {shown(known['text'])}, and no other is surely the text"
        raise InputError(f"{reason}; name one with --text; {self._columns()}", self.path)

    def _not_passed(self, known: ColumnNames, columns: Iterable[int]) -> list[int]:
        return [index for index in columns if self.names[index] not in known.get("passed", ())]

    def _has_other_use(self, name: str | int, request: Request) -> bool:
        """Whether the name of a model's text is here that of the labels, or of mere numbers."""
        index, words = self._named(name, "text"), self._of_words(range(len(self.names)))
        labels = [self._named(own, request.label_option) for own in self._several(request.label)]
        return index in labels or (
            self._is_numeric(index) and bool(self._by_name(words, _TEXT_NAMES))
        )

    def _of_words(self, columns: Iterable[int]) -> list[int]:
        """Return the columns that are not of numbers, nor named as labels or identifiers are."""
        return [
            index
            for index in columns
            if name_key(self.names[index]) not in _LABEL_NAMES
            and not _IDENTIFIER.search(self.names[index])
            and not self._is_numeric(index)
        ]

    def _with_over(self, n_words: int, columns: list[int]) -> list[int]:
        totals = {index: sum(map(count_words, self.values[index])) for index in columns}
        return [index for index in columns if totals[index] > n_words * len(self.values[index])]

    def _prose(self, columns: list[int]) -> list[int]:
        """Return the columns that are surely text, by their names or by their many words."""
        words = self._of_words(columns)
        return self._by_name(words, _TEXT_NAMES) or self._with_over(3, words)

    def _text_candidates(self, columns: Iterable[int]) -> list[int]:
        words = self._of_words(columns)
        unnamed = self._with_over(1, words) if self.needs_prose else words
        return (
            self._by_name(words, _TEXT_NAMES)
            or self._wordiest(self._well_filled(unnamed))
            or self._wordiest(unnamed)
        )

    def _obvious_label(self, free: list[int]) -> int:
        whole = [index for index in self._well_filled(free) if not self._has_fractions(index)]
        found = self._by_name(free, _LABEL_NAMES) or self._few_valued(whole)
        found = found or [index for index in free if index in self.lists]
        are_numbers = not found and any(map(self._has_fractions, free))
        return self._only(found, "label", ", or to predict a number, with --target" * are_numbers)

    def _obvious_target(self, free: list[int]) -> int:
        """A column of numbers that has a name, but no usual one, may be anything."""
        unnamed = [index for index in free if not self.has_header and self._is_numeric(index)]
        return self._only(self._by_name(free, _TARGET_NAMES) or unnamed, "target")

    def _well_filled(self, columns: list[int]) -> list[int]:
        """Leave out the columns that only a few rows spill into. Those seldom have a name."""
        most = max(map(len, self.values), default=0)
        return [i for i in columns if (4 if self.names[i] else 2) * len(self.values[i]) >= most]

    def _has(self, name: str | int) -> bool:
        names = (each for index, each in enumerate(self.names) if index not in self.unseen)
        return name_key(str(name)) in map(name_key, names)

    def _several(self, columns: Columns) -> list[str | int]:
        """A name with commas is a list of columns, unless a column has just that name."""
        given = [columns] if isinstance(columns, str) else _listed_columns(columns)
        lists = ([each] if each and each in self.names else _listed_columns(each) for each in given)
        return [name for names in lists for name in names]

    def _named(self, name: str | int, option: str) -> int:
        spelt = str(name)
        found = [index for index, each in enumerate(self.names) if each == spelt] or [
            index for index, each in enumerate(self.names) if name_key(each) == name_key(spelt)
        ]
        found = [index for index in found if option in _KEPT or index not in self.unseen]
        is_position = spelt.isdecimal() and 1 <= int(spelt) <= len(self.names)
        if is_position and (isinstance(name, int) or not found):
            return int(spelt) - 1
        if len(found) != 1:
            problem = "several columns are named" if found else "there is no column"
            raise InputError(f"--{option}: {problem} {shown(name)}; {self._columns()}", self.path)
        return found[0]

    def _only(self, candidates: list[int], option: str, otherwise: str = "") -> int:
        if len(candidates) != 1:
            raise InputError(
                f"cannot tell which column holds the {option}; give its name or number with "
                f"--{option}{otherwise}; {self._columns()}",
                self.path,
            )
        return candidates[0]

    def _columns(self) -> str:
        if self.has_header:
            names = [name for index, name in enumerate(self.names) if index not in self.unseen]
            return f"the columns are {listed(names, 40)}"
        firsts = [values[0] if values else "" for values in self.values]
        return f"there is no header, and the columns, from 1, start with {listed(firsts, 40)}"

    def _by_name(self, columns: list[int], names: Sequence[str]) -> list[int]:
        """Prefer the plainest name, then the other usual ones, then one like `review_text`."""
        keys = {index: name_key(self.names[index]) for index in columns}
        usual = {*names, *(f"{name}s" for name in names)}
        ending = re.compile(rf"([\W_]{names[0]}|{names[0].title()}|{names[0].upper()})\s*$")
        return (
            [index for index in columns if keys[index] == names[0]]
            or [index for index in columns if keys[index] in usual]
            or [index for index in columns if ending.search(self.names[index])]
        )

    def _is_numeric(self, column: int) -> bool:
        return bool(self.values[column]) and all(map(is_number, self.values[column]))

    def _has_fractions(self, column: int) -> bool:
        return self._is_numeric(column) and any(
            re.search(r"\.\d*[1-9]", value) for value in self.values[column]
        )

    def _wordiest(self, columns: list[int]) -> list[int]:
        """Return the columns with about the most words. Unspaced scripts count by character."""
        words = {
            index: sum(map(count_words, self.values[index])) / len(self.values[index])
            for index in columns
            if self.values[index]
        }
        most = max(words.values(), default=0)
        found = [index for index, count in words.items() if 2 * count > most]
        return [index for index in found if index not in self._few_valued(found)] or found

    def _few_valued(self, columns: list[int]) -> list[int]:
        """Return the columns that could be classes. One of a single value is the last resort."""
        counts = {index: len(set(map(label_key, self.values[index]))) for index in columns}
        few = [i for i in columns if 0 < counts[i] <= max(2, len(self.values[i]) // 2)]
        return [index for index in few if counts[index] > 1] or few


def count_words(text: str) -> int:
    return len(re.findall(r"[\u0e00-\u0eff\u3000-\u9fff]|(?<!\S)[^\w\s]*[^\W\d]", text[:500]))
