"""Scores texts with whichever build of fastText Python finds, once for each line of stdin.

`python fasttext_worker.py MODEL TEXTS` prints the bytes that the model takes, and then after each
round the best labels, as JSON. It is a process of its own, as two builds cannot share one.
"""

import json
import re
import sys
from pathlib import Path

import fasttext


def private_bytes() -> int:
    return 1024 * int(re.search(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[1])


if __name__ == "__main__":
    texts, before = json.loads(Path(sys.argv[2]).read_bytes()), private_bytes()
    model, labels = fasttext.load_model(sys.argv[1]), []
    print(private_bytes() - before, flush=True)
    for request in sys.stdin:
        if request.strip() == "score":
            labels, _ = model.predict(texts)
        print(json.dumps(labels if request.strip() == "labels" else []), flush=True)
