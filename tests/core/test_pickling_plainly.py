"""What users pickle names no private module, and comes back whole."""

import copy
import io
import pickle
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import lrcore
import lrcore.sklearn
from lrcore import LogisticRegression, TextFeatures, cross_validate, pure

pytestmark = pytest.mark.filterwarnings("ignore::lrcore.DataWarning")

TEXTS = [f"{word} film, take {n}" for n in range(30) for word in ("fine", "dull")]
LABELS = ["pos", "neg"] * 30
FRAME = pd.DataFrame(
    {
        "body": TEXTS,
        "kind": ["01", "1", "x"] * 20,
        "size": np.arange(60) / 4,
        "day": [f"{13 + n % 9}/03/2024" for n in range(60)],
        "label": LABELS,
    }
)
COLUMNS = {"text": "body", "category": "kind", "number": ["size", "day"]}
PUBLIC = {"lrcore", "lrcore.pure", "lrcore.sklearn", "builtins"}
# Once Dask is imported, it has every exception pickled with its traceback, by this module.
PUBLIC.add("tblib.pickling_support")


def raised(call):
    with pytest.raises(lrcore.Error) as caught:
        call()
    caught.value.__context__ = None
    return caught.value.with_traceback(None)


def of_files(folder, model):
    FRAME.to_csv(path := folder / "rows.csv", index=False)
    table = lrcore.read(path, **COLUMNS, group="kind", keep=["day"])
    return {
        "dataset of a table": table,
        "dataset of a file": lrcore.read(path, text="body", label="label", time="size"),
        "features of a table": table.features,
        "score summary": model.score_file(path, folder / "out.tsv", text="body"),
        "filter summary": model.filter(path, folder / "kept", text="body"),
    }


@cache
def objects():
    model = LogisticRegression().fit(TEXTS, LABELS)
    several = [[label, "even"][: 1 + row % 3] for row, label in enumerate(LABELS)]
    result = cross_validate(LogisticRegression([1, 3]), TEXTS, LABELS, learning_curve=True)
    tested = model.test(TEXTS, LABELS, against=result.folds[0].model)
    vectorizer = lrcore.sklearn.TextVectorizer(weighting="tfidf").fit(TEXTS)
    rows = pure.Dataset([{"good": 1.0}, {"dull": 1.0}] * 4, [1, 0] * 4)
    with TemporaryDirectory() as folder:
        found = of_files(Path(folder), model)
    return found | {
        "dataset": lrcore.Dataset.from_texts(TEXTS, several, weight=range(60)),
        "dataset of a column": lrcore.Dataset.from_texts(FRAME.body, LABELS),
        "dataset of a matrix": lrcore.Dataset.from_csr(sparse.eye_array(60), LABELS),
        "cross-validation": result,
        "of many classes": cross_validate(model, TEXTS, list("abc") * 20, folds=2),
        "of several labels": cross_validate(model, TEXTS, several, folds=2),
        "of a frame": cross_validate(LogisticRegression(**COLUMNS), FRAME, LABELS, folds=2),
        "of the pure model": cross_validate(pure.LogisticRegression(rate=0.1), rows, folds=2),
        "fold": result.folds[0],
        "test": tested,
        "difference": tested.difference,
        "metrics": result.folds[0].train_metrics,
        "per class": result.pooled.per_class,
        "scores": result.mean,
        "sweep": result.sweep(),
        "point": result.sweep().choose(),
        "penalty curve": result.penalty_curve,
        "learning curve": result.learning_curve,
        "report": model.report,
        "explanation": LogisticRegression().fit(TEXTS, several).explain("dull film"),
        "features": TextFeatures(1, 3, stem=True, stop_words=True, word_edges=True),
        "weights": model.weights,
        "small weights": LogisticRegression(max_size=1200).fit(TEXTS, list("abc") * 20).weights,
        "input error": lrcore.InputError("no label", "reviews.tsv", 3),
        "row error": raised(lambda: model.predict(["fine", 7] * 50)),
        "usage error": raised(lambda: LogisticRegression(-1)),
        "warning": lrcore.DataWarning("look"),
        "pure model": pure.LogisticRegression(rate=0.1).fit(rows),
        "pure dataset": rows,
        "vectorizer": vectorizer,
        "adapter": lrcore.sklearn.LogisticRegression().fit(vectorizer.transform(TEXTS), LABELS),
    }


def seen(value):
    """Return all that a user can learn from a value, in a form that can be compared."""
    if isinstance(value, Mapping | list | tuple):
        parts = value.items() if isinstance(value, Mapping) else enumerate(value)
        return type(value), {key: seen(own) for key, own in parts}
    if isinstance(value, LogisticRegression):
        rows = FRAME if hasattr(value.features, "schema") else [{"good": 1}, {"fine": 2}]
        return value.predict_proba(rows).round(12).tolist()
    if isinstance(value, lrcore.Dataset):
        own = value.row_weights, value.group, value.time, value.kept, value.to_csr().toarray()
        texts = value.texts and value.texts(range(len(value)))
        return value.labels, [*value.vocabulary], value.schema, texts, seen(own)
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if not type(value).__module__.startswith("lrcore"):
        return repr(value)
    names = ["folds", "model", "metrics", "data", "truth", "probabilities", "f1", "roc_auc"]
    names += ["path", "line", "row", "weights", "report", "schema", "coef_", "vocabulary_"]
    found = {name: seen(getattr(value, name)) for name in names if hasattr(value, name)}
    shown = None if "object at" in repr(value) else (repr(value), str(value))
    return type(value), shown, found, seen(value.to_dict()) if hasattr(value, "to_dict") else None


class PublicUnpickler(pickle.Unpickler):
    def find_class(self, module, name):
        assert module in PUBLIC or module.startswith("numpy"), f"{module}.{name}"
        return super().find_class(module, name)


@pytest.mark.parametrize("protocol", [4, 5])
def test_a_pickle_names_only_what_is_public_and_comes_back_whole(protocol):
    for name, value in objects().items():
        again = PublicUnpickler(io.BytesIO(pickle.dumps(value, protocol))).load()
        assert seen(again) == seen(value), name
        assert seen(pickle.loads(pickle.dumps(again))) == seen(value), name


@pytest.mark.parametrize("again", [copy.copy, copy.deepcopy])
def test_a_copy_is_whole(again):
    for name, value in objects().items():
        assert seen(again(value)) == seen(value), name


@pytest.mark.parametrize("name", ["test", "of a frame"])
def test_an_unpickled_result_writes_the_same_files(name, tmp_path):
    objects()[name].write(tmp_path / "first")
    pickle.loads(pickle.dumps(objects()[name])).write(tmp_path / "again")
    for file in ("predict.txt", "metrics.json", "sweep.csv"):
        assert (tmp_path / "again" / file).read_bytes() == (tmp_path / "first" / file).read_bytes()


class Mine(pure.LogisticRegression):
    pass


def test_a_users_subclass_keeps_its_type_and_what_it_holds():
    model = Mine(3.0)
    model.itself = model
    again = pickle.loads(pickle.dumps(model))
    assert (type(again), again.penalty, again.itself) == (Mine, 3.0, again)
