import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from lrcore.core.errors import DataWarning, InputError, UsageError
from lrcore.data.reading import read
from lrcore.targets.classes import encode_labels
from lrcore.targets.names import class_names, find_class


@pytest.mark.parametrize(
    ("negative", "positive"),
    [
        ("-1", "+1"),
        ("0", "1"),
        ("0.0", "1.0"),
        ("9", "10"),
        ("neg", "pos"),
        ("false", "True"),
        ("ham", "spam"),
        ("unwanted", "Positive"),
        ("apple", "Zebra"),
        (False, True),
        (-1, 1),
    ],
)
def test_the_positive_class_does_not_depend_on_row_order(negative, positive):
    for labels in ([negative, positive], [positive, negative]):
        codes, task = encode_labels(labels)
        assert task.classes == (negative, positive)
        assert [task.classes[code] for code in codes] == labels
    assert encode_labels([negative, positive], positive=negative)[1].classes == (positive, negative)


def test_spellings_merge_into_the_commonest():
    codes, task = encode_labels(["+1", "1", "1.0", "+1", "-1", "\u22121", "-1"])
    assert (codes.tolist(), task.classes) == ([1, 1, 1, 1, 0, 0, 0], ("-1", "+1"))
    assert encode_labels(["Spam", "spam", "spam ", "spam", "ham"])[1].classes == ("ham", "spam")


def test_long_numbers_stay_apart():
    assert len(encode_labels(["9007199254740992", "9007199254740993"])[1].classes) == 2


@pytest.mark.parametrize("wrap", [list, iter, np.array, pd.Series, pl.Series, pa.array])
@pytest.mark.parametrize("labels", [[3, 1, 2], [True, False, True], ["b", "a", "b"]])
def test_labels_keep_their_python_type(wrap, labels):
    codes, task = encode_labels(wrap(labels))
    assert [task.classes[code] for code in codes] == labels
    assert {type(label) for label in task.classes} == {type(labels[0])}


@pytest.mark.parametrize("missing", [None, float("nan"), " ", pd.NA])
def test_a_missing_label_names_its_row(missing):
    with pytest.raises(InputError, match="row 2"):
        encode_labels(["a", "b", missing])


def test_a_stray_label_is_an_error_unless_listed():
    labels = ["+1", "-1"] * 1000 + ["0"]
    with pytest.raises(InputError, match=r'row 2000: the label "0".*--classes'):
        encode_labels(labels)
    assert encode_labels(labels, classes=[-1, 0, 1])[1].classes == ("-1", "0", "+1")
    with pytest.raises(InputError, match=r"row 2000.*not one of the classes"):
        encode_labels(labels, classes=[-1, 1])


def test_rare_classes_are_fine_beside_one_large_class_or_many():
    assert len(encode_labels([0] * 5000 + [1])[1].classes) == 2
    assert len(encode_labels([0, 1, 2] * 2000 + [3])[1].classes) == 4


def test_a_positive_class_must_be_one_of_two():
    with pytest.raises(UsageError, match='"a", "b"'):
        encode_labels(["a", "b"], positive="c")
    with pytest.raises(UsageError, match="two classes"):
        encode_labels(["a", "b", "c"], positive="c")


def test_finding_and_spelling_classes():
    assert find_class(1.0, ("-1", "+1")) == 1
    assert find_class("1", (False, True)) == 1
    assert find_class("x", ("-1", "+1")) is None
    assert class_names((-1, 1)) == ["-1", "+1"]


def test_labels_in_memory_that_are_measurements_or_mostly_alone():
    with pytest.raises(InputError, match=r"as y to lrcore\.Regression"):
        encode_labels([row / 7 for row in range(30)])
    with pytest.warns(DataWarning, match="30 different labels"):
        encode_labels([f"text {row}" for row in range(30)])
    assert encode_labels([0.5, 1.0, 1.5] * 10)[1].classes == (0.5, 1.0, 1.5)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "__label__food,warm soup\n__label__food,fresh fish\n"),
        ("a.txt", "1,2 3:1\n2,1 4:1\n"),
        ("a.csv", 'text,label\nx,"joy,love"\ny,fear\n'),
        ("a.csv", 'text,label\nx,"joy, love"\ny,joy\n'),
    ],
)
def test_labels_that_look_like_lists_are_refused(save, name, content):
    with pytest.raises(InputError, match=r"a\.\w+:\d: .*comma.*--multi-label"):
        read(save(content, name))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "pair",
    [
        ("food, drink", "travel"),
        ("Bonn, Germany", "Ulm, Germany"),
        ("(0,5]", "(5,9]"),
        ("over 1,000", "under 1,000"),
    ],
)
def test_a_name_with_a_comma_is_a_class_like_any_other(save, pair):
    assert read(save('text,label\nx,"{}"\ny,"{}"\n'.format(*pair), "a.csv")).classes == pair


@pytest.mark.parametrize(
    ("pair", "positive"),
    [
        (("hate", "not_hate"), "hate"),
        (("Toxic", "non-toxic"), "Toxic"),
        (("abuse", "NoAbuse"), "abuse"),
        (("not spam", "spam"), "spam"),
        (("Y", "N"), "Y"),
        ((False, True), True),
        ((2, 1), 2),
        (("high", "low"), None),
        (("safe", "unsafe"), None),
        (("1", "other"), None),
    ],
)
def test_a_class_is_positive_only_if_its_name_says_so(pair, positive):
    assert encode_labels(pair)[1].positive == positive
    assert encode_labels(pair, pair[1])[1].positive == pair[1]


@pytest.mark.parametrize("pair", [("1.1", "1.10"), ("01", "1")])
def test_two_common_spellings_of_a_number_are_refused_unless_both_are_listed(pair):
    labels = [*pair, "other"] * 3
    with pytest.raises(InputError, match=f'"{pair[0]}" and "{pair[1]}".*--classes'):
        encode_labels(labels)
    codes, task = encode_labels(labels, classes=[*pair, "other"])
    assert [task.classes[code] for code in codes] == labels


def test_a_spelling_that_fits_two_listed_classes_is_refused():
    with pytest.raises(InputError, match=r'row 2: the label "Us"'):
        encode_labels(["US", "us", "Us"], classes=["US", "us"])


@pytest.mark.filterwarnings("error")
def test_harmless_merges_are_only_noted(caplog):
    with caplog.at_level("INFO", "lrcore"):
        encode_labels(["+1", "1", "0", "0 ", "US", "us"] * 3)
    assert '"+1" = "1"; "US" = "us";' in caplog.text


def test_scores_get_a_note(save, caplog):
    rows = "".join(f"some text,{score}\n" for score in (0, 0.25, 0.333, 0.5, 1) * 3)
    with caplog.at_level("INFO", "lrcore"):
        assert len(read(save("text,label\n" + rows, "a.csv")).classes) == 5
    assert "look like scores" in caplog.text


@pytest.mark.parametrize("n_rows", [30, 10_001])
def test_a_column_of_identifiers_is_called_one(save, n_rows):
    rows = "".join(f"r{row},some text\n" for row in range(n_rows))
    with pytest.raises(InputError, match=r"look.? like (an )?identifier"):
        read(save("id,text\n" + rows, "a.csv"), label="id")
