import math
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression as Reference

import lrcore
from lrcore import Dataset, LogisticRegression
from lrcore.targets.thresholds import shown_threshold

ROWS = [{"bad": 1}, {"good": 1}]


@pytest.fixture(scope="module")
def reviews():
    return lrcore.read(str(files("lrcore.cli") / "example.txt"))


def random_problem(n_classes=2, n_rows=300):
    rng = np.random.default_rng(0)
    X = sparse.random(n_rows, 40, 0.2, "csr", random_state=0)
    scores = X @ rng.normal(0, 3, (40, n_classes)) + rng.gumbel(size=(n_rows, n_classes))
    return X, scores.argmax(axis=1)


@pytest.mark.parametrize("step", [1, -1])
def test_two_rows_in_either_order(step):
    model = LogisticRegression(1.0, tol=1e-12).fit(ROWS[::step], [0, 1][::step])
    assert model.weights["good"] == pytest.approx(0.401058, abs=1e-5)
    assert model.top_features(1) == {
        0: [("bad", model.weights["bad"])],
        1: [("good", model.weights["good"])],
    }


@pytest.mark.parametrize("penalty", [0.01, 1, 100])
def test_bias_is_not_penalised(penalty):
    model = LogisticRegression(penalty, tol=1e-12).fit([{}] * 4, [1, 1, 1, 0])
    assert model.bias == pytest.approx(math.log(3), abs=1e-5)


def test_a_feature_named_0_is_not_the_bias():
    model = LogisticRegression(tol=1e-12).fit([{"bad": 1}, {"0": 1}], [0, 1])
    assert model.weights["0"] == pytest.approx(0.401058, abs=1e-5)


def test_weight_3_is_three_copies():
    weighted = LogisticRegression(tol=1e-12).fit(ROWS, [0, 1], weight=[1, 3])
    copied = LogisticRegression(tol=1e-12).fit([ROWS[0], *[ROWS[1]] * 3], [0, 1, 1, 1])
    assert dict(weighted.weights) == pytest.approx(dict(copied.weights), abs=1e-5)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("class_weight", [None, "balanced", {1: 3.0}])
def test_matches_scikit_learn(n_classes, class_weight):
    X, y = random_problem(n_classes)
    ours = LogisticRegression(0.5, tol=1e-13, class_weight=class_weight).fit(X, y)
    theirs = Reference(C=2, solver="newton-cg", tol=1e-12, class_weight=class_weight).fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)
    assert (ours.predict(X) == theirs.predict(X)).all()
    assert ours.margins(X).shape == theirs.decision_function(X).shape
    assert ours.cost(Dataset.from_csr(X, y)) == pytest.approx(ours.report.cost)


def test_cost_and_gradient_meet_new_data_by_name():
    model = LogisticRegression(2.0).fit(ROWS, ["-1", "+1"])
    data = Dataset.from_dicts([{"new": 2, "good": 1}], [1])
    p = model.hypothesis({"good": 1})
    squares = sum(weight**2 for weight in model.weights.values())
    assert model.cost(data) == pytest.approx(-math.log(p) + squares)
    slopes, bias_slope = model.gradient(data)
    assert bias_slope == pytest.approx(p - 1)
    assert dict(slopes) == pytest.approx(
        {
            "bad": 2 * model.weights["bad"],
            "good": p - 1 + 2 * model.weights["good"],
            "new": 2 * (p - 1),
        }
    )


@pytest.mark.parametrize("weighting", ["count", "binary", "tfidf", "nb", "blend"])
def test_every_way_to_score_agrees(reviews, weighting, tmp_path):
    model = LogisticRegression(weighting=weighting).fit(reviews)
    text = "A good, good film with a dull zzz ending"
    p = model.hypothesis(text)
    why = model.explain(text)
    assert why.probability == pytest.approx(p)
    assert why.bias + sum(why.shares.values()) == pytest.approx(model.margins([text])[0])
    assert why.label == model.predict([text])[0]
    model.save(tmp_path / "m.lrc")
    for twin in (lrcore.load(tmp_path / "m.lrc"), pickle.loads(pickle.dumps(model))):
        assert twin.predict_proba([text])[0] == pytest.approx([1 - p, p])


