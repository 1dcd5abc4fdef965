import warnings
from importlib.resources import files

import numpy as np
import pytest
from scipy.sparse import csr_matrix, issparse
from sklearn import exceptions, linear_model
from sklearn.datasets import load_iris, make_classification
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import lrcore
from lrcore.sklearn import LogisticRegression, TextVectorizer

# These two compare the answers of two fits to 1e-7, which the default tol does not ask for.
NEED_A_TIGHT_TOL = {
    f"check_sample_weight_equivalence_on_{kind}_data": "the fits agree only as far as tol asks"
    for kind in ("dense", "sparse")
}


@parametrize_with_checks(
    [LogisticRegression(), LogisticRegression(tol=1e-22)],
    expected_failed_checks=lambda estimator: {} if estimator.tol == 1e-22 else NEED_A_TIGHT_TOL,
)
@pytest.mark.filterwarnings("ignore::lrcore.ConvergenceWarning")
def test_estimator_checks(estimator, check):
    check(estimator)


def test_one_sample_weight_is_that_of_every_row():
    X, y = load_iris(return_X_y=True)
    doubled = LogisticRegression(tol=1e-10).fit(X, y, sample_weight=2.0)
    theirs = linear_model.LogisticRegression(solver="newton-cg", tol=1e-10)
    np.testing.assert_allclose(doubled.coef_, theirs.fit(X, y, sample_weight=2.0).coef_, atol=1e-3)


def test_a_loose_tol_stops_early_on_a_small_input():
    X, y = load_iris(return_X_y=True)
    loose, tight = (LogisticRegression(tol=tol).fit(X, y) for tol in (0.1, 1e-8))
    assert loose.n_iter_[0] < tight.n_iter_[0]
    assert loose.score(X, y) > 0.9


@pytest.mark.parametrize("category", [exceptions.ConvergenceWarning, lrcore.ConvergenceWarning])
def test_either_convergence_warning_can_be_filtered(category):
    with warnings.catch_warnings():
        warnings.simplefilter("error", category)
        with pytest.raises(category, match="max_passes"):
            LogisticRegression(max_passes=1).fit(*load_iris(return_X_y=True))


def test_a_model_too_large_to_keep_whole_has_sparse_coefficients():
    # Each row has its class's column, and 30 columns of its own.
    y = np.tile(np.arange(2000), 3)
    columns = np.c_[y, 2000 + np.arange(6000 * 30).reshape(6000, 30)]
    values = np.tile([10] + [0.1] * 30, 6000)
    X = csr_matrix((values, columns.ravel(), np.arange(6001) * 31))
    with pytest.warns(exceptions.ConvergenceWarning, match="too many classes"):
        model = LogisticRegression().fit(X, y)
    assert issparse(model.coef_)
    assert model.score(X, y) == model.score(X[:20].toarray(), y[:20]) == 1


def test_the_vocabulary_maps_names_to_columns_and_follows_a_refit():
    vectorizer = TextVectorizer(ngrams=1)
    assert not hasattr(vectorizer, "vocabulary_")
    vectorizer.fit(["good film", "bad film"])
    assert vectorizer.vocabulary_ == {"good": 0, "film": 1, "bad": 2}
    assert vectorizer.transform(["good"]).indices.tolist() == [vectorizer.vocabulary_["good"]]
    assert vectorizer.fit(["dull"]).vocabulary_ == {"dull": 0}


def test_a_missing_text_is_a_blank_one():
    texts = pytest.importorskip("pandas").Series(["good film", None, np.nan])
    assert TextVectorizer(ngrams=1).fit_transform(texts).getnnz(axis=1).tolist() == [2, 0, 0]


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "settings",
    [{}, {"class_weight": "balanced"}, {"fit_intercept": False}, {"l1_ratio": 0.5}, {"C": np.inf}],
)
@pytest.mark.filterwarnings("ignore:Setting penalty=None")
def test_same_answers(n_classes, settings):
    X, y = make_classification(
        300, 8, n_informative=5, n_redundant=0, n_classes=n_classes, flip_y=0.2, random_state=0
    )
    settings = {"C": 0.1, "tol": 1e-12, **settings}
    theirs = linear_model.LogisticRegression(solver="newton-cg", max_iter=9999, **settings)
    if "l1_ratio" in settings:
        theirs.solver = "saga"
        if getattr(theirs, "penalty", None) == "l2":  # before scikit-learn 1.8
            theirs.penalty = "elasticnet"
    theirs.fit(X, y)
    ours = LogisticRegression(**settings).fit(X, y)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-4)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-4)


def test_tfidf_is_scikit_learns():
    texts = ["good good film", "bad film", "dull and bad", "good and odd"]
    ours = TextVectorizer(ngrams=1, weighting="tfidf", min_count=2).fit(texts)
    theirs = TfidfVectorizer(min_df=2).fit(texts)
    order = ours.get_feature_names_out().argsort()
    new = ["good bad bad unseen", ""]
    np.testing.assert_allclose(
        ours.transform(new)[:, order].toarray(), theirs.transform(new).toarray()
    )


def test_pipeline_in_a_parallel_grid_search():
    lines = (files("lrcore.cli") / "example.txt").read_text(encoding="utf-8").splitlines()
    labels, texts = zip(*(line.split(" ", 1) for line in lines), strict=True)
    grid = {"textvectorizer__weighting": ["count", "nb"], "logisticregression__C": [1e-6, 1]}
    pipeline = make_pipeline(TextVectorizer(), LogisticRegression())
    search = GridSearchCV(
        pipeline, grid, cv=3, n_jobs=2, scoring="neg_log_loss", error_score="raise"
    )
    search.fit(texts, labels)
    assert search.best_params_["logisticregression__C"] == 1
    assert search.predict(["wonderful, I loved it", "awful and boring"]).tolist() == ["+1", "-1"]
