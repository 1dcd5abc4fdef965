"""What a Dask cluster costs: worker processes on loopback against as many local threads."""

from contextlib import contextmanager

import pytest

pytest.importorskip("distributed")

import dask.dataframe
import psutil
from distributed import Client, LocalCluster, wait

import lrcore
import lrcore.dask
from benchmarks import files, large
from benchmarks.harness.cache import QUICK
from benchmarks.harness.timing import Side
from lrcore.cli import main
from lrcore.data.reading import Reading

SECTION = "Dask"

MEGABYTES = {"long": 100, "short": 30}
"""The size of each file."""
N_FILES = 4


@contextmanager
def cluster(n_workers: int, processes: bool = True):
    scheduler = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with (
        LocalCluster(
            n_workers=n_workers,
            threads_per_worker=1,
            processes=processes,
            protocol="tcp://",
            memory_limit=None,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs=scheduler,
        ) as workers,
        Client(workers) as client,
    ):
        yield client


@pytest.mark.parametrize("length", ["long", "short"])
def test_scoring_files(race, record, saved_model, tmp_path, length):
    paths, output = [files.text_file(length, MEGABYTES[length])] * N_FILES, tmp_path / "scores.tsv"
    size, model = sum(map(files.megabytes, paths)), saved_model(2)
    with cluster(1):
        ours, others = race(
            Side(lambda: lrcore.dask.score_file(lrcore.load(model), paths, output), size),
            {"local": Side(lambda: lrcore.load(model, threads=1).score_file(paths, output), size)},
        )
    output.unlink()
    work = f"one worker scores files of {length} texts"
    record(work, ours, "one local thread", others["local"], 0.7, "s/MB")


def test_scoring_a_dataframe(race, record, saved_model):
    paths = [str(files.text_file("long", MEGABYTES["long"], "parquet"))] * N_FILES
    size, model = (
        N_FILES * files.megabytes(files.text_file("long", MEGABYTES["long"])),
        saved_model(2),
    )

    def score_locally():
        loaded = lrcore.load(model, threads=1)
        return [loaded.predict_proba(local) for _ in paths]

    with cluster(1):
        texts = dask.dataframe.concat([dask.dataframe.read_parquet(path) for path in paths])["text"]
        texts = texts.persist()
        wait(texts)
        local = dask.dataframe.read_parquet(paths[0])["text"].compute()
        ours, others = race(
            Side(lambda: lrcore.dask.predict_proba(lrcore.load(model), texts).compute(), size),
            {"local": Side(score_locally, size)},
        )
    work = "one worker scores a dataframe of long texts"
    record(work, ours, "one local thread", others["local"], 0.7, "s/MB")


def bytes_sent() -> int:
    """Over every interface, so this counts each hop between client, scheduler and workers."""
    return psutil.net_io_counters().bytes_sent


def train(model, *options: str) -> Side:
    """The command's work on 140 MB, in this process."""

    def run():
        with pytest.raises(SystemExit, match="0"):
            main(["train", *map(str, large.shards(140)), "-o", str(model), *options])

    return Side(run)


def test_training(race, record, tmp_path):
    spread, local = tmp_path / "spread.lrc", tmp_path / "local.lrc"
    with cluster(2) as client:
        ours, others = race(
            train(spread, "--scheduler", client.scheduler.address),
            {"local": train(local, "--threads", "2")},
        )
    right, theirs = (large.accuracy(lrcore.load(own).predict) for own in (spread, local))
    against = f"two threads ({theirs:.2%} right, to {right:.2%})"
    record("two workers train on 140 MB of files", ours, against, others["local"], 0.5)
    assert QUICK or right >= theirs - 0.001


@pytest.mark.skipif("config.getoption('prepare')", reason="nothing to prepare")
@pytest.mark.parametrize("n_workers", [2, 8, 32])
def test_rounds(record, monkeypatch, n_workers):
    """The workers share this process, so their time says nothing. Their bytes cross loopback."""
    # So small a corpus would otherwise leave all but five workers out of the rounds.
    monkeypatch.setattr("lrcore.solvers.mixed._ENTRIES_A_FEATURE", 1)
    paths, model = large.shards(140), lrcore.LogisticRegression()
    local = lrcore.read(*paths)
    theirs = large.accuracy(model.fit(local).predict)
    with cluster(n_workers, processes=False):
        data = lrcore.dask.reading.dataset(Reading(paths), presence=True)
        before = bytes_sent()
        lrcore.dask.fit(model, data)
        traffic = bytes_sent() - before
    work, rounds = f"{n_workers} workers on 140 MB", f"{model.report.passes} rounds"
    wrong, limit = 1 - large.accuracy(model.predict), 1.002 - theirs
    record(work, wrong, f"one machine + 0.2 points ({rounds})", limit, 1, "wrong")
    size = sum(path.stat().st_size for path in paths)
    record(f"{work}, network bytes", traffic, "the files", size, None, "bytes")
