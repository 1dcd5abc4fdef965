import csv
import errno
import gzip
import io
import json
import os
import warnings

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lrcore
from lrcore.api.base import state_of
from lrcore.api.testing import measure_files
from lrcore.formats import source

TEXTS = ["a good film", "a bad film", "", "good, GOOD fun", "1 star, awful", "très bad"]

pytestmark = pytest.mark.usefixtures("in_empty_folder")


@pytest.fixture(scope="module")
def model():
    texts = ["good film", "good fun", "bad film", "awful and bad"] * 3
    return lrcore.LogisticRegression().fit(texts, ["pos", "pos", "neg", "neg"] * 3)


@pytest.fixture(scope="module")
def feature_model():
    return lrcore.LogisticRegression().fit([{"1": 1}, {"2": 1}], ["+1", "-1"])


def save(name, content):
    with open(name, "wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
    return name


def save_table(name, rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return save(name, text.getvalue())


def scored(model, source, **options):
    model.score_file(source, "out.tsv", **options)
    with open("out.tsv", encoding="utf-8", newline="\n") as file:
        return [line.removesuffix("\n").split("\t") for line in file]


def chances(rows):
    return [float(row[-1]) for row in rows]


def expected(model, rows):
    return pytest.approx(model.predict_proba(rows)[:, 1].tolist(), rel=1e-12)


WRITERS = {
    "lines.txt": lambda name: save(name, "\n".join(TEXTS)),
    "windows.txt": lambda name: save(name, "\ufeff" + "\r\n".join(TEXTS) + "\r\n"),
    "lines.txt.gz": lambda name: save(name, gzip.compress("\n".join(TEXTS).encode())),
    "table.csv": lambda name: save_table(name, [("id", "text"), *enumerate(TEXTS)]),
    "table.jsonl": lambda name: save(name, "\n".join(json.dumps({"text": t}) for t in TEXTS)),
    "table.parquet": lambda name: pq.write_table(pa.table({"text": TEXTS}), name),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_row_gets_the_probability_that_it_gets_in_memory(model, name):
    WRITERS[name](name)
    rows = scored(model, name)
    assert [row[0] for row in rows] == model.predict(TEXTS).tolist()
    assert chances(rows) == expected(model, TEXTS)


@pytest.mark.parametrize("threads", [1, 3])
def test_blocks_and_files_come_out_in_order(model, monkeypatch, threads):
    monkeypatch.setattr(source, "BLOCK_SIZE", 64)
    texts = [f"{'good ' * (row % 2)}{'bad film ' * (row % 3)}{row}" for row in range(600)]
    model.save("model.lrc")
    paths = [save("a.txt", "\n".join(texts[:250])), save("b.txt", "\n".join(texts[250:]))]
    rows = scored(lrcore.load("model.lrc", threads=threads), paths)
    assert chances(rows) == expected(model, texts)


def test_labels_are_copied_only_when_asked(model):
    save("rows.txt", "POS good film\nneg bad film\n")
    assert [row[:2] for row in scored(model, "rows.txt", labelled=True)] == [
        ["pos", "pos"],
        ["neg", "neg"],
    ]
    assert len(scored(model, "rows.txt", format="text")[0]) == 2


@pytest.mark.parametrize(
    ("line", "labelled", "cause"),
    [
        ("pos good film {}", False, "add --labelled"),
        ("word{} good film", True, "leave out --labelled"),
        ("good 2 film {}", False, "look like features"),
        ("1:{} 2:1", False, "look like features"),
    ],
)
def test_lines_that_look_like_something_else_need_a_format(model, line, labelled, cause):
    save("rows.txt", "\n".join(map(line.format, range(8))))
    with pytest.raises(lrcore.InputError, match=f"rows.txt: .*{cause}.*--format text"):
        scored(model, "rows.txt", labelled=labelled)
    assert os.listdir() == ["rows.txt"]
    assert len(scored(model, "rows.txt", labelled=labelled, format="text")) == 8


@pytest.mark.parametrize(
    "lines", [["Question, is it good", "yes, good"], [f"film {n}" for n in range(9)], ["pos good"]]
)
def test_lines_that_only_resemble_something_else_are_texts(model, lines):
    assert chances(scored(model, save("rows.txt", "\n".join(lines)))) == expected(model, lines)


def test_a_label_that_the_model_lacks_is_still_a_label(model):
    rows = scored(model, save("rows.txt", "meh good film\n" * 9), labelled=True)
    assert [row[0] for row in rows] == ["meh"] * 9


def test_a_table_is_known_by_its_header(model):
    save_table("rows", [("id", "text"), *enumerate(TEXTS)])
    assert chances(scored(model, "rows")) == expected(model, TEXTS)


def test_a_bad_row_stops_with_its_line_or_is_skipped(feature_model):
    save("rows.svm", "+1 1:1\n# a comment\n-1 2:oops\n-1 2:1\n")
    save("out.tsv", "earlier\n")
    with pytest.raises(lrcore.InputError) as caught:
        feature_model.score_file("rows.svm", "out.tsv")
    assert (caught.value.path, caught.value.line) == ("rows.svm", 3)
    assert sorted(os.listdir()) == ["out.tsv", "rows.svm"]
    assert os.path.getsize("out.tsv") == len("earlier\n")

    assert feature_model.score_file("rows.svm", "out.tsv", on_error="skip") == (4, 1)
    rows = scored(feature_model, "rows.svm", on_error="skip")
    assert rows[1] == rows[2] == ["NA"] * 3
    assert chances(rows[::3]) == expected(feature_model, [{"1": 1}, {"2": 1}])


def test_undecodable_and_overlong_lines_can_be_skipped(model, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_SIZE", 64)
    monkeypatch.setattr(source, "LINE_LIMIT", 200)
    save("rows.txt", b"good\ncaf\xe9\n" + b"long " * 100 + b"\nbad\n")
    assert [row[0] for row in scored(model, "rows.txt", on_error="skip")] == [
        "pos",
        "NA",
        "NA",
        "neg",
    ]


def test_kept_columns_keep_their_values_and_types(model):
    ids, notes = [7, 8], ['=1+1, "x"', "tab\tand\nbreak"]
    pq.write_table(pa.table({"id": ids, "note": notes, "text": TEXTS[:2]}), "in.parquet")
    for name in ("out.csv", "out.jsonl", "out.parquet"):
        model.score_file("in.parquet", name, keep=["id", "note"])
    table = pq.read_table("out.parquet").to_pylist()
    assert [(row["id"], row["note"]) for row in table] == list(zip(ids, notes, strict=True))
    assert [row["probability"] for row in table] == expected(model, TEXTS[:2])
    with open("out.jsonl", encoding="utf-8") as file:
        assert [json.loads(line) for line in file] == table
    with open("out.csv", encoding="utf-8", newline="") as file:
        assert [row["note"] for row in csv.DictReader(file)] == [f"'{notes[0]}", notes[1]]
    rows = scored(model, "in.parquet", keep=["note"])
    assert [row[0] for row in rows] == ["note", f"'{notes[0]}", "tab\\tand\\nbreak"]


def test_margins_all_classes_and_digits(model):
    save("rows.txt", "good film\n")
    margin, (negative, positive) = (
        model.margins(["good film"]),
        model.predict_proba(["good film"])[0],
    )
    assert chances(scored(model, "rows.txt", margins=True)) == pytest.approx(margin)
    assert scored(model, "rows.txt", all_classes=True, digits=3) == [
        ["predicted", "neg", "pos"],
        ["pos", f"{negative:.3f}", f"{positive:.3f}"],
    ]


def test_the_columns_named_for_training_are_found_again():
    rows = [("great", "the body is long", "up", "a"), ("dire", "so is this body", "down", "b")] * 3
    save_table("train.csv", [("Title", "body", "Vote", "label"), *rows])
    save_table("new.csv", [("body", " title", "label", "vote"), ("dire dire", "great", "b", "up")])
    lrcore.LogisticRegression().fit(lrcore.read("train.csv", text="title", label=3)).save("m.lrc")
    model = lrcore.load("m.lrc")
    assert scored(model, "new.csv", labelled=True)[0][:2] == ["up", "up"]
    assert scored(model, "new.csv", text="body")[0][0] == "down"
    assert scored(model, save("other.csv", "id,text\n1,dire\n"))[0][0] == "down"


def test_a_file_with_no_known_feature_gets_a_warning(model):
    with pytest.warns(lrcore.DataWarning, match="no row has a feature"):
        scored(model, save("other.txt", "nichts Bekanntes hier\n" * 10))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        scored(model, save("mixed.txt", "nichts Bekanntes hier\n" * 10 + "good\n"))


@pytest.mark.parametrize("name", ["out.tsv", "out.csv", "out.jsonl", "out.parquet"])
def test_no_rows_give_an_output_with_none(model, name):
    assert model.score_file(save("empty.txt", ""), name) == (0, 0)
    assert os.path.exists(name)


@pytest.mark.parametrize(("output", "cause"), [("rows.txt", "an input"), ("o.xlsx", "workbooks")])
def test_outputs_that_cannot_be_meant_are_refused(model, output, cause):
    with pytest.raises(lrcore.UsageError, match=cause):
        model.score_file(save("rows.txt", "good\n"), output)
    assert os.listdir() == ["rows.txt"]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_is_an_error(model):
    with pytest.raises(OSError, match="space") as caught:
        model.score_file(save("rows.txt", "good\n"), "/dev/full")
    assert caught.value.errno == errno.ENOSPC


def test_columns_of_string_views_are_scored_and_kept(model):
    pq.write_table(pa.table({"text": pa.array(TEXTS[:2], pa.string_view())}), "in.parquet")
    model.score_file("in.parquet", "out.parquet", keep=["text"])
    table = pq.read_table("out.parquet").to_pydict()
    assert table["text"] == TEXTS[:2]
    assert table["probability"] == pytest.approx(model.predict_proba(TEXTS[:2])[:, 1])


@pytest.mark.filterwarnings("ignore::lrcore.DataWarning")
def test_a_model_of_one_text_reads_several_columns_as_one(save, tmp_path):
    model = lrcore.LogisticRegression().fit(["good film", "bad plot"], ["pos", "neg"])
    source = save("title,body,label\nthe,good film,pos\nbad,plot,neg\n", "rows.csv")
    model.score_file(source, tmp_path / "scores.txt", text="title,body")
    found = [float(line.split()[1]) for line in (tmp_path / "scores.txt").read_text().splitlines()]
    assert found == [model.hypothesis("the good film"), model.hypothesis("bad plot")]
    tested = measure_files(state_of(model), source, keep_rows=True, text="title,body")
    assert "good_film" in tested.data.vocabulary
