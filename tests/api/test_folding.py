"""Folds by group, by time and from a splitter; validation rows; the learning curve."""

import json
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.model_selection import GroupKFold, TimeSeriesSplit

import lrcore
from lrcore import LogisticRegression, cross_validate
from lrcore.cli.commands import lrcore as commands
from lrcore.evaluate.learning_curve import LearningCurve
from lrcore.score.prediction_reader import read_predictions

pytestmark = [
    pytest.mark.filterwarnings("ignore:nothing was predicted"),
    pytest.mark.usefixtures("in_empty_folder"),
]
LABELS = {"two": ["no", "yes"], "many": ["a", "b", "c"], "several": [["a"], ["a", "b"], ["c"]]}
each_task = pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)


def run(line):
    return CliRunner().invoke(commands, line, catch_exceptions=False).stdout


def table(labels, n_rows=300, seed=0):
    """Each class favours words of its own, of which few rows show few."""
    random = np.random.default_rng(seed)
    codes = random.integers(len(labels), size=n_rows)
    words = random.integers(60, size=(n_rows, 6))
    hints = np.where(random.random(words.shape) < 0.6, codes[:, None], 9)
    return pd.DataFrame(
        {
            "id": [f"r{row}" for row in range(n_rows)],
            "day": [date(2024, 1, 1) + timedelta(int(n)) for n in random.permutation(n_rows)],
            "text": [
                " ".join(map("w{}x{}".format, *row)) for row in zip(words, hints, strict=True)
            ],
            "label": [labels[code] for code in codes],
        }
    )


def speakers():
    """Only the speaker, who is known by a habit of speech, says anything about the label."""
    random = np.random.default_rng(0)
    who = random.integers(300, size=1500)
    texts = [f"habit{own} w{random.integers(999)} w{random.integers(999)}" for own in who]
    return pd.DataFrame({"who": who, "text": texts, "verdict": random.integers(2, size=300)[who]})


def test_folds_by_group_do_not_flatter():
    frame = speakers()
    model = LogisticRegression()
    assert cross_validate(model, frame.text, frame.verdict).mean.accuracy > 0.9
    result = cross_validate(model, frame.text, frame.verdict, group=frame.who)
    assert result.mean.accuracy == pytest.approx(0.5, abs=0.08)
    assert sum(frame.who[fold.rows].nunique() for fold in result.folds) == frame.who.nunique()
    frame.to_csv("rows.csv", index=False)
    assert json.loads(run("cv rows.csv --group who --json"))["mean"] == result.mean.to_dict()


def test_a_frame_names_its_group_and_the_twin_takes_one():
    frame = speakers()[:200].assign(size=np.arange(200))
    model = LogisticRegression(text=["text"], number=["size"])
    by_name = cross_validate(model, frame, frame.verdict, group="who")
    rows = lrcore.pure.Dataset([{text: 1} for text in frame.text], list(frame.verdict), (0, 1))
    twin = cross_validate(lrcore.pure.LogisticRegression(rate=0.01, tol=1), rows, group=frame.who)
    assert [list(fold.rows) for fold in by_name.folds] == [list(fold.rows) for fold in twin.folds]
    with pytest.raises(lrcore.UsageError, match="give group= to lrcore"):
        cross_validate(LogisticRegression(), frame.text, frame.verdict, group="who")


def test_inner_folds_keep_groups_together_too():
    frame = speakers()

    def confidence(**options):
        model = LogisticRegression().fit(frame.text, frame.verdict, **options)
        return model.predict_proba(frame.text).max(axis=1).mean()

    assert confidence(group=frame.who) < confidence() - 0.1


def test_a_group_may_be_spelt_loosely_or_be_missing():
    frame = table(LABELS["two"], 12)
    group = ["Ann Lee", "ann  lee ", "ANN LEE", "Bo", "Bo", "Bo", *"ccc", None, "", np.nan]
    with pytest.warns(lrcore.DataWarning, match="row 9: rows with no group, 3 in all"):
        result = cross_validate(LogisticRegression(), frame.text, frame.label, group=group, folds=3)
    assert "each of 6 groups" in result.description


