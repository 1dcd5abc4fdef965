"""Quotes that a writer did not mean never swallow rows, and those that it meant are read."""

import csv
import io
import random

import pytest

from lrcore import InputError
from lrcore.formats import delimited, source
from lrcore.formats.base import Request
from lrcore.formats.choose import Inputs, detect_labelled


def batches(path, format=None, **options):
    inputs = Inputs([str(path)], [], [], format, None)
    for _, reader in inputs.readers(Request(labelled=False, **options), detect_labelled):
        yield from (job() for job in reader.jobs)


def texts_of(path, format=None, **options):
    texts = []
    for batch in batches(path, format, **options):
        batch.raise_first_fault()
        texts += batch.cells.texts[0].to_texts()
    return texts


def bare_table(texts, columns, delimiter):
    """The labels are sorted, so that the first rows do not show them all."""
    rows = [
        {"text": text, "label": "neg" if row < 350 else "pos", "title": f"about {row} things"}
        for row, text in enumerate(texts)
    ]
    lines = [columns, *([row[name] for name in columns] for row in rows)]
    return "".join(delimiter.join(line) + "\n" for line in lines)


@pytest.fixture(params=[300, 1 << 20], ids=["small blocks", "one block"])
def _blocks(request, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_SIZE", request.param)


@pytest.mark.usefixtures("_blocks")
@pytest.mark.parametrize("distance", [1, 3, 700])
@pytest.mark.parametrize("first", [0, 400])
@pytest.mark.parametrize(
    ("delimiter", "columns"),
    [
        ("\t", ["text", "label"]),
        ("\t", ["label", "text", "title"]),
        ("\t", ["title", "text"]),
        ("\t", ["text"]),
        (",", ["label", "text"]),
    ],
    ids=str,
)
def test_two_stray_quotes_are_an_error_with_both_lines(save, delimiter, columns, first, distance):
    texts, last = [f"a fine day {row}" for row in range(1200)], first + distance
    texts[first], texts[last] = '"good start', 'it is 12"'
    path = save(bare_table(texts, columns, delimiter), "a.tsv")
    both_lines = f"line {first + 2} and one on line {last + 2} .*--format quoted.*--format unquoted"
    for format in (None, "csv"):
        with pytest.raises(InputError, match=both_lines):
            texts_of(path, format, skip_faults=True)
    assert texts_of(path, "unquoted") == texts
    assert len(texts_of(path, "quoted")) == len(texts) - distance


def test_two_stray_quotes_on_one_line_do_not_shift_its_cells(save):
    path = save("title\ttext\tnote\n" + "a\tb c\td\n" * 9 + '"Big\t12"\tnone\n', "a.tsv")
    with pytest.raises(InputError, match=r"a\.tsv:11: .*several cells"):
        texts_of(path)
    assert texts_of(path, "unquoted")[-1] == '12"'


@pytest.mark.parametrize("seed", range(60))
def test_what_a_program_quoted_is_simply_read(save, seed):
    rng = random.Random(seed)
    special = [
        "two\nlines",
        'a "b"',
        "a\tb",
        "f():\n\tg()\n\th()",
        "Hi, you\n\nThanks, Bob",
        "\n" * 60,
    ]
    special.append("the sun, the rain,\nall day,\nand night\n" * 30)
    texts = [f"a fine day {row}" for row in range(rng.choice([4, 500]))]
    for row in rng.sample(range(len(texts)), rng.choice([1, 3])):
        texts[row] = f"so {rng.choice(special)} on"
    columns = ["text", *rng.sample(["label", "id", "title"], rng.randint(1, 3))]
    rng.shuffle(columns)
    content = io.StringIO()
    writer = csv.DictWriter(content, columns, extrasaction="ignore", delimiter="\t,"[seed % 2])
    writer.writeheader()
    for row, text in enumerate(texts):
        writer.writerow({"text": text, "label": "ny"[row % 2], "id": row, "title": f"no. {row} b"})
    assert texts_of(save(content.getvalue(), "a.tsv")) == texts


@pytest.mark.parametrize("later", ["b,pos\n", 'b ""c"",pos\n'])
def test_a_quote_that_is_open_at_the_limit(save, monkeypatch, later):
    monkeypatch.setattr(source, "BLOCK_SIZE", 100)
    monkeypatch.setattr(delimited, "LINE_LIMIT", 1000)
    path = save("text,label\n" + "a,neg\n" * 50 + '"open,pos\n' + later * 500, "a.csv")
    with pytest.raises(InputError, match=r"a\.csv:52: .*still open after 256 MiB"):
        texts_of(path)
    found = list(batches(path))
    assert [line for batch in found for line in batch.lines] == list(range(2, 553))
    assert sum(len(batch.faults) for batch in found) == 1
    assert max(len(batch.records.data) for batch in found) < 300
