"""A cluster gives the models and the figures that one machine does."""

import json

import numpy as np
import pytest

pytest.importorskip("distributed")

import lrcore
import lrcore.dask
from lrcore import LogisticRegression, TextFeatures
from lrcore.api.base import state_of
from lrcore.data import census

WORDS = TextFeatures(ngrams=1)
TIGHT = 1e-15
NEED_EVERY_ROW = {"pooled", "calibration_error", "best_f1"}


@pytest.fixture
def both(client, reviews, shards):
    """both(classes) reads the same uneven files locally and on the cluster."""

    def read(classes=("neg", "pos"), n_rows=150, extra=()):
        texts, labels = reviews(n_rows, classes)
        lines = [f"{label},{row % 4 / 2},{texts[row]}" for row, label in enumerate(labels)]
        paths = shards([*lines, *extra], [40, 0], ".csv", "label,w,text\n")
        keywords = {"text": "text", "label": "label", "weight": "w", "features": WORDS}
        return lrcore.read(*paths, **keywords), lrcore.dask.read(*paths, **keywords)

    return read


def assert_same_model(ours, theirs, data):
    assert ours.classes == theirs.classes
    assert list(ours.weights) == list(theirs.weights)
    assert state_of(ours).model.settings == state_of(theirs).model.settings
    np.testing.assert_allclose(ours.predict_proba(data), theirs.predict_proba(data), 0, 1e-6)


@pytest.mark.parametrize(
    "settings",
    [
        {"weighting": "count", "penalty": 3},
        {"weighting": "count", "penalty": 10, "min_count": 3, "bias": False},
        {"weighting": "binary", "penalty": 10, "class_weight": {"pos": 3}},
        {"weighting": "tfidf", "min_count": 2},
        {"weighting": "nb", "class_weight": "balanced"},
        {"penalty": 30, "min_count": 2},
    ],
    ids=str,
)
def test_fit_is_the_single_machine_model(both, settings):
    local, spread = both()
    model = LogisticRegression(tol=TIGHT, **settings)
    assert lrcore.dask.fit(model, spread) is model
    assert model.report.reason == "tol"
    assert_same_model(model, LogisticRegression(tol=TIGHT, **settings).fit(local), local)


@pytest.mark.parametrize("weighting", ["count", "blend"])
def test_three_classes(both, weighting):
    local, spread = both(("a", "b", "c"))
    settings = {"penalty": 100, "tol": TIGHT, "weighting": weighting}
    model = lrcore.dask.fit(LogisticRegression(**settings), spread)
    assert_same_model(model, LogisticRegression(**settings).fit(local), local)


def test_a_class_with_no_training_weight_is_never_predicted(both):
    local, spread = both(("a", "b", "c"))
    settings = {"penalty": 100, "tol": TIGHT, "weighting": "count", "class_weight": {"b": 0}}
    model = lrcore.dask.fit(LogisticRegression(**settings), spread)
    assert model.predict_proba(local)[:, 1].max() < 1e-15
    assert_same_model(model, LogisticRegression(**settings).fit(local), local)


def test_no_penalty_warns_of_unbounded_weights(client, shards):
    data = lrcore.dask.read(*shards(["1 good 1", "0 bad 1"], [1]), format="pairs")
    with pytest.warns(lrcore.ConvergenceWarning, match="unbounded"):
        lrcore.dask.fit(LogisticRegression(0), data)


def test_max_passes_warns(both):
    with pytest.warns(lrcore.ConvergenceWarning, match="max_passes"):
        lrcore.dask.fit(LogisticRegression(weighting="count", max_passes=2), both()[1])


def assert_same_figures(ours, theirs):
    if isinstance(ours, dict):
        assert ours.keys() == theirs.keys() - NEED_EVERY_ROW
        for name in ours.keys() - {"fit"}:
            assert_same_figures(ours[name], theirs[name])
    elif isinstance(ours, list | tuple):
        for one, other in zip(ours, theirs, strict=True):
            assert_same_figures(one, other)
    else:
        assert ours == (pytest.approx(theirs, abs=1e-6) if isinstance(theirs, float) else theirs)


