"""Arrays that really pass 2^31 elements. Run with LRCORE_LARGE=1 and 10 GB of free memory."""

import os

import numpy as np
import pytest

from lrcore.core.spans import Spans
from lrcore.core.vocabulary import Vocabulary
from lrcore.schema.text import TextFeatures
from lrcore.schema.tokens import TokenBuilder

pytestmark = pytest.mark.skipif("LRCORE_LARGE" not in os.environ, reason="needs LRCORE_LARGE=1")


def test_a_matrix_with_more_entries():
    row = b"!#$%&()*+,-./:;<=>?@[]^_`{|}~\\\"'"
    n_rows = 2**31 // len(row) + 1
    starts, ends = (np.broadcast_to(np.int64(offset), n_rows) for offset in (0, len(row)))
    builder = TokenBuilder("text", TextFeatures(ngrams=1))
    builder.add(Spans(row, starts, ends))
    builder.add(Spans.of(["last row"]))
    matrix, vocabulary = builder.finish()
    assert matrix.indptr[-2] == n_rows * len(row) > 2**31
    assert [vocabulary[column] for column in matrix.indices[matrix.indptr[-2] :]] == ["last", "row"]
    weights = np.arange(len(vocabulary), dtype=float)[:, None]
    assert matrix.times(weights)[-2:, 0].tolist() == [sum(range(32)), 32 + 33]


def test_a_vocabulary_with_more_letters():
    vocabulary = Vocabulary()
    for i in range(2**11 + 1):
        vocabulary.extend(Vocabulary([str(i).ljust(2**20)]))
    last = Vocabulary(["a word past two gibibytes"])
    assert vocabulary.extend(last).tolist() == vocabulary.locate(last).tolist() == [2**11 + 1]
    assert vocabulary[-1] == last[0]
