import copy
import pickle
import pickletools

import numpy as np
import pytest

import lrcore
from lrcore import LogisticRegression, TextFeatures

TEXTS, LABELS = ["a good film", "dull, dull plot", "good plot", "a bad film"] * 5, [1, 0] * 10


class Tagged(LogisticRegression):
    def __init__(self, tag):
        super().__init__(2.0)
        self.tag = tag


def test_a_pickle_holds_the_file_and_names_one_function_of_lrcore(tmp_path):
    start = LogisticRegression(weighting="count").fit(TEXTS, LABELS)
    model = LogisticRegression([1, 2], init=start, class_weight={1: 2}).fit(TEXTS, LABELS)
    model.save(tmp_path / "model.lrc")
    assert (tmp_path / "model.lrc").read_bytes() in pickle.dumps(model)
    named = [name for op, name, _ in pickletools.genops(pickle.dumps(model, 3)) if op.code == "c"]
    assert [name for name in named if "lrcore" in name] == ["lrcore _unpickle"]


@pytest.mark.parametrize(
    "again", [copy.copy, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))]
)
def test_a_copy_scores_and_trains_as_the_model_does(again):
    features = TextFeatures(1, stop_words=["a"], tokenizer=str.split)
    model = LogisticRegression([0.1, 9], threshold="f1", features=features, threads=1)
    assert again(model).features == features
    model.fit(TEXTS, LABELS).threshold = 0.25
    twin = again(model)
    assert (twin.threshold, twin.report) == (0.25, model.report)
    assert twin.penalty_curve.to_dict() == model.penalty_curve.to_dict()
    np.testing.assert_array_equal(twin.margins(TEXTS), model.margins(TEXTS))
    assert twin.fit(TEXTS, LABELS).threshold == model.fit(TEXTS, LABELS).threshold


def test_a_subclass_keeps_its_type_and_its_attributes():
    model = pickle.loads(pickle.dumps(Tagged("mine").fit(TEXTS, LABELS)))
    assert (type(model), model.tag, model.penalty) == (Tagged, "mine", 2.0)


def test_a_damaged_pickle_is_refused():
    data = pickle.dumps(LogisticRegression().fit(TEXTS, LABELS))
    with pytest.raises(lrcore.InputError, match="the pickle: the model file is damaged"):
        pickle.loads(data.replace(b"good", b"food"))
