"""The scikit-learn pipeline for a table of text, categories and numbers."""

import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer

from benchmarks.tables import CATEGORIES, NUMBERS


def pipeline(ngrams: int, text_weight: float, c: float) -> Pipeline:
    columns = ColumnTransformer(
        [
            ("text", TfidfVectorizer(ngram_range=(1, ngrams), sublinear_tf=True), "text"),
            ("categories", OneHotEncoder(handle_unknown="ignore"), CATEGORIES),
            ("numbers", QuantileTransformer(output_distribution="normal"), NUMBERS),
        ],
        transformer_weights={"text": text_weight},
    )
    return make_pipeline(columns, LogisticRegression(C=c, max_iter=1000))


def tuned(rows: pd.DataFrame) -> tuple[int, float, float]:
    """Return the arguments of `pipeline` with the best log loss on a quarter of the rows."""
    train, valid, losses = rows[len(rows) // 4 :], rows[: len(rows) // 4], {}
    ngrams = 1  # the generated words are independent, so pairs would only add noise
    for text_weight in (1, 2, 4):
        columns, learner = pipeline(ngrams, text_weight, 1).named_steps.values()
        matrices = columns.fit_transform(train), columns.transform(valid)
        for c in (0.1, 0.3, 1, 3):
            learner.set_params(C=c, warm_start=True).fit(matrices[0], train.label)
            losses[ngrams, text_weight, c] = log_loss(
                valid.label, learner.predict_proba(matrices[1])
            )
    return min(losses, key=losses.__getitem__)
