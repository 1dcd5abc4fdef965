"""An output folder, and the notes in it that let an interrupted run go on.

Under _lrcore/, plan.json says what the folder is made from, and shards/ has a receipt for each
shard. A receipt is written just before its shard appears, so a shard that is there is finished.
The jobs of `--part` share a folder, so none takes away what it has not seen to be another plan's.
"""

import hashlib
import json
import secrets
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from lrcore.core.errors import UsageError
from lrcore.core.wording import listed
from lrcore.formats.corpus import is_hidden
from lrcore.score.filtering.counts import Counts
from lrcore.storage.inputs import refuse_inputs
from lrcore.storage.place import Place, Stored
from lrcore.storage.scratch import clear_abandoned

__all__ = ["Folder", "digest", "is_unfinished"]

_NOTES = "_lrcore"
_RESULTS = ("summary.json", "report.html")
_UNREAD = ".unread"  # ends the receipt of a damaged shard that gave no file
_LOCK_SECONDS = 2  # for which another job may hold a lock only to see that it is free


def digest(value: object) -> str:
    data = value if isinstance(value, bytes) else json.dumps(value).encode()
    return hashlib.sha256(data).hexdigest()[:32]


def is_unfinished(files: Collection[str]) -> bool:
    """Say whether a folder, with these paths inside it, is the output of a run yet to end."""
    return f"{_NOTES}/plan.json" in files and f"{_NOTES}/summary.json" not in files


class Survey(NamedTuple):
    """What a folder held at one moment."""

    ours: dict[str, int]
    """The size of each shard that a run wrote."""
    notes: set[str]
    others: list[str]
    """The files that are neither."""
    plan: dict[str, Any]


