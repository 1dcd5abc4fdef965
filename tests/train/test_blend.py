"""The default recipe for raw text: its mix, its calibration and its conduct on awkward data."""

import numpy as np
import pytest
from scipy.special import expit

from lrcore import LogisticRegression
from lrcore.data.dataset import Dataset


@pytest.fixture
def blend(fit_grid):
    def fitted(texts, labels, weights=None, **settings):
        return fit_grid(Dataset.from_texts(texts, labels), [weights], [1.0], **settings)[0][0]

    return fitted


def predicted(margins):
    return (margins[:, 0] > 0).astype(int) if margins.shape[1] == 1 else margins.argmax(axis=1)


def noisy_texts(labels, lean, seed=0):
    """Texts in which a word is `lean` times as likely in its own class."""
    random = np.random.default_rng(seed)
    words = np.arange(2000)
    odds = [np.where(words % 2 == label, lean, 1) / (words + 10) for label in (0, 1)]
    drawn = [random.choice(words, (len(labels), 12), p=side / side.sum()) for side in odds]
    return [" ".join(map(str, drawn[label][row])) for row, label in enumerate(labels)]


@pytest.mark.parametrize("share", [0.5, 0.1])
@pytest.mark.parametrize("lean", [1, 2, 4])
def test_probabilities_are_calibrated_from_noise_to_strong_signal(blend, lean, share):
    labels = (np.random.default_rng(1).random(8000) < share).astype(int)
    training = np.arange(len(labels)) < 2000
    chances = expit(blend(noisy_texts(labels, lean), labels, training * 1.0).margins[~training, 0])
    gaps = np.bincount((chances * 10).astype(int), chances - labels[~training])
    assert abs(gaps).sum() / len(chances) < 0.04


@pytest.mark.parametrize("copies", [1, 50])
@pytest.mark.parametrize(
    ("texts", "labels"),
    [
        (["good", "bad"], [1, 0]),
        (["a good film", "a bad film", "a good book", "a bad book"], [1, 0, 1, 0]),
        (["fine plot", "dull plot", "great cast", "awful cast", "so dire"], [1, 0, 1, 0, 0]),
        (["red", "green", "blue"], [0, 1, 2]),
        (["win cash now", "see you", "see me at six", "call me", "at home now"], [1, 0, 0, 0, 0]),
        (["", "good"], [0, 1]),
    ],
)
def test_a_handful_of_rows_is_learnt(blend, texts, labels, copies):
    assert predicted(blend(texts * copies, labels * copies).margins).tolist() == labels * copies


def test_a_class_of_one_row_is_learnt_and_spoils_nothing(blend):
    labels = [0, 1] * 200
    texts = noisy_texts(labels, 4)
    weights = np.repeat([0.0, 1.0], [100, 301])
    result = blend([*texts, "quite another matter"], [*labels, 2], weights)
    assert predicted(result.margins)[-1] == 2
    assert np.mean(predicted(result.margins)[:100] == labels[:100]) > 0.85


def test_a_class_that_training_lacks_is_never_predicted(blend):
    labels = [0, 1] * 50
    result = blend([*noisy_texts(labels, 4), "else"], [*labels, 2], np.repeat([1.0, 0.0], [100, 1]))
    assert np.isfinite(result.margins).all()
    assert 2 not in predicted(result.margins)


def test_blank_texts_give_the_class_shares(blend):
    result = blend([""] * 4, [1, 1, 1, 0])
    np.testing.assert_allclose(expit(result.margins), 0.75, atol=1e-3)


@pytest.mark.parametrize("tol", [1e-2, 1e-10])
def test_tol_governs_the_final_fit(blend, tol):
    labels = [0, 1] * 200
    report = blend(noisy_texts(labels, 2), labels, tol=tol).report
    assert report.reason == "tol"
    assert report.bound <= tol


def test_questions_beat_plain_counts(fit_grid, corpora):
    parts = [(corpora / "trec" / f"{name}.txt").read_bytes() for name in ("train", "test")]
    lines = [line.decode("latin-1") for line in b"".join(parts).splitlines()]
    data = Dataset.from_texts([line[2:] for line in lines], [line[0] for line in lines])
    training = np.arange(len(data)) < len(parts[0].splitlines())

    def accuracy(weighting):
        ((result,),) = fit_grid(data, [training * 1.0], [1.0], weighting=weighting)
        return np.mean((predicted(result.margins) == data.codes)[~training])

    assert accuracy("blend") >= max(0.89, accuracy("count"))


@pytest.mark.parametrize("settings", [{}, {"l1": 0.1}, {"weighting": "tfidf"}, {"solver": "gd"}])
def test_texts_give_the_model_that_their_counted_words_give(settings):
    labels = [0, 1] * 100
    texts = noisy_texts(labels, 4)
    counted = Dataset.from_texts(texts, labels)
    assert counted.to_csr().max() > 1
    direct = LogisticRegression(**settings).fit(texts, labels)
    assert dict(direct.weights) == dict(LogisticRegression(**settings).fit(counted).weights)
