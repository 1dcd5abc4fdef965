"""The first cases of each fuzz target, on the ordinary build."""

import importlib
from pathlib import Path

import pytest


@pytest.mark.parametrize("name", ["text", "features", "lines", "cells", "model_file", "fasttext"])
def test_seeded_cases(name, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "fuzz")
    targets = importlib.import_module("targets")
    for seed in range(200):
        print(f"python fuzz/targets.py {name} {seed}")  # the last line shown repeats a failure
        targets.run_case(name, seed)
