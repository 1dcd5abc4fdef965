"""Where new fields go in each format. Nothing else of a row changes."""

import csv
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import lrcore

NAMES = ["m.a", "top", "m.in.b", "n.c"]
OTHERS = st.dictionaries(st.sampled_from(["x", "y}"]), st.sampled_from([1, "}", {}, [None]]))


def objects(**inner):
    """Return objects that may have each of the `inner` keys, before or after their others."""
    parts = st.tuples(st.fixed_dictionaries({}, optional=inner), OTHERS).flatmap(st.permutations)
    return parts.map(lambda own: own[0] | own[1])


NULL = st.sampled_from([None, float("nan")])
RECORDS = objects(n=NULL | objects(), m=NULL | objects(**{"in": NULL | objects()}))


def with_fields(record, value):
    record = json.loads(json.dumps(record), parse_constant=lambda _: None)
    for *outer, key in (name.split(".") for name in NAMES):
        inside = record
        for step in outer:
            inside[step] = inside = inside.get(step) or {}
        inside[key] = value
    return record


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
@given(st.lists(RECORDS, min_size=1, max_size=8), st.sampled_from([(",", ":"), (" , ", " : ")]))
def test_dots_nest_in_json(model, save, rows_in, records, separators):
    records = [{"text": "w1", **record} for record in records]
    save("a.jsonl", [f"{json.dumps(own, separators=separators)}\n".encode() for own in records])
    lrcore.curate("a.jsonl", "kept", models=dict.fromkeys(NAMES, model), overwrite=True)
    assert rows_in("kept") == [
        with_fields(own, model.predict_proba(["w1"])[0, 1].item()) for own in records
    ]


def test_the_other_bytes_of_a_record_stay(model, save, files):
    save("a.jsonl", b'{ "m" :{ "k":1.0E0 } ,"text":"w1"}\r\n{"m":{ },"text":"w1" } \n')
    lrcore.curate("a.jsonl", "kept", models={"m.p": model})
    form = '{ "m" :{ "k":1.0E0 , "p": P} ,"text":"w1"}\r\n{"m":{ "p": P},"text":"w1" } \n'
    assert files("kept")["a.jsonl"].decode() == form.replace(
        "P", repr(model.predict_proba(["w1"])[0, 1].item())
    )


@pytest.mark.parametrize(
    ("held", "message"),
    [
        ({"m": {"p": None}}, 'already a field "m.p"'),
        ({"m.p": 1}, 'already a field "m.p"'),
        ({"m": "words"}, '"m" is no object'),
        ({"m": [1]}, '"m" is no object'),
    ],
)
@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_a_field_that_has_no_place(model, save, held, message, name):
    save("a.jsonl", json.dumps({"text": "w1", **held}).encode())
    pq.write_table(pa.Table.from_pylist([{"text": "w1", **held}]), "a.parquet")
    with pytest.raises(lrcore.InputError, match=f"{name}.*{message}"):
        lrcore.curate(name, "kept", models={"m.p": model}, where="m.p>0.99", top=0.5)
    assert not Path("kept").exists()


def test_dots_nest_in_parquet(languages, topics, save):
    rows = [{"m": {"k": 1}, "text": "w1 w2"}, {"m": None, "text": "w7"}]
    kind = pa.struct([pa.field("k", pa.int8(), nullable=False)])
    pq.write_table(pa.Table.from_pylist(rows, pa.schema({"m": kind, "text": pa.string()})), "a.pq")
    save("a.jsonl", [f"{json.dumps(row)}\n".encode() for row in rows])
    lrcore.curate(["a.pq", "a.jsonl"], "kept", models={"m.lang": languages, "n.in.topic": topics})
    first, second = map(json.loads, Path("kept/a.jsonl").read_text().splitlines())
    second["m"]["k"] = None
    assert pq.read_table("kept/a.pq").to_pylist() == [first, second]
    assert pq.read_schema("kept/a.pq").field("m").type.field("k").type == pa.int8()
    rule = f"m.lang={first['m']['lang']}"
    assert lrcore.curate("kept/a.pq", "again", where=[rule, "n.in.topic=w1"]) == (2, 1, 0)


@pytest.mark.parametrize("delimiter", ",;\t|")
def test_labels_stay_text_in_a_table(topics, save, delimiter):
    labels = ["=1+1", 'a,b;c|"d"', "plain"]
    model = lrcore.LogisticRegression().fit(["w1 w2", "w5", "w6"] * 5, labels * 5)
    save("a.csv", "id,text\n1,w1 w2\n2,w5\n".replace(",", delimiter).encode())
    lrcore.curate("a.csv", "kept", models={"m.kind": model, "topic": topics})
    with open("kept/a.csv") as file:
        rows = list(csv.DictReader(file, delimiter=delimiter))
    assert [row["m.kind"] for row in rows] == ["'=1+1", labels[1]]
    assert [json.loads(row["topic"]) for row in rows] == topics.predict(["w1 w2", "w5"])
    assert lrcore.curate("kept", "again", where="topic=w1").kept == 1
    assert lrcore.curate("kept", "guarded", where="m.kind='=1+1'").kept == 1


def test_plain_lines_are_only_selected(model, save, texts, files):
    save("a.txt", [f"{text}\n".encode() for text in texts])
    with pytest.raises(lrcore.InputError, match="no fields"):
        lrcore.curate("a.txt", "kept", models={"p": model})
    with pytest.warns(lrcore.DataWarning, match="only selected"):
        lrcore.curate("a.txt", "kept", models={"p": model}, where="p>0.5")
    model.filter("a.txt", "filtered")
    assert files("kept") == files("filtered")


@pytest.mark.parametrize(("name", "delimiter"), [("a.csv", ","), ("a.tsv", "\t")])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_table_of_one_column_gets_a_delimiter(model, save, name, delimiter, ending):
    texts = ["w1 w2", "w3, w4", 'w5 "w6" w7', "w8 w9"]
    save(name, ending.join(["text", *texts[:3], '"w8 w9"', ""]).encode())
    lrcore.curate(name, "kept", models={"p": model})
    with open(f"kept/{name}") as file:
        rows = list(csv.DictReader(file, delimiter=delimiter))
    assert [row["text"] for row in rows] == texts
    assert [float(row["p"]) for row in rows] == model.predict_proba(texts)[:, 1].tolist()
    assert Path("kept", name).read_bytes().count(ending.encode()) == 5


def test_a_field_that_the_encoding_cannot_hold(model, save):
    save("a.csv", b"id,text\n1,w1 w2\n")
    with pytest.raises(lrcore.InputError, match=r'a\.csv: .*"язык", which cp1252 cannot hold'):
        lrcore.curate("a.csv", "kept", models={"язык": model}, encoding="cp1252")
