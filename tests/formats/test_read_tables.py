import csv
import io
import json
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from lrcore.core.errors import InputError, UsageError
from lrcore.data.reading import Reading, read
from lrcore.formats import source

TEXTS = [
    "a good, fine film",
    'a "bad" one; dull',
    "great fun\nall round",
    "weak plot",
    "café is nice",
    "not for me",
]
LABELS = ["pos", "neg"] * 3
ROWS = list(zip(TEXTS, LABELS, strict=True))


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


CLEAN = table([("text", "label"), *ROWS])
NUMBERED = [(number, text, label) for number, (text, label) in enumerate(ROWS)]


@pytest.fixture
def save(tmp_path):
    def save(content, name="data.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def rows_of(path, **options):
    data = read(path, **options)
    return list(zip(data.texts(range(len(data))), data.labels, strict=True))


def failure(path, **options):
    with pytest.raises(InputError) as caught:
        read(path, **options)
    return caught.value


SAVED = {
    "commas": CLEAN,
    "semicolons": table([("text", "label"), *ROWS], delimiter=";"),
    "tabs": table([("text", "label"), *ROWS], delimiter="\t"),
    "all quoted, crlf, bom": "\ufeff"
    + table([("text", "label"), *ROWS], quoting=csv.QUOTE_ALL, lineterminator="\r\n"),
    "cr": "".join(table([row])[:-1] + "\r" for row in [("text", "label"), *ROWS]),
    "header case and spaces": table([(" Review Text ", "SENTIMENT "), *ROWS]),
    "unknown header": table([("Kommentar", "Note"), *ROWS]),
    "no header": table(ROWS),
    "no header, label first": table([(label, text) for text, label in ROWS]),
    "no header, ids": table(NUMBERED),
    "titles": "Review\nExported,2024-05-01\n,\n" + CLEAN,
    "separator line": "sep=;\n" + table([("text", "label"), *ROWS], delimiter=";"),
    "empty rows": table([("text", "label"), (), ("", ""), *ROWS, ("", ""), ()]),
    "index column": table([("", "text", "label"), *NUMBERED]),
    "short and long rows": table([("text", "label", "note"), *ROWS[:5], (*ROWS[5], "x", "", "")]),
    "header again": table([("text", "label"), *ROWS[:3], ("text", "label"), *ROWS[3:]]),
    "space before quotes": "label, text\n"
    + "".join(f"{label}, " + table([[text]], quoting=csv.QUOTE_ALL) for text, label in ROWS),
}


@pytest.mark.parametrize("name", ["data.csv", "data.TSV", "data.txt"])
@pytest.mark.parametrize("way", SAVED)
def test_tables_as_people_save_them(save, way, name):
    if name == "data.txt" and way in ("short and long rows",):
        assert rows_of(save(SAVED[way], name), text="text") == ROWS
    else:
        assert rows_of(save(SAVED[way], name)) == ROWS


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], phases=[Phase.generate])
@given(
    st.lists(st.text('a,;\t"\n\r é\0', max_size=12), min_size=1, max_size=30),
    st.sampled_from(",;\t"),
    st.booleans(),
)
def test_any_text_survives_across_blocks(save, monkeypatch, texts, delimiter, ragged):
    monkeypatch.setattr(source, "BLOCK_SIZE", 64)
    rows = [(text.replace("\0", "b"), "x") for text in texts]
    rows.insert(len(rows) // 2, ("a", "x"))  # a file of nothing but blank texts is refused
    written = [("text", "label"), *rows[:-1], (*rows[-1], "") if ragged else rows[-1]]
    path = save(table(written, delimiter=delimiter, lineterminator="\r\n"))
    # Such a cell may also be two rows of unquoted text, which is refused until the user says.
    may_be_rows = delimiter == "\t" and any(re.search(r"\t.*\n", text) for text in texts)
    assert rows_of(path, format="quoted" if may_be_rows else None) == rows


def test_very_long_fields(save):
    rows = [("long,\n" * 400_000, "pos"), ("short", "neg")]
    assert rows_of(save(table([("text", "label"), *rows]))) == rows
    assert rows_of(save(table([("text", "label"), *rows, ("",) * 3]))) == rows


def test_loose_quotes_in_tab_separated_text_are_text(save):
    rows = [('"Great" film', "pos"), ('"never closed', "neg"), ('a 5" disk"', "pos")]
    lines = "".join(f"{text}\t{label}\n" for text, label in rows)
    assert rows_of(save("text\tlabel\n" + lines, "a.tsv")) == rows


def test_a_lone_carriage_return_does_not_split_a_row(save):
    assert rows_of(save("label,text\npos,a\rb\nneg,c\n")) == [("a\rb", "pos"), ("c", "neg")]


def test_a_label_that_is_also_a_column_name_makes_no_header(save):
    rows = [("what is it", "question"), ("it is so", "comment"), ("why not", "question")] * 2
    rows = [(f"{text} {n}", label) for n, (text, label) in enumerate(rows)]
    assert rows_of(save(table(rows))) == rows


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b"one, two,pos\n", "3 cells"),
        (b"alone\n", "1 of the table's 2"),
        (b"no label,\n", "no label"),
        (b'"open,pos\nfine,neg\n', "quote"),
        (b'"open,pos\n"fine",neg\n', "quote"),
        (b"caf\xe9,pos\n", "--encoding"),
    ],
)
@pytest.mark.parametrize("repeats", [1, 12_000])
def test_errors_name_the_true_line(save, bad, cause, repeats):
    good = "Title\ntext,label\n" + table(ROWS) * repeats
    error = failure(save(good.encode() + bad))
    assert error.line == good.count("\n") + 1
    assert cause in str(error)


