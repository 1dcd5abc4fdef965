"""fastText's own files of classifiers, .bin and .ftz, read as a HashedModel."""

import mmap
import shutil
import struct
from collections.abc import Callable
from contextlib import suppress
from tempfile import TemporaryFile
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lrcore import _lines, _text
from lrcore.core.errors import InputError
from lrcore.core.matrix import runs
from lrcore.core.spans import Spans
from lrcore.core.threads import checkpoint
from lrcore.core.types import Ids, Offsets, PathLike, Singles
from lrcore.core.vocabulary import Vocabulary
from lrcore.model.hashed import LABEL_PREFIX, HashedModel, Hashing, hashed_model
from lrcore.model.layers import Layers
from lrcore.targets.classes import ordered_task
from lrcore.targets.task import OneOfManySigmoids, SeveralLabels, Task, one_label_task

__all__ = ["read_fasttext"]

_LOSSES = {1: "hs", 2: "ns", 3: "softmax", 4: "ova"}
_CLASSIFIER = 3
_COUNT_AND_KIND = 9  # the bytes after an entry's name and its NUL
_CODES = 256
_NUMBERS_AT_ONCE = 1 << 17  # of a matrix; so many stay in the cache
_CUT_SHORT = "it is cut short, or a count in it is impossible"


class _Dictionary(NamedTuple):
    words: Spans
    labels: list[str]
    label_counts: list[int]
    buckets: NDArray[np.int32] | None
    """In a pruned model, the number of each kept bucket beside its place among the kept."""
    has_one_label: bool
    """Whether the training lines had one label each."""


class _Matrix(NamedTuple):
    n_rows: int
    take: Callable[[Offsets], Singles]


