"""A forked child can fit and score, whatever the threads of its parent did or are doing."""

import os
import pickle
import subprocess
import sys

import pytest

import lrcore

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

# A thread makes a model's first call. We fork in each function that scores, and in large imports.
MIDWAY = """
import os, pickle, queue, signal, sys, threading
import lrcore

model, rows, expected = pickle.load(sys.stdin.buffer)
stops, seen = queue.SimpleQueue(), set()

def stop(frame, event, _):
    place = module, function = frame.f_globals.get("__name__", ""), frame.f_code.co_name
    if event != "call" or place in seen:
        return
    seen.add(place)
    if function == "<module>" and module in ("pyarrow", "pandas"):
        stops.put((place, queue.SimpleQueue()))  # with no stop, since the fork may wait for it
    elif module.startswith(("lrcore.score", "lrcore.schema", "lrcore.core.vocabulary")):
        stops.put((place, go_on := queue.SimpleQueue()))
        go_on.get()

def first_call():
    sys.setprofile(stop)
    try:
        model.predict_proba(rows)
    finally:
        stops.put(None)

threading.Thread(target=first_call, daemon=True).start()
for place, go_on in iter(stops.get, None):
    if not os.fork():
        signal.alarm(30)
        os._exit(model.predict_proba(rows).tolist() != expected)
    assert os.wait()[1] == 0, place
    go_on.put(None)
assert ("lrcore.score.fused", "_sink") in seen
"""

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


@pytest.mark.parametrize(
    ("rows", "columns"),
    [
        (["très bon", "nul"], {}),
        ([{"good": 1}, {"bad": 1}], {}),
        ([{"a": "good", "n": 1}, {"a": "bad", "n": 2}], {"text": "a", "number": "n"}),
    ],
    ids=["texts", "dicts", "table"],
)
def test_a_child_scores_wherever_another_thread_is_in_the_first_call(rows, columns):
    model = lrcore.LogisticRegression(**columns).fit(rows * 5, [1, 0] * 5)
    given = pickle.dumps((model, rows, model.predict_proba(rows).tolist()))
    command = [sys.executable, "-c", MIDWAY]
    done = subprocess.run(command, input=given, capture_output=True, timeout=300)
    assert done.returncode == 0, done.stderr.decode()


def test_a_forked_child_can_fit_with_threads():
    # Python 3.12 warns of a fork beside any thread, and Arrow and Dask leave some in this process.
    command = [sys.executable, "-W", "always::DeprecationWarning", "-c", SCRIPT]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
