"""What a run asks of each row, and the judging of a batch by that."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lrcore.core.cached import cached_property
from lrcore.core.types import Mask, Offsets
from lrcore.formats.base import Batch, NewFields
from lrcore.score.batch import runs_of
from lrcore.score.blocks import batch_margins
from lrcore.score.filtering.fields import Answers, Fields, NamedModel, value_key
from lrcore.score.filtering.rules import Match, Step, Top
from lrcore.score.filtering.top import GROUP, RANK
from lrcore.score.together import Panel, panels

__all__ = ["Groups", "Judged", "Selection", "group_number"]


class Groups(NamedTuple):
    """The distinct values of the field that groups the rows, and the value of each row."""

    names: list[str]
    keys: list[str]
    """What all spellings of each name share."""
    codes: NDArray[np.int32]


class Judged(NamedTuple):
    """A batch, and what the models and the rules make of it."""

    fields: Fields
    good: Mask
    """The rows that are data, and are not bad."""
    passes: dict[Step, Mask]
    """For each rule, the rows that meet it. It says nothing of those already removed."""
    reached: dict[str, Mask]
    """For each field that was read, the rows that no rule had removed by then."""
    groups: Groups | None


@dataclass(frozen=True)
class Selection:
    """Models and steps. A row is kept if it passes every step."""

    models: Sequence[NamedModel]
    steps: Sequence[Step]
    """In the order in which they are tried: those of one model come before the next model's."""
    written: Mapping[tuple[str, ...], str]
    """The new fields that rows get, by the keys that lead to each."""
    plan: Mapping[str, str]
    """Digests of the models and the steps, by which an output folder knows its work."""
    needs_fields: bool
    """Whether a shard with no place for new fields is refused."""
    views: Sequence[int] = ()
    """Which columns each model reads: 0 for a batch's `cells`, and then its `other_cells`."""

    @cached_property
    def owners(self) -> dict[str, NamedModel]:
        return {field: model for model in self.models for field in model.fields}

    @cached_property
    def top(self) -> Top | None:
        return next((step for step in self.steps if isinstance(step, Top)), None)

    @cached_property
    def group_field(self) -> str | None:
        """What the summary groups rows by: `--per`, or else the first label that a model gives."""
        labels = (own for own in self.models if own.has_label)
        single = (own.name for own in labels if not own.scorer.model.task.is_multi_label)
        return (self.top and self.top.per) or next(single, None)

    def ends(self, field: str) -> tuple[float, float]:
        """Return the range that a field's histogram cuts into hundredths."""
        return self.owners[field].ends if field in self.owners else (0.0, 1.0)

    @cached_property
    def stored_fields(self) -> list[str]:
        """Those that the steps read, and that no model adds."""
        named = [*(step.field for step in self.steps), self.group_field]
        return [name for name in dict.fromkeys(named) if name and name not in self.owners]

    @cached_property
    def number_fields(self) -> list[str]:
        """Those whose spread the summary gives."""
        read = (step.field for step in self.steps if not isinstance(step, Match))
        return [*dict.fromkeys([*(model.score_field for model in self.models), *read])]

    @cached_property
    def dtype(self) -> np.dtype[np.void]:
        """That of Answers. It is also what `--top` stores of each row."""
        ranks = [(RANK, "<f8"), *([(GROUP, "<u8")] if self.top and self.top.per else [])]
        return np.dtype([*ranks, *(part for model in self.models for part in model.parts)])

    def ranked_by_score(self) -> "Selection":
        """Return it as it must be to finish a run whose cut lrcore 0.1.0 found."""
        steps = [replace(own, by_odds=False) if isinstance(own, Top) else own for own in self.steps]
        return replace(self, steps=steps)

    def new_fields(self, answers: Answers) -> NewFields:
        owners = self.owners
        return {path: owners[name].column(name, answers) for path, name in self.written.items()}

    def judged(self, batch: Batch, scores_all: bool, saved: Answers | None = None) -> Judged:
        """Run the models and the rules. What is among the `saved` answers is not worked out again.

        Unless it `scores_all`, a row that a rule has removed skips the later models.
        """
        answers = self._unanswered(len(batch.lines)) if saved is None else saved.copy()
        fields = Fields(batch, answers, self.owners)
        alive: Mask = np.ones(len(answers), np.bool_)
        passes: dict[Step, Mask] = {}
        reached: dict[str, Mask] = {}
        rules = [step for step in self.steps if not isinstance(step, Top)]
        for place, model in enumerate([None, *self.models], -1):
            if model:
                self._score(place, batch, answers, _good_rows(batch) & (alive | scores_all))
            names = model.fields if model else self.stored_fields
            reached |= dict.fromkeys(names, alive)
            for rule in (rule for rule in rules if rule.field in names):
                passes[rule] = rule.holds(fields)
                alive = alive & passes[rule]
        groups = self._groups(fields)
        if self.top:
            self._rank(self.top, fields, groups, passes)
        return Judged(fields, _good_rows(batch), passes, reached, groups)

    @cached_property
    def _panels(self) -> list[Panel]:
        return panels([model.scorer for model in self.models], self.views)

    def _unanswered(self, n_rows: int) -> Answers:
        answers = np.zeros(n_rows, self.dtype)
        for model in self.models:
            answers[model.score_field] = np.nan
        return answers

    def _score(self, place: int, batch: Batch, answers: Answers, wanted: Mask) -> None:
        """Have one model answer, and with it the others of its panel."""
        rows: Offsets = np.flatnonzero(wanted & np.isnan(answers[self.models[place].score_field]))
        if not len(rows):
            return
        panel, view, top = self._panels[place], self.views[place], self.top
        cells = batch.other_cells[view - 1] if view and batch.other_cells else batch.cells
        for run in runs_of(panel.scorer.model, len(rows)):
            sums = batch_margins(panel.scorer, batch, cells, rows[run])
            is_good = ~np.isnan(sums[:, 0])
            own, sums = (rows[run], sums) if is_good.all() else (rows[run][is_good], sums[is_good])
            for member, margins in panel.apart(sums).items():
                model = self.models[member]
                model.answer(answers, own, margins)
                if top and top.by_odds and top.field == model.name:
                    answers[RANK][own] = model.scorer.model.task.log_odds_of_any(
                        model.codes, margins
                    )

    def _groups(self, fields: Fields) -> Groups | None:
        if self.group_field is None:
            return None
        kinds, codes = fields.labels(self.group_field)
        names = [",".join(labels).strip() for labels in kinds]
        return Groups(names, [_group_key(labels) for labels in kinds], codes)

    def _rank(
        self, top: Top, fields: Fields, groups: Groups | None, passes: dict[Step, Mask]
    ) -> None:
        """Give a rank to the rows that pass the steps before `top`, and NaN to the others."""
        answers = fields.answers
        ranks = answers[RANK] if top.by_odds else fields.numbers(top.field)
        before = (passes[step] for step in self.steps[: self.steps.index(top)])
        is_ranked = np.logical_and.reduce([_good_rows(fields.batch), *before])
        answers[RANK] = np.where(is_ranked, ranks + 0.0, np.nan)  # which makes -0 into 0
        if top.per and groups:
            answers[GROUP] = np.array([*map(group_number, groups.keys)], np.uint64)[groups.codes]


def group_number(key: str) -> int:
    """Return what stands for a group in Answers. It is the same in every process."""
    return int.from_bytes(hashlib.blake2b(key.encode(), digest_size=8).digest(), "little")


def _group_key(labels: Iterable[str]) -> str:
    keys = map(value_key, labels)
    return repr(
        sorted(own if isinstance(own, str) else str(own.as_integer_ratio()) for own in keys)
    )


def _good_rows(batch: Batch) -> Mask:
    good = ~(batch.is_comment() | batch.is_blank())
    good[list(batch.faults)] = False
    return good
