"""Scoring the same long texts from each kind of table, with a model of 1 MB, on two threads."""

import json
from collections import deque
from pathlib import Path

import pyarrow.csv
import pyarrow.json
import pyarrow.parquet

import lrcore
from benchmarks import files
from benchmarks.harness.cache import cached_file
from benchmarks.harness.timing import Side

SECTION = "Scoring"
SIZE = 256  # megabytes
TARGET = 0.6

READERS = {
    "CSV": pyarrow.csv.open_csv,
    "JSON Lines": lambda path: [pyarrow.json.read_json(path)],
    "Parquet": lambda path: pyarrow.parquet.ParquetFile(path).iter_batches(1000, columns=["text"]),
}


def json_lines(plain: Path) -> Path:
    def write(path: Path) -> None:
        with plain.open(encoding="utf-8", newline="\n") as lines:
            records = ({"id": row, "text": line[:-1]} for row, line in enumerate(lines))
            files.write_lines(path, (json.dumps(each, ensure_ascii=False) for each in records))

    return cached_file(f"{plain.stem}.jsonl", write)


def test_long_texts(race, record, tmp_path):
    model = lrcore.LogisticRegression(max_size="1MB", threads=2)
    model.fit(lrcore.read(files.labelled_reviews()))
    plain = files.text_file("long", SIZE)
    size, output = files.megabytes(plain), tmp_path / "scores.tsv"
    paths = {form: files.text_file("long", SIZE, form.lower()) for form in ("CSV", "Parquet")}
    paths["JSON Lines"] = json_lines(plain)
    sides = {}
    for form, path in paths.items():
        sides[form] = Side(lambda path=path: model.score_file(path, output), size)
        sides[f"Arrow {form}"] = Side(lambda f=form, p=path: deque(READERS[f](p), 0), size)
    lines, others = race(Side(lambda: model.score_file(plain, output), size), sides)
    for form in paths:
        work, arrow = f"long texts as {form}, 1 MB model", others[f"Arrow {form}"]
        record(work, others[form], "plain lines", lines, TARGET, "s/MB")
        record(f"{work}, beside reading", others[form], "Arrow, only reading", arrow, None, "s/MB")
