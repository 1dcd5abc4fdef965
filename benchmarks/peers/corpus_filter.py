"""datatrove's fastText filter on two workers.

`python -m benchmarks.peers.corpus_filter MODEL CUT SOURCE OUT COMPRESSION` keeps the documents
that score CUT or more.
"""

import sys

from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.filters import FastTextClassifierFilter
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.writers import JsonlWriter

if __name__ == "__main__":
    model, cut, source, out, compression = sys.argv[1:]
    steps = [
        JsonlReader(source),
        FastTextClassifierFilter(model, ("1", float(cut)), save_labels_in_metadata=False),
        JsonlWriter(f"{out}/kept", compression=compression or None),
    ]
    LocalPipelineExecutor(
        steps, tasks=2, workers=2, logging_dir=f"{out}/logs", skip_completed=False
    ).run()
