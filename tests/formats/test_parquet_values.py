"""What passes through from a Parquet file is unchanged, and is only what was asked for."""

from datetime import datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lrcore

TEXTS = ["good one", "bad SECRET", "good two", "bad SECRET too"]
FAR = [datetime(9999, 12, 31, 23, 59, 59, 999999), None, datetime(1, 1, 1), datetime(2024, 5, 1)]

pytestmark = pytest.mark.usefixtures("in_empty_folder")


@pytest.fixture(scope="module")
def model():
    return lrcore.LogisticRegression().fit(["good", "bad"] * 5, ["pos", "neg"] * 5)


def write(column, metadata=None, **options):
    table = pa.table({"text": TEXTS, "x": column}, metadata=metadata)
    try:
        pq.write_table(table, "a.parquet", compression="none", **options)
    except pa.ArrowNotImplementedError as error:
        pytest.skip(f"this pyarrow cannot write the input: {error}")


NESTINGS = {
    "plain": lambda array: array,
    "list": lambda array: pa.ListArray.from_arrays(range(5), array),
    "large list": lambda array: pa.LargeListArray.from_arrays(range(5), array),
    "fixed list": lambda array: pa.FixedSizeListArray.from_arrays(array, 1),
    "map": lambda array: pa.MapArray.from_arrays(range(5), pa.array("abcd"), array),
    "struct": lambda array: pa.StructArray.from_arrays(
        [pa.array(range(4)), pa.ListArray.from_arrays(range(5), array)],
        ["n", "inner"],
        mask=pa.array([False, False, True, False]),
    ),
}
each_nesting = pytest.mark.parametrize("nested", NESTINGS.values(), ids=NESTINGS)


@each_nesting
@pytest.mark.parametrize("row_group_size", [2, 4])
def test_a_dictionary_holds_only_the_kept_values(model, nested, row_group_size):
    column = nested(pa.array(TEXTS).dictionary_encode())
    write(column, row_group_size=row_group_size)
    model.filter("a.parquet", "kept")
    assert b"SECRET" not in Path("kept/a.parquet").read_bytes()
    kept = pq.ParquetFile("kept/a.parquet")
    assert kept.schema_arrow == pq.read_schema("a.parquet")
    groups = map(kept.read_row_group, range(kept.num_row_groups))
    assert [x for group in groups for x in group["x"].to_pylist()] == column.to_pylist()[::2]


def test_ordered_categories_keep_their_order(model):
    write(pa.DictionaryArray.from_arrays([2, 1, 0, None], ["low", "mid", "high"], ordered=True))
    model.filter("a.parquet", "kept", rejected="others")
    [kept], [others] = (pq.read_table(f"{out}/a.parquet")["x"].chunks for out in ("kept", "others"))
    assert (kept.dictionary.to_pylist(), kept.type.ordered) == (["low", "high"], True)
    assert (others.dictionary.to_pylist(), others.to_pylist()) == (["mid"], ["mid", None])


def test_the_dictionaries_of_two_row_groups_are_not_joined(model):
    schema = pa.schema({"text": pa.dictionary(pa.int8(), pa.string())})
    texts = [f"{TEXTS[row % 2]} {row}" for row in range(200)]
    with pq.ParquetWriter("a.parquet", schema) as writer:
        for part in (texts[:100], texts[100:]):
            writer.write_table(pa.table({"text": part}, schema))
    model.filter("a.parquet", "kept", min_probability=0)
    kept = pq.ParquetFile("kept/a.parquet")
    assert [text for n in (0, 1) for text in kept.read_row_group(n)["text"].to_pylist()] == texts


@each_nesting
@pytest.mark.parametrize(
    ("times", "unit"), [(FAR, "us"), ([1_700_000_000_123_456_789, None, -1, 5], "ns")]
)
def test_int96_times_are_unchanged(model, nested, times, unit):
    column = nested(pa.array(times, pa.timestamp(unit)))
    write(column, use_deprecated_int96_timestamps=True, store_schema=False)
    model.filter("a.parquet", "kept", min_probability=0, score_field="p")
    model.score_file("a.parquet", "out.parquet", keep=["x"])
    for path in ("kept/a.parquet", "out.parquet"):
        found = pq.read_table(path, coerce_int96_timestamp_unit=unit)["x"]
        assert found.to_pylist() == column.to_pylist()
    assert "INT96" in [leaf.physical_type for leaf in pq.read_metadata("kept/a.parquet").schema]


def test_an_int96_time_as_text(model):
    write(pa.array(FAR), use_deprecated_int96_timestamps=True)
    model.score_file("a.parquet", "out.csv", keep=["x"])
    assert Path("out.csv").read_text().splitlines()[1].startswith("9999-12-31 23:59:59.999999,")


def test_int96_times_that_no_unit_holds_are_refused_only_if_they_are_needed(model):
    write(pa.array(FAR), use_deprecated_int96_timestamps=True)
    nanos = 86_399_999_999_000
    last, finer = (value.to_bytes(8, "little") for value in (nanos, nanos + 999))
    Path("a.parquet").write_bytes(Path("a.parquet").read_bytes().replace(last, finer))
    with pytest.raises(lrcore.InputError, match='"x" have both nanoseconds and years outside'):
        model.filter("a.parquet", "kept")
    assert model.score_file("a.parquet", "out.csv") == (4, 0)


def test_a_bad_page_checksum_is_an_error(model):
    write(["aaaa"] * 4, write_page_checksum=True, write_statistics=False)
    model.filter("a.parquet", "whole")
    for path in map(Path, ("a.parquet", "whole/a.parquet")):
        path.write_bytes(path.read_bytes().replace(b"aaaa", b"aaab"))
        with pytest.raises(lrcore.InputError, match=r"a\.parquet: .*checksum"):
            model.filter(path, "kept", overwrite=True)
        assert not Path("kept/a.parquet").exists()


@pytest.mark.parametrize(
    "key", ["org.apache.spark.sql.parquet.row.metadata", "parquet.avro.schema"]
)
def test_another_tools_schema_does_not_hide_the_score(model, key):
    write(range(4), {key: "{}", "org.apache.spark.version": "3.5.0"})
    model.filter("a.parquet", "kept")
    model.filter("a.parquet", "scored", score_field="p")
    assert key.encode() in pq.read_metadata("kept/a.parquet").metadata
    found = pq.read_metadata("scored/a.parquet").metadata
    assert set(found) == {b"ARROW:schema", b"org.apache.spark.version"}
