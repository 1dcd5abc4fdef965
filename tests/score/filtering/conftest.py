"""A small seeded corpus, and models of each task for it."""

import json
from pathlib import Path

import numpy as np
import pytest

import lrcore


def _texts(n_rows, seed):
    random = np.random.default_rng(seed)
    sizes = random.integers(3, 30, n_rows)
    return [" ".join(f"w{word}" for word in random.integers(60, size=size)) for size in sizes]


def _fit(labels_of, **settings):
    texts = _texts(300, seed=0)
    model = lrcore.LogisticRegression(weighting="tfidf")
    return model.fit(texts, [labels_of(text.split()) for text in texts], **settings)


@pytest.fixture(scope="session")
def model():
    def label(words):
        return "good" if 2 * sum(w < "w36" for w in words) > len(words) else "bad"

    return _fit(label, positive="good")


@pytest.fixture(scope="session")
def languages():
    return _fit(lambda words: ["de", "en", "nl", "fr"][int(min(words)[1:]) % 4])


@pytest.fixture(scope="session")
def topics():
    return _fit(lambda words: [name for name in ("w1", "w2", "w3") if name in words])


@pytest.fixture(scope="session")
def texts():
    return _texts(600, seed=1)


@pytest.fixture(scope="session")
def records(texts):
    return [f"{json.dumps({'id': row, 'text': text})}\n".encode() for row, text in enumerate(texts)]


@pytest.fixture
def save(tmp_path, monkeypatch):
    """save(name, content) writes a file. The test runs in its own folder."""
    monkeypatch.chdir(tmp_path)

    def write(name, content):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else b"".join(content))

    return write


@pytest.fixture
def crawl(save, records):
    """The records as three shards in crawl/."""
    for start, name in [(0, "a"), (200, "b"), (400, "more/c")]:
        save(f"crawl/{name}.jsonl", records[start : start + 200])
    return "crawl"


@pytest.fixture(scope="session")
def rows_in(files):
    """rows_in(folder) gives the records of all the JSON Lines under a folder."""
    return lambda folder: [*map(json.loads, b"".join(files(folder).values()).splitlines())]


@pytest.fixture(scope="session")
def summary_of():
    return lambda folder: json.loads(Path(folder, "_lrcore/summary.json").read_text())


@pytest.fixture(scope="session")
def files():
    """files(folder) gives the content of each shard under a folder, and of any stray file."""

    def read(folder):
        paths = sorted(path for path in Path(folder).rglob("*") if path.is_file())
        named = {path.relative_to(folder).as_posix(): path for path in paths}
        return {name: path.read_bytes() for name, path in named.items() if name[0] != "_"}

    return read
