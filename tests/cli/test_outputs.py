"""Where outputs may go, and how they behave as streams."""

import os
import select
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import Mock

import pytest
from click.testing import CliRunner

import lrcore
from lrcore.cli.commands import lrcore as commands

ROWS = "pos good film\nneg bad film\n" * 10


@pytest.fixture(autouse=True)
def _with_a_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lrcore.LogisticRegression().fit(["good", "bad"] * 5, ["pos", "neg"] * 5).save("m.lrc")
    os.mkdir("d")
    Path("rows.txt").write_text(ROWS)


@pytest.mark.parametrize(
    ("line", "victim"),
    [
        ("split {} --out d", "d/train0.txt"),
        ("split rows.txt {} --out d/../d", "d/test4.txt"),
        ("cv {} --out d --write-folds", "d/train0.txt"),
        ("cv --stem {} --out d", "d/predict.txt"),
        ("cv rows.txt --stop-words {} --out d", "d/model0.txt"),
        ("cv {} --format text --out d", "d/metrics.json"),
        ("train --pos rows.txt --neg {0} -o {0}", "d/a.txt"),
        ("features {0} -o ./{0}", "d/a.txt"),
        ("predict {0} rows.txt -o {0}", "d/a.lrc"),
        ("predict m.lrc d -o {}", "d/a.txt"),
        ("sweep {} --out d", "d/sweep.csv"),
        ("test m.lrc {} --format text --out d", "d/report.html"),
        ("test m.lrc rows.txt --against {} --out d", "d/predict.txt"),
        ("train rows.txt --valid {0} -o {0}", "d/a.txt"),
        ("review {0} -o {0}", "d/a.txt"),
    ],
)
def test_no_command_writes_over_an_input(line, victim):
    others = {"d/sweep.csv": "a,a,0.25\nb,b,0.75\n", "d/model0.txt": "the\n"}
    content = others.get(victim, ROWS)
    Path(victim).write_text(content)
    with pytest.raises(lrcore.UsageError, match="also an input"):
        commands.main(line.format(victim).split(), standalone_mode=False)
    assert Path(victim).read_text() == content
    assert os.listdir("d") == [Path(victim).name]


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_known_under_another_name(link):
    link("rows.txt", "other.txt")
    with pytest.raises(lrcore.UsageError, match="also an input"):
        lrcore.load("m.lrc").score_file("rows.txt", "other.txt")


@pytest.mark.parametrize(("stream", "mode"), [("stdin", "r"), ("stdout", "a")])
def test_a_redirected_stream_is_guarded_too(monkeypatch, stream, mode):
    paths = ("-", "rows.txt") if stream == "stdin" else ("rows.txt", None)
    with open("rows.txt", mode) as file, monkeypatch.context() as patch:
        patch.setattr(sys, stream, file)
        with pytest.raises(lrcore.UsageError, match="also an input"):
            lrcore.load("m.lrc").score_file(*paths)


def test_a_model_can_be_continued_in_place():
    before = Path("m.lrc").read_bytes()
    assert CliRunner().invoke(commands, "train rows.txt --init m.lrc -o m.lrc").exit_code == 0
    assert Path("m.lrc").read_bytes() != before


@pytest.mark.parametrize(("name", "other"), [("m.onnx", "ONNX"), ("m.PKL", "a pickle")])
def test_a_model_named_for_another_format_gets_a_warning(name, other):
    with pytest.warns(lrcore.DataWarning, match=rf"\.lrc format, not {other}"):
        lrcore.load("m.lrc").save(name)
    assert Path(name).read_bytes() == Path("m.lrc").read_bytes()


def users(names):
    rows = (f"word{row % 7} here,{names[row % len(names)]}\n" for row in range(5000))
    Path("users.csv").write_text("text,user\n" + "".join(rows))
    return ["users.csv", "--label", "user"]


@pytest.mark.parametrize(
    "names", [[f"user{n}" for n in range(1600)], ["a" * 5000, "b" * 5000 + "\x1b[2J"]]
)
def test_the_summary_of_classes_is_short(names, monkeypatch, capsys):
    monkeypatch.setattr(lrcore.LogisticRegression, "fit", Mock(side_effect=MemoryError))
    with pytest.raises((OSError, MemoryError)) as caught:
        commands.main(["train", *users(names), "-o", "new.lrc"], standalone_mode=False)
    summary = capsys.readouterr().err.splitlines()[-1]
    assert summary.startswith("5,000 rows: ")
    assert len(summary) < 250
    assert ("out of memory with 1,600 classes" in str(caught.value)) == (len(names) == 1600)


@contextmanager
def predicting(*options):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [sys.executable, "-m", "lrcore", "predict", "m.lrc", *options]
    with subprocess.Popen(command, bufsize=0, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def answer(process, line):
    process.stdin.write(line)
    assert select.select([process.stdout], [], [], 60)[0], "the line is being held back"
    return process.stdout.readline()


@pytest.mark.parametrize(
    ("options", "start", "row"),
    [
        (["--threads=1"], b"", b"%s\n"),
        (["--threads=2"], b"", b'{"text": "%s"}\n'),
        (["--threads=2", "--format=csv"], b"id,text\n", b"1,%s\n"),
    ],
)
def test_each_line_is_answered_while_the_pipe_stays_open(options, start, row):
    with predicting(*options) as process:
        assert answer(process, start + row % b"good").startswith(b"pos")
        assert answer(process, row % b"bad").startswith(b"neg")
        process.stdin.close()
        assert process.wait(60) == 0


def test_a_bad_line_ends_the_run_while_the_pipe_stays_open():
    with predicting("--threads=2") as process:
        answer(process, b"good\n")
        process.stdin.write(b"caf\xe9\n")
        assert process.wait(60) == 2
        assert process.stderr.read().splitlines()[-1].startswith(b"error: <stdin>:2:")


def test_a_fast_pipe_loses_no_row():
    rows = b"good film\nbad\n" * 200_000
    with predicting("--threads=2", "--digits=0") as process:
        assert process.communicate(rows)[0] == b"pos\t1\nneg\t0\n" * 200_000


def test_hanging_up_leaves_no_temporary_file():
    with predicting("-o", "d/out.tsv") as process:
        process.stdin.write(b"good\n")
        while not os.listdir("d") and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGHUP)
        assert process.wait(60) == 128 + signal.SIGHUP
    assert not os.listdir("d")
