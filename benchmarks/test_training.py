"""Fits and searches. NumPy checks each of lrcore's answers against the optimum."""

import subprocess
import sys
from functools import partial

import joblib
import pytest

import lrcore
from benchmarks import files
from benchmarks.harness.cache import cached
from benchmarks.harness.timing import Side
from benchmarks.peers import reference, tuning
from benchmarks.peers.scorers import recipe
from benchmarks.peers.search import Search
from benchmarks.peers.solvers import LASSO
from benchmarks.workloads import column_weights, contiguous_folds, workload

SECTION = "Training"

TARGETS = {"polarity": 1.5, "words": 3, "bigrams": 3, "tfidf": 1.5, "tall": 1.5}
"""At penalty 1 on one thread. Everywhere else the target is to be no slower."""

PENALTIES = [0.3, 1, 3, 10, 30, 100, 300, 1000]


def assert_optimal(model, rows, optimum: float, penalty: float, l1: float = 0.0) -> None:
    cost = reference.cost(rows, column_weights(model, rows), model.bias, penalty, l1)
    assert cost == pytest.approx(optimum, rel=tuning.GOAL)


@pytest.mark.parametrize(
    ("name", "penalty"), [("polarity", 0.01), ("polarity", 100), *((own, 1) for own in TARGETS)]
)
def test_fit(race, record, name, penalty):
    rows, optimum = workload(name), tuning.optimum(name, penalty, True)
    on_one, on_two = {}, {}
    for solver, tol, _ in tuning.contenders(name, penalty):
        fit = partial(solver.on(rows).fit, penalty, tol)
        on_one[solver.name] = Side(fit)
        if solver.threaded:
            on_two[f"{solver} -m 2"] = Side(partial(fit, threads=2))

    data = lrcore.Dataset.from_csr(*rows)
    one, two = (lrcore.LogisticRegression(penalty, threads=threads) for threads in (1, 2))
    sides = on_one | on_two | {"two": Side(lambda: two.fit(data))}
    ours, others = race(Side(lambda: one.fit(data)), sides)
    assert_optimal(one, rows, optimum, penalty)
    assert two.report == one.report

    work, target = f"{name}, penalty {penalty}", TARGETS[name] if penalty == 1 else 1
    fastest = min(on_one, key=others.get)
    record(f"{work}, one thread", ours, fastest, others[fastest], target)
    fastest = min(on_one | on_two, key=others.get)
    record(f"{work}, two threads", others["two"], fastest, others[fastest], 1)


@pytest.mark.parametrize("name", ["polarity", "words"])
def test_search(race, record, name):
    rows, search = workload(name), Search(name, PENALTIES, n_folds=5)
    data, model = lrcore.Dataset.from_csr(*rows), lrcore.LogisticRegression(PENALTIES, threads=2)
    results = []

    def cross_validate():
        results[:] = [lrcore.cross_validate(model, data, folds=5, shuffle=False, stratify=False)]

    ours, others = race(Side(cross_validate), {"search": Side(search.run)})
    fold, (train, _) = results[0].folds[0], next(contiguous_folds(rows, 5))
    weights, bias = column_weights(fold.model, train), fold.model.bias
    optimum = reference.polish(train, weights, bias, fold.penalty, fit_bias=True)
    assert_optimal(fold.model, train, optimum, fold.penalty)
    record(f"5 folds x 8 penalties, {name}, two cores", ours, "LIBLINEAR", others["search"], 5)


@cached
def descent_steps() -> list[int]:
    folds = contiguous_folds(workload("polarity"), 5)
    return [reference.descend(train, penalty=1, rate=1e-4, tol=1e-2)[0] for train, _ in folds]


def test_gradient_descent(race, record):
    rows, steps = workload("polarity"), descent_steps()
    data, folds = lrcore.Dataset.from_csr(*rows), list(contiguous_folds(rows, 5))
    model = lrcore.LogisticRegression(1, solver="gd", rate=1e-4, tol=1e-2, threads=1)
    cross_validate = partial(lrcore.cross_validate, model, data, shuffle=False, stratify=False)

    def first_steps():
        return [reference.descend(train, 1, 1e-4, 1e-2, max_steps=499) for train, _ in folds]

    ours, others = race(Side(cross_validate), {"numpy": Side(first_steps, 5 * 500 / sum(steps))})
    assert [fold.report.passes for fold in cross_validate().folds] == pytest.approx(steps, abs=1)
    work = "five-fold gradient descent, polarity, one thread"
    record(work, ours, "NumPy with SciPy", others["numpy"], 8)


def test_l1(race, record):
    rows, tuned = workload("words"), tuning.tune("words", 1, LASSO)
    data, peer = lrcore.Dataset.from_csr(*rows), LASSO.on(rows)
    model = lrcore.LogisticRegression(0, l1=1, threads=1)
    ours, others = race(Side(lambda: model.fit(data)), {"l1": Side(lambda: peer.fit(1, tuned.tol))})
    assert_optimal(model, rows, tuning.lasso_optimum("words", 1), penalty=0, l1=1)
    record("words, l1 1, one thread", ours, LASSO.name, others["l1"], 1)


def test_raw_text_to_saved_model(race, record, tmp_path):
    source = files.labelled_reviews()
    command = [sys.executable, "-m", "lrcore", "train", source, "-o", tmp_path / "model.lrc"]

    def with_scikit_learn():
        with source.open(encoding="utf-8", newline="\n") as file:
            labels, texts = zip(*(line.split(" ", 1) for line in file), strict=True)
        joblib.dump(recipe(ngrams=1).fit(texts, labels), tmp_path / "model.joblib")

    def on(threads: int) -> Side:
        arguments = [*command, "--threads", str(threads)]
        return Side(lambda: subprocess.run(arguments, check=True, capture_output=True))

    ours, others = race(on(2), {"one": on(1), "recipe": Side(with_scikit_learn)})
    work, peer = "lrcore train on IMDB, raw text to saved model", "scikit-learn recipe"
    record(f"{work}, two cores", ours, peer, others["recipe"], 3)
    record(f"{work}, one thread", others["one"], peer, others["recipe"], 3)
    record(f"{work}, two threads", ours, "one thread", others["one"], 1.5)
