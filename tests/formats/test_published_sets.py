"""Data sets in the layouts that their publishers use: each is read rightly, or is refused."""

import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lrcore
from lrcore import InputError, read
from lrcore.data.reading import Reading

TEXTS = ["nice soup", "stale bread", "kind staff", "slow service", "nice staff", "stale soup"]
LABELS = ["pos", "neg"] * 3
RECORDS = [{"text": text, "label": label} for text, label in zip(TEXTS, LABELS, strict=True)]
CLASS_LABEL = {"names": ["neg", "pos"], "_type": "ClassLabel"}


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.fixture(scope="module")
def model():
    return lrcore.LogisticRegression().fit(TEXTS, LABELS)


@pytest.fixture
def hub_file(save):
    def hub_file(labels, name="a.parquet", feature=CLASS_LABEL):
        features = {"text": {"dtype": "string", "_type": "Value"}, "label": feature}
        metadata = {"huggingface": json.dumps({"info": {"features": features}})}
        table = pa.table({"text": TEXTS, "label": labels}, metadata=metadata)
        pq.write_table(table, path := save("", name))
        return path

    return hub_file


def test_hugging_face_classes_have_their_names(hub_file, model, tmp_path):
    path = hub_file([1, 0] * 3)
    assert read(path).labels == LABELS
    assert list(map(json.loads, Reading(path).records().rows)) == RECORDS
    model.filter(path, tmp_path / "kept")
    assert pq.read_table(tmp_path / "kept/a.parquet")["label"].to_pylist() == [1] * 3


@pytest.mark.parametrize(
    "feature",
    [[CLASS_LABEL], *({"feature": CLASS_LABEL, "_type": k} for k in ("List", "Sequence"))],
)
def test_lists_of_hugging_face_classes(hub_file, feature):
    data = read(hub_file([[1], [0], [0, 1], [], [1], [0]], feature=feature))
    assert list(map(list, data.labels[:4])) == [["pos"], ["neg"], ["neg", "pos"], []]


@pytest.mark.parametrize(("labels", "line"), [([1, 0, 1, -1, 1, 0], 4), ([-1] * 6, 1)])
def test_minus_one_is_no_class_in_hugging_face(hub_file, labels, line):
    with pytest.raises(InputError, match=f":{line}: .*no label"):
        read(hub_file(labels))


def test_minus_one_is_a_class_elsewhere(hub_file):
    path = hub_file([1, -1] * 3, feature={"dtype": "int64", "_type": "Value"})
    assert read(path).labels == ["1", "-1"] * 3


@pytest.mark.parametrize(
    "layout", ["data/{}-00000-of-00001.parquet", "{}/part-0.parquet", "imdb_{}.parquet"]
)
def test_splits_are_not_pooled(hub_file, model, tmp_path, layout):
    paths = [hub_file([1, 0] * 3, f"set/{layout.format(split)}") for split in ("train", "test")]
    for source in ("set", "set/**/*.parquet"):
        with pytest.raises(InputError, match='the splits "test", "train"'):
            read(tmp_path / source)
    assert len(read(*paths)) == model.score_file(tmp_path / "set", tmp_path / "p.tsv").rows == 12


def test_splits_are_no_classes(save, tmp_path):
    for split in ("train", "test"):
        for number, record in enumerate(RECORDS):
            save(record["text"], f"set/{split}/{record['label']}/{number}.txt")
    with pytest.raises(InputError, match='the splits "test", "train"'):
        read(tmp_path / "set")
    assert sorted(read(tmp_path / "set/train").labels) == sorted(LABELS)
    assert len(read(tmp_path / "set", classes=["train", "test"])) == 12


