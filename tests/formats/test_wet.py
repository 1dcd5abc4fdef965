"""Common Crawl's WET files."""

import gzip
import json
from pathlib import Path

import pytest

import lrcore
from lrcore.storage.output import open_output

pytest.importorskip("fastwarc")
pytestmark = pytest.mark.usefixtures("in_empty_folder")

TEXTS = [
    'a "fine"\tfilm\nof two lines, é',
    "",
    "dull\r\n\r\nWARC/1.0\r\n",
    "fine " * 300_000,
    "dull",
]
ROWS = [
    {
        "id": f"<urn:{n}>",
        "url": f"http://a.test/{n}",
        "date": f"2024-05-1{n}T01:58:10Z",
        "text": text,
    }
    for n, text in enumerate(TEXTS)
]


def record(kind, body, **headers):
    lines = [f"WARC-{name.replace('_', '-')}: {value}" for name, value in headers.items()]
    head = ["WARC/1.0", f"WARC-Type: {kind}", *lines, f"Content-Length: {len(body)}", "", ""]
    return "\r\n".join(head).encode() + body + b"\r\n\r\n"


RECORDS = [record("warcinfo", b"isPartOf: a test\r\n")] + [
    record("conversion", text.encode(), Record_ID=name, Target_URI=url, Date=date)
    for name, url, date, text in map(dict.values, ROWS)
]


@pytest.fixture(scope="module")
def model():
    return lrcore.LogisticRegression().fit(["fine film", "dull film"] * 5, [1, 0] * 5)


def rows_of(path):
    data = Path(path).read_bytes()
    return [*map(json.loads, (gzip.decompress(data) if path.endswith("gz") else data).splitlines())]


@pytest.mark.parametrize(
    ("name", "output", "options"),
    [
        ("a.warc.wet.gz", "a.jsonl.gz", {}),
        ("a.b.WET", "a.b.jsonl", {}),
        ("pages", "pages.jsonl", {"format": "wet"}),
    ],
)
def test_each_page_is_a_row(model, save, name, output, options):
    save(b"".join(map(gzip.compress, RECORDS) if name.endswith("gz") else RECORDS), name)
    assert lrcore.curate(name, "kept", models={"p": model}, **options) == (5, 5, 0)
    scores = model.predict_proba(TEXTS)[:, 1]
    assert rows_of(f"kept/{output}") == [
        row | {"p": p} for row, p in zip(ROWS, scores, strict=True)
    ]
    lrcore.curate(name, "late", where=["date>2024-05-13", "url!=http://a.test/3"], **options)
    assert rows_of(f"late/{output}") == ROWS[4:]


def test_predict_reads_it_in_any_compression(model):
    Path("crawl").mkdir()
    with open_output("crawl/a.wet.zst") as file:
        file.write(b"".join(RECORDS))
    model.score_file("crawl", "scores.jsonl", keep=["url"])
    found = [(row["url"], row["probability"]) for row in rows_of("scores.jsonl")]
    assert found == [(row["url"], model.hypothesis(row["text"])) for row in ROWS]


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
@pytest.mark.parametrize("size", [5, 40, -30, -16, -6])
def test_a_cut_file_gives_the_pages_before_the_cut(model, save, compress, size):
    name = "a.wet" if compress is bytes else "a.wet.gz"
    save(b"".join(map(compress, RECORDS[:4])) + compress(RECORDS[5])[:size], name)
    whole = 4 if compress is not bytes and size == -6 else 3  # only gzip's own ending is cut there
    with pytest.raises(lrcore.InputError, match=f"{name}:{whole + 1}: .*get a whole copy"):
        model.filter(name, "kept")
    with pytest.warns(lrcore.DataWarning, match="skipped the rest"):
        result = model.filter(name, "kept", min_probability=0, on_error="skip")
    assert result == (whole + 1, whole, 1)


def test_a_page_that_is_not_utf_8_is_a_bad_row(model, save):
    save(b"".join([*RECORDS[:2], record("conversion", b"caf\xe9"), RECORDS[5]]), "a.wet")
    with pytest.raises(lrcore.InputError, match=r"a\.wet:2: .*UTF-8"):
        model.filter("a.wet", "kept")
    assert model.filter("a.wet", "kept", min_probability=0, on_error="skip") == (3, 2, 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (RECORDS[0] + record("response", b"<html>"), "give its WET file"),
        (b"plain words\n", "cannot read this file as WET"),
        (RECORDS[1].replace(b"\r\n", b"\n"), "cannot read this file as WET"),
        (RECORDS[5].replace(b"Length: 4", b"Length: 400000000"), "limit of 256 MiB"),
    ],
    ids=range(4),
)
def test_other_files_are_refused(model, save, content, message):
    with pytest.raises(lrcore.InputError, match=message):
        model.score_file(save(content, "a.wet"), "scores.tsv")


def test_a_file_of_no_pages(model, save):
    assert model.filter(save(RECORDS[0], "a.wet"), "kept") == (0, 0, 0)
    assert rows_of("kept/a.jsonl") == []


def test_two_inputs_cannot_share_an_output(model, save):
    sources = [save(RECORDS[1], "a.wet"), save('{"text": "fine"}\n', "a.jsonl")]
    with pytest.raises(lrcore.UsageError, match="name of its own"):
        model.filter(sources, "kept")


def test_a_file_from_common_crawl(corpora):
    source, language = corpora / "wet/whirlwind.warc.wet.gz", corpora / "fasttext/lid.176.ftz"
    lrcore.curate(source, "kept", models={"lang": language})
    [row] = rows_of("kept/whirlwind.jsonl.gz")
    assert (row["url"], len(row["text"].encode())) == (
        "https://an.wikipedia.org/wiki/Escopete",
        4456,
    )
    assert row["lang"] in ("an", "es")
