import csv
import errno
import itertools
import json
import string
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.datasets import load_svmlight_file

import lrcore
from lrcore.core.errors import InputError
from lrcore.data import feature_files as text
from lrcore.data.folds import Folds
from lrcore.data.reading import Reading
from lrcore.evaluate import folder as results
from lrcore.evaluate import plots
from lrcore.evaluate.report.findings import confident_mistakes, strongest_features, word_shares
from lrcore.evaluate.sweep import Curves
from lrcore.model.text_file import write_text_model
from lrcore.schema.schema import Schema
from lrcore.score.predictions import Predictions
from lrcore.targets.task import TwoClasses


def sentences(labels, n_rows=120):
    """Return texts and labels. Each class favours its own word, but not always."""
    random = np.random.default_rng(0)
    codes = np.arange(n_rows) % len(labels)
    hints = np.where(random.random((2, n_rows)) < 0.8, codes, random.permutation(codes)).T
    texts = [
        f"Sign{a} w{random.integers(9)} w{random.integers(9)} sign{b} n{n}"
        for n, (a, b) in enumerate(hints)
    ]
    return texts, [labels[code] for code in codes]


def validated(labels=("neg", "pos"), folds=3, **settings):
    data = lrcore.Dataset.from_texts(*sentences(labels))
    return lrcore.cross_validate(lrcore.LogisticRegression(**settings), data, folds=folds), data


def folds_of(of_row):
    return Folds(np.array(of_row, np.int32), max(of_row) + 1, "")


def lines(path):
    return path.read_text("utf-8").splitlines()


def snapshot(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*")}


def legend(ax):
    return [entry.get_text() for entry in ax.get_legend().get_texts()]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    result, _ = validated(penalty=[0, 1, 10], threshold="f1", weighting="count", solver="gd")
    result.write(folder)
    return result, folder


def test_every_file_is_written(written):
    result, folder = written
    assert set(snapshot(folder)) == {
        *(f"{kind}{fold}.txt" for kind in ("model", "predict") for fold in range(3)),
        *("predict.txt", "sweep.csv", "metrics.json", "report.html"),
        *("threshold.png", "precision_recall.png", "penalty.png"),
    }
    assert all(path.read_bytes().startswith(b"\x89PNG") for path in folder.glob("*.png"))
    assert json.loads((folder / "metrics.json").read_text()) == result.to_dict()


def test_predictions_follow_each_folds_threshold(written):
    result, folder = written
    assert len({fold.threshold for fold in result.folds}) > 1
    everything = lines(folder / "predict.txt")
    truth, predicted, chances = zip(*(line.split("\t") for line in everything), strict=True)
    assert list(truth) == [result.classes[code] for code in result.truth]
    assert list(predicted) == [result.classes[code] for code in result.predicted]
    assert list(map(float, chances)) == result.probabilities[:, 0].tolist()
    for index, fold in enumerate(result.folds):
        assert lines(folder / f"predict{index}.txt") == [everything[row] for row in fold.rows]


def test_the_sweep_reads_back_exactly(written):
    result, folder = written
    header, *rows = csv.reader(lines(folder / "sweep.csv"))
    assert header == ["probability", "precision", "recall", "f1"]
    expected = [getattr(result.sweep(), name).tolist() for name in header]
    assert np.array(rows, float).T.tolist() == expected


def test_the_same_results_give_the_same_bytes(written, tmp_path, monkeypatch):
    result, folder = written
    for module in ("evaluate.folder", "evaluate.prediction_files", "model.text_file"):
        monkeypatch.setattr(f"lrcore.{module}.CELLS_AT_ONCE", 7)
    result.write(tmp_path)
    assert snapshot(tmp_path) == snapshot(folder)


def test_a_failure_leaves_earlier_results_whole(written, tmp_path, monkeypatch):
    def fill_the_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "model0.txt").write_bytes(b"earlier")
    monkeypatch.setattr(results, "write_sweep_table", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        written[0].write(tmp_path)
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [
        ("model0.txt", b"earlier")
    ]


@pytest.mark.parametrize("labels", ["ny", "abc"])
@pytest.mark.parametrize("weighting", [None, "count", "binary", "tfidf", "nb"])
def test_a_folds_text_model_gives_its_predictions(weighting, labels, tmp_path):
    result, data = validated(labels, weighting=weighting)
    fold = result.folds[1]
    with open(tmp_path / "model1.txt", "wb") as file:
        write_text_model(fold.fitted, file)
    found = lrcore.load(tmp_path / "model1.txt").predict_proba(data.texts(fold.rows))
    expected = result.probabilities[fold.rows]
    assert found[:, -expected.shape[1] :] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("labels", "is_written"), [("ny", True), ("abc", False)])
