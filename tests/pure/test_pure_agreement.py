"""The twin and the compiled core give the same numbers, on every vector path."""

import json
import os
import random
import subprocess
import sys

import pytest

from lrcore import pure
from lrcore.core.simd import available

SETTINGS = [
    {"penalty": 1, "rate": 1e-3, "tol": 0, "max_passes": 40},
    {"penalty": 0, "rate": 1e-3, "tol": 0, "max_passes": 40, "bias": False},
    {"penalty": 5, "rate": 2e-3, "tol": 0.3},
]

# The vector path is chosen at import, so each one needs a process of its own.
COMPILED = """
import json, sys
import lrcore
data = lrcore.read(sys.argv[1])
rows, all_settings = json.load(sys.stdin)
for settings in all_settings:
    model = lrcore.LogisticRegression(solver="gd", **settings).fit(data)
    slopes, bias_slope = model.gradient(data)
    print(json.dumps({
        "weights": dict(model.weights),
        "slopes": dict(slopes),
        "scalars": [model.bias, bias_slope, model.cost(data), model.report.passes],
        "one by one": [model.hypothesis(row) for row in rows],
        "together": model.predict_proba(data)[:, 1].tolist(),
    }))
"""


def random_lines(syntax):
    """Rows of every length up to several vectors, with repeats and some one-row features."""
    draw = random.Random(0)
    for number in range(150):
        ids = [int(draw.paretovariate(0.4)) for _ in range(number % 50)]
        if syntax == "presence":
            entries = [f"w{id} 1" for id in set(ids)]
        else:
            spelling = "w{} {}" if syntax == "pairs" else "{}:{}"
            entries = [spelling.format(id % 10**9, draw.uniform(-1, 1)) for id in ids]
        yield " ".join([draw.choice(["+1", "+1", "-1"]), *entries]) + "\n"


@pytest.mark.filterwarnings("ignore::lrcore.ConvergenceWarning")
@pytest.mark.parametrize("syntax", ["presence", "pairs", "svmlight"])
@pytest.mark.parametrize("target", available())
def test_the_backends_agree(tmp_path, target, syntax):
    path = tmp_path / "rows.txt"
    path.write_text("".join(random_lines(syntax)))
    data = pure.read(path)
    output = subprocess.check_output(
        [sys.executable, "-W", "ignore", "-c", COMPILED, path],
        input=json.dumps([data.rows, SETTINGS]).encode(),
        env=os.environ | {"LRCORE_SIMD": target},
        cwd=tmp_path,
    )
    for settings, line in zip(SETTINGS, output.splitlines(), strict=True):
        twin = pure.LogisticRegression(**settings).fit(data)
        assert twin.report.passes > 5
        slopes, bias_slope = twin.gradient(data)
        probabilities = [twin.hypothesis(row) for row in data.rows]
        expected = {
            "weights": twin.weights,
            "slopes": slopes,
            "scalars": [twin.bias, bias_slope, twin.cost(data), twin.report.passes],
            "one by one": probabilities,
            "together": probabilities,
        }
        compiled = json.loads(line)
        for name, numbers in expected.items():
            assert compiled[name] == pytest.approx(numbers, rel=0, abs=1e-9), name
