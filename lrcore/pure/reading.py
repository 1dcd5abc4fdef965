"""Feature files to lists of dicts."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from lrcore.core.errors import InputError, RowError, UsageError
from lrcore.core.pickling import Pickled
from lrcore.core.types import Label, PathLike
from lrcore.data.truth import targets_of
from lrcore.targets.classes import encode_labels

__all__ = ["Dataset", "read"]

_SVMLIGHT_ENTRY = re.compile(r"([0-9]+|qid):\S+")


@dataclass(frozen=True)
class Dataset(Pickled):
    """Rows as {feature: value}, and each row's index into `classes`: 1 if positive, else 0.

    A code between the two is a soft label. Without classes, the codes are targets in any units.
    """

    rows: Sequence[Mapping[str, float]]
    codes: Sequence[float]
    classes: tuple[Label, ...] = (0, 1)

    def __post_init__(self) -> None:
        are_usable = not self.classes or all(0 <= code <= 1 for code in self.codes)
        if len(self.codes) != len(self.rows) or not are_usable:
            raise InputError("each row needs one code: 0 or 1, or a soft label between them")

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: Iterable[int]) -> "Dataset":
        """The rows with these numbers, such as one fold's training set."""
        chosen = list(rows)
        return Dataset(
            [self.rows[i] for i in chosen], [self.codes[i] for i in chosen], self.classes
        )


def read(
    *paths: PathLike,
    format: str | None = None,
    encoding: str = "utf-8",
    positive: Label | None = None,
    classes: Sequence[Label] | None = None,
    target: str | int | None = None,
    **unsupported: object,
) -> Dataset:
    """Read `pairs` or `svmlight` files, joined in order: of two classes, or with `target=1`."""
    if unsupported:
        raise UsageError(f"the pure backend has no {', '.join(unsupported)}; use the compiled one")
    if target not in (None, 1, "1"):
        raise UsageError("the pure backend reads no columns; give 1 for the first word of a line")
    if format not in (None, "pairs", "svmlight"):
        raise UsageError(f"the pure backend reads pairs and svmlight, not {format}")
    labels, rows, places = [], [], []
    for path in paths:
        svmlight = format == "svmlight" if format else _looks_like_svmlight(path, encoding)
        parse = _parse_svmlight if svmlight else _parse_pairs
        for line, (label, *fields) in _split_lines(path, encoding):
            if svmlight and label.startswith("#"):
                continue
            try:
                rows.append(parse(fields))
            except ValueError as error:
                hint = "the pure backend reads only pairs and svmlight files"
                raise InputError(f"{error}; {hint}", path, line) from None
            labels.append(label)
            places.append((path, line))
    if not rows:
        raise InputError("there are no rows", paths[0] if paths else None)
    try:
        if target is not None:
            return Dataset(rows, targets_of(labels).tolist(), ())
        codes, task = encode_labels(labels, positive=positive, classes=classes)
    except RowError as error:
        raise InputError(error.reason, *places[error.row]) from None
    if len(task.classes) > 2:
        raise UsageError(f"the pure backend fits two classes, not {len(task.classes)}")
    return Dataset(rows, codes.tolist(), task.classes)


def _split_lines(path: PathLike, encoding: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the number and the fields of each line that is not blank."""
    try:
        with open(path, encoding=encoding, errors="surrogateescape", newline="\n") as file:
            for number, line in enumerate(file, start=1):
                line.encode()  # Fails on the escapes that stand for undecodable bytes.
                # A bare split() would also cut a word at a no-break space.
                pieces = line.strip("\ufeff\r\n").replace("\t", " ").split(" ")
                if fields := list(filter(None, pieces)):
                    yield number, fields
    except UnicodeEncodeError:
        message = f"not {encoding} text; name the file's encoding with --encoding"
        raise InputError(message, path, number) from None
    except OSError as error:
        raise InputError(error.strerror or str(error), path) from None
    except (LookupError, UnicodeError) as error:
        raise InputError(f"{error}; check --encoding", path) from None


def _looks_like_svmlight(path: PathLike, encoding: str) -> bool:
    """Whether most of the first rows that have features begin them with `id:value`."""
    lines = (fields for _, fields in _split_lines(path, encoding) if fields[0][0] != "#")
    firsts = [fields[1] for fields in islice(lines, 100) if len(fields) > 1]
    return 2 * sum(bool(_SVMLIGHT_ENTRY.fullmatch(first)) for first in firsts) >= len(firsts)


def _parse_pairs(fields: list[str]) -> dict[str, float]:
    if len(fields) % 2:
        raise ValueError(f'"{fields[-1]}" has no count')
    return _add_up(fields[::2], fields[1::2])


def _parse_svmlight(fields: list[str]) -> dict[str, float]:
    names, values = [], []
    for field in fields:
        entry, comment, _ = field.partition("#")
        name, colon, value = entry.partition(":")
        if colon and name.isascii() and name.isdigit():
            names.append(name.lstrip("0") or "0")
            values.append(value)
        elif entry and name != "qid":
            raise ValueError(f'"{field}" is not id:value')
        if comment:
            break
    return _add_up(names, values)


def _add_up(names: list[str], values: list[str]) -> dict[str, float]:
    """One row, in which the values of a repeated name add up."""
    row: dict[str, float] = {}
    for name, value in zip(names, map(float, values), strict=True):
        row[name] = row.get(name, 0.0) + value
    if not all(map(math.isfinite, row.values())):
        raise ValueError("a value is not a finite number")
    return row
