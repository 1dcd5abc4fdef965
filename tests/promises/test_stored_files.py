"""What a release stored opens whole in every later one. store.py wrote each version's folder."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import lrcore

VERSIONS = sorted(Path(__file__).parent.glob("version-*"))
EXPECTED = {folder: json.loads((folder / "expected.json").read_text()) for folder in VERSIONS}
MODELS = [folder / name for folder in VERSIONS for name in EXPECTED[folder]["models"]]

each_version = pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)


def unpickled(folder, name):
    return pickle.loads((folder / f"{name}.pickle").read_bytes())


def assert_scores(model, expected, tolerance=1e-12):
    rows = expected["rows"]
    np.testing.assert_allclose(model.predict_proba(rows), expected["probabilities"], atol=tolerance)
    assert list(model.predict(rows)) == expected["predicted"]
    assert np.array_equal(model.threshold, expected["threshold"])
    assert (model.penalty, len(model.weights)) == (expected["penalty"], expected["n_weights"])


def assert_contains(found, stored):
    """A later release may report more, but all that was reported stays."""
    if isinstance(stored, dict):
        for name, value in stored.items():
            assert_contains(found[name], value)
    elif isinstance(stored, list):
        for pair in zip(found, stored, strict=True):
            assert_contains(*pair)
    else:
        assert found == pytest.approx(stored)


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_model_scores_as_it_did_and_can_be_stored_again(path, tmp_path):
    expected = EXPECTED[path.parent]["models"][path.name]
    model = pickle.loads(path.read_bytes()) if path.suffix == ".pickle" else lrcore.load(path)
    assert type(model) is lrcore.LogisticRegression
    assert_scores(model, expected)
    model.save(tmp_path / "again.lrc")
    assert_scores(lrcore.load(tmp_path / "again.lrc"), expected)
    assert_scores(pickle.loads(pickle.dumps(model)), expected)


@each_version
def test_a_pickled_model_keeps_its_search_and_its_settings(folder):
    model = unpickled(folder, "searched")
    assert model.penalty_curve.penalties == (0.1, 1)
    assert model.report.reason == "tol"
    rows = [{"good": 1.0}, {"dull": 1.0}] * 10
    assert model.fit(rows, ["+1", "-1"] * 10).penalty_curve.penalties == (0.1, 1)


@each_version
@pytest.mark.filterwarnings("ignore::lrcore.DataWarning")
def test_an_unfitted_model_keeps_its_settings_and_its_start(folder):
    model = unpickled(folder, "unfitted").fit(["zebra", "yak"] * 2, ["+1", "-1"] * 2)
    assert (model.penalty, model.features) == (3, lrcore.TextFeatures(1))
    assert {"zebra", "the"} <= set(model.weights)


@each_version
def test_a_pickled_dataset_trains_the_same_model(folder):
    data, expected = unpickled(folder, "dataset"), EXPECTED[folder]
    assert type(data) is lrcore.Dataset
    assert data.labels == expected["labels"]
    assert data.texts([0, 5]) == [expected["texts"][0], expected["texts"][5]]
    model = lrcore.LogisticRegression(weighting="count", tol=1e-12).fit(data)
    assert_scores(model, expected["dataset"], tolerance=1e-5)


@each_version
def test_a_pickled_dataset_outlives_its_file(folder, tmp_path):
    data = unpickled(folder, "dataset-of-file")
    assert data.labels == EXPECTED[folder]["labels"]
    lrcore.cross_validate(lrcore.LogisticRegression(), data, folds=2).write(tmp_path)
    assert (tmp_path / "report.html").exists()


@each_version
def test_a_pickled_cross_validation_has_its_figures_and_models(folder, tmp_path):
    result, expected = unpickled(folder, "cross-validation"), EXPECTED[folder]
    assert_contains(result.to_dict(), expected["cross-validation"])
    assert_scores(result.folds[0].model, expected["models"]["model.txt"])
    result.write(tmp_path)
    assert_scores(lrcore.load(tmp_path / "model0.txt"), expected["models"]["model.txt"])
    assert_contains(unpickled(folder, "metrics").to_dict(), expected["cross-validation"]["pooled"])
    assert unpickled(folder, "sweep").best_f1 == expected["cross-validation"]["best_f1"]["f1"]


@each_version
def test_the_pickled_scikit_learn_adapters_score_as_they_did(folder):
    rows = EXPECTED[folder]["models"]["default.lrc"]["rows"]
    matrix = unpickled(folder, "vectorizer").transform(rows)
    found = unpickled(folder, "adapter").predict_proba(matrix)
    np.testing.assert_allclose(found, EXPECTED[folder]["adapter"], atol=1e-12)


@each_version
def test_the_other_pickles_keep_their_values(folder):
    assert unpickled(folder, "pure").hypothesis({"good": 1.0}) == EXPECTED[folder]["pure"]
    assert unpickled(folder, "explanation").shares == EXPECTED[folder]["explanation"]
    error = unpickled(folder, "error")
    assert (type(error), str(error)) == (lrcore.InputError, "reviews.tsv:3: no label")
