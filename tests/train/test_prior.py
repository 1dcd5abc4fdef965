import pickle
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import lrcore
from lrcore import LogisticRegression, TextFeatures
from lrcore.api.estimator import estimator_of
from lrcore.core.matrix import Matrix
from lrcore.core.shards import InMemory, Shard
from lrcore.data.holdout import Holdout
from lrcore.data.rows import Rows
from lrcore.model.settings import Settings
from lrcore.targets.task import OneOfMany
from lrcore.train import prior
from lrcore.train.trainer import Trainer

TASKS = ("two", "many", "several")
WORDS = np.array([f"w{number}x" for number in range(4000)])
VECTORS = np.random.default_rng(0).normal(size=(len(WORDS), 12))


@cache
def corpus(task, seed, n_rows):
    """Rows that share few words, with labels that follow from the words' vectors."""
    ids = np.random.default_rng(seed).integers(len(WORDS), size=(n_rows, 8))
    margins = VECTORS[ids].sum(axis=1)[:, : 2 if task == "two" else 4]
    labels = margins.argmax(axis=1).tolist()
    if task == "several":
        labels = [np.flatnonzero(row > 0).tolist() for row in margins]
    return [" ".join(row) for row in WORDS[ids]], labels


def write(path, vectors=VECTORS, words=WORDS):
    lines = (
        f"{word} {' '.join(map(str, row))}\n" for word, row in zip(words, vectors, strict=True)
    )
    path.write_text("".join(lines), "utf-8")
    return path


@pytest.fixture
def source(tmp_path):
    return write(tmp_path / "vectors.txt")


@pytest.mark.parametrize("task", TASKS)
def test_words_that_no_training_row_has_still_count(task, source):
    train, test = corpus(task, 1, 200), corpus(task, 2, 1000)
    assert LogisticRegression().fit(*train).test(*test).roc_auc < 0.7
    assert LogisticRegression(prior=source).fit(*train).test(*test).f1 > 0.8


def test_a_model_does_not_say_where_its_prior_lay(source, tmp_path):
    LogisticRegression(prior=source).fit(*corpus("two", 1, 50)).save(tmp_path / "m.lrc")
    assert lrcore.load(tmp_path / "m.lrc").get_params()["prior"] == "vectors.txt"


def test_random_vectors_do_no_harm(tmp_path):
    noise = write(tmp_path / "noise.txt", np.random.default_rng(5).normal(size=(len(WORDS), 50)))
    rng = np.random.default_rng(6)
    ids = rng.integers(300, size=(3200, 12))
    labels = (VECTORS[ids, 0].sum(axis=1) > 0).tolist()
    texts = [" ".join(row) for row in WORDS[ids]]
    plain, misled = (
        LogisticRegression(prior=source).fit(texts[:200], labels[:200]) for source in (None, noise)
    )
    assert misled.score(texts[200:], labels[200:]) > plain.score(texts[200:], labels[200:]) - 0.01


def test_the_discriminant_is_scikit_learns_with_a_covariance_drawn_toward_a_sphere():
    points, truth = VECTORS[:600], VECTORS[:600, :3].argmax(axis=1)

    class Drawn:
        def fit(self, rows):
            sphere = 3 * 12 * np.eye(12) * points.var(axis=0).mean()  # 3 rows for each dimension
            self.covariance_ = (600 * np.cov(rows.T, bias=True) + sphere) / (600 + 3 * 12)

    task = OneOfMany((0, 1, 2))
    rows = Matrix(np.arange(601), np.arange(600, dtype=np.int32), np.ones(600), 600)
    words, counts = Shard(rows, truth, np.ones(600)), np.bincount(truth)
    learner = prior.WordVectors(np.arange(600), points.astype(np.float32), np.ones(600, bool))
    centres = prior._centres(learner._points(prior._class_sums(words, task)), counts, 600)
    covariance = learner._covariance([words], task, centres)
    directions, bias = prior._discriminant(covariance, centres, task)
    ours = task.probabilities(points @ directions + bias + np.log(counts))
    reference = LinearDiscriminantAnalysis("lsqr", covariance_estimator=Drawn()).fit(points, truth)
    assert_allclose(ours, reference.predict_proba(points), atol=1e-5)  # The vectors are float32.


@pytest.mark.parametrize("task", TASKS)
def test_the_folded_weights_give_the_learners_own_margins(task, source):
    texts, labels = corpus(task, 1, 200)
    result = lrcore.cross_validate(LogisticRegression(prior=source), texts, labels, folds=2)
    for fold in result.folds:
        scored = fold.model.predict_proba([texts[row] for row in fold.rows])
        width = result.probabilities.shape[1]
        assert_allclose(scored[:, -width:], result.probabilities[fold.rows], atol=1e-6)


