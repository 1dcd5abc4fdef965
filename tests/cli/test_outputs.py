"""Where outputs may go, and how they behave as streams."""

import os
import re
import select
import signal
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import click
import pytest

import lrcore
from lrcore.cli.commands import lrcore as commands
from lrcore.formats.pipes import arrivals

ROWS = "pos good film\nneg bad film\n" * 10


def run(line):
    commands.main(line.split(), standalone_mode=False)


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
        ("cv {} --stem --out d", "d/predict.txt"),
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
        ("train rows.txt --init {0} -o {0}", "d/a.lrc"),
    ],
)
def test_no_command_writes_over_an_input(line, victim):
    others = {"d/sweep.csv": "a,a,0.25\nb,b,0.75\n", "d/model0.txt": "the\n"}
    content = others.get(victim, ROWS)
    Path(victim).write_text(content)
    with pytest.raises(lrcore.UsageError, match="also an input"):
        run(line.format(victim))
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


@pytest.mark.parametrize(
    "content", [ROWS.encode(), b"good 0.5\nbad 1\n", b"\x89PNG\r\n\x1a\n", b"\n", b"\xff\0"]
)
def test_a_model_does_not_replace_other_data(content, monkeypatch):
    Path("b.csv").write_bytes(content)
    with pytest.raises(lrcore.UsageError, match=r"b\.csv is not a model"):
        lrcore.load("m.lrc").save("b.csv")
    monkeypatch.setattr(lrcore.LogisticRegression, "fit", None)  # so it is refused before the work
    with pytest.raises(lrcore.UsageError, match=r"b\.csv is not a model"):
        run("train rows.txt -o b.csv")
    assert Path("b.csv").read_bytes() == content


@pytest.mark.parametrize("content", [b"", b"good 0.5\n 0.25\n", b"\x89LRC\r\n\x1a\ncut short"])
def test_a_model_replaces_a_model_or_an_empty_file(content):
    Path("old").write_bytes(content)
    lrcore.load("m.lrc").save("old")
    assert Path("old").read_bytes() == Path("m.lrc").read_bytes()


@pytest.mark.parametrize("command", ["predict m.lrc", "train", "features", "review"])
@pytest.mark.parametrize("output", ["new/", "new/.", "d", "file://new/"])
def test_a_folder_is_not_taken_for_a_file(command, output):
    with pytest.raises(IsADirectoryError, match="names a folder"):
        run(f"{command} rows.txt -o {output}")
    with pytest.raises(IsADirectoryError, match="names a folder"):
        lrcore.load("m.lrc").score_file("rows.txt", output)
    assert sorted(os.listdir()) == ["d", "m.lrc", "rows.txt"]


def test_a_word_that_names_no_file_is_not_an_input():
    os.mkdir("english")
    run("train rows.txt --stop-words -o english/m.lrc")
    assert os.listdir("english") == ["m.lrc"]


def test_a_second_label_is_refused():
    with pytest.raises(click.BadParameter, match="give it once"):
        run("cv rows.txt --label a --label b")


def test_the_python_results_spare_what_they_were_made_from(monkeypatch):
    Path("d/predict.txt").write_text(ROWS)
    model, data = lrcore.load("m.lrc"), lrcore.read("d/predict.txt")
    results = [model.test(data), lrcore.cross_validate(lrcore.LogisticRegression(), data, folds=2)]
    monkeypatch.chdir("d")
    for result in results:
        with pytest.raises(lrcore.UsageError, match="also an input"):
            result.write(".")
    with pytest.raises(lrcore.UsageError, match="also an input"):
        model.score_file("predict.txt", "../m.lrc")
    assert (os.listdir(), Path("predict.txt").read_text()) == (["predict.txt"], ROWS)


def test_only_what_the_same_command_wrote_is_cleared_away():
    run("cv rows.txt --out d --write-folds")
    Path("d/model3.txt").write_text("edited")
    Path("d/model7.txt").write_text("mine")
    run("sweep d/predict.txt --out d")
    assert Path("d/model4.txt").exists()
    with pytest.warns(lrcore.DataWarning, match=r'holds "model3\.txt", "model7\.txt", which'):
        run("cv d/train4.txt --out d --folds 2")
    assert sorted(path.stem for path in Path("d").glob("*[0-9].txt")) == [
        *("model0", "model1", "model3", "model7", "predict0", "predict1", "train4")
    ]


