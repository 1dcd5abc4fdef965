"""An output folder, and the notes in it that let an interrupted run go on.

Under _lrcore/, plan.json says what the folder is made from, and shards/ has a receipt for each
shard. A receipt is written just before its shard appears, so a shard that is there is finished.
"""

import hashlib
import json
import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from fnmatch import fnmatch
from typing import Any

from lrcore.core.errors import UsageError
from lrcore.core.labels import listed
from lrcore.core.notes import note
from lrcore.io.formats.folders import is_hidden
from lrcore.score.filtering.counts import Counts
from lrcore.storage.place import Stored, create, files_under, open_stored, remove
from lrcore.storage.urls import is_url

__all__ = ["Folder", "digest"]

_NOTES = "_lrcore"


def digest(value: object) -> str:
    data = value if isinstance(value, bytes) else json.dumps(value).encode()
    return hashlib.sha256(data).hexdigest()[:32]


@dataclass(frozen=True)
class Folder:
    """One run's hold on a folder. It travels with the tasks."""

    path: str
    token: str = field(default_factory=lambda: secrets.token_hex(8))

    def note_path(self, name: str) -> str:
        return f"{self.path}/{_NOTES}/{name}"

    def read(self, name: str) -> Any:
        """Return a note, or None if there is none that can be read."""
        with suppress(FileNotFoundError, ValueError), open_stored(self.note_path(name)) as file:
            return json.load(file)
        return None

    def write(self, name: str, value: object, indent: int | None = None) -> None:
        if name != "owner":
            self._require_owned()
        with create(self.note_path(name)) as file:
            file.write(f"{json.dumps(value, indent=indent)}\n".encode())

    def clear(self, name: str) -> None:
        """Remove a folder of notes."""
        for file in files_under(self.note_path(name)):
            remove(file.path)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out, where the storage has locks. One ends with its process."""
        with ExitStack() as stack:
            if not is_url(self.path):
                from filelock import FileLock, Timeout

                os.makedirs(self.note_path(""), exist_ok=True)
                try:
                    stack.enter_context(FileLock(self.note_path("lock"), timeout=0))
                except Timeout:
                    reason = "another run is writing to this folder; wait for it to end"
                    raise UsageError(f"{self.path}: {reason}") from None
            yield

    @contextmanager
    def owned(self) -> Iterator[None]:
        """Let this run's tasks finish shards, and no others.

        That stops an earlier run on an object store, and tasks that outlive their client.
        """
        self.write("owner", self.token)
        try:
            yield
        finally:
            with suppress(OSError):
                if self.read("owner") == self.token:
                    remove(self.note_path("owner"))
                    self._remove_temporary_files()

    def _require_owned(self) -> None:
        if self.read("owner") != self.token:
            raise UsageError(f"{self.path}: another run has taken over this folder")

    def finish(self, name: str, source: Stored, size: int, counts: Counts) -> None:
        """Write the receipt of a shard that is about to appear with this size."""
        self.write(_receipt(name), {"input": source[1:], "size": size, "counts": counts.to_json()})

    def finished(self, plan: Mapping[str, str], shards: Mapping[str, Stored]) -> dict[str, Counts]:
        """Return the shards that need no more work. Refuse a folder that other work made."""
        earlier = self.read("plan.json") or {"shards": []}
        sizes = {file.path[len(self.path) + 1 :]: file.size for file in files_under(self.path)}
        ours = [name for name in earlier["shards"] if name in sizes]
        others = sorted({name for name in sizes if not is_hidden(name)}.difference(ours))
        if in_the_way := [name for name in others if name in shards]:
            raise self._refusal(f"already has {listed(in_the_way, 3)}")
        if others:
            note(f"{self.path} also holds {listed(others, 3)}, which will stay", is_warning=True)
        if not ours:
            return {}
        for part, value in plan.items():
            if earlier.get(part) != value:
                raise self._refusal(f"was written with another {part}")
        if added := sorted(set(shards).difference(earlier["shards"])):
            raise self._refusal(f"was written from another input, without {listed(added, 3)}")
        found = {}
        for name in ours:
            receipt = self.read(_receipt(name))
            if name not in shards or (receipt and tuple(receipt["input"]) != shards[name][1:]):
                raise self._refusal(f"was written from another input: {name} has changed or gone")
            if receipt and receipt["size"] == sizes[name]:
                found[name] = Counts.from_json(receipt["counts"])
        return found

    def start(self, plan: Mapping[str, str], shards: Mapping[str, Stored], afresh: bool) -> None:
        """Note what is being made. If `afresh`, first remove the shards of any earlier run."""
        remove(self.note_path("summary.json"))
        self._remove_temporary_files()
        if afresh:
            earlier = (self.read("plan.json") or {"shards": []})["shards"]
            known = {f"{self.path}/{name}" for name in (*earlier, *shards)}
            for file in files_under(self.path):
                if file.path in known:
                    remove(file.path)
            self.clear("shards")
            for name in ("cut.json", "columns.json"):
                remove(self.note_path(name))
        self.write("plan.json", {**plan, "shards": list(shards)})

    def _remove_temporary_files(self) -> None:
        """A process that is killed leaves those that it was writing."""
        for file in () if is_url(self.path) else files_under(self.path):
            if fnmatch(file.path, "*/.lrcore-*.tmp"):
                remove(file.path)

    def _refusal(self, reason: str) -> UsageError:
        remedy = "choose another folder, or add --overwrite to start again"
        return UsageError(f"{self.path} {reason}; {remedy}")


def _receipt(name: str) -> str:
    return f"shards/{digest(name)}"
