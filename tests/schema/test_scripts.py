"""Text in a script without spaces gets character n-grams, in whatever company it comes."""

import random

import numpy as np
import pytest

import lrcore
from lrcore import LogisticRegression, TextFeatures
from lrcore.model.file import model_bytes, open_model

# For each language: what joins its words, the two that decide the class, and some others.
LANGUAGES = {
    "English": (" ", "awful lovely", "the film was we saw it today with friends again"),
    "Chinese": ("", "难看 精彩", "这部 电影 我们 今天 觉得 真的 故事 演员 非常 朋友"),
    "Japanese": ("", "退屈 面白い", "この 映画 は とても 今日 見た 友達 と 話 です"),
    "Thai": ("", "น่าเบื่อ สนุก", "หนัง เรื่อง นี้ มาก วันนี้ เรา ดู กับ เพื่อน จริง"),
}
OLD = TextFeatures(unspaced_ngrams=0, fold_widths=False)  # what a model of format version 2 has


def reviews(seed, **counts):
    rng, texts, labels = random.Random(seed), [], []
    for language, count in counts.items():
        joint, verdicts, others = LANGUAGES[language]
        for row in range(count):
            words = [verdicts.split()[row % 2], *rng.sample(others.split(), 5)]
            texts.append(joint.join(rng.sample(words, 6)))
            labels.append(row % 2)
    return texts, labels


@pytest.mark.parametrize("language", ["Chinese", "Thai"])
def test_a_few_rows_among_english_ones_are_learnt(language):
    model = LogisticRegression().fit(*reviews(0, English=600, **{language: 40}))
    texts, labels = reviews(1, **{language: 100})
    assert model.score(texts, labels) > 0.95
    assert model.features == TextFeatures()
    assert not any(name.startswith("#") and name.isascii() for name in model.weights)
    assert next(iter(model.explain(texts[0]).shares))[1:] in LANGUAGES[language][1]


@pytest.mark.parametrize(
    "settings", [{"ngrams": 3}, {"ngrams": 1}, {"stem": True}, {"stop_words": True}]
)
def test_no_other_setting_turns_them_off(settings):
    model = LogisticRegression(features=TextFeatures(**settings)).fit(*reviews(0, Japanese=100))
    assert model.score(*reviews(1, Japanese=100)) > 0.95


def test_clauses_do_not_count_as_rare_words():
    assert LogisticRegression().fit(*reviews(0, Chinese=200)).features == TextFeatures()


def test_a_column_of_a_table_has_them():
    def table(seed):
        texts, labels = reviews(seed, Chinese=100)
        return [{"review": text, "row": row // 2} for row, text in enumerate(texts)], labels

    assert LogisticRegression(text="review", number="row").fit(*table(0)).score(*table(1)) > 0.95


def test_only_a_model_that_has_the_setting_needs_format_version_3(tmp_path):
    for features, version in ((TextFeatures(), 3), (OLD, 2)):
        model = LogisticRegression(features=features).fit(*reviews(0, Chinese=20))
        model.save(tmp_path / "m.lrc")
        stored, found = open_model(tmp_path / "m.lrc")
        assert (found, stored.schema.features.unspaced_ngrams) == (
            version,
            features.unspaced_ngrams,
        )
        assert (b"unspaced" in model_bytes(stored)) == (version == 3)


@pytest.mark.parametrize("read_with", [None, TextFeatures(), OLD])
@pytest.mark.parametrize("trained_with", [TextFeatures(), OLD])
def test_a_dataset_is_tokenised_as_the_model_needs(read_with, trained_with):
    texts, labels = reviews(0, Chinese=20)
    data = lrcore.Dataset.from_texts(texts, labels, features=read_with)
    model = LogisticRegression(features=trained_with).fit(data)
    assert ("#精彩" in model.weights) == (trained_with is not OLD)
    np.testing.assert_allclose(model.predict_proba(data), model.predict_proba(texts))


def test_a_model_with_other_settings_scores_a_dataset_that_was_given_none():
    texts, labels = reviews(0, Japanese=20)
    features = TextFeatures(char_ngrams=3, unspaced_ngrams=0, fold_widths=False)
    model = LogisticRegression(features=features).fit(texts, labels)
    data = lrcore.Dataset.from_texts(texts, labels)
    np.testing.assert_allclose(model.predict_proba(data), model.predict_proba(texts))


@pytest.mark.parametrize(("odd", "usual"), [("ＳＯＮＹ　１２３！", "SONY 123!"), ("ｶｰﾄﾞ", "カード")])
def test_wide_and_narrow_forms_are_the_usual_letters_in_new_models(odd, usual):
    texts, labels = [usual, "other"] * 5, [1, 0] * 5
    new = LogisticRegression().fit(texts, labels)
    old = LogisticRegression(features=TextFeatures(fold_widths=False)).fit(texts, labels)
    assert new.hypothesis(odd) == new.hypothesis(usual)
    assert old.hypothesis(odd) < old.hypothesis(usual)
    data = lrcore.Dataset.from_texts([odd, "other"], [1, 0])
    assert old.predict_proba(data)[0, 1] == pytest.approx(old.hypothesis(odd))