@pytest.mark.parametrize("text", [None, "text"])
@pytest.mark.parametrize("others", ["attributes", "tags"])
@pytest.mark.parametrize("facts", [{"source": "web", "attributes": {"en": 1}}, {"url": "a.org/b"}])
def test_shards_with_no_text_are_bad_rows(save, model, tmp_path, text, others, facts):
    ids = [{"id": f"nice {number}", **facts} for number in range(6)]
    save(
        json_lines(own | record for own, record in zip(ids, RECORDS, strict=True)),
        "c/documents/a.jsonl",
    )
    save(json_lines(ids), f"c/{others}/a.jsonl")
    corpus, out = tmp_path / "c", tmp_path / "out"
    for use in (model.filter, model.score_file):
        with pytest.raises(InputError, match=rf"{others}/a\.jsonl:1: this record lacks the text"):
            use(corpus, out / use.__name__ if use == model.filter else tmp_path / "p", text=text)
    assert model.filter(corpus, out / "skipped", text=text, on_error="skip") == (12, 3, 6)
    assert model.score_file(corpus, tmp_path / "p", text=text, on_error="skip").skipped == 6
    with pytest.raises(InputError, match="column"):
        model.filter(corpus / others, out / "alone", text=text)


def test_a_text_of_one_word_needs_no_usual_name(save, model, tmp_path):
    path = save("id,word\na1,nice\na2,stale\n", "a.csv")
    model.score_file(path, tmp_path / "p.jsonl")
    assert [json.loads(line)["predicted"] for line in (tmp_path / "p.jsonl").open()] == LABELS[:2]


@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("_delta_log/00000000000000000000.json", "Delta"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
    ],
)
def test_a_table_with_a_log_is_refused(save, hub_file, model, tmp_path, log, kind):
    hub_file([1, 0] * 3, "table/part-0.parquet")
    save("{}", f"table/{log}")
    for use in (read, model.score_file, lambda path: model.filter(path, tmp_path / "kept")):
        with pytest.raises(InputError, match=f"{kind} table"):
            use(tmp_path / "table")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.warc.gz", gzip.compress(b"WARC/1.0\r\nWARC-Type: warcinfo\r\n"), "WET or WARC"),
        ("a.yaml", "- text: nice soup\n  label: pos\n", "YAML is not a format that lrcore reads"),
        ("a.yml.gz", gzip.compress(b"text: nice\n"), "YAML"),
        ("a.txt", "__label__food,warm soup\n__label__staff,kind man\n", "--format csv"),
        ("a.txt", "__label__food; warm soup\n__label__staff; kind man\n", "--format csv"),
        ("a.csv", bytes(5000), "NUL bytes"),
    ],
    ids=range(6),
)
def test_what_is_not_read_is_named(save, model, tmp_path, name, content, cause):
    path = save(content, f"in/{name}")
    for use in (read, model.score_file, lambda path: model.filter(path, tmp_path / "kept")):
        with pytest.raises(InputError, match=cause):
            use(path)


def test_labels_that_a_comma_ends(save):
    path = save("".join(f"__label__{r['label']},{r['text']}\n" for r in RECORDS * 2))
    assert read(path, format="csv").texts(range(6)) == TEXTS
    assert read(save("__label__a , nice\n__label__b , stale\n")).labels == ["a", "b"]


@pytest.mark.parametrize("zeros", ["\0", "\0" * 9000, "nice" + "\0" * 512], ids=len)
@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("a.txt", ["pos nice\0soup", "neg stale"]),
        ("a.csv", ["label,text", "pos,nice\0soup", "neg,stale"]),
        ("a.jsonl", json_lines(RECORDS).splitlines()),
        ("a.json", ["[", *(f"{line}," for line in json_lines(RECORDS).splitlines()), "]"]),
    ],
)
def test_a_line_of_zeros_is_a_bad_row(save, model, tmp_path, name, lines, zeros):
    path = save("\n".join([*lines[:-1], zeros, lines[-1]]), name)
    with pytest.raises(InputError, match=f":{len(lines)}: this line has NUL bytes"):
        read(path)
    assert model.score_file(path, tmp_path / "p.tsv", labelled=True, on_error="skip").skipped == 1


@pytest.mark.parametrize("format", [None, "svmlight"])
def test_svmlight_under_a_line_of_sizes(save, tmp_path, format):
    path = save("4 3 2\n0,1 0:1 2:0.5\n1 1:1\n0 0:2\n 2:1\n")
    data = read(path, format=format, multi_label=True)
    assert list(map(list, data.labels)) == [["0", "1"], ["1"], ["0"], []]
    lrcore.LogisticRegression().fit(data).score_file(path, tmp_path / "p.tsv", format=format)
    rows = (tmp_path / "p.tsv").read_text().splitlines()
    assert [row.startswith("NA") for row in rows] == [True, False, False, False, False]
