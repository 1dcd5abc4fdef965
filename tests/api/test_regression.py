"""Regression, from fitting to files."""

import csv
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import metrics
from sklearn.base import is_regressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_score

import lrcore
from lrcore import InputError, Regression, UsageError, pure

SHAPES = {
    "plain": lambda y: y,
    "stars": lambda y: np.rint(y + 4).clip(1, 5),
    "mostly zero": lambda y: np.maximum(y - 1.28, 0),
    "log-normal": np.exp,
    "far from zero": lambda y: 1e9 + y,
    "tiny": lambda y: 1e-9 * y,
}


@pytest.fixture(scope="module")
def train(rated):
    return rated(3000)


@pytest.fixture(scope="module")
def held(rated):
    return rated(10_000, 2)


@pytest.fixture(scope="module")
def model(train):
    return Regression().fit(*train)


def best_ridge(texts, targets, new_texts, new_targets):
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True).fit(texts)
    x, new_x = words.transform(texts), words.transform(new_texts)
    fits = (Ridge(alpha).fit(x, targets) for alpha in (0.1, 0.3, 1, 3, 10))
    return min(metrics.root_mean_squared_error(new_targets, fit.predict(new_x)) for fit in fits)


def assert_calibrated(predicted, truth, n_calibrating=3000):
    """Both the test rows and those that the calibration was found on are a sample."""
    for rows in np.array_split(np.argsort(predicted), 10):
        errors = (predicted - truth)[rows]
        chance = stats.sem(errors) * (1 + len(truth) / n_calibrating) ** 0.5
        assert abs(errors.mean()) < max(truth.std() / 10, 3 * chance)


@pytest.mark.parametrize("name", SHAPES)
def test_it_is_calibrated_and_as_good_as_tuned_ridge(train, held, name):
    shape = SHAPES[name]
    rows, new = (train[0], shape(train[1])), (held[0], shape(held[1]))
    result = Regression().fit(*rows).test(*new)
    is_ridges_own_model = name in ("plain", "far from zero", "tiny")
    assert result.rmse <= best_ridge(*rows, *new) * (1.02 if is_ridges_own_model else 1)
    assert_calibrated(result.predicted, new[1])


@pytest.mark.parametrize(
    "settings",
    [
        {"weighting": "tfidf", "penalty": "auto"},
        {"weighting": "count", "penalty": [1, 30]},
        {"l1": 0.05},
        {"solver": "gd", "rate": 5e-4, "tol": 1e-3},
        {"bias": False},
        {"max_size": 6000},
        {"min_count": 2},
    ],
    ids=str,
)
def test_every_recipe_is_calibrated(train, held, settings, tmp_path):
    model = Regression(**settings).fit(*train)
    assert model.score(*held) > 0.6
    assert_calibrated(model.predict(held[0]), held[1])
    model.save(tmp_path / "m.lrc")
    assert (tmp_path / "m.lrc").stat().st_size <= settings.get("max_size", 10**6)


@pytest.mark.parametrize("outlier", [1e4, -1e50])
def test_one_wild_target_changes_little(model, train, held, outlier):
    with pytest.warns(lrcore.DataWarning, match="row 0: the target .* is so far from most"):
        found = Regression().fit(train[0], np.r_[outlier, train[1][1:]]).test(*held)
    usual = model.test(*held)
    assert found.spearman > usual.spearman - 0.002
    assert found.rmse < usual.rmse * 1.005


@pytest.mark.parametrize("count", [12, 30])
def test_a_rare_kind_of_row_with_huge_targets_is_learnt(train, count):
    texts = [f"{text} premium suite" for text in train[0][:count]] + list(train[0][count:])
    model = Regression().fit(texts, np.r_[[500] * count, train[1][count:]])
    assert model.predict(["a premium suite"])[0] > 100
    assert np.median(abs(model.predict(train[0][count:]))) < 2


def test_dates_count_in_days_however_they_are_given(train):
    days = np.datetime64("2024-01-01") + np.rint(30 * train[1]).astype("timedelta64[D]")
    spelt = Regression().fit(train[0], days.astype(str).tolist()).predict(train[0])
    given = Regression().fit(train[0], pd.Series(days.astype("datetime64[ns]"))).predict(train[0])
    assert_allclose(given, spelt)
    assert given.std() == pytest.approx(30, rel=0.3)


def test_continuing_in_other_units_is_refused(model, train):
    with pytest.raises(UsageError, match="give them in its units"):
        Regression(init=model).fit(train[0], 50 + 10 * train[1])


