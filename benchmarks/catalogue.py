"""Generated short texts in thousands of classes, like the titles of a shop's catalogue."""

import numpy as np

from benchmarks.harness.cache import scaled
from benchmarks.workloads import Texts

N_CLASSES = 2000
CLASSES_PER_GROUP = 10

_N_WORDS = 60_000
_OWN_WORDS = 40
# Where a word comes from: the whole language, the class's group, or the class itself.
_SOURCES = (0.55, 0.2, 0.25)
_MISLABELLED = 0.03


def catalogue(part: str) -> Texts:
    """The "train" or "test" rows. Words and class sizes follow Zipf's law.

    Ten classes make a group and share some words, so `labels // CLASSES_PER_GROUP` labels the same
    rows with a tenth of the classes. A few rows carry the label of another class of their group.
    """
    language = np.random.default_rng(0)
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
    lengths = np.log(np.arange(8, _N_WORDS + 8)).astype(int) // 2 + language.integers(
        1, 4, _N_WORDS
    )
    spellings = np.array(["".join(language.choice(letters, n)) for n in lengths], dtype=object)
    of_class = _zipf(language, _N_WORDS, (N_CLASSES, _OWN_WORDS), offset=300)
    of_group = _zipf(language, _N_WORDS, (N_CLASSES // CLASSES_PER_GROUP, _OWN_WORDS), offset=100)
    by_size = language.permutation(N_CLASSES)

    random = np.random.default_rng(1 if part == "train" else 2)
    n_rows = scaled(200_000 if part == "train" else 10_000)
    labels = by_size[_zipf(random, N_CLASSES, n_rows, offset=10)]
    groups = labels // CLASSES_PER_GROUP
    shape = (n_rows, 16)
    ranks = _zipf(random, _OWN_WORDS, shape, offset=1)
    choices = [
        _zipf(random, _N_WORDS, shape, offset=2),
        of_group[groups[:, None], ranks],
        of_class[labels[:, None], ranks],
    ]
    words = spellings[np.choose(random.choice(3, shape, p=_SOURCES), choices)]
    sizes = random.integers(5, 17, n_rows)
    neighbours = groups * CLASSES_PER_GROUP + random.integers(0, CLASSES_PER_GROUP, n_rows)
    return Texts(
        [" ".join(row[:size]) for row, size in zip(words, sizes, strict=True)],
        np.where(random.random(n_rows) < _MISLABELLED, neighbours, labels),
    )


def _zipf(random: np.random.Generator, n_values: int, shape, offset: int) -> np.ndarray:
    """Draws in which value k has a probability proportional to 1 / (k + offset)."""
    chances = 1 / np.arange(offset, offset + n_values)
    return random.choice(n_values, shape, p=chances / chances.sum())
