"""The peers' models, trained once on the reviews, and each one's way to score a file.

Each side scores as many megabytes as it needs a second or two for. Its time to start and to load
its model is left out, since on that slice it would count for more than on the whole file.
"""

import os
import shutil
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import joblib
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline

from benchmarks import files
from benchmarks.harness.cache import cached_file
from benchmarks.harness.timing import Side, seconds
from benchmarks.workloads import reviews, tokenised


def recipe(ngrams: int) -> Pipeline:
    """scikit-learn's usual way to classify text."""
    return make_pipeline(TfidfVectorizer(ngram_range=(1, ngrams)), LogisticRegression())


def saved_pipeline() -> Path:
    def train(path: Path) -> None:
        joblib.dump(recipe(ngrams=2).fit(*reviews("train")), path)

    return cached_file("pipeline-2.joblib", train)


def scikit_learn(length: str, output: Path) -> Side:
    pipeline, source = joblib.load(saved_pipeline()), files.text_file(length, 8)

    def score() -> None:
        batches = (pipeline.predict_proba(batch)[:, 1].tolist() for batch in _batches(source))
        files.write_lines(output, (f"{p:.6f}" for batch in batches for p in batch))

    return Side(score, files.megabytes(source))


def fasttext(length: str, output: Path) -> Side:
    library = pytest.importorskip("fasttext")

    def train(path: Path) -> None:
        source = _training_file("fasttext", lambda text, y: f"__label__{y} {tokenised(text)}")
        # Ten dimensions, as in its paper, score much faster than the default hundred. With few
        # threads, version 0.9.3 leaves part of its matrix uninitialised.
        settings = {"dim": 10, "epoch": 2, "wordNgrams": 2, "thread": 12, "verbose": 0}
        library.train_supervised(str(source), **settings).save_model(str(path))

    model = library.load_model(str(cached_file("model-2.fasttext", train)))
    source = files.text_file(length, 32, "tokens")

    def score() -> None:
        rows = (
            row for lines in _batches(source) for row in zip(*model.predict(lines), strict=True)
        )
        files.write_lines(output, (f"{labels[0]}\t{p[0]:.6f}" for labels, p in rows))

    return Side(score, files.megabytes(files.text_file(length, 32)))


def vowpal_wabbit(length: str, output: Path) -> Side:
    library = pytest.importorskip("vowpalwabbit")

    def run(*arguments: object) -> None:
        library.Workspace(arg_list=["--quiet", *map(str, arguments)]).finish()

    def train(path: Path) -> None:
        source = _training_file(
            "vw", lambda text, y: f"{2 * y - 1} {files.for_vowpal_wabbit(text)}"
        )
        features = ["-b", 22, "--ngram", 2]
        run("-d", source, "-f", path, "--loss_function=logistic", "--link=logistic", *features)

    model = cached_file("model-2.vw", train)
    score = partial(run, "-t", "-i", model, "-p", output, "-d")
    size = files.megabytes(files.text_file(length, 128))
    return _without_startup(score, files.text_file(length, 128, "vw"), size)


def liblinear_predict(output: Path) -> Side:
    if not (shutil.which("liblinear-train") and shutil.which("liblinear-predict")):
        pytest.skip("needs liblinear-train and liblinear-predict (Debian's liblinear-tools)")

    def train(path: Path) -> None:
        command = ["liblinear-train", "-q", "-s", "7", files.words_as_svmlight(), path]
        subprocess.run(command, check=True)

    model = cached_file("model.liblinear", train)

    def score(source: Path) -> None:
        subprocess.run(["liblinear-predict", "-q", "-b", "1", source, model, output], check=True)

    source = files.words_as_svmlight(copies=4)
    return _without_startup(score, source, files.megabytes(source))


def _without_startup(score: Callable[[Path], None], source: Path, size: float) -> Side:
    startup = min(seconds(lambda: score(Path(os.devnull))) for _ in range(2))
    return Side(lambda: score(source), size, startup)


def _training_file(suffix: str, line: Callable[[str, int], str]) -> Path:
    return cached_file(
        f"reviews.{suffix}", lambda path: files.write_lines(path, map(line, *reviews("train")))
    )


def _batches(source: Path) -> Iterator[list[str]]:
    with source.open(encoding="utf-8", newline="\n") as file:
        while batch := [line[:-1] for line in islice(file, 10_000)]:
            yield batch
