"""A seeded corpus of any size, whose vocabulary grows as that of English does.

Words follow Zipf's law with a tail that never ends. Each is often followed by one of a few
others, so that pairs recur. The label shows in the words that a text prefers, and in pairs, since
a negation turns the next word round. No text is a copy of another.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks.harness.cache import cached_file, scaled

SHARD_MEGABYTES = 17.5
_MEAN_WORDS, _BYTES_A_ROW = 230, 1125
_LETTERS = np.frombuffer(b"etaoinshrdlucmfwypvbgkqjxz", np.uint8)
_SPELT_WORDS, _LONGEST = 2**22, 16
_FOLLOWS, _LEANS, _NEGATED, _NEGATION = 0.8, 0.07, 0.25, 7


def _ranks(random: np.random.Generator, count: int) -> np.ndarray:
    """Nine words in ten are among the commonest 5,000, and the others fall off as a power."""
    draws = random.random(count)
    common = 2 * 2500 ** (draws / 0.9) - 2
    return (
        np.where(draws < 0.9, common, 4998 * (0.1 / (1 - draws)) ** 1.15)
        .clip(max=2**40)
        .astype(int)
    )


def _spelt(ranks: np.ndarray) -> np.ndarray:
    """A row for each word: its letters, then NULs, then a space. Rarer words are longer."""
    numbers = (ranks + 27) * 701 ** np.digitize(ranks, [30, 1000])
    table = np.zeros((len(ranks), _LONGEST), np.uint8)
    for place in range(_LONGEST - 1):
        table[:, place] = _LETTERS[numbers % 26] * (numbers > 0)
        numbers //= 26
    table[:, -1] = ord(" ")
    return table


@cache
def _spellings() -> np.ndarray:
    return _spelt(np.arange(_SPELT_WORDS)).view(f"V{_LONGEST}")[:, 0]


def lines(n_rows: int, label: int, seed: int) -> bytes:
    """Return texts of class 0 or 1, as lines that lrcore and fastText both read."""
    random = np.random.default_rng([seed, label])
    lengths = 5 + (random.lognormal(-0.18, 0.6, n_rows) * (_MEAN_WORDS - 5)).astype(int)
    ranks = _ranks(random, lengths.sum())
    followers = 2 * np.flatnonzero(random.random(len(ranks) // 2) < _FOLLOWS) + 1
    ranks[followers] = (ranks[followers - 1] * 31 + random.geometric(0.6, len(followers))) % 60
    # Of two neighbouring ranks, one leans to each class.
    places = np.flatnonzero(random.random(len(ranks)) < _LEANS)
    is_negated = random.random(len(places)) < _NEGATED
    leaning = 4 * (_ranks(random, len(places)) + 16)
    agrees = random.random(len(places)) < 0.9
    ranks[places] = leaning + (label ^ is_negated ^ ~agrees)
    ranks[places[is_negated] - 1] = _NEGATION
    table = _spellings().take(ranks, mode="clip").view(np.uint8).reshape(-1, _LONGEST)
    table[ranks >= _SPELT_WORDS] = _spelt(ranks[ranks >= _SPELT_WORDS])
    table[lengths.cumsum() - 1, -1] = ord("\n")
    texts = table.tobytes().translate(None, b"\0").splitlines(keepends=True)
    return b"__label__%d " % label + (b"__label__%d " % label).join(texts)


def _write(label: int, seed: int, path: Path) -> None:
    path.write_bytes(lines(scaled(int(SHARD_MEGABYTES * 1e6)) // _BYTES_A_ROW, label, seed))


def shards(megabytes: float) -> list[Path]:
    """Files that each hold one class, with all those of class 0 first."""
    seeds = range(1, 1 + round(megabytes / SHARD_MEGABYTES / 2))
    return [_shard(label, seed) for label in (0, 1) for seed in seeds]


def accuracy(predict: Callable[[list[str]], Sequence[object]]) -> float:
    """Return the share of right answers to some 60,000 other texts."""
    paths = (_shard(label, seed) for label in (0, 1) for seed in (0, 10**6))
    rows = (line.split(" ", 1) for path in paths for line in path.read_text().splitlines())
    labels, texts = zip(*rows, strict=True)
    answers = zip(predict(list(texts)), labels, strict=True)
    return float(np.mean([str(answer)[-1] == label[-1] for answer, label in answers]))


def _shard(label: int, seed: int) -> Path:
    return cached_file(f"large-{label}-{seed}.txt", partial(_write, label, seed))
