"""Training on hundreds of megabytes and on gigabytes, from shards that each hold one class."""

import json
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest

import lrcore
from benchmarks import large
from benchmarks.harness.cache import QUICK, ROOT
from benchmarks.harness.timing import seconds
from benchmarks.test_memory import pytestmark as memory_marks

SECTION = "Large corpora"

pytestmark = [*memory_marks, pytest.mark.skipif(QUICK, reason="a sample would not be large")]


def train(megabytes: int, model: Path, *options: str, cap: int | None = None) -> tuple[float, int]:
    """Return the command's seconds and peak. The `cap` is on its address space, as `ulimit -v`."""
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))

    first, *others = large.shards(megabytes)
    command = [sys.executable, "-m", "benchmarks.probes", "train", first, model, *others, *options]
    ended = []
    took = seconds(
        lambda: ended.append(
            subprocess.run(
                command, cwd=ROOT, capture_output=True, text=True, preexec_fn=cap and limit
            )
        )
    )
    assert ended[0].returncode == 0, ended[0].stderr
    return took, json.loads(ended[0].stderr.splitlines()[-1])["peak"]


def test_350_megabytes(record, tmp_path):
    free, bound = tmp_path / "free.lrc", tmp_path / "bound.lrc"
    (took, peak), (slower, lower) = train(350, free), train(350, bound, "--memory", "600MB")
    assert free.read_bytes() == bound.read_bytes()
    record("350 MB, peak memory", peak, "the limit", 1e9, 1, "bytes")
    record("350 MB with --memory 600MB, peak memory", lower, "the limit", 600e6, 1, "bytes")
    record("350 MB with --memory 600MB", slower, "no --memory", took, None)


def test_an_update(record, tmp_path):
    """It is given the least memory that it accepts."""
    old, new = tmp_path / "old.lrc", tmp_path / "new.lrc"
    train(350, old)
    with pytest.raises(AssertionError, match="with about") as refusal:
        train(140, new, "--init", str(old), "--memory", "450MB")
    budget = re.search(r"give --memory (\d+)MB", str(refusal.value))[1]
    _, peak = train(140, new, "--init", str(old), "--memory", f"{budget}MB")
    work = "an update of that model with 140 MB, peak memory"
    record(work, peak, "the --memory that it asks for", int(budget) * 1e6, 1, "bytes")


@pytest.fixture(scope="module")
def gigabytes(tmp_path_factory):
    model = tmp_path_factory.mktemp("large") / "model.lrc"
    return model, *train(3500, model, "--memory", "1500MB", cap=1500 * 10**6)


def test_ten_times_as_much(record, gigabytes, tmp_path):
    (_, took, peak), work = gigabytes, "3.5 GB with --memory 1500MB, enforced"
    small = sorted(train(350, tmp_path / "model.lrc")[0] for _ in range(3))[1]
    record(work, took, "12 x the time of 350 MB", 12 * small, 1)
    record(f"{work}, peak memory", peak, "the limit", 1500e6, 1, "bytes")


def test_against_fasttext(record, gigabytes, tmp_path):
    """fastText reads in file order, so its rows are shuffled for it, which is not timed."""
    fasttext = pytest.importorskip("fasttext")
    (model, took, _), shards, shuffled = gigabytes, large.shards(3500), tmp_path / "rows.txt"
    with shuffled.open("wb") as file:
        for pair in zip(shards, reversed(shards[len(shards) // 2 :]), strict=False):
            lines = [line for path in pair for line in path.read_bytes().splitlines(keepends=True)]
            random.Random(0).shuffle(lines)
            file.writelines(lines)
    # With few threads, version 0.9.3 leaves part of its matrix uninitialised. They share two cores.
    settings, found = {"wordNgrams": 2, "dim": 10, "thread": 12, "verbose": 0}, []
    theirs = seconds(lambda: found.append(fasttext.train_supervised(str(shuffled), **settings)))
    shuffled.unlink()
    right = large.accuracy(lrcore.load(model).predict)
    peer = large.accuracy(lambda texts: [best for (best,) in found[0].predict(texts)[0]])
    against = f"fastText with word pairs ({peer:.1%} right, to {right:.1%})"
    record("3.5 GB with --memory 1500MB, two cores", took, against, theirs, 5)
    assert right >= peer
