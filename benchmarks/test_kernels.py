"""The objective and the hypothesis on one thread, against the pure twin and NumPy with SciPy."""

from itertools import cycle, islice

import numpy as np
import pytest

import lrcore
from benchmarks.harness.timing import Side
from benchmarks.peers import reference
from benchmarks.workloads import column_weights, reviews, tokenised, workload
from lrcore import pure

SECTION = "Kernels"


def twin_of(model: lrcore.LogisticRegression) -> pure.LogisticRegression:
    twin = pure.LogisticRegression(model.penalty)
    twin.weights, twin.bias = dict(model.weights), model.bias
    return twin


@pytest.mark.filterwarnings("ignore::lrcore.ConvergenceWarning")
@pytest.mark.parametrize(("name", "steps"), [("polarity", 1000), ("words", 100)])
def test_cost_and_gradient(race, record, name, steps):
    rows = workload(name)
    data, twin_data = (
        lrcore.Dataset.from_csr(*rows),
        pure.Dataset(rows.dicts(), rows.labels.tolist()),
    )
    # A step of gradient descent is one cost and one gradient, and here also a share of the set-up.
    descent = lrcore.LogisticRegression(solver="gd", rate=1e-6, tol=0, max_passes=steps, threads=1)
    model = lrcore.LogisticRegression(threads=1).fit(data)
    twin, weights = twin_of(model), column_weights(model, rows)

    def in_numpy():
        return [reference.cost_and_gradient(rows, weights, model.bias, 1) for _ in range(10)]

    ours, others = race(
        Side(lambda: descent.fit(data), steps),
        {
            "twin": Side(lambda: (twin.cost(twin_data), twin.gradient(twin_data))),
            "numpy": Side(in_numpy, 10),
            "call": Side(lambda: model.gradient(data)),
        },
    )
    assert descent.report.passes == steps
    assert twin.cost(twin_data) == pytest.approx(model.cost(data)) == in_numpy()[0][0]
    work = f"cost and gradient in a fit, {name}"
    record(f"{work}, against Python", ours, "pure twin", others["twin"], 50)
    record(f"{work}, against SciPy", ours, "NumPy with SciPy", others["numpy"], 2)
    record(
        f"one call of gradient, {name}", others["call"], "NumPy with SciPy", others["numpy"], None
    )


def test_hypothesis_of_all_rows(race, record):
    rows = workload("words")
    data, dicts = lrcore.Dataset.from_csr(*rows), rows.dicts()
    model = lrcore.LogisticRegression(threads=1).fit(data)
    twin = twin_of(model)
    ours, others = race(
        Side(lambda: model.predict_proba(data)),
        {"twin": Side(lambda: [twin.hypothesis(row) for row in dicts])},
    )
    assert np.allclose(model.predict_proba(data)[:, 1], [twin.hypothesis(row) for row in dicts])
    record("hypothesis of all rows, words", ours, "pure twin", others["twin"], 50)


def test_hypothesis_of_one_dict(race, record):
    texts, labels = reviews("train")
    counts = [dict.fromkeys(tokenised(text).split(), 1.0) for text in texts[:2000]]
    model = lrcore.LogisticRegression(threads=1).fit(counts, labels[:2000])
    twin = twin_of(model)
    distinct = [dict(islice(row.items(), 20)) for row in counts if len(row) >= 20][:100]
    dicts = list(islice(cycle(distinct), 10_000))
    ours, others = race(
        Side(lambda: [model.hypothesis(row) for row in dicts], len(dicts)),
        {"twin": Side(lambda: [twin.hypothesis(row) for row in dicts], len(dicts))},
    )
    assert model.hypothesis(dicts[0]) == pytest.approx(twin.hypothesis(dicts[0]))
    record("hypothesis of one dict of 20 words", ours, "pure twin", others["twin"], 3)
