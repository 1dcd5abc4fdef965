import os
import subprocess
import sys

import pytest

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
