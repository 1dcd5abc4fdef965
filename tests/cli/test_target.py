"""The commands, on a model that predicts a number."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import lrcore as library


def write(name, texts, targets):
    rows = zip(texts, np.round(targets, 3).tolist(), strict=True)
    lines = (json.dumps({"id": i, "text": t, "grade": y}) + "\n" for i, (t, y) in enumerate(rows))
    Path(name).write_text("".join(lines))


def records(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


@pytest.fixture
def predicted(lrcore, rated):
    """Those of the rows of new.jsonl, by the model m.lrc, which has learnt from old.jsonl."""
    write("old.jsonl", *rated(600))
    write("new.jsonl", *rated(200, 2))
    model = library.Regression().fit(library.read("old.jsonl", target="grade"))
    model.save("m.lrc")
    return model.predict(rated(200, 2)[0])


def test_train_then_look_inside(lrcore, predicted):
    run = lrcore("train", "old.jsonl", "--target", "grade", "-o", "again.lrc")
    assert Path("again.lrc").read_bytes() == Path("m.lrc").read_bytes()
    assert 'target in "grade"' in run.err
    assert "each held out from the fit that scored it, RMSE was 0." in run.out
    facts = json.loads(lrcore("info", "m.lrc", "--json").out)
    assert (facts["task"], facts["format_version"]) == ("a number", 5)
    assert facts["range"][0] <= predicted.min() < predicted.max() <= facts["range"][1]
    assert lrcore("weights", "m.lrc").out.startswith("for high")
    explained = lrcore("explain", "m.lrc", records("new.jsonl")[0]["text"], "--json").out
    assert json.loads(explained)["predicted"] == pytest.approx(predicted[0])


def test_predict_writes_one_column(lrcore, predicted):
    assert [*map(float, lrcore("predict", "m.lrc", "new.jsonl").out.split())] == [*predicted]
    lrcore("predict", "m.lrc", "new.jsonl", "--keep", "id", "-o", "p.parquet")
    assert pq.read_table("p.parquet").to_pydict() == {
        "id": [*range(200)],
        "predicted": [*predicted],
    }


def test_a_bad_row_or_a_missing_target_is_na_and_only_predictions_are_rounded(lrcore, predicted):
    rows = '{"text": "bal", "grade": 0.125}\n{"text": "bal", "grade": null}\nbroken\n'
    options = "--labelled", "--on-error", "skip", "--digits", 1
    lines = lrcore("predict", "m.lrc", *options, stdin=rows).out.splitlines()
    own = f"{library.load('m.lrc').predict(['bal'])[0]:.1f}"
    assert lines == ["truth\tpredicted", f"0.125\t{own}", f"NA\t{own}", "NA\tNA"]
    Path("p.txt").write_text("\n".join(lines))
    assert json.loads(lrcore("eval", "p.txt", "--json").out)["skipped"] == 2


@pytest.mark.parametrize("name", ["p.txt", "p.csv", "p.jsonl", "p.parquet"])
def test_eval_of_the_predictions_agrees_with_test(lrcore, predicted, name):
    lrcore("predict", "m.lrc", "new.jsonl", "--target", "grade", "-o", name)
    found = json.loads(lrcore("eval", name, "--json").out)
    tested = json.loads(lrcore("test", "m.lrc", "new.jsonl", "--json").out)
    assert found.pop("skipped") == 0
    assert found == pytest.approx({name: tested[name] for name in found})


def test_cv_writes_its_results(lrcore, predicted):
    options = "--target", "grade", "--penalty", "1,10", "--keep", "id", "--out", "r", "--json"
    found = json.loads(lrcore("cv", "old.jsonl", *options).out)
    assert json.loads(lrcore("eval", "r/predict.txt", "--json").out)["r2"] == found["pooled"]["r2"]
    assert found["mean"]["spearman"] > 0.6
    assert {"targets.png", "penalty.png", "model4.txt"} <= {
        path.name for path in Path("r").iterdir()
    }
    page = Path("r/report.html").read_text("utf-8")
    assert page.count("<article>") == 12
    assert "accuracy" not in page.lower()


def test_review_lists_the_spoilt_targets_first(lrcore, rated):
    texts, targets = rated(600)
    write("old.jsonl", texts, targets + np.isin(np.arange(600), [7, 300]) * 6)
    listed = lrcore("review", "old.jsonl", "--target", "grade", "--top", 2).out
    rows = list(csv.DictReader(io.StringIO(listed)))
    assert {row["line"] for row in rows} == {"8", "301"}
    for row in rows:
        error = float(row["predicted"]) - float(row["target"])
        assert float(row["error"]) == pytest.approx(error, abs=1e-3)


def test_filter_by_bounds_and_by_share(lrcore, predicted):
    bounds = "--min-score", -0.5, "--max-score", 0
    lrcore("filter", "m.lrc", "new.jsonl", "--out", "a", *bounds, "--score-field", "q")
    within = predicted[(predicted >= -0.5) & (predicted <= 0)]
    assert [row["q"] for row in records("a/new.jsonl")] == within.tolist()
    lrcore("filter", "m.lrc", "new.jsonl", "--out", "b", "--top", "10%")
    assert [row["id"] for row in records("b/new.jsonl")] == sorted(np.argsort(predicted)[-20:])
    summary = json.loads(Path("b/_lrcore/summary.json").read_text())
    assert np.sort(predicted)[-21] < summary["cut"] <= np.sort(predicted)[-20]
    assert (summary["max_score"], summary["grouped_by"], summary["groups"]) == (None, None, {})
    edges, rows = summary["histogram"].values()
    assert (len(rows), rows) == (100, np.histogram(predicted, edges)[0].tolist())
    assert np.ptp(np.diff(edges)) < 1e-9 < np.ptp(edges) < 2 * np.ptp(predicted)


def test_curate_beside_a_classifier(lrcore, predicted, rated):
    texts, targets = rated(600)
    classifier = library.LogisticRegression().fit(texts, targets > 0)
    classifier.save("c.lrc")
    models = "--model", "c=c.lrc", "--model", "q=m.lrc"
    rules = "--where", "q>-1.2", "--top", "50%", "--by", "q"
    lrcore("curate", "new.jsonl", "--out", "k", *models, *rules)
    best = np.sort(predicted[predicted > -1.2])
    kept = sorted(row["q"] for row in records("k/new.jsonl"))
    assert abs(len(kept) - len(best) / 2) <= 0.5
    assert kept == pytest.approx(best[-len(kept) :])


def test_feature_files_and_the_pure_backend(lrcore, rated):
    write("old.jsonl", *rated(40))
    lrcore("features", "old.jsonl", "--target", "grade", "--ngrams", 1, "-o", "rows.txt")
    for backend in ("pure", "compiled"):
        options = "--target", 1, "--solver", "gd", "--rate", 0.03, "--backend", backend
        lrcore("train", "rows.txt", *options, "-o", f"{backend}.lrc")
    data = library.read("rows.txt", target=1)
    assert data.labels == [row["grade"] for row in records("old.jsonl")]
    pure, compiled = (library.load(f"{name}.lrc").predict(data) for name in ("pure", "compiled"))
    assert pure == pytest.approx(compiled)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train old.jsonl --target grade --threshold 0.4 -o x.lrc", "threshold is about classes"),
        ("train old.jsonl --label grade -o x.lrc", "give --target in place of --label"),
        ("predict m.lrc new.jsonl --top 2", "--top is about classes"),
        ("predict m.lrc new.jsonl --all-classes", "--all-classes is about classes"),
        ("filter m.lrc new.jsonl --out k", "--min-score, --max-score or --top"),
        ("filter m.lrc new.jsonl --out k --min-probability 0.5", "give --min-score"),
        ("filter m.lrc new.jsonl --out k --min-score 2 --max-score 1", "no row would be kept"),
        ("filter m.lrc new.jsonl --out k --min-score 9", "is only ever predicted from"),
        ("curate new.jsonl --out k --model q=m.lrc --where q<-9", "q is only ever predicted"),
        ("curate new.jsonl --out k --model q=m.lrc --class q=high", "--class is about classes"),
        ("convert m.lrc -o x.lrc --positive 1", "--positive is about classes"),
    ],
)
def test_refusals(lrcore, predicted, words, message):
    assert message in lrcore(*words.split(), status=2).err
    assert not Path("x.lrc").exists()
    assert not Path("k").exists()
