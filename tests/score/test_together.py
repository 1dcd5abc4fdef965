"""Models that share their tokens give the margins that each does alone."""

from dataclasses import replace

import numpy as np
import pytest

from lrcore import LogisticRegression, TextFeatures
from lrcore.api.base import state_of
from lrcore.core.cells import Cells
from lrcore.core.spans import Spans
from lrcore.score.scorer import Scorer
from lrcore.score.together import panels


def texts(seed):
    random, letters = np.random.default_rng(seed), "abcdefghijklmnop"[seed : seed + 9]
    words = [one + other for one in letters for other in letters]
    return [" ".join(random.choice(words, random.integers(0, 20))) for _ in range(200)]


def scorer(seed, n_classes=2, **settings):
    labels = [sum(map(ord, text[:2])) % n_classes for text in texts(seed)]
    return state_of(LogisticRegression(**settings).fit(texts(seed), labels)).scorer


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"max_size": 3000},
        {"weighting": "count"},
        {"weighting": "nb"},
        {"l1": 0.1, "weighting": "binary"},
    ],
    ids=str,
)
def test_the_margins_are_each_models_own(settings):
    scorers = [scorer(seed, **settings) for seed in range(3)]
    found, cells = panels(scorers, [0] * 3), Cells([Spans.of([*texts(3), "", "unknown"])])
    assert found[0] is found[1] is found[2]
    for place, margins in found[0].apart(found[0].scorer.margins(cells)).items():
        np.testing.assert_allclose(margins, scorers[place].margins(cells), rtol=0, atol=1e-12)


def test_a_scaled_norm_and_several_classes():
    model = scorer(0, weighting="binary").model
    scaled = Scorer(replace(model, norm_scale=np.linspace(0, 2, len(model.vocabulary))))
    scorers, cells = [scorer(1, 3, weighting="binary"), scaled], Cells([Spans.of(texts(1))])
    panel, same = panels(scorers, [0, 0])
    assert panel is same
    for place, margins in panel.apart(panel.scorer.margins(cells)).items():
        np.testing.assert_allclose(margins, scorers[place].margins(cells), rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    ("settings", "columns"),
    [
        ({"features": TextFeatures(1)}, 0),
        ({"features": TextFeatures(fold_widths=False)}, 0),
        ({"weighting": "count"}, 0),
        ({"max_size": 3000}, 0),
        ({"n_classes": 9, "weighting": "binary"}, 0),
        ({}, 1),
    ],
    ids=str,
)
def test_models_that_differ_stay_apart(settings, columns):
    first, other = panels([scorer(0), scorer(1, **settings)], [0, columns])
    assert (list(first.members), list(other.members)) == ([0], [1])


def test_the_norm_of_counts_cannot_be_shared():
    first, other = panels([scorer(seed, weighting="tfidf") for seed in (0, 1)], [0, 0])
    assert first is not other
