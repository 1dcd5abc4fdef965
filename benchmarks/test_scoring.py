"""Scoring, file to file on two cores, and from Python."""

from pathlib import Path

import joblib
import pytest

import lrcore
from benchmarks import files
from benchmarks.harness.timing import Side
from benchmarks.peers import scorers
from benchmarks.workloads import sentences

SECTION = "Scoring"

PEERS = {
    "Vowpal Wabbit": (scorers.vowpal_wabbit, 3),
    "fastText": (scorers.fasttext, 8),
    "scikit-learn": (scorers.scikit_learn, 40),
}
"""How to run each peer, and the target against it."""


@pytest.fixture
def output(tmp_path):
    yield tmp_path / "scores.tsv"
    (tmp_path / "scores.tsv").unlink(missing_ok=True)


def scoring(model: Path, source: Path, output: Path, threads=2, size=None, **options) -> Side:
    """lrcore's side, opening the model included."""
    return Side(
        lambda: lrcore.load(model, threads=threads).score_file(source, output, **options),
        size or files.megabytes(source),
    )


@pytest.mark.parametrize("length", ["long", "short"])
def test_text(race, record, saved_model, output, length):
    source, sides, missing = files.text_file(length, 1000), {}, []
    for name, (peer, _) in PEERS.items():
        try:
            sides[name] = peer(length, output.with_name("peer.txt"))
        except pytest.skip.Exception as reason:
            missing.append(str(reason))
    sides["one"] = scoring(saved_model(2), source, output, threads=1)
    ours, others = race(scoring(saved_model(2), source, output), sides)

    work = f"{length} texts, bigram model"
    for name, (_, target) in PEERS.items():
        if name in others:
            record(f"{work}, against {name}", ours, name, others[name], target, "s/MB")
    record(f"{work}, two threads", ours, "one thread", others["one"], 1.7, "s/MB")
    if missing:
        pytest.skip("; ".join(missing))


def test_svmlight(race, record, output):
    peer, model = scorers.liblinear_predict(output), output.with_name("model.lrc")
    source = files.words_as_svmlight(copies=32)
    lrcore.LogisticRegression().fit(lrcore.read(files.words_as_svmlight())).save(model)
    ours, others = race(scoring(model, source, output, format="svmlight"), {"peer": peer})
    record("svmlight rows", ours, "liblinear-predict -b 1", others["peer"], 6, "s/MB")


def test_tables(race, record, saved_model, output):
    plain = files.text_file("short", 256)
    tables = {form: files.text_file("short", 256, form.lower()) for form in ("CSV", "Parquet")}
    sides = {
        form: scoring(saved_model(1), source, output, size=files.megabytes(plain), text="text")
        for form, source in tables.items()
    }
    lines, others = race(scoring(saved_model(1), plain, output), sides)
    for form, ours in others.items():
        record(f"short texts as {form}", ours, "plain lines", lines, 0.5, "s/MB")


def test_scripts(race, record, saved_model, output):
    sources = {script: files.text_file("long", 256, script=script) for script in files.SCRIPTS}
    sides = {name: scoring(saved_model(1, name), path, output) for name, path in sources.items()}
    in_ascii, others = race(sides.pop("ASCII"), sides)
    for script, ours in others.items():
        record(f"{script} long texts", ours, "ASCII", in_ascii, 0.6, "s/MB")


def test_one_sentence(race, record, saved_model):
    pipeline, texts = joblib.load(scorers.saved_pipeline()), sentences()[:2000]
    model = lrcore.load(saved_model(2))
    ours, others = race(
        Side(lambda: [model.hypothesis(text) for text in texts], len(texts)),
        {
            "list": Side(lambda: [model.predict_proba([text]) for text in texts], len(texts)),
            "peer": Side(lambda: [pipeline.predict_proba([text]) for text in texts[:50]], 50),
        },
    )
    record("one sentence, hypothesis", ours, "scikit-learn", others["peer"], 50)
    record("one sentence, predict_proba", others["list"], "scikit-learn", others["peer"], None)


def test_opening(race, record, saved_model):
    # With a first sentence scored, work that either side puts off until then is counted.
    pipeline, model, text = scorers.saved_pipeline(), saved_model(2), sentences()[0]
    ours, others = race(
        Side(lambda: lrcore.load(model).hypothesis(text)),
        {"peer": Side(lambda: joblib.load(pipeline).predict_proba([text]))},
    )
    record("opening the bigram model, to a first score", ours, "joblib.load", others["peer"], 10)
