import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lrcore import _lines
from lrcore.core.spans import Spans

EDGE_BYTES = bytes.fromhex("00 41 7f 80 8f 90 9f a0 bf c0 c1 c2 df e0 e1 ed ee f0 f1 f4 f5 ff")


def decodes(data):
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def test_utf8_check_agrees_with_python_at_every_offset():
    random = np.random.default_rng(0)
    edges = np.frombuffer(EDGE_BYTES, np.uint8)
    rows = [
        b"a" * random.integers(70)
        + random.choice(edges, random.integers(1, 5)).tobytes()
        + b"b" * random.choice([0, 40])
        for _ in range(20_000)
    ]
    rows += [b"a" * 31 + b"\xc3" + b"a" * 32 + b"\xa9", "é€😀".encode() * 20]
    expected = [not decodes(row) for row in rows]
    assert 0 < sum(expected) < len(rows)
    assert _lines.invalid_rows(Spans.of_bytes(rows)).tolist() == expected


@given(st.lists(st.text("a \r\x85\u2028", max_size=300)), st.sampled_from(["\n", "\r\n"]))
def test_only_line_feeds_end_lines(lines, ending):
    block = "".join(line + ending for line in lines).encode()
    assert Spans.of_lines(block).to_texts() == [line.rstrip("\r") for line in lines]


def test_last_line_needs_no_line_feed():
    assert Spans.of_lines(b"a\n\nb").to_texts() == ["a", "", "b"]


@given(st.lists(st.none() | st.sampled_from(["", "a\0", "é語", "a\ud800", np.str_("ab")])))
def test_texts_are_encoded_as_python_encodes_them(texts):
    assert Spans.of(texts).to_bytes() == [(text or "").encode(errors="replace") for text in texts]


@given(st.lists(st.sampled_from(["", "a", "b", "é", "ab"])))
def test_distinct_numbers_rows_as_they_appear(rows):
    codes, texts = Spans.of(rows).distinct()
    assert texts == list(dict.fromkeys(rows))
    assert [texts[code] for code in codes] == rows


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string()])
def test_arrow_slices_are_not_copied(kind):
    array = pa.array(["x", "café", None, "", "z"], kind).slice(1, 3)
    spans = Spans.of_arrow(array)
    assert spans.to_texts() == ["café", "", ""]
    assert np.frombuffer(spans.data, np.uint8).ctypes.data == array.buffers()[2].address


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False)), st.integers(0, 17))
def test_numbers_read_back_exactly_or_round_as_python_does(values, digits):
    def spelt(digits):
        return Spans(*_lines.format_numbers(np.array(values), digits, b"NA")).to_texts()

    assert list(map(float, spelt(-1))) == values
    for value, text in zip(values, spelt(digits), strict=True):
        assert text == f"{value:.{digits}f}" or (abs(value) > 1e12 and float(text) == value)
