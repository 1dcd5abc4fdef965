import os
import shutil
import signal
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")

# A shell starts a background job with Ctrl-C ignored, which the tests' commands would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def corpora():
    folder = os.environ.get("LRCORE_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs the public corpora: set LRCORE_DATA to their folder")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def rated():
    """rated(n_rows, seed) gives texts, and targets near N(0, 1) that they mostly explain."""
    words = np.array(["".join(letters) for letters in product("bdgklmnprs", "aeiou", "lnrst")])
    effects = np.random.default_rng(0).normal(size=len(words))

    def make(n_rows, seed=1):
        random = np.random.default_rng(seed)
        ids = random.integers(len(words), size=(n_rows, 8))
        targets = effects[ids].sum(axis=1) / 10**0.5 + random.normal(size=n_rows) * 0.2**0.5
        return [" ".join(row) for row in words[ids]], targets

    return make


@pytest.fixture
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def save(tmp_path):
    def save(content, name="data.txt"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        names = ("chromium", "chromium-browser", "google-chrome")
        found = [*map(shutil.which, names), driver.chromium.executable_path]
        path = next((path for path in found if path and Path(path).exists()), None)
        if path is None:
            pytest.skip("needs a browser: install Chromium, or run `playwright install chromium`")
        yield driver.chromium.launch(executable_path=path)


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a corpus of a few hundred rows a large one."""
    for name, size in {
        "core.entries._LARGE": 8000,
        "core.entries._BLOCK": 4000,
        "core.entries._NEAR": 100,
        "core.shards._RUN_SIZE": 3000,
        "data.census._MANY_FEATURES": 2000,
        "data.census._MOST_HELD": 20_000,
        "data.tokenising._SAMPLE_SIZE": 60_000,
        "data.tokenising._AT_ONCE": 0.4,
        "formats.source.BLOCK_SIZE": 20_000,
    }.items():
        monkeypatch.setattr(f"lrcore.{name}", size)


@pytest.fixture(scope="session")
def corpus():
    """corpus(n_rows, n_classes) gives seeded texts with a growing vocabulary, sorted by class."""

    def make(n_rows, n_classes=2, seed=0):
        random = np.random.default_rng(seed)
        codes = np.sort(random.integers(n_classes, size=n_rows))
        ranks = random.zipf(1.3, (n_rows, 24)) % 10**6
        ranks[:, :4] = (ranks[:, :4] % 40 + 3) * n_classes + codes[:, np.newaxis]
        letters = str.maketrans("0123456789", "abcdefghij")
        rows = random.permuted(ranks, axis=1)
        return [" ".join(f"w{n}" for n in row).translate(letters) for row in rows], codes.tolist()

    return make
