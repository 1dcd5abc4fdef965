"""Reading a column of targets."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lrcore
from lrcore import InputError, UsageError

TEXTS = ["a fine film", "a dull film", "slow going"]


def table(cells, separator=",", header="text,score"):
    rows = (f"{text}{separator}{cell}\n" for text, cell in zip(TEXTS, cells, strict=True))
    return (header.replace(",", separator) + "\n") * bool(header) + "".join(rows)


@pytest.mark.parametrize(
    ("content", "name", "target"),
    [
        (table(["1.5", "-2", "1250"]), "a.csv", "score"),
        (table(["1,5", "-2", "1.250"], ";"), "a.csv", "Score"),
        (table(["$1.50", "(2.00)", '"$1,250.00"']), "a.csv", 2),
        (table(["150%", "-200%", "1.25e3"], "\t", ""), "a.tsv", 2),
        ("Grades\n\n" + table([" 1.5", "\N{MINUS SIGN}2", "1250"]) + ",\n\n", "a.csv", "score"),
        (
            "".join(
                json.dumps({"text": text, "meta": {"score": value}}) + "\n"
                for text, value in zip(TEXTS, [1.5, "-2", 1250], strict=True)
            ),
            "a.jsonl",
            "meta.score",
        ),
        ("1.5 a fine film\n\n-2 a dull film\n1250 slow going\n", "a.txt", 1),
        ("__label__1.5 a fine film\n__label__-2 dull\n__label__1250 slow\n", "a.txt", "1"),
        ("# made by hand\n1.5 1:1\n-2 2:1\n1250 1:3\n", "a.svm", 1),
    ],
)
def test_targets_are_read_as_numbers_are(save, content, name, target):
    data = lrcore.read(save(content, name), target=target)
    assert (data.labels, data.classes) == ([1.5, -2, 1250], ())


def test_parquet(tmp_path):
    columns = {
        "text": TEXTS,
        "share": pa.array([0.5, 0, 1], pa.float32()),
        "ok": [True, False, True],
    }
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    assert lrcore.read(tmp_path / "a.parquet", target="share").labels == [0.5, 0, 1]
    assert lrcore.read(tmp_path / "a.parquet", target="ok").labels == [1, 0, 1]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("", "this row has no target"),
        ("NA", "this row has no target"),
        ("nan", "this row has no target"),
        ("inf", 'the target is "inf", which is not a number; correct or remove it'),
        ("1e999", "is not a number"),
        ("good", "is not a number"),
    ],
)
def test_a_bad_target_is_an_error_with_its_line(save, cell, message):
    with pytest.raises(InputError, match=message) as caught:
        lrcore.read(save(table(["1", cell, "3"]), "a.csv"), target="score")
    assert caught.value.line == 3


@pytest.mark.parametrize(("last", "is_total"), [("40.0", True), ("39.99", True), ("45", False)])
def test_a_row_of_totals_is_no_target(save, last, is_total):
    rows = "".join(f"film {n},{n % 5}\n" for n in range(20))
    path = save(f"text,score\n{rows}Summe,{last}\n,\n", "a.csv")
    if is_total:
        with pytest.raises(InputError, match=r"a\.csv:22: this row's target is the total"):
            lrcore.read(path, target="score")
    else:
        assert lrcore.read(path, target="score").labels[-1] == 45


@pytest.mark.parametrize(
    "field", ['"score": null', '"other": 1', '"score": Infinity', '"score": [1]']
)
def test_a_bad_target_in_json(save, field):
    path = save(f'{{"text": "a b", "score": 1}}\n{{"text": "c d", {field}}}\n', "a.jsonl")
    with pytest.raises(InputError, match=r"a\.jsonl:2: "):
        lrcore.read(path, target="score")


def test_a_column_of_one_value_can_test_but_not_train(save):
    data = lrcore.read(save(table(["4", "4.0", "4"]), "a.csv"), target="score")
    with pytest.raises(InputError, match=r"a\.csv:2: every training row has the target 4"):
        lrcore.Regression().fit(data)
    assert lrcore.Regression().fit(TEXTS, [1, 2, 3]).test(data).rows == 3


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"target": "grade"}, InputError, '--target: there is no column "grade"'),
        ({"target": "score,text"}, InputError, "--target takes one column"),
        ({"target": "score", "number": "score"}, InputError, "--number and --target name the same"),
        ({"target": "score", "label": "score"}, UsageError, "--target or --label, not both"),
        ({"target": "score", "positive": 0}, UsageError, "--target or --positive, not both"),
    ],
)
def test_options_that_cannot_work(save, options, error, message):
    with pytest.raises(error, match=message):
        lrcore.read(save(table("123"), "a.csv"), **options)


@pytest.mark.parametrize("spell", ["{:.2f}".format, lambda x: f'"{x:.2f}"'.replace(".", ",")])
def test_many_fractions_are_no_classes_unless_they_are_listed(save, spell):
    cells = [spell(step / 7) for step in range(30)]
    path = save("text,score\n" + "".join(f"some words,{cell}\n" for cell in cells * 20), "a.csv")
    with pytest.raises(InputError, match=r"a\.csv:3: .* look like scores.* --target .* --classes"):
        lrcore.read(path, label="score")
    with pytest.raises(InputError, match="--target"):
        lrcore.read(path)
    listed = [cell.strip('"') for cell in cells]
    assert len(lrcore.read(path, label="score", classes=listed).classes) == 30


def test_half_stars_may_be_classes(save):
    path = save("".join(f"{step / 2} some words\n" for step in range(1, 11)) * 20)
    assert len(lrcore.read(path).classes) == 10
