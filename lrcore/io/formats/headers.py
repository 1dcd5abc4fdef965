"""Which of a table's columns hold the text and the label."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from lrcore.core.errors import InputError
from lrcore.core.labels import is_number, label_key, listed, shown
from lrcore.io.formats.base import Chosen, Job, LabelColumns, Reader, Request

__all__ = ["Sample", "name_key", "name_test"]

TEXT_NAMES = (
    "text", "review", "sentence", "comment", "message", "body", "content", "tweet", "document",
    "phrase", "utterance", "question", "feedback", "description", "sms",
)  # fmt: skip
LABEL_NAMES = ("label", "class", "sentiment", "target", "category", "polarity", "intent", "y")


def name_key(name: str) -> str:
    """Return a column's name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold()) or name.strip()


def _listed_columns(label: LabelColumns) -> list[str | int]:
    if isinstance(label, str):
        return [name.strip() for name in label.split(",")]
    return [] if label is None else [label] if isinstance(label, int) else list(label)


def name_test(request: Request) -> Callable[[str], bool]:
    """Return a test for the cells that mark a row as the header."""
    asked = [request.text, request.weight, *request.keep, *request.trained_on.values()]
    for label in (request.label, request.trained_on.get("label")):
        asked += [label, *_listed_columns(label)]
    keys = {name_key(name) for name in asked if isinstance(name, str) and not name.isdecimal()}
    keys |= {*TEXT_NAMES, *LABEL_NAMES, "id"} - {"y", ""}
    return lambda cell: len(cell) < 200 and name_key(cell) in keys


@dataclass(frozen=True)
class Sample:
    """The names of a table's columns, and the first values of each that are not blank."""

    path: str
    names: Sequence[str]
    values: Sequence[Sequence[str]]
    has_header: bool = True

    def choose(self, request: Request) -> Chosen:
        """Find the columns that the request names, and any that it leaves to be obvious."""
        asked: dict[str, Any] = {
            "text": request.text,
            "label": request.label,
            "weight": request.weight,
        }
        for role, name in request.trained_on.items():
            wanted = asked[role] is None and (role == "text" or request.labelled)
            if wanted and self.has_header and all(map(self._has, self._several(name))):
                asked[role] = name
        text, weight = (
            None if asked[role] is None else self._named(asked[role], role)
            for role in ("text", "weight")
        )
        labels = [self._named(name, "label") for name in self._several(asked["label"])]
        if text in labels:
            raise InputError("--text and --label name the same column", self.path)
        free = [index for index in range(len(self.names)) if index not in (text, *labels, weight)]
        if text is None:
            not_labels = [index for index in free if name_key(self.names[index]) not in LABEL_NAMES]
            words = [index for index in not_labels if not self._is_numeric(index)]
            text = self._only(self._by_name(words, TEXT_NAMES) or self._wordiest(words), "text")
            free.remove(text)
        if not labels and request.labelled:
            whole = [index for index in free if not self._has_fractions(index)]
            labels = [
                self._only(self._by_name(free, LABEL_NAMES) or self._few_valued(whole), "label")
            ]
        keep = [self._named(name, "keep") for name in request.keep]
        return Chosen(text, {index: self.names[index] for index in labels}, weight, keep)

    def _has(self, name: str | int) -> bool:
        return name_key(str(name)) in map(name_key, self.names)

    def _several(self, label: LabelColumns) -> list[str | int]:
        """A name with commas is a list of columns, unless a column has just that name."""
        return [label] if isinstance(label, str) and label in self.names else _listed_columns(label)

    def reader(
        self,
        kind: str,
        request: Request,
        chosen: Chosen,
        jobs: Iterator[Job],
        suffix: str,
        header: bytes = b"",
    ) -> Reader:
        """Return the table's Reader, which states the chosen columns."""
        names = {"text": self.names[chosen.text]}
        if chosen.labels:
            names["label"] = ",".join(chosen.labels.values())
        if chosen.weight is not None:
            names["weight"] = self.names[chosen.weight]
        spell = shown if self.has_header else "column {}".format
        facts = [kind, *(f"{role} in {spell(name)}" for role, name in names.items())]
        asked = [role for role in ("text", "label") if getattr(request, role) is not None]
        columns = {role: names[role] for role in asked if self.has_header}
        return Reader(
            ", ".join(facts), "text", "label" in names, jobs, header, suffix, columns, True
        )

    def _named(self, name: str | int, option: str) -> int:
        spelt = str(name)
        found = [index for index, each in enumerate(self.names) if each == spelt] or [
            index for index, each in enumerate(self.names) if name_key(each) == name_key(spelt)
        ]
        is_position = spelt.isdecimal() and 1 <= int(spelt) <= len(self.names)
        if is_position and (isinstance(name, int) or not found):
            return int(spelt) - 1
        if len(found) != 1:
            problem = "several columns are named" if found else "there is no column"
            raise InputError(f"--{option}: {problem} {shown(name)}; {self._columns()}", self.path)
        return found[0]

    def _only(self, candidates: list[int], option: str) -> int:
        if len(candidates) != 1:
            raise InputError(
                f"cannot tell which column holds the {option}; give its name or number with "
                f"--{option}; {self._columns()}",
                self.path,
            )
        return candidates[0]

    def _columns(self) -> str:
        if self.has_header:
            return f"the columns are {listed(self.names, 40)}"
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
            index: sum(map(_count_words, self.values[index])) / len(self.values[index])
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


def _count_words(text: str) -> int:
    return len(re.findall(r"[\u0e00-\u0eff\u3000-\u9fff]|(?<!\S)[^\w\s]*[^\W\d]", text[:500]))
