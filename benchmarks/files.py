"""The workloads as input files, kept in the cache."""

import string
from collections.abc import Iterable
from functools import cache
from itertools import cycle, islice
from pathlib import Path

import pyarrow
import pyarrow.csv
import pyarrow.parquet
from sklearn.datasets import dump_svmlight_file

from benchmarks.harness.cache import cached_file, scaled
from benchmarks.workloads import reviews, sentences, tokenised, workload

_CYRILLIC = "абцдефгхийклмнопярстувшжыз"
SCRIPTS = {
    "ASCII": {},
    "Cyrillic": str.maketrans(string.ascii_letters, _CYRILLIC + _CYRILLIC.upper()),
    "accented": str.maketrans("cuCU", "çüÇÜ"),
}
"""Respellings that keep a text's words and change only its alphabet."""


def for_vowpal_wabbit(text: str) -> str:
    return "| " + tokenised(text).replace(":", "COLON").replace("|", "BAR")


_PREPARATIONS = {"txt": str, "tokens": tokenised, "vw": for_vowpal_wabbit}


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{line}\n" for line in lines)


def megabytes(path: Path) -> float:
    return path.stat().st_size / 1e6


def _texts(length: str, script: str) -> list[str]:
    texts = reviews("test").texts if length == "long" else sentences()
    return [text.translate(SCRIPTS[script]) for text in texts] if SCRIPTS[script] else texts


@cache
def _rows_in(size: int, length: str, script: str) -> int:
    texts = _texts(length, script)
    return scaled(size * 10**6) * len(texts) // sum(len(text.encode()) + 1 for text in texts)


def text_file(length: str, size: int, form: str = "txt", script: str = "ASCII") -> Path:
    """The "long" or "short" texts, repeated until as plain lines they are `size` megabytes.

    Every form (txt, tokens, vw, csv or parquet) of one size holds the same rows.
    """

    def write(path: Path) -> None:
        texts, n_rows = _texts(length, script), _rows_in(size, length, script)
        if form in _PREPARATIONS:
            write_lines(path, islice(cycle(map(_PREPARATIONS[form], texts)), n_rows))
            return
        rows = pyarrow.table({"id": range(n_rows), "text": list(islice(cycle(texts), n_rows))})
        if form == "csv":
            pyarrow.csv.write_csv(rows, path)
        else:
            # A dictionary would store each repeated text once, as it cannot with real ones.
            pyarrow.parquet.write_table(rows, path, use_dictionary=False)

    return cached_file(f"{length}-{script}-{size}.{form}", write)


def labelled_reviews(script: str = "ASCII") -> Path:
    """The training reviews in the `text` format."""

    def write(path: Path) -> None:
        rows = zip(*reviews("train"), strict=True)
        write_lines(path, (f"{2 * y - 1:+} {text.translate(SCRIPTS[script])}" for text, y in rows))

    return cached_file(f"reviews-{script}.txt", write)


def words_as_pairs() -> Path:
    def write(path: Path) -> None:
        with path.open("w", encoding="utf-8", newline="\n") as file:
            for text, label in zip(*reviews("train"), strict=True):
                words = dict.fromkeys(tokenised(text).split())
                print(f"{2 * label - 1:+}", *(f"{word} 1" for word in words), file=file)

    return cached_file("words.pairs", write)


def words_as_svmlight(copies: int = 1) -> Path:
    def write(path: Path) -> None:
        if copies > 1:
            path.write_bytes(words_as_svmlight().read_bytes() * copies)
        else:
            matrix, labels = workload("words")
            dump_svmlight_file(matrix, 2 * labels - 1, str(path), zero_based=False)

    return cached_file(f"words-{copies}.svmlight", write)
