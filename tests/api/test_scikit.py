import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score

import lrcore
from lrcore import LogisticRegression

RNG = np.random.default_rng(0)
TRUTH = RNG.integers(2, size=120)
TEXTS = [" ".join(f"w{n}" for n in RNG.integers(20, size=4) + 8 * side) for side in TRUTH]


def test_cross_val_score_gives_the_accuracies_of_cross_validate():
    theirs = cross_val_score(LogisticRegression(), TEXTS, TRUTH, cv=KFold(4))
    ours = lrcore.cross_validate(LogisticRegression(), TEXTS, TRUTH, folds=KFold(4))
    assert_allclose(theirs, [fold.metrics.accuracy for fold in ours.folds])


@pytest.mark.parametrize("names", [("-1", "+1"), ("neg", "pos"), ("unsafe", "positive")])
def test_scorers_of_probabilities_find_the_right_column(names):
    labels = np.array(names)[TRUTH]
    split = [(np.arange(80), np.arange(80, 120))]
    (area,) = cross_val_score(LogisticRegression(), TEXTS, labels, cv=split, scoring="roc_auc")
    model = LogisticRegression().fit(TEXTS[:80], labels[:80])
    chances = model.predict_proba(TEXTS[80:])[:, model.classes.index(names[1])]
    assert area == pytest.approx(roc_auc_score(TRUTH[80:], chances))


def test_a_grid_search_sets_and_refits():
    grid = {"penalty": [1.0, 1e9], "features": [lrcore.TextFeatures(ngrams=1)]}
    model = LogisticRegression(weighting="count")
    search = GridSearchCV(model, grid, cv=3, scoring="neg_log_loss").fit(TEXTS, TRUTH)
    assert (search.best_estimator_.penalty, search.best_estimator_.features.ngrams) == (1, 1)
    assert search.predict(["w0 w1", "w26 w27"]).tolist() == [0, 1]


def test_a_clone_has_the_settings_but_not_the_fit():
    model = LogisticRegression(3, min_count=2, threads=1).fit(TEXTS, TRUTH)
    assert clone(model).get_params() == model.get_params()
    assert not hasattr(clone(model), "classes_")
    with pytest.raises(lrcore.UsageError, match="no setting C"):
        model.set_params(C=1)
