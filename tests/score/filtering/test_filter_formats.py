"""What the filter reads, and that what it writes is as the input had it."""

import csv
import gzip
import io
import json
import os
import zlib
from itertools import compress
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lrcore
from lrcore.formats.source import Source
from lrcore.storage.output import open_output

ALL = {"min_probability": 0}


@pytest.fixture
def good(model, texts):
    return model.predict(texts) == "good"


def summary():
    return json.loads(Path("kept/_lrcore/summary.json").read_text())


@pytest.mark.parametrize("suffix", [".gz", ".zst", ".bz2", ".xz"])
def test_compression_is_kept(model, save, records, good, suffix):
    with open_output(f"a.jsonl{suffix}") as file:
        file.write(b"".join(records))
    model.filter(f"a.jsonl{suffix}", "kept")
    with Source(f"kept/a.jsonl{suffix}") as source:
        assert source.head == b"".join(compress(records, good))


def test_json_lines_are_copied_byte_for_byte(model, save, texts, files):
    spellings = [
        '{"doc":{"body":"%s"},"n":1.50e0}\n',
        '  { "text" : "w1" , "doc" : { "tags": [{"body": 1}], "body" : "\\u00e9\\n%s" } } \r\n',
        '{"doc": {"body": "é %s"}, "x": NaN}\n',
    ]
    lines = [(spellings[row % 3] % text).encode() for row, text in enumerate(texts)]
    good = model.predict([json.loads(line)["doc"]["body"] for line in lines]) == "good"
    save("a.jsonl", [*lines[:9], b"\n", *lines[9:]])
    assert model.filter("a.jsonl", "kept", text="doc.body") == (600, good.sum(), 0)
    assert files("kept") == {"a.jsonl": b"".join(compress(lines, good))}


@pytest.mark.parametrize("rule", [ALL, {"top": "100%"}])
def test_a_record_without_the_text_is_a_bad_row(model, save, files, rule):
    save("a.jsonl", b'{"text": "w1"}\n{"body": "w2"}\n{"text": null}\n')
    with pytest.raises(lrcore.InputError, match=r"a\.jsonl:2: .*text"):
        model.filter("a.jsonl", "kept", **rule)
    assert model.filter("a.jsonl", "kept", on_error="skip", **rule) == (3, 2, 1)
    assert files("kept") == {"a.jsonl": b'{"text": "w1"}\n{"text": null}\n'}


def test_a_score_field_in_json(model, save, files):
    save("a.jsonl", b'{"text": "w1 w2"}\n{"text":"w3", "a": {} } \r\n')
    model.filter("a.jsonl", "kept", score_field='a "b"', **ALL)
    scores = model.predict_proba(["w1 w2", "w3"])[:, 1].tolist()
    form = '{"text": "w1 w2", K: %r}\n{"text":"w3", "a": {} , K: %r} \r\n'
    assert files("kept")["a.jsonl"].decode() == form.replace("K", r'"a \"b\""') % tuple(scores)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", b'{"text": "w1"}\n' * 200 + b'{"text": "w1", "p": 1}\n', ":201: .* already"),
        ("a.csv", b"text,p\nw1 w2,1\n", "already a field"),
        ("a.txt", b"w1 w2\n", "no fields"),
    ],
    ids=["jsonl", "csv", "txt"],
)
def test_a_score_field_that_has_no_place(model, save, files, name, content, message):
    save(name, content)
    with pytest.raises(lrcore.InputError, match=message):
        model.filter(name, "kept", score_field="p", **ALL)
    assert files("kept") == {}


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_plain_lines_in_any_encoding(model, save, texts, files, encoding):
    lines = ["\n", *(f"{text} é\r\n" for text in texts)]
    save("a.txt", "".join(lines).encode(encoding))
    assert model.filter("a.txt", "kept", encoding=encoding).rows == 601
    kept = compress(lines, model.predict(lines) == "good")
    assert files("kept") == {"a.txt": "".join(kept).encode(encoding)}


def test_a_table_keeps_its_header_and_its_quotes(model, save, texts, good, files):
    header = "\ufeffid;text;note\r\n".encode()
    rows = [f'{row};"{text}";"a;\r\n""b"""\r\n'.encode() for row, text in enumerate(texts)]
    save("a.csv", [header, *rows])
    model.filter("a.csv", "kept")
    assert files("kept") == {"a.csv": header + b"".join(compress(rows, good))}


