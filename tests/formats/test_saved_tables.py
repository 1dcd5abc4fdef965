"""Tables as other programs and people save them: each is read rightly, or the cause is named."""

import csv
import datetime
import gzip
import json
import sys
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lrcore
from lrcore import DataWarning, InputError, UsageError, read
from lrcore.core.notes import held_notes
from lrcore.formats import jsonl, source

TEXTS = ["nice soup", "stale bread", "kind staff", "slow service", "nice staff", "stale soup"]
LABELS = ["1", "0"] * 3
ROWS = list(zip(TEXTS, LABELS, strict=True))
RECORDS = [{"text": text, "label": int(label)} for text, label in ROWS]
LINES = [f"{label},{text}\n" for text, label in ROWS]


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def rows_of(path, **options):
    data = read(path, **options)
    return list(zip(data.texts(range(len(data))), data.labels, strict=True))


@pytest.fixture(scope="module")
def model():
    return lrcore.LogisticRegression().fit(TEXTS, LABELS)


@pytest.fixture
def scored(model, tmp_path):
    def scored(path, **options):
        model.score_file(path, tmp_path / "out.jsonl", **options)
        return list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines()))

    return scored


@pytest.mark.parametrize("n_above", [1, 2, 6, 19, 40, 600])
def test_rows_above_the_header_are_data(save, scored, n_above):
    lines = [f"{n % 2},{TEXTS[n % 6]} {'xyz'[n % 3] * (n % 7)}\n" for n in range(n_above + 6)]
    path = save("".join([*lines[:n_above], "label,text\n", *lines[n_above:]]), "a.csv")
    assert len(read(path)) == len(lines)
    assert sum(row["predicted"] is not None for row in scored(path)) == len(lines)


def test_a_folder_of_shards_gives_a_score_a_record(save, scored, tmp_path):
    for number in (2, 10):
        records = [{**record, "shard": number} for record in RECORDS]
        save(gzip.compress(json_lines(records).encode()), f"crawl/part-{number}.jsonl.gz")
    assert [row["shard"] for row in scored(tmp_path / "crawl", keep=["shard"])] == [2] * 6 + [
        10
    ] * 6
    assert rows_of(tmp_path / "crawl") == ROWS * 2


@pytest.mark.parametrize("partitions", [None, ["year"], ["year", "label"]])
def test_a_parquet_folder_has_its_partition_columns(save, scored, tmp_path, partitions):
    table = pa.Table.from_pylist([{**record, "year": 2024} for record in RECORDS])
    pq.write_to_dataset(table, tmp_path / "set", partition_cols=partitions)
    for name in ("_SUCCESS", "_metadata", ".part-0.parquet.crc"):
        save("x", f"set/{name}")
    assert sorted(rows_of(tmp_path / "set")) == sorted(ROWS)
    assert [row["year"] for row in scored(tmp_path / "set", keep=["year"])] == [2024] * 6


@pytest.mark.parametrize("name", ["a.json", "a.txt"])
@pytest.mark.parametrize("indent", [None, 2])
def test_an_array_of_records(save, name, indent):
    assert rows_of(save(json.dumps(RECORDS, indent=indent), name)) == ROWS


@pytest.mark.parametrize("indent", [None, 2])
def test_an_object_that_holds_the_rows_has_its_keys_named(save, indent):
    with pytest.raises(InputError, match=r'keys "text", "label".*orient=.records'):
        read(save(json.dumps({"text": TEXTS, "label": LABELS}, indent=indent), "a.json"))
    with pytest.raises(InputError, match='the array under "data"'):
        read(save(json.dumps({"version": 1, "data": RECORDS}, indent=indent), "a.json"))


@pytest.mark.parametrize("whole", [json_lines, json.dumps])
def test_json_that_is_cut_short_says_so(save, whole):
    content = whole([*RECORDS, {"text": "caf\u00e9"}]).replace("\\u00e9", "é").encode()
    cut = content.index("é".encode())
    for end in (cut - 1, cut + 1):
        with pytest.raises(InputError, match="cut short"):
            read(save(content[:end], "a.json"))