@each_task
def test_folds_by_time_never_see_the_future(labels):
    frame = table(labels)
    model = LogisticRegression(
        **{"min_accuracy": 0.8} if len(labels[1]) == 1 else {"threshold": "f1"}
    )
    result = cross_validate(model, frame.text, frame.label, time=frame.day, folds=3)
    assert [fold.train_metrics.rows for fold in result.folds] == [75, 150, 225]
    first, second, last = (frame.day[fold.rows] for fold in result.folds)
    assert first.max() < second.min() < second.max() < last.min()
    spoilt = (frame.day > first.max()) & (frame.index % 5 == 0)
    changed = [labels[0] if spoil else own for spoil, own in zip(spoilt, frame.label, strict=True)]
    again = cross_validate(model, frame.text, changed, time=frame.day, folds=3)
    assert again.folds[0].threshold == result.folds[0].threshold
    assert again.folds[0].min_probability == result.folds[0].min_probability
    assert again.folds[0].metrics.to_dict() == result.folds[0].metrics.to_dict()


def test_times_are_the_same_from_any_source():
    frame = table(LABELS["two"], 60)
    stamps = pd.to_datetime(frame.day)
    frame.assign(day=stamps.dt.strftime("%d/%m/%Y")).to_csv("rows.csv")
    frame.assign(day=stamps.dt.tz_localize("UTC")).to_parquet("rows.parquet")
    model = LogisticRegression()
    results = [
        *(cross_validate(model, lrcore.read(path, time="day")) for path in Path().glob("rows.*")),
        *(cross_validate(model, frame.text, frame.label, time=own) for own in (stamps, frame.day)),
    ]
    assert len({str(result) for result in results}) == 1
    with pytest.raises(lrcore.InputError, match="row 3: this row has no time"):
        cross_validate(model, frame.text, frame.label, time=stamps.mask(frame.index == 3))


def test_the_command_keeps_columns_and_writes_the_folds_that_split_does():
    frame = table(LABELS["two"], 60)
    frame.to_csv("rows.csv", index=False)
    found = json.loads(run("cv rows.csv --time day --keep id --out cv --write-folds --json"))
    run("split rows.csv --time day --out split")
    assert all(
        own.read_text() == Path("cv", own.name).read_text() for own in Path("split").glob("*.csv")
    )
    assert pd.read_csv("cv/train1.csv").day.max() < pd.read_csv("cv/test1.csv").day.min()
    assert list(pd.read_table("cv/predict.txt").id) == list(frame.id)
    assert list(pd.read_table("cv/predict1.txt").id) == list(pd.read_csv("cv/test1.csv").id)
    assert read_predictions("cv/predict.txt")[1] == 10
    assert json.loads(run("eval cv/predict.txt --json"))["f1"] == found["pooled"]["f1"]


@pytest.mark.parametrize("splitter", [GroupKFold(3), TimeSeriesSplit(3)], ids=repr)
def test_a_splitter_gives_what_its_pairs_do(splitter):
    frame, model = table(LABELS["two"]), LogisticRegression(threshold="f1")
    group = np.arange(len(frame)) // 7 if isinstance(splitter, GroupKFold) else None
    pairs = list(splitter.split(frame, groups=group))
    results = [
        cross_validate(model, frame.text, frame.label, folds=folds, group=group)
        for folds in (splitter, iter(pairs))
    ]
    assert [fold.rows.tolist() for fold in results[0].folds] == [own.tolist() for _, own in pairs]
    assert results[0].mean.to_dict() == results[1].mean.to_dict()
    alone = cross_validate(model, frame.text, frame.label, folds=pairs[-1:], group=group)
    assert alone.mean.log_loss == pytest.approx(results[0].folds[-1].metrics.log_loss)


@each_task
def test_choices_are_made_on_validation_rows_which_are_not_trained_on(labels):
    frame, valid = table(labels), table(labels, 200, seed=1)
    rule = {"min_accuracy": 0.9} if len(labels[1]) == 1 else {"threshold": "f1"}
    options = {"weighting": "tfidf", **rule}
    model = LogisticRegression(**options).fit(
        frame.text, frame.label, valid=(valid.text, valid.label)
    )
    curve = model.penalty_curve
    plain = LogisticRegression(curve.best, weighting="tfidf").fit(frame.text, frame.label)
    assert set(model.weights) == set(plain.weights)
    assert model.predict_proba(valid.text) == pytest.approx(
        plain.predict_proba(valid.text), abs=2e-3
    )
    measured = plain.test(valid.text, valid.label)
    assert curve.log_loss.min() == pytest.approx(measured.log_loss, rel=1e-2)
    if "threshold" in rule:
        assert model.test(valid.text, valid.label).f1 >= measured.f1
    else:
        assert model.test(valid.text, valid.label).accuracy >= 0.9

    for own, name in ((frame, "rows.jsonl"), (valid, "valid.jsonl")):
        own.drop(columns="day").to_json(name, orient="records", lines=True)
    flags = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in options.items())
    assert "200 validation rows" in run(f"train rows.jsonl --valid valid.jsonl -o m.lrc {flags}")
    assert list(lrcore.load("m.lrc").predict(valid.text)) == list(model.predict(valid.text))


