"""The results that a release pickled open whole. store_results.py wrote them."""

import json
import pickle
from pathlib import Path

import pandas as pd
import pytest

import lrcore

FOLDER = Path(__file__).parent / "version-2" / "results"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
FRAME = pd.DataFrame(EXPECTED["rows"])

pytestmark = pytest.mark.filterwarnings("ignore::lrcore.DataWarning")


@pytest.fixture(autouse=True)
def _beside_the_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("table.csv", index=False)


@pytest.fixture(params=["as stored", "pickled again"])
def opened(request):
    def opened(name):
        found = pickle.loads((FOLDER / f"{name}.pickle").read_bytes())
        if name.endswith("table"):  # such a pickle holds where its file was
            getattr(found, "data", found).texts.inputs.paths[:] = ["table.csv"]
        return found if request.param == "as stored" else pickle.loads(pickle.dumps(found))

    return opened


def leaves(value, path=()):
    if not isinstance(value, dict | list):
        return {path: value}
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return {end: leaf for key, own in parts for end, leaf in leaves(own, (*path, key)).items()}


@pytest.mark.parametrize("name", EXPECTED["results"])
def test_a_result_has_its_figures_and_writes_its_report(opened, name):
    result, stored = opened(name), leaves(EXPECTED["results"][name])
    found = leaves(json.loads(json.dumps(result.to_dict())))
    assert {path: found[path] for path in stored} == pytest.approx(stored)
    assert "accuracy" in repr(result)
    assert 0 < result.sweep(result.classes[-1]).best_f1 <= 1
    result.write("out")
    assert len(Path("out/predict.txt").read_text().splitlines()) >= len(FRAME)


@pytest.mark.parametrize("name", ["of-frame", "of-table"])
def test_a_fold_of_a_table_scores_its_rows_as_it_did(opened, name):
    result = opened(name)
    for fold in result.folds:
        found = fold.model.predict_proba(FRAME.iloc[fold.rows])[:, 1:]
        assert found == pytest.approx(result.probabilities[fold.rows], abs=1e-6)
    assert result.data.texts([1])[0].split("\t")[:2] == ["neg film 0", "k0"]


def test_a_dataset_of_a_table_has_its_rows_and_columns(opened):
    data = opened("table")
    assert data.labels == list(FRAME.label)
    assert data.texts([3]) == ["neg film 1\tk1\t1.5"]
    assert list(lrcore.LogisticRegression().fit(data).predict(FRAME)) == list(FRAME.label)
