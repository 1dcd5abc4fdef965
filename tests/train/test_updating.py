"""Updating a model with new rows."""

import json
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import logsumexp

import lrcore
from lrcore import LogisticRegression, UsageError
from lrcore.api.base import state_of, with_state
from lrcore.api.state import State
from lrcore.cli import commands
from lrcore.core.matrix import Matrix
from lrcore.core.shards import InMemory, Shard
from lrcore.model.file import file_size, model_bytes, model_of_bytes
from lrcore.solvers.around import Anchor, solve_around
from lrcore.solvers.problem import SolverOptions
from lrcore.solvers.summed import SummedLoss
from lrcore.targets.task import SeveralLabels, one_label_task
from lrcore.train.rehearsing import Earlier

pytestmark = pytest.mark.filterwarnings("ignore:the model gains")

NAMES = ("ant", "bee", "cat", "dog", "eel")
WORDS = np.array([a + b + c for a in "bcdfghjklm" for b in "aeiouy" for c in "npqrstvwxz"])
RECIPES = [{}, {"weighting": "count"}, {"weighting": "tfidf"}, {"l1": 0.5}, {"max_size": "8kB"}]
every_recipe = pytest.mark.parametrize("settings", RECIPES, ids=str)


def rows(seed, count, classes=(0, 1, 2)):
    """Each class says its own fifth of the words three times as often."""
    random, ranks = np.random.default_rng(seed), np.arange(len(WORDS))
    codes = random.choice(classes, count)
    odds = (np.where(ranks % 5 == code, 3, 1) / (ranks + 20) for code in codes)
    texts = [" ".join(random.choice(WORDS, 20, p=own / own.sum())) for own in odds]
    return texts, [NAMES[code] for code in codes]


def joined(*parts):
    return tuple([each for part in column for each in part] for column in zip(*parts, strict=True))


def without_counts(estimator, **others):
    """As a model of an earlier release is."""
    with_state(estimator, State.of(replace(state_of(estimator).model, counts=None, **others)))
    return estimator


def updated(old, *batches, **settings):
    for batch in batches:
        old = LogisticRegression(init=old, **settings).fit(*batch)
    return old


@pytest.mark.parametrize("task", [one_label_task("ab"), one_label_task("abc"), SeveralLabels("ab")])
def test_the_correction_is_the_optimum_of_its_cost(task):
    random = np.random.default_rng(0)
    x, weights = random.normal(size=(40, 5)), random.random(40)
    centre, spreads = random.normal(size=(6, task.width)), random.random(6) + 0.1
    codes = random.integers(len(task.classes), size=40).astype(np.int32)
    codes = random.random((40, 2)) < 0.4 if task.is_multi_label else codes

    def cost(steps):
        z = np.c_[x, np.ones(40)] @ (centre + spreads[:, None] * steps.reshape(6, -1))
        sizes = logsumexp(z, axis=1) if task.is_softmax else np.logaddexp(0, z).sum(axis=1)
        return weights @ (sizes - (z * task.targets(codes)).sum(axis=1)) + steps @ steps / 2

    best = minimize(cost, np.zeros(centre.size), tol=1e-10)
    loss = SummedLoss(InMemory([Shard(Matrix.of_dense(x), codes, weights)]), InMemory([weights]))
    change, report = solve_around(loss, task, centre, spreads, SolverOptions(tol=1e-12))
    assert_allclose(change, spreads[:, None] * best.x.reshape(6, -1), atol=1e-5)
    assert (report.cost, report.reason) == (pytest.approx(best.fun), "tol")


@pytest.mark.parametrize("task", [one_label_task("ab"), one_label_task("abc")])
def test_an_anchor_is_as_good_as_its_rows(task):
    random = np.random.default_rng(0)
    x, weights = random.normal(size=(40, 5)), random.random(40)
    centre, spreads = random.normal(size=(6, task.width)), random.random(6) + 0.1
    codes = random.integers(len(task.classes), size=40).astype(np.int32)

    def solved(count, anchor=None):
        shard = Shard(Matrix.of_dense(x[:count]), codes[:count], weights[:count])
        loss = SummedLoss(InMemory([shard]), InMemory([weights[:count]]))
        return solve_around(loss, task, centre, spreads, SolverOptions(tol=1e-12), anchor)

    margins, chances = x[20:] @ centre[:-1] + centre[-1], task.targets(codes[20:]) * 1.0
    change, report = solved(20, Anchor(Matrix.of_dense(x[20:]), weights[20:], margins, chances))
    expected, whole = solved(40)
    assert_allclose(change, expected, atol=1e-5)
    assert (report.cost, report.reason) == (pytest.approx(whole.cost), "tol")


