"""Weightings, minimum counts and continued training, against outside references and invariants."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_matrix, diags
from scipy.special import expit, softmax
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression

from lrcore.core.errors import UsageError
from lrcore.data.dataset import Dataset
from lrcore.data.holdout import Holdout
from lrcore.data.rows import Rows
from lrcore.model.settings import WEIGHTINGS, Settings
from lrcore.score.fused import FusedScorer
from lrcore.train import regression
from lrcore.train.fitting import Fitter

TIGHT = 1e-13
every_weighting = pytest.mark.parametrize("weighting", WEIGHTINGS)
two_and_four_classes = pytest.mark.parametrize("n_classes", [2, 4])


def corpus(n_rows=150, n_classes=2, seed=0, words=range(300)):
    """Rows of word counts, with a long tail of rare words that lean toward one class each."""
    random = np.random.default_rng(seed)
    words = np.array(words)
    labels = random.integers(n_classes, size=n_rows)
    rows = []
    for label in labels:
        chances = np.where(words % n_classes == label, 3, 1) / (np.arange(len(words)) + 3)
        drawn = random.choice(words, random.integers(1, 15), p=chances / chances.sum())
        rows.append({f"w{word}": float(np.sum(drawn == word)) for word in drawn})
    return rows, labels.tolist()


@pytest.fixture
def fit(fit_grid):
    def fitted(rows, labels, weights=None, penalty=1.0, tol=TIGHT, weighting="count", **settings):
        data = Dataset.from_dicts(rows, labels)
        return fit_grid(data, [weights], [penalty], tol=tol, weighting=weighting, **settings)[0][0]

    return fitted


def chosen_weighting(data, init=None, **settings):
    return Fitter(Holdout(Rows.of(data)), Settings(**settings), init).settings.weighting


def by_name(model):
    return dict(zip(model.vocabulary, model.weights.dense(), strict=True))


def assert_same_model(one, other, tolerance=1e-4):
    ours, theirs = by_name(one), by_name(other)
    assert ours.keys() == theirs.keys()
    np.testing.assert_allclose(list(ours.values()), [theirs[n] for n in ours], atol=tolerance)
    np.testing.assert_allclose(one.bias, other.bias, atol=tolerance)


def scored(model, rows):
    scorer = FusedScorer(model)
    return np.array([scorer.dict_margins(row) for row in rows]).reshape(len(rows), -1)


def chances(margins):
    return softmax(margins, axis=1) if margins.shape[1] > 1 else expit(margins * [-1, 1])


def nb_scale(presence, labels):
    sizes = []
    for label in np.unique(labels):
        inside = 1 + presence[labels == label].sum(axis=0).A1
        outside = 1 + presence[labels != label].sum(axis=0).A1
        sizes.append(abs(np.log((inside / inside.sum()) / (outside / outside.sum()))))
    return np.average(sizes, axis=0, weights=np.bincount(labels))


@two_and_four_classes
@pytest.mark.parametrize("min_count", [1, 3])
@pytest.mark.parametrize("weighting", ["count", "binary", "tfidf", "nb"])
def test_plain_weightings_match_a_scikit_learn_pipeline(fit, weighting, min_count, n_classes):
    rows, labels = corpus(n_classes=n_classes)
    labels, training = np.array(labels), np.arange(len(rows)) < 100
    counts = Dataset.from_dicts(rows, labels).to_csr()
    values = counts[:, counts[training].getnnz(axis=0) >= min_count]
    if weighting == "tfidf":
        values = TfidfTransformer().fit(values[training]).transform(values)
    elif weighting != "count":
        values = csr_matrix(values > 0, dtype=float)
    if weighting == "nb":
        values = values @ diags(nb_scale(values[training], labels[training]))
    peer = LogisticRegression(C=2, solver="newton-cg", tol=1e-10)
    peer.fit(values[training], labels[training])

    ours = fit(rows, labels, training * 1.0, penalty=0.5, weighting=weighting, min_count=min_count)
    np.testing.assert_allclose(chances(ours.margins), peer.predict_proba(values), atol=1e-5)


@every_weighting
@two_and_four_classes
@pytest.mark.parametrize("bias", [True, False])
def test_the_folded_model_scores_the_fits_margins(fit, weighting, n_classes, bias):
    rows, labels = corpus(n_classes=n_classes)
    rows[3], rows[120], rows[4] = {}, {"never seen": 2.0}, {"w0": 0.0, "w1": -2.5}
    weights = (np.arange(len(rows)) < 100) * 1.0
    result = fit(rows, labels, weights, tol=1e-6, bias=bias, weighting=weighting, min_count=2)
    model = result.model()
    np.testing.assert_allclose(scored(model, rows), result.margins, atol=1e-9)
    assert model.bias.any() == bias


@every_weighting
@two_and_four_classes
@pytest.mark.parametrize("min_count", [1, 2])
def test_held_out_rows_teach_nothing(fit, weighting, n_classes, min_count):
    rows, labels = corpus(n_classes=n_classes)
    other_rows, other_labels = corpus(60, n_classes, seed=1, words=range(250, 400))
    weights = np.repeat([0.0, 1.0], [len(other_rows), len(rows)])
    recipe = {"weighting": weighting, "min_count": min_count}
    with_held_out = fit(other_rows + rows, other_labels + labels, weights, **recipe)
    assert_same_model(with_held_out.model(), fit(rows, labels, **recipe).model())


@every_weighting
@two_and_four_classes
def test_weight_three_is_three_copies(fit, weighting, n_classes):
    rows, labels = corpus(n_classes=n_classes)
    weights = np.where(np.arange(len(rows)) < 20, 3.0, 1.0)
    recipe = {"weighting": weighting, "min_count": 2}
    copies = fit(rows + rows[:20] * 2, labels + labels[:20] * 2, **recipe)
    assert_same_model(fit(rows, labels, weights, **recipe).model(), copies.model())


@every_weighting
def test_rows_sorted_by_class_give_the_same_model(fit, weighting):
    rows, labels = corpus()
    ordered = fit([rows[i] for i in np.argsort(labels)], sorted(labels), weighting=weighting)
    assert_same_model(ordered.model(), fit(rows, labels, weighting=weighting).model())


@every_weighting
def test_threads_do_not_change_a_bit(fit_grid, weighting):
    data = Dataset.from_dicts(*corpus())
    folds = [(np.arange(len(data)) % 2 != fold) * 1.0 for fold in range(2)]
    results = set()
    for threads in (1, 2, 7):
        grid = fit_grid(data, folds, [0.5, 2], weighting=weighting, threads=threads)
        results.add(
            b"".join(one.model().weights.dense().tobytes() for fold in grid for one in fold)
        )
    assert len(results) == 1


@every_weighting
def test_a_grid_is_its_separate_fits(fit_grid, fit, weighting):
    rows, labels = corpus()
    folds = [None, (np.arange(len(rows)) % 3 > 0) * 1.0]
    grid = fit_grid(
        Dataset.from_dicts(rows, labels), folds, [1, 30], weighting=weighting, tol=TIGHT
    )
    for weights, fits in zip(folds, grid, strict=True):
        assert [one.penalty for one in fits] == [1, 30]
        for one in fits:
            alone = fit(rows, labels, weights, penalty=one.penalty, weighting=weighting)
            np.testing.assert_allclose(one.margins, alone.margins, atol=1e-4)


def test_counts_go_to_one_solve_on_the_datas_own_matrix(fit_grid, monkeypatch):
    calls, solve = [], regression.solve
    monkeypatch.setattr(regression, "solve", lambda *given: calls.append(given) or solve(*given))
    data = Dataset.from_dicts(*corpus())
    fit_grid(data, [None] * 3, [1, 10])
    ((matrix, _, _, problems, _),) = calls
    assert matrix is data.matrix
    assert len(problems) == 6


def test_min_count_counts_rows_however_light(fit):
    rows = [{"twice": 1, "once": 9}, {"twice": 1}, {"other": 1}]
    model = fit(rows, [1, 1, 0], np.full(3, 0.01), min_count=2).model()
    assert list(model.vocabulary) == ["twice"]


@every_weighting
def test_a_min_count_that_no_feature_reaches_leaves_the_bias(fit, weighting):
    model = fit(*corpus(), weighting=weighting, min_count=1000).model()
    share = np.mean(corpus()[1])
    assert len(model.vocabulary) == 0
    assert expit(model.bias[0]) == pytest.approx(share, abs=0.01)


def test_l1_zeros_are_stored_only_for_a_row_norm(fit):
    rows, labels = corpus()
    n_features = len({name for row in rows for name in row})
    small = fit(rows, labels, tol=1e-6, l1=0.5, weighting="nb").model()
    normed = fit(rows, labels, tol=1e-6, l1=0.5, weighting="tfidf").model()
    assert 0 < len(small.vocabulary) < n_features / 2
    assert small.weights.dense().all()
    assert len(normed.vocabulary) == n_features > np.count_nonzero(normed.weights.dense())


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ({"weighting": "bm25"}, "count, binary, tfidf, nb, blend"),
        ({"min_count": 0}, "min_count"),
        ({"weighting": "blend", "l1": 1.0}, "l1"),
    ],
)
def test_impossible_recipes_are_refused(recipe, message):
    with pytest.raises(UsageError, match=message):
        chosen_weighting(Dataset.from_dicts(*corpus()), **recipe)


def test_default_weightings():
    text = Dataset.from_texts(["good", "bad"], [1, 0])
    features = Dataset.from_dicts([{"good": 1}, {"bad": 1}], [1, 0])
    assert chosen_weighting(text) == "blend"
    assert chosen_weighting(text, l1=1) == "nb"
    assert chosen_weighting(text, solver="gd") == "count"
    assert chosen_weighting(features) == "count"


@every_weighting
def test_continuing_follows_the_old_models_weighting(fit, weighting):
    data = Dataset.from_dicts(*corpus())
    old = fit(*corpus(), weighting=weighting).model()
    unrecorded = "binary" if weighting == "nb" else weighting
    assert chosen_weighting(data, old) == unrecorded
    recorded = replace(old, settings={"weighting": weighting})
    assert chosen_weighting(data, recorded) == weighting


@every_weighting
@two_and_four_classes
def test_an_update_moves_the_words_of_its_rows_and_keeps_the_rest(fit, weighting, n_classes):
    """With counts, naive Bayes weighs every word anew."""
    old = replace(fit(*corpus(n_classes=n_classes), weighting=weighting).model(), counts=None)
    rows, labels = corpus(n_classes=n_classes, seed=1, words=range(20, 500))
    before, after = by_name(old), by_name(fit(rows, labels, weighting=weighting, init=old).model())
    said = set().union(*rows)
    assert after.keys() == before.keys() | said
    assert {name for name in before if (before[name] != after[name]).any()} == said & before.keys()


@every_weighting
def test_old_words_count_in_held_out_rows(fit, weighting):
    old = fit([{"superb": 1}, {"dire": 1}], [1, 0], weighting="count").model()
    form = fit(*corpus(), weighting=weighting).model()
    norm_scale = None if form.norm_scale is None else np.ones(2)
    old = replace(old, presence=form.presence, norm_scale=norm_scale)
    rows, labels = corpus()
    rows[:2] = {"superb": 1}, {"dire": 1}
    weights = (np.arange(len(rows)) >= 2) * 1.0
    result = fit(rows, labels, weights, weighting=weighting, init=old)
    assert result.margins[0] - result.margins[1] == pytest.approx(2 * 0.401058, abs=1e-5)
    np.testing.assert_allclose(scored(result.model(), rows), result.margins, atol=1e-9)


@pytest.mark.parametrize("weighting", ["count", "binary", "tfidf", "nb"])
def test_gradient_descent_goes_on_where_it_stopped(fit, weighting):
    rows, labels = corpus()
    ten_steps = {"solver": "gd", "tol": 0, "rate": 1e-3, "max_passes": 10}
    half = fit(rows, labels, **ten_steps, weighting=weighting).model()
    # In another order the columns get other numbers, so only their names can match.
    both = fit(rows[::-1], labels[::-1], **ten_steps, weighting=weighting, init=half)
    whole = fit(rows, labels, **ten_steps | {"max_passes": 20}, weighting=weighting)
    assert_same_model(both.model(), whole.model(), 1e-9)


def test_continuing_spares_known_words_from_min_count(fit):
    old = fit([{"known": 1}, {"bad": 1}], [1, 0]).model()
    model = fit([{"known": 1, "new": 1}, {}], [1, 0], min_count=2, init=old).model()
    assert set(model.vocabulary) == {"known", "bad"}


def test_continuing_refuses_another_weighting(fit):
    old = fit(*corpus()).model()
    with pytest.raises(UsageError, match="another weighting"):
        fit(*corpus(), weighting="tfidf", init=old)
