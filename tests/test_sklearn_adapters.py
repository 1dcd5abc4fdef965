from importlib.resources import files

import numpy as np
import pytest
from sklearn import linear_model
from sklearn.datasets import make_classification
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from lrcore.sklearn import LogisticRegression, TextVectorizer


@parametrize_with_checks([LogisticRegression()])
def test_estimator_checks(estimator, check):
    check(estimator)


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