@pytest.mark.parametrize("classes", [(0, 1), (0, 1, 2), range(5)])
def test_the_counts_add_up_through_files(classes, tmp_path):
    batches = [rows(0, 900, classes[:-1] if classes[2:] else classes), rows(1, 900, classes)]
    batches[0][0][0] += " 4929"  # withheld, so that the data has a column that the model lacks
    LogisticRegression().fit(*batches[0]).save(tmp_path / "old")
    updated(lrcore.load(tmp_path / "old"), batches[1]).save(tmp_path / "new")
    new = state_of(lrcore.load(tmp_path / "new")).model
    data = lrcore.Dataset.from_texts(*joined(*batches))
    expected = (data.to_csr() > 0).T @ np.eye(len(classes))[data.codes]
    assert_array_equal(new.counts.table(), expected[data.vocabulary.locate(new.vocabulary)])
    assert_array_equal(new.counts.class_rows, np.bincount(data.codes))
    assert model_bytes(new) == (tmp_path / "new").read_bytes()
    assert file_size(new) < 1.15 * file_size(replace(new, counts=None))


@pytest.mark.parametrize("n_classes", [2, 3, 6])
def test_counts_past_a_byte_are_exact(n_classes):
    texts, codes = ["all odd", "all even"] * 900, np.arange(1800) % n_classes
    model = state_of(LogisticRegression().fit(texts, codes, weight=[3] * 1800)).model
    model = model_of_bytes(model_bytes(model), None, "bytes")
    assert (model.counts.table()[model.vocabulary.find("all")] == 5400 / n_classes).all()


def test_the_counts_follow_the_positive_class():
    data = lrcore.Dataset.from_texts(*rows(0, 1500, (0, 1, 1)))
    model = state_of(LogisticRegression().fit(data)).model
    one, other = (Earlier.of(own, data).regression for own in (model, model.with_positive("ant")))
    assert_allclose(np.vstack(one), -np.vstack(other), atol=1e-9)


@pytest.mark.parametrize(
    "settings",
    [{"penalty": "auto"}, {"min_count": 3}, {"class_weight": "balanced"}],
    ids=str,
)
@pytest.mark.parametrize("weight", [0.1, 0.7, 1e9])
def test_a_blend_is_updated_under_any_settings_and_row_weights(settings, weight):
    old = LogisticRegression(**settings).fit(*rows(0, 200), weight=[weight] * 200)
    new = LogisticRegression(init=old).fit(*rows(1, 200), weight=[weight] * 200)
    assert (state_of(new).model.counts is None) == (weight < 0.5)
    assert new.score(*rows(9, 1000)) > old.score(*rows(9, 1000)) - 0.02


@pytest.mark.parametrize(
    "damage",
    [
        {"places": np.array([10**6])},
        {"amounts": np.zeros(4)},
        {"class_rows": np.zeros(3)},
        {"shifts": np.full(3, np.nan)},
    ],
    ids=lambda damage: next(iter(damage)),
)
def test_damaged_counts_are_refused(damage):
    model = state_of(LogisticRegression().fit(*rows(0, 50))).model.to_store()
    data = model_bytes(replace(model, counts=replace(model.counts, **damage)))
    with pytest.raises(lrcore.InputError, match="damaged"):
        model_of_bytes(data, None, "bytes")


def test_a_size_limit_leaves_out_the_counts():
    old = LogisticRegression().fit(*rows(0, 99))
    assert state_of(LogisticRegression(max_size="9MB").fit(*rows(0, 99))).model.counts is None
    assert state_of(updated(old, rows(1, 99), max_size="9MB")).model.counts is None


def test_a_blend_without_counts_is_updated_too():
    old, test = without_counts(LogisticRegression().fit(*rows(0, 300))), rows(9, 3000)
    new = updated(old, rows(1, 900))
    assert state_of(new).model.counts is None
    assert new.score(*test) > old.score(*test) + 0.03


@pytest.mark.parametrize("classes", [(0, 1), (0, 1, 2)])
def test_a_blend_needs_no_old_rows_beside_a_new_class(classes):
    first, more = rows(0, 400 * len(classes), classes), rows(1, 400, [3])
    test = rows(9, 3000, (*classes, 3))
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always")
        new = updated(LogisticRegression().fit(*first), more)
    assert [str(note.message) for note in notes] == ['the model gains these classes: "dog"']
    assert new.score(*test) > LogisticRegression().fit(*joined(first, more)).score(*test) - 0.02


