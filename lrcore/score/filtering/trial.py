"""What is found out from the first rows, before any work: the columns, and a wrong option."""

import os
from dataclasses import replace
from itertools import islice

from lrcore.core.errors import InputError, UsageError
from lrcore.core.notes import held_notes
from lrcore.core.wording import listed, shown
from lrcore.formats.base import ColumnNames
from lrcore.score.filtering.counts import Counts
from lrcore.score.filtering.shard import Filtering, Resources, Watcher
from lrcore.storage.compression import content_suffix

__all__ = ["first_columns", "try_out", "with_columns"]

_SHARDS_TO_SEARCH = 10  # for a field, before it is taken to be a mistake


def first_columns(job: Filtering) -> list[ColumnNames]:
    """Return each model's columns in the first shard that has rows and can be read.

    A shard may be too small to tell its text column by, so that choice holds for the others.
    """

    models = [model.scorer.model.schema.names for model in job.selection.models]
    chosen = {}
    for key, names in {repr(own): own for own in models}.items():
        request = replace(job.request, trained_on=names)
        found = (job.input(name).first_reader(request, job.detect) for name in job.shards)
        chosen[key] = next((reader.settled for reader in found if reader), {})
    return [chosen[repr(names)] for names in models]


def with_columns(job: Filtering, columns: list[ColumnNames]) -> Filtering:
    """Have the job read each distinct choice of columns once."""
    distinct: list[ColumnNames] = []
    views = []
    for model, chosen in zip(job.selection.models, columns, strict=True):
        known = model.scorer.model.schema.names
        names = {role: own for role, own in {**known, **chosen}.items() if role != "label"}
        distinct += [names] * (names not in distinct)
        views.append(distinct.index(names))
    first, *others = distinct or [{}]
    request = replace(job.request, trained_on=first, others=others)
    return replace(job, request=request, selection=replace(job.selection, views=views))


def try_out(job: Filtering, must_read: bool) -> None:
    """Copy the first rows of each kind of shard to nowhere, so that a wrong option fails.

    If it `must_read` some, damage is an error too. A wrong `--format` looks like that.
    """
    _require_fields(job)
    tried, damage, alone = set(), None, Resources(1, Watcher())
    for name, shard in job.shards.items():
        if (kind := content_suffix(shard.place.path)) not in tried:
            counts = Counts.of(job.selection)
            with open(os.devnull, "wb") as nowhere, held_notes(), job.noting_damage(counts):
                job.copy(name, alone, {}, [nowhere] * 2, counts, is_trial=True)
            if counts.rows > counts.skipped:
                tried.add(kind)
            damage = counts.damage or damage
    if must_read and damage and not tried:
        raise InputError(damage)


def _require_fields(job: Filtering) -> None:
    unknown, seen = job.selection.stored_fields, {}
    readers = (job.input(name).first_reader(job.request, job.detect) for name in job.shards)
    for reader in islice(filter(None, readers), _SHARDS_TO_SEARCH if unknown else 0):
        seen[reader.description] = reader.fields
        if not (unknown := [name for name in unknown if name not in reader.fields]):
            return
    if seen:
        names = [*dict.fromkeys(name for own in seen.values() for name in own)]
        has = f"the rows have {listed(names, 40)}" if names else "the rows have no fields"
        new = list(job.selection.owners)
        added = f", and the models add {listed(new)}" if new else ""
        raise UsageError(f"there is no field {shown(unknown[0])}; {has}{added}")
