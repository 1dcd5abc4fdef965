"""Show that two machines find the same tokens and give the same scores.

`compare.py write FOLDER` saves some models and what they answer. `compare.py check FOLDER`, on the
other machine, opens those models and fails unless its own answers agree.
"""

import platform
import random
import sys
from importlib.resources import files
from pathlib import Path

import numpy as np

import lrcore

TOLERANCE = 1e-12
CHARACTERS = "abc XYZ 019 '’_#.!\t\x00\x1f\xa0 éÉe\u0301 ΣσİIı Жж€😀漢字 \u1100\u1161"
SETTINGS = {
    "default": {},
    "small": {"max_size": 8000},
    "tfidf": {
        "weighting": "tfidf",
        "features": lrcore.TextFeatures(3, 4, stem=True, word_edges=True),
    },
}


def sample_texts():
    """Return sentences, and awkward text of every length up to several vectors."""
    lines = (files("lrcore.cli") / "example.txt").read_text("utf-8").splitlines()
    sentences = [line.split(maxsplit=1)[1] for line in lines]
    rng = random.Random(0)
    awkward = ["".join(rng.choices(CHARACTERS, k=length)) for length in range(300)]
    return [*sentences, *awkward, " ".join(sentences)]


def answers(path, texts):
    model = lrcore.load(path)
    rows = lrcore.Dataset.from_texts(
        texts, np.arange(len(texts)) % 2, features=model.features, threads=2
    )
    return {
        "tokens": np.frombuffer("\n".join(rows.vocabulary).encode(), np.uint8),
        "rows": np.concatenate([rows.matrix.indptr, rows.matrix.indices]),
        "margins": model.margins(texts),
        "probabilities": model.predict_proba(texts),
    }


def write(folder, texts):
    folder.mkdir(parents=True, exist_ok=True)
    training = texts[::2]
    for name, settings in SETTINGS.items():
        for n_classes in (2, 13):
            labels = [len(text) % n_classes for text in training]
            path = folder / f"{name}-{n_classes}.lrc"
            lrcore.LogisticRegression(penalty=0.1, **settings).fit(training, labels).save(path)
            np.savez(path.with_suffix(".npz"), **answers(path, texts))


def check(folder, texts):
    paths = sorted(folder.glob("*.lrc"))
    if not paths:
        sys.exit(f"{folder} has no models; run `write` first")
    for path in paths:
        expected, found = np.load(path.with_suffix(".npz")), answers(path, texts)
        for name, values in found.items():
            np.testing.assert_allclose(values, expected[name], 0, TOLERANCE, err_msg=name)
        largest = np.abs(found["margins"] - expected["margins"]).max()
        print(f"{path.stem} on {platform.machine()}: same tokens, margins within {largest:.1e}")


if __name__ == "__main__":
    action, place = sys.argv[1:]
    {"write": write, "check": check}[action](Path(place), sample_texts())
