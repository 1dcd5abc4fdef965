import math

import pytest

import lrcore
from lrcore import pure

GOOD_BAD = pure.Dataset([{"bad": 1}, {"good": 1}], [0, 1])
MIXED = pure.Dataset([{"a": 2, "b": -1}, {"a": 0.5}, {}, {"b": 3, "0": 1}], [1, 0, 1, 1])


def test_reaches_the_known_optimum():
    model = pure.LogisticRegression(1, rate=0.5, tol=1e-14).fit(GOOD_BAD)
    assert model.weights["good"] == pytest.approx(0.401058, abs=1e-5)
    assert (model.report.solver, model.report.reason) == ("gd", "tol")
    assert model.report.cost == model.cost(GOOD_BAD)


@pytest.mark.parametrize(("bias", "expected"), [(True, math.log(3)), (False, 0)])
def test_the_bias_is_not_penalised(bias, expected):
    data = pure.Dataset([{}] * 4, [1, 1, 1, 0])
    model = pure.LogisticRegression(100, rate=0.5, tol=1e-14, bias=bias).fit(data)
    assert model.bias == pytest.approx(expected, abs=1e-5)


def test_the_gradient_is_the_derivative_of_the_cost():
    def model_at(a=0.3, b=-0.7, unused=2.0, bias=0.1):
        model = pure.LogisticRegression(0.5)
        model.weights, model.bias = {"a": a, "b": b, "unused": unused}, bias
        return model

    slopes, slopes["bias"] = model_at().gradient(MIXED)
    for name, at in {"a": 0.3, "b": -0.7, "unused": 2.0, "bias": 0.1}.items():
        above, below = (model_at(**{name: at + step}).cost(MIXED) for step in (1e-6, -1e-6))
        assert slopes[name] == pytest.approx((above - below) / 2e-6, abs=1e-7)


def test_huge_margins_stay_finite():
    model = pure.LogisticRegression(0)
    model.weights = {"good": -1000, "bad": 1000}
    assert model.cost(GOOD_BAD) == 2000
    assert [model.hypothesis(row) for row in [*GOOD_BAD.rows, {"unseen": 5}]] == [1, 0, 0.5]


@pytest.mark.parametrize(
    ("options", "reason", "message"),
    [({"rate": 50}, "rate", "too high"), ({"tol": 0, "max_passes": 3}, "max_passes", "3 steps")],
)
def test_a_stop_short_of_tol_warns(options, reason, message):
    with pytest.warns(lrcore.ConvergenceWarning, match=message):
        model = pure.LogisticRegression(**options).fit(MIXED)
    assert model.report.reason == reason


def test_a_subclass_can_add_a_penalty():
    class Ridge(pure.LogisticRegression):
        def cost(self, data):
            return super().cost(data) + sum(w * w for w in self.weights.values())

        def gradient(self, data):
            slopes, bias_slope = super().gradient(data)
            return {name: slopes[name] + 2 * w for name, w in self.weights.items()}, bias_slope

    added = Ridge(0, rate=0.1, tol=1e-6).fit(MIXED)
    built_in = pure.LogisticRegression(2, rate=0.1, tol=1e-6).fit(MIXED)
    assert added.weights == pytest.approx(built_in.weights)


@pytest.mark.parametrize(
    "options",
    [
        {"solver": "auto"},
        {"l1": 1},
        {"penalty": [1, 10]},
        {"penalty": -1},
        {"tol": math.nan},
        {"rate": 0},
        {"max_passes": 0},
    ],
)
def test_other_settings_are_refused_by_name(options):
    with pytest.raises(lrcore.UsageError, match=next(iter(options))):
        pure.LogisticRegression(**options)


def test_a_compiled_dataset_is_refused():
    with pytest.raises(lrcore.UsageError, match=r"pure\.read"):
        pure.LogisticRegression().fit(lrcore.Dataset.from_dicts(GOOD_BAD.rows, GOOD_BAD.codes))


def test_rows_need_codes_of_zero_or_one():
    with pytest.raises(lrcore.InputError, match="0 or 1"):
        pure.Dataset(GOOD_BAD.rows, [-1, 1])
