"""fastText's own small models, made by `quantize`, and its model for several labels."""

from pathlib import Path

import numpy as np
import pytest

from benchmarks import files
from benchmarks.harness.cache import cached_file
from benchmarks.workloads import tokenised

SETTINGS = {
    "IMDB": {"dim": 10, "epoch": 5, "lr": 1},
    "banking77": {"dim": 50, "epoch": 25, "lr": 1, "bucket": 200_000},
    "goemotions": {"dim": 50, "epoch": 5, "lr": 0.5, "bucket": 200_000, "loss": "ova"},
}


def fasttext_file(corpus: str, texts, labels, size: int | None = None) -> Path:
    """A bigram model of the texts. Given `size`, it is pruned to about that, and trained again."""
    library = pytest.importorskip("fasttext")

    def line(row: int) -> str:
        names = (f"__label__{label}" for label in np.atleast_1d(labels[row]))
        return " ".join([*names, tokenised(texts[row])])

    def train(path: Path) -> None:
        # It reads in file order, so rows sorted by class would be unfair to it.
        lines = map(line, np.random.default_rng(0).permutation(len(texts)))
        source = str(cached_file(f"{corpus}.labelled", lambda new: files.write_lines(new, lines)))
        # With few threads, version 0.9.3 leaves part of its matrix uninitialised.
        model = library.train_supervised(
            source, wordNgrams=2, thread=12, verbose=0, **SETTINGS[corpus]
        )
        if size:
            # A feature takes a byte for two dimensions, one for its norm, and ten for its name.
            dim = model.get_dimension()
            cutoff = (size - 1024 * dim) // (dim // 2 + 11)
            model.quantize(source, cutoff=cutoff, retrain=True, qnorm=True, thread=12, verbose=0)
        model.save_model(str(path))

    return cached_file(f"{corpus}-{size or 'full'}.fasttext", train)
