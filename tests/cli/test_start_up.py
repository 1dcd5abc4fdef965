import os
import subprocess
import sys

import pytest

import lrcore

INTERRUPT_AN_IMPORT = """
import os, signal, sys
sys.addaudithook(
    lambda event, args: event == "import" and args[0] == {module!r}
    and os.kill(os.getpid(), signal.SIGINT)
)
from lrcore.cli import main
main(["predict", "missing.lrc"])
"""


def python(code, *args):
    command = [sys.executable, "-c", code, *map(str, args)]
    return subprocess.run(command, input="", capture_output=True, text=True, check=False)


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
@pytest.mark.parametrize("module", ["click", "numpy", "numpy.linalg", "lrcore.model.file"])
def test_ctrl_c_during_start_up_gives_no_traceback(module):
    done = python(INTERRUPT_AN_IMPORT.format(module=module))
    assert (done.returncode, done.stderr) == (1, "")


def test_importing_the_package_imports_nothing_heavy():
    done = python("import sys, lrcore; print('numpy' in sys.modules, 'load' in dir(lrcore))")
    assert done.stdout.split() == ["False", "True"]


SCORE_EVERY_WAY = """
import pickle, sys, lrcore
from lrcore.cli import main
path, texts = sys.argv[1:]
model = pickle.loads(pickle.dumps(lrcore.load(path)))
model.hypothesis("good"), model.predict(["good"] * 100), model.explain("good")
try:
    main(["predict", path, texts])
finally:
    print(*sys.modules)
"""


@pytest.mark.parametrize("max_size", [None, 2500])
def test_scoring_with_a_saved_model_imports_nothing_for_training_or_reports(max_size, tmp_path):
    texts = [f"{word} film {number}" for number in range(200) for word in ("good", "bad")]
    model = lrcore.LogisticRegression(max_size=max_size).fit(texts, [1, 0] * 200)
    model.save(tmp_path / "m.lrc")
    (tmp_path / "new.txt").write_text("a good film\n")
    done = python(SCORE_EVERY_WAY, tmp_path / "m.lrc", tmp_path / "new.txt")
    assert done.returncode == 0, done.stderr
    imported = set(done.stdout.split())
    assert "lrcore.score.scorer" in imported
    folders = {f"lrcore.{name}" for name in ("train", "solvers", "metrics", "report")}
    assert not imported & {*folders, "matplotlib", "pyarrow", "scipy", "sklearn", "tqdm"}
