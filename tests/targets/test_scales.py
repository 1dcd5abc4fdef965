"""The curves between targets and soft labels."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.special import expit

from lrcore.targets.scales import MOST_KNOTS, Polyline, calibration_of, scale_of

UNIT = Polyline((0.0, 1.0), (0.0, 1.0))
targets = st.one_of(st.integers(0, 3).map(float), st.floats(-1e100, 1e100), st.floats(0, 1))
rows = st.lists(st.tuples(targets, st.floats(0, 1), st.floats(1e-6, 1e6)), min_size=2, max_size=60)


def scale(values):
    return scale_of(np.array(values, float), np.ones(len(values)))


@given(rows)
def test_any_rows_give_curves_that_rise_within_the_targets_and_that_a_file_takes(rows):
    values, estimates, weights = np.array(rows).T
    assume(np.ptp(values))
    found = scale_of(values, weights)
    assert Polyline.of_json(found, "ys") == found
    back = calibration_of(found, values, estimates, weights, 1.0)
    assert Polyline.of_json(back, "xs") == back
    assert values.min() <= back.ys[0] <= back.ys[-1] <= values.max()


def test_two_values_are_two_classes():
    assert scale([3, 3, 3, 7]) == ((3, 7), (0, 1))


def test_the_scale_does_not_depend_on_units():
    values = np.random.default_rng(0).lognormal(size=500)
    assert scale(values * 1e6 - 5)(values * 1e6 - 5) == pytest.approx(scale(values)(values))


@pytest.mark.parametrize(
    "values",
    [
        np.linspace(-4, 4, 15),
        np.repeat([1, 2, 3, 4, 5], [10, 5, 10, 20, 100]),
        np.r_[np.zeros(900), np.linspace(0.1, 1, 100)],
    ],
    ids=["few", "stars", "zeros"],
)
@pytest.mark.parametrize("outlier", [1e4, -1e4])
def test_an_outlier_counts_as_the_most_extreme_other_target(values, outlier):
    found = scale([*values, outlier])
    assert (found.xs[0], found.xs[-1]) == (values.min(), values.max())
    assert found(values) == pytest.approx(scale(values)(values), abs=0.06)


def test_a_common_large_value_is_no_outlier():
    assert scale(np.repeat([0, 1, 100], [900, 5, 95])).xs == (0, 1, 100)


@pytest.mark.parametrize(("count", "highest"), [(9, 5), (10, 500)])
def test_enough_far_targets_are_real(count, highest):
    assert scale([*np.linspace(1, 5, 1000), *[500] * count]).xs[-1] == highest


def test_a_long_tail_leaves_room_for_the_rest():
    values = np.random.default_rng(0).lognormal(sigma=2, size=5000)
    assert np.ptp(scale(values)(np.quantile(values, [0.25, 0.75]))) > 0.25


def test_a_weight_counts_as_copies_in_the_scale():
    values, weights = np.arange(40.0) ** 2, np.arange(40) % 3 + 1
    assert np.allclose(scale_of(values, weights * 1.0), scale(np.repeat(values, weights)))


@pytest.mark.parametrize("n_rows", [20_000, 1_000_000])
def test_a_calibration_finds_the_mean_target(n_rows):
    random = np.random.default_rng(0)
    margins = random.normal(size=n_rows)
    values, weights = np.exp(margins / 2) * random.exponential(size=n_rows), np.ones(n_rows)
    found = calibration_of(scale_of(values, weights), values, expit(margins), weights, 1.0)
    tried = np.linspace(-2, 2, 9)
    assert found(expit(tried)) == pytest.approx(np.exp(tried / 2), rel=0.08)
    assert len(found.xs) <= MOST_KNOTS


def test_a_calibration_keeps_the_order_where_the_rows_speak_against_it():
    estimates = np.linspace(0, 1, 500)
    found = calibration_of(UNIT, 1 - estimates, estimates, np.ones(500), 1.0)
    assert (np.diff(found(estimates)) > 0).all()
    assert found(estimates) == pytest.approx(0.5, abs=0.02)


def test_a_row_of_no_weight_has_no_say():
    estimates, weights = np.linspace(0, 1, 200), np.arange(200) % 2 * 1.0
    found = calibration_of(UNIT, np.where(weights, estimates, 50), estimates, weights, 1.0)
    assert found(estimates) == pytest.approx(estimates, abs=0.01)


@pytest.mark.parametrize(
    "saved", [[[0, 1]], [[0, 1], [0]], [[], []], [[1, 0], [0, 1]], [[0, 1], [0, 2]], [0, 1], None]
)
def test_a_damaged_curve_is_refused(saved):
    with pytest.raises((ValueError, TypeError)):
        Polyline.of_json(saved, "ys")
