"""The public corpora with many classes, several labels or ratings, read without lrcore."""

import csv
import gzip
import json
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.harness.cache import CORPORA


class Labelled(NamedTuple):
    texts: list[str]
    labels: list[Any]


def path_of(corpus: str, part: str) -> Path:
    return CORPORA / corpus / (f"{part}.jsonl.gz" if corpus == "goemotions" else f"{part}.csv")


@cache
def labelled(corpus: str, part: str) -> Labelled:
    """A part of banking77, languages or goemotions. The labels of the last are lists."""
    path = path_of(corpus, part)
    if path.suffix == ".gz":
        records = map(json.loads, gzip.decompress(path.read_bytes()).splitlines())
        rows = [(record["text"], record["labels"]) for record in records]
    else:
        with path.open(encoding="utf-8", newline="") as file:
            rows = [(record["text"], record["label"]) for record in csv.DictReader(file)]
    texts, labels = zip(*rows, strict=True)
    return Labelled(list(texts), list(labels))


@cache
def rated(corpus: str, part: str) -> Labelled:
    """A part of the ratings of "movies" or of "tweets"."""
    with (CORPORA / "ratings" / f"{corpus}-{part}.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    return Labelled([row["text"] for row in rows], [float(row["score"]) for row in rows])
