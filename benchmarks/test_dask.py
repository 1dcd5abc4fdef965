"""What a Dask cluster costs: one worker process on loopback against one local thread."""

from contextlib import contextmanager

import pytest

pytest.importorskip("distributed")

import dask.dataframe
import psutil
from distributed import Client, LocalCluster, wait
from sklearn.datasets import dump_svmlight_file

import lrcore
import lrcore.dask
from benchmarks import files
from benchmarks.harness.cache import cached_file
from benchmarks.harness.timing import Side
from benchmarks.workloads import workload

SECTION = "Dask"

MEGABYTES = {"long": 100, "short": 30}
"""The size of each file."""
N_FILES = 4


@contextmanager
def cluster(n_workers: int):
    scheduler = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with (
        LocalCluster(
            n_workers=n_workers,
            threads_per_worker=1,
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


def halves(name: str):
    """A workload as two svmlight files."""

    def write(path, half):
        matrix, labels = workload(name)
        middle = len(labels) // 2
        rows = slice(middle, None) if half else slice(middle)
        dump_svmlight_file(matrix[rows], labels[rows], str(path))

    return [cached_file(f"{name}-half{i}.svmlight", lambda p, i=i: write(p, i)) for i in range(2)]


def bytes_sent() -> int:
    """Over every interface, so this counts each hop between client, scheduler and workers."""
    return psutil.net_io_counters().bytes_sent


@pytest.mark.parametrize("name", ["words", "tall"])
def test_training(race, record, name):
    paths = halves(name)
    local_data = lrcore.read(*paths)
    spread, local = lrcore.LogisticRegression(), lrcore.LogisticRegression(threads=2)
    with cluster(2):
        data, traffic = lrcore.dask.read(*paths), []

        def fit():
            before = bytes_sent()
            lrcore.dask.fit(spread, data)
            traffic.append((bytes_sent() - before) / spread.report.passes)

        ours, others = race(Side(fit), {"local": Side(lambda: local.fit(local_data))})
    passes = f"{local.report.passes} passes, to the cluster's {spread.report.passes}"
    record(f"two workers fit {name}", ours, f"two threads ({passes})", others["local"], None)
    matrix = local_data.matrix.nbytes
    record(f"network bytes a pass, {name}", min(traffic), "the matrix", matrix, None, "bytes")
