"""A process that has fitted a model can fork, because no thread outlives the call that made it."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
import multiprocessing, threading
import lrcore

def fitted():
    texts = [f"sign{n % 3} w{n % 17}" for n in range(300)]
    model = lrcore.LogisticRegression([0.1, 1], threads=2).fit(texts, [0, 1, 1] * 100)
    return model.predict_proba(texts).tobytes()

expected = fitted()
assert threading.active_count() == 1, threading.enumerate()
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.apply_async(fitted).get(timeout=60) == expected
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_can_fit_with_threads():
    # Python 3.12 warns of a fork beside any thread, and Arrow and Dask leave some in this process.
    command = [sys.executable, "-W", "always::DeprecationWarning", "-c", SCRIPT]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
