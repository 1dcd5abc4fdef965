"""A model goes on reading the columns that it was trained on."""

from pathlib import Path

import pytest

import lrcore as library

GOOD, BAD = "what a good film", "what a bad film"


@pytest.fixture(autouse=True)
def _trained(lrcore):
    Path("old.csv").write_text("story,label\n" + f"{GOOD},pos\n{BAD},neg\n" * 10)
    library.LogisticRegression().fit(library.read("old.csv")).save("m.lrc")


@pytest.mark.parametrize(
    "table",
    [
        f"id,story,comment\n1,good,{BAD}\n",
        f"id,story,bio\n1,good,{BAD}\n",
        "id,author,text\n1,bad,good\n",
        f"id,author,tale\n1,bad,{GOOD}\n",
        "tale,label\ngood,pos\n",
        "id,query\n1,a good film\n",
        "story,text\n1,good\n",
    ],
)
def test_the_text_is_the_models_column_or_else_surely_text(lrcore, table):
    Path("new.csv").write_text(table)
    assert lrcore("predict", "m.lrc", "new.csv").out.splitlines()[-1].split("\t")[-2] == "pos"


@pytest.mark.parametrize(
    ("name", "table"),
    [("new.csv", "id,author\n1,Ann Good\n"), ("new.jsonl", '{"id": 1, "url": "a.org/good"}\n')],
)
def test_no_other_column_stands_in(lrcore, name, table):
    Path(name).write_text(table)
    assert 'no column "story"' in lrcore("predict", "m.lrc", name, status=2).err


@pytest.mark.parametrize(
    ("name", "rows"),
    [("new.csv", f"story,text,label\nsuperb,{BAD},pos\n"), ("new.txt", "__label__pos superb\n")],
)
def test_an_update_reads_that_column_and_keeps_it(lrcore, name, rows):
    Path(name).write_text(rows)
    lrcore("train", name, "--init", "m.lrc", "-o", "new.lrc")
    assert library.load("new.lrc").weights["superb"] > 0
    assert "text=story" in lrcore("info", "new.lrc").out


def test_the_models_column_may_be_named_as_the_label(lrcore):
    Path("new.csv").write_text(f"text,story\n{GOOD},pos\n{BAD},neg\n")
    assert '"accuracy": 1.0' in lrcore("test", "m.lrc", "new.csv", "--label=story", "--json").out


def test_a_line_may_start_with_the_name_of_the_models_column(lrcore):
    assert lrcore("predict", "m.lrc", stdin="story, cast and all were good\n").out[:3] == "pos"


@pytest.mark.parametrize("command", [["predict"], ["filter", "--top=50%", "--out=kept"]])
def test_what_the_first_shard_passed_over_is_not_the_text_of_another(lrcore, command):
    Path("shards").mkdir()
    Path("shards/a.jsonl").write_text(f'{{"story": "{GOOD}", "summary": "{BAD}"}}\n')
    Path("shards/b.jsonl").write_text(f'{{"summary": "{BAD}"}}\n')
    found = lrcore(command[0], "m.lrc", "shards", *command[1:], status=2).err
    assert 'b.jsonl:1: this record lacks the text field "story"' in found


def test_an_update_of_a_number_knows_its_target(lrcore):
    Path("rated.csv").write_text("text,stars,age\n" + f"{GOOD},4.5,3\n{BAD},1.5,7\n" * 10)
    lrcore("train", "rated.csv", "--target", "stars", "-o", "old.lrc")
    lrcore("train", "rated.csv", "--init", "old.lrc", "-o", "new.lrc")
    assert library.load("new.lrc").predict([GOOD])[0] > 4
