"""Labels are read alike in training, `test`, `predict --labelled`, `--valid` and in memory."""

import csv
import io
import json
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lrcore
from lrcore.cli.commands import lrcore as commands

pytestmark = [
    pytest.mark.filterwarnings("ignore::lrcore.DataWarning"),
    pytest.mark.usefixtures("in_empty_folder"),
]

NAMES = ("fear", "joy", "love")
LISTS = [["joy"], ["joy", "love"], ["fear"], ["love"]] * 10
SINGLE = ["joy", "love", "fear", "love"] * 10
TEXTS = [f"so much {' and '.join(own)} on day {day}" for day, own in enumerate(LISTS)]


@pytest.fixture
def run(capfd):
    def run(line):
        commands.main(line.split(), standalone_mode=False)
        return capfd.readouterr().out

    return run


def saved(labels, name, texts=TEXTS):
    """Write the rows, with their labels under "label"."""
    rows = [{"text": text, "label": own} for text, own in zip(texts, labels, strict=True)]
    if name.endswith("parquet"):
        pq.write_table(pa.Table.from_pylist(rows), name)
    elif name.endswith("jsonl"):
        Path(name).write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    else:
        with open(name, "w", newline="") as file:
            csv.writer(file).writerows([("text", "label"), *(row.values() for row in rows)])
    return name


def fitted(labels):
    model = lrcore.LogisticRegression(0.01, weighting="count").fit(TEXTS, labels)
    model.save("m.lrc")
    return model


def vector(own, kind=int):
    return [kind(name in own) for name in NAMES]


def ticks(own, kind=int):
    return dict(zip(NAMES, vector(own, kind), strict=True))


SPELLINGS = {
    "ticks.jsonl": ticks,
    "truths.jsonl": lambda own: ticks(own, bool),
    "floats.jsonl": lambda own: ticks(own, float),
    "choices.jsonl": lambda own: {"choices": own},
    "ticks.parquet": ticks,
    "choices.parquet": lambda own: {"choices": own},
    "braces.csv": lambda own: f"{{{','.join(own)}}}",
    "set.csv": lambda own: str(set(own)),
    "tuple.csv": lambda own: str(tuple(own)),
    "choices.csv": lambda own: json.dumps({"choices": own}),
    "dict.csv": lambda own: str(ticks(own, bool)),
}


def assert_all_right(run, labels, path, options):
    """Every way to measure m.lrc on the file must find its labels to be the predicted ones."""
    run(f"predict m.lrc {path} --label label -o p.tsv")
    other = saved(labels, f"other-{path}", [" then ".join(own) for own in LISTS])
    valid = run(f"train {path} --valid {other} --label label {options} -o v.lrc --json")
    for found in (run(f"test m.lrc {path} --label label --json"), run("eval p.tsv --json")):
        assert json.loads(found)["accuracy"] == 1
    assert json.loads(valid)["held_out"]["accuracy"] == 1


@pytest.mark.parametrize("name", SPELLINGS)
def test_objects_and_bracketed_cells_hold_their_labels(run, name):
    labels, is_cell = list(map(SPELLINGS[name], LISTS)), name.endswith("csv")
    assert lrcore.read(saved(labels, name), label="label", multi_label=is_cell).labels == LISTS
    assert fitted(LISTS).score(TEXTS, labels) == 1
    assert_all_right(run, labels, name, "--multi-label" * is_cell)
    if is_cell:
        with pytest.raises(lrcore.InputError, match="--multi-label"):
            lrcore.read(name)
    else:
        assert lrcore.Dataset.from_texts(TEXTS, labels).labels == LISTS