def test_a_row_counts_by_its_weight(train, held):
    texts, targets = train
    is_junk = np.arange(len(texts)) % 2 == 0
    for settings in ({}, {"weighting": "count"}):
        spoilt = np.where(is_junk, 9 - targets, targets)
        model = Regression(**settings).fit(texts, spoilt, weight=np.where(is_junk, 0, 1))
        assert model.score(*held) > 0.6
    shifted = Regression().fit(texts, targets + 4 * is_junk, weight=np.where(is_junk, 1, 3))
    assert (shifted.predict(held[0]) - held[1]).mean() == pytest.approx(1, abs=0.1)


def test_several_columns(rated):
    def table(seed):
        texts, targets = rated(1500, seed)
        shop, price = np.random.default_rng(seed + 9).integers(3, size=(2, 1500))
        frame = pd.DataFrame({"text": texts, "shop": np.array(list("abc"))[shop], "price": price})
        return frame, targets + (shop == 1) * 2 - price

    model = Regression(text="text", category="shop", number="price").fit(*table(1))
    frame, targets = table(2)
    assert model.score(frame, targets) > 0.85
    assert model.explain(frame.iloc[0]).predicted == pytest.approx(model.predict(frame[:1])[0])


def test_a_prior_knows_words_that_no_training_row_has(tmp_path):
    random = np.random.default_rng(0)
    words, vectors = np.array([f"w{i}x" for i in range(4000)]), random.normal(size=(4000, 12))
    lines = (
        f"{word} {' '.join(map(str, row))}\n" for word, row in zip(words, vectors, strict=True)
    )
    (tmp_path / "v.txt").write_text("".join(lines))
    ids = random.integers(4000, size=(1200, 8))
    texts, targets = [" ".join(row) for row in words[ids]], vectors[ids, 0].sum(axis=1)
    rows, new = (texts[:200], targets[:200]), (texts[200:], targets[200:])
    assert Regression().fit(*rows).score(*new) < 0.4
    assert Regression(prior=tmp_path / "v.txt").fit(*rows).score(*new) > 0.8


