"""What a stored model does not say of its training rows."""

import pickle
from functools import partial
from itertools import islice, product
from string import ascii_lowercase

import pandas as pd
import pytest

import lrcore
from lrcore import LogisticRegression, TextFeatures

CARD = "my card is 4929 1357 2468 0135"
TEXTS = [f"{word} film number {n % 3}" for n in range(15) for word in ("fine", "dull")]
LABELS = [1, 0] * 15 + [1]


def stored_names(model, path):
    model.save(path)
    assert list(pickle.loads(pickle.dumps(model)).weights) == list(lrcore.load(path).weights)
    return list(lrcore.load(path).weights)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"weighting": "count"},
        {"weighting": "tfidf", "max_size": 1500},
        {"solver": "gd"},
        {"features": TextFeatures(char_ngrams=4)},
    ],
    ids=str,
)
def test_names_are_sorted_and_the_numbers_of_one_row_left_out(settings, tmp_path):
    names = stored_names(LogisticRegression(**settings).fit([*TEXTS, CARD], LABELS), tmp_path / "m")
    assert names == sorted(names)
    assert {"card", "number_2"} <= set(names)
    assert not [name for name in names if set(name) & set("3456789")]


@pytest.mark.parametrize("continued", [False, True])
def test_a_large_model_stores_its_common_names_first(continued, tmp_path):
    rare = ["".join(word) for word in islice(product(ascii_lowercase, repeat=4), 140_000)]
    labels = ["no", "yes"] * 20
    texts = [
        " ".join([*rare[row::40], label, "zebra" * (row < 10), "yak" * (row < 9)])
        for row, label in enumerate(labels)
    ]
    estimator = partial(LogisticRegression, weighting="tfidf", features=TextFeatures(1))
    earlier = estimator().fit(["older", "oldest"], labels[:2]) if continued else None
    model = estimator(init=earlier).fit(texts, labels)
    others = sorted([*rare, "yak", *["older", "oldest"] * continued])
    assert stored_names(model, tmp_path / "m") == ["no", "yes", "zebra", *others]
    assert lrcore.load(tmp_path / "m").weights == model.weights


@pytest.mark.parametrize("card", [CARD, "بطاقتي ٤٩٢٩ ١٣٥٧", "カードは４９２９です"])
@pytest.mark.parametrize(("copies", "weight"), [(1, 1), (4, 1), (1, 5)])
def test_in_any_script_and_however_often_the_row_counts(card, copies, weight):
    weights = [1] * 30 + [weight] * copies
    texts, labels = TEXTS + [card] * copies, LABELS[:30] + [1] * copies
    model = LogisticRegression().fit(texts, labels, weight=weights)
    assert {c for name in model.weights for c in name if c.isdecimal()} == set("012")


def test_codes_that_keep_recurring_are_learnt():
    codes, labels = ["error E404", "error E500", "error E503"], ["client", "server", "server"]
    assert list(LogisticRegression().fit(codes * 5, labels * 5).predict(codes)) == labels


def test_a_column_whose_name_has_a_digit_keeps_its_words():
    rows = pd.DataFrame({"q1": [*TEXTS, CARD], "q2": "the same", "id": range(100, 131)})
    model = LogisticRegression(text=["q1", "q2"], category=["id"]).fit(rows, LABELS)
    assert "q1:card" in model.weights
    assert not [name for name in model.weights if "4929" in name or name.startswith("id=")]


def test_the_models_of_folds_keep_no_such_number_either(tmp_path):
    lrcore.cross_validate(LogisticRegression(), [*TEXTS, CARD], LABELS).write(tmp_path)
    texts = [path.read_text() for path in tmp_path.glob("model*.txt")]
    assert sum("\ncard " in text for text in texts) == 4
    assert not any("\n4929" in text for text in texts)
    assert all(text.index("\ndull ") < text.index("\nfine ") for text in texts)


def test_features_that_the_user_made_are_all_kept():
    model = LogisticRegression().fit([{"x1": 1}, {"x2": 1}], [0, 1])
    assert list(model.weights) == ["x1", "x2"]
