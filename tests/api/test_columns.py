"""Models of several text, category and number columns, from reading to scoring."""

import json
import logging
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from click.testing import CliRunner
from sklearn.model_selection import cross_val_score

import lrcore
from lrcore import InputError, LogisticRegression, TextFeatures, UsageError
from lrcore.api.base import state_of
from lrcore.cli import commands
from lrcore.model.text_file import write_text_model

COLUMNS = {"text": ["title", "the body"], "category": ["party", "floor"], "number": ["price"]}
FLAGS = ["--text", "title", "--text", "the body", "--category", "party,floor", "--number", "price"]


def table(n_rows, seed=0):
    """A word means the opposite in the title and in the body. Some cells are missing."""
    rng = np.random.RandomState(seed)
    title, body, party = (rng.randint(2, size=n_rows) for _ in range(3))
    size = rng.normal(size=n_rows)
    margins = 3 * (title - body + party - 0.5) + 2 * size + rng.logistic(size=n_rows)
    filler = [f"w{a} w{b},\tw{c}" for a, b, c in rng.randint(40, size=(n_rows, 3))]
    return pd.DataFrame(
        {
            "title": np.array(["so bad", "so good"])[title],
            "the body": [
                f"{f} {w}" for w, f in zip(np.array(["bad", "good"])[body], filler, strict=True)
            ],
            "party": np.array(["red one", "green"])[party],
            "floor": np.where(rng.rand(n_rows) < 0.1, np.nan, rng.randint(3, size=n_rows)),
            "price": np.where(rng.rand(n_rows) < 0.05, np.nan, np.exp(3 * size).round(4)),
            "label": np.where(margins > 0, "yes", "no"),
            "grade": np.digitize(margins, [-2, 2]),
            "tags": [
                ["big"] * int(a > 0) + ["won"] * int(b > 0)
                for a, b in zip(size, margins, strict=True)
            ],
        }
    )


TRAIN, TEST = table(800), table(600, seed=1)


@pytest.fixture(scope="module")
def model():
    return LogisticRegression(**COLUMNS).fit(TRAIN, TRAIN.label)


def scores(model, path, **options):
    model.score_file(path, out := path.with_name("scores.jsonl"), **options)
    return [json.loads(line)["probability"] for line in out.read_text().splitlines()]


def run(*words):
    result = CliRunner().invoke(commands.lrcore, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def accuracy(model, rows=TEST):
    return (model.predict(rows) == rows.label).mean()


def test_every_column_counts_and_is_named(model):
    assert accuracy(model) > 0.82
    weights = model.weights
    assert weights["title:good"] > 0 > weights["the body:good"]
    assert weights["party=green"] > weights["party=red one"]
    assert weights["price"] > 1
    assert {"floor=2", "floor=(missing)", "price~missing", "title+the body:good"} <= set(weights)


@pytest.mark.parametrize("target", ["label", "grade", "tags"])
@pytest.mark.parametrize("max_size", [None, 4000])
def test_the_scorer_the_matrix_and_explain_agree_for_every_task(tmp_path, target, max_size):
    fitted = LogisticRegression(**COLUMNS, max_size=max_size).fit(TRAIN, TRAIN[target])
    fitted.save(tmp_path / "m.lrc")
    assert (tmp_path / "m.lrc").stat().st_size <= (max_size or np.inf)
    loaded, margins = lrcore.load(tmp_path / "m.lrc"), fitted.margins(TEST)
    TEST.to_parquet(tmp_path / "t.parquet")
    data = lrcore.read(tmp_path / "t.parquet", label=target, features=loaded.features)
    np.testing.assert_allclose(loaded.margins(data), margins, atol=1e-10)
    why = loaded.explain(TEST.iloc[0])
    own = margins[0] if target == "label" else margins[0, loaded.classes.index(why.label)]
    assert sum(why.shares.values()) + why.bias == pytest.approx(own)
    right = [a == b for a, b in zip(loaded.predict(TEST), TEST[target], strict=True)]
    assert np.mean(right) > (0.8 if target == "label" else 0.65)


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows[rows.columns[::-1]],
        lambda rows: rows.rename(columns=str.upper),
        lambda rows: rows.astype({"party": "category", "floor": "Int64", "title": object}),
        lambda rows: rows.assign(title=" " + rows.title + "\r\n", party=rows.party + " "),
        lambda rows: rows.assign(price=[p if n % 2 else str(p) for n, p in enumerate(rows.price)]),
        lambda rows: rows.to_dict("records"),
        pa.Table.from_pandas,
        pl.from_pandas,
        lambda rows: pl.from_pandas(rows).cast({"party": pl.Categorical}),
    ],
    ids=range(9),
)
def test_every_kind_of_frame_gives_the_same_scores(model, change):
    assert np.array_equal(model.margins(change(TEST)), model.margins(TEST))
    refitted = LogisticRegression(**COLUMNS).fit(change(TRAIN), TRAIN.label)
    np.testing.assert_allclose(refitted.margins(TEST), model.margins(TEST), atol=1e-9)


