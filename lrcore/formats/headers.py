"""Which of a table's rows is its header, and which columns hold the text and the label."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, NamedTuple

from lrcore.core.errors import InputError
from lrcore.core.notes import note
from lrcore.core.values import is_number, label_key, name_key
from lrcore.core.wording import listed, shown
from lrcore.formats.base import KINDS, ColumnNames, Columns, Request

__all__ = [
    "Chosen",
    "ColumnProfiles",
    "Heading",
    "Row",
    "Sample",
    "asked_names",
    "find_heading",
    "name_test",
    "note_unused",
]

_MOST_TITLES = 30
_KEPT = ("keep", "group", "time")
TEXT_NAMES = (
    "text", "review", "sentence", "comment", "message", "body", "content", "tweet", "document",
    "phrase", "utterance", "question", "feedback", "description", "sms",
)  # fmt: skip
LABEL_NAMES = ("label", "class", "sentiment", "target", "category", "polarity", "intent", "y")


def _listed_columns(columns: Columns) -> list[str | int]:
    if isinstance(columns, str):
        return [name.strip() for name in columns.split(",") if name.strip()]
    return [] if columns is None else [columns] if isinstance(columns, int) else list(columns)


def asked_names(request: Request) -> list[str]:
    """Return everything that the request may mean as the name of a column."""
    asked: list[Any] = [request.weight, *request.keep]
    for role in (*KINDS, "label"):
        for columns in (getattr(request, role), request.trained_on.get(role)):
            for each in [columns] if isinstance(columns, str) else _listed_columns(columns):
                asked += [each, *_listed_columns(each)]
    return [name for name in asked if isinstance(name, str) and not name.isdecimal()]


def name_test(request: Request) -> Callable[[str], bool]:
    """Return a test for the cells that mark a row as the header."""
    keys = {*map(name_key, asked_names(request))} | {*TEXT_NAMES, *LABEL_NAMES, "id"} - {"y"}
    return lambda cell: 0 < len(cell) < 200 and name_key(cell) in keys


class Row(NamedTuple):
    """One of the first rows that are not blank."""

    record: bytes
    line: int
    cells: list[str]

    @property
    def n_filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


class Heading(NamedTuple):
    """What the first rows of a table are."""

    titles: list[Row]
    header: Row | None
    rows: list[Row]
    """The data. In a file that was sorted or joined, some of it stands above the header."""
    names: list[str]
    """The header's cells, or else "1", "2" and so on."""
    n_known: int
    """How many of the header's cells are names that were looked for."""

    @property
    def regularity(self) -> float:
        """The share of `rows` that have a cell for each name."""
        widths = [len(row.cells) for row in self.rows]
        return widths.count(len(self.names)) / len(widths) if widths else 1.0

    def sample(self, path: str) -> "Sample":
        return Sample(path, self.names, _by_column(self.rows, len(self.names)), bool(self.header))


def _by_column(rows: Sequence[Row], width: int) -> list[list[str]]:
    columns: list[list[str]] = [[] for _ in range(width)]
    for row in rows:
        for column, cell in zip(columns, row.cells, strict=False):
            if cell.strip():
                column.append(cell)
    return columns


def find_heading(rows: list[Row], is_known: Callable[[str], bool]) -> Heading:
    """Find the header among the first rows, and tell titles above it from data."""
    titles = [row for row in rows[:1] if re.fullmatch(rb'"?sep=.*', row.record)]  # Excel's own
    rows = rows[len(titles) :]
    place = _known_header(rows, is_known)
    place = _other_header(rows) if place is None else place
    if place is None:
        return Heading(titles, None, rows, [str(n + 1) for n in range(_usual_width(rows))], 0)
    names, data = [cell.strip() for cell in rows[place].cells], rows[:place] + rows[place + 1 :]
    n_titles = 0
    while n_titles < place and not _is_data(data, n_titles, len(names)):
        n_titles += 1
        if n_titles >= _MOST_TITLES:
            n_titles = 0
            break
    titles += data[:n_titles]
    return Heading(titles, rows[place], data[n_titles:], names, sum(map(is_known, names)))


def _is_data(rows: list[Row], index: int, width: int) -> bool:
    row, others = rows[index], rows[:index] + rows[index + 1 :]
    if row.n_filled < 2 or any(cell.strip() for cell in row.cells[width:]):
        return False
    full = [other for other in others if other.n_filled > 1 and len(other.cells) >= len(row.cells)]
    return ColumnProfiles(_by_column(full, width))(row.cells)


