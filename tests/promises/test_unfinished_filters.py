"""A `filter` run that a release left unfinished is finished by every later one.

store_filter.py wrote each release's folder. The run knows its model by a digest of `model_bytes`,
so a model that was stored must keep giving the same bytes.
"""

import json
import os
import shutil
from pathlib import Path

import pytest

import lrcore

RUNS = sorted(path.parent for path in Path(__file__).parent.glob("filter-*/*/_lrcore"))


def shards(folder):
    return {path.name: path.read_text() for path in Path(folder).glob("*.jsonl")}


@pytest.mark.parametrize("run", RUNS, ids=lambda run: f"{run.parent.name}/{run.name}")
def test_an_unfinished_run_ends_as_a_whole_one(run, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(run.parent, tmp_path / "copy"))
    stored = json.loads(Path("expected.json").read_text())
    expected, model = stored["runs"][run.name], lrcore.load("model.lrc")
    for path in [*Path("crawl").iterdir(), *Path(run.name).glob("*.jsonl")]:
        os.utime(path, (stored["changed"],) * 2)
    finished = shards(run.name)
    assert len(finished) < len(expected["shards"])

    result = model.filter("crawl", run.name, **expected["options"])
    assert result == model.filter("crawl", "whole", **expected["options"])
    assert shards(run.name) == shards("whole") == expected["shards"]
    assert all(Path(run.name, name).stat().st_mtime == stored["changed"] for name in finished)
