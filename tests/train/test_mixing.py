"""The mix of a blend, against a general optimiser that sees every class of every row."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp

from lrcore.targets.task import OneOfMany, SeveralLabels, TwoClasses
from lrcore.train.mixing import HeldOut, Mix, Prior, fit_mix

PRIORS = [Prior(1, 4, least=0), Prior(1, 1, least=0.25), Prior(0, 2)]


def drawn(task, n_rows, amounts, overlap=0):
    """Return components, a base, row weights, and the truth that these amounts give."""
    random = np.random.default_rng(0)
    components, base = random.normal(size=(3, n_rows, task.width)), random.normal(size=task.width)
    components[1] = (1 - overlap**2) ** 0.5 * components[1] + overlap * components[0]
    if isinstance(task, SeveralLabels):
        base -= np.log(task.width)
    margins = np.tensordot(amounts, components, 1) + base + 0.3
    noise = random.gumbel if isinstance(task, OneOfMany) else random.logistic
    truth = task.likeliest(margins + noise(size=margins.shape))
    return components, base, random.uniform(0, 2, n_rows), truth


def mixed(task, components, base, weights, truth, shift):
    keys = np.random.default_rng(1).integers(2**64, size=len(truth), dtype=np.uint64)
    guess = Mix.of_priors(PRIORS, task.width)
    halves = [
        HeldOut.of(task, truth[rows], weights[rows], keys[rows], components[:, rows], base, guess)
        for rows in (slice(100), slice(100, None))
    ]
    cells = HeldOut.joined(halves)
    return fit_mix(cells, task, PRIORS, shift), cells


@pytest.mark.parametrize("shift", [True, False])
@pytest.mark.parametrize(
    "task", [TwoClasses((0, 1)), OneOfMany((0, 1, 2)), SeveralLabels((0, 1, 2))], ids=repr
)
@pytest.mark.parametrize(
    ("amounts", "overlap", "n_held"),
    [([2, -1, -0.5], 0, 1), ([-1, -1, 1], 0, 2), ([-0.5, -3, 1], -0.9, 1)],
)
def test_the_mix_is_the_bounded_optimum(task, shift, amounts, overlap, n_held):
    components, base, weights, truth = case = drawn(task, 300, amounts, overlap)
    means = np.array([1, 1, 0] + [0] * task.width)
    stiffness = np.array([4, 1, 2] + [16 if isinstance(task, OneOfMany) else 4] * task.width)

    def cost(point):
        margins = np.tensordot(point[:3], components, 1) + point[3:] + base
        rivals = np.logaddexp(0, margins).sum(axis=1)
        if isinstance(task, OneOfMany):
            rivals = logsumexp(margins, axis=1)
        losses = rivals - (margins * task.targets(truth)).sum(axis=1)
        return weights @ losses + stiffness @ (point - means) ** 2 / 2

    shifts = [(None, None) if shift else (0, 0)] * task.width
    bounds = [(0, None), (0.25, None), (None, None), *shifts]
    expected = minimize(cost, means, bounds=bounds, tol=1e-13).x
    mix, _ = mixed(task, *case, shift)
    found = np.append(mix.amounts, mix.shifts)
    assert cost(found) == pytest.approx(cost(expected), abs=2e-5)
    np.testing.assert_allclose(found, expected, atol=2e-3)
    assert np.count_nonzero(mix.amounts[:2] == [0, 0.25]) == n_held


@pytest.mark.parametrize("amounts", [[2, 1, -0.5], [0.3, 0.4, 0]])
@pytest.mark.parametrize("kind", [OneOfMany, SeveralLabels])
def test_a_few_classes_of_each_row_stand_for_hundreds(kind, amounts):
    task = kind(tuple(range(300)))
    mix, cells = mixed(task, *drawn(task, 3000, amounts), shift=True)
    assert len(cells.columns) < 3000 * 30
    np.testing.assert_allclose(mix.amounts, amounts, atol=0.1)
