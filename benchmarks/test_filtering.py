"""Filtering shards of JSON Lines with a 1 MB model, keeping half of the rows.

The corpus has 0.5 GB, and the large shard 1 GB. With --largest they have 2 GB and 10 GB.
"""

import gzip
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from itertools import chain
from pathlib import Path

import numpy as np
import pytest

import lrcore
from benchmarks import files
from benchmarks.harness.cache import QUICK, ROOT, cached_file
from benchmarks.harness.timing import Side, seconds
from benchmarks.test_memory import probe
from benchmarks.workloads import reviews
from lrcore.formats.source import BLOCK_SIZE
from lrcore.storage.compression import codec

SECTION = "Filtering"

SUFFIXES = {"plain": "", "zstd": ".zst", "gzip": ".gz"}


def documents() -> list[str]:
    return [text.replace("<br />", "\n") for text in reviews("test").texts]


def shard(form: str, compression: str = "plain", every: int = 1) -> Path:
    """The reviews, 33 MB, as "jsonl" or "txt". They are compressed at the usual levels."""

    def write(path: Path) -> None:
        lines = [text.replace("\n", " ") for text in documents()[::every]]
        if form == "jsonl":
            lines = [
                json.dumps(
                    {
                        "id": f"doc-{n}",
                        "url": f"https://example.org/{n}",
                        "text": text,
                        "date": "2024-01-01",
                    }
                )
                for n, text in enumerate(documents()[::every])
            ]
        data = "".join(f"{line}\n" for line in lines).encode()
        if compression == "zstd":
            data = import_module(codec("a.zst").module).compress(data)
        path.write_bytes(gzip.compress(data, 6) if compression == "gzip" else data)

    return cached_file(f"shard-{every}.{form}{SUFFIXES[compression]}", write)


def corpus(folder: Path, path: Path, copies: int) -> list[Path]:
    folder.mkdir()
    for number in range(copies):
        (folder / f"{number}-{path.name}").symlink_to(path)
    return sorted(folder.iterdir())


@pytest.fixture(scope="module")
def n_shards(pytestconfig):
    return 60 if pytestconfig.getoption("largest") else 16


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "quality.lrc"
    lrcore.LogisticRegression(max_size="1MB").fit(*reviews("train")).save(path)
    return path


@pytest.fixture(scope="module")
def cut(model):
    return float(np.median(lrcore.load(model).predict_proba(documents())[:, 1]))


@pytest.fixture
def scratch(tmp_path):
    yield tmp_path
    shutil.rmtree(tmp_path)


def our_side(model: Path, cut: float, paths: list[Path], out: Path) -> Side:
    """Each run writes a new folder, since removing the last one is no part of the work."""
    folders = (out / str(number) for number in range(10**6))

    def filter_half() -> None:
        result = lrcore.load(model, threads=2).filter(paths, next(folders), min_probability=cut)
        assert result.kept / result.rows == pytest.approx(0.5, abs=0.01)

    return Side(filter_half, len(paths) * files.megabytes(shard("jsonl")))


def install_its_fasttext(folder: Path) -> None:
    """datatrove requires a build of fastText that cannot be installed beside the usual one."""
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", str(folder)]
    subprocess.run([*pip, "fasttext-numpy2-wheel"], check=True)


def small_fasttext(name: str, texts, labels) -> Path:
    def train(path: Path) -> None:
        lines = map("__label__{} {}".format, labels, texts)
        source = cached_file(f"{name}.lines", lambda new: files.write_lines(new, lines))
        # Ten dimensions score much faster than the default hundred. With few threads, version
        # 0.9.3 leaves part of its matrix uninitialised.
        settings = {"dim": 10, "epoch": 2, "wordNgrams": 2, "thread": 12, "verbose": 0}
        fasttext = pytest.importorskip("fasttext")
        fasttext.train_supervised(str(source), **settings).save_model(str(path))

    return cached_file(f"{name}.fasttext", train)


