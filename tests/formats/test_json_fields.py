"""The compiled finder of JSON fields, against Python's own parser."""

import json
import math
from functools import reduce

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lrcore._lines import JsonKind
from lrcore.core.spans import Spans
from lrcore.formats.json_fields import find_fields

PATHS = ["text", "doc", "doc.body", "é", "doc.0", "doc.-1", "doc.-1.body", "text.1.0", "a.-2"]
KINDS = {
    type(None): JsonKind.NOTHING,
    str: JsonKind.STRING,
    int: JsonKind.NUMBER,
    float: JsonKind.NUMBER,
    bool: JsonKind.BOOLEAN,
    list: JsonKind.ARRAY,
    dict: JsonKind.OBJECT,
}
KEYS = st.sampled_from(["text", "doc", "body", "é", "tex", "texts", "", "0"])
TEXTS = st.text(st.sampled_from('abc "\\/\n\t\0é語😀') | st.characters(codec="utf-8"), max_size=60)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)
RECORDS = st.dictionaries(KEYS, VALUES | st.dictionaries(KEYS, VALUES, max_size=3), max_size=4)
LINES = st.builds(
    json.dumps, RECORDS, ensure_ascii=st.booleans(), separators=st.sampled_from([None, ",:"])
)
CONSTANTS = {"Infinity": math.inf, "-Infinity": -math.inf, "NaN": None}


def parsed(text):
    return json.loads(text, strict=False, parse_constant=CONSTANTS.get)


def step(value, key):
    """What lies inside null is null. Whatever else is not there is `...`."""
    if isinstance(value, list) and key in map(str, range(-len(value), len(value))):
        return value[int(key)]
    return value.get(key, ...) if isinstance(value, dict) else None if value is None else ...


def assert_read_as_python_does(lines):
    fields, blank, faults = find_fields(Spans.of(lines), PATHS)
    for row, line in enumerate(lines):
        try:
            record = parsed(line)
        except ValueError:
            record = None
        assert (row in faults or blank[row]) == (not isinstance(record, dict)), line
        for path, (values, kinds, _) in zip(PATHS, fields, strict=True):
            value = reduce(step, path.split("."), record) if isinstance(record, dict) else ...
            assert kinds[row] == KINDS.get(type(value), JsonKind.ABSENT), line
            if isinstance(value, str):
                assert values.row(row) == value.encode(errors="replace")
            elif value is None or value is ...:
                assert values.row(row) == b""
            else:
                assert parsed(values.row(row)) == value


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(LINES, max_size=3))
def test_values_are_those_of_pythons_parser(lines):
    assert_read_as_python_does(lines)


def test_every_cut_and_every_changed_byte_is_judged_as_python_judges_it():
    line = (
        r'{"a": [1, -0.5e+3, true, null, {}, []], "doc": {"body": "long enough for a vector\n'
        r'\u00e9\ud83d\ude00 \ud83d \udc00\"", "n": -Infinity}, "te\u0078t": "\\", "text": 10}'
    )
    places = range(len(line) + 1)
    cut = [line[:at] for at in places]
    changed = [
        line[:at] + new + line[at + gone :]
        for at in places
        for new in ["", *'"\\,:{}[]0-eu \t']
        for gone in (0, 1)
    ]
    assert_read_as_python_does(cut + changed)


@pytest.mark.parametrize("first", ['{"body": "old"}', '["old"]', '[{"body": "old"}]', "null"])
@pytest.mark.parametrize("last", ["null", "NaN", "7", '"new"', "{}", "[]", '{"body": 1}', "[[]]"])
def test_a_repeated_key_undoes_all_that_was_inside_it(first, last):
    assert_read_as_python_does([f'{{"doc": {first}, "doc": {last}}}'] * 2)


def test_a_key_with_a_dot_outlasts_a_key_that_starts_as_it_does():
    lines = ['{"a": {"b": "x"}}', '{"a.b": "y", "a": null}', '{"a": null, "a.b": "z", "a": 1}']
    assert find_fields(Spans.of(lines), ["a.b"]).fields[0].values.to_texts() == ["x", "y", "z"]


def test_a_dot_may_be_part_of_a_key_and_a_path_may_be_asked_for_twice():
    lines = Spans.of(['{"a.b": {"c": "x"}}', '\ufeff{"a": {"b.c": "y"}}', '{"a": [{"b.c": "z"}]}'])
    found = find_fields(lines, ["a.b.c", "a.b.c"])
    assert [field.values.to_texts() for field in found.fields] == [["x", "y", ""]] * 2


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ('["text"]', "not an object"),
        ('{"text": "no end', "cut short"),
        ('{"text": "no end\\u00', "cut short"),
        ('{"text": "a"} {"text": "b"}', "byte 15"),
        ('{"text": ' + "[" * 100_000, "limit of 500"),
    ],
    ids=range(5),
)
def test_a_bad_line_says_why_and_spares_its_neighbours(line, reason):
    (field,), _, faults = find_fields(Spans.of(['{"text":"a"}', line, '{"text":"b"}']), ["text"])
    assert field.values.to_texts() == ["a", "", "b"]
    assert list(faults) == [1]
    assert reason in faults[1]
