import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lrcore import _lines
from lrcore.core.cells import Cells, NumberSample, WrittenNumbers
from lrcore.core.matrix import dense
from lrcore.core.spans import Spans
from lrcore.schema.columns import Number
from lrcore.schema.curves import Curve, scaled_numbers
from lrcore.schema.schema import Schema


def written(cells, marks=""):
    return WrittenNumbers(Spans.of(cells), None, NumberSample(tuple(cells), marks))


def read(cells, marks="", trained_on=None, date_format=None):
    column = Number("x").spelt_as(written(trained_on or cells, marks), date_format)
    numbers, faults = column.values(written(cells, marks))
    return [None if math.isnan(number) else number for number in numbers], faults


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1", " +2.5 ", "-1E3", ".5", "1.234"], [1, 2.5, -1000, 0.5, 1.234]),
        (["1,234.50", "1,234", "1,234,567", "12,34,567"], [1234.5, 1234, 1234567, 1234567]),
        (["12,5", "1.234", "1,234", "1.234,5", "7"], [12.5, 1234, 1.234, 1234.5, 7]),
        (["0,123", "1,234"], [0.123, 1.234]),
        (["1 234", "1\u202f234,5", "1'234"], [1234, 1234.5, 1234]),
        (["$5", "-$1,200.00", "5 €", "(12)", "($ 3.50)", "7-"], [5, -1200, 5, -12, -3.5, -7]),
        (
            ["45%", "7 %", "\N{MINUS SIGN}5", "\uff11\uff12", "'12", '="12"'],
            [0.45, 0.07, -5, 12, 12, 12],
        ),
        (["", " ", "NA", "#N/A", "nan", "NULL", "-"], [None] * 7),
        (["TRUE", "false"], [1, 0]),
        (["2024-03-31", "2024-03-31 12:00:00", "2024-03-31T06:00+06:00"], [45382, 45382.5, 45382]),
        (["13/01/1970", "01/02/1970", "2.1.1970", ""], [25581, 25600, 25570, None]),
        (["1/13/1970", "01/02/1970", "Feb 1, 1970", "2-Jan-1970"], [25581, 25570, 25600, 25570]),
    ],
    ids=range(12),
)
def test_numbers_as_spreadsheets_save_them(cells, numbers):
    assert read(cells) == (numbers, {})


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["950", "1,234"], "could be 1.234 or 1234"),
        (["1.5", "2,5", "1,234"], "could be"),
        (["03/03/2024", "03/04/2024"], "its day or its month"),
        (["2024-03-04", "2024-03-05", "45000"], "a number among dates"),
        (["2024-03-04", "2024-03-05", "4 March"], "with its year"),
        *(
            (["1", "2", bad], "not a number")
            for bad in ("12 kg", "inf", "1e999", "#DIV/0!", "1,2,3")
        ),
        *((["1", "2", bad], "not a number") for bad in ("2024-03-04", "$", "1 2", "0x10")),
    ],
)
def test_a_cell_that_is_no_number_or_could_be_two_is_refused(cells, cause):
    faults = read(cells)[1]
    assert list(faults) == [len(cells) - 1]
    assert cause in faults[len(cells) - 1]


def test_among_semicolons_a_point_may_group_thousands():
    assert "could be" in read(["950", "1.234"], ".,")[1][1]
    assert read(["0.5", "1.234"], ".,") == ([0.5, 1.234], {})


@pytest.mark.parametrize(
    ("trained_on", "cells", "numbers"),
    [
        (["1.234,5"], ["1.234", "1,234"], [1234, 1.234]),
        (["1,234.5"], ["1.234", "1,234"], [1.234, 1234]),
        (["1.234,5"], ["1.234", "12.5"], [1.234, 12.5]),
        (["31/03/1970"], ["03/04/1970"], [25661]),
        (["03/31/1970"], ["03/04/1970"], [25631]),
        (["31/03/1970"], ["03/04/1970", "03/31/1970"], [25631, 25658]),
        (["01.1970", "12.1970"], ["02.1970"], [25600]),
        (["1.5", "2"], ["11.1970", "12.1970"], [11.197, 12.197]),
    ],
)
def test_what_a_file_leaves_in_doubt_is_read_as_in_training(trained_on, cells, numbers):
    assert read(cells, trained_on=trained_on) == (numbers, {})


def test_a_date_format_settles_a_column_of_dates_and_leaves_other_numbers_alone():
    assert read(["70/01/02", "70/02/01"], date_format="%y/%m/%d") == ([25570, 25600], {})
    assert read(["19700102", ""], date_format="%Y%m%d") == ([25570, None], {})
    assert read(["12.5", "7"], date_format="%Y%m%d") == ([12.5, 7], {})


@given(st.lists(st.floats()), st.lists(st.text("aé\xa0\u0301 \n映😀")))
def test_the_kernels_agree_with_python(numbers, texts):
    found = _lines.parse_numbers(Spans.of(map(repr, numbers))).tolist()
    assert list(map(repr, found)) == [repr(n if math.isfinite(n) else math.nan) for n in numbers]
    counts = [sum(letter not in "\xa0\u0301 \n" for letter in text) for text in texts]
    assert _lines.count_printed(Spans.of(texts)).tolist() == counts


@given(st.lists(st.none() | st.floats(-50, 50), min_size=1), st.lists(st.integers(-9, 9)))
def test_scaling_agrees_with_interpolation(numbers, seen):
    curve = Curve.of("x", np.array(seen, float), np.ones(len(seen)))
    column = written(["" if number is None else repr(number) for number in numbers])
    cells = Cells([], [Spans.repeated("a", len(numbers))], [column])
    matrix, names, _ = Schema.named({"text": [], "category": ["c"], "number": ["x"]}).other_entries(
        cells
    )
    table = dense(scaled_numbers(matrix, [curve], [names.find("x")]))
    for row, number in zip(table, numbers, strict=True):
        expected = {"c=a": 1, "x~missing": float(number is None)}
        if number is not None:
            shapes = zip(
                ["x", *curve.knot_names], [curve.scores, *np.eye(len(curve.knots))], strict=True
            )
            expected |= {name: np.interp(number, curve.knots, ys) for name, ys in shapes}
        assert row == pytest.approx([expected.get(name, 0) for name in [*names, *curve.knot_names]])