@pytest.mark.parametrize("piece", ["ab ", "é\n", '"\\', "😀 "])
@pytest.mark.parametrize("ensure_ascii", [False, True])
def test_the_keys_after_a_long_value_are_found(save, piece, ensure_ascii):
    rows = [(f"{'a' * row} {piece * 20_000}", str(row % 2)) for row in range(8)]
    records = [{"ids": [7] * 20_000, "doc": {"body": text}, "label": y} for text, y in rows]
    path = save(json.dumps(records, ensure_ascii=ensure_ascii), "a.json")
    assert rows_of(path, text="doc.body") == rows


@pytest.mark.parametrize(("copies", "place"), [(1, ""), (30, ":187")])
def test_a_key_that_changes_its_spelling_is_not_a_missing_value(save, copies, place):
    first, later = ([{**row, key: "red"} for row in RECORDS] for key in ("shop_id", "Shop ID"))
    path = save(json_lines(first * copies + RECORDS + later), "a.jsonl")
    cause = rf'a\.jsonl{place}: .*several ways, "shop_id", "Shop ID"'
    with pytest.raises(InputError, match=cause):
        read(path, text="text", category="shop_id")
    path = save(json_lines(first * copies + RECORDS), "b.jsonl")
    assert len(read(path, text="text", category="shop_id")) == 6 * copies + 6