SAVERS = {
    "a.csv": lambda rows, path: rows.to_csv(path),
    "b.csv": lambda rows, path: rows.to_csv(path, sep=";", decimal=",", na_rep="#N/A"),
    "a.tsv": lambda rows, path: rows.to_csv(path, sep="\t"),
    "a.txt": lambda rows, path: rows.to_csv(path, index=False),
    "a.jsonl": lambda rows, path: rows.to_json(path, orient="records", lines=True),
    "a.parquet": lambda rows, path: rows.to_parquet(path),
    "a.xlsx": lambda rows, path: rows.to_excel(path, index=False),
}


@pytest.mark.parametrize("name", SAVERS)
def test_every_format_gives_the_same_scores(model, tmp_path, name):
    if name == "a.xlsx":
        pytest.importorskip("python_calamine")
    path, expected = tmp_path / name, model.predict_proba(TRAIN)[:, 1]
    SAVERS[name](TRAIN[TRAIN.columns[5::-1]], path)
    np.testing.assert_allclose(scores(model, path), expected, atol=1e-12)
    refitted = LogisticRegression().fit(lrcore.read(path, **COLUMNS))
    np.testing.assert_allclose(refitted.predict_proba(TRAIN)[:, 1], expected, atol=1e-9)


def test_a_model_survives_a_pickle_and_a_text_file(model, tmp_path):
    with (tmp_path / "m.txt").open("wb") as file:
        write_text_model(state_of(model).model, file)
    for copy in (pickle.loads(pickle.dumps(model)), lrcore.load(tmp_path / "m.txt")):
        assert np.array_equal(copy.margins(TEST), model.margins(TEST))
    assert pickle.loads(pickle.dumps(model)).get_params()["number"] == ["price"]


def test_held_out_rows_teach_their_fold_nothing():
    changed = TRAIN.copy()
    changed.loc[:159, "price"] *= 1000
    changed.loc[:159, ["party", "title"]] = "other"
    folds = [
        lrcore.cross_validate(
            LogisticRegression(**COLUMNS, tol=1e-12),
            rows,
            rows.label,
            folds=[(range(160, 800), range(160))],
        ).folds[0]
        for rows in (TRAIN, changed)
    ]
    assert (
        state_of(folds[0].model).model.schema.curves == state_of(folds[1].model).model.schema.curves
    )
    assert set(folds[0].model.weights) == set(folds[1].model.weights)
    np.testing.assert_allclose(*(fold.model.margins(TEST) for fold in folds), atol=1e-4)