def test_many_threads_share_a_model(reviews):
    model = LogisticRegression().fit(reviews)
    texts = [f"{'good ' * (i % 7)} awful film {i}" for i in range(400)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(model.hypothesis, texts)) == list(map(model.hypothesis, texts))


def test_model_bytes_do_not_depend_on_threads(reviews, tmp_path):
    for threads in (1, 2, 7):
        model = LogisticRegression("auto", threshold="f1", threads=threads)
        model.fit(reviews).save(tmp_path / f"{threads}.lrc")
    assert len({path.read_bytes() for path in tmp_path.iterdir()}) == 1


def test_a_list_of_penalties_refits_at_the_best():
    X, y = random_problem()
    model = LogisticRegression([1e4, 0.3, 1e-4]).fit(X, y)
    assert model.penalty == model.penalty_curve.best == 0.3
    assert model.bias == LogisticRegression(0.3).fit(X, y).bias


def test_auto_follows_the_scale_of_the_values():
    X, y = random_problem()
    plain, small = (LogisticRegression("auto").fit(X * s, y).penalty for s in (1, 0.1))
    assert small == pytest.approx(plain / 100)


def test_threshold_is_chosen_stored_and_used(tmp_path):
    X, y = random_problem(n_rows=1000)
    LogisticRegression(min_precision=0.95).fit(X, y).save(tmp_path / "m.lrc")
    model = lrcore.load(tmp_path / "m.lrc")
    curve = lrcore.cross_validate(LogisticRegression(), X, y).sweep()
    assert model.threshold == shown_threshold(curve, "precision", 0.95)
    assert model.threshold > curve.choose(min_precision=0.95).threshold > 0.5
    assert (model.predict(X) == (model.predict_proba(X)[:, 1] > model.threshold)).all()
    model.threshold = 1
    assert not model.predict(X).any()


def test_continued_training_learns_new_words():
    first = LogisticRegression().fit(ROWS, [0, 1])
    second = LogisticRegression(init=first).fit([{"awful": 1}, {"good": 1, "fine": 1}], [0, 1])
    assert second.weights["bad"] == first.weights["bad"]
    assert second.weights["awful"] < 0 < second.weights["fine"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"penalty": 0}, "unbounded"),
        ({"solver": "gd", "rate": 100}, "rate is too high"),
        ({"solver": "gd", "max_passes": 2, "tol": 0}, "max_passes"),
    ],
)
def test_a_short_stop_warns_with_its_cause(settings, cause):
    with pytest.warns(lrcore.ConvergenceWarning, match=cause):
        LogisticRegression(**settings).fit([*ROWS, {"bad": 1}], [0, 1, 0])


@pytest.mark.parametrize(
    "settings",
    [
        {"penalty": -1},
        {"penalty": math.nan},
        {"penalty": []},
        {"penalty": "best"},
        {"solver": "sgd"},
        {"rate": 0},
        {"max_passes": 0},
        {"min_count": 1.5},
        {"weighting": "bm25"},
        {"class_weight": "even"},
        {"threshold": 2},
        {"threshold": "f1", "min_recall": 0.5},
        {"threads": 0},
    ],
)
def test_bad_settings_fail_at_once(settings):
    with pytest.raises(lrcore.UsageError, match=next(iter(settings))[:6]):
        LogisticRegression(**settings)


@pytest.mark.parametrize("settings", [{"min_count": 5}, {"l1": 100}])
def test_a_model_without_features_warns(settings):
    with pytest.warns(lrcore.DataWarning, match="no feature"):
        LogisticRegression(**settings).fit(ROWS, [0, 1])


def test_what_cannot_work_is_a_named_error():
    with pytest.raises(AttributeError, match="l1 cannot be changed"):
        LogisticRegression().l1 = 3
    with pytest.raises(lrcore.UsageError, match="not fitted"):
        LogisticRegression().predict(ROWS)
    with pytest.raises(lrcore.InputError, match="two classes"):
        LogisticRegression().fit(ROWS, [1, 1])
    with pytest.raises(lrcore.InputError, match="two classes"):
        LogisticRegression().fit(ROWS, [0, 1], weight=[0, 1])
    with pytest.raises(lrcore.UsageError, match="not raw text"):
        LogisticRegression(init=LogisticRegression().fit(ROWS, [0, 1])).fit(["a", "b"], [0, 1])
    with pytest.raises(lrcore.UsageError, match="--stem"):
        LogisticRegression().fit(ROWS, [0, 1]).predict(["raw text"])
    with pytest.raises(lrcore.UsageError, match="two classes"):
        LogisticRegression(threshold="f1").fit(*random_problem(3))