@pytest.mark.parametrize("kind", [int, float, bool])
@pytest.mark.parametrize("name", ["rows.jsonl", "rows.parquet", "rows.csv"])
def test_lists_of_0_and_1_have_a_label_for_each_position(run, name, kind):
    labels, is_cell = [vector(own, kind) for own in LISTS], name.endswith("csv")
    positions = [[NAMES.index(label) for label in own] for own in LISTS]
    assert lrcore.read(saved(labels, name), multi_label=is_cell).labels == positions
    assert lrcore.read(name, multi_label=is_cell, classes=NAMES).labels == LISTS
    assert lrcore.Dataset.from_texts(TEXTS, labels).labels == positions
    for trained_on in (positions, LISTS):
        assert fitted(trained_on).score(TEXTS, labels) == 1
        assert_all_right(run, labels, name, "--multi-label" * is_cell)


def test_two_positions_are_told_from_the_labels_0_and_1():
    assert lrcore.read(saved([[0, 1], [1, 0]] * 20, "a.jsonl")).labels[:2] == [[1], [0]]
    assert lrcore.read(saved([[0, 1], [1]] * 20, "b.jsonl")).labels[:2] == [["0", "1"], ["1"]]


def test_a_name_in_brackets_may_have_blanks():
    path = saved(["{very sad,joy}", "[very sad, love]", "{very sad}", "{}"] * 10, "a.csv")
    assert lrcore.read(path, multi_label=True).classes == ("joy", "love", "very sad")


def changed(labels, label):
    return [*labels[:5], label, *labels[6:]]


CELLS = [",".join(own) for own in LISTS]
CODES = ["1.1", "1.2", "2.1", "01"] * 10
MISTAKES = [
    (CELLS, "joy#love", "only commas"),
    (CELLS, "joy|love", "only commas"),
    (CELLS, "joy.", "stray mark"),
    (CELLS, "joy,love;", "stray mark"),
    (SINGLE, "joy.", "stray mark"),
    (SINGLE, "joy;love", "only commas"),
    (SINGLE, "joy,love", "comma|list of"),
    (SINGLE, "\x1b[32mjoy", "colour codes"),
    (CODES, "1.10", "same number"),
    (CODES, "1", "same number"),
]


@pytest.mark.parametrize(("good", "label", "cause"), MISTAKES)
def test_a_label_that_is_a_mistake_is_refused_everywhere_with_its_row(run, good, label, cause):
    lists = "--multi-label" * (good is CELLS)
    run(f"train {saved(good, 'good.csv')} {lists} -o m.lrc")
    bad = saved(changed(good, label), "bad.csv")
    for line in (
        f"train {bad} {lists} -o new.lrc",
        f"train good.csv --valid {bad} {lists} -o new.lrc",
        f"test m.lrc {bad}",
        f"predict m.lrc {bad} --labelled",
    ):
        with pytest.raises(lrcore.InputError, match=rf"bad\.csv:7: .*({cause})"):
            run(line)
    assert run(f"predict m.lrc {bad} --labelled --on-error skip").splitlines()[5] == "NA\tNA\tNA"
    y = [own.split(",") if lists else own for own in changed(good, label)]
    with pytest.raises(lrcore.InputError, match=f"row 5: .*({cause})"):
        lrcore.load("m.lrc").test(TEXTS, y)
    if "colour" not in cause:
        with pytest.raises(lrcore.InputError, match=f"row 5: .*({cause})"):
            fitted(y)


@pytest.mark.parametrize("mark", ["#", ";", "|", "/", " ", " & "])
def test_cells_that_no_comma_cuts_are_refused(mark):
    with pytest.raises(lrcore.InputError, match=r"a\.csv:3: only commas"):
        lrcore.read(saved([mark.join(own) for own in LISTS], "a.csv"), multi_label=True)


@pytest.mark.parametrize(
    ("label", "cause"),
    [([0, 0], "one length"), ({"joy": 0.7}, "object"), ({"name": "joy"}, "object")],
)
def test_lists_and_objects_that_name_no_labels_are_refused(run, label, cause):
    labels = changed(list(map(vector, LISTS)), label)
    fitted(list(map(vector, LISTS)))
    for line in ("train {} -o new.lrc", "test m.lrc {}", "predict m.lrc {}"):
        with pytest.raises(lrcore.InputError, match=rf"a\.jsonl:\d: .*{cause}"):
            run(line.format(saved(labels, "a.jsonl") + " --label label"))
    with pytest.raises(lrcore.InputError, match=rf"row \d: .*{cause}"):
        fitted(labels)