def test_cross_validation_with_a_search(both, tmp_path):
    local, spread = both()
    model = LogisticRegression(
        [3, 30], tol=TIGHT, weighting="tfidf", threshold="f1", class_weight="balanced"
    )
    folds = {"folds": 3, "shuffle": True, "stratify": True, "seed": 7}
    ours = lrcore.dask.cross_validate(model, spread, **folds)
    theirs = lrcore.cross_validate(model, local, **folds)
    assert repr(model) == "<LogisticRegression: not fitted>"
    assert ours.mean.roc_auc > 0.6
    assert_same_figures(ours.to_dict(), theirs.to_dict())
    assert_same_model(ours.folds[1].model, theirs.folds[1].model, local)

    ours.write(tmp_path / "ours")
    theirs.write(tmp_path / "theirs")
    assert json.loads((tmp_path / "ours/metrics.json").read_text()) == ours.to_dict()
    assert lrcore.load(tmp_path / "ours/model2.txt").threshold == ours.folds[2].threshold
    for name in ("predict.txt", "predict0.txt", "predict2.txt"):
        one, other = (np.loadtxt(tmp_path / side / name, str) for side in ("ours", "theirs"))
        assert one[:, :2].tolist() == other[:, :2].tolist()
        np.testing.assert_allclose(one[:, 2].astype(float), other[:, 2].astype(float), 0, 1e-6)


@pytest.mark.filterwarnings("ignore::lrcore.DataWarning")
def test_cross_validation_of_three_classes(both, tmp_path):
    local, spread = both(("a", "b", "c"))
    model = LogisticRegression(30, tol=TIGHT, weighting="count")
    ours = lrcore.dask.cross_validate(model, spread, folds=2)
    theirs = lrcore.cross_validate(model, local, folds=2)
    assert_same_figures(ours.to_dict(), theirs.to_dict())
    ours.write(tmp_path / "ours")
    theirs.write(tmp_path / "theirs")
    one, other = (np.loadtxt(tmp_path / side / "predict.txt", str) for side in ("ours", "theirs"))
    assert one[0].tolist() == other[0].tolist()
    assert one[:, :2].tolist() == other[:, :2].tolist()


def test_fit_chooses_a_penalty_and_a_threshold(both):
    local, spread = both()
    settings = {"penalty": [30, 300], "tol": TIGHT, "weighting": "binary", "min_recall": 0.9}
    ours = lrcore.dask.fit(LogisticRegression(**settings), spread, folds=2)
    theirs = LogisticRegression(**settings).fit(local, folds=2)
    assert ours.threshold == pytest.approx(theirs.threshold, abs=1e-6)
    assert ours.penalty_curve.best == theirs.penalty_curve.best
    assert_same_model(ours, theirs, local)


def test_several_labels(client, reviews, shards, tmp_path):
    texts, labels = reviews(120)
    lines = [
        f"{text} __label__{label}{' __label__long' * (len(text) > 18)}"
        for text, label in zip(texts, labels, strict=True)
        if label == "pos" or len(text) % 2
    ]
    paths = shards([line.replace("__label__neg", "__label__long") for line in lines], [40])
    local, spread = (read(*paths, features=WORDS) for read in (lrcore.read, lrcore.dask.read))
    settings = {"penalty": 30, "tol": TIGHT, "weighting": "binary", "threshold": "f1"}
    ours = lrcore.dask.cross_validate(LogisticRegression(**settings), spread, folds=2)
    theirs = lrcore.cross_validate(LogisticRegression(**settings), local, folds=2)
    assert_same_figures(ours.to_dict(), theirs.to_dict())
    ours.write(tmp_path / "ours")
    theirs.write(tmp_path / "theirs")
    one, other = (
        [row.split("\t")[:2] for row in (tmp_path / side / "predict.txt").read_text().splitlines()]
        for side in ("ours", "theirs")
    )
    assert one == other
    assert any("," in truth for truth, _ in one)

    settings = {"penalty": 100, "tol": TIGHT, "threshold": "f1"}
    model = lrcore.dask.fit(LogisticRegression(**settings), spread, folds=2)
    same = LogisticRegression(**settings).fit(local, folds=2)
    assert model.threshold == pytest.approx(same.threshold, abs=1e-6)
    assert_same_model(model, same, local)


def test_max_size(client, reviews, shards, tmp_path):
    texts, labels = reviews(200)
    paths = shards([f"{y}\t{text}" for y, text in zip(labels, texts, strict=True)], [80])
    local, spread = lrcore.read(*paths), lrcore.dask.read(*paths)
    settings = {"penalty": 10, "tol": TIGHT, "weighting": "tfidf", "max_size": 1500}
    model = lrcore.dask.fit(LogisticRegression(**settings), spread)
    model.save(tmp_path / "m.lrc")
    assert (tmp_path / "m.lrc").stat().st_size <= 1500
    # The solvers' reports differ in length, which leaves room for a few weights more or fewer.
    same = LogisticRegression(**settings).fit(local)
    fewer, more = sorted([set(model.weights), set(same.weights)], key=len)
    assert fewer <= more
    assert 0.9 * len(more) < len(fewer) < len(local.vocabulary) / 2
    np.testing.assert_allclose(model.predict_proba(local), same.predict_proba(local), 0, 0.02)


