"""The recipes of docs/frames.md on a million short texts, and scoring through a pipe."""

import subprocess
import sys
from itertools import cycle, islice
from statistics import median

import pyarrow as pa
import pytest

import lrcore
from benchmarks import files
from benchmarks.harness.cache import scaled
from benchmarks.harness.timing import Side, seconds
from benchmarks.workloads import sentences

SECTION = "In other tools"


@pytest.fixture(scope="module")
def table():
    return pa.table({"text": list(islice(cycle(sentences()), scaled(10**6)))})


@pytest.fixture
def compare(race, record, table):
    def run(tool: str, model, query) -> None:
        ours, others = race(Side(query), {"predict": Side(lambda: model.predict(table["text"]))})
        assert pa.table(query())["predicted"].to_pylist() == model.predict(table["text"]).tolist()
        work = f"a million rows in {tool}, two cores"
        record(work, ours, "predict on the Arrow column", others["predict"], 0.8)

    return run


def test_polars(compare, saved_model, table):
    pl = pytest.importorskip("polars")
    model, frame = lrcore.load(saved_model(2), threads=2), pl.from_arrow(table)
    answer = pl.col("text").map_batches(
        lambda texts: model.predict_frame(texts).to_struct(),
        return_dtype=pl.Struct({"predicted": pl.String, "probability": pl.Float64}),
        is_elementwise=True,
    )
    compare("Polars", model, lambda: frame.select(answer=answer).unnest("answer"))


@pytest.mark.parametrize("way", ["at once", "in batches", "by a function"])
def test_duckdb(compare, saved_model, table, way):
    connection = pytest.importorskip("duckdb").connect(config={"threads": 2})
    model = lrcore.load(saved_model(2), threads=2)
    connection.create_function(
        "classify",
        lambda texts: model.predict_frame(texts).to_struct_array(),
        ["VARCHAR"],
        "STRUCT(predicted VARCHAR, probability DOUBLE)",
        type="arrow",
        null_handling="special",
    )
    connection.from_arrow(table).create("reviews")
    texts, query = "SELECT text FROM reviews", "SELECT unnest(classify(text)) FROM reviews"

    def at_once():
        return model.predict_frame(connection.sql(texts).to_arrow_table()["text"])

    def in_batches():
        batches = connection.sql(texts).to_arrow_reader(500_000)
        return pa.concat_tables(model.predict_frame(batch["text"]) for batch in batches)

    ways = {
        "at once": at_once,
        "in batches": in_batches,
        "by a function": lambda: connection.sql(query).to_arrow_table(),
    }
    compare(f"DuckDB, {way}", model, ways[way])


def predicting(model, *sources) -> list:
    return [sys.executable, "-m", "lrcore", "predict", model, *sources, "--threads", "2"]


def test_one_line(record, saved_model):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(predicting(saved_model(2)), **pipes) as process:

        def answer(text: str) -> None:
            process.stdin.write(f"{text}\n".encode())
            process.stdin.flush()
            assert process.stdout.readline()

        waits = [seconds(lambda text=text: answer(text)) for text in sentences()[:1000]]
    record("one line through an open pipe, the median wait", median(waits), "the limit", 1e-3, 1)


def test_a_fast_pipe(race, record, saved_model):
    source = files.text_file("short", 256)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "check": True}

    def piped() -> None:
        with subprocess.Popen(["cat", source], stdout=subprocess.PIPE) as cat:
            subprocess.run(predicting(saved_model(2)), stdin=cat.stdout, **quiet)

    def named() -> None:
        subprocess.run(predicting(saved_model(2), source), **quiet)

    size = files.megabytes(source)
    ours, others = race(Side(piped, size), {"file": Side(named, size)})
    record("short texts piped from cat, two cores", ours, "the file", others["file"], 0.8, "s/MB")
