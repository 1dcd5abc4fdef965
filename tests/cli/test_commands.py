import gzip
import json
import os
import re
import select
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics
from sklearn.datasets import load_svmlight_file
from sklearn.linear_model import LogisticRegression as Reference

FEATURES = "+1 good 2 film 1\n-1 bad 1 film 1\n+1 fine 1 good 1\n-1 dull 1 bad 2\n" * 5
ENDLESS = ("--solver", "gd", "--penalty", "0", "--tol", "0", "--threads", "2")


@pytest.fixture
def features(lrcore):
    Path("feature.txt").write_text(FEATURES)
    return "feature.txt"


def test_cv_writes_everything(lrcore):
    tight = ("--tol", 1e-12)
    run = lrcore(
        "cv", "--example", "--out", "results", "--write-folds", "--folds=2", *tight, "--json"
    )
    assert "model-labelled" in run.err
    per_fold = {f"{kind}{i}.txt" for kind in ("model", "predict", "train", "test") for i in (0, 1)}
    assert set(os.listdir("results")) == per_fold | {
        *("predict.txt", "sweep.csv", "metrics.json", "report.html"),
        *("threshold.png", "precision_recall.png", ".lrcore.json"),
    }
    folds = json.loads(run.out)["folds"]
    again = json.loads(lrcore("eval", "results/predict1.txt", "--json").out)
    assert again["f1"] == folds[1]["f1"]

    lrcore("split", "--example", "--folds", 2, "--out", "split")
    assert Path("split/test1.txt").read_bytes() == Path("results/test1.txt").read_bytes()
    lrcore("train", "split/train1.txt", "-o", "m.lrc", *tight)
    for model in ("m.lrc", "results/model1.txt"):
        lrcore("predict", model, "split/test1.txt", "--labelled", "-o", "p.txt")
        expected = np.loadtxt("results/predict1.txt")
        np.testing.assert_allclose(np.loadtxt("p.txt"), expected, atol=1e-4)


def test_the_backends_print_the_same_plain_lines(lrcore, features):
    common = ("cv", features, "--solver", "gd", "--rate", 0.01, "--plain", "--out")
    compiled, pure = lrcore(*common, "a").out, lrcore(*common, "b", "--backend", "pure").out
    assert compiled == pure == "Accuracy = 1\nPrecision = 1\nRecall = 1\nF1 score = 1\n" * 5
    np.testing.assert_allclose(np.loadtxt("a/predict.txt"), np.loadtxt("b/predict.txt"), atol=1e-9)


def test_train_predict_eval_and_sweep_match_scikit_learn(lrcore, corpora):
    heart = corpora / "heart" / "heart_scale"
    lrcore("train", heart, "-o", "m.lrc", "--tol", 1e-13)
    lrcore("predict", "m.lrc", heart, "-o", "p.txt")
    X, y = load_svmlight_file(heart)
    p = Reference(solver="newton-cg", tol=1e-12).fit(X, y).predict_proba(X)[:, 1]
    np.testing.assert_allclose(np.loadtxt("p.txt")[:, 2], p, atol=1e-6)
    found = json.loads(lrcore("eval", "p.txt", "--json").out)
    assert found["f1"] == pytest.approx(metrics.f1_score(y > 0, p > 0.5))
    swept = json.loads(lrcore("sweep", "p.txt", "--json", "--out", "s").out)["+1"]
    assert swept["average_precision"] == pytest.approx(metrics.average_precision_score(y, p))
    assert metrics.f1_score(y > 0, p > swept["threshold"]) == pytest.approx(swept["f1"])


def test_two_files_of_sentences(lrcore, corpora):
    pos, neg = (corpora / "rt-polarity" / f"rt-polarity.{side}" for side in ("pos", "neg"))
    assert "--encoding" in lrcore("cv", "--pos", pos, "--neg", neg, status=2).err
    run = lrcore("cv", "--pos", pos, "--neg", neg, "--encoding", "cp1252", "--json")
    assert "10,662 rows" in run.err
    assert json.loads(run.out)["mean"]["accuracy"] >= 0.76


def test_three_classes_through_every_command(lrcore):
    Path("t.txt").write_text("cat\tit purrs\ndog\tit barks\ncow\tit moos\n" * 10)
    assert "truth \\ predicted" in lrcore("cv", "t.txt", "--penalty", "1,10", "--out", "r").out
    lrcore("train", "t.txt", "-o", "m.lrc")
    assert lrcore("predict", "m.lrc", stdin="moos\n").out.startswith("cow\t")
    lrcore("predict", "m.lrc", "t.txt", "--labelled", "--all-classes", "-o", "p.txt")
    assert json.loads(lrcore("eval", "p.txt", "--json").out)["accuracy"] == 1
    assert list(json.loads(lrcore("sweep", "p.txt", "--json").out)) == ["cat", "cow", "dog"]
    assert re.search(r"for dog +weight\n(it_)?barks", lrcore("weights", "m.lrc").out)
    assert json.loads(lrcore("explain", "m.lrc", "purrs", "--json").out)["label"] == "cat"