def test_the_limit_is_on_a_record_and_not_on_its_array(save, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_SIZE", 200)
    for module in (source, jsonl):
        monkeypatch.setattr(module, "LINE_LIMIT", 1000)
    assert rows_of(save(json.dumps(RECORDS * 50), "a.json")) == ROWS * 50
    with pytest.raises(InputError, match=r"a\.json:1: this record is longer than the limit"):
        read(save(json.dumps([*RECORDS, {"text": "a" * 2000}]), "a.json"))


def test_a_workbook_with_a_title(tmp_path, scored, monkeypatch):
    pytest.importorskip("python_calamine")
    book = pytest.importorskip("openpyxl").Workbook()
    rows = [[text, int(label), datetime.date(2024, 5, 1)] for text, label in ROWS]
    for row in [["Reviews of May"], [], ["Text", "Label", "Day"], *rows, ['a "b",\nc', 1]]:
        book.active.append(row)
    book.save(path := tmp_path / "a.xlsx")
    assert rows_of(path) == [*ROWS, ('a "b",\nc', "1")]
    assert scored(path, keep=["Day"])[0]["Day"] == "2024-05-01"
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(UsageError, match=r"lrcore\[xlsx\]"):
        read(path)


@pytest.mark.parametrize("cell", ["#N/A", "#DIV/0!", "=A2&A3"])
def test_a_cell_with_an_error_or_no_stored_value_is_a_bad_row(tmp_path, scored, cell):
    pytest.importorskip("python_calamine")
    book = pytest.importorskip("openpyxl").Workbook()
    for row in [("text", "label", "note"), *((*row, cell) for row in ROWS), (None, 1)]:
        book.active.append(row)
    book.save(path := tmp_path / "a.xlsx")
    assert rows_of(path) == [*ROWS, ("", "1")]
    book.active["A4"] = book.active["A10"] = cell
    book.save(path)
    for use in (read, scored):
        with pytest.raises(InputError, match=r"a\.xlsx:4: .*an error such as #N/A, or a formula"):
            use(path)
    rows = scored(path, on_error="skip")
    assert [line for line, row in enumerate(rows, 2) if row["predicted"] is None] == [4, 9, 10]


@pytest.mark.parametrize("name", ["errors.xls", "errors.ods"])
def test_errors_in_other_workbooks_are_bad_rows(scored, name):
    """LibreOffice saved these. Rows 3 and 6 have errors for texts, and row 5 computes ""."""
    pytest.importorskip("python_calamine")
    path = Path(__file__).with_name(name)
    with pytest.raises(InputError, match=rf"{name}:3: .*an error such as #N/A"):
        read(path)
    rows = scored(path, on_error="skip")
    assert [line for line, row in enumerate(rows, 2) if row["predicted"] is None] == [3, 6]


def test_a_second_sheet_is_refused_if_it_may_hold_more_rows(tmp_path):
    pytest.importorskip("python_calamine")
    book = pytest.importorskip("openpyxl").Workbook()
    for row in [("text", "label"), *ROWS]:
        book.active.append(row)
    book.create_sheet("Totals").append(["label", "count"])
    book.save(path := tmp_path / "a.xlsx")
    with held_notes() as notes:
        assert rows_of(path) == ROWS
    assert (f'{path}: passed over 1 further sheet named "Totals"', False) in notes
    book.create_sheet("Notes", 0).append(["Exported today"])
    book.save(path)
    with pytest.raises(InputError, match='only the first visible sheet, "Notes", is read'):
        read(path)
    del book["Notes"]
    book.copy_worksheet(book.active).title = "June"
    book.save(path)
    with pytest.raises(InputError, match='the sheet "June" has the columns of the first'):
        read(path)


def test_a_line_above_the_header_that_may_be_a_row_is_refused(save, scored):
    rows = [f"{name},{text}\n" for name, text in zip("ajkmpq", TEXTS, strict=True)]
    with pytest.raises(InputError, match=r":1: .*a title or a row.*header on line 2"):
        scored(save("".join(sorted([*rows, "id,text\n"])), "a.csv"))
    assert len(scored(save("".join(["Exported,today\n\nid,text\n", *rows]), "a.csv"))) == 6


def test_nearly_empty_columns_are_no_candidates(save):
    lines = [f"{['ham', 'spam'][n % 2]},{TEXTS[n % 6]} number {n},,,\n" for n in range(100)]
    lines[7], lines[50] = "spam,stale bread,and more,,\n", "ham,nice soup,and more,yet more,\n"
    assert read(save("v1,v2,,,\n" + "".join(lines), "a.csv")).labels == ["ham", "spam"] * 50


def test_a_late_key_and_a_dotted_path_can_be_kept(save, scored):
    records = [{"doc": {"body": "nice soup"}, "metadata": {}} for _ in range(1000)]
    records[-1] |= {"late": 7, "metadata": {"url": "here"}}
    path = save(json_lines(records), "a.jsonl")
    rows = scored(path, text="doc.body", keep=["late", "metadata.url"])
    assert [(row["late"], row["metadata.url"]) for row in rows[-2:]] == [(None, None), (7, "here")]
    assert rows[0]["predicted"] == "1"
    with pytest.warns(DataWarning, match='no record has "never"'):
        scored(path, text="doc.body", keep=["never"])


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.parquet"])
def test_paths_with_list_positions(save, scored, name):
    def record(number, text, label):
        messages = [{"content": "hello " * 5000}] * (number % 3) + [{"content": text}]
        return {"messages": messages, "notes": [{"result": [{"value": {"choices": [label]}}]}]}

    def saved(records):
        path = save((json_lines if name == "a.jsonl" else json.dumps)(records), name)
        if name == "a.parquet":
            pq.write_table(pa.Table.from_pylist(records), path, row_group_size=4)
        return path

    records = [record(number, *row) for number, row in enumerate(ROWS)]
    path, text, label = saved(records), "messages.-1.content", "notes.0.result.0.value.choices"
    assert rows_of(path, text=text, label=f"{label}.0") == ROWS
    assert read(path, text=text, label=label).classes == ("0", "1")
    rows = scored(path, text=text, keep=["messages.2.content", label])
    assert [row["messages.2.content"] for row in rows] == [
        None,
        None,
        TEXTS[2],
        None,
        None,
        TEXTS[5],
    ]
    assert [(row[label], row["predicted"]) for row in rows] == [([y], y) for y in LABELS]
    with pytest.raises(InputError, match="lacks the text field"):
        scored(saved([*records, {**records[0], "messages": []}]), text=text)


@pytest.mark.parametrize("quoting", [csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC, csv.QUOTE_MINIMAL])
@pytest.mark.parametrize("header", [[], [("text", "label")]])
def test_single_quotes_are_named(tmp_path, quoting, header):
    rows = [*header, *((text, int(label)) for text, label in ROWS), ("nice, warm soup", 1)]
    with open(path := tmp_path / "a.csv", "w", newline="") as file:
        csv.writer(file, quotechar="'", quoting=quoting).writerows(rows)
    with pytest.raises(InputError, match="in single quotes; save the table with double quotes"):
        read(path)


def test_single_quotes_may_be_text(save):
    path = save("text,label\n'nice',1\n'stale',0\n", "a.csv")
    assert rows_of(path, format="quoted") == [("'nice'", "1"), ("'stale'", "0")]
    assert len(read(save("text,label\n'nice',1\nit's stale,0\n", "a.csv"))) == 2


def test_a_binary_parquet_column_can_be_kept(model, tmp_path):
    pq.write_table(pa.table({"text": TEXTS, "blob": [b"\xff\0"] * 6}), tmp_path / "a.parquet")
    model.score_file(tmp_path / "a.parquet", tmp_path / "b.parquet", keep=["blob"])
    assert pq.read_table(tmp_path / "b.parquet")["blob"].to_pylist() == [b"\xff\0"] * 6


@pytest.mark.parametrize("above", ["", "Here is your file:\n\n"])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "label,text\n" + "".join(LINES)),
        ("a.jsonl", json_lines(RECORDS)),
        ("a.json", json.dumps(RECORDS, indent=1) + "\n"),
        ("a.txt", "+1 good\n-1 bad\n" * 10),
    ],
    ids=range(4),
)
def test_a_code_fence_is_no_data(save, name, content, above):
    fenced = f"{above}```{name[2:]}\n{content}```\n"
    with pytest.raises(InputError) as caught:
        read(save(fenced, name))
    # A table may have titles above it, so there the fault is the closing fence.
    assert caught.value.line == (fenced.count("\n") if name == "a.csv" else 1)


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ("```txt\n+1 good\n-1 bad\n```\n", 4),
        ("```\n" + "pos good\nneg bad\n" * 20 + "```\n", 1),
        ("pos good\nneg bad\n-----\n" * 3, 3),
    ],
    ids=range(3),
)
def test_a_line_of_marks_is_no_class(save, content, line):
    with pytest.raises(InputError, match="only marks") as caught:
        read(save(content, "a.txt"))
    assert caught.value.line == line


