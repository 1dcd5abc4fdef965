"""What more than one command prints."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import click

from lrcore.core.table import Table
from lrcore.core.types import Label
from lrcore.metrics.scores import Scores

__all__ = ["class_counts", "plain_lines", "print_blocks", "print_json", "tell"]


def tell(message: str) -> None:
    """Say something that is not a result."""
    click.echo(message, err=True)


def print_json(results: Any) -> None:
    click.echo(json.dumps(results, indent=2))


def print_blocks(*blocks: str | Table | object) -> None:
    """Print the blocks that are not empty, with a blank line between them."""
    click.echo("\n\n".join(str(block) for block in blocks if block))


def class_counts(classes: Sequence[Label], counts: Iterable[int]) -> str:
    """Describe the rows of each class, and say which of two is positive."""
    rows = dict(zip(classes, counts, strict=True))
    parts = [f"{count:,} of {label}" for label, count in rows.items()]
    positive = f"; the positive class is {classes[1]}" if len(classes) == 2 else ""
    return f"{sum(rows.values()):,} rows: {', '.join(parts)}{positive}"


def plain_lines(scores: Scores) -> str:
    return (
        f"Accuracy = {scores.accuracy:.14g}\nPrecision = {scores.precision:.14g}\n"
        f"Recall = {scores.recall:.14g}\nF1 score = {scores.f1:.14g}"
    )