def test_validation_rows_may_lack_classes_or_have_others():
    frame = table(LABELS["many"])
    with pytest.warns(lrcore.DataWarning, match='never gives them: "z"'):
        model = LogisticRegression(2).fit(
            frame.text, frame.label, valid=(["w1x0", "q"], ["A", "z"])
        )
    assert (model.classes, model.penalty) == (("a", "b", "c"), 2)


@pytest.mark.filterwarnings("ignore:the model does not know")
@pytest.mark.parametrize(("task", "other"), [("many", "z"), ("several", ["a", "z"])])
def test_validation_rows_of_other_classes_count_as_in_a_test(task, other):
    labels = LABELS[task]
    for rows, name in ((table(labels), "rows"), (table([*labels, other], 400, 1), "valid")):
        rows[["text", "label"]].to_json(f"{name}.jsonl", orient="records", lines=True)
    trained = json.loads(run("train rows.jsonl --valid valid.jsonl -o m.lrc --json"))
    tested = json.loads(run("test m.lrc valid.jsonl --json"))
    for name in ("rows", "accuracy", "f1", "log_loss"):
        assert trained["held_out"][name] == pytest.approx(tested[name])
    assert trained["held_out"]["accuracy"] < 0.8
    if task == "many":
        assert max(trained["penalty_curve"]["accuracy"]) < 0.8
        run("train rows.jsonl --valid valid.jsonl -o m.lrc --min-accuracy 0.85")
        assert json.loads(run("test m.lrc valid.jsonl --json"))["accuracy"] >= 0.85


def drifting(n_rows, first=0):
    """Each word tells of one class for a while, and then of another."""
    random = np.random.default_rng(first)
    days, labels = first + np.arange(n_rows), random.integers(2, size=n_rows)
    words = random.integers(100, size=(n_rows, 5))
    turned = (days[:, None] + 30 * words) // 3000 % 2 * (words < 60)
    texts = [" ".join(f"w{word}" for word in row) for row in 2 * words + (labels[:, None] ^ turned)]
    return pd.DataFrame({"day": days, "text": texts, "label": labels})


@pytest.mark.parametrize("options", ["", "--max-size 2000 --threshold f1", "--penalty 1,10"])
def test_what_train_prints_under_time_holds_on_later_rows(options):
    drifting(3000).sample(frac=1, random_state=0).to_csv("rows.csv", index=False)
    drifting(500, 3000).to_csv("later.csv", index=False)
    blind, timed = (
        json.loads(run(f"train rows.csv -o m.lrc --json {options} {more}"))["held_out"]["accuracy"]
        for more in ("", "--time day")
    )
    later = json.loads(run("test m.lrc later.csv --json"))["accuracy"]
    assert abs(timed - later) < abs(blind - later)
    assert timed < blind - 0.03


def test_a_class_that_comes_late_is_learnt_as_well_as_without_time():
    frame, new = table(LABELS["many"], 1500), table(LABELS["many"], 1000, seed=1)
    time = np.arange(1500) % 700 + 5000 * (frame.label == "c")
    timed, plain = (
        LogisticRegression().fit(frame.text, frame.label, time=own) for own in (time, None)
    )
    assert timed.score(new.text, new.label) == pytest.approx(plain.score(new.text, new.label), 0.02)


@pytest.mark.parametrize("rule", [{}, {"weighting": "count"}], ids=["blend", "count"])
def test_several_labels_get_thresholds_by_default(rule):
    frame = table(LABELS["several"])
    models = [LogisticRegression(threshold=own, **rule) for own in (None, "f1", 0.5)]
    default, best, half = (model.fit(frame.text, frame.label).threshold for model in models)
    assert default == best != half == 0.5
    assert LogisticRegression().fit(frame.text[:15], frame.label[:15]).threshold == 0.5


@each_task
def test_the_learning_curve_rises_to_the_folds_own_figures(labels):
    frame = table(labels)
    result = cross_validate(LogisticRegression(), frame.text, frame.label, learning_curve=True)
    curve = result.to_dict()["learning_curve"]
    assert curve["rows"] == pytest.approx([15, 30, 60, 120, 240], abs=3)
    assert curve["log_loss"][-1] == pytest.approx(result.mean.log_loss)
    assert curve["accuracy"][0] < curve["accuracy"][2] < curve["accuracy"][4]


