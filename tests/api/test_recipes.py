"""The recipes of docs/frames.md, each in the real tool."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "frames.md").read_text("utf-8")
TEXTS = [f"{word} film {row}" for row in range(3000) for word in ("fine", "dull", "some")]
TEXTS[5] = None


def run(title, *tools):
    """Run the page's opening examples and then a section's, and return their names."""
    for tool in ("pandas", *tools):
        pytest.importorskip(tool, reason=f"needs {tool}; see `make test-tools`")
    names = {"__name__": "__main__"}
    opening, *sections = PAGE.split("\n## ")
    [section] = (own for own in sections if own.startswith(f"{title}\n"))
    for example in re.findall(r"```python\n(.*?)```", opening + section, re.DOTALL):
        exec(example, names)
    return names


def expected(model):
    return list(zip(model.predict(TEXTS), model.predict_proba(TEXTS)[:, 1], strict=True))


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_polars(engine):
    names = run("Polars", "polars")
    query = names["pl"].LazyFrame({"text": TEXTS}).select(answer=names["answer"])
    assert query.unnest("answer").collect(engine=engine).rows() == expected(names["model"])


def test_duckdb():
    names = run("DuckDB", "duckdb")
    query = "SELECT unnest(classify(text)) FROM (SELECT unnest(?) AS text)"
    assert names["connection"].execute(query, [TEXTS]).fetchall() == expected(names["model"])


def test_spark_opens_the_model_once_a_worker(monkeypatch, tmp_path):
    if not shutil.which("java"):
        pytest.skip("Spark needs Java")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    names = run("Spark", "pyspark")
    spark, shared, score = names["spark"], names["shared"], names["score"]

    def openings(batches):
        for batch in score(batches):
            opening = vars(shared.value).setdefault("opening", os.urandom(8).hex())
            yield batch.append_column("worker", [f"{os.getpid()} {opening}"] * len(batch))

    try:
        rows = spark.createDataFrame(enumerate(TEXTS), "id long, text string").repartition(24)
        columns = "id long, predicted string, probability double, worker string"
        found = sorted(rows.mapInArrow(openings, columns).collect())
    finally:
        spark.stop()
    assert [row[1:3] for row in found] == expected(names["model"])
    workers = {row.worker for row in found}
    assert len(workers) == len({own.split()[0] for own in workers}) < 24


def test_datatrove():
    names = run("datatrove", "datatrove")
    documents = [names["Document"](text or "", id=str(row)) for row, text in enumerate(TEXTS)]
    kept = names["Keep"](names["model"], "pos").run(documents)
    wanted = [own for own in expected(names["model"]) if own[0] == "pos"]
    assert [tuple(document.metadata.values()) for document in kept] == wanted


def test_results_as_tables():
    assert run("Results as tables")["result"].to_frame()["truth"].tolist() == ["pos", "neg"] * 2
