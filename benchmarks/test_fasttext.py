"""fastText's own models on one core, from texts in memory to each one's best label."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

import lrcore
from benchmarks import files
from benchmarks.catalogue import N_CLASSES, catalogue
from benchmarks.corpora import labelled
from benchmarks.harness.cache import CORPORA, cached_file, scaled
from benchmarks.harness.timing import Side
from benchmarks.test_memory import probe
from benchmarks.test_memory import pytestmark as memory_marks
from benchmarks.workloads import reviews

fasttext = pytest.importorskip("fasttext")

SECTION = "fastText's models"
WORKER = Path(__file__).parent / "peers" / "fasttext_worker.py"


def trained(name: str, texts, labels, **settings) -> Path:
    def train(path: Path) -> None:
        lines = map("__label__{} {}".format, labels, texts)
        source = cached_file(f"{name}.labelled", lambda new: files.write_lines(new, lines))
        # With few threads, version 0.9.3 leaves part of its matrix uninitialised.
        model = fasttext.train_supervised(str(source), thread=12, verbose=0, **settings)
        model.save_model(str(path))

    return cached_file(f"{name}.bin", train)


def quality_model() -> Path:
    """Its shape is that of the quality classifiers that come with the open corpora."""
    return trained("quality", *reviews("train"), wordNgrams=2, bucket=scaled(2_000_000), epoch=2)


def wide_model() -> Path:
    """Its shape is that of the language identifiers with the most labels."""
    settings = {"dim": 256, "minn": 2, "maxn": 5, "bucket": scaled(1_000_000), "epoch": 1, "lr": 1}
    return trained("wide", *catalogue("train"), **settings)


def install_turbo(folder: Path) -> None:
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", str(folder)]
    subprocess.run([*pip, "fasttext-turbo"], check=True)


class Peer(subprocess.Popen):
    def __init__(self, build: str, model: Path, texts: Path):
        own = {"PYTHONPATH": str(cached_file(build, install_turbo))} if "turbo" in build else {}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        super().__init__([sys.executable, WORKER, model, texts], env=os.environ | own, **pipes)
        self.memory = int(self.stdout.readline())

    def ask(self, request: str = "score") -> list:
        print(request, file=self.stdin, flush=True)
        return json.loads(self.stdout.readline())


@pytest.fixture
def compare(race, record, tmp_path):
    def run(work: str, path: Path, texts: list[str], target: float) -> None:
        texts = [text.replace("\n", " ") for text in dict.fromkeys(texts)]
        size, opened = sum(len(text.encode()) + 1 for text in texts) / 1e6, []
        (tmp_path / "texts.json").write_text(json.dumps(texts))
        lrcore.load(path).save(tmp_path / "model.lrc")

        def reopen() -> None:
            # A model that had seen these texts would remember their words.
            opened[:] = [lrcore.load(tmp_path / "model.lrc", threads=1)]
            opened[0].hypothesis("")

        with ExitStack() as stack:
            peers = {
                build: stack.enter_context(Peer(build, path, tmp_path / "texts.json"))
                for build in ("fastText", "fasttext-turbo")
            }
            ours, others = race(
                Side(lambda: opened[0].predict(texts), size, prepare=reopen),
                {build: Side(peer.ask, size) for build, peer in peers.items()},
            )
            theirs = [best.removeprefix("__label__") for (best,) in peers["fastText"].ask("labels")]
        assert np.mean(opened[0].predict(texts) == theirs) > 0.999
        fastest = min(others, key=others.get)
        record(work, ours, fastest, others[fastest], target, "s/MB")

    return run


def test_two_classes(compare):
    compare("two classes, word pairs, on IMDB", quality_model(), reviews("test").texts, 15)


@pytest.mark.skipif(not CORPORA, reason="needs the corpora: set LRCORE_DATA")
@pytest.mark.parametrize(("corpus", "target"), [("IMDB", 10), ("languages", 4)])
def test_languages(compare, corpus, target):
    texts = reviews("test").texts if corpus == "IMDB" else labelled(corpus, "train").texts
    compare(f"lid.176.ftz on {corpus}", CORPORA / "fasttext" / "lid.176.ftz", texts, target)


def test_thousands_of_labels(compare):
    work = f"{N_CLASSES:,} labels, 256 dimensions, runs of characters"
    compare(work, wide_model(), catalogue("test").texts, 2)


@pytest.mark.parametrize("limit", [pytest.param(500e6, marks=memory_marks)])
def test_memory(record, tmp_path, limit):
    converted, texts = tmp_path / "quality.lrc", tmp_path / "texts.json"
    peak = probe("convert", quality_model(), converted)["private"]
    record("converting the model of two classes", peak, "the limit", limit, 1, "bytes")
    texts.write_text("[]")
    with Peer("fastText", quality_model(), texts) as peer:
        ours = probe("hold", converted, files.text_file("long", 32))["private"]
        record("holding it, after scoring IMDB", ours, "fastText", peer.memory, 20, "bytes")
