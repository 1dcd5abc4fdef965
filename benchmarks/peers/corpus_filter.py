"""datatrove's fastText filters on two workers.

`python -m benchmarks.peers.corpus_filter SOURCE OUT COMPRESSION MODEL LABEL CUT ...` keeps the
documents to which each MODEL gives its LABEL with the probability CUT or more.
"""

import sys

from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.filters import FastTextClassifierFilter
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.writers import JsonlWriter

if __name__ == "__main__":
    source, out, compression, *rules = sys.argv[1:]
    options = {"save_labels_in_metadata": False, "newline_replacement": " "}
    filters = [
        FastTextClassifierFilter(model, (label, float(cut)), **options)
        for model, label, cut in zip(rules[::3], rules[1::3], rules[2::3], strict=True)
    ]
    steps = [
        JsonlReader(source),
        *filters,
        JsonlWriter(f"{out}/kept", compression=compression or None),
    ]
    LocalPipelineExecutor(
        steps, tasks=2, workers=2, logging_dir=f"{out}/logs", skip_completed=False
    ).run()
