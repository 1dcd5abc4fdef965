"""What is fuzzed. Each target makes one random case and checks the answer against plain Python.

python fuzz/targets.py TARGET SEED    repeats one case, with whichever lrcore Python finds
"""

import contextlib
import csv
import io
import itertools
import json
import math
import random
import re
import struct
import sys
import tempfile
import zlib
from dataclasses import replace
from pathlib import Path

import inputs
import numpy as np
import oracle
import Stemmer

from lrcore import _cpu, _lines, _text
from lrcore.core import simd
from lrcore.core.errors import Error, RowError
from lrcore.core.spans import Spans
from lrcore.core.vocabulary import Vocabulary
from lrcore.model.file import load_model, model_bytes
from lrcore.model.model import Model
from lrcore.model.text_file import write_text_model
from lrcore.model.weights import weights_of
from lrcore.pure.fasttext import FastText
from lrcore.schema.schema import Schema
from lrcore.schema.text import TextFeatures
from lrcore.schema.tokens import TokenBuilder
from lrcore.score.fused import FusedScorer
from lrcore.score.hashed import HashedScorer
from lrcore.score.scorer import Scorer
from lrcore.targets.number import OneNumber
from lrcore.targets.task import SeveralLabels, one_label_task


def as_dicts(matrix, vocabulary):
    letters, lengths = vocabulary.to_buffers()
    bounds = itertools.pairwise([0, *np.cumsum(lengths)])
    known = [letters[start:end].decode(errors="surrogateescape") for start, end in bounds]
    names = [known[column] for column in matrix.indices]
    values = [1] * len(names) if matrix.values is None else matrix.values.tolist()
    rows = itertools.pairwise(matrix.indptr)
    return [dict(zip(names[a:b], values[a:b], strict=True)) for a, b in rows]


def random_model(rng, vocabulary, features):
    kept = rng.sample(range(len(vocabulary)), rng.randint(0, len(vocabulary)))
    draw, width = np.random.default_rng(rng.getrandbits(32)).random, rng.choice((1, 1, 3, 20))
    table = (draw((len(kept), width)) - 0.5) * (draw((len(kept), width)) < rng.choice((0.1, 1)))
    return Model(
        vocabulary.take(kept),
        weights_of(table, rng.choice((None, draw(width) / 100 + 0.01))),
        draw(width),
        rng.choice((one_label_task(range(max(width, 2))), SeveralLabels(tuple(range(width))))),
        Schema() if features is None else Schema.named({}, features),
        presence=rng.random() < 0.5,
        norm_scale=rng.choice((None, np.ones(len(kept)), draw(len(kept)))),
    )


def margins_of(model, row):
    x = np.array([row.get(name, 0) for name in model.vocabulary], float)
    x = x != 0 if model.presence else x
    norm = 0 if model.norm_scale is None else np.linalg.norm(x * model.norm_scale)
    return x @ model.weights.dense() / (norm or 1) + model.bias


def text(rng):
    stem, stop_words = rng.random() < 0.2, rng.choice(((), (), ("a", "b", ".")))
    features = TextFeatures(rng.choice((1, 2, 3, 8)), rng.choice((0, 0, 2, 8)), stem, stop_words)
    rows = [inputs.mutated(rng, inputs.text(rng)) for _ in range(rng.randrange(4))]
    stemmer = Stemmer.Stemmer("english").stemWord if stem else str
    settings = (features.ngrams, features.char_ngrams, stemmer, stop_words)
    expected = [oracle.text_row(row.decode(errors="replace"), *settings) for row in rows]
    builder = TokenBuilder("text", features)
    builder.add(inputs.spans_of(rows))
    matrix, vocabulary = builder.finish()
    assert as_dicts(matrix, vocabulary) == expected
    model = random_model(rng, vocabulary, features)
    scorer = FusedScorer(model)
    for margins, row in zip(scorer.margins(inputs.spans_of(rows), "text"), expected, strict=True):
        assert np.allclose(margins, margins_of(model, row))
        assert np.allclose(margins, scorer.dict_margins(row))


