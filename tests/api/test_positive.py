"""Two classes whose names do not say which one is looked for."""

import json
import pickle
from pathlib import Path

import pytest
from click.testing import CliRunner

import lrcore
from lrcore import LogisticRegression, UsageError
from lrcore.cli.commands import lrcore as commands

pytestmark = pytest.mark.filterwarnings("ignore:nothing was predicted")
TEXTS = [f"{word} page {'abcdefghij'[n % 10]}" for n in range(40) for word in ("fine", "junk")]
LABELS = ["high", "low"] * 40


@pytest.fixture(autouse=True)
def _rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rows.txt").write_text("".join(map("{} {}\n".format, LABELS, TEXTS)))
    Path("new.txt").write_text("fine page\njunk page\n")


def run(line):
    return CliRunner().invoke(commands, line, catch_exceptions=False).stdout


@pytest.mark.parametrize(
    ("rare", "common", "f1"), [("hate", "not_hate", 0), ("high", "low", 0.487)]
)
def test_a_model_that_never_finds_the_rare_class_has_a_poor_f1(rare, common, f1):
    labels = ([common] * 19 + [rare]) * 5
    Path("same.txt").write_text("".join(f"{label} the same\n" for label in labels))
    found = [json.loads(run("cv same.txt --out out --json"))["mean"]]
    run("train same.txt -o m.lrc")
    found += [
        json.loads(run(f"{line} --json"))
        for line in ("test m.lrc same.txt", "eval out/predict.txt")
    ]
    assert [own["f1"] for own in found] == pytest.approx([f1] * 3, abs=1e-3)


def test_filter_asks_for_the_class_however_the_model_came():
    model = LogisticRegression().fit(TEXTS, LABELS)
    model.save("m.lrc")
    for own in (model, lrcore.load("m.lrc"), pickle.loads(pickle.dumps(model))):
        with pytest.raises(UsageError, match=r'--class .* "high", "low"'):
            own.filter("new.txt", "out")
    model.filter("new.txt", "out", classes="high")
    assert Path("out/new.txt").read_text() == "fine page\n"


@pytest.mark.parametrize("cut", [{"threshold": "f1"}, {"threshold": 0.7}, {"min_recall": 0.6}])
def test_a_cut_asks_for_the_class(cut):
    with pytest.raises(UsageError, match="name it with --positive"):
        LogisticRegression(**cut).fit(TEXTS, LABELS)
    assert LogisticRegression(**cut).fit(TEXTS, LABELS, positive="high").hypothesis("fine") > 0.5


@pytest.mark.parametrize(("positive", "kept"), [("high", "fine page\n"), ("low", "junk page\n")])
def test_a_class_that_was_named_stays_the_positive_one(positive, kept):
    run(f"train rows.txt --positive {positive} -o m.lrc")
    run("filter m.lrc new.txt --out out")
    assert Path("out/new.txt").read_text() == kept
    result = lrcore.cross_validate(LogisticRegression(), TEXTS, LABELS, positive=positive)
    assert result.sweep().label == result.classes[1] == positive


def test_sweep_shows_both_classes():
    run("cv rows.txt --out out")
    assert list(json.loads(run("sweep out/predict.txt --json"))) == ["high", "low"]
    assert list(json.loads(run("sweep out/predict.txt --positive high --json"))) == ["high"]


@pytest.mark.parametrize("max_size", [None, 1500])
def test_a_stored_model_can_be_given_another_positive_class(max_size):
    model = LogisticRegression(threshold=0.8, max_size=max_size).fit(TEXTS, LABELS, positive="low")
    model.save("old.lrc")
    done = CliRunner().invoke(commands, "convert old.lrc -o new.lrc --positive HIGH")
    assert done.exit_code == 0
    turned = lrcore.load("new.lrc")
    assert (turned.classes, turned.threshold) == (("low", "high"), pytest.approx(0.2))
    assert turned.predict_proba(TEXTS)[:, ::-1] == pytest.approx(model.predict_proba(TEXTS))
    with pytest.raises(UsageError, match="not one of the labels"):
        lrcore.load("old.lrc", positive="middle")