def test_names_with_marks_and_spellings_of_whole_numbers_are_no_mistakes():
    names = ["c", "c#", "c++", ".net", "net", "A", "A+", "a/b"]
    assert len(lrcore.read(saved(names * 5, "a.csv")).classes) == len(names)
    assert len(lrcore.read(saved(["1", "+1", "1.0", "0"] * 10, "b.csv")).classes) == 2


def test_listed_codes_stay_apart_up_to_eval(run):
    path = saved(["1.1", "1.10", "2", "2"] * 10, "a.csv")
    run(f"train {path} --classes 1.1,1.10,2 -o m.lrc")
    run(f"predict m.lrc {path} --labelled --all-classes -o p.tsv")
    for line in (f"test m.lrc {path} --json", "eval p.tsv --json"):
        assert json.loads(run(line))["per_class"]["1.10"]["rows"] == 10


@pytest.mark.parametrize(
    "spell", ["\x1b[32m{} {}\x1b[0m", "\x1b[1;31m{}\x1b[m\x1b[K\t{}", "\x1b[32m__label__{} {}"]
)
def test_coloured_lines_are_refused(run, spell):
    fitted(SINGLE)
    Path("a.txt").write_text("\n".join(map(spell.format, SINGLE, TEXTS)))
    for line in ("train a.txt -o new.lrc", "test m.lrc a.txt", "predict m.lrc a.txt --labelled"):
        with pytest.raises(lrcore.InputError, match="colour codes"):
            run(line)
    with pytest.raises(lrcore.InputError, match="--labelled"):
        run("predict m.lrc a.txt")


@pytest.fixture
def piped(run, monkeypatch):
    def piped(text, options=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        return run(f"predict m.lrc {options}").splitlines()

    return piped


@pytest.mark.parametrize(
    ("labels", "text"),
    [
        (SINGLE, "joy so much\n" * 5),
        (SINGLE, "joy so much\nfear so much\n"),
        (SINGLE, "joy\tso much\n"),
        (["+1", "-1"] * 20, "+1 so much\n"),
        (["top_up", "lost_card"] * 20, "top_up so much\n"),
        (LISTS, "joy,love so much\nfear so much\n"),
        (SINGLE, "joy so much\n" * 8 + "anger so much\n" * 2),
    ],
)
def test_lines_that_start_with_labels_need_to_be_called_so(piped, labels, text):
    fitted(labels)
    with pytest.raises(lrcore.InputError, match="--labelled"):
        piped(text)
    assert len(piped(text, "--labelled")) == len(piped(text, "--format text")) == text.count("\n")


def test_a_sentence_may_start_with_a_word_that_is_a_class(piped):
    fitted(SINGLE)
    assert len(piped("love is all\n")) == len(piped("love\n")) == 1


@pytest.mark.parametrize("n_rows", [1, 2, 30])
@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("text,label", "so much joy,joy"),
        ("id,text", "7,so much joy"),
        ('"id";"text"', '7;"so much joy"'),
        ("id, text", "7, so much joy"),
        ("text", "so much joy"),
        ("ref,remark_1", "7,so much joy"),
    ],
)
def test_a_header_on_standard_input_is_not_scored(run, piped, header, row, n_rows):
    table = Path(saved(SINGLE, "a.csv"))
    table.write_text(table.read_text().replace("text", "remark_1", 1))
    run("train a.csv --text remark_1 -o m.lrc")
    text = f"{header}\n" + f"{row}\n" * n_rows
    try:
        assert piped(text) == piped("so much joy\n" * n_rows)
    except lrcore.InputError as error:
        assert "--format csv" in str(error)  # noqa: PT017