def test_a_score_column_stays_under_its_name_in_ragged_rows(model, save, files):
    save("a.csv", b"id,text,note\n" + b'1,w1 w2,"x,y"\n' * 20 + b"2,w3\n3,w4 w5,z,,\n")
    model.filter("a.csv", "kept", score_field="p, good", **ALL)
    rows = list(csv.DictReader(io.StringIO(files("kept")["a.csv"].decode())))[-3:]
    assert [row["note"] for row in rows] == ["x,y", "", "z"]
    expected = model.predict_proba(["w1 w2", "w3", "w4 w5"])[:, 1].tolist()
    assert [float(row["p, good"]) for row in rows] == expected


@pytest.mark.parametrize("kind", [pa.string(), pa.string_view()], ids=str)
@pytest.mark.parametrize("compression", ["zstd", "none", "lz4"])
def test_parquet_keeps_its_schema(model, save, texts, good, compression, kind):
    columns = {
        "text": pa.array(texts, kind),
        "when": pa.array(range(600), pa.timestamp("ns", "UTC")),
        "site": pa.array(["a", None] * 300).dictionary_encode(),
        "more": [{"raw": b"\xff", "links": [row]} for row in range(600)],
    }
    pq.write_table(
        pa.table(columns, metadata={"by": "us"}), "a.parquet", 250, compression=compression
    )
    original = pq.read_table("a.parquet")
    model.filter("a.parquet", "kept", rejected="others")
    for folder, rows in [("kept", good), ("others", ~good)]:
        table = pq.read_table(f"{folder}/a.parquet")
        assert table.schema.equals(original.schema, check_metadata=True)
        for name in columns:
            values = [value.as_py() for value in compress(original[name], rows)]
            assert table[name].to_pylist() == values
    stored = (
        pq.read_metadata(path).row_group(0).column(0) for path in ("a.parquet", "kept/a.parquet")
    )
    assert len({column.compression for column in stored}) == 1
    model.filter("a.parquet", "scored", score_field="p")
    scores = pq.read_table("scored/a.parquet")["p"].to_pylist()
    assert scores == model.predict_proba(texts)[good, 1].tolist()


def test_a_shard_with_no_rows_to_keep_is_still_written(model, save, files):
    save("crawl/a.jsonl", b"")
    save("crawl/b.csv", b"id,text\n1,w1 w2\n")
    save("crawl/c.txt.gz", gzip.compress(b"w1\n"))
    pq.write_table(pa.table({"text": pa.array([], pa.string())}), "crawl/d.parquet")
    assert model.filter("crawl", "kept", min_probability=1) == (2, 0, 0)
    empty, header, packed, _ = files("kept").values()
    assert (empty, header, gzip.decompress(packed)) == (b"", b"id,text\n", b"")
    assert pq.read_schema("kept/d.parquet").names == ["text"]


def test_the_first_shard_with_rows_chooses_the_text_column(model, save, texts, good, files):
    rows = [f"{json.dumps({'one': 'w1', 'two': text})}\n".encode() for text in texts]
    wanted, unwanted = (next(compress(texts, marks)) for marks in (good, ~good))
    odd = f"{json.dumps({'one': f'{unwanted} ' * 30, 'two': wanted})}\n".encode()
    for name, content in {"a": b"", "b": rows, "c": odd}.items():
        save(f"crawl/{name}.jsonl", content)
    for _ in range(2):  # and again when only that shard is left to do
        model.filter("crawl", "kept")
        assert files("kept")["c.jsonl"] == odd
        Path("kept/c.jsonl").unlink()


@pytest.mark.parametrize("on_error", ["stop", "skip"])
def test_formats_that_cannot_be_written_are_refused(model, save, files, on_error):
    save("a.json", b'[{"text": "w1"},\n {"text": "w2"}]')
    with pytest.raises(lrcore.InputError, match=r"a\.json: .* save it as JSON Lines"):
        model.filter("a.json", "kept", on_error=on_error)
    with pytest.raises(lrcore.UsageError, match="cannot write a workbook"):
        model.filter("a.json", "kept", format="xlsx")
    assert files("kept") == {}


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_a_broken_link_is_not_passed_over(model, crawl):
    Path("crawl/gone.jsonl").symlink_to("nowhere")
    with pytest.raises(lrcore.InputError, match=r"gone\.jsonl: cannot read"):
        model.filter(crawl, "kept")


def test_a_model_of_several_columns_finds_one_in_the_name_of_a_folder(save, texts):
    frame = pd.DataFrame({"text": texts, "site": ["a", "b", "b"] * 200, "age": range(600)})
    model = lrcore.LogisticRegression(text="text", category="site", number="age")
    model.fit(frame, (frame.site == "a") | (frame.age > 400))
    frame.to_parquet("crawl", partition_cols=["site"], index=False)
    model.filter("crawl", "kept")
    expected = frame.age[model.predict(frame)].tolist()
    assert sorted(pd.read_parquet("kept").age) == expected != []


