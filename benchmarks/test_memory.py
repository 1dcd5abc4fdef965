"""Peak memory, and growth with the number of rows. Each row is set against its limit."""

import json
import platform
import subprocess
import sys
from collections.abc import Iterable
from itertools import repeat

import pytest

from benchmarks import files
from benchmarks.harness.cache import ROOT
from benchmarks.workloads import workload

SECTION = "Memory"

pytestmark = [
    pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs Linux with glibc"),
    pytest.mark.skipif("config.getoption('prepare')", reason="nothing to prepare"),
]


def probe(*arguments: object, feed: Iterable[bytes] = ()) -> dict[str, float]:
    command = [sys.executable, "-m", "benchmarks.probes", *map(str, arguments)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=ROOT, **pipes) as process:
        process.stdin.writelines(feed)
        messages = process.communicate()[1].decode()
    assert process.returncode == 0, messages
    return json.loads(messages.splitlines()[-1])


def test_fit(record):
    matrix = workload("bigrams").matrix
    size = matrix.data.nbytes + matrix.indices.nbytes + matrix.indptr.nbytes
    extra = probe("fit", "bigrams")["extra"]
    record("one fit on bigrams, beyond the input", extra, "the SciPy matrix", size, 1, "bytes")


def test_stream(record, saved_model):
    model, block = saved_model(2), files.text_file("long", 8).read_bytes()
    small, large = (probe("stream", model, feed=repeat(block, n))["peak"] for n in (125, 1250))
    record("10 GB stream, growth", large, "1.1 x the peak on 1 GB", 1.1 * small, 1, "bytes")
    limit = model.stat().st_size + 200e6
    record("10 GB stream, peak", large, "the model file + 200 MB", limit, 1, "bytes")