class ColumnProfiles:
    """Tells whether a row could be one of a table's, by its classes, numbers and dates."""

    def __init__(self, columns: Sequence[Sequence[str]]):
        self._columns = []
        self._is_regular = []
        self.can_tell = False
        """Whether any column has numbers, dates or a few classes to tell a row by."""
        for values in columns:
            short = [value for value in values if len(value) <= 40]
            keys = set(map(label_key, short))
            # A number may be new to a column of classes, but it is about as long as the others.
            digits = re.compile(r"\d" if 2 * len(keys) <= len(values) else r"\d+")
            shapes = {digits.sub("0", value.strip()) for value in short if digits.search(value)}
            is_numeric = len(values) > 1 and all(map(is_number, values))
            self._columns.append((keys, digits, shapes, is_numeric))
            self.can_tell |= 0 < 2 * min(len(keys), len(shapes) or len(keys)) <= len(short)
            kinds = {digits.sub("0", value) for value in short}
            is_few = len(short) == len(values) and 0 < len(kinds) <= max(2, len(values) // 4)
            self._is_regular.append(is_few and all(_count_words(kind) < 2 for kind in kinds))

    def __call__(self, cells: Sequence[str]) -> bool:
        """Whether any cell is like those of its column, and none is out of place among numbers."""
        numbers = (cell for cell, own in zip(cells, self._columns, strict=False) if own[-1])
        return all(is_number(cell) for cell in numbers if cell.strip()) and any(self._alike(cells))

    def fits_throughout(self, cells: Sequence[str], known: Sequence[str]) -> bool:
        """Whether the cells are usual, or those of the row `known`, in each column of few kinds."""
        columns = zip_longest(self._is_regular, cells, self._alike(cells), known)
        fits = [alike or cell == other for must, cell, alike, other in columns if must and cell]
        return bool(fits) and all(fits)

    def _alike(self, cells: Sequence[str]) -> Iterator[bool]:
        for cell, (keys, digits, shapes, _) in zip(cells, self._columns, strict=False):
            is_short = len(cell) <= 40
            yield is_short and (label_key(cell) in keys or digits.sub("0", cell.strip()) in shapes)


def _usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(len(row.cells) for row in rows)
    return max(widths, key=lambda width: (widths[width], width > 1), default=1)


def _known_header(rows: list[Row], is_known: Callable[[str], bool]) -> int | None:
    """Return the place of the row with the most known names, below any titles."""
    best, most = None, 0
    full = _usual_width(rows) > 1
    below_data = False
    for place, row in enumerate(rows):
        known = [index for index, cell in enumerate(row.cells) if is_known(cell)]
        # A label such as "question" is a known name too, but it comes again further down.
        count = sum(not _recurs(row, index, rows) for index in known)
        is_title = full and row.n_filled < 2 and len(rows) > place + 1
        if count > max(most, below_data) and not is_title:
            best, most = place, count
        below_data |= not is_title
    return best


def _recurs(row: Row, index: int, rows: list[Row]) -> bool:
    cell = row.cells[index : index + 1]
    return any(
        other.cells[index : index + 1] == cell and other.cells != row.cells for other in rows
    )


def _other_header(rows: list[Row]) -> int | None:
    """Return the place of the first full row, if it is made of names unlike the values below."""
    width = _usual_width(rows)
    full = [place for place, row in enumerate(rows) if len(row.cells) == width and row.n_filled > 1]
    if len(full) < 2 or full[0] >= _MOST_TITLES:
        return None
    first, *below = (rows[place].cells for place in full)
    if len(set(first)) < 2 or any(len(cell) > 60 or is_number(cell) for cell in first):
        return None
    if any(cell.strip() and _recurs(rows[full[0]], i, rows) for i, cell in enumerate(first)):
        return None
    columns = ([row[index] for row in below if row[index].strip()] for index in range(width))
    return full[0] if any(map(_stands_out, first, columns)) else None


def _stands_out(name: str, values: list[str]) -> bool:
    """Whether the values are all numbers, or a few classes, and the name is not one of them."""
    if not name.strip() or not values:
        return False
    allowed = (len(values) + 40) // 50  # a few odd values do not change a column's kind
    if sum(not is_number(value) for value in values) <= allowed:
        return True
    counts = Counter(map(label_key, values))
    common = sum(count == 1 for count in counts.values()) <= allowed
    return common and label_key(name) not in counts and max(map(len, values)) <= 30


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
            if names and self.has_header and all(map(self._has, names)):
                asked[role] = names
        found = {
            role: [*dict.fromkeys(self._named(name, role) for name in self._several(columns))]
            for role, columns in asked.items()
        }
        for kind in KINDS:
            if set(found[kind]) & set(found["label"]):
                raise InputError(f"--{kind} and --label name the same column", self.path)
        texts, categories, numbers, labels = found.values()
        weights = [] if request.weight is None else [self._named(request.weight, "weight")]
        taken = {*texts, *categories, *numbers, *labels, *weights, *self.unseen}
        options = {request.group: "group", request.time: "time"}
        keep = [self._named(name, options.get(name, "keep")) for name in request.keep]
        free = [index for index in range(len(self.names)) if index not in taken]
        if not (texts or categories or numbers):
            texts = [self._obvious_text(free)]
        elif asked["text"] is None and (prose := self._prose(free)):
            texts = [self._obvious_text(prose)]
        if not labels and request.labelled:
            others = {*texts, *(i for i, n in zip(keep, request.keep, strict=True) if n in options)}
            labels = [self._obvious_label([index for index in free if index not in others])]
        return Chosen(texts, categories, numbers, labels, weights, keep)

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

    def _prose(self, columns: list[int]) -> list[int]:
        """Return the columns that are surely text, by their names or by their many words."""
        words = [i for i in columns if name_key(self.names[i]) not in LABEL_NAMES]
        words = [index for index in words if not self._is_numeric(index)]
        long = [
            i for i in words if sum(map(_count_words, self.values[i])) > 3 * len(self.values[i])
        ]
        return self._by_name(words, TEXT_NAMES) or long

    def _obvious_text(self, free: list[int]) -> int:
        not_labels = [index for index in free if name_key(self.names[index]) not in LABEL_NAMES]
        words = [index for index in not_labels if not self._is_numeric(index)]
        found = self._by_name(words, TEXT_NAMES) or self._wordiest(self._well_filled(words))
        return self._only(found or self._wordiest(words), "text")

    def _obvious_label(self, free: list[int]) -> int:
        whole = [index for index in self._well_filled(free) if not self._has_fractions(index)]
        found = self._by_name(free, LABEL_NAMES) or self._few_valued(whole)
        return self._only(found or [index for index in free if index in self.lists], "label")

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
