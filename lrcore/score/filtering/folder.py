"""An output folder, and the notes in it that let an interrupted run go on.

Under _lrcore/, plan.json says what the folder is made from, and shards/ has a receipt for each
shard. A receipt is written just before its shard appears, so a shard that is there is finished.
"""

import hashlib
import json
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lrcore.core.errors import UsageError
from lrcore.core.notes import note
from lrcore.core.wording import listed
from lrcore.formats.corpus import is_hidden
from lrcore.score.filtering.counts import ShardCounts
from lrcore.storage.inputs import refuse_inputs
from lrcore.storage.place import Place, Stored
from lrcore.storage.scratch import clear_abandoned

__all__ = ["Folder", "digest"]

_NOTES = "_lrcore"


def digest(value: object) -> str:
    data = value if isinstance(value, bytes) else json.dumps(value).encode()
    return hashlib.sha256(data).hexdigest()[:32]


@dataclass(frozen=True)
class Folder:
    """One run's hold on a folder. It travels with the tasks."""

    place: Place
    token: str = field(default_factory=lambda: secrets.token_hex(8))

    def note(self, name: str) -> Place:
        return self.place / _NOTES / name

    def read(self, name: str) -> Any:
        """Return a note, or None if there is none that can be read."""
        with suppress(FileNotFoundError, ValueError), self.note(name).open() as file:
            return json.load(file)
        return None

    def write(self, name: str, value: object, indent: int | None = None) -> None:
        if name != "owner":
            self._require_owned()
        with self.note(name).create() as file:
            file.write(f"{json.dumps(value, indent=indent)}\n".encode())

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
                    stack.enter_context(FileLock(self.note("lock").path, timeout=0))
                except Timeout:
                    reason = "another run is writing to this folder; wait for it to end"
                    raise UsageError(f"{self.place}: {reason}") from None
            yield

    @contextmanager
    def owned(self) -> Iterator[None]:
        """Let this run's tasks finish shards, and no others.

        That stops an earlier run on an object store, and tasks that outlive their client.
        """
        self.write("owner", self.token)
        try:
            self.note("summary.json").remove()
            self._clear_scratch()
            yield
        finally:
            with suppress(OSError):
                if self.read("owner") == self.token:
                    self.note("owner").remove()
                    self._clear_scratch()

    def _require_owned(self) -> None:
        if self.read("owner") != self.token:
            raise UsageError(f"{self.place}: another run has taken over this folder")

    def finish(self, name: str, source: Stored, size: int, counts: ShardCounts) -> None:
        """Write the receipt of a shard that is about to appear with this size."""
        self.write(_receipt(name), {"input": source[1:], "size": size, "counts": counts.to_json()})

    def ours(self, shards: Mapping[str, Stored]) -> dict[str, int]:
        """Return the size of each shard that a run wrote here. Refuse other files in the way."""
        files = {file.place.relative_to(self.place): file for file in self.place.files()}
        planned = (self.read("plan.json") or {"shards": []})["shards"]
        ours = [name for name in planned if {name, f"{_NOTES}/{_receipt(name)}"} <= files.keys()]
        for name in (*ours, *(name for name in files if name.startswith(f"{_NOTES}/"))):
            refuse_inputs(files[name].place)
        others = sorted(files.keys() - ours)
        if in_the_way := [name for name in others if name in shards]:
            raise UsageError(
                f"{self.place} already has {listed(in_the_way, 3)}, which no run of filter wrote; "
                "remove it, or choose another folder"
            )
        if others := [name for name in others if not is_hidden(name)]:
            note(f"{self.place} also holds {listed(others, 3)}, which will stay", is_warning=True)
        return {name: files[name].size for name in ours}

    def finished(
        self, plan: Mapping[str, str], shards: Mapping[str, Stored], ours: Mapping[str, int]
    ) -> dict[str, ShardCounts]:
        """Return those of `ours` that need no more work. Refuse a folder that other work made."""
        if not ours:
            return {}
        earlier = self.read("plan.json")
        for part, value in plan.items():
            if earlier.get(part) != value:
                raise self._refusal(f"was written with another {part}")
        if added := sorted(set(shards).difference(earlier["shards"])):
            raise self._refusal(f"was written from another input, without {listed(added, 3)}")
        found = {}
        for name in ours:
            receipt = self.read(_receipt(name))
            versions = (shards[name][1:], shards[name].undated) if name in shards else ()
            if not versions or (receipt and tuple(receipt["input"]) not in versions):
                raise self._refusal(f"was written from another input: {name} has changed or gone")
            if receipt and receipt["size"] == ours[name]:
                found[name] = ShardCounts.from_json(receipt["counts"])
        return found

    def reset(self, ours: Iterable[str]) -> None:
        """Remove the shards of earlier runs, and then the notes that say they are ours."""
        for name in ours:
            (self.place / name).remove()
        self.clear("shards")
        for name in ("cut.json", "columns.json"):
            self.note(name).remove()

    def start(self, plan: Mapping[str, str], shards: Mapping[str, Stored]) -> None:
        """Note what is being made."""
        self.write("plan.json", {**plan, "shards": list(shards)})

    def _clear_scratch(self) -> None:
        if not self.place.is_remote:
            for folder in {Path(file.place.path).parent for file in self.place.files()}:
                clear_abandoned(folder)

    def _refusal(self, reason: str) -> UsageError:
        remedy = "choose another folder, or add --overwrite to start again"
        return UsageError(f"{self.place} {reason}; {remedy}")


def _receipt(name: str) -> str:
    return f"shards/{digest(name)}"