def test_units_outliers_and_noise_make_little_difference(model):
    larger = [rows.assign(price=rows.price * 1e6) for rows in (TRAIN, TEST)]
    refitted = LogisticRegression(**COLUMNS).fit(larger[0], TRAIN.label)
    np.testing.assert_allclose(refitted.margins(larger[1]), model.margins(TEST), atol=1e-6)
    highest, absurd = (model.margins(TEST.assign(price=p)) for p in (TRAIN.price.max(), 1e308))
    assert np.array_equal(highest, absurd)
    noisy = TRAIN.assign(noise=np.random.RandomState(0).randint(400, size=len(TRAIN)))
    weights = LogisticRegression(category=["party", "noise"]).fit(noisy, TRAIN.label).weights
    largest = max(abs(weights[name]) for name in weights if name.startswith("noise="))
    assert largest < weights["party=green"] / 3


def test_a_number_may_matter_in_any_shape():
    years = pd.DataFrame({"year": np.random.RandomState(0).randint(2000, 2021, 600), "same": 1})
    fitted = LogisticRegression(number="year,same").fit(years, abs(years.year - 2010) < 5)
    rows = [{"year": year, "same": 0} for year in (1990, 2002, 2010, 2018)]
    assert fitted.predict(rows).tolist() == [False, False, True, False]


def test_an_unseen_category_counts_for_nothing(model):
    row = TEST.iloc[0].to_dict() | {"party": "new"}
    assert not [name for name in model.explain(row).shares if name.startswith("party")]
    assert model.hypothesis(row) == pytest.approx(model.predict_proba([row])[0, 1])


@pytest.mark.parametrize(
    "settings",
    [
        *({"weighting": name} for name in ("count", "binary", "tfidf", "nb")),
        {"l1": 0.5},
        {"penalty": [1, 10], "threshold": "f1"},
        {"min_count": 3, "class_weight": "balanced"},
        {"features": TextFeatures(stem=True, char_ngrams=2)},
        {"features": TextFeatures(tokenizer=str.split)},
    ],
    ids=range(9),
)
def test_other_settings(settings):
    assert accuracy(LogisticRegression(**COLUMNS, **settings).fit(TRAIN, TRAIN.label)) > 0.79


def test_scikit_learn_and_validation_rows():
    assert cross_val_score(LogisticRegression(**COLUMNS), TRAIN, TRAIN.label, cv=2).min() > 0.78
    fitted = LogisticRegression([1, 3], **COLUMNS).fit(TRAIN, TRAIN.label, valid=(TEST, TEST.label))
    assert fitted.test(TEST, TEST.label).accuracy == accuracy(fitted) > 0.82


def test_one_text_column_gives_an_ordinary_model():
    named = LogisticRegression(text="the body").fit(TRAIN, TRAIN.label)
    plain = LogisticRegression().fit(TRAIN["the body"], TRAIN.label)
    assert dict(named.weights) == dict(plain.weights)
    assert np.array_equal(named.margins(TEST), plain.margins(TEST["the body"]))


def test_a_missing_column_and_a_bad_number_are_errors_with_their_place(model, tmp_path):
    TEST.drop(columns="party").to_csv(path := tmp_path / "a.csv")
    with pytest.raises(InputError, match=r'a.csv: .*"party" is missing'):
        scores(model, path)
    with pytest.raises(InputError, match='"party" is missing'):
        model.predict(TEST.drop(columns="party"))
    with pytest.raises(InputError, match="table"):
        model.predict(["so good"])
    with pytest.raises(UsageError, match="columns"):
        scores(model, path, format="text")
    bad = TEST.astype({"price": object})
    bad.loc[500, "price"] = "cheap"
    with pytest.raises(InputError, match='row 500: "price" is "cheap", which is not a number'):
        model.predict(bad)
    bad.to_csv(path)
    for use in (lambda: scores(model, path), lambda: lrcore.read(path, **COLUMNS)):
        with pytest.raises(InputError, match=r'a.csv:502: "price" is "cheap"'):
            use()
    assert scores(model, path, on_error="skip").index(None) == 500