def datatrove(source: Path, size: float, compression: str, rules: list[tuple]) -> Side:
    """Its time to start and to load the models is left out. It writes beside `source`, to theirs.

    Each rule is a fastText model's file, a label and the least probability of that.
    """
    pytest.importorskip("datatrove")
    folder, own = source.parent, cached_file("fasttext-for-datatrove", install_its_fasttext)
    settings = {"PYTHONPATH": str(own), "HF_HOME": str(folder / "home"), "HF_HUB_OFFLINE": "1"}

    def run(shards: Path) -> None:
        words = [shards, folder / "theirs", compression.replace("plain", ""), *chain(*rules)]
        subprocess.run(
            [sys.executable, "-m", "benchmarks.peers.corpus_filter", *map(str, words)],
            cwd=ROOT,
            env=os.environ | settings,
            stderr=subprocess.DEVNULL,
            check=True,
        )

    corpus(folder / "few", shard("jsonl", compression, every=250), 2)
    startup = 0 if QUICK else min(seconds(partial(run, folder / "few")) for _ in range(2))
    return Side(
        partial(run, source), size - 2 * files.megabytes(shard("jsonl", every=250)), startup
    )


def datatrove_on_a_sample(compression: str, folder: Path) -> Side:
    model = small_fasttext("quality", *reviews("train"))
    cut = np.median(lrcore.load(model, positive="1").predict_proba(documents())[:, 1])
    corpus(folder / "sample", shard("jsonl", compression), 2)
    size = 2 * files.megabytes(shard("jsonl"))
    return datatrove(folder / "sample", size, compression, [(model, "1", cut)])


def decompress(paths: list[Path]) -> None:
    def one(path: Path) -> int:
        with path.open("rb") as file:
            return sum(map(len, codec(path).chunks(file, BLOCK_SIZE)))

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(one, paths))


@pytest.mark.parametrize("compression", SUFFIXES)
def test_two_cores(race, record, model, cut, n_shards, scratch, compression):
    paths = corpus(scratch / "crawl", shard("jsonl", compression), n_shards)
    ours, lines = our_side(model, cut, paths, scratch / "ours"), [shard("txt")] * n_shards
    sides = {"datatrove": datatrove_on_a_sample(compression, scratch)}
    if compression != "gzip":
        sides["predict"] = Side(
            lambda: lrcore.load(model, threads=2).score_file(lines, scratch / "scores.tsv"),
            n_shards * files.megabytes(lines[0]),
        )
    if compression != "plain":
        sides["decompress"] = Side(partial(decompress, paths), ours.units)
    figure, others = race(ours, sides)
    against = {
        "datatrove": ("datatrove with fastText, two workers", 20 if compression == "gzip" else 30),
        "predict": ("predict on plain lines, two threads", 0.6),
        "decompress": ("decompressing alone, two threads", None),
    }
    for name, theirs in others.items():
        work = f"{ours.units / 1000:.1f} GB, {compression}, two threads ({name})"
        record(work, figure, against[name][0], theirs, against[name][1], "s/MB")


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
@pytest.mark.skipif("config.getoption('prepare')", reason="nothing to prepare")
@pytest.mark.parametrize("shape", ["shards", "one shard"])
def test_memory(record, model, scratch, pytestconfig, shape):
    copies = 30 if pytestconfig.getoption("largest") else 3
    sources = [scratch / "small", scratch / "large"]
    for source, count in zip(sources, (copies, 10 * copies), strict=True):
        if shape == "shards":
            corpus(source, shard("jsonl"), count)
        else:
            with source.open("wb") as file:
                file.writelines([shard("jsonl").read_bytes()] * count)
    size = 10 * copies * files.megabytes(shard("jsonl")) / 1000
    for top in ("", "10%"):
        small, large = (
            probe("filter", model, source, scratch / "kept", top)["peak"] for source in sources
        )
        work = f"peak memory on {size:.0f} GB in {shape}{' under --top' * bool(top)}"
        record(work, large, "1.1 x the peak on a tenth", 1.1 * small, 1, "bytes")
