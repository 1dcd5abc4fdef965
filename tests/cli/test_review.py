import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import lrcore
from lrcore.cli.commands import lrcore as commands
from lrcore.formats import source

LABELS = {"two": ["no", "yes"], "many": ["a", "b", "c"], "several": [["a"], ["a", "b"], ["c"]]}

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def text(code, random):
    return f"sign{code} " + " ".join(f"w{n}" for n in random.integers(300, size=5))


def save(labels, wrong=()):
    random = np.random.default_rng(0)
    codes = np.arange(240) % len(labels)
    rows = (
        {"id": f"r{i}", "text": text(code, random), "label": labels[code - (i in wrong)]}
        for i, code in enumerate(codes)
    )
    Path("rows.jsonl").write_text("\n".join(map(json.dumps, rows)))


def listed(line):
    done = CliRunner().invoke(commands, f"review {line}", catch_exceptions=False)
    return list(csv.DictReader(io.StringIO(done.stdout)))


@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
def test_wrong_labels_come_first(labels):
    save(labels, wrong={5, 100, 231})
    rows = listed("rows.jsonl --top 10 --keep id")
    assert list(rows[0]) == ["line", "label", "predicted", "probability", "text", "id"]
    assert {(row["line"], row["id"]) for row in rows[:3]} == {
        ("6", "r5"),
        ("101", "r100"),
        ("232", "r231"),
    }
    assert all(row["label"] != row["predicted"] for row in rows[:3])
    chances = [float(row["probability"]) for row in rows]
    assert (chances, len(rows)) == (sorted(chances), 10)
    records = list(map(json.loads, Path("rows.jsonl").read_text().splitlines()))
    assert all(row["text"] == records[int(row["line"]) - 1]["text"] for row in rows)


def test_lines_are_those_of_each_file():
    Path("a.csv").write_text('Survey\ntext,label\n"two\nlines",x\n\ngood,x\n' + "bad,y\n" * 9)
    Path("b.csv").write_text("text,label\n" + "good,x\n" * 9 + "good,y\n")
    rows = listed("a.csv b.csv --keep text")
    assert (rows[0]["file"], rows[0]["line"], rows[0]["kept_text"]) == ("b.csv", "11", "good")
    assert {row["line"]: row["text"] for row in rows if row["label"] + row["file"] == "xa.csv"} == {
        "3": "two\nlines",
        "6": "good",
    }


def test_rows_that_no_fold_tests_are_no_suspects():
    save(LABELS["two"])
    Path("rows.txt").write_text("pos good\nneg bad\n" * 30)
    assert min(int(row["line"]) for row in listed("rows.txt --time line")) == 11


def test_the_file_is_safe_in_a_spreadsheet():
    texts = ["=1+1", " @SUM(A1)", "-2+3", "+cmd|x", "a;=b", "naïve", "😀" * 20_000]
    rows = [
        {"text": own, "label": label, "=id": own[:9]} for own in texts for label in ("=a", "-1")
    ]
    Path("rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    listed("rows.jsonl -o out.csv --keep =id")
    assert Path("out.csv").read_bytes().startswith(b"\xef\xbb\xbfline,")
    with open("out.csv", encoding="utf-8-sig", newline="") as file:
        cells = {cell for row in csv.reader(file) for cell in row}
    assert {cell for cell in cells if cell.lstrip().startswith(tuple("=@+-"))} == {"-1"}
    assert {"'=1+1", "'=a", "'=id", "a;=b", "naïve"} <= cells
    assert 30_000 < max(len(cell.encode("utf-16-le")) // 2 for cell in cells) <= 32_767


@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
def test_rows_to_label_are_unsure_and_unlike_each_other(labels, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_SIZE", 2048)
    save(labels)
    random = np.random.default_rng(1)
    sure = [text(row % len(labels), random) for row in range(600)]
    unsure = [text(9, random) for _ in range(10)]
    pool = [*sure[:300], *(own + end for own in unsure for end in ("", "", "!")), "", *sure[300:]]
    Path("pool.csv").write_text(
        "key,text\n" + "".join(map("{0[0]},{0[1]}\n".format, enumerate(pool)))
    )
    rows = listed("rows.jsonl --unlabelled pool.csv --top 10 --keep key")
    chosen = [row["text"].rstrip("!") for row in rows]
    assert len(set(chosen)) == 10
    assert len(set(chosen) & set(unsure)) >= 5
    assert all(pool[int(row["key"])] == row["text"] == pool[int(row["line"]) - 2] for row in rows)
    assert {row["label"] for row in rows} == {""}


def test_of_a_large_pool_only_the_least_sure_rows_are_candidates(monkeypatch):
    monkeypatch.setattr(source, "BLOCK_SIZE", 1 << 16)
    save(LABELS["two"])
    random = np.random.default_rng(1)
    pool = [text(random.choice([0, 1, 9]), random) for _ in range(100_000)]
    Path("pool.txt").write_text("\n".join(pool))
    rows = listed("rows.jsonl --unlabelled pool.txt --top 10")
    assert [row["text"][:5] for row in rows] == ["sign9"] * 10
    assert all(pool[int(row["line"]) - 1] == row["text"] for row in rows)


def test_labelled_rows_are_not_asked_for_again():
    save(LABELS["two"])
    known = [json.loads(line)["text"] for line in Path("rows.jsonl").read_text().splitlines()]
    Path("pool.txt").write_text("\n".join([*known, known[0].upper(), "something else", ""]))
    assert [row["text"] for row in listed("rows.jsonl --unlabelled pool.txt")] == ["something else"]


def test_the_training_options_apply():
    random = np.random.default_rng(0)
    vectors = (f"w{n} {n % 2 * 4 - 2} {random.normal():.3f}\n" for n in range(200))
    Path("words.vec").write_text("200 2\n" + "".join(vectors))
    # No word comes twice, so only the vectors can show that one label is wrong.
    Path("rows.txt").write_text("".join(f"{(n + (n == 40)) % 2} w{n}\n" for n in range(100)))
    assert listed("rows.txt --format text --prior words.vec")[0]["line"] == "41"


def test_several_columns():
    rows = [f"{['a', 'b'][n % 2]},some words,{(n + (n == 8)) % 2}\n" for n in range(60)]
    Path("rows.csv").write_text("party,text,label\n" + "".join(rows))
    Path("pool.csv").write_text("text,party\nsome words,a\nnew text here,c\n")
    line = "rows.csv --text text --category party"
    assert listed(line)[0]["line"] == "10"
    assert [row["line"] for row in listed(f"{line} --unlabelled pool.csv")] == ["3"]


def test_feature_files():
    Path("rows.svm").write_text("+1 1:2 2:1\n-1 1:1 2:2\n" * 10 + "-1 1:3 2:1\n")
    Path("pool.svm").write_text("0 1:9 2:1\n0 1:1 2:1\n0 1:1 2:1.01\n")
    assert listed("rows.svm")[0]["line"] == "21"
    lines = [row["line"] for row in listed("rows.svm --unlabelled pool.svm")]
    assert lines in (["2", "1"], ["3", "1"])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("-o out.parquet", "writes CSV"),
        ("--unlabelled pool.csv -o pool.csv", "also an input"),
        ("--unlabelled pool.csv -o out.csv", "no rows to choose from"),
    ],
)
def test_what_cannot_be_reviewed(line, cause):
    save(LABELS["two"])
    Path("pool.csv").write_text("text\n")
    with pytest.raises(lrcore.Error, match=cause):
        listed(f"rows.jsonl {line}")
    assert not list(Path().glob("out.*"))
