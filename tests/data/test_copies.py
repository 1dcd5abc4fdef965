"""Copies and near copies of a text: how they are found, and that no split parts them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.sparse import coo_matrix, csgraph

import lrcore
from lrcore import LogisticRegression, cross_validate
from lrcore.api.base import state_of
from lrcore.cli.commands import lrcore as commands
from lrcore.core.matrix import Matrix, offsets
from lrcore.core.shards import InMemory, Shard
from lrcore.core.simd import kernels
from lrcore.data.copies import Copies, linked
from lrcore.data.rows import Rows
from lrcore.evaluate.scores import Metrics

pytestmark = [
    pytest.mark.filterwarnings("ignore:nothing was predicted"),
    pytest.mark.usefixtures("in_empty_folder"),
]
NOTICE = "this message is meant only for the person named above , so delete it if that is not you"
DISGUISES = {
    "exact": lambda text, copy, row: text.upper() if copy else text,
    "signature": lambda text, copy, row: f"{text} thanks , {('ann', 'bo', 'cy')[copy]}",
    "notice": lambda text, copy, row: f"{text} {('', NOTICE, 'sent from my phone')[copy]}",
    "retweet": lambda text, copy, row: f"rt @user{3 * row + copy} : {text}" if copy else text,
}


def run(line):
    return CliRunner().invoke(commands, line, catch_exceptions=False).stdout


def clean(n_rows=600, seed=0):
    """Rows that a model gets right about four times in five, and can easily learn by heart."""
    random = np.random.default_rng(seed)
    labels, words = random.integers(2, size=n_rows), random.integers(150, size=(n_rows, 12))
    hints = np.where(random.random(words.shape) < 0.35, labels[:, None], words // 75)
    texts = [" ".join(f"w{word}" for word in row) for row in 2 * (words % 75) + hints]
    return pd.DataFrame({"id": range(n_rows), "text": texts, "label": labels})


def tripled(disguise="signature", n_rows=600):
    rows = pd.concat([clean(n_rows)] * 3, ignore_index=True)
    rows["text"] = list(map(DISGUISES[disguise], rows.text, rows.index // n_rows, rows.id))
    return rows.sample(frac=1, random_state=0, ignore_index=True)


def near(rows):
    data = lrcore.Dataset.from_texts(rows.text, rows.label)
    return Copies(Rows.of(data), 1).near.only


def n_parted(rows, result):
    return sum(rows.id[fold.rows].nunique() for fold in result.folds) - rows.id.nunique()


def test_sketches_agree_about_as_much_as_rows_share_weight():
    random = np.random.default_rng(0)
    weights, weightless = random.random(9000) + 0.1, np.full(600, 1e20, np.float32)
    ones = np.arange(9000).reshape(300, 30)
    columns = np.stack([ones[:, :20], ones[:, 5:25]], axis=1).astype(np.int32).ravel()
    matrix, out = Matrix(offsets(np.full(600, 20)), columns, None, 9000), np.empty((600, 64), "u1")
    kernels.sketch_rows(matrix, 0, 600, (1 / weights).astype(np.float32), weightless, out)
    found = (out[::2] == out[1::2]).mean(axis=1)
    shared = weights[ones[:, 5:20]].sum(axis=1) / weights[ones[:, :25]].sum(axis=1)
    assert found.mean() == pytest.approx(shared.mean(), abs=0.015)
    assert np.corrcoef(found, shared)[0, 1] > 0.5


def test_chains_are_scipys_connected_components():
    ones, others = np.random.default_rng(0).integers(2000, size=(2, 1100))
    _, parts = csgraph.connected_components(coo_matrix((ones + 1, (ones, others)), (2000, 2000)))
    lowest = np.unique(parts, return_index=True)[1]
    assert np.array_equal(linked(2000, ones, others), lowest[parts])


@pytest.mark.parametrize("disguise", DISGUISES)
def test_copies_are_found_and_other_texts_are_left_alone(disguise):
    rows = tripled(disguise).assign(key=near)
    assert (rows.groupby("id").key.nunique() == 1).mean() > 0.98
    assert (rows.groupby("key").id.nunique() == 1).all()


def test_a_long_signature_does_not_join_the_texts_that_have_it():
    rows = clean().assign(text=lambda own: own.text + " " + NOTICE * 2)
    assert len(set(near(rows))) == len(rows)


def test_short_texts_that_share_only_a_telling_word_are_no_copies():
    texts = [f"word{n} {how}" for n in range(200) for how in ("please", "now", "again", "today")]
    assert len(set(near(pd.DataFrame({"text": texts, "label": [0, 1] * 400})))) > 780


def test_neither_the_order_nor_the_shards_matter():
    rows = tripled("retweet")
    assert np.array_equal(near(rows[::-1])[::-1], near(rows))
    data, runs = lrcore.Dataset.from_texts(rows.text, rows.label), (slice(700), slice(700, None))
    parts = [Shard(data.matrix.take(run), data.codes[run], np.ones(1800)[run]) for run in runs]
    cut = Rows(data, InMemory(parts), (0, 700, 1800))
    assert np.array_equal(cut.joined(Copies(cut, 1).near), near(rows))


@pytest.mark.parametrize("disguise", DISGUISES)
def test_cross_validation_and_training_say_what_holds_on_new_rows(disguise):
    rows, new = tripled(disguise), clean(3000, seed=1)
    result = cross_validate(LogisticRegression(), rows.text, rows.label)
    model = LogisticRegression().fit(rows.text, rows.label)
    truth = model.score(new.text, new.label)
    assert truth < 0.9
    assert result.mean.accuracy == pytest.approx(truth, abs=0.04)
    assert Metrics(state_of(model).trained.held_out).accuracy == pytest.approx(truth, abs=0.04)
    assert "keep copies of a text together" in result.description


@pytest.mark.parametrize(
    "options", [{}, {"weighting": "tfidf", "penalty": "auto"}, {"max_size": 8000}], ids=str
)
def test_the_answered_rows_are_as_right_as_was_asked(options):
    rows, new = tripled(), clean(3000, seed=1)
    model = LogisticRegression(min_accuracy=0.9, **options).fit(rows.text, rows.label)
    assert model.test(new.text, new.label).answered < 0.95
    answers = model.predict(new.text)
    assert (answers == new.label)[pd.notna(answers)].mean() > 0.89


def test_split_keeps_copies_together():
    tripled("exact").to_csv("rows.csv", index=False)
    run("split rows.csv --out parts")
    training, held_out = (set(pd.read_csv(f"parts/{side}0.csv").id) for side in ("train", "test"))
    assert (len(training), len(held_out), training & held_out) == (480, 120, set())


def test_a_learning_curve_drops_copies_together():
    curves = [
        cross_validate(LogisticRegression(), own.text, own.label, learning_curve=True)
        for own in (clean(), tripled("exact"))
    ]
    alone, copied = (own.learning_curve.scores["accuracy"].mean(axis=0) for own in curves)
    assert copied == pytest.approx(alone, abs=0.06)


def test_a_few_copies_leave_the_folds_alone_and_are_counted():
    rows = pd.concat([clean(), clean()[:2]], ignore_index=True)
    result = cross_validate(LogisticRegression(), rows.text, rows.label)
    assert (result.description, result.repeated) == ("5 contiguous folds", 4)
    assert result.notes[-1].endswith("their fold trained on: 4.")


def test_equal_rows_of_features_are_not_copies():
    rows = tripled("exact", 100)
    features = [dict.fromkeys(text.lower().split(), 1) for text in rows.text]
    result = cross_validate(LogisticRegression(), features, rows.label, stratify=False)
    assert (result.description, result.repeated) == ("5 contiguous folds", 0)


def test_a_template_is_tested_as_new_rows_of_it_would_be():
    notices = [f"your parcel no{n} has left our store and will come soon" for n in range(30)]
    rows = pd.concat([tripled(), pd.DataFrame({"text": notices, "label": 2})], ignore_index=True)
    assert cross_validate(LogisticRegression(), rows.text, rows.label).pooled.per_class[2].f1 == 1


def test_groups_that_share_copies_share_a_fold():
    rows = tripled("exact")
    group = np.where(rows.id < 100, rows.index, -rows.id // 4)
    result = cross_validate(LogisticRegression(), rows.text, rows.label, group=group)
    assert n_parted(rows, result) == 0
    assert sum(len(set(group[fold.rows])) for fold in result.folds) == len(set(group))


def test_groups_stand_if_copies_would_join_them_all():
    rows = tripled("exact")
    result = cross_validate(LogisticRegression(), rows.text, rows.label, group=rows.index % 20)
    assert "each of 20 groups" in result.description
    assert result.repeated > 1000


def test_copies_in_a_table_of_several_columns():
    rows = tripled().assign(size=np.random.default_rng(0).random(1800))
    result = cross_validate(LogisticRegression(text=["text"], number=["size"]), rows, rows.label)
    assert n_parted(rows, result) < 10


def test_validation_rows_that_copy_training_rows_are_counted_and_choose_nothing():
    rows, new = clean(), clean(300, seed=1)
    copies = rows[:200].assign(text=rows.text[:200] + " thanks")
    for own, name in ((rows, "rows"), (new, "new"), (pd.concat([copies, new]), "both")):
        own.to_csv(f"{name}.csv", index=False)
    command = "train rows.csv --weighting tfidf --min-accuracy 0.85 -o m.lrc --valid"
    honest, mixed = (json.loads(run(f"{command} {name}.csv --json")) for name in ("new", "both"))
    assert honest["without_copies"] is None
    assert (mixed["held_out"]["rows"], mixed["without_copies"]["rows"]) == (500, 300)
    assert mixed["penalty"] == honest["penalty"]
    assert mixed["min_probability"] == pytest.approx(honest["min_probability"], abs=0.01)
    assert "Without the 200 that are copies of training rows, " in run(f"{command} both.csv")
    Path("again.csv").write_text(Path("rows.csv").read_text())
    with pytest.raises(lrcore.InputError, match="all copies of training rows"):
        run(f"{command} again.csv")


def test_a_test_counts_the_training_texts_that_it_can_know():
    rows = pd.concat(
        [clean(50, seed=1), clean()[:20].assign(text=lambda own: own.text.str.upper())]
    )
    model = LogisticRegression().fit(clean().text, clean().label)
    tested = model.test(rows.text, rows.label)
    assert tested.repeated == tested.to_dict()["repeated"] == 20
    assert str(tested).split()[-6:] == ["copies", "of", "training", "rows", "70", "20"]
    model.save("m.lrc")
    assert lrcore.load("m.lrc").test(rows.text, rows.label).repeated is None
