"""Pickle a release's tests, and its results of tables, many classes and several labels.

Run it as store.py is run. test_stored_results.py opens what it wrote with every later release.
"""

import json
import os
import pickle
import sys
import tempfile
from pathlib import Path

import pandas as pd

import lrcore

ROWS = [
    {"body": f"{word} film {n % 4}", "kind": f"k{n % 2}", "size": n * 1.5, "label": word}
    for n in range(8)
    for word in ("pos", "neg")
]
TEXTS, LABELS = [row["body"] for row in ROWS], [row["label"] for row in ROWS]
COLUMNS = {"text": "body", "category": "kind", "number": "size"}


def results():
    """This reads and writes table.csv in the current folder."""
    frame, model = pd.DataFrame(ROWS), lrcore.LogisticRegression
    frame.to_csv("table.csv", index=False)
    words = model(weighting="count", features=lrcore.TextFeatures(1))
    three = [f"{label} {row % 2}"[: 3 + row % 4] for row, label in enumerate(LABELS)]
    several = [[label, "even"][: 1 + row % 3] for row, label in enumerate(LABELS)]
    other = model(9).fit(TEXTS[:4], LABELS[:4])
    return {
        "test": model().fit(TEXTS[:8], LABELS[:8]).test(TEXTS, LABELS, against=other),
        "test-of-labels": model().fit(TEXTS, several).test(TEXTS, several),
        "many-classes": lrcore.cross_validate(words, TEXTS, three, folds=2),
        "several-labels": lrcore.cross_validate(words, TEXTS, several, folds=2),
        "of-frame": lrcore.cross_validate(model(**COLUMNS), frame, LABELS, folds=2),
        "of-table": lrcore.cross_validate(model(), lrcore.read("table.csv", **COLUMNS), folds=2),
    }


def main(folder):
    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        found, expected = results(), {}
        for name, result in found.items():
            # Every second one is pickled with all that it works out on first use.
            before = pickle.dumps(result)
            expected[name] = result.to_dict()
            stored = pickle.dumps(result) if len(expected) % 2 else before
            (folder / f"{name}.pickle").write_bytes(stored)
        table = lrcore.read("table.csv", **COLUMNS)
        (folder / "table.pickle").write_bytes(pickle.dumps(table))
    (folder / "expected.json").write_text(json.dumps({"rows": ROWS, "results": expected}) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve() / "results")