def test_columns_that_are_not_obvious_are_listed(save):
    path = save(table([("before", "after", "k"), *((text, text, label) for text, label in ROWS)]))
    assert '--text; the columns are "before", "after", "k"' in str(failure(path))
    assert 'no column "nope"' in str(failure(path, text="nope"))
    assert rows_of(path, text=" After") == rows_of(path, text=2, label="3") == ROWS


def test_row_weights(save):
    path = save("text,label,w\na b,pos,2\n\nc d,neg,0.5\n")
    assert read(path, weight="w").row_weights.tolist() == [2, 0.5]
    for bad in ("-1", "nan", '"1,5"', ""):
        assert failure(save(f"text,label,w\na b,pos,{bad}\n"), weight="w").line == 2
    with pytest.raises(UsageError, match="not as a table"):
        read(save("+1 a\n", "a.txt"), weight="w", format="text")


@pytest.mark.parametrize("name", ["a.jsonl", "a.txt"])
@pytest.mark.parametrize("gap", ["", "\n"])
def test_json_lines(save, name, gap):
    lines = [json.dumps({"id": n, "Body": t, "label": y, "x": [{}]}) for n, t, y in NUMBERED]
    assert rows_of(save((gap + "\n").join(lines), name)) == ROWS


def test_json_values_of_any_plain_type(save):
    lines = '{"text": "a b", "label": 1}\n{"text": null, "label": 0}\n{"text": "", "label": "1"}\n'
    lines += '{"text": "\\ud800", "label": 0.0}\n{"text": 5, "label": 0}\n'
    expected = [("a b", "1"), ("", "0"), ("", "1"), ("?", "0"), ("5", "0")]
    assert rows_of(save(lines, "a.jsonl")) == expected
    with pytest.raises(InputError, match=r"a\.jsonl:6: this record lacks the text field"):
        read(save(lines + '{"label": 1}\n', "a.jsonl"))


@pytest.mark.parametrize("key", ["text", "label", "kind"])
def test_a_key_in_two_spellings_is_refused(save, key):
    records = [{"text": text, "label": label, "kind": "a"} for text, label in ROWS]
    records[2][key.title()] = records[2].pop(key)
    path = save("\n".join(map(json.dumps, records)), "a.jsonl")
    assert f'"{key.title()}"' in str(failure(path, category="kind"))


@pytest.mark.parametrize(
    "bad",
    ['{"text": "a"', "null", '{"text": ["a"], "label": 1}', "[" * 100_000, '{"a": 1} {"a": 2}'],
)
def test_bad_json_names_its_line(save, bad):
    assert failure(save('{"text": "a b", "label": 1}\n' * 3 + bad, "a.jsonl")).line == 4


def test_parquet(save, tmp_path):
    path = tmp_path / "a.parquet"
    columns = {"id": [[1]] * 6, "review": TEXTS, "class": pa.array(LABELS).dictionary_encode()}
    pq.write_table(pa.table(columns), path, row_group_size=4)
    assert rows_of(path) == ROWS
    own = Reading(path).records()
    assert rows_of(save(b"".join(own.rows), "fold" + own.suffix)) == ROWS
    pq.write_table(
        pa.table({"text": TEXTS, "label": [1, 0, 1, 0, None, 0]}), path, row_group_size=2
    )
    assert failure(path).line == 5
    assert "as Parquet" in str(failure(save(path.read_bytes()[:-20], "cut.parquet")))


def test_input_rows_are_the_tables_own_records(save):
    own = Reading(save("Title\n" + CLEAN + ",\n")).records()
    assert (own.header + b"".join(own.rows), len(own.rows), own.suffix) == (
        CLEAN.encode(),
        6,
        ".csv",
    )


@pytest.mark.parametrize("text", ['a "fine" film', "two\nlines"])
def test_labels_and_tabs_that_a_spreadsheet_quoted(save, text):
    rows = [("good film", "pos"), (text, "neg"), ("dull one", "neg"), ("great fun", "pos")] * 3
    assert rows_of(save(table([row[::-1] for row in rows], delimiter="\t"), "a.txt")) == rows


def test_a_column_of_fractions_is_no_obvious_label(save):
    rows = [("text", "w"), *((text, 1.5 + row % 2) for row, text in enumerate(TEXTS))]
    assert "--label" in str(failure(save(table(rows))))