@dataclass(frozen=True)
class Folder:
    """One run's hold on a folder. It travels with the tasks."""

    place: Place
    plan: Mapping[str, str]
    """What the run makes, by the names under which a refusal speaks of its parts."""
    part: str = ""
    """Ends the names of the run's lock and claim, as in "-3-of-64"."""
    token: str = field(default_factory=lambda: secrets.token_hex(8))

    def note(self, name: str) -> Place:
        return self.place / _NOTES / name

    def read(self, name: str) -> Any:
        """Return a note, or None if there is none that can be read."""
        with suppress(FileNotFoundError, ValueError), self.note(name).open() as file:
            return json.load(file)
        return None

    def write(self, name: str, value: object, indent: int | None = None) -> None:
        self.write_text(name, f"{json.dumps(value, indent=indent)}\n")

    def write_text(self, name: str, text: str) -> None:
        if self.read(f"owner{self.part}") != self.token or self.read("plan.json") != self.plan:
            raise UsageError(f"{self.place}: another run has taken over this folder")
        self._put(name, text)

    def clear(self, name: str) -> None:
        """Remove a folder of notes."""
        for file in self.note(name).files():
            file.place.remove()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out, where the storage has locks. One ends with its process."""
        with ExitStack() as stack:
            if not self.place.is_remote:
                from filelock import FileLock, Timeout

                Path(self.note("").path).mkdir(parents=True, exist_ok=True)
                try:
                    stack.enter_context(FileLock(self.note(f"lock{self.part}").path, timeout=0))
                    for name in self._rivals("lock", self.note("").entries()):
                        with FileLock(self.note(name).path, timeout=_LOCK_SECONDS):
                            pass
                except Timeout:
                    reason = "another run is writing to this folder; wait for it to end"
                    raise UsageError(f"{self.place}: {reason}") from None
            yield

    @contextmanager
    def owned(self, found: Survey, afresh: bool) -> Iterator[None]:
        """Let this run's tasks finish shards, and no others but those of its other parts.

        That stops an earlier run on an object store, and tasks that outlive their client.
        """
        self._put(owner := f"owner{self.part}", json.dumps(self.token))
        try:
            for name in (*self._rivals("owner", found.notes), *_RESULTS):
                self.note(name).remove()
            if afresh or not self._is_planned(found):
                self._reset(found)
            self._put("plan.json", f"{json.dumps(self.plan)}\n")
            self._clear_scratch()
            yield
        finally:
            with suppress(OSError):
                if self.read(owner) == self.token:
                    self.note(owner).remove()
                    self._clear_scratch()

    def finish(self, name: str, source: Stored, size: int | None, counts: Counts) -> None:
        """Write the receipt of a shard that is about to appear with this size, or not at all."""
        receipt = {"input": source[1:], "size": size, "plan": digest(self.plan)}
        self.write(
            _receipt(name) + _UNREAD * (size is None), receipt | {"counts": counts.to_json()}
        )

    def survey(self, shards: Collection[str]) -> Survey:
        """List the folder. Refuse files that no run wrote where these shards would go."""
        files = {file.place.relative_to(self.place): file for file in self.place.files()}
        notes = {name.removeprefix(f"{_NOTES}/") for name in files if name.startswith(f"{_NOTES}/")}
        # Another part may have finished a shard while the folder was being listed.
        late = (name for name in shards if name in files and _receipt(name) not in notes)
        notes |= {_receipt(name) for name in late if self.note(_receipt(name)).stored()}
        ours = {name: file.size for name, file in files.items() if _receipt(name) in notes}
        for place in (*(files[name].place for name in ours), *map(self.note, notes)):
            refuse_inputs(place)
        others = sorted(files.keys() - ours)
        if in_the_way := [name for name in others if name in shards]:
            raise UsageError(
                f"{self.place} already has {listed(in_the_way, 3)}, which no run of lrcore wrote; "
                "remove it, or choose another folder"
            )
        others = [name for name in others if not is_hidden(name)]
        return Survey(ours, notes, others, self.read("plan.json") or {})

    def finished(
        self, found: Survey, shards: Mapping[str, Stored], wanted: Collection[str]
    ) -> dict[str, Counts]:
        """Return the `wanted` shards that need no more work. Refuse a folder of other work."""
        for part, value in self.plan.items() if found.ours else ():
            if found.plan.get(part) != value:
                why = ", and --top needs the whole corpus at once" if part == "input" else ""
                raise self._refusal(f"was written with another {part}{why}")
        if gone := [name for name in found.ours if name not in shards]:
            raise self._refusal(f"was written from another input: {gone[0]} has gone")
        done = {}
        for name in (name for name in found.ours if name in wanted):
            receipt = self.read(_receipt(name)) or {}
            if receipt and tuple(receipt["input"]) not in (shards[name][1:], shards[name].undated):
                if receipt["counts"]["skipped"]:  # so it may have been repaired
                    continue
                raise self._refusal(f"was written from another input: {name} has changed")
            if receipt.get("plan", digest(self.plan)) != digest(self.plan):
                raise self._refusal("was written by jobs with other options")
            if receipt.get("size") == found.ours[name]:
                done[name] = Counts.from_json(receipt["counts"])
        return done

    def everything(self, shards: Mapping[str, Stored]) -> dict[str, Counts] | None:
        """Return the counts of all the shards, if between them the parts have been through all."""
        found = self.survey(shards)
        missing = {name: _receipt(name) + _UNREAD for name in shards if name not in found.ours}
        if not found.notes.issuperset(missing.values()):
            return None
        done = self.finished(found, shards, shards)
        for name, receipt in ((name, self.read(own)) for name, own in missing.items()):
            if receipt and tuple(receipt["input"]) == shards[name][1:]:
                done[name] = Counts.from_json(receipt["counts"])
        return done if len(done) == len(shards) else None

    def _put(self, name: str, text: str) -> None:
        with self.note(name).create() as file:
            file.write(text.encode())

    def _rivals(self, kind: str, notes: Collection[str]) -> list[str]:
        """Return the locks or the claims of runs that would write some of the same shards."""
        count = self.part.partition("-of-")[2]
        return [own for own in notes if own.startswith(kind) and own.partition("-of-")[2] != count]

    def _is_planned(self, found: Survey) -> bool:
        return found.plan.items() >= self.plan.items()

    def _reset(self, found: Survey) -> None:
        """Remove the shards of earlier runs, and then the notes that say they are ours."""
        for name in found.ours:
            (self.place / name).remove()
        for name in found.notes:
            if name.startswith(("shards/", "scores/")) or name in ("cut.json", "columns.json"):
                self.note(name).remove()

    def _clear_scratch(self) -> None:
        if not self.place.is_remote:
            for folder in {Path(file.place.path).parent for file in self.place.files()}:
                clear_abandoned(folder)

    def _refusal(self, reason: str) -> UsageError:
        remedy = "remove it" if self.part else "add --overwrite"
        return UsageError(
            f"{self.place} {reason}; choose another folder, or {remedy} to start again"
        )


def _receipt(name: str) -> str:
    return f"shards/{digest(name)}"