def test_large_models_of_several_classes_are_written_on_request(labels, is_written, tmp_path):
    texts, truth = sentences(labels)
    words = map("".join, itertools.product(string.ascii_lowercase, repeat=4))
    texts = [" ".join([text, *itertools.islice(words, 2500)]) for text in texts]
    data = lrcore.Dataset.from_texts(texts, truth)
    result = lrcore.cross_validate(lrcore.LogisticRegression(), data, folds=3)
    assert sum(fold.fitted.weights.stored.size for fold in result.folds) > 1_000_000
    result.write(tmp_path, models=True)
    assert (tmp_path / "model2.txt").exists()
    result.write(tmp_path)
    assert (tmp_path / "model2.txt").exists() == is_written


def test_the_results_of_many_classes_are_small(corpora, tmp_path):
    data = lrcore.read(corpora / "banking77" / "train.csv")
    result = lrcore.cross_validate(lrcore.LogisticRegression(), data)
    result.write(tmp_path)
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 30e6
    found = np.loadtxt(tmp_path / "predict.txt", skiprows=1, usecols=range(2, 79), delimiter="\t")
    np.testing.assert_allclose(found, result.probabilities, rtol=5e-6)


def test_labels_stay_text_in_the_sweep_of_several_classes(tmp_path):
    result, _ = validated(["=1+1", 'a,"b"', "c"])
    results.write_sweeps(result.curves, tmp_path)
    header, *rows = csv.reader(lines(tmp_path / "sweep.csv"))
    assert header[:2] == ["class", "probability"]
    assert {row[0] for row in rows} == {"'=1+1", 'a,"b"', "c"}


def test_writing_leaves_pyplot_alone(tmp_path):
    script = (
        "import sys, warnings, lrcore, matplotlib.figure, matplotlib.style\n"
        "warnings.simplefilter('error')\n"
        "rows, labels = [{'x': 1}, {'y': 1}] * 5, [0, 1] * 5\n"
        "lrcore.cross_validate(lrcore.LogisticRegression(), rows, labels).write(sys.argv[1])\n"
        "assert 'matplotlib.pyplot' not in sys.modules"
    )
    # Warnings become errors after the imports, because importing an older matplotlib beside
    # pyparsing 3.3 warns of matplotlib's own use of that package.
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)


def test_fold_files_hold_the_inputs_own_rows(tmp_path):
    source, out = tmp_path / "in.csv", tmp_path / "out"
    source.write_bytes(b'text,label\n"a\nb",pos\nc,neg\nd,pos\ne,neg')
    results.write_folds(Reading(source).records(), folds_of([0, 1, 1, 0]), out)
    first, second = b'text,label\n"a\nb",pos\ne,neg\n', b"text,label\nc,neg\nd,pos\n"
    expected = {"test0.csv": first, "train1.csv": first, "test1.csv": second, "train0.csv": second}
    assert snapshot(out) == expected
    with pytest.raises(InputError, match="changed"):
        results.write_folds(Reading(source).records(), folds_of([0, 1]), out)


def test_files_from_a_run_with_more_folds_go(tmp_path):
    source, out = tmp_path / "in.txt", tmp_path / "out"
    source.write_text("+1 a 1\n-1 b 1\n+1 c 1\n")
    results.write_folds(Reading(source).records(), folds_of([0, 1, 2]), out)
    results.write_folds(Reading(source).records(), folds_of([0, 1, 1]), out)
    assert sorted(path.stem for path in out.glob("t*")) == ["test0", "test1", "train0", "train1"]