@pytest.mark.parametrize(
    "line",
    [
        "cv {} --folds 2",
        "train {} -o new.lrc",
        "test own.lrc {}",
        "weights own.lrc",
        "explain own.lrc good",
        "predict own.lrc {} -o \x1b[2J.tsv",
        "predict own.lrc {}.gone",
        "info own.lrc {}",
        "filter own.lrc {} --out \x1b[2J",
    ],
)
def test_no_escape_character_reaches_a_terminal(line):
    name, labels = "\x1b]0;a\x07.csv", ["a\x1b[2J", "b\x9b2J"] * 5
    rows = (f"{label} good {row},{label}\n" for row, label in enumerate(labels))
    Path(name).write_text("text,label\n" + "".join(rows), "utf-8")
    lrcore.LogisticRegression().fit(lrcore.read(name)).save("own.lrc")
    screen, terminal = os.openpty()
    extra = ["--class", labels[0]] * line.startswith("filter")
    command = [sys.executable, "-m", "lrcore", *line.format(name).split(), *extra]
    with subprocess.Popen(command, stdout=terminal, stderr=terminal):
        os.close(terminal)
        shown = b""
        with suppress(OSError), open(screen, "rb", buffering=0) as file:
            while block := file.read(4096):
                shown += block
    assert re.search(rb"\\x(1b|9b)", shown)
    assert not re.search(b"\x1b[^[]|\x1b\\[2J|\x07|\xc2\x9b", shown)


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


def test_a_bad_file_ends_the_run_while_the_next_input_is_a_silent_pipe():
    Path("bad.txt").write_bytes(b"good\n" * 300_000 + b"caf\xe9\n")
    with predicting("bad.txt", "-", "-o", "out.tsv", "--threads=2") as process:
        assert process.wait(60) == 2


def test_a_program_may_read_some_lines_of_a_pipe_itself():
    program = (
        "import sys, lrcore; sys.stdin.buffer.readline(); lrcore.load('m.lrc').score_file('-')"
    )
    rows = b"a title\n" + b"good\n" * 5000
    found = subprocess.run([sys.executable, "-c", program], input=rows, capture_output=True)
    assert [line[:3] for line in found.stdout.splitlines()] == [b"pos"] * 5000


@pytest.mark.parametrize(
    "count", ["len(lrcore.read('-', format='text'))", "model.score_file('-', 'out.tsv').rows"]
)
def test_a_pause_does_not_end_a_pipe_that_was_set_not_to_wait(count):
    program = f"import lrcore; model = lrcore.load('m.lrc'); print(flush=True); print({count})"
    source, sink = os.pipe()
    os.set_blocking(source, False)
    with subprocess.Popen(
        [sys.executable, "-c", program], stdin=source, stdout=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        for _ in range(3):
            time.sleep(0.3)
            os.write(sink, b"1 good\n0 bad\n")
        os.close(sink)
        assert process.stdout.read() == b"6\n"
    os.close(source)


def test_a_stopped_reader_leaves_a_pipe_to_the_next():
    source, sink = os.pipe()
    with open(source, "rb") as reading, open(sink, "wb", 0) as writing:
        writing.write(b"one\n")
        with closing(arrivals(reading, 1 << 16)) as chunks:
            assert next(chunks) == b"one\n"
        writing.write(b"two\n")
        writing.close()
        time.sleep(0.3)
        assert reading.read() == b"two\n"


def test_a_fast_pipe_loses_no_row():
    rows = b"good film\nbad\n" * 200_000
    with predicting("--threads=2", "--digits=0") as process:
        assert process.communicate(rows)[0] == b"pos\t1\nneg\t0\n" * 200_000


@contextmanager
def writing_to_d():
    """Yield a process that is in the middle of writing d/out.tsv."""
    before = len(os.listdir("d"))
    with predicting("-o", "d/out.tsv") as process:
        process.stdin.write(b"good\n")
        while len(os.listdir("d")) < before + 2 and process.poll() is None:
            time.sleep(0.05)
        yield process


def test_hanging_up_leaves_no_temporary_file(request):
    # Under nohup, the command would inherit that the signal is ignored.
    request.addfinalizer(partial(signal.signal, signal.SIGHUP, signal.getsignal(signal.SIGHUP)))
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    with writing_to_d() as process:
        process.send_signal(signal.SIGHUP)
        assert process.wait(60) == 128 + signal.SIGHUP
    assert not os.listdir("d")


KILLED = """
import os, signal, sys
from lrcore.cli import main
sys.addaudithook(
    lambda event, args: event == "os.rename" and ".lrcore-" in str(args[0])
    and os.kill(os.getpid(), signal.SIGKILL)
)
main(sys.argv[1:])
"""


@pytest.mark.parametrize("line", ["train rows.txt -o d/m.lrc", "cv rows.txt --folds 2 --out d"])
def test_the_next_run_clears_the_scratch_of_a_killed_run_but_not_of_a_live_one(line):
    with writing_to_d() as live:
        its_own = set(Path("d").glob(".lrcore-*"))
        killed = subprocess.run([sys.executable, "-c", KILLED, *line.split()], check=False)
        assert killed.returncode == -signal.SIGKILL
        assert set(Path("d").glob(".lrcore-*")) > its_own
        run(line)
        assert set(Path("d").glob(".lrcore-*")) == its_own
        live.stdin.close()
        assert live.wait(60) == 0
    assert Path("d/out.tsv").read_text().startswith("pos")
