"""A fastText model does what any other does, or says why it cannot."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import lrcore
from lrcore.cli.commands import lrcore as commands

KINDS = {
    "two classes": {"labels": ("pos", "neg"), "wordNgrams": 2},
    "multiplied out": {"wordNgrams": 2, "minn": 2, "maxn": 3},
    "tree": {"loss": "hs", "wordNgrams": 2},
    "tree after a product": {"loss": "hs", "labels": 12, "wordNgrams": 2},
    "sigmoids": {"loss": "ova", "labels": 2, "wordNgrams": 2},
    "several labels": {"loss": "ova", "several": True, "wordNgrams": 2},
}
ROWS = ["the word0 film", "a word1 café", "word1 of word1", "x word0"]


@pytest.fixture(params=KINDS)
def path(request, trained):
    return trained(**KINDS[request.param])


@pytest.fixture
def run(capsys):
    def run(*words):
        commands.main(list(map(str, words)), standalone_mode=False)
        return capsys.readouterr().out

    return run


def named(model, n):
    return ("pos", "neg")[n] if "pos" in model.classes else f"c{n}"


def test_shares_add_up_to_the_margin(path, texts):
    model = lrcore.load(path)
    for text in texts[:20]:
        found, margins = model.explain(text), model.margins([text])[0]
        margin = margins[model.classes.index(found.label)] if np.ndim(margins) else margins
        assert sum(found.shares.values()) + found.bias == pytest.approx(margin, 1e-4, 1e-4)
    assert {"word1", "the_word1"} <= model.explain("the word1").shares.keys()


def test_weights_are_those_of_words(path, run):
    model = lrcore.load(path)
    own, other = (np.ravel(model.weights[f"word{n}"]) for n in (1, 0))
    assert own[1] > other[1] if len(own) > 1 else own < other
    assert "café" in model.weights
    word, weight = model.top_features(1)[model.classes[1]][0]
    assert np.ravel(model.weights[word])[:2][-1] == pytest.approx(weight, 1e-4)
    assert pickle.loads(pickle.dumps(model.weights))["word1"] == model.weights["word1"]
    assert word in run("weights", path)
    assert "word1" in run("explain", path, "the word1")


@pytest.mark.filterwarnings("ignore::lrcore.DataWarning")
def test_testing_and_its_report(path, run, save, tmp_path):
    model = lrcore.load(path)
    labels = [named(model, n) for n in (0, 1, 1, 1)]
    lines = "".join(f"__label__{y} {text}\n" for y, text in zip(labels, ROWS, strict=True))
    source = save(lines)
    assert model.score(ROWS, labels) == model.score(lrcore.read(source)) == 0.75
    assert pickle.loads(pickle.dumps(model.test(ROWS, labels))).rows == 4
    printed = run("test", path, source, "--against", path, "--json", "--out", tmp_path / "out")
    assert json.loads(printed)["rows"] == 4
    assert "word0" in (tmp_path / "out" / "report.html").read_text("utf-8")


def test_files_frames_and_pickles(path, save, tmp_path):
    model = lrcore.load(path)
    expected = model.predict_proba([*ROWS, ""])
    assert np.array_equal(model.predict_proba(pd.Series([*ROWS, None])), expected)
    assert np.array_equal(model.hypothesis(None), model.hypothesis(""))
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict_proba([*ROWS, ""]), expected)
    records = (json.dumps({"text": text.replace(" ", "\n")}) + "\n" for text in ROWS)
    source = save("".join(records), "rows.jsonl")
    model.score_file(source, tmp_path / "scores.csv", all_classes=True)
    np.testing.assert_allclose(
        pd.read_csv(tmp_path / "scores.csv").iloc[:, 1:], expected[:-1], atol=1e-12
    )
    model.filter(source, tmp_path / "kept", classes=named(model, 1))
    kept = (tmp_path / "kept" / "rows.jsonl").read_text("utf-8").splitlines()
    assert ["word1" in line for line in kept] == [True, True]
    options = {"models": {"m": path}, "classes": {"m": [named(model, 1)]}, "where": "m>0.5"}
    assert lrcore.curate(source, tmp_path / "curated", **options).kept == 2


def test_converting(path, run, tmp_path):
    run("convert", path, "-o", tmp_path / "new.lrc")
    before, after = (json.loads(run("info", own, "--json")) for own in (path, tmp_path / "new.lrc"))
    assert (before.pop("format_version"), after.pop("format_version")) == ("fastText 12", 4)
    assert before | {"size": 0} == after | {"size": 0}
    assert "ngrams=2" in run("info", path)
    lrcore.load(tmp_path / "new.lrc").save(tmp_path / "again.lrc")
    assert (tmp_path / "again.lrc").read_bytes() == (tmp_path / "new.lrc").read_bytes()


def test_a_line_may_start_with_a_word_that_names_a_class(trained, run, save):
    path, lines = trained(labels=("la", "el", "en")), "la casa\nel perro\nen casa\n" * 3
    assert run("predict", path, save(lines)).count("\n") == 9
    with pytest.raises(lrcore.InputError, match="--labelled"):
        run("predict", path, save(lines.replace(" ", "\t")))


@pytest.mark.parametrize("loss", ["softmax", "ova"])
def test_against_a_model_of_lrcores(trained, loss):
    labels = ["c0", "c1", "c1", "c0"]
    theirs = lrcore.load(trained(labels=2, loss=loss))
    ours = lrcore.LogisticRegression().fit(ROWS, labels, positive="c0")
    for one, other in ((theirs, ours), (ours, theirs)):
        found = one.test(ROWS, labels, against=other).to_dict()
        assert found["accuracy"] == found["against"]["accuracy"] == 1


def test_a_model_comes_through_a_pipe(trained, save):
    command = [sys.executable, "-m", "lrcore", "predict", "/dev/stdin", save("word1\n")]
    done = subprocess.run(command, input=trained().read_bytes(), capture_output=True, check=True)
    assert done.stdout.startswith(b"c1\t")


@pytest.mark.parametrize("loss", ["softmax", "hs"])
def test_which_of_two_classes_is_positive(trained, theirs, run, save, tmp_path, loss):
    by_name = trained(labels=("spam", "ham"), loss=loss)
    assert lrcore.load(by_name).classes == ("ham", "spam")
    assert lrcore.load(by_name).hypothesis("word0") > 0.9

    path, source = trained(labels=("lq", "hq"), loss=loss), save("word0\nword1\nword1\n")
    assert lrcore.load(path).classes == ("lq", "hq")
    with pytest.raises(lrcore.UsageError, match="--class"):
        lrcore.load(path).filter(source, tmp_path / "none")
    for positive, kept in (("hq", 2), ("lq", 1)):
        run("convert", path, "-o", tmp_path / "new.lrc", "--positive", positive)
        model = lrcore.load(tmp_path / "new.lrc")
        assert model.classes[1] == positive
        assert model.filter(source, tmp_path / positive).kept == kept
        expected = theirs(path, ROWS, model.classes)
        np.testing.assert_allclose(model.predict_proba(ROWS), expected, rtol=0, atol=1e-4)


def test_only_texts_can_be_scored(trained, save):
    model = lrcore.load(trained(labels=2))
    data = lrcore.Dataset.from_dicts([{"a": 1}, {"b": 1}], ["c0", "c1"])
    for attempt in (
        lambda: model.hypothesis({"word1": 1}),
        lambda: model.predict([{"word1": 1}]),
        lambda: model.predict(sparse.eye(3, format="csr")),
        lambda: model.predict(data),
        lambda: model.cost(data),
        lambda: model.gradient(data),
        lambda: model.score_file(save("word1 1\n"), format="pairs"),
        lambda: lrcore.LogisticRegression(init=model),
    ):
        with pytest.raises(lrcore.UsageError, match="fastText model"):
            attempt()
    with pytest.raises(lrcore.UsageError, match="without tokenizer="):
        lrcore.load(trained(labels=2), tokenizer=list)


def test_fasttexts_file_is_never_replaced(trained, save):
    whole = trained().read_bytes()
    path = save(whole, "model.bin")
    with pytest.raises(lrcore.UsageError, match="would be lost"):
        lrcore.load(trained()).save(path)
    assert path.read_bytes() == whole
