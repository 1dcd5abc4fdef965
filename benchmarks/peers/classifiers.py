"""The peers' ways from raw text to a model, for many classes and several labels."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score, precision_recall_curve
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

from benchmarks.workloads import tokenised


def word_svm() -> Pipeline:
    return make_pipeline(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), LinearSVC())


def character_svm(longest: int) -> Pipeline:
    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(1, longest), sublinear_tf=True)
    return make_pipeline(vectorizer, LinearSVC())


class LabelSvms:
    """TF-IDF with one LinearSVC a label."""

    def __init__(self):
        vectorizer, svm = word_svm().named_steps.values()
        self._pipeline = make_pipeline(vectorizer, OneVsRestClassifier(svm))
        self._binarizer = MultiLabelBinarizer()

    def fit(self, texts: Sequence[str], labels: Sequence[list[str]]) -> "LabelSvms":
        self._pipeline.fit(texts, self._binarizer.fit_transform(labels))
        return self

    def choose_thresholds(self, texts: Sequence[str], labels: Sequence[list[str]]) -> "LabelSvms":
        """Give each label the threshold of its best F1 on these rows."""
        truth, scores = self._binarizer.transform(labels), self._pipeline.decision_function(texts)
        self._thresholds = []
        for column in zip(truth.T, scores.T, strict=True):
            precision, recall, cuts = precision_recall_curve(*column)
            f1 = precision * recall / np.maximum(precision + recall, 1e-12)
            self._thresholds.append(cuts[f1[:-1].argmax()])
        return self

    def predict(self, texts: Sequence[str]) -> list[tuple[str, ...]]:
        chosen = self._pipeline.decision_function(texts) >= self._thresholds
        return self._binarizer.inverse_transform(chosen)


class FastText:
    """fastText with the settings that suit a corpus. A small hash table spares it time."""

    def __init__(self, **settings):
        # With few threads, version 0.9.3 leaves part of its matrix uninitialised.
        self._settings = {"dim": 50, "epoch": 25, "lr": 1, "bucket": 200_000, "thread": 12}
        self._settings |= settings

    def fit(self, texts: Sequence[str], labels: Sequence[str]) -> "FastText":
        import fasttext

        # It reads in file order, so rows sorted by class would be unfair to it.
        order = np.random.default_rng(0).permutation(len(texts))
        lines = (f"__label__{labels[row]} {tokenised(texts[row])}\n" for row in order)
        with TemporaryDirectory() as folder:
            path = Path(folder, "train.txt")
            path.write_text("".join(lines), encoding="utf-8")
            self._model = fasttext.train_supervised(str(path), verbose=0, **self._settings)
        return self

    def predict(self, texts: Sequence[str]) -> list[str]:
        answers, _ = self._model.predict([*map(tokenised, texts)])
        return [best.removeprefix("__label__") for (best,) in answers]


FAST_TEXT = {
    "banking77": partial(FastText, wordNgrams=2),
    "languages": partial(FastText, minn=1, maxn=4, epoch=50),
}


def label_f1(truth: Sequence[list[str]], predicted: Sequence[list[str]]) -> tuple[float, float]:
    """Return the macro and the micro F1."""
    binarizer = MultiLabelBinarizer().fit([*truth, *predicted])
    tables = binarizer.transform(truth), binarizer.transform(predicted)
    return f1_score(*tables, average="macro"), f1_score(*tables, average="micro")
