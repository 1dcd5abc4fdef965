"""A worker reuses its buffers while it scores, and only then."""

import os
import platform
import subprocess
import sys

import pytest

pytest.importorskip("distributed")

PROGRAM = """
import resource
from lrcore.dask.buffers import reusing_buffers

def page_faults():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(100):
        bytes(1) * 4_000_000
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

with reusing_buffers():
    with reusing_buffers():
        pass
    inside = page_faults()
bytes(1) * 200_000  # freeing it hands back what was held
print(inside, page_faults())
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_the_thresholds_rise_until_the_last_task_ends():
    env = os.environ | {"MALLOC_TRIM_THRESHOLD_": "65536"}
    inside, after = map(
        int, subprocess.check_output([sys.executable, "-c", PROGRAM], env=env).split()
    )
    assert 10 * inside < after