def test_min_accuracy(both):
    local, spread = both(("a", "b", "c"), 400)
    settings = {"penalty": 30, "tol": TIGHT, "weighting": "count", "min_accuracy": 0.7}
    ours = lrcore.dask.fit(LogisticRegression(**settings), spread, folds=2)
    theirs = LogisticRegression(**settings).fit(local, folds=2)
    assert ours.min_probability == pytest.approx(theirs.min_probability, abs=1e-6)
    assert 0 < ours.predict(local).tolist().count(None) < len(local)


def test_several_columns(client, reviews, shards):
    texts, labels = reviews(90)
    lines = [f"{labels[n]},{text},{'xyz'[n % 3]},{len(text)}" for n, text in enumerate(texts)]
    paths = shards(lines, [40], ".csv", "label,text,kind,size\n")
    columns = {"text": "text", "category": "kind", "number": "size", "features": WORDS}
    local, spread = (read(*paths, **columns) for read in (lrcore.read, lrcore.dask.read))
    model = lrcore.dask.fit(LogisticRegression(100, tol=TIGHT), spread)
    assert "kind=x" in model.weights
    assert_same_model(model, LogisticRegression(100, tol=TIGHT).fit(local), local)


def test_a_prior(both, tmp_path):
    local, spread = both()
    vectors = np.random.default_rng(0).normal(size=(24, 3)).tolist()
    words = [" ".join(map(str, [f"w{n}", *vector])) for n, vector in enumerate(vectors)]
    (path := tmp_path / "words.vec").write_text("\n".join([*words, "unseen 1 2 3"]))
    model = lrcore.dask.fit(LogisticRegression(100, tol=TIGHT, prior=path), spread)
    assert "unseen" in model.weights
    assert_same_model(model, LogisticRegression(100, tol=TIGHT, prior=path).fit(local), local)


def test_past_the_gathering_limit(both, monkeypatch):
    local, spread = both()
    monkeypatch.setattr("lrcore.data.rows.MOST_GATHERED_ROWS", 100)
    model = LogisticRegression(10, weighting="count", tol=1e-3)
    result = lrcore.dask.cross_validate(model, spread, folds=3)
    assert "within each partition" in result.description
    assert result.mean.accuracy > 0.6
    assert np.isnan(result.mean.roc_auc)
    held_out = np.array([fold.metrics.confusion.sum(axis=1) for fold in result.folds])
    assert held_out.sum(axis=0).tolist() == np.bincount(local.codes).tolist()
    assert held_out.min() > 10

    with pytest.raises(lrcore.UsageError, match="shuffle or stratify is limited to 100 rows"):
        lrcore.dask.cross_validate(model, spread, shuffle=False)
    with pytest.raises(lrcore.UsageError, match="at least 2 folds"):
        lrcore.dask.cross_validate(model, spread, folds=1)
    with pytest.raises(lrcore.UsageError, match="threshold by cross-validation is limited"):
        lrcore.dask.fit(LogisticRegression(weighting="nb", threshold="f1"), spread)


def test_past_the_gathering_limit_features_are_stratified(client, shards, monkeypatch):
    monkeypatch.setattr("lrcore.data.rows.MOST_GATHERED_ROWS", 100)
    lines = [f"{int(row % 3 == 0)} w{row % 6} 1" for row in range(150)]
    data = lrcore.dask.read(*shards(lines, [40, 0]), format="pairs")
    result = lrcore.dask.cross_validate(LogisticRegression(tol=1e-3), data, folds=3)
    held_out = np.array([fold.metrics.confusion.sum(axis=1) for fold in result.folds])
    assert held_out.sum(axis=1).tolist() == [50, 50, 50]
    assert np.ptp(held_out, axis=0).max() <= 2


