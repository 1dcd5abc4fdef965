"""The estimator's cost and gradient, on rows whose features are numbered in another way."""

import numpy as np
import pytest

import lrcore


def reviews(seed, n_rows, n_words, kind):
    random = np.random.default_rng(seed)
    words = random.integers(n_words, size=(n_rows, 12))
    texts = [" ".join(chr(97 + word % 26) * (2 + word // 26) for word in row) for row in words]
    if kind == "labels":
        return texts, [sorted({"abc"[row[0] % 3], "abc"[row[1] % 3]}) for row in words]
    return texts, (words[:, 0] % kind).tolist()


@pytest.mark.parametrize("kind", [2, 3, "labels"])
@pytest.mark.parametrize("weighting", ["count", "tfidf"])
@pytest.mark.parametrize("l1", [0, 0.5])
@pytest.mark.parametrize("n_rows", [8, 200], ids=["fewer entries", "fewer weights"])
def test_they_follow_from_the_predictions(kind, weighting, l1, n_rows):
    features = lrcore.TextFeatures(ngrams=1)
    model = lrcore.LogisticRegression(2, l1=l1, weighting=weighting, features=features)
    model.fit(*reviews(0, 100, 40, kind))
    texts, labels = reviews(1, n_rows, 50, kind)
    data = lrcore.Dataset.from_texts(texts, labels, features=features)

    chances = model.predict_proba(texts)
    truth = np.array([[c in np.atleast_1d(label) for c in model.classes] for label in labels])
    right = np.where(truth, chances, 1 - chances) if kind == "labels" else chances[truth]
    weights = np.array(list(model.weights.values()))
    penalties = np.square(weights).sum() + l1 * np.abs(weights).sum()
    assert model.cost(data) == pytest.approx(penalties - np.log(right).sum(), rel=1e-6)

    residuals = (chances - truth)[:, 1 if kind == 2 else slice(None)]
    slopes, bias_slopes = model.gradient(data)
    np.testing.assert_allclose(bias_slopes, residuals.sum(axis=0), atol=1e-5)
    assert set(slopes) == {*model.weights, *" ".join(texts).split()} > set(model.weights)
    if weighting == "count":
        for word, slope in slopes.items():
            weight = np.array(model.weights.get(word, 0.0))
            of_loss = np.array([text.split().count(word) for text in texts]) @ residuals
            np.testing.assert_allclose(
                slope, of_loss + 2 * weight + l1 * np.sign(weight), atol=1e-5
            )
