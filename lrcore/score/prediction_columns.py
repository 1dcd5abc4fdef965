"""The columns of a file of predictions: what the writer names them, and the reader finds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from lrcore.core.cached import cached_property
from lrcore.core.errors import UsageError
from lrcore.core.wording import shown

__all__ = ["OWN_NAMES", "PredictionColumns"]

OWN_NAMES = ("truth", "predicted", "probability", "margin")
_CLASS_MARKS = ("p_", "margin_")


@dataclass(frozen=True)
class PredictionColumns:
    """Any kept columns, perhaps the truth, the prediction, and its scores."""

    keep: Sequence[str] = ()
    truth: bool = True
    classes: Sequence[str] = ()
    """The names of the classes, if each has a score."""
    margins: bool = False
    top: int | None = None
    """How many pairs of a label and its score each row has, if it is not just the prediction."""
    prefix: str | None = None
    """What starts the names of the new columns. None is nothing, unless a kept name is taken."""
    is_number: bool = False
    """Whether the prediction is a number, which has no score."""

    @classmethod
    def named(cls, names: Sequence[str]) -> "PredictionColumns | None":
        """Return the columns that have this header, whatever its case, if any do."""
        wanted = list(map(str.casefold, names))
        # Kept columns come first and can have any name, so the last match is ours.
        for place in reversed(range(len(names))):
            if wanted[place].endswith("predicted"):
                for columns in cls._around(names, place):
                    if list(map(str.casefold, columns.names)) == wanted:
                        return columns
        return None

    @classmethod
    def _around(cls, names: Sequence[str], place: int) -> Iterator["PredictionColumns"]:
        """Yield all that the columns could be, if the prediction has this place."""
        prefix = names[place][: -len("predicted")]
        if prefix in _CLASS_MARKS:
            return
        truth = place > 0 and names[place - 1].casefold() == f"{prefix}truth".casefold()
        after = [name.removeprefix(prefix) for name in names[place + 1 :]]
        for margins in (True, False):
            plain = cls(names[: place - truth], truth, margins=margins, prefix=prefix)
            yield replace(plain, is_number=True)
            yield replace(plain, top=(len(after) + 1) // 2)
            if len(after) > 1:
                yield replace(plain, classes=[n.removeprefix(_CLASS_MARKS[margins]) for n in after])
                yield replace(plain, classes=after)

    @cached_property
    def own_names(self) -> list[str]:
        """The names of the columns that are not kept from the input."""
        names, score = ["truth"] * self.truth + ["predicted"], OWN_NAMES[2 + self.margins]
        if self.classes:
            is_marked = self.margins or bool({*self.classes} & {*OWN_NAMES, *self.keep})
            names += [_CLASS_MARKS[self.margins] * is_marked + name for name in self.classes]
        elif not self.is_number:
            ranks = range(2, (self.top or 1) + 1)
            names += [score, *(f"{name}_{rank}" for rank in ranks for name in ("predicted", score))]
        prefix = self.prefix or ""
        while self.prefix is None and {prefix + name for name in names} & {*self.keep}:
            prefix += "new_"
        return [prefix + name for name in names]

    @property
    def names(self) -> list[str]:
        return [*self.keep, *self.own_names]

    def require_distinct(self) -> None:
        for name in self.keep:
            if self.names.count(name) > 1:
                remedy = "; choose another --prefix" if name in self.own_names else ""
                raise UsageError(
                    f"--keep {shown(name)} would give two columns of that name{remedy}"
                )