def test_feature_files(tmp_path, capsysbinary, monkeypatch):
    monkeypatch.setattr(text, "CELLS_AT_ONCE", 2)
    rows = [{}, {"é": 2, "#9": 0.1}, {}, {"z": 1, "é": -1e-9}, {}]
    data = lrcore.Dataset.from_dicts(rows, [1, -1, 1, 1, -1])
    path = tmp_path / "features"
    text.write_features(data, path)
    assert lines(path) == ["+1", "-1 é 2 #9 0.1", "+1", "+1 z 1 é -1e-09", "-1"]
    text.write_features(data, None, presence=True)
    assert capsysbinary.readouterr().out.decode() == "+1\n-1 é 1 #9 1\n+1\n+1 z 1 é 1\n-1\n"
    text.write_features(data, path, "svmlight")
    assert (load_svmlight_file(str(path), zero_based=False)[0] != data.to_csr()).nnz == 0


def test_labels_and_ids_suit_the_feature_format(tmp_path):
    data = lrcore.Dataset.from_dicts([{"10": 1, "9": 2}, {}], ["so good", "bad"])
    path = tmp_path / "features"
    text.write_features(data, path)
    assert lines(path) == ["so_good 10 1 9 2", "bad"]
    text.write_features(data, path, "svmlight")
    assert lines(path) == ["+1 9:2 10:1", "-1"]


def test_plots_draw_on_the_given_axes(written):
    result, _ = written
    threshold, recall, penalty, calibration = Figure().subplots(4)
    assert result.plot_threshold(threshold) is threshold
    assert result.plot_precision_recall(recall) is recall
    assert result.plot_penalty(penalty) is penalty
    assert result.plot_calibration(calibration) is calibration
    best = result.sweep().choose()
    assert threshold.lines[-1].get_xydata().tolist() == [[best.threshold, best.f1]]
    assert recall.lines[-1].get_xydata().tolist() == [[best.recall, best.precision]]
    assert len(recall.lines) == len(result.folds) + 3
    assert legend(penalty)[:2] == ["Training", "Held out"]
    assert penalty.lines[1].get_ydata() == pytest.approx(result.penalty_curve.accuracy.mean(0))


@pytest.mark.filterwarnings("error")
def test_labels_stay_text_in_a_plot():
    result, _ = validated(["$\\bad{$", "_x", "日本"])
    figure = Figure()
    ax = result.plot_precision_recall(figure.subplots())
    figure.draw_without_rendering()
    assert [name.split(":")[0].strip() for name in legend(ax)[:3]] == ["$\\bad{$", "_x", "class 2"]


def test_a_long_curve_is_thinned_but_keeps_its_best_point():
    random = np.random.default_rng(0)
    chances = random.random((100_000, 1))
    truth = (random.random(100_000) < chances[:, 0]).astype(np.int32)
    curves = Curves.of(Predictions(TwoClasses(("n", "y")), truth, None, chances))
    f1 = plots.plot_threshold(curves, Figure().subplots()).lines[2].get_ydata()
    assert len(f1) < 1000
    assert f1.max() == curves.shown[0].best_f1


@pytest.mark.parametrize("labels", ["ny", "abc"])
def test_a_mistakes_shares_add_up_to_its_margin(labels):
    result, data = validated(labels)
    chances = result.probabilities
    chances = np.hstack([1 - chances, chances]) if len(labels) == 2 else chances
    models = [(fold.rows, fold.fitted) for fold in result.folds]
    mistakes = confident_mistakes(result.predictions, data, models, 5)
    surest = np.sort(chances.max(axis=1)[result.truth != result.predicted])[::-1]
    assert [mistake.probability for mistake in mistakes] == surest[:5].tolist()
    for row, (truth,), predicted, _, _, shares, bias, sentence, _ in mistakes:
        lead = np.log(chances[row, labels.index(predicted)] / chances[row, labels.index(truth)])
        words = word_shares(sentence, shares, data.schema)
        assert sum(share for _, share in words) + bias == pytest.approx(lead, abs=1e-5)


