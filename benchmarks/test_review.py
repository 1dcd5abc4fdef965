"""How well `lrcore review` finds wrong labels, and chooses rows to label."""

import csv
import gzip
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

import lrcore
from benchmarks.harness.cache import CORPORA, QUICK
from benchmarks.workloads import sentences
from lrcore.cli.commands import lrcore as commands

SECTION = "Labels"
DRAWS = 1 if QUICK else 5
pytestmark = pytest.mark.skipif(not CORPORA, reason="needs the corpora: set LRCORE_DATA")


def corpus(name: str) -> np.ndarray:
    """A row for each text: the text and its label."""
    if name == "polarity":
        rows = zip(sentences(), ["pos"] * 5331 + ["neg"] * 5331, strict=True)
    elif name == "TREC":
        lines = (CORPORA / "trec" / "train.txt").read_text("latin-1").splitlines()
        rows = (line.split(maxsplit=1)[::-1] for line in lines)
    else:
        with gzip.open(CORPORA / "agnews" / "test.csv.gz", "rt", encoding="utf-8") as file:
            rows = [(f"{row['title']} {row['body']}", row["label"]) for row in csv.DictReader(file)]
    return np.array(list(rows), object)


def saved(rows: np.ndarray, path: Path) -> str:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(
            [("id", "text", "label"), *zip(range(len(rows)), *rows.T, strict=True)]
        )
    return str(path)


def reviewed(folder: Path, rows: np.ndarray, count: int, *options: str) -> list[int]:
    """Run the command, and return the positions of the rows that it lists."""
    output = folder / "listed.csv"
    line = ["review", saved(rows, folder / "rows.csv"), f"--top={count}", "--keep=id", *options]
    commands.main([*line, "-o", str(output)], standalone_mode=False)
    with output.open(encoding="utf-8-sig", newline="") as file:
        return [int(row["id"]) for row in csv.DictReader(file)]


@pytest.fixture(autouse=True)
def _nothing_to_prepare(pytestconfig):
    if pytestconfig.getoption("prepare"):
        pytest.skip("prepared")


def test_flipped_labels(record, tmp_path):
    """Each side names as many suspects as there are flips. cleanlab gets its best settings."""
    rank = pytest.importorskip("cleanlab.rank")
    rows = corpus("AG News")
    classes, truth = np.unique(rows[:, 1], return_inverse=True)
    matrix = TfidfVectorizer(sublinear_tf=True).fit_transform(rows[:, 0])
    count, ours, theirs = len(rows) // 25, [], {}
    for seed in range(min(DRAWS, 3)):
        random = np.random.default_rng(seed)
        codes, flipped = truth.copy(), random.permutation(len(rows))[:count]
        codes[flipped] = (codes[flipped] + random.integers(1, len(classes), count)) % len(classes)
        rows[:, 1] = classes[codes]
        ours += [(codes == truth)[reviewed(tmp_path, rows, count)].mean()]
        for strength in (1, 4):
            peer = LogisticRegression(C=strength)
            chances = cross_val_predict(peer, matrix, codes, method="predict_proba")
            for method in ("self_confidence", "normalized_margin"):
                quality = rank.get_label_quality_scores(codes, chances, method=method)
                wrong = (codes == truth)[np.argsort(quality)[:count]].mean()
                theirs.setdefault((strength, method), []).append(wrong)
    best = min(map(fmean, theirs.values()))
    work = "suspects, with 4% of AG News's labels flipped"
    record(work, fmean(ours), "cleanlab", best, 1, "wrong")


@pytest.mark.parametrize("name", ["AG News", "TREC", "polarity"])
def test_rows_to_label(record, tmp_path, name):
    """From 200 random rows, four rounds each add 200. Another 2,000 rows are the test."""
    rows, ours, theirs = corpus(name), [], []
    for seed in range(DRAWS):
        test, start, pool = np.split(np.random.default_rng(seed).permutation(rows), [2000, 2200])
        labelled, unlabelled = start, saved(pool, tmp_path / "pool.csv")
        for _ in range(4):
            chosen = reviewed(tmp_path, labelled, 200, "--unlabelled", unlabelled)
            labelled = np.vstack([labelled, pool[chosen]])
        for errors, own in ((ours, labelled), (theirs, np.vstack([start, pool[:800]]))):
            errors.append(1 - lrcore.LogisticRegression().fit(*own.T).score(*test.T))
    work = f"{name}, from 200 to 1,000 rows by --unlabelled"
    record(work, fmean(ours), "random rows", fmean(theirs), 1, "wrong")