@every_recipe
@pytest.mark.parametrize("classes", [(0, 1), (0, 1, 2)])
def test_a_few_rows_do_no_harm_and_many_help(settings, classes):
    first, test = rows(0, 400, classes), rows(9, 3000, classes)
    old = LogisticRegression(**settings).fit(*first)
    before = old.score(*test)
    assert updated(old, rows(1, 20, classes)).score(*test) > before - 0.01
    batches = [rows(seed, 300, classes) for seed in range(1, 5)]
    whole = LogisticRegression(**settings).fit(*joined(first, *batches)).score(*test)
    assert updated(old, *batches).score(*test) > before + 0.6 * (whole - before) > before


@every_recipe
def test_rows_of_one_class_do_not_pull_the_others_to_it(settings):
    old, test = LogisticRegression(**settings).fit(*rows(0, 1500)), rows(9, 3000)
    new = updated(old, rows(1, 150, [1]))
    assert new.classes == old.classes
    assert new.score(*test) > old.score(*test) - 0.02


@pytest.mark.parametrize("classes", [(0, 1), (0, 1, 2)])
def test_new_classes_come_last_and_are_learnt(classes):
    first, more = rows(0, 400 * len(classes), classes), rows(1, 800, [*[3, 4] * 4, *classes])
    old, test = LogisticRegression().fit(*first), rows(9, 3000, (*classes, 3, 4))
    with pytest.warns(lrcore.DataWarning, match='gains these classes: "dog", "eel"'):
        new = updated(old, more)
    assert new.classes == (*old.classes, "dog", "eel")
    assert new.score(*test) > LogisticRegression().fit(*joined(first, more)).score(*test) - 0.05


@pytest.mark.parametrize(
    ("old", "new", "classes"),
    [
        ((0, 1), "2", (0, 1, 2)),
        ((0, 1), "2.5", (0, 1, 2.5)),
        ((0.5, 1.5), "2", (0.5, 1.5, 2.0)),
        ((0, 1), "other", ("0", "1", "other")),
        (("5", "6"), 2, ("5", "6", "2")),
    ],
)
def test_a_new_class_takes_the_type_of_the_old_ones(old, new, classes):
    model = LogisticRegression().fit(["one", "two"], old)
    with pytest.warns(lrcore.DataWarning, match="gains"):
        model = updated(model, (["one", "two", "three"], [*map(type(new), old), new]))
    assert repr(model.classes) == repr(classes)


@every_recipe
def test_rows_with_no_known_word_leave_the_model_as_good(settings):
    old, test = LogisticRegression(**settings).fit(*rows(0, 900)), rows(9, 1000)
    assert updated(old, (["new", "other", ""], NAMES[:3])).score(*test) > old.score(*test) - 0.02


@pytest.mark.parametrize("more", [[], ["other"] * 5])
def test_a_class_of_the_model_is_no_mistake_however_rare(tmp_path, more):
    LogisticRegression().fit(*rows(0, 99)).save(old := tmp_path / "old.lrc")
    labels = ["cat", *["ant", "bee"] * 600, *more]
    (new := tmp_path / "new.txt").write_text("".join(f"{y} some words\n" for y in labels))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*gains these classes")
        words = ["train", str(new), "--init", str(old), "-o", str(tmp_path / "m"), "--json"]
        done = CliRunner().invoke(commands.lrcore, words, catch_exceptions=False)
        in_memory = updated(lrcore.load(old), (["some words"] * len(labels), labels))
    assert json.loads(done.stdout)["classes"] == [*in_memory.classes] == [*NAMES[:3], *more[:1]]


def test_a_resumed_descent_counts_its_rows_once():
    model = LogisticRegression(solver="gd", tol=1).fit(*rows(0, 50))
    model = state_of(updated(model, rows(0, 50), solver="gd", tol=1)).model
    assert (model.rows, model.record.rows) == (50, 50)


def test_new_classes_alone_are_learnt_with_advice():
    old, test = without_counts(LogisticRegression().fit(*rows(0, 1200))), rows(9, 3000, range(5))
    with pytest.warns(lrcore.DataWarning, match="add some rows of each old class"):
        new = updated(old, rows(1, 800, [3, 4]))
    assert min(own.recall for own in new.test(*test).per_class.values()) > 0.6


def test_the_rows_of_one_old_class_do_not_stand_for_all(corpora):
    """The file is sorted by class, so its end has seven new classes and one old one."""
    train, test = (pd.read_csv(corpora / "banking77" / f"{part}.csv") for part in ("train", "test"))
    first, last, whole = ((own.text, own.label) for own in (train[:9000], train[9000:], train))
    old = LogisticRegression().fit(*first)
    best = LogisticRegression().fit(*whole).score(test.text, test.label)
    for new in (updated(old, last), updated(without_counts(old), last)):
        assert new.score(test.text, test.label) > best - 0.015