def test_the_model_needs_no_source_and_can_be_shrunk(source, tmp_path):
    train, (texts, labels) = corpus("two", 1, 200), corpus("two", 2, 1000)
    model = LogisticRegression(prior=source).fit(*train)
    LogisticRegression(prior=source, max_size="16kB").fit(*train).save(tmp_path / "small.lrc")
    model.save(tmp_path / "full.lrc")
    source.unlink()
    for again in (lrcore.load(tmp_path / "full.lrc"), pickle.loads(pickle.dumps(model))):
        assert_allclose(again.predict_proba(texts), model.predict_proba(texts))
    assert (
        (tmp_path / "small.lrc").stat().st_size <= 16_000 < (tmp_path / "full.lrc").stat().st_size
    )
    assert lrcore.load(tmp_path / "small.lrc").score(texts, labels) > 0.85


def test_shards_give_the_model_that_one_does(source):
    (texts, labels), unseen = corpus("many", 1, 200), corpus("many", 2, 1000)[0]
    data, settings = lrcore.Dataset.from_texts(texts, labels), Settings(prior=source, tol=1e-14)
    halves = [slice(0, 90), slice(90, 200)]
    shards = [
        Shard(data.matrix.take(rows), data.codes[rows], np.ones(200)[rows]) for rows in halves
    ]
    whole, parted = (
        estimator_of(Trainer(Holdout(rows), settings, None, 1).train().model)
        for rows in (Rows.of(data), Rows(data, InMemory(shards), (0, 90, 200)))
    )
    assert_allclose(parted.predict_proba(unseen), whole.predict_proba(unseen), atol=1e-5)


def test_the_tables_words_are_tokenised_as_the_texts_are(tmp_path):
    words = ["Loved", "adoring", "HATED", "loathing", "new york"]
    source = write(tmp_path / "v.vec", [[1, 0], [1, 0], [-1, 0], [-1, 0], [0, 9]], words)
    model = LogisticRegression(prior=source, features=TextFeatures(stem=True))
    model.fit(["loves it", "hates it"], ["good", "bad"])
    assert model.predict(["I adore it", "I LOATHE it"]).tolist() == ["good", "bad"]
    assert "york" not in model.weights


def test_vectors_of_another_language_are_pointed_out(source):
    with pytest.warns(lrcore.DataWarning, match="only 0% of these texts' words"):
        LogisticRegression(prior=source).fit(["sehr gut", "nicht gut"], [1, 0])


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("weighting", ["count", "binary", "tfidf", "nb"])
def test_a_prior_goes_with_any_weighting(task, weighting, source):
    model = LogisticRegression(prior=source, weighting=weighting).fit(*corpus(task, 1, 200))
    assert model.test(*corpus(task, 2, 1000)).f1 > 0.8


def test_under_l1_a_prior_keeps_only_its_telling_words(source):
    train, test = corpus("two", 1, 200), corpus("two", 2, 1000)
    alone = LogisticRegression(l1=0.5).fit(*train)
    few, fewer = (LogisticRegression(prior=source, l1=l1).fit(*train) for l1 in (0.5, 1))
    assert len(fewer.weights) < len(few.weights) < len(WORDS) / 5
    assert few.score(*test) > alone.score(*test) + 0.15


def test_a_prior_goes_with_an_earlier_model(source):
    old = LogisticRegression().fit(*corpus("two", 3, 50))
    model = LogisticRegression(prior=source, init=old).fit(*corpus("two", 1, 200))
    assert set(old.weights) <= set(model.weights)
    assert model.score(*corpus("two", 2, 1000)) > 0.8


@pytest.mark.parametrize("text", [["title"], ["title", "body"]])
@pytest.mark.parametrize("task", TASKS)
def test_a_prior_serves_the_texts_of_a_table(task, text, source, tmp_path):
    def table(seed, n_rows):
        texts, labels = corpus(task, seed, n_rows)
        cuts = [len(own) if len(text) == 1 else own.index(" ", 15) for own in texts]
        rows = [
            {"title": own[:cut], "body": own[cut:], "shop": row % 3, "size": row % 7}
            for row, (own, cut) in enumerate(zip(texts, cuts, strict=True))
        ]
        return rows, labels

    columns, test = {"text": text, "category": "shop", "number": "size"}, table(2, 1000)
    assert LogisticRegression(**columns).fit(*table(1, 200)).test(*test).roc_auc < 0.7
    LogisticRegression(**columns, prior=source).fit(*table(1, 200)).save(tmp_path / "m.lrc")
    assert lrcore.load(tmp_path / "m.lrc").test(*test).f1 > 0.8


def test_a_prior_needs_raw_text(source):
    with pytest.raises(lrcore.UsageError, match="needs raw text"):
        LogisticRegression(prior=source, weighting="blend").fit([{"a": 1}, {"b": 1}], [0, 1])