HOLDOUTS = {
    "stratified": {"stratify": True, "shuffle": True},
    "splitter": {"folds": KFold(3)},
    "group": {"group": np.arange(3000) // 7},
    "time": {"time": np.arange(3000)},
    "both": {"group": np.arange(3000) // 7, "time": np.arange(3000)},
}


@pytest.mark.parametrize("holdout", HOLDOUTS.values(), ids=HOLDOUTS)
def test_every_holdout(train, held, holdout):
    result = lrcore.cross_validate(Regression(), *train, **holdout)
    assert result.pooled.r2 > 0.5
    fold = result.folds[-1]
    again = fold.model.predict([train[0][row] for row in fold.rows])
    assert_allclose(again, result.predicted[fold.rows], atol=1e-5)
    assert np.isnan(result.predicted).any() == ("time" in holdout)
    predicted = Regression().fit(*train, **holdout).predict(held[0])
    assert_calibrated(predicted, held[1], 1000 if "time" in holdout else 3000)


def test_validation_rows_choose_the_penalty_and_the_calibration(train, held, rated):
    texts, targets = rated(1500, 3)
    model = Regression().fit(*train, valid=(texts, targets + 0.5))
    assert model.penalty_curve.best == model.penalty
    assert list(model.penalty_curve.to_dict())[2:] == ["log_loss", "train_log_loss"]
    assert_calibrated(model.predict(held[0]), held[1] + 0.5)


def test_rows_that_are_sorted_by_their_targets_are_shuffled(train):
    order = np.argsort(train[1])
    result = lrcore.cross_validate(Regression(), [train[0][i] for i in order], train[1][order])
    assert "uneven targets" in result.description
    assert min(fold.metrics.r2 for fold in result.folds) > 0.6


def test_the_held_out_figures_hold_where_high_and_low_rows_alternate():
    random = np.random.default_rng(0)
    targets = np.tile([0, 4], 300) + random.normal(0, 0.3, 600)
    rows = [{"x": own + random.normal()} for own in targets]
    assert lrcore.Regression().fit(rows, targets)._model.record.held_out["r2"] > 0.6


def test_a_fold_with_only_one_target_does_not_stop_the_fit():
    targets = [0] * 110 + [1, 5] * 245
    rows = [{f"says {own}": 1} for own in targets]
    model = lrcore.Regression().fit(rows, targets, time=range(600))
    assert_allclose(model.predict(rows), targets, atol=0.5)
    with pytest.raises(lrcore.InputError, match="fold 0 has no rows to train on"):
        lrcore.cross_validate(model, rows, targets, time=range(600), group=np.arange(600) // 250)


def test_the_weights_of_a_fold_owe_nothing_to_the_targets_that_it_holds_out(train):
    def first_fold(targets):
        return lrcore.cross_validate(Regression(), train[0], targets, stratify=False).folds[0]

    usual, changed = first_fold(train[1]), first_fold(np.r_[train[1][:600] * 5, train[1][600:]])
    assert dict(usual.model.weights) == dict(changed.model.weights)


def test_continuing_keeps_the_scale_of_the_earlier_model(model, rated, held):
    later = Regression(init=model).fit(*rated(1500, 3))
    assert later.score(*held) > 0.6
    with pytest.raises(UsageError, match="predicts a number, but these rows give two classes"):
        lrcore.LogisticRegression(init=model).fit(["a b", "c d"], [0, 1])


@pytest.mark.parametrize("weighting", [None, "count"])
@pytest.mark.parametrize("copies", [1, 30])
def test_very_few_texts(weighting, copies):
    texts = ["great film", "dull film", "fine film"] * copies
    great, dull, fine = (
        Regression(weighting=weighting).fit(texts, [5, 1, 4] * copies).predict(texts[:3])
    )
    assert 1 <= dull < fine < great <= 5


def test_the_result_does_not_depend_on_threads(model, train, held):
    alone = Regression(threads=1).fit(*train)
    assert np.array_equal(alone.predict(held[0]), model.predict(held[0]))


def test_the_figures_are_those_of_scikit_learn_and_scipy(model, held):
    truth = np.rint(held[1])
    result, predicted = model.test(held[0], truth), model.predict(held[0])
    expected = {
        "rmse": metrics.root_mean_squared_error(truth, predicted),
        "mae": metrics.mean_absolute_error(truth, predicted),
        "r2": metrics.r2_score(truth, predicted),
        "spearman": stats.spearmanr(truth, predicted).statistic,
        "pearson": stats.pearsonr(truth, predicted).statistic,
    }
    assert {name: result.to_dict()[name] for name in expected} == pytest.approx(expected)
    assert model.score(held[0], truth) == result.r2
    assert not hasattr(result, "accuracy")
    assert not hasattr(result, "roc_auc")


def test_a_figure_that_equal_targets_leave_undefined_is_none(model, held, tmp_path):
    result = model.test(held[0][:30], [0.1] * 30, against=model)
    assert [result.to_dict()[name] for name in ("r2", "spearman", "pearson")] == [None] * 3
    result.write(tmp_path)
    assert ">nan" not in (tmp_path / "report.html").read_text("utf-8")


def test_the_intervals_of_a_difference_are_those_of_a_bootstrap(model, rated, held):
    other, texts, truth = Regression().fit(*rated(500)), held[0][:800], np.rint(held[1][:800])
    found = model.test(texts, truth, against=other).difference

    def figures(y, p):
        errors = metrics.root_mean_squared_error(y, p), abs(y - p).mean(), metrics.r2_score(y, p)
        return np.array([*errors, stats.spearmanr(y, p).statistic, np.corrcoef(y, p)[0, 1]])

    ours, theirs = model.predict(texts), other.predict(texts)
    draws = np.random.default_rng(0).integers(800, size=(400, 800))
    gaps = [figures(truth[i], ours[i]) - figures(truth[i], theirs[i]) for i in draws]
    assert list(found) == ["rmse", "mae", "r2", "spearman", "pearson"]
    halves = [(high - low) / 2 for _, low, high in found.values()]
    assert halves == pytest.approx(1.96 * np.std(gaps, axis=0), rel=0.12)


def test_the_shares_of_an_explanation_add_up_to_the_prediction(model, held):
    for text in [*held[0][:20], "", "unknown"]:
        found = model.explain(text)
        assert found.predicted == pytest.approx(model.predict([text])[0])
        assert found.bias + sum(found.shares.values()) == pytest.approx(found.predicted)
        assert found.bias == pytest.approx(model.predict([""])[0])
        assert all(share * model.weights[name] > 0 for name, share in found.shares.items())


def test_the_strongest_features_are_for_low_and_for_high(model):
    (low, _), (high, _) = (model.top_features(1)[side][0] for side in ("low", "high"))
    assert model.predict([low])[0] < 0 < model.predict([high])[0]


def test_models_and_results_are_stored_whole(model, train, held, tmp_path):
    model.save(tmp_path / "m.lrc")
    result = lrcore.cross_validate(
        Regression(), train[0][:300], train[1][:300], learning_curve=True
    )
    result.write(tmp_path / "results")
    pairs = [
        (model, lrcore.load(tmp_path / "m.lrc")),
        (model, pickle.loads(pickle.dumps(model))),
        (result.folds[0].model, lrcore.load(tmp_path / "results" / "model0.txt")),
    ]
    for one, other in pairs:
        assert type(other) is Regression
        assert_allclose(other.predict(held[0]), one.predict(held[0]), atol=1e-12)
    for value in (result, model.test(*held), model.explain("bal"), result.data, Regression(3)):
        stored = pickle.dumps(value)
        assert b"lrcore." not in stored
        assert repr(pickle.loads(stored)) == repr(value)


def test_a_model_of_format_version_5_scores_as_it_did():
    model = lrcore.load(Path(__file__).parents[1] / "model" / "version-5.lrc")
    assert model.predict(["great film", "dull", ""]) == pytest.approx(
        [4.8491875, 2.1764246, 4.1558388]
    )


def test_scikit_learn_takes_it_for_a_regressor(train):
    assert is_regressor(Regression())
    assert cross_val_score(Regression(), *train, cv=2).min() > 0.6
    assert "threshold" not in Regression().get_params()


@pytest.mark.parametrize(
    "form",
    [
        list,
        tuple,
        pd.Series,
        pl.Series,
        pa.array,
        lambda y: [f"{x:.1f}".replace(".", ",") for x in y],
    ],
)
def test_targets_may_come_in_any_column(rated, form):
    texts, targets = rated(100)
    expected = Regression().fit(texts, targets.round(1)).predict(texts)
    assert_allclose(Regression().fit(texts, form(targets.round(1))).predict(texts), expected)


def test_a_dataset_of_classes_that_are_numbers_serves_too(rated):
    texts, targets = rated(200)
    stars = SHAPES["stars"](targets).astype(int)
    data, expected = lrcore.Dataset.from_texts(texts, stars), Regression().fit(texts, stars)
    assert Regression().fit(data).score(data) == pytest.approx(expected.score(texts, stars))


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        ([1, None, 2], "row 1: this row has no target"),
        (np.array([1, 2, np.nan]), "row 2: this row has no target"),
        ([1, np.inf, 2], 'row 1: the target is "inf", which is not a number'),
        ([1, 1e200, 2], "row 1: the target .* is too large"),
        (["good", "bad", "bad"], 'row 0: the target is "good"'),
        ([[1, 2], [3], [4]], "one number"),
        ([2, 2, 2.0], "every training row has the target 2"),
        ([1, 2], "3 rows but 2"),
    ],
)
def test_bad_targets(targets, message):
    with pytest.raises(InputError, match=message):
        Regression().fit(["a", "b", "c"], targets)


def test_what_is_about_classes_is_refused(model, held):
    classifier = lrcore.LogisticRegression().fit(["a", "b"], [0, 1])
    data = model.test(*held).data
    for call, message in [
        (lambda: Regression().fit(*held, positive=1), "positive is about classes"),
        (lambda: model.test(*held).sweep(), "a sweep is about classes"),
        (lambda: model.test(*held, against=classifier), "a number, and the other two classes"),
        (lambda: lrcore.LogisticRegression().fit(data), r"lrcore\.Regression"),
    ]:
        with pytest.raises(UsageError, match=message):
            call()


def test_the_pure_twin_agrees(rated):
    texts, targets = rated(60)
    rows = [dict.fromkeys(text.split(), 1.0) for text in texts]
    twin = lrcore.cross_validate(
        pure.LogisticRegression(rate=0.03), pure.Dataset(rows, targets, ())
    )
    core = lrcore.cross_validate(Regression(solver="gd", rate=0.03), rows, targets)
    assert_allclose(twin.predicted, core.predicted, atol=1e-8)
    assert twin.folds[0].report.cost == pytest.approx(core.folds[0].report.cost)


def test_the_pure_twin_fits_a_soft_label():
    twin = pure.LogisticRegression(0, rate=1, tol=1e-14)
    twin.fit(pure.Dataset([{"a": 1}, {"b": 1}], [0.3, 0.9]))
    assert [twin.hypothesis({name: 1}) for name in "ab"] == pytest.approx([0.3, 0.9], abs=1e-5)
    assert twin.report.cost == pytest.approx(0, abs=1e-9)
    with pytest.raises(UsageError, match="from 0 to 1"):
        twin.fit(pure.Dataset([{"a": 1}], [3], ()))


@pytest.mark.parametrize(
    ("name", "spearman", "rmse"), [("movies", 0.75, 1.28), ("tweets", 0.83, 0.83)]
)
def test_public_ratings(corpora, name, spearman, rmse):
    model = Regression().fit(lrcore.read(corpora / "ratings" / f"{name}-train.csv", target="score"))
    with open(corpora / "ratings" / f"{name}-test.csv", encoding="utf-8", newline="") as file:
        _, *rows = csv.reader(file)
    result = model.test(*zip(*rows, strict=True))
    assert result.spearman >= spearman
    assert result.rmse <= rmse
