"""What more than one command prints."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from lrcore.core.table import Table
from lrcore.core.types import Codes
from lrcore.core.wording import amount, listed, presentable, shown, without_controls
from lrcore.targets.task import Task

if TYPE_CHECKING:
    from lrcore.evaluate.scores import Scores

__all__ = ["class_counts", "plain_lines", "print_blocks", "print_json", "tell", "truth_counts"]

_LISTED_CLASSES = 12


def tell(message: str) -> None:
    """Say something that is not a result."""
    click.echo(presentable(message), err=True)


def print_json(results: Any) -> None:
    click.echo(json.dumps(results, indent=2))


def print_blocks(*blocks: str | Table | object) -> None:
    """Print the blocks that are not empty, with a blank line between them."""
    click.echo(without_controls("\n\n".join(str(block) for block in blocks if block)))


def truth_counts(task: Task, truth: Codes) -> str:
    if task.is_number:
        least, most, mean = truth.min(), truth.max(), amount(truth.mean(), truth.std())
        ends = f"from {least:.9g} to {most:.9g}, with a mean of {mean}"
        return f"{class_counts(task, (), len(truth))} with targets {ends}"
    return class_counts(task, task.sizes(truth).tolist(), len(truth))


def class_counts(task: Task, counts: Sequence[int], n_rows: int) -> str:
    """Say how many rows each class has; of many classes, name only the largest."""
    rows = f"{n_rows:,} row{'s' * (n_rows != 1)}"
    if task.is_number:
        return rows
    if task.is_multi_label:
        rows += f", with {sum(counts) / max(n_rows, 1):.1f} labels a row"
    names = list(map(str, task.classes))
    if len(names) > _LISTED_CLASSES:
        largest = sorted(range(len(names)), key=lambda code: -counts[code])[:3]
        kind = task.nouns[1]
        if min(counts) == max(counts):
            return f"{rows}: {len(names):,} {kind}, of {counts[0]:,} rows each"
        return (
            f"{rows}: {len(names):,} {kind}, from {min(counts):,} to {max(counts):,} rows each; "
            f"the largest are {listed([task.classes[code] for code in largest])}"
        )
    names = [name if len(name) <= 60 and name.isprintable() else shown(name) for name in names]
    parts = [f"{count:,} of {name}" for name, count in zip(names, counts, strict=True)]
    positive = "" if task.positive is None else f"; the positive class is {names[1]}"
    return f"{rows}: {', '.join(parts)}{positive}"


def plain_lines(scores: "Scores") -> str:
    if scores.lead != "accuracy":
        from lrcore.evaluate.scores import headline_titles

        titles = headline_titles(scores).items()
        return "\n".join(f"{title} = {getattr(scores, name):.14g}" for name, title in titles)
    return (
        f"Accuracy = {scores.accuracy:.14g}\nPrecision = {scores.precision:.14g}\n"
        f"Recall = {scores.recall:.14g}\nF1 score = {scores.f1:.14g}"
    )
