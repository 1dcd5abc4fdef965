"""The fused scorer of a model whose features are hashed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lrcore import _text
from lrcore.core.cached import cached_property
from lrcore.core.simd import kernels
from lrcore.core.spans import Spans
from lrcore.core.types import Floats, Ids, Offsets, Singles
from lrcore.core.vocabulary import Vocabulary
from lrcore.data.dataset import Dataset
from lrcore.data.raw_rows import RawRows
from lrcore.model.hashed import HashedModel
from lrcore.score.fused import FusedScorer

__all__ = ["HashedScorer"]

_REMEMBERED_BYTES = 48 << 20  # by each thread, of what words add


class HashedScorer(FusedScorer):
    """Its readers give the mean of a text's rows, which the model's layers turn into margins."""

    _model: HashedModel

    def __init__(self, model: HashedModel):
        super().__init__(model)
        self._depth = model.layers.table.shape[1]

    def margins(self, spans: Spans, syntax: str, skip: bool = False) -> Floats:
        layers, margins = self._model.layers, self._read(spans, syntax, skip, self._depth)
        if layers.projection is not None:
            means, margins = margins, np.empty((len(margins), layers.projection.shape[1]))
            kernels.project(means.astype(np.float32), self._panels, margins)
        if layers.tree is not None:
            odds, margins = margins, np.empty((len(margins), self._width))
            kernels.leaf_logs(odds, layers.tree, margins)
        return margins

    def text_margins(self, text: str) -> float | Floats:
        margins = self.margins(Spans.of([text]), "text")[0]
        return float(margins[0]) if self._width == 1 else margins

    def dict_margins(self, row: Mapping[str, float]) -> float | Floats:
        """Only a missing text, which comes as an empty mapping, can be scored."""
        return self._model.require_named_features() if row else self.text_margins("")

    def readable(self, data: Dataset, threads: int | None) -> RawRows:
        if data.texts is None or len(data.texts) != len(data) or data.schema.is_table:
            self._model.require_named_features()
        return data.texts

    def shares(self, data: Dataset, rows: Offsets) -> Iterator[tuple[list[str], Floats]]:
        """A word's share takes in those of its runs of characters."""
        model = self._model
        for text in self.readable(data, 1)(rows.tolist()):
            by_name = defaultdict[str, list[int]](list)
            for name, own in model.hashing.features(text, model.vocabulary):
                if own:
                    by_name[name] += own
            sums = [model.layers.table[own].sum(0, np.float64) for own in by_name.values()]
            parts = np.reshape(sums, (-1, self._depth)) / sum(map(len, by_name.values()))
            yield list(by_name), model.layers.shares(parts)

    def _new_reader(self, syntax: str) -> _text.Reader:
        model, hashing = self._model, self._model.hashing
        if syntax != "text":
            model.require_named_features()
        lengths = hashing.ngrams, hashing.shortest_run, hashing.longest_run
        rows = model.layers.table, len(model.vocabulary), hashing.n_buckets, self._kept
        return _text.HashedReader(self._lexicon, *rows, *lengths, _REMEMBERED_BYTES)

    @cached_property
    def _lexicon(self) -> _text.Lexicon:
        names, labels = self._model.vocabulary, self._model.hashing.labels
        both = Vocabulary.joined([names, Vocabulary(labels)]) if labels else names
        return _text.FixedLexicon.of(both.native, 0)

    @cached_property
    def _kept(self) -> NDArray[np.uint32] | None:
        hashing = self._model.hashing
        return None if hashing.kept is None else _bits_and_ranks(hashing.kept, hashing.n_buckets)

    @cached_property
    def _panels(self) -> Singles:
        matrix: Any = self._model.layers.projection
        padded = np.pad(matrix, [(0, 0), (0, -matrix.shape[1] % kernels.PANEL_COLUMNS)])
        panels: Singles = padded.reshape(len(matrix), -1, kernels.PANEL_COLUMNS).swapaxes(0, 1)
        return panels.copy()


def _bits_and_ranks(kept: Ids, n_buckets: int) -> NDArray[np.uint32]:
    """For each 32 buckets, give a bit for each that is kept, and how many are kept before them."""
    # The pages that no kept bucket is in are never written, and so take no memory.
    table = np.zeros((n_buckets // 32 + 1, 2), np.uint32)
    used, firsts = np.unique(kept // 32, return_index=True)
    table[used, 0] = np.add.reduceat(np.int64(1) << kept % 32, firsts)
    table[used, 1] = firsts
    return table
