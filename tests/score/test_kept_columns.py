import base64
import csv
import json
import math
import os
import sys
from datetime import date
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lrcore
from lrcore.formats import source
from lrcore.score.prediction_reader import read_predictions

pytestmark = pytest.mark.usefixtures("in_empty_folder")


@pytest.fixture(scope="module")
def model():
    return lrcore.LogisticRegression().fit(["good", "bad"] * 5, ["pos", "neg"] * 5)


def as_json_lines(values):
    Path("in.jsonl").write_text("\n".join(json.dumps({"text": "good", "x": x}) for x in values))
    return "in.jsonl"


def as_parquet(array):
    texts = pa.array(["good"] * len(array), pa.string())
    pq.write_table(pa.table({"text": texts, "x": array}), "in.parquet")
    return "in.parquet"


def kept_as_json(model, path):
    model.score_file(path, "out.jsonl", keep=["x"])
    lines = Path("out.jsonl").read_bytes().splitlines()
    return [json.loads(line, parse_constant=pytest.fail)["x"] for line in lines]


@pytest.mark.parametrize("block_size", [24, 1 << 20], ids=["small blocks", "one block"])
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, None, 2**60], None),
        ([True, False], None),
        ([[], [1, 2]], None),
        ([None, None, "é"], None),
        ([None, 1, 2.5], [None, 1.0, 2.5]),
        ([{"a": 1}, {"b": "c"}], [{"a": 1, "b": None}, {"a": None, "b": "c"}]),
        ([1, "one", [1]], ["1", "one", "[1]"]),
        ([2**70, 1], [str(2**70), "1"]),
        ([{}, {}], ["{}", "{}"]),
    ],
)
def test_json_values_keep_their_types_in_parquet(model, monkeypatch, block_size, values, expected):
    monkeypatch.setattr(source, "BLOCK_SIZE", block_size)
    model.score_file(as_json_lines(values), "out.parquet", keep=["x"])
    assert repr(pq.read_table("out.parquet")["x"].to_pylist()) == repr(expected or values)


@pytest.mark.parametrize(
    ("first", "last", "expected"),
    [(1, 2.5, None), (1, "007", None), ({"a": 1}, {"b": 2}, None), (0.5, 2, 2.0), (None, 7, "7")],
)
def test_a_value_past_the_first_row_group_fits_or_is_refused(model, first, last, expected):
    rows = [{"text": "good", "x": x, "pad": "a" * 600_000} for x in [first] * 30 + [last]]
    Path("in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    if expected is None:
        with pytest.raises(lrcore.InputError, match=r'"x" has different types.*\.jsonl file'):
            model.score_file("in.jsonl", "out.parquet", keep=["x", "pad"])
        assert not Path("out.parquet").exists()
    else:
        model.score_file("in.jsonl", "out.parquet", keep=["x", "pad"])
        assert pq.read_table("out.parquet")["x"].to_pylist() == [first] * 30 + [expected]


def test_numbers_that_json_lacks_become_null(model):
    values = [math.nan, -math.inf, [1, math.inf], "NaN", {"Infinity": 1}]
    assert kept_as_json(model, as_json_lines(values)) == [None, None, [1, None], *values[3:]]
    assert kept_as_json(model, as_parquet(pa.array([[math.nan, 1.5]]))) == [[None, 1.5]]
    assert kept_as_json(model, as_parquet(pa.array([math.nan, 1.5, math.inf])))[:2] == [None, 1.5]


@pytest.mark.parametrize("kind", [pa.binary(), pa.large_binary(), pa.binary(2)])
def test_bytes_that_are_no_text_become_base64(model, kind):
    kept = kept_as_json(model, as_parquet(pa.array([b"\xff\0", b'"\n', None], kind)))
    assert kept == [base64.b64encode(b"\xff\0").decode(), '"\n', None]


@pytest.mark.parametrize("n_rows", [0, 1])
@pytest.mark.parametrize("value", [7, 0.5, True, [1, 2], {"a": b"\xff"}, date.min, Decimal("1.50")])
def test_parquet_keeps_its_types_even_with_no_rows(model, value, n_rows):
    array = pa.array([value])[:n_rows]
    model.score_file(as_parquet(array), "out.parquet", keep=["x"])
    table = pq.read_table("out.parquet")
    assert table.schema.types == [array.type, pa.string(), pa.float64()]
    assert table["x"].to_pylist() == array.to_pylist()
    assert len(kept_as_json(model, "in.parquet")) == n_rows


@pytest.mark.parametrize(("prefix", "start"), [(None, "new_"), ("spam.", "spam.")])
@pytest.mark.parametrize("all_classes", [False, True])
def test_an_earlier_models_output_can_be_kept(model, prefix, start, all_classes):
    header = "text,truth,predicted,probability"
    Path("in.csv").write_text(f"{header}\ngood,pos,neg,0.25\nbad,neg,pos,0.75\n")
    options = {"keep": header.split(","), "label": "truth", "all_classes": all_classes}
    model.score_file("in.csv", "out.csv", prefix=prefix, **options)
    names, first, _ = Path("out.csv").read_text().splitlines()
    assert names.startswith(f"{header},{start}truth,{start}predicted,{start}")
    assert first.startswith("good,pos,neg,0.25,pos,pos,")
    assert read_predictions("out.csv")[0].predicted.tolist() == [1, 0]
    with pytest.raises(lrcore.UsageError, match="another --prefix"):
        model.score_file("in.csv", "out.csv", prefix="", **options)


@pytest.mark.parametrize("name", ["out.tsv", "out.TAB"])
def test_a_tsv_file_is_guarded_for_a_spreadsheet(model, name):
    cells = ["=1+1", " @a", "-1.5", '"open', 'closed"', '"=1+1"', ' "a" b', "plain"]
    records = (json.dumps({"text": "good", "x": x, "label": "pos"}) for x in cells)
    Path("in.jsonl").write_text("\n".join([*records, '{"text": "bad", "label": "neg"}']))
    model.score_file("in.jsonl", name, keep=["x"], labelled=True)
    with open(name, newline="") as file:
        found = [row["x"] for row in csv.DictReader(file, delimiter="\t")]
    assert found == ["'=1+1", "' @a", *cells[2:], ""]
    assert read_predictions(name)[0].predicted.tolist() == [1] * 8 + [0]
    assert lrcore.read(name, text="x", label="truth").texts(range(9)) == found


def test_other_tsv_is_for_programs(model, capsysbinary):
    model.score_file(as_json_lines(["=1+1", '"a', "\x1b[2J"]), keep=["x"])
    lines = capsysbinary.readouterr().out.splitlines()[1:]
    assert [line.split(b"\t")[0] for line in lines] == [b"=1+1", b'"a', b"\x1b[2J"]


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
@pytest.mark.parametrize("is_named", [False, True], ids=["stdout", "by name"])
def test_a_terminal_gets_no_control_characters(model, monkeypatch, is_named):
    screen, device = os.openpty()
    with open(screen, "rb") as shown, open(device, "w") as terminal:
        monkeypatch.setattr(sys, "stdout", terminal)
        output = os.ttyname(device) if is_named else None
        model.score_file(as_json_lines(["\x1b[2J\x07\x9b\x7f é\xa0"]), output, keep=["x"])
        shown.readline()
        assert shown.readline().decode().startswith("\\x1b[2J\\x07\\x9b\\x7f é\xa0\tpos\t")