class _Cursor:
    """Reads a file from the start. Each count is checked against the bytes that are left."""

    def __init__(self, data: memoryview):
        self.rest = data

    def bytes(self, count: int) -> memoryview:
        if not 0 <= count <= len(self.rest):
            raise ValueError(_CUT_SHORT)
        taken, self.rest = self.rest[:count], self.rest[count:]
        return taken

    def numbers(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(f"<{layout}", self.bytes(struct.calcsize(f"<{layout}")))

    def table(self, kind: str, n_rows: int, width: int) -> NDArray[Any]:
        size = n_rows * width * np.dtype(kind).itemsize if min(n_rows, width) >= 0 else -1
        return np.frombuffer(self.bytes(size), f"<{kind}").reshape(n_rows, width)


def read_fasttext(file: BinaryIO, path: PathLike) -> tuple[HashedModel, str]:
    """Return the model and its file's version. Damage is a ValueError."""
    cursor = _Cursor(_mapped(file))
    _, version, dim, _, _, _, _, ngrams, loss, kind, n_buckets, minn, maxn = cursor.numbers("13i")
    cursor.numbers("id")
    if version not in (11, 12):
        reason = f"this is a fastText file of version {version}, and lrcore reads 11 and 12"
        raise InputError(f"{reason}; save it again with fastText 0.9", path)
    if kind in (1, 2):
        raise InputError(
            "this fastText file holds word vectors, not a classifier; give a model from "
            "`fasttext supervised`, or to train with these vectors give their .vec file as --prior",
            path,
        )
    if kind != _CLASSIFIER or loss not in _LOSSES or dim < 1:
        raise ValueError("its settings are impossible")
    words, labels, counts, buckets, has_one_label = _dictionary(cursor)
    (is_quantised,) = cursor.numbers("?")
    inputs = _matrix(cursor, is_quantised, dim)
    outputs = _matrix(cursor, cursor.numbers("?")[0] and is_quantised, dim)
    if cursor.rest:
        raise ValueError("it goes on past the end of the model")

    is_text = ~_lines.invalid_rows(words)  # no text can have any other word
    kept, places = (None, None) if buckets is None else buckets[buckets[:, 0].argsort()].T.copy()
    unmarked = tuple(label for label in labels if not label.startswith(LABEL_PREFIX))
    longest_run = max(maxn, 0) * (version > 11)
    hashing = Hashing(max(ngrams, 1), max(minn, 0), longest_run, n_buckets, unmarked, kept)
    if inputs.n_rows != words.n_rows + hashing.n_rows or outputs.n_rows != len(labels):
        raise ValueError("its weights do not fit its words, buckets and labels")
    if places is None:
        places = np.arange(n_buckets, dtype=np.int32)
    elif not np.array_equal(np.sort(places), np.arange(len(places))):
        raise ValueError("its list of buckets is impossible")

    with np.errstate(all="ignore"):  # the model refuses weights that are not finite
        task, output, tree = _head(_LOSSES[loss], labels, counts, has_one_label, outputs, path)
        rows = np.append(np.flatnonzero(is_text), places + np.int64(words.n_rows))
        layers = _layers(inputs, rows, output, tree)
    words = words.take(is_text)
    vocabulary = Vocabulary.from_buffers(words.packed(), words.ends - words.starts)
    settings = {"trained_by": "fastText", "loss": _LOSSES[loss], "dim": dim}
    return hashed_model(vocabulary, hashing, layers, task, settings), f"fastText {version}"


def _mapped(file: BinaryIO) -> memoryview:
    """The matrix that comes last is needed first, and the one before it may be gigabytes."""
    with suppress(OSError, ValueError):
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    with TemporaryFile() as copy:  # of a pipe, or of a URL's file
        shutil.copyfileobj(file, copy, 1 << 24)
        copy.flush()
        return memoryview(mmap.mmap(copy.fileno(), 0, access=mmap.ACCESS_READ))


def _dictionary(cursor: _Cursor) -> _Dictionary:
    n_entries, n_words, n_labels, _, n_kept = cursor.numbers("3i2q")
    gap = 1 + _COUNT_AND_KIND
    if n_words < 0 or n_labels < 1 or not n_words + n_labels == n_entries <= len(cursor.rest) / gap:
        raise ValueError(_CUT_SHORT)
    ends = np.empty(n_entries, np.int64)
    if not _text.find_entries(cursor.rest, n_words, ends):
        raise ValueError(_CUT_SHORT)
    names = Spans(cursor.bytes(int(ends[-1]) + gap), np.append(0, ends[:-1] + gap), ends)
    words, labels = names.take(slice(n_words)), names.take(slice(n_words, None))

    def counts(entries: Spans) -> list[int]:
        return [struct.unpack_from("<q", names.data, end + 1)[0] for end in entries.ends.tolist()]

    # fastText ends each line with this word, so its count is that of the lines.
    short = words.take(words.ends - words.starts == len("</s>"))
    n_lines = counts(short.take(np.array([own == b"</s>" for own in short.to_bytes()], np.bool_)))
    return _Dictionary(
        words,
        [label.decode(errors="backslashreplace") for label in labels.to_bytes()],
        counts(labels),
        None if n_kept == -1 else cursor.table("i4", n_kept, 2),
        # A few lines may be blank, and the last may lack its end.
        any(0.95 * count <= sum(counts(labels)) <= count + 1 for count in n_lines),
    )


def _matrix(cursor: _Cursor, is_quantised: bool, dim: int) -> _Matrix:
    has_norms = is_quantised and cursor.numbers("?")[0]
    n_rows, width = cursor.numbers("2q")
    if width != dim:
        raise ValueError("a matrix does not have its dimensions")
    if not is_quantised:
        # The numbers need not be aligned, and NumPy moves bytes faster than such floats.
        table = cursor.table("u1", n_rows, 4 * dim)
        return _Matrix(n_rows, lambda rows: table.take(rows, axis=0).view("<f4"))
    vectors = _decoder(cursor, cursor.bytes(*cursor.numbers("i")), n_rows, dim)
    if not has_norms:
        return _Matrix(n_rows, vectors)
    norms = _decoder(cursor, cursor.bytes(n_rows), n_rows, 1)
    return _Matrix(n_rows, lambda rows: vectors(rows) * norms(rows))


def _decoder(
    cursor: _Cursor, codes: memoryview, n_rows: int, dim: int
) -> Callable[[Offsets], Singles]:
    """Read a codebook. A row has a code for each of its parts, which names one of 256 vectors."""
    own_dim, n_parts, width, last = cursor.numbers("4i")
    fits = own_dim == dim == (n_parts - 1) * width + last and 0 < last <= width and n_parts > 0
    if not fits or len(codes) != n_rows * n_parts:
        raise ValueError("a codebook does not fit its matrix")
    width = min(width, dim)
    book = np.pad(cursor.table("f4", n_parts - 1, _CODES * width), [(0, 1), (0, 0)])
    book = book.reshape(-1, width)
    book[-_CODES:, :last] = cursor.table("f4", _CODES, last)
    by_row, firsts = (
        np.frombuffer(codes, np.uint8).reshape(-1, n_parts),
        np.arange(n_parts) * _CODES,
    )
    return lambda rows: book.take(by_row[rows] + firsts, axis=0).reshape(len(rows), -1)[:, :dim]


def _head(
    loss: str, labels: list[str], counts: list[int], is_one: bool, matrix: _Matrix, path: PathLike
) -> tuple[Task, Singles, Ids | None]:
    """Return the task, a row of the output matrix for each of its margins, and any tree."""
    is_marked = all(own.startswith(LABEL_PREFIX) and own != LABEL_PREFIX for own in labels)
    classes = tuple(own.removeprefix(LABEL_PREFIX * is_marked) for own in labels)
    output = matrix.take(np.arange(matrix.n_rows))
    if loss in ("ova", "ns"):
        kind = OneOfManySigmoids if is_one and len(classes) > 1 else SeveralLabels
        return kind(classes), output, None
    if len(classes) == 1:
        reason = "this fastText model has only one label, which it gives to every text"
        raise InputError(f"{reason}; train it on two or more", path)
    tree = _huffman_tree(counts) if loss == "hs" else None
    if len(classes) > 2:
        return one_label_task(classes), output if tree is None else output[:-1], tree
    # The one fork has the first label on its right.
    toward_second = output[1:] - output[:1] if tree is None else -output[:1]
    task = ordered_task(classes)
    if task.positive is None:
        task = one_label_task(classes, has_positive=False)
    return task, toward_second if task.classes == classes else -toward_second, None


def _huffman_tree(counts: list[int]) -> Ids:
    """Join the two lightest nodes again and again. The labels' counts are falling."""
    weights, children = list(counts), []
    leaf, fork = len(counts) - 1, len(counts)
    for _ in counts[1:]:
        for _ in ("left", "right"):
            if leaf >= 0 and (fork == len(weights) or weights[leaf] < weights[fork]):
                children.append(leaf)
                leaf -= 1
            else:
                children.append(fork)
                fork += 1
        weights.append(sum(weights[child] for child in children[-2:]))
    return np.array(children, np.int32).reshape(-1, 2)


def _layers(inputs: _Matrix, rows: Offsets, output: Singles, tree: Ids | None) -> Layers:
    """Take these rows of the input matrix, times the output matrix if that makes them narrower."""
    width, dim = output.shape
    table, factor = np.empty((len(rows), min(width, dim)), np.float32), output.T.astype(np.float64)
    for run in runs(len(rows), dim, _NUMBERS_AT_ONCE) if len(rows) else ():
        checkpoint()
        table[run] = inputs.take(rows[run]) @ factor if width <= dim else inputs.take(rows[run])
    return Layers(table, None if width <= dim else output.T.copy(), tree)