def test_an_ngrams_share_is_split_among_its_words():
    features = lrcore.TextFeatures(stem=True, stop_words=["so"])
    found = word_shares(
        "Not so GOOD, films films", {"good": 1, "good_,": 2, "film": 4}, Schema.named({}, features)
    )
    assert found[1::2] == [(" ", 0)] * 4
    assert found[::2] == [("Not", 0), ("so", 0), ("GOOD,", 3), ("films", 2), ("films", 2)]
    found = word_shares("it is not good", {"not_good": -3}, Schema.named({}, features))
    assert [share for _, share in found[::2]] == [0, 0, -1.5, -1.5]


def test_text_without_spaces_is_coloured_by_its_characters():
    schema, shares = Schema.named({}, lrcore.TextFeatures()), {"#最高": 2, "#映": -1, "ok": 5}
    found = word_shares("映画は最高 ok", shares | {"映画は最高": 0.5}, schema)
    assert [piece for piece, _ in found] == [*"映画は最高", " ", "ok"]
    assert [share for _, share in found] == pytest.approx([-0.9, 0.1, 0.1, 1.1, 1.1, 0, 5])
    assert [piece for piece, _ in word_shares("ที่ดี", {}, schema)] == ["ที่", "ดี"]


def test_the_strongest_features_are_means_over_the_folds():
    result, _ = validated(weighting="count")
    models = [fold.fitted for fold in result.folds]
    for code, sign in ((0, -1), (1, 1)):
        top = strongest_features(models, code, 3)[0]
        weights = [sign * fold.model.weights[f"sign{code}"] for fold in result.folds]
        assert top.name == f"sign{code}"
        assert top[1:] == pytest.approx((np.mean(weights), min(weights), max(weights)))


def test_the_reference_folds_areas(corpora):
    data = lrcore.read(corpora / "rt-polarity" / "feature.txt")
    result = lrcore.cross_validate(lrcore.LogisticRegression(penalty=1, tol=1e-12), data)
    assert result.folds[0].metrics.confusion.tolist() == [[799, 246], [282, 805]]
    assert result.pooled.average_precision == pytest.approx(0.82175, abs=1e-5)
    assert result.pooled.roc_auc == pytest.approx(0.82433, abs=1e-5)


def test_a_long_legend_goes_under_the_plot_and_stays_in_the_picture():
    result, _ = validated([f"the {n}th of many classes with long names" for n in range(12)])
    drawn = []
    plots.render(lambda ax: drawn.append(result.plot_threshold(ax)), "png")
    (ax,) = drawn
    box = ax.get_legend().get_window_extent()
    assert 0 < box.x0 < box.x1 < ax.figure.bbox.x1
    assert 0 < box.y0 < box.y1 < ax.bbox.y0
    assert ax.get_legend().get_title().get_text() == "The 10 hardest of 12 classes"


def test_a_wrong_label_and_a_missed_one_are_both_explained(tmp_path):
    texts, labels = sentences([["a"], ["a", "b"], [], ["c"]])
    result = lrcore.cross_validate(lrcore.LogisticRegression(weighting="count"), texts, labels)
    models = [(fold.rows, fold.fitted) for fold in result.folds]
    mistakes = confident_mistakes(result.predictions, result.data, models, 4)
    assert [mistake.missed for mistake in mistakes] == [False, False, True, True]
    for row, truth, label, missed, chance, shares, bias, *_ in mistakes:
        assert (truth, label in truth) == (labels[row], missed)
        margin = np.log(chance / (1 - chance))
        assert sum(shares.values()) + bias == pytest.approx(-margin if missed else margin, abs=1e-5)
    result.write(tmp_path)
    assert lines(tmp_path / "predict.txt")[0] == "truth\tpredicted\ta\tb\tc"
    assert "Micro F1" in (tmp_path / "report.html").read_text()