def test_classes_may_all_be_marks(save):
    assert read(save("* bad\n** fair\n*** good\n" * 3, "a.txt")).classes == ("*", "**", "***")


def test_an_infinite_number_in_json_is_refused_as_in_csv(save):
    rows = [{"text": "a", "n": n, "label": i % 2} for i, n in enumerate([1, 2, float("inf"), 4])]
    with pytest.raises(InputError, match="not a number") as caught:
        read(save(json_lines(rows), "a.jsonl"), number="n")
    assert caught.value.line == 3


def test_rows_of_only_commas_get_no_prediction(save, scored):
    rows = scored(save("id,text\n1,nice soup\n2,\n,\n,\n", "a.csv"))
    assert [row["predicted"] is None for row in rows] == [False, False, True, True]


def test_blank_lines_of_json_get_no_prediction(save, scored):
    rows = scored(save('{"text": "nice"}\n \n{"text": ""}\n\n', "a.jsonl"))
    assert [row["predicted"] is None for row in rows] == [False, True, False, True]


def test_the_limit_of_the_csv_module_is_left_alone(save):
    limit = csv.field_size_limit()
    assert len(read(save(f'text,label\n"{"a " * limit}",1\nb,0\nc,1,\n', "a.csv"))) == 3
    assert csv.field_size_limit() == limit


def test_pandas_rows_in_another_order_are_refused():
    frame, model = pd.DataFrame(RECORDS * 2), lrcore.LogisticRegression()
    turned, odd, even = frame[::-1], frame[1::2], frame[::2]
    model.fit(turned.text, turned.label)
    for wrong in (
        lambda: model.fit(turned.text, frame.label),
        lambda: model.fit(odd.text, even.label),
        lambda: model.fit(turned.text, turned.label, weight=frame.label + 1),
        lambda: model.fit(turned.text, turned.label, group=frame.text),
        lambda: model.fit(frame.text, frame.label, valid=(turned.text, frame.label)),
        lambda: model.test(turned.text, frame.label),
    ):
        with pytest.raises(InputError, match=r"different indexes.*\.loc\[X\.index\]"):
            wrong()
    assert model.score(odd.text, pd.Series(odd.label.tolist())) == 1


@pytest.mark.parametrize("row", [0, 1, 700])
def test_an_arrow_text_that_is_not_utf8_names_its_row(model, row):
    texts = [b"caf\xe9" if number == row else b"nice" for number in range(1000)]
    column = pa.chunked_array([pa.array(part).view(pa.string()) for part in (texts[:9], texts[9:])])
    for use in (model.predict, lambda X: lrcore.LogisticRegression().fit(X, [0, 1] * 500)):
        with pytest.raises(InputError, match=f"row {row}: .*UTF-8"):
            use(column)
