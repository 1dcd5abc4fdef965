"""A real cluster of worker processes on loopback, and small labelled files for it."""

import multiprocessing
from contextlib import contextmanager

import numpy as np
import pytest


@pytest.fixture(scope="session")
def _start_method():
    """Workers that are forked from one process start in a moment, as it has done their imports."""
    if "forkserver" not in multiprocessing.get_all_start_methods():
        return "spawn"
    from multiprocessing import forkserver

    forkserver.set_forkserver_preload(["lrcore.dask", "dask.dataframe"])
    forkserver.ensure_running()
    return "forkserver"


@pytest.fixture(scope="session", autouse=True)
def _small_partitions():
    """Otherwise the few rows of a test would all be joined into one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("lrcore.data.pieces._ENTRIES_A_FEATURE", 1)
        yield


@contextmanager
def _connected(start_method):
    distributed = pytest.importorskip("distributed")
    import dask

    settings = {
        "distributed.worker.multiprocessing-method": start_method,
        "distributed.worker.profile.enabled": False,
    }
    with (
        dask.config.set(settings),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            # Even without a dashboard the scheduler serves HTTP, by default on every interface.
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        ) as cluster,
        distributed.Client(cluster) as connected,
    ):
        yield connected


@pytest.fixture(scope="module")
def client(_start_method):
    with _connected(_start_method) as connected:
        yield connected


@pytest.fixture
def own_client(_start_method):
    """A cluster for one test to damage. A worker that is killed while it restarts stays dead."""
    with _connected(_start_method) as connected:
        yield connected


@pytest.fixture(scope="session")
def reviews():
    """reviews(n_rows, classes) gives seeded texts, and labels that they predict in part."""

    def make(n_rows, classes=("neg", "pos"), seed=0):
        random = np.random.default_rng(seed)
        chances = random.dirichlet(np.full(24, 3.0), len(classes))
        codes = random.choice(len(classes), n_rows, p=random.dirichlet(np.full(len(classes), 20)))
        texts = []
        for row, code in enumerate(codes):
            words = [f"w{i}" for i in random.choice(24, random.integers(2, 9), p=chances[code])]
            texts.append(" ".join(words + [f"rare{row}"] * (row % 17 == 0)))
        return texts, [classes[code] for code in codes]

    return make


@pytest.fixture
def shards(tmp_path):
    """shards(lines, sizes) writes the lines to files of these sizes, and one of the rest."""

    def write(lines, sizes, suffix=".txt", header=""):
        bounds = [0, *np.cumsum(sizes), len(lines)]
        paths = [tmp_path / f"part{index}{suffix}" for index in range(len(sizes) + 1)]
        for path, first, last in zip(paths, bounds, bounds[1:], strict=False):
            path.write_text(header + "".join(f"{line}\n" for line in lines[first:last]), "utf-8")
        return paths

    return write