def features(rng):
    syntax, joint, read = rng.choice(
        (("pairs", " ", oracle.pairs_row), ("svmlight", ":", oracle.svmlight_row))
    )
    rows = [inputs.mutated(rng, inputs.entries(rng, joint)) for _ in range(rng.randrange(4))]
    expected = list(map(read, rows))
    builder = TokenBuilder(syntax)
    for row, wanted in zip(rows, expected, strict=True):
        try:
            builder.add(inputs.spans_of([row]))
        except RowError:
            assert wanted is None
    assert as_dicts(*builder.finish()) == [row for row in expected if row is not None]
    model = random_model(rng, Vocabulary.numbered(100), None)
    found = FusedScorer(model).margins(inputs.spans_of(rows), syntax, skip=True)
    for margins, row in zip(found, expected, strict=True):
        if row is not None and all(abs(value) < 1e6 for value in row.values()):
            assert np.allclose(margins, margins_of(model, row))


def is_utf8(data):
    return data.decode(errors="replace").encode() == data


def lines(rng):
    data = inputs.mutated(rng, inputs.markup(rng) + inputs.text(rng) + inputs.markup(rng))
    block = inputs.exact(data)
    rows = [line.rstrip(b"\r\n") for line in io.BytesIO(data)]
    spans = Spans.of_lines(block)
    assert spans.to_bytes() == rows
    assert _lines.all_utf8(block) == is_utf8(data)
    assert _lines.invalid_rows(spans).tolist() == [not is_utf8(row) for row in rows]
    assert len(_lines.blank_rows(spans)) == len(rows)
    codes, firsts = _lines.intern(spans)
    assert [rows[first] for first in firsts[codes]] == rows
    for style in _lines.LabelStyle:
        bounds, _ = _lines.cut_labels(spans, style)
        assert ((spans.starts <= bounds) & (bounds <= spans.ends)).all()
        assert (bounds[0::2] <= bounds[1::2]).all()
    bounds, _, used, _ = _lines.split_records(block, len(rows), ord(","), rng.random() < 0.5)
    assert (np.diff([0, *bounds[:2].T.ravel(), used, len(data)]) >= 0).all()


def cells(rng):
    rows = [inputs.markup(rng).replace(b"\0", b"") for _ in range(rng.randrange(1, 5))]
    values = np.array([rng.choice((inputs.double(rng), rng.random(), math.nan)) for _ in rows])
    _lines.format_numbers(values, rng.randrange(18), b"NA")
    numbers = _lines.format_numbers(values, -1, b"nan")
    escaped = {style: _lines.escape(inputs.spans_of(rows), style, None) for style in _lines.Escape}
    table = _lines.join_rows(
        [escaped[_lines.Escape.CSV], numbers], inputs.spans_of([b"", b",", b"\n"])
    )
    records = csv.reader(io.StringIO(table.decode(), newline=""))
    for (cell, number), row, value in zip(records, rows, values, strict=True):
        assert cell.encode() in (row, b"'" + row)
        assert float(number) == value or not math.isfinite(value)


HEADER_VALUES = (b"-1", b"0", b"3", b"1e999", b"9" * 30, b"null", b"true", b'"x"', b"[]", b"{}")


def damaged_header(rng, header):
    if rng.random() < 0.4:
        parts = header.split(b",")
        at = rng.randrange(len(parts))
        parts[at] = b"".join(parts[at].rpartition(b":")[:2]) + rng.choice(HEADER_VALUES)
        header = b",".join(parts)
    return inputs.mutated(rng, header, 0.1)


def damaged_sections(rng, header, data):
    """Damage what the sections hold, under any compression, and mend their table to match."""
    blocks = []
    for section in header["sections"]:
        _, kind, count, compressed = section
        size = count * int(kind[1]) if compressed is None else compressed
        block, data = data[:size], data[size:]
        block = bytearray(block if compressed is None else zlib.decompress(block))
        if block and rng.random() < 0.15:
            block[rng.randrange(len(block))] = rng.choice((0, 1, 2, 19, 20, 127, 128, 255))
        block = inputs.mutated(rng, bytes(block), 0.05)
        section[2] = len(block) // int(kind[1])
        if compressed is not None:
            block = inputs.mutated(rng, zlib.compress(block), 0.03)
            section[3] = len(block)
        blocks.append(block)
    return json.dumps(header, separators=(",", ":")).encode(), b"".join(blocks)