def run_python(code, folder):
    return subprocess.run([sys.executable, "-c", code], cwd=folder, timeout=60, check=False)


def test_import_loads_no_extra(tmp_path):
    extras = "{'scipy', 'sklearn', 'pandas', 'pyarrow', 'dask', 'matplotlib', 'click'}"
    code = f"import sys, lrcore; assert not {extras} & set(sys.modules)"
    assert run_python(code, tmp_path).returncode == 0


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this platform has no fork")
def test_a_forked_child_can_fit(tmp_path):
    code = """
import os, lrcore
def fit():
    return lrcore.LogisticRegression([1, 2], threads=2).fit(["good", "bad"] * 9, [1, 0] * 9).bias
bias = fit()
if os.fork() == 0:
    os._exit(fit() != bias)
assert os.wait()[1] == 0
"""
    assert run_python(code, tmp_path).returncode == 0


def test_cost_and_gradient_with_several_labels_are_those_of_each_label_alone():
    texts, labels = ["a b", "b c", "c", "a"] * 3, [["x", "y"], ["y"], [], ["x"]] * 3
    model = LogisticRegression(weighting="count", tol=1e-12).fit(texts, labels)
    new = ["a d", "b", "c c"]
    data, costs = Dataset.from_texts(new, [["y"], ["y", "x"], []]), []
    for column, (label, truth) in enumerate({"x": [0, 1, 0], "y": [1, 1, 0]}.items()):
        alone = LogisticRegression(weighting="count", tol=1e-12)
        alone.fit(texts, [int(label in row) for row in labels])
        rows = Dataset.from_texts(new, truth)
        costs.append(alone.cost(rows))
        assert model.gradient(data)[0]["d"][column] == pytest.approx(alone.gradient(rows)[0]["d"])
    assert model.cost(data) == pytest.approx(sum(costs))


@pytest.mark.parametrize("class_weight", [{"rare": 9}, "balanced"])
def test_with_several_labels_a_row_counts_as_much_as_its_heaviest_label(class_weight):
    rows = [{f"w{n % 7}": 1.0, f"v{n % 5}": 1.0} for n in range(200)]
    labels = [["rare"] * (n % 21 == 0) + ["usual"] * (n % 5 < 3) for n in range(200)]
    factors = (
        {"rare": 9, "usual": 1} if class_weight != "balanced" else {"rare": 6.5, "usual": 130 / 240}
    )
    by_row = [max((factors[label] for label in own), default=1) for own in labels]
    settings = {"threshold": 0.5, "tol": 1e-12}
    found = LogisticRegression(class_weight=class_weight, **settings).fit(rows, labels)
    expected = LogisticRegression(**settings).fit(rows, labels, weight=by_row)
    assert found.predict_proba(rows) == pytest.approx(expected.predict_proba(rows), abs=1e-6)
    assert (
        found.hypothesis(rows[0])[0]
        > LogisticRegression(**settings).fit(rows, labels).hypothesis(rows[0])[0]
    )


@pytest.mark.parametrize(
    ("settings", "labels", "message"),
    [
        ({"min_accuracy": 0}, "aba", "above 0"),
        ({"min_accuracy": 95}, "aba", "from 0 to 1"),
        ({"min_accuracy": 0.9}, [["a"], ["a", "b"], []], "one label a row"),
        ({"threshold": "f1"}, "abc", "two classes"),
        ({"threshold": np.array([0.3, 0.4])}, "aba", "must be a number"),
        ({"class_weight": np.array([1, 2])}, "aba", "or a mapping"),
    ],
)
def test_what_a_task_rules_out_is_refused(settings, labels, message):
    with pytest.raises(lrcore.UsageError, match=message):
        LogisticRegression(**settings).fit(["x", "y", "z"], list(labels))