@pytest.mark.parametrize("limit", [100, 1000])
def test_copies_in_other_files_share_a_fold(client, reviews, shards, monkeypatch, limit):
    monkeypatch.setattr("lrcore.data.rows.MOST_GATHERED_ROWS", limit)
    texts, _ = reviews(150)
    lines = [f"{row % 2} {text}" for row, text in enumerate(dict.fromkeys(texts))]
    paths = shards(lines * 2, [len(lines)])
    model = LogisticRegression(0.1, weighting="binary", tol=1e-3)
    result = lrcore.dask.cross_validate(model, lrcore.dask.read(*paths), folds=3)
    assert result.mean.accuracy < 0.65 < result.folds[0].train_metrics.accuracy
    if limit == 1000:
        local = lrcore.cross_validate(model, lrcore.read(*paths), folds=3)
        assert [own.metrics.rows for own in result.folds] == [len(own.rows) for own in local.folds]
        assert result.description == local.description


@pytest.mark.parametrize("weighting", [None, "count"])
def test_an_update_is_the_same_as_on_one_machine(both, weighting):
    local, spread = both()
    names = local.vocabulary
    texts = [" ".join(names[(row * 7 + i) % len(names)] for i in range(5)) for row in range(40)]
    old = LogisticRegression(weighting=weighting, features=local.features)
    old.fit(texts, [local.classes[row % 2] for row in range(40)])
    ours, theirs = (LogisticRegression(init=old, tol=1e-10) for _ in range(2))
    found = lrcore.dask.fit(ours, spread).predict_proba(local)
    np.testing.assert_allclose(found, theirs.fit(local).predict_proba(local), atol=1e-3)
    assert abs(found - old.predict_proba(local)).max() > 0.1


def test_refusals(both):
    local, spread = both()
    for settings, name in [
        ({"l1": 1}, "l1"),
        ({"solver": "gd"}, "gd"),
    ]:
        with pytest.raises(lrcore.UsageError, match=f"{name} is not available on a cluster"):
            lrcore.dask.fit(LogisticRegression(**settings), spread)
    with pytest.raises(lrcore.UsageError, match=r"lrcore\.dask\.read"):
        lrcore.dask.fit(LogisticRegression(), local)
    pairs = spread.read_again(TextFeatures(ngrams=2))
    with pytest.raises(lrcore.UsageError, match="different text settings"):
        lrcore.dask.fit(LogisticRegression(features=TextFeatures(ngrams=3)), pairs)
    with pytest.raises(lrcore.InputError, match="two classes"):
        lrcore.dask.fit(LogisticRegression(class_weight={"pos": 0}), spread)
    with pytest.raises(lrcore.UsageError, match="more folds"):
        lrcore.dask.cross_validate(LogisticRegression(), spread, folds=151)


def test_only_vectors_travel(client, tmp_path):
    def moved():
        sent = client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total)
        return sum(sent.values())

    (path := tmp_path / "rows.txt").write_text("1 a 1 b 2\n0 b 1 c 1\n1 c 3\n0 a 2\n" * 100_000)
    data = lrcore.dask.read(path, path)
    before = moved()
    model = lrcore.dask.fit(LogisticRegression(weighting="tfidf"), data)
    assert model.report.passes > 5
    assert 0 < moved() - before < len(data), "under a byte a row, over all the passes"


def test_character_ngrams_are_chosen_from_all_the_files(client, shards):
    """No one file has rows enough to choose them."""
    random = np.random.default_rng(0)
    stems = ["".join(random.choice(list("abdegkmnoprtu"), 5)) for _ in range(90)]
    lines = [f"{row % 2} {stem}{('ski', 'sson')[row % 2]}" for row, stem in enumerate(stems)]
    paths = shards(lines, [30, 30])
    local, spread = lrcore.read(*paths), lrcore.dask.read(*paths)
    model = lrcore.dask.fit(LogisticRegression(30, tol=TIGHT), spread)
    assert model.features.word_edges
    assert_same_model(model, LogisticRegression(30, tol=TIGHT).fit(local), local)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("n_rows", [150, 400, 2000])
def test_a_large_corpus_keeps_the_features_of_one_machine(own_client, corpus, shards, n_rows):
    lines = [f"{code}\t{text}" for text, code in zip(*corpus(n_rows), strict=True)]
    paths = shards(lines, [n_rows // 3] * 2)
    own_client.run(lambda many: setattr(census, "_MANY_FEATURES", many), census._MANY_FEATURES)
    local, spread = lrcore.read(*paths), lrcore.dask.read(*paths)
    assert not local.is_whole
    assert list(spread.rows.header.vocabulary) == list(local.vocabulary)
    ours, theirs = (LogisticRegression(30, tol=TIGHT) for _ in range(2))
    assert_same_model(lrcore.dask.fit(ours, spread), theirs.fit(local), local)
