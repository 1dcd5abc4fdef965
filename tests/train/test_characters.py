"""The default recipe adds character n-grams when the texts have few words in common."""

import logging
import pickle

import numpy as np
import pytest
from click.testing import CliRunner

import lrcore
from lrcore import LogisticRegression, TextFeatures
from lrcore.cli.training import train
from lrcore.schema.text import WITH_CHARACTERS

ENDINGS = {"pl": "ski", "se": "sson", "it": "elli"}


def surnames(count, seed=0):
    """Names that never repeat, and whose ending gives the class away."""
    random = np.random.default_rng(seed)
    labels = random.choice(list(ENDINGS), count).tolist()
    stems = ["".join(random.choice(list("abdegkmnoprtu"), 5)) for _ in labels]
    return [stem + ENDINGS[label] for stem, label in zip(stems, labels, strict=True)], labels


def saved(path, texts, labels):
    rows = (f"{label},{text}\n" for text, label in zip(texts, labels, strict=True))
    path.write_text("label,text\n" + "".join(rows))
    return path


def test_names_get_characters_and_the_user_is_told(caplog):
    with caplog.at_level(logging.INFO, "lrcore"):
        model = LogisticRegression().fit(*surnames(300))
    texts, labels = surnames(100, seed=1)
    assert list(model.predict(texts)) == labels
    assert model.features == WITH_CHARACTERS
    assert caplog.text.count("few words in common") == 1


def test_the_choice_gives_the_model_of_the_settings_that_it_names():
    chosen = LogisticRegression().fit(*surnames(300))
    named = LogisticRegression(features=TextFeatures(char_ngrams=4, word_edges=True))
    assert dict(chosen.weights) == dict(named.fit(*surnames(300)).weights)


def test_cross_validation_makes_the_same_choice():
    result = lrcore.cross_validate(LogisticRegression(), *surnames(300))
    assert np.mean(result.predicted == result.truth) > 0.97
    assert result.folds[0].model.features == WITH_CHARACTERS


@pytest.mark.parametrize(
    "settings", [{"features": TextFeatures()}, {"weighting": "count"}, {"l1": 1e-3}]
)
def test_settings_that_the_user_gave_stand(settings):
    data = lrcore.Dataset.from_texts(*surnames(300))
    assert LogisticRegression(**settings).fit(data).features == TextFeatures()


def test_settings_that_the_dataset_was_given_stand():
    data = lrcore.Dataset.from_texts(*surnames(300), features=TextFeatures())
    assert LogisticRegression().fit(data).features == TextFeatures()
    with pytest.raises(lrcore.UsageError, match="different text settings"):
        LogisticRegression().fit(*surnames(300)).predict(data)


@pytest.mark.parametrize(
    "texts",
    [
        surnames(40)[0],
        [f"order {row} is {'late' if row % 2 else 'here'}" for row in range(300)],
        [" ".join(surnames(60, seed)[0]) for seed in range(60)],
        surnames(30)[0] * 10,
    ],
    ids=["few rows", "numbers", "long texts", "shared words"],
)
def test_other_texts_keep_words_alone(texts):
    model = LogisticRegression().fit(texts, np.arange(len(texts)) % 2)
    assert model.features == TextFeatures()


def test_a_file_that_was_read_as_words_can_be_scored_and_continued_from(tmp_path):
    model = LogisticRegression().fit(lrcore.read(saved(tmp_path / "a.csv", *surnames(300))))
    texts, labels = surnames(30, seed=1)
    data = lrcore.read(saved(tmp_path / "b.csv", texts, labels))
    assert model.predict_proba(data) == pytest.approx(model.predict_proba(texts))
    assert model.test(data).to_dict()["accuracy"] == 1
    assert model.cost(data) == model.cost(lrcore.read(tmp_path / "b.csv", features=model.features))
    assert LogisticRegression(init=model).fit(data).features == WITH_CHARACTERS


@pytest.mark.parametrize("others", [None, surnames(300, seed=1)], ids=["goes", "changes"])
def test_a_dataset_holds_its_rows_whatever_becomes_of_its_file(tmp_path, others):
    texts, labels = surnames(300)
    data = lrcore.read(path := saved(tmp_path / "a.csv", texts, labels))
    saved(path, *others) if others else path.unlink()
    expected = LogisticRegression().fit(texts, labels)
    for rows in (data, pickle.loads(pickle.dumps(data))):
        model = LogisticRegression().fit(rows)
        assert (model.features, dict(model.weights)) == (WITH_CHARACTERS, dict(expected.weights))
        assert model.predict_proba(rows) == pytest.approx(expected.predict_proba(texts))
        assert rows.texts([299, 0]) == [texts[299], texts[0]]


@pytest.mark.parametrize(
    ("options", "features"),
    [
        ([], WITH_CHARACTERS),
        (["--char-ngrams", "4", "--word-edges"], WITH_CHARACTERS),
        (["--char-ngrams", "0"], TextFeatures()),
    ],
)
def test_the_command_obeys_the_options_that_its_note_names(tmp_path, options, features):
    source, output = saved(tmp_path / "a.csv", *surnames(300)), tmp_path / "m.lrc"
    result = CliRunner().invoke(train, [str(source), "-o", str(output), *options])
    assert result.exit_code == 0, result.output
    assert lrcore.load(output).features == features