@pytest.mark.parametrize(
    ("gains", "advice"),
    [([2, 3, 4], "should help"), ([0, 0.2, 0.1], "unlikely"), ([-3, 1, 5], "disagree too much")],
)
def test_the_verdict_weighs_the_last_gain_against_the_noise(gains, advice):
    scores = np.array([[0.5, 0.7, 0.7 + gain / 100] for gain in gains])
    curve = LearningCurve((10, 20, 40), {"accuracy": scores}, {"accuracy": "accuracy"})
    assert f"20 to 40 training rows changed accuracy by {np.mean(gains):+.1f}" in curve.verdict
    assert advice in curve.verdict


def test_a_model_that_declines_gains_by_answering_more():
    frame, model = table(LABELS["many"]), LogisticRegression(min_accuracy=0.9)
    curve = cross_validate(model, frame.text, frame.label, learning_curve=True).learning_curve
    assert "the share answered by +" in curve.verdict


def test_a_flat_learning_curve_says_so_in_the_report():
    Path("rows.txt").write_text("".join(f"pos good a{n}\nneg bad b{n}\n" for n in range(40)))
    assert "unlikely to help" in run("cv rows.txt --learning-curve --out out")
    assert 'id="learning-plot"' in Path("out/report.html").read_text()
    assert Path("out/learning_curve.png").exists()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("cv --group who", '--group: there is no column "who"'),
        ("cv --time id", 'rows.csv:2: the time "r0" is not a date'),
        ("train -o m.lrc --valid rows.csv --folds 3", "takes the place of folds"),
        ("train -o rows.csv --valid ./rows.csv", "also an input"),
        ("train -o m.lrc --valid rows.csv --backend pure", "no --valid"),
        ("cv --learning-curve --scheduler unused", "--learning-curve is for one machine"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(line, cause, monkeypatch):
    monkeypatch.setattr("lrcore.cli.cluster.connected", pytest.fail)
    table(LABELS["two"], 30).to_csv("rows.csv", index=False)
    with pytest.raises(lrcore.Error, match=cause):
        run(f"{line} rows.csv")


@each_task
@pytest.mark.parametrize("n_authors", [6, 150])
def test_with_a_group_and_a_time_a_fold_trains_on_earlier_rows_of_other_groups(labels, n_authors):
    rows = table(labels, 600).assign(author=lambda own: own.index % n_authors)
    # Each row has a word of its own, which a model knows only if it trained on that row.
    rows["text"] += [" own" + "".join("abcdefghij"[int(d)] for d in str(n)) for n in rows.index]
    own_words = rows.text.str.split().str[-1]
    result = cross_validate(
        LogisticRegression(text="text"), rows, rows.label, group="author", time="day", folds=3
    )
    assert "earlier rows of other groups" in result.description
    for fold in result.folds:
        tested, trained = rows.iloc[fold.rows], rows[own_words.isin(set(fold.model.weights))]
        assert min(len(tested), len(trained)) > 30
        assert trained.day.max() < tested.day.min()
        assert not set(trained.author) & set(tested.author)


def test_a_group_is_the_same_however_it_is_spelt_and_a_missing_one_is_none():
    groups = [*["7", "7.0", " 7"] * 10, *["Gen\xe8ve", "gene\u0300ve"] * 15, *["NA"] * 40]
    rows = table(LABELS["two"], 100).assign(author=groups)
    rows.to_csv("rows.csv")
    with pytest.warns(lrcore.DataWarning, match="rows with no group, 40 in all"):
        found = lrcore.read("rows.csv", group="author").group
    assert [len(set(part)) for part in np.split(found, [30, 60])] == [1, 1, 40]


def test_a_date_format_settles_the_times():
    rows = table(LABELS["two"], 12).assign(
        day=[f"23/12/{n}" for n in range(20, 26)] + [f"24/01/0{n}" for n in range(1, 7)]
    )
    rows.to_csv("rows.csv")
    with pytest.raises(lrcore.InputError, match="--date-format"):
        lrcore.read("rows.csv", time="day")
    assert (np.diff(lrcore.read("rows.csv", time="day", date_format="%y/%m/%d").time) > 0).all()
    assert "time order" in run("cv rows.csv --time day --date-format %y/%m/%d --folds 2")


def test_several_valid_files_are_all_used():
    for name, seed in (("rows", 0), ("a", 1), ("b", 2)):
        table(LABELS["two"], 100 + seed, seed).to_csv(f"{name}.csv")
    found = json.loads(run("train rows.csv --valid a.csv --valid b.csv -o m.lrc --json"))
    assert found["held_out"]["rows"] == 203