def test_a_feature_file_scores_text_once_its_making_is_declared(lrcore):
    made = ("--ngrams", 1, "--stop-words", "--stem")
    Path("t.txt").write_text("+1 I loved the films\n-1 I hated the films\n")
    assert "right after --stem" in lrcore("features", *made, "t.txt", status=2).err
    lrcore("features", "t.txt", *made, "-o", "f.txt")
    assert Path("f.txt").read_text() == "+1 love 1 film 1\n-1 hate 1 film 1\n"
    lrcore("train", "f.txt", "-o", "bare.lrc")
    assert "--stem" in lrcore("explain", "bare.lrc", "loving it", status=2).err
    by_name = json.loads(lrcore("explain", "bare.lrc", "love 1", "--json").out)
    lrcore("train", "f.txt", "-o", "declared.lrc", *made)
    assert json.loads(lrcore("explain", "declared.lrc", "loving it", "--json").out) == by_name


def test_a_feature_file_is_compressed_as_its_name_says(lrcore, features):
    lrcore("features", features, "-o", "f.txt.gz")
    assert gzip.decompress(Path("f.txt.gz").read_bytes()).decode() == FEATURES


def test_stop_words_from_a_file(lrcore):
    Path("t.txt").write_text("+1 a good film\n-1 a bad film\n")
    Path("stop.txt").write_bytes(b"\xef\xbb\xbfFilm\r\n\r\n")
    run = lrcore("features", "t.txt", "--stop-words", "stop.txt")
    assert run.out == "+1 a 1 good 1 a_good 1\n-1 a 1 bad 1 a_bad 1\n"
    assert "t.txt:1" in lrcore("features", "--stop-words", "t.txt", "t.txt", status=2).err


def test_training_options_reach_the_model(lrcore, features):
    options = ("--no-bias", "--l1", 3, "--class-weight", "1=2", "--threshold", 0.25, "--json")
    facts = json.loads(lrcore("train", features, "-o", "m.lrc", *options).out)
    assert (facts["threshold"], facts["features"]) == (0.25, 2)
    assert json.loads(lrcore("weights", "m.lrc", "--json").out)["bias"] == 0
    Path("more.txt").write_text("+1 superb 1\n-1 dire 1\n" * 20)
    lrcore("train", "more.txt", "--init", "m.lrc", "-o", "next.lrc")
    top = json.loads(lrcore("weights", "next.lrc", "--json").out)["top_features"]
    assert set(top["+1"]) == {"good", "superb"}


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("cv", "give DATA"),
        ("cv missing.txt", "missing.txt"),
        ("cv feature.txt --folds 1", "at least 2"),
        ("cv feature.txt --penalty much", "X[,Y,...]|auto"),
        ("cv feature.txt --rate 0.1", "--solver gd"),
        ("cv feature.txt --write-folds", "--out"),
        ("cv feature.txt --out feature.txt", "feature.txt"),
        ("cv feature.txt --backend pure --l1 1", "pure backend"),
        ("cv feature.txt --encoding klingon", "klingon"),
        ("train feature.txt -o feature.txt", "also an input"),
        ("train feature.txt -o nowhere/m.lrc", "nowhere/m.lrc"),
        ("train feature.txt -o .", "names a folder"),
        ("train feature.txt -o -", "stdout"),
        ("predict feature.txt feature.txt", "feature.txt"),
        ("eval feature.txt", "feature.txt"),
    ],
)
def test_bad_usage_is_named(lrcore, features, args, message):
    assert message in lrcore(*args.split(), status=2).err
    assert os.listdir() == [features]
    assert Path(features).read_text() == FEATURES


def test_bad_input_leaves_the_earlier_output_whole(lrcore, features):
    lrcore("train", features, "-o", "m.lrc")
    before = Path("m.lrc").read_bytes()
    Path(features).write_text(FEATURES + "+1 good\n")
    assert "feature.txt:21:" in lrcore("train", features, "-o", "m.lrc", status=2).err
    assert Path("m.lrc").read_bytes() == before


def start(*args):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-m", "lrcore", *args], text=True, **pipes)


def test_a_closed_pipe_ends_quietly(lrcore):
    lrcore("train", "--example", "-o", "m.lrc")
    Path("many.txt").write_text("a good film\n" * 500_000)
    with start("predict", "m.lrc", "many.txt", "--format", "text") as process:
        process.stdout.readline()
        process.stdout.close()
        assert not re.search("rror|Traceback", process.stderr.read())


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
def test_ctrl_c_ends_an_endless_fit_quietly(lrcore, features):
    with start("cv", features, *ENDLESS) as process:
        while "rows" not in process.stderr.readline():
            assert process.poll() is None
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=30)[1].strip() == ""


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_shows_progress_from_worker_threads(lrcore, features):
    import pty

    reader, terminal = pty.openpty()
    command = [sys.executable, "-m", "lrcore", "cv", features, *ENDLESS]
    environment = {**os.environ, "TQDM_NCOLS": "80", "TQDM_NROWS": "24"}
    with subprocess.Popen(command, stderr=terminal, env=environment) as process:
        os.close(terminal)
        shown = b""
        while b"step" not in shown and select.select([reader], [], [], 60)[0]:
            shown += os.read(reader, 1000)
        process.terminate()
    os.close(reader)
    assert re.search(rb"cross-validating \[.*step", shown)
    assert process.returncode == 128 + signal.SIGTERM


def test_names_that_the_console_cannot_show_are_escaped(lrcore, monkeypatch):
    Path("f.txt").write_text("+1 良 1\n-1 bad 1\n", encoding="utf-8")
    lrcore("train", "f.txt", "-o", "m.lrc")
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    assert "\\u826f" in lrcore("weights", "m.lrc").out
