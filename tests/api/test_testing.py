import json
from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics as reference

import lrcore
from lrcore.cli.commands import lrcore as commands
from lrcore.evaluate.intervals import differences
from lrcore.evaluate.scores import measure
from lrcore.score.predictions import Predictions
from lrcore.targets.task import SeveralLabels, one_label_task


def sentences(labels, seed, n_rows=150):
    random = np.random.default_rng(seed)
    codes = np.arange(n_rows) % len(labels)
    hints = np.where(random.random(n_rows) < 0.7, codes, random.permutation(codes))
    return [f"sign{hint} w{random.integers(20)}" for hint in hints], [labels[c] for c in codes]


def fitted(labels, seed=0, **reading):
    data = lrcore.Dataset.from_texts(*sentences(labels, seed), **reading)
    return lrcore.LogisticRegression(weighting="count").fit(data)


@pytest.mark.parametrize("labels", ["ny", "abc"])
def test_the_figures_are_those_of_scikit_learn(labels, tmp_path):
    model, (texts, truth) = fitted(labels), sentences(labels, 1)
    result = model.test(iter(texts), [label.upper() for label in truth])
    average = {"pos_label": "y"} if labels == "ny" else {"average": "macro"}
    assert result.accuracy == reference.accuracy_score(truth, model.predict(texts))
    assert result.f1 == pytest.approx(reference.f1_score(truth, model.predict(texts), **average))
    assert result.log_loss == pytest.approx(reference.log_loss(truth, model.predict_proba(texts)))
    data = lrcore.Dataset.from_texts(texts, truth)
    assert model.test(data).log_loss == pytest.approx(result.log_loss)
    result.write(tmp_path)
    assert json.loads((tmp_path / "metrics.json").read_text()) == result.to_dict()
    assert "sign1" in (tmp_path / "report.html").read_text()


def test_rows_of_one_class_and_of_an_unknown_one_can_be_tested():
    assert fitted("ny").test(["sign1", "sign0"], ["y", "y"]).recall == 0.5
    with pytest.warns(lrcore.DataWarning) as caught:
        result = fitted("abc").test(["sign0", "sign1"], ["a", "d"])
    assert 'never gives them: "d"' in str(caught[0].message)
    assert (result.accuracy, result.classes) == (0.5, tuple("abcd"))


@pytest.mark.parametrize(
    ("labels", "truth", "cause"),
    [
        ("ny", ["y", "maybe"], "row 1.*two classes"),
        ("abc", ["a", None], "row 1.*no label"),
        ("abc", [["a"], ["a", "b"]], "row 1.*several labels"),
        ("abc", [1, 2], "check the model"),
        ("abc", ["a"], "2 rows but 1 labels"),
    ],
)
def test_labels_that_cannot_be_tested(labels, truth, cause):
    with pytest.raises(lrcore.InputError, match=cause):
        fitted(labels).test(["sign0", "sign1"], truth)


def test_a_model_with_the_other_positive_class_is_no_different():
    result = fitted("ny").test(*sentences("ny", 1), against=fitted("ny", positive="n"))
    for value, low, high in result.difference.values():
        assert low < 0 < high
        assert value == pytest.approx(0, abs=1e-3)
    for other, cause in ((fitted("ab"), "different classes"), (fitted("abc"), "one of many")):
        with pytest.raises(lrcore.UsageError, match=cause):
            fitted("ny").test(*sentences("ny", 1), against=other)


def test_the_command_gives_what_python_does(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    first, second, (texts, truth) = fitted("abc"), fitted("abcd", 2), sentences("abc", 1)
    first.save("first.lrc")
    second.save("second.lrc")
    Path("rows.txt").write_text("\n\n".join(map("{} {}".format, truth, texts)))
    line = "test first.lrc rows.txt --against second.lrc --json --out out"
    commands.main(line.split(), standalone_mode=False)
    found = json.loads(capsys.readouterr().out)
    assert found == lrcore.load("first.lrc").test(texts, truth, against=second).to_dict()
    assert found["accuracy"] == first.test(texts, truth).accuracy
    assert found["against"]["accuracy"] == second.test(texts, truth).accuracy
    gain = found["accuracy"] - found["against"]["accuracy"]
    assert found["difference"]["accuracy"]["value"] == gain
    assert "Against the other model" in Path("out/report.html").read_text()


@pytest.mark.parametrize(
    "task",
    [one_label_task(range(2)), one_label_task(range(5)), SeveralLabels((0, 1, 2))],
    ids=lambda task: task.name,
)
def test_the_interval_covers_the_true_difference_95_times_in_100(task):
    """Two models share most of their noise. A large population gives the true differences."""
    random = np.random.default_rng(0)
    margins = 2 * random.normal(size=(100_000, task.width))
    draws = random.random(margins.shape)
    if task.has_threshold:
        truth = task.decide(task.probabilities(margins) - draws, 0)
    else:
        truth = (draws[:, :1] > softmax(margins, axis=1).cumsum(axis=1)).sum(axis=1)
    models = [task.probabilities(margins + s * random.normal(size=margins.shape)) for s in (0.5, 1)]

    def compared(rows):
        sides = (Predictions(task, truth[rows], task.decide(p[rows]), p[rows]) for p in models)
        return differences(*(x for side in sides for x in (measure(side), side)))

    true = compared(np.arange(len(truth)))
    samples = [compared(random.integers(len(truth), size=400)) for _ in range(1500)]
    for name, (value, *_) in true.items():
        assert 0.93 <= np.mean([s[name].low <= value <= s[name].high for s in samples]) <= 0.97, (
            name
        )


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_declined_row_is_a_miss_when_models_are_compared(n_classes):
    random = np.random.default_rng(0)
    y = random.integers(n_classes, size=600)
    X = np.eye(n_classes)[y] + random.normal(size=(600, n_classes))
    plain, careful = (lrcore.LogisticRegression().fit(X, y) for _ in range(2))
    careful.min_probability = 0.7
    right = careful.predict(X) == y
    assert careful.test(X, y).accuracy > plain.score(X, y) > careful.score(X, y) == right.mean()
    tested, turned = careful.test(X, y, against=plain), plain.test(X, y, against=careful)
    assert tested.accuracy == turned.against.accuracy == right.mean()
    assert tested.answered == careful.test(X, y).answered < 0.8
    assert tested.per_class[1].recall == right[y == 1].mean()
    changes = right.astype(float) - (plain.predict(X) == y)
    value, low, high = tested.difference["accuracy"]
    assert value == pytest.approx(changes.mean()) == -turned.difference["accuracy"].value
    assert high - low == pytest.approx(2 * 1.96 * changes.std() / 600**0.5, rel=0.02)
    assert tested.difference["log_loss"].value == 0


def test_no_rows_are_refused():
    with pytest.raises(lrcore.InputError, match="no rows"):
        lrcore.LogisticRegression().fit(["a", "b"], [0, 1]).test([], [])


@pytest.mark.parametrize("function", [lrcore.cross_validate, lrcore.review])
def test_rows_in_place_of_a_model_are_refused(function):
    with pytest.raises(lrcore.UsageError, match="expected a model"):
        function(["a", "b"], [0, 1])
