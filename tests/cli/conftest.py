import os
import subprocess
import sys
from typing import NamedTuple

import pytest


class Run(NamedTuple):
    out: str
    err: str


@pytest.fixture
def lrcore(tmp_path, monkeypatch):
    """Run the command in a new process in an empty folder, and check how it ends."""
    monkeypatch.chdir(tmp_path)

    def run(*args, status=0, stdin=""):
        done = subprocess.run(
            [sys.executable, "-m", "lrcore", *map(str, args)],
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            env={**os.environ, "PYTHONUTF8": "1"},
            check=False,
        )
        assert "Traceback" not in done.stderr
        assert done.returncode == status, done.stderr
        return Run(done.stdout, done.stderr)

    return run