def test_what_cannot_work_is_refused(model, tmp_path):
    TRAIN.to_csv(path := tmp_path / "a.csv")
    with pytest.raises(InputError, match="--category and --label"):
        lrcore.read(path, category="label", label="label")
    with pytest.raises(UsageError, match="the model reads text in"):
        model.predict(lrcore.read(path, text="title"))
    with pytest.raises(UsageError, match="other columns"):
        LogisticRegression(**COLUMNS).fit(lrcore.read(path, text="title"))
    with pytest.raises(UsageError, match="the model reads text in"):
        LogisticRegression(init=model).fit(lrcore.read(path, text="title"))
    with pytest.raises(UsageError, match="same names"):
        LogisticRegression(category=["a", "a=b"]).fit([{"a": 1, "a=b": 1}] * 2, [0, 1])


def test_a_group_that_is_also_a_category_tells_its_held_out_rows_nothing():
    rng = np.random.RandomState(0)
    rows = pd.DataFrame({"who": rng.randint(200, size=2000), "size": rng.rand(2000)})
    labels, unfitted = (
        rng.randint(2, size=200)[rows.who],
        LogisticRegression(category="who", number="size"),
    )
    plain, grouped = (lrcore.cross_validate(unfitted, rows, labels, group=g) for g in (None, "who"))
    assert (plain.predicted == plain.truth).mean() > 0.95
    assert (grouped.predicted == grouped.truth).mean() < 0.6


def test_unused_columns_are_named_once(tmp_path, caplog):
    TRAIN.drop(columns=["title", "tags"]).to_csv(path := tmp_path / "a.csv")
    with caplog.at_level(logging.INFO, "lrcore"):
        data = lrcore.read(path, path, category="party", group="grade")
    assert data.schema.names["text"] == ["the body"]
    [told] = [message for message in caplog.messages if "not used" in message]
    assert told.startswith('not used: "floor", "price"; ')
    assert "--category and --number" in told


