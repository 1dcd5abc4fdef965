"""Large inputs, each scored by a process whose memory is capped."""

import json
import subprocess
import sys

import pytest

import lrcore

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on data")

LINE = 50_000_000
# The first run loads all that the second needs, so that the cap is on the work alone.
SCRIPT = """
import re, resource, sys, lrcore
method, path, room = sys.argv[1:]
model = lrcore.load("model.lrc", threads=1)
run = getattr(model, method)
run("small.txt", "first")
used = 1024 * int(re.search(r"VmData:\\s*(\\d+)", open("/proc/self/status").read())[1])
resource.setrlimit(resource.RLIMIT_DATA, (used + int(room),) * 2)
try:
    print(run(path, "second").rows)
except lrcore.InputError as error:
    print(error)
"""


@pytest.fixture
def capped(tmp_path, save):
    model = lrcore.LogisticRegression().fit(["good day", "bad day"] * 5, ["pos", "neg"] * 5)
    model.save(tmp_path / "model.lrc")
    save("good\n", "small.txt")

    def capped(method, path, room):
        command = [sys.executable, "-c", SCRIPT, method, path.name, str(room)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        path.unlink()
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return capped


@pytest.mark.parametrize("method", ["score_file", "filter"])
@pytest.mark.parametrize(
    ("name", "form"),
    [("a.txt", "%s\n"), ("a.jsonl", '{"text": "%s"}\n'), ("a.csv", 'id,text\n1,"%s"\n')],
)
def test_a_long_line_takes_at_most_four_times_its_size(capped, save, method, name, form):
    halves = "good day, café 😀 " * (LINE // 42), "a,b." * (LINE // 8)
    path = save(form % "".join(halves), name)
    assert capped(method, path, 4 * LINE) == "1"


def test_a_json_array_is_streamed(capped, save):
    path = save(json.dumps([{"text": "good day " * 55}] * 100_000), "a.json")
    assert capped("score_file", path, path.stat().st_size // 2) == "100000"


def test_an_unclosed_quote_holds_no_more_than_the_limit(capped, save):
    path = save(b'id,text\n1,"open\n' + b"2,good day\n" * 27_000_000, "a.csv")
    assert "a.csv:2: a quote on this line is still open" in capped("score_file", path, 320 << 20)


@pytest.mark.usefixtures("capped")
@pytest.mark.parametrize("command", [["predict", "model.lrc"], ["train", "-o", "new.lrc"]])
def test_advice_on_training_is_given_only_in_training(tmp_path, command):
    script = (
        "import runpy; from lrcore.formats.source import Source\n"
        "Source.blocks = lambda _: bytearray(1 << 60)\n"
        "runpy.run_module('lrcore', run_name='__main__')"
    )
    arguments = [sys.executable, "-c", script, *command, "small.txt"]
    done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert "error: out of memory" in done.stderr
    assert ("--min-count" in done.stderr) == ("train" in command)
