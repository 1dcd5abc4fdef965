"""Work whose peak memory is measured, each piece in a process of its own. Linux only.

`python -m benchmarks.probes NAME ARGUMENT...` ends by printing its figures to stderr as JSON.
"""

import ctypes
import json
import os
import re
import sys
import threading
import time
from pathlib import Path

import lrcore


def _status_bytes(field: str) -> int:
    # Unlike getrusage's peak, these start afresh at exec and can be reset.
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def _reset_peak() -> int:
    """Hand back freed memory, which new work could reuse unseen, and return what is left."""
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return _status_bytes("VmRSS")


def stream(model: str) -> dict[str, float]:
    """Score stdin to stdout."""
    lrcore.load(model, threads=2).score_file("-")
    return {"peak": _status_bytes("VmHWM")}


def filter_(model: str, source: str, out: str, top: str) -> dict[str, float]:
    """Keep a `top` share, or else the rows that the model is sure of."""
    rule = {"top": top} if top else {"min_probability": 0.99}
    lrcore.load(model, threads=2).filter(source, out, overwrite=True, **rule)
    return {"peak": _status_bytes("VmHWM")}


def curate(model: str, source: str, out: str) -> dict[str, float]:
    """Keep the best tenth of each site's rows."""
    options = {"top": "10%", "per": "site", "overwrite": True, "threads": 2}
    lrcore.curate(source, out, models={"quality": model}, **options)
    return {"peak": _status_bytes("VmHWM")}


def train(source: str, model: str, *others: str) -> dict[str, float]:
    """Run the whole command, with its defaults but for any further arguments."""
    from lrcore.cli import main

    try:
        main(["train", source, *others, "-o", model, "--threads", "2"])
    except SystemExit as ending:
        if ending.code:
            raise
    return {"peak": _status_bytes("VmHWM")}


def convert(source: str, model: str) -> dict[str, float]:
    """The kernel keeps no peak of private memory, so a thread watches it."""
    seen, work = [], threading.Thread(target=lambda: lrcore.load(source).save(model))
    work.start()
    while work.is_alive():
        seen.append(_status_bytes("RssAnon"))
        time.sleep(0.001)
    return {"private": max(seen)}


def hold(model: str, source: str) -> dict[str, float]:
    """Return what opening a model and scoring a file add to a process, on one thread."""
    load, before = lrcore.load, _status_bytes("RssAnon")
    opened = load(model, threads=1)
    opened.score_file(source, os.devnull)
    return {"private": _status_bytes("RssAnon") - before}


def fit(name: str) -> dict[str, float]:
    """Return what fitting a workload adds to a process."""
    # Imported here so that they do not count in the stream's peak.
    import numpy as np

    from benchmarks.workloads import workload

    matrix, labels = workload(name)
    data = lrcore.Dataset.from_csr(matrix.astype(np.float32), labels)
    model = lrcore.LogisticRegression(threads=1)
    before = _reset_peak()
    model.fit(data)
    return {"extra": _status_bytes("VmHWM") - before}


if __name__ == "__main__":
    every = stream, filter_, curate, train, convert, hold, fit
    probes = {own.__name__.strip("_"): own for own in every}
    figures = probes[sys.argv[1]](*sys.argv[2:])
    print(json.dumps(figures), file=sys.stderr)