def damaged_file(rng, model):
    """Damage a .lrc file, and mend the checksum so that the loader reads on."""
    whole = model_bytes(model)
    (size,) = struct.unpack_from("<I", whole, 12)
    header, data = damaged_sections(rng, json.loads(whole[16 : 16 + size]), whole[16 + size : -4])
    header = damaged_header(rng, header)
    body = whole[:12] + struct.pack("<I", len(header)) + header + inputs.mutated(rng, data, 0.1)
    return inputs.mutated(rng, body + struct.pack("<I", zlib.crc32(body)), 0.1)


def damaged_text(rng, model):
    write_text_model(model, file := io.BytesIO())
    header, blank, rest = file.getvalue().partition(b" ")
    whole = damaged_header(rng, header) + blank + inputs.mutated(rng, rest, 0.5)
    return rng.choice((whole, whole, inputs.mutated(rng, b" 0.5\ngood 1\nbad -1e-3\n", 0.7)))


def model_file(rng):
    """A damaged model is refused, or else it scores without touching memory that is not its own."""
    sample = inputs.text(rng)[:60]
    builder = TokenBuilder("text", TextFeatures(3))
    builder.add(Spans.of_bytes([sample]))
    model = random_model(rng, builder.finish()[1], TextFeatures(3, stop_words=["a"]))
    if model.task.width == 1 and rng.random() < 0.5:
        model = replace(model, task=OneNumber())
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        path.write_bytes((damaged_text if rng.random() < 0.25 else damaged_file)(rng, model))
        try:
            loaded = load_model(path)
            assert loaded.weights.dense().shape == (len(loaded.vocabulary), loaded.task.width)
            scorer = FusedScorer(loaded)
            scorer.hypothesis(dict.fromkeys(loaded.vocabulary, 1))
            loaded.answer(scorer.margins(inputs.spans_of([sample]), "text"))
        except Error:
            pass


def damaged_count(rng, data):
    """Overwrite four bytes, most often near the start, where the counts are."""
    at = 4 * rng.randrange(1, 23) if rng.random() < 0.5 else rng.randrange(4, len(data) - 4)
    count = rng.choice((-1, 0, 1, 2, 64, 65, 2**31 - 1, -(2**31), rng.randrange(300)))
    return data[:at] + struct.pack("<i", count) + data[at + 4 :]


def fasttext(rng):
    """A whole file scores as the pure twin does. A damaged one is refused, or scores safely."""
    marks = (b"", b"", b"", b"", b" </s> ", b" a1 ", b" __label__0 ")
    rows = [
        inputs.text(rng) + rng.choice(marks) + inputs.text(rng) for _ in range(rng.randrange(5))
    ]
    rows = [row.decode(errors="replace").encode() for row in rows]
    tokens = sorted({*b" ".join(rows).replace(b"\0", b" ").split(), b"</s>", b"\xff"})
    words = [
        token for token in tokens if rng.random() < 0.6 and not re.match(rb"(a|_.*)\d$", token)
    ]
    whole = inputs.fasttext_file(rng, words)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        path.write_bytes(whole)
        model, twin = load_model(path), FastText(path)
        names = [name.decode() for name in twin.labels]
        order = [names.index(own if own in names else f"__label__{own}") for own in model.classes]
        margins = HashedScorer(model).margins(inputs.spans_of(rows), "text")
        for found, row in zip(model.task.class_probabilities(margins), rows, strict=True):
            if len(row) < 2000:
                assert np.allclose(found, np.take(twin.hypothesis(row.decode()), order), atol=1e-4)
        damaged = (
            damaged_count(rng, whole),
            inputs.mutated(rng, whole, 0.7),
            damaged_file(rng, model),
        )
        for number, content in enumerate(damaged):
            (path := Path(folder, str(number))).write_bytes(content)
            with contextlib.suppress(Error):
                spans = inputs.spans_of([inputs.mutated(rng, row) for row in rows])
                assert np.isfinite(Scorer(load_model(path)).whole.margins(spans, "text")).all()


TARGETS = {own.__name__: own for own in (text, features, lines, cells, model_file, fasttext)}


def run_case(name, seed):
    """The seed also chooses the vector target of the text loops."""
    usable = [target for target, runs in _cpu.runs().items() if runs]
    _text.use_loops(simd.text_loops(usable[seed % len(usable)]))
    try:
        TARGETS[name](random.Random(seed))
    finally:
        _text.use_loops(simd.text_loops())


if __name__ == "__main__":
    run_case(sys.argv[1], int(sys.argv[2]))
