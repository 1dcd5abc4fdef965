"""What became of an input's rows: each is read, is blank, or is passed over for a stated reason."""

from lrcore.core.notes import note
from lrcore.core.wording import shown

__all__ = ["Account"]


class Account:
    """Gathers what the user must be told of one input, so that each kind of thing is said once."""

    def __init__(self, name: str):
        self._name = name
        self._entries: dict[tuple[str, bool], tuple[int, str]] = {}

    def pass_over(self, what: str, count: int, first: str) -> None:
        """Count rows that are not read as data. `first` says where the first of them is."""
        self.remark(f"passed over {what}", count, first)

    def pass_over_named(self, what: str, names: list[str]) -> None:
        if names:
            self.pass_over(what, len(names), f"named {shown(names[0])}")

    def remark(self, what: str, count: int, first: str, is_doubtful: bool = False) -> None:
        """Count rows of which `what` holds. It has {n} for their number and {s} for a plural."""
        if count:
            before, first = self._entries.get((what, is_doubtful), (0, first))
            self._entries[what, is_doubtful] = before + count, first

    def report(self) -> None:
        """Tell what has not yet been told: as a warning if doubtful, and otherwise as a note."""
        entries, self._entries = self._entries, {}
        for (what, is_doubtful), (count, first) in entries.items():
            counted = what.replace("{n}", f"{count:,}", 1).replace("{s}", "s" * (count > 1), 1)
            note(f"{self._name}: {counted}{', first' * (count > 1)} {first}", is_doubtful)
