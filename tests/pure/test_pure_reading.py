import pytest

import lrcore
from lrcore import pure


@pytest.fixture
def file_of(tmp_path):
    def write(content, name="rows.txt"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def compiled_rows(data):
    names = list(data.vocabulary)
    return [
        {names[column]: value for column, value in zip(row.indices, row.data, strict=True)}
        for row in data.to_csr()
    ]


@pytest.mark.parametrize(
    ("format", "line", "row"),
    [
        ("pairs", "+1 good 1 good 2", {"good": 3}),
        ("pairs", "+1 a 0.5 b 1e-3 c .5 d +2", {"a": 0.5, "b": 1e-3, "c": 0.5, "d": 2}),
        ("pairs", "+1 #9 1 good 1", {"#9": 1, "good": 1}),
        ("pairs", "+1", {}),
        ("pairs", "\ufeff+1\t good  1 \r\n\r\n", {"good": 1}),
        ("pairs", "+1 a\xa0b 1 c\x85d 2 e\u2028f 3", {"a\xa0b": 1, "c\x85d": 2, "e\u2028f": 3}),
        ("svmlight", "+1 5:1 2:1 5:2", {"2": 1, "5": 3}),
        ("svmlight", "+1 007:1 7:1 00:4", {"7": 2, "0": 4}),
        ("svmlight", "+1 18446744073709551615:1", {"18446744073709551615": 1}),
        ("svmlight", "# title\n+1 qid:1234567890123456789 3:0.5 # 4:1", {"3": 0.5}),
        ("svmlight", "+1 3:0.5#note", {"3": 0.5}),
    ],
)
def test_reads_a_row_as_the_compiled_reader_does(file_of, format, line, row):
    path = file_of(f"{line}\n-1\n-1 {'9 1' if format == 'pairs' else '9:1'}")
    data, compiled = pure.read(path), lrcore.read(path, format=format)
    assert data.rows == [row, {}, {"9": 1}] == compiled_rows(compiled)
    assert data.codes == [1, 0, 0]
    assert data.classes == compiled.classes


@pytest.mark.parametrize(
    ("format", "line"),
    [
        *(("pairs", f"-1 bad {value}") for value in ("nan", "inf", "1,5", "1e999", "")),
        *(("svmlight", f"-1 {entry}") for entry in ("3:nan", "3", "3:", "x:1", "²:1")),
    ],
)
def test_a_bad_row_is_refused_with_its_line(file_of, format, line):
    path = file_of(f"+1\n\n{line}\n")
    with pytest.raises(lrcore.InputError) as caught:
        pure.read(path, format=format)
    assert (caught.value.path, caught.value.line) == (str(path), 3)


def test_other_encodings_are_named_not_guessed(file_of):
    path = file_of("-1 bad 1\n+1 café 1\n".encode("cp1252"))
    with pytest.raises(lrcore.InputError, match=r":2: .*--encoding"):
        pure.read(path)
    assert pure.read(path, encoding="cp1252").rows[1] == {"café": 1}


def test_files_are_joined_and_spellings_of_a_label_merged(file_of):
    paths = file_of("Spam a 1\nham b 1\n", "a.txt"), file_of("spam c 1\n", "b.txt")
    assert pure.read(*paths).codes == [1, 0, 1]
    assert pure.read(*paths, positive="ham").codes == [0, 1, 0]
    assert pure.read(*paths).take([2, 1]).rows == [{"c": 1}, {"b": 1}]


def test_a_stray_label_is_refused_with_its_line(file_of):
    path = file_of("\n" + "+1 a 1\n-1 b 1\n" * 1000 + "2 c 1\n")
    with pytest.raises(lrcore.InputError) as caught:
        pure.read(path)
    assert caught.value.line == 2002


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("+1 a good film\n-1 dull\n", {}, "only pairs and svmlight"),
        ("+1 a 1\n", {"format": "csv"}, "not csv"),
        ("+1 a 1\n", {"text": "review"}, "no text"),
        ("+1 a 1\n", {"encoding": "klingon"}, "--encoding"),
        ("a x 1\nb x 1\nc x 1\n" * 2, {}, "two classes, not 3"),
        ("\n", {}, "no rows"),
    ],
)
def test_what_the_twin_cannot_read_is_a_named_error(file_of, content, options, message):
    with pytest.raises(lrcore.Error, match=message):
        pure.read(file_of(content), **options)


def test_a_missing_file_is_an_input_error(tmp_path):
    with pytest.raises(lrcore.InputError, match=r"absent\.txt"):
        pure.read(tmp_path / "absent.txt")