def test_labels_keep_their_thresholds_and_a_new_one_gets_the_middle_one():
    texts, labels = rows(0, 900)
    old = LogisticRegression().fit(texts, [[label] for label in labels])
    new = updated(old, rows(1, 400, [0, 3]))  # one label a row is a list of one
    assert new.threshold == (*old.threshold, np.median(old.threshold))
    assert np.mean(["dog" in own for own in new.predict(rows(9, 200, [3])[0])]) > 0.6


def test_cuts_and_settings_stay_unless_others_are_given(tmp_path):
    settings = {"min_accuracy": 0.96, "threshold": 0.6, "max_size": "6kB", "min_count": 2}
    first, more = rows(0, 1500, (0, 1)), rows(1, 500, (0, 1))
    LogisticRegression(3, **settings).fit(*first, positive="ant").save(tmp_path / "old")
    old = lrcore.load(tmp_path / "old")
    more[0][0] += " unheard"
    updated(old, more).save(tmp_path / "new")
    new = lrcore.load(tmp_path / "new")
    assert (new.classes, new.threshold, new.penalty) == (("bee", "ant"), 0.6, 3)
    assert new.min_probability == old.min_probability > 0.5
    assert (tmp_path / "new").stat().st_size <= 6000
    assert state_of(new).model.rows == 2000
    larger = updated(old, more, threshold=0.2, max_size="1MB")
    assert (larger.threshold, larger.min_probability) == (0.2, old.min_probability)
    assert "unheard" not in larger.weights


@pytest.mark.parametrize("classes", [(0, 1), (0, 1, 2)])
def test_classes_are_matched_by_name(classes):
    old, (texts, labels) = LogisticRegression().fit(*rows(0, 99, classes)), rows(1, 99, classes)
    turned = lrcore.Dataset.from_texts(texts, labels)
    turned = replace(
        turned, task=one_label_task(turned.classes[::-1]), codes=classes[-1] - turned.codes
    )
    plain = updated(old, (texts, [label.upper() for label in labels]))
    assert_allclose(updated(old, (turned,)).predict_proba(texts), plain.predict_proba(texts))


def test_a_heavier_row_moves_the_model_further():
    old = LogisticRegression().fit(*rows(0, 300, (0, 1)))
    moved = [
        LogisticRegression(init=old).fit([WORDS[0]], ["bee"], weight=[weight]).weights[WORDS[0]]
        for weight in (1, 20)
    ]
    assert old.weights[WORDS[0]] < moved[0] < moved[1]


def test_a_model_that_does_not_record_its_rows_is_not_forgotten():
    old, test = without_counts(LogisticRegression().fit(*rows(0, 1500)), rows=None), rows(9, 3000)
    new = updated(old, rows(1, 50))
    assert 500 < state_of(new).model.rows < 4500
    assert new.score(*test) > old.score(*test) - 0.01


def test_without_room_for_the_correction_the_fits_are_averaged(monkeypatch):
    monkeypatch.setattr("lrcore.train.updating._FEW_MARGINS", 0)
    monkeypatch.setattr("lrcore.train.updating._MOST_CELLS", 0)
    old, test = LogisticRegression(weighting="tfidf").fit(*rows(0, 400)), rows(9, 3000)
    new = updated(old, rows(1, 400))
    assert new.report.solver == "dual"
    assert new.score(*test) > old.score(*test) + 0.01


@pytest.mark.parametrize(
    ("labels", "message"),
    [([0, 1], "spell them alike"), ([["ant"], []], "these rows give several labels")],
)
def test_rows_of_another_task_are_refused(labels, message):
    with pytest.raises(UsageError, match=message):
        updated(LogisticRegression().fit(*rows(0, 30, (0, 1))), (["a", "b"], labels))


def test_every_command_takes_rows_with_other_classes(tmp_path):
    LogisticRegression().fit(*rows(0, 300)).save(old := tmp_path / "old.lrc")
    texts, labels = rows(1, 200, [2, 3])
    path = tmp_path / "new.txt"
    path.write_text("".join(f"{y} {x}\n" for x, y in zip(texts, labels, strict=True)))

    def run(*words):
        words = list(map(str, (*words, path, "--init", old)))
        return CliRunner().invoke(commands.lrcore, words, catch_exceptions=False).stdout

    assert json.loads(run("train", "-o", tmp_path / "m", "--json"))["classes"] == [*NAMES[:4]]
    found = json.loads(run("cv", "--out", tmp_path / "out", "--json"))
    assert found["mean"]["accuracy"] > 0.6
    for line in run("review", "--top", 5).splitlines()[1:]:
        number, label, *_ = line.split(",")
        assert label == labels[int(number) - 1]
