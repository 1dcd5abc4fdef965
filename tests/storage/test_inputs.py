"""No command changes a byte of any input, however that and the output are named."""

import os
import random
import sys
from itertools import count, product
from pathlib import Path

import click
import pytest

import lrcore
from lrcore.cli.commands import lrcore as commands
from lrcore.cli.paths import FOLDER, OUTPUT, InputPath

pytestmark = [
    pytest.mark.skipif(os.name != "posix", reason="needs links"),
    pytest.mark.filterwarnings("ignore::lrcore.DataWarning"),
]

ROWS = "".join(f"pos good film {n}\nneg bad plot {n}\n" for n in range(10))
OTHER_CONTENTS = {
    "predictions": "a,a,0.25\nb,b,0.75\n",
    "unlabelled": "a good plot\na bad film\n",
    "valid": "pos what a good cast\nneg such bad music\n",
    "stop_words": "the\n",
    "prior": "good 1 0\nbad 0 1\nfilm 1 1\nplot -1 1\n",
}
# How to give each input, of which {} takes the place. The others are then these ordinary files.
USUAL = {"model": "m.lrc", "data": "rows.txt", "sources": "rows.txt", "text": "good"}
PAIRED = {"pos": "--pos {} --neg rows.txt", "neg": "--neg {} --pos rows.txt"}
# A file that each command with a folder writes there. For filter, that has the input's name.
WRITTEN = {"cv": "predict0.txt", "test": "predict.txt", "sweep": "sweep.csv", "split": "test1.txt"}
COMMANDS = {name: commands.commands[name] for name in commands.commands}
_numbers = count()


class Case:
    def __init__(self, command, given, output):
        self.command, self.given, self.output = command, given, output
        self.is_folder = output is not None and output.type is FOLDER
        self.name = WRITTEN.get(command, "rows.txt")

    def __repr__(self):
        return f"{self.command} {self.given.name} {self.output.name if self.output else 'stdout'}"

    def draw(self, count, files, folders, patterns):
        """Return some pairs of a name for the input, and one under which it would be written."""
        takes_many = self.given.name in ("data", "sources", "valid", "unlabelled")
        inputs = files + (folders + patterns) * takes_many
        pairs = list(product(inputs, folders if self.is_folder else files))
        return random.Random(repr(self)).sample(pairs, count)

    def content(self):
        if self.given.name in ("model", "against", "init"):
            return Path("m.lrc").read_bytes()
        return OTHER_CONTENTS.get(self.given.name, ROWS).encode()

    def run(self, given, output):
        words = [self.command]
        for own in COMMANDS[self.command].params:
            if own is self.given:
                flag = "" if isinstance(own, click.Argument) else own.opts[0]
                words += PAIRED.get(own.name, f"{flag} {{}}").format(given).split()
            elif own is self.output:
                words += [own.opts[0], output]
            elif isinstance(own, click.Argument):
                words += [USUAL[own.name]] * (own.name != "data" or self.given.name not in PAIRED)
            elif own.required:
                words += [own.opts[0], "elsewhere"]
        commands.main(words + ["--overwrite"] * (self.command == "filter"), standalone_mode=False)


# Each input of each command, with each of its outputs. None is standard output.
CASES = [
    Case(name, given, output)
    for name, command in COMMANDS.items()
    for given in command.params
    for output in (*command.params, None)
    if isinstance(given.type, InputPath) and (output is None or output.type in (OUTPUT, FOLDER))
]
WRITING = [case for case in CASES if case.output]


@pytest.fixture(scope="module")
def model():
    return lrcore.LogisticRegression().fit(["good film", "bad plot"] * 5, ["pos", "neg"] * 5)


@pytest.fixture(autouse=True)
def _ordinary_files(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("m.lrc")
    Path("rows.txt").write_text(ROWS)


def on_disk():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def names_of(case):
    """Put the input in d/. Return the names of the folders that hold it, and its own."""
    name = case.name
    for folder in ("d", "soft", "hard"):
        os.mkdir(folder)
    Path("d", name).write_bytes(case.content())
    os.symlink(f"../d/{name}", f"soft/{name}")
    os.link(f"d/{name}", f"hard/{name}")
    os.symlink("d", "alias")
    folders = ["d", "hard/../d/", "soft", "hard", "alias", f"file://{Path.cwd()}/d"]
    return folders, [f"{folder.rstrip('/')}/{name}" for folder in folders]


@pytest.mark.parametrize("case", CASES, ids=repr)
def test_no_input_on_a_disk_is_replaced(case, monkeypatch):
    folders, files = names_of(case)
    patterns = ["d/*", "[s]oft/*.*", "**/h*/", f"file://{Path.cwd()}/al?as/*"]
    before = on_disk()
    for given, output in case.draw(24, files, folders, patterns):
        redirected = os.devnull if case.output else output.removeprefix("file://")
        with open(redirected, "a") as stdout, monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", stdout)
            with pytest.raises(lrcore.UsageError, match="input"):
                case.run(given, output)
        assert on_disk() == before, (given, output)


@pytest.mark.parametrize("case", WRITING, ids=repr)
def test_no_input_in_a_store_is_replaced(case, store):
    bucket, name = f"inputs{next(_numbers)}", case.name
    store.mkdir(bucket)
    store.pipe(f"{bucket}/d/{name}", case.content())
    folders = [f"s3://{bucket}/d", f"s3a://{bucket}/d/", f"s3:///{bucket}/d"]
    files = [f"{folder.rstrip('/')}/{name}" for folder in folders]
    patterns = [f"s3a://{bucket}/d/*", f"s3://{bucket}/**/*.*"]
    for given, output in case.draw(3, files, folders, patterns):
        with pytest.raises(lrcore.UsageError, match="input"):
            case.run(given, output)
    assert store.cat(store.find(bucket)) == {f"{bucket}/d/{name}": case.content()}


@pytest.mark.parametrize("case", {case.command: case for case in WRITING[::-1]}.values(), ids=repr)
def test_the_same_lines_run_when_the_output_is_apart(case):
    _, files = names_of(case)
    if case.command in ("predict", "filter"):
        Path("rows.txt").write_text(OTHER_CONTENTS["unlabelled"])
    before = on_disk()
    case.run(files[-1], f"file://{Path.cwd()}/apart")
    assert before.items() < on_disk().items()
    assert Path("apart").exists()


def test_every_parameter_that_names_a_file_is_known_as_one():
    for command in COMMANDS.values():
        for own in command.params:
            is_path = own.metavar in ("FILE", "[FILE]", "DIR", "MODEL", "SOURCE")
            if is_path or (isinstance(own, click.Argument) and own.name != "text"):
                assert isinstance(own.type, InputPath) or own.type in (OUTPUT, FOLDER), own


@pytest.mark.parametrize("given", ["d", "soft", "hard", "d/*.txt", "zip://a.txt::d/rows.txt"])
def test_python_is_guarded_as_the_commands_are(model, given):
    names_of(Case("predict", click.Argument(["data"]), None))
    with pytest.raises(lrcore.UsageError, match="also an input"):
        model.score_file(given, f"file://{Path.cwd()}/alias/rows.txt", format="text")
    assert Path("d/rows.txt").read_text() == ROWS


def test_a_folder_above_a_link_is_that_above_its_target(model):
    Path("far/near").mkdir(parents=True)
    Path("far/rows.txt").write_text("good\n")
    os.symlink("far/near", "link")
    assert model.filter("link/../rows.txt", "kept").rows == 1