def test_a_table_that_is_named_as_plain_lines(model, save, texts, good, files):
    rows = [f"{n + 100};{text}\n".encode() for n, text in enumerate(texts)]
    save("a.txt", [b"id;text\n", *rows])
    model.filter("a.txt", "kept")
    assert files("kept") == {"a.txt": b"id;text\n" + b"".join(compress(rows, good))}


def test_a_model_of_features(save, files):
    model = lrcore.LogisticRegression().fit([{"1": 1.0}, {"2": 1.0}], [1, -1])
    save("a.svm", b"# a comment\n1 1:2\n-1 2:1\n1 1:x\n-1 1:3\n")
    for top in (None, "67%"):
        assert model.filter("a.svm", "kept", top=top, on_error="skip", overwrite=True) == (4, 2, 1)
        assert files("kept") == {"a.svm": b"1 1:2\n-1 1:3\n"}


@pytest.mark.parametrize(
    ("sources", "names"),
    [
        ("crawl/", ["a.jsonl", "b.jsonl", "more/c.jsonl"]),
        ("crawl/*", ["a.jsonl", "b.jsonl", "more/c.jsonl"]),
        ("crawl/*.md", ["notes.md"]),
        ("crawl/*.jsonl", ["a.jsonl", "b.jsonl"]),
        ("crawl/**/[bc].jsonl", ["b.jsonl", "more/c.jsonl"]),
        (Path("crawl/more/c.jsonl"), ["c.jsonl"]),
        (["crawl/a.jsonl", "crawl/more", "./crawl/a.jsonl"], ["a.jsonl", "more/c.jsonl"]),
    ],
)
def test_each_shard_keeps_its_relative_path(model, crawl, save, files, sources, names):
    for other in ("_SUCCESS", ".a.jsonl.crc", "_temporary/d.jsonl", "notes.md", "SHA256SUMS"):
        save(f"crawl/{other}", b"w1\n")
    model.filter(sources, "kept")
    assert list(files("kept")) == names


@pytest.mark.parametrize(("out", "message"), [("-", "standard output"), ("mine", "is a file")])
def test_the_output_must_be_a_folder(model, crawl, save, out, message):
    save("mine", b"mine")
    with pytest.raises(lrcore.UsageError, match=message):
        model.filter(crawl, out)


@pytest.mark.parametrize("source", ["missing.jsonl", "crawl/*.csv", "empty"])
def test_a_source_with_no_files(model, crawl, source):
    Path("empty").mkdir()
    with pytest.raises(lrcore.InputError, match="no file here"):
        model.filter([crawl, source], "kept")


@pytest.mark.parametrize("rule", [ALL, {"top": "100%"}], ids=["bound", "top"])
@pytest.mark.parametrize("bad", [b'{"text": "w1\n', b'{"text": "\xff"}\n', b'{"text": ["w1"]}\n'])
def test_a_bad_record(model, crawl, save, records, files, bad, rule):
    save("crawl/more/c.jsonl", [*records[400:550], bad, *records[550:]])
    with pytest.raises(lrcore.InputError, match=r"more/c\.jsonl:151: "):
        model.filter(crawl, "kept", **rule)
    assert list(files("kept")) == ([] if "top" in rule else ["a.jsonl", "b.jsonl"])
    assert model.filter(crawl, "kept", on_error="skip", rejected="others", **rule) == (601, 600, 1)
    assert b"".join(files("kept").values()) == b"".join(records)
    assert not any(files("others").values())
    assert "c.jsonl:151: " in summary()["shards"]["more/c.jsonl"]["first_fault"]


@pytest.mark.parametrize("rule", [ALL, {"top": "100%"}], ids=["bound", "top"])
def test_a_cut_shard(model, save, records, files, rule):
    cut = gzip.compress(b"".join(records))[:5000]
    whole_lines = zlib.decompressobj(31).decompress(cut).count(b"\n")
    save("crawl/a.jsonl.gz", cut)
    save("crawl/b.jsonl.gz", cut[:20])
    save("crawl/c.parquet", b"PAR1 and no more")
    with pytest.raises(lrcore.InputError, match=rf"a\.jsonl\.gz:{whole_lines + 1}: .*cut short"):
        model.filter("crawl", "kept", **rule)
    assert files("kept") == {}
    with pytest.warns(lrcore.DataWarning, match="2 more shards are damaged"):
        result = model.filter("crawl", "kept", on_error="skip", **rule)
    assert result == (whole_lines + 3, whole_lines, 3)
    assert list(files("kept")) == ["a.jsonl.gz"]
    assert gzip.decompress(files("kept")["a.jsonl.gz"]) == b"".join(records[:whole_lines])
    assert all("damage" in shard for shard in summary()["shards"].values())
