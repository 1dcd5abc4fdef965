"""A fastText model gives fastText's answers, and the pure twin's."""

import random
import struct

import numpy as np
import pytest

import lrcore
from lrcore import _text
from lrcore.core import simd
from lrcore.pure.fasttext import FastText

TOLERANCES = {"softmax": 1e-4, "hs": 1e-3, "ova": 0.008, "ns": 0.008}
RUNS = {"wordNgrams": 3, "minn": 1, "maxn": 4}
FORMS = {
    "words": {},
    "two labels": {"labels": 2, "wordNgrams": 2},
    "runs": RUNS,
    "more labels than dimensions": {"labels": 40, "minn": 3, "maxn": 5},
    "wide": {"labels": 70, "dim": 35, "wordNgrams": 2},
    "quantised": {**RUNS, "quantised": (("dsub", 2),)},
    "pruned": {**RUNS, "quantised": (("cutoff", 600), ("qnorm", True), ("dsub", 3))},
    "quantised output": {"labels": 260, "epoch": 3, "quantised": (("qout", True), ("qnorm", True))},
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("loss", TOLERANCES)
def test_every_loss_and_form(trained, theirs, texts, tmp_path, loss, form):
    path = trained(loss=loss, **FORMS[form])
    model, twin = lrcore.load(path), FastText(path)
    assert [f"__label__{own}".encode() for own in model.classes] == list(twin.labels)
    found, expected = model.predict_proba(texts), theirs(path, texts, model.classes)
    np.testing.assert_allclose(found, expected, rtol=0, atol=TOLERANCES[loss])
    chosen = expected[np.arange(len(texts)), [*map(model.classes.index, model.predict(texts))]]
    assert (chosen >= expected.max(axis=1) - TOLERANCES[loss]).all()
    np.testing.assert_allclose(found[:20], [*map(twin.hypothesis, texts[:20])], rtol=0, atol=1e-4)

    model.save(tmp_path / "model.lrc")
    assert np.array_equal(lrcore.load(tmp_path / "model.lrc").predict_proba(texts), found)


@pytest.mark.parametrize("target", simd.available())
@pytest.mark.parametrize("form", ["two labels", "pruned", "wide"])
def test_every_vector_path(trained, texts, monkeypatch, target, form):
    path = trained(loss="hs", **FORMS[form])
    expected = lrcore.load(path).margins(texts)
    monkeypatch.setattr("lrcore.score.hashed.kernels", simd.load("math", target))
    _text.use_loops(simd.text_loops(target))
    try:
        np.testing.assert_allclose(lrcore.load(path).margins(texts), expected, rtol=0, atol=1e-4)
    finally:
        _text.use_loops(simd.text_loops())


@pytest.mark.parametrize("form", ["two labels", "runs", "wide"])
def test_a_score_depends_on_no_other_row(trained, texts, form):
    """So many new words pass that those which are remembered are replaced, and all forgotten."""
    path, rng = trained(loss="softmax", **FORMS[form]), random.Random(0)
    others = [" ".join(f"w{rng.randrange(10**5)}" for _ in range(30)) for _ in range(3000)]
    rows = rng.sample(texts * 3 + others, len(texts) * 3 + len(others))
    alone = {text: lrcore.load(path).margins([text])[0] for text in texts + others[:20]}
    for threads in (1, 2):
        found = lrcore.load(path, threads=threads).margins(rows)
        for text, margins in zip(rows, found, strict=True):
            assert np.array_equal(margins, alone.get(text, margins))


@pytest.mark.parametrize("loss", ["ova", "ns"])
def test_a_model_of_lines_with_several_labels_gives_several(trained, theirs, texts, loss):
    path = trained(loss=loss, several=True)
    model = lrcore.load(path)
    expected = theirs(path, texts, model.classes)
    np.testing.assert_allclose(model.predict_proba(texts), expected, rtol=0, atol=0.008)
    for labels, chances in zip(model.predict(texts), expected, strict=True):
        is_given = np.isin(model.classes, labels)
        assert (chances[is_given] > 0.49).all()
        assert (chances[~is_given] < 0.51).all()


def test_labels_with_another_prefix_keep_it_and_are_passed_over(trained, theirs):
    path, rows = trained(prefix="#", wordNgrams=2), ["#c1 word2 #other the", "__label__c1 word3"]
    model = lrcore.load(path)
    assert model.classes[0] == "#c0"
    expected = theirs(path, rows, model.classes, prefix="")
    np.testing.assert_allclose(model.predict_proba(rows), expected, rtol=0, atol=1e-4)


def test_version_11_has_no_runs_of_characters(trained, theirs, texts, save):
    whole = trained(loss="softmax", **RUNS).read_bytes()
    path = save(whole[:4] + struct.pack("<i", 11) + whole[8:], "old.bin")
    model = lrcore.load(path)
    expected = theirs(path, texts, model.classes)
    np.testing.assert_allclose(model.predict_proba(texts), expected, rtol=0, atol=1e-4)


def test_the_published_model_of_languages(corpora, theirs, texts):
    path, lines = corpora / "fasttext" / "lid.176.ftz", corpora / "languages" / "train.csv"
    model, rows = lrcore.load(path), texts + lines.read_text("utf-8").split("\n")[1::10]
    expected = theirs(path, rows, model.classes)
    np.testing.assert_allclose(model.predict_proba(rows), expected, rtol=0, atol=1e-3)
    assert model.predict(["Das ist ein kleiner Test"]).tolist() == ["de"]
    for language in ("ru", "de", "nl"):
        words = [word for word, _ in model.top_features(5)[language]]
        assert model.predict(words).tolist() == [language] * 5