def test_the_commands(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TRAIN.to_csv("train.csv")
    TEST.to_json("test.jsonl", orient="records", lines=True)
    run("train", "train.csv", *FLAGS, "-o", "m.lrc")
    expected = model.predict_proba(TEST)[:, 1]
    printed = [line.split()[1] for line in run("predict", "m.lrc", "test.jsonl").splitlines()]
    np.testing.assert_allclose(np.array(printed, float), expected, atol=1e-9)
    assert json.loads(run("test", "m.lrc", "test.jsonl", "--json"))["accuracy"] == accuracy(model)
    run("filter", "m.lrc", "test.jsonl", "--out", "kept")
    assert len((tmp_path / "kept/test.jsonl").read_text().splitlines()) == (expected > 0.5).sum()
    assert "party=green" in run("weights", "m.lrc")
    why = run("explain", "m.lrc", "so good", "party=green", "price=$1,200.50")
    assert all(name in why for name in ("title:good", "party=green", "price"))
    assert "party" in run("info", "m.lrc")
    run("train", "train.csv", *FLAGS, "--penalty", "1,3", "--valid", "test.jsonl", "-o", "v.lrc")
    run("review", "train.csv", *FLAGS, "--unlabelled", "test.jsonl", "-o", "next.csv")
    run("cv", "train.csv", *FLAGS, "--folds", "2", "--out", "results", "--write-folds")
    assert "party=" in (tmp_path / "results/report.html").read_text()


@pytest.mark.parametrize("label", ["label", "grade", "tags"])
@pytest.mark.parametrize("weighting", [None, "tfidf"])
def test_a_table_continues_from_an_earlier_model_with_its_columns_and_knots(label, weighting):
    first = TRAIN[:400].assign(party=lambda rows: rows.party.replace("green", "gone"))
    old = LogisticRegression(**COLUMNS, weighting=weighting).fit(first, first[label])
    new = LogisticRegression(init=old).fit(TRAIN[400:], TRAIN[label][400:])
    assert new.weights["party=gone"] == old.weights["party=gone"]
    assert "party=green" in new.weights
    assert state_of(new).model.schema == state_of(old).model.schema
    assert new.test(TEST, TEST[label]).log_loss < old.test(TEST, TEST[label]).log_loss


def test_init_on_the_command_line_needs_no_columns(model, tmp_path):
    model.save(old := tmp_path / "old.lrc")
    TEST.to_csv(rows := tmp_path / "new.csv")
    run("train", rows, "--init", old, "-o", tmp_path / "new.lrc")
    assert accuracy(lrcore.load(tmp_path / "new.lrc"), TRAIN) > accuracy(model) - 0.05


def test_a_model_remembers_how_its_numbers_and_dates_were_written(tmp_path):
    rows = "".join(f'"{n}.{n}00,5",{n + 12}/0{n}/2024,{n % 2}\n' for n in range(1, 9))
    (tmp_path / "a.csv").write_text(f"price,day,label\n{rows}")
    (later := tmp_path / "b.csv").write_text(
        "price,day,label\n3.234,03/04/2024,1\n5.234,01/02/2024,0\n"
    )
    data = lrcore.read(tmp_path / "a.csv", number="price,day")
    LogisticRegression().fit(data).save(tmp_path / "m.lrc")
    model = lrcore.load(tmp_path / "m.lrc")
    meant = pd.DataFrame(
        {"price": [3234, 5234], "day": pd.to_datetime(["2024-04-03", "2024-02-01"])}
    )
    expected = pytest.approx(model.predict_proba(meant)[:, 1])
    assert scores(model, later) == expected
    assert model.predict_proba(pd.read_csv(later, dtype=str))[:, 1] == expected
    assert model.predict_proba(lrcore.read(later, features=model.features))[:, 1] == expected

    # A number that has a type of its own is not spelt at all.
    (typed := tmp_path / "c.jsonl").write_text('{"price": 3.234, "day": "2024-04-03"}\n')
    assert scores(model, typed) == [model.hypothesis({"price": 3.234, "day": "2024-04-03"})]
    assert scores(model, typed) == [model.hypothesis({"price": "3,234", "day": "2024-04-03"})]


def test_a_dataset_that_guessed_its_numbers_is_read_again_as_the_model_was_trained(tmp_path):
    (tmp_path / "a.csv").write_text("price;label\n" + "1.000,5;0\n2.000,5;1\n" * 5)
    (tmp_path / "b.csv").write_text("price,label\n1.000,0\n2.000,1\n")
    train, test = (lrcore.read(tmp_path / name, number="price") for name in ("a.csv", "b.csv"))
    assert LogisticRegression().fit(train).score(test) == 1


def test_categories_are_the_same_by_one_rule():
    cells = ["0117", "117", "1.1", "1.10", "gen\xe8ve", "Gene\u0300ve.", "7", "7.0", "NA", ""]
    model = LogisticRegression(category="c", weighting="count")
    model.fit([{"c": cell} for cell in cells * 2], [0, 1, 0, 1, 0, 0, 1, 1, 0, 0] * 2)
    assert set(model.weights) == {f"c={cell}" for cell in [*cells[:5], "7", "(missing)"]}
    assert model.hypothesis({"c": " GEN\xc8VE"}) == model.hypothesis({"c": "gen\xe8ve"})


def test_durations_are_not_read_in_whatever_unit_they_are_stored(tmp_path):
    frame = pd.DataFrame({"wait": pd.to_timedelta([1, 100], "s"), "label": [0, 1]})
    frame.to_parquet(path := tmp_path / "rows.parquet")
    with pytest.raises(lrcore.InputError, match="holds durations"):
        lrcore.LogisticRegression(number="wait").fit(frame, frame["label"])
    with pytest.raises(lrcore.InputError, match=r"rows\.parquet: .*holds durations"):
        lrcore.read(path, number="wait")
