"""Write the files that a release stores, with what each one scored, into a new folder.

Run it with that release installed: `python tests/promises/store.py tests/promises/version-N`.
The folder is never written again. test_stored_files.py opens it with every later release.
"""

import json
import pickle
import sys
import tempfile
from importlib.resources import files
from pathlib import Path

import numpy as np

import lrcore
import lrcore.sklearn

TEXTS = [
    "A wonderful, moving film!",
    "the plot was dull and the acting was worse",
    "İyi IŞIK ışık, running naïve cafés",
    "",
]
CELLS = [
    {"title": "Dull", "body": TEXTS[0], "kind": "k1", "size": 40.5},
    {"title": "", "body": TEXTS[1], "kind": "unseen", "size": None},
]
DICTS = [{"good": 2.0, "film": 1.0}, {"dull": 1.0, "unseen": 3.0}, {}]


def sample():
    lines = next(files("lrcore").rglob("example.txt")).read_text("utf-8").splitlines()[:48]
    labels, texts = zip(*(line.split(None, 1) for line in lines), strict=True)
    return [*texts, "İyi IŞIK", "ışık iyi değil"], [*labels, "+1", "-1"]


def models(texts, labels):
    six = [f"class {len(text) % 6}" for text in texts]
    model, features = lrcore.LogisticRegression, lrcore.TextFeatures
    stems = features(char_ngrams=3, stem=True, stop_words=True)
    rows = [dict.fromkeys(text.lower().split(), 1.0) for text in texts]
    yield "default", model().fit(texts, labels)
    yield "six-classes", model(features=features(1)).fit(texts, six)
    yield "tfidf-stems-characters", model(weighting="tfidf", features=stems).fit(texts, labels)
    yield "l1", model(0.1, l1=0.05).fit(texts, labels)
    yield "turkish", model(features=features(1, stem="turkish")).fit(texts, labels)
    yield "searched", model([0.1, 1], threshold="f1", class_weight="balanced").fit(rows, labels)

    several = [
        [label, "long"] if len(text) > 60 else [label]
        for text, label in zip(texts, labels, strict=True)
    ]
    yield "several-labels", model(threshold="f1", features=features(1)).fit(texts, several)
    yield "small", model(max_size=3000).fit(texts, six)
    edges = model(features=features(1, 3, word_edges=True)).fit(texts[:8], labels[:8])
    edges.min_probability = 0.6
    yield "edges-declining", edges
    table = [
        {"title": text[:12], "body": text[12:40], "kind": f"k{len(text) % 3}", "size": len(text)}
        for text in texts
    ]
    yield "table", model(text=["title", "body"], category="kind", number="size").fit(table, labels)


def scores(model):
    rows = DICTS if not model.features else CELLS if hasattr(model.features, "schema") else TEXTS
    return {
        "rows": rows,
        "probabilities": model.predict_proba(rows).tolist(),
        "predicted": np.asarray(model.predict(rows), dtype=object).tolist(),
        "threshold": model.threshold,
        "penalty": model.penalty,
        "n_weights": len(model.weights),
    }


def others(texts, labels, scratch):
    """Everything else that can be pickled, by name."""
    table = scratch / "reviews.tsv"
    table.write_text("".join(map("{}\t{}\n".format, ["label", *labels], ["text", *texts])), "utf-8")
    words = lrcore.TextFeatures(1)
    first = lrcore.LogisticRegression(features=words).fit(texts[:20], labels[:20])
    vectorizer = lrcore.sklearn.TextVectorizer(1, weighting="tfidf").fit(texts)
    pure_rows = lrcore.pure.Dataset([{"good": 1.0}, {"dull": 1.0}], [1, 0])
    search = lrcore.LogisticRegression([1, 3], features=words)
    return {
        "dataset": lrcore.Dataset.from_texts(texts, labels, weight=range(1, len(texts) + 1)),
        "dataset-of-file": lrcore.read(table, features=words),
        "unfitted": lrcore.LogisticRegression(3, min_count=2, init=first, threads=1),
        "cross-validation": lrcore.cross_validate(search, texts, labels, folds=2),
        "vectorizer": vectorizer,
        "adapter": lrcore.sklearn.LogisticRegression().fit(vectorizer.transform(texts), labels),
        "pure": lrcore.pure.LogisticRegression(rate=0.1).fit(pure_rows),
        "explanation": first.explain(TEXTS[0]),
        "error": lrcore.InputError("no label", "reviews.tsv", 3),
    }


def main(folder):
    texts, labels = sample()
    expected = {}
    for name, model in models(texts, labels):
        model.save(folder / f"{name}.lrc")
        expected[f"{name}.lrc"] = scores(model)
        if name in ("default", "six-classes", "searched"):
            (folder / f"{name}.pickle").write_bytes(pickle.dumps(model))
            expected[f"{name}.pickle"] = scores(model)

    with tempfile.TemporaryDirectory() as scratch:
        stored = others(texts, labels, Path(scratch))
        result = stored["cross-validation"]
        result.write(scratch)
        (folder / "model.txt").write_bytes(Path(scratch, "model0.txt").read_bytes())
    expected["model.txt"] = scores(result.folds[0].model)
    stored["sweep"], stored["metrics"] = result.sweep(), result.pooled
    for name, value in stored.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(value))

    counted = lrcore.LogisticRegression(weighting="count", tol=1e-12)
    facts = {
        "texts": texts,
        "labels": labels,
        "dataset": scores(counted.fit(stored["dataset"])),
        "cross-validation": result.to_dict(),
        "adapter": stored["adapter"].predict_proba(stored["vectorizer"].transform(TEXTS)).tolist(),
        "pure": stored["pure"].hypothesis({"good": 1.0}),
        "explanation": stored["explanation"].shares,
    }
    (folder / "expected.json").write_text(json.dumps({"models": expected, **facts}) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
