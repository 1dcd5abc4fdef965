"""Write the folders of `filter` runs that a release left unfinished, into a new folder.

Run it with that release installed: `python tests/promises/store_filter.py tests/promises/filter-X`.
The folder is never written again. test_unfinished_filters.py finishes it with every later release.
"""

import json
import os
import random
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import lrcore
from lrcore.formats.source import Source

# A run notes when each input was changed, which Git does not keep.
CHANGED = 1_700_000_000
# Each run's options, and which opening of the second shard ends it. `top` opens a shard twice.
RUNS = {
    "bounds": ({"min_probability": 0.6}, 1),
    "top-while-scoring": ({"top": "30%"}, 1),
    "top-while-copying": ({"top": "30%"}, 2),
}


def interrupt(model, out, options, opening):
    real, openings = Source.open, iter(range(1, 3))

    def open_or_stop(source):
        if source.path.endswith("b.jsonl") and next(openings) == opening:
            raise KeyboardInterrupt
        return real(source)

    with patch.object(Source, "open", open_or_stop), suppress(KeyboardInterrupt):
        model.filter("crawl", out, **options)


def store():
    pick = random.Random(0)
    words = ["good", "fine", "warm", "film", "plot", "slow", "dull", "poor"]
    texts = [" ".join(pick.choices(words, k=6)) for _ in range(130)]
    labels = ["pos" if "good" in text else "neg" for text in texts]
    lrcore.LogisticRegression().fit(texts[30:], labels[30:]).save("model.lrc")
    os.mkdir("crawl")
    for start, name in enumerate(["crawl/a.jsonl", "crawl/b.jsonl", "crawl/c.jsonl"]):
        Path(name).write_text("".join(f"{json.dumps({'text': t})}\n" for t in texts[start:30:3]))
        os.utime(name, (CHANGED, CHANGED))
    model, expected = lrcore.load("model.lrc", threads=1), {}
    for name, (options, opening) in RUNS.items():
        interrupt(model, name, options, opening)
        model.filter("crawl", "whole", **options)
        shards = {path.name: path.read_text() for path in sorted(Path("whole").glob("*.jsonl"))}
        expected[name] = {"options": options, "shards": shards}
        shutil.rmtree("whole")
    Path("expected.json").write_text(json.dumps({"changed": CHANGED, "runs": expected}) + "\n")


if __name__ == "__main__":
    os.mkdir(sys.argv[1])
    os.chdir(sys.argv[1])
    store()
