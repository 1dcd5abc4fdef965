"""Small classifiers that the fasttext package trains."""

import functools
import random

import numpy as np
import pytest

COMMON = [
    "the",
    "a",
    "of",
    "film",
    "café",
    "naïve",
    "Жизнь",
    "東京",
    "😀",
    "x",
    "don't",
    "well-made",
    "snake_case",
    "<b>",
    "42",
]


@pytest.fixture(scope="session")
def fasttext():
    return pytest.importorskip("fasttext")


@pytest.fixture(scope="session")
def trained(fasttext, tmp_path_factory):
    """trained(labels, ...) is the file of a model in which `wordN` speaks for the N-th label."""

    @functools.cache
    def train(labels=5, several=False, quantised=None, prefix="__label__", **settings):
        names = [f"c{n}" for n in range(labels)] if isinstance(labels, int) else labels
        rng, folder, lines = random.Random(0), tmp_path_factory.mktemp("fasttext"), []
        # Early labels are commoner, so that fastText keeps them in this order.
        for n in [k for k in range(len(names)) for _ in range(3 + 400 // (k + 1))]:
            own = {n, rng.randrange(len(names))} if several else {n}
            words = [*rng.choices(COMMON, k=5), f"rare{rng.randrange(400)}"]
            marked = [*(prefix + names[k] for k in own), *words, *(f"word{k}" for k in own)]
            lines.append(" ".join(marked).encode() + b" caf\xe9\n")
        rng.shuffle(lines)
        (folder / "train.txt").write_bytes(b"".join(lines))
        # With few threads, version 0.9.3 leaves part of its matrix uninitialised.
        usual = {"dim": 7, "epoch": 10, "lr": 0.5, "bucket": 997, "thread": 12, "verbose": 0}
        model = fasttext.train_supervised(
            str(folder / "train.txt"), label=prefix, **usual | settings
        )
        if quantised is not None:
            model.quantize(**dict(quantised))
        model.save_model(str(folder / "model.bin"))
        return folder / "model.bin"

    return train


@pytest.fixture(scope="session")
def theirs(fasttext):
    """theirs(path, texts, classes) is fastText's probability of each class for each text."""

    def probabilities(path, texts, classes, prefix="__label__"):
        lines = [text.replace("\n", " ") for text in texts]
        found = zip(*fasttext.load_model(str(path)).predict(lines, k=-1), strict=True)
        rows = [dict(zip(*row, strict=True)) for row in found]
        return np.array([[row.get(prefix + own, 0) for own in classes] for row in rows])

    return probabilities


@pytest.fixture(scope="session")
def texts():
    rng = random.Random(1)
    words = [*COMMON, "word0", "word1", "word2", "rare7", "unseen", "é" * 9, "long" * 12]
    return [
        "",
        " \t ",
        "word1",
        "word1\tthe\rfilm\x0bof\x0cword2\0a\nnext line",
        "no\xa0break\u3000wide\x1fspace\x85",
        "__label__c1 the __label__unknown film __label__ word2",
        "word1 the </s> word2 word2",
        "</s>",
        "<s> </s>x < > <> __label_",
        "word2 " * 300 + "</s> " + "word1 " * 600,
        "__label__c0 " * 500 + "word1",
        "".join(rng.choices("漢字東京", k=700)) + " word1",
        "".join(rng.choices("abcdefghijklm", k=6000)),
        *(" ".join(rng.choices(words, k=n)) for n in [*range(1, 30), 223, 224, 257, 700]),
    ]
